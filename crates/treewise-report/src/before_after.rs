//! A recording before and after some components are removed.

use treewise::Matrix;
use treewise_linalg::internal::SortByNumber;

use crate::components::Components;
use crate::html::{Page, captioned, colour, legend, short};
use crate::plot::{Plot, Point, outline, span};

const MOST_CHANNELS: usize = 12;
/// The seconds of the close view.
const SECONDS: f64 = 10.0;
const BEFORE: &str = "#e2a07a";

/// Draws the `signals` that the components were taken from, with and without those `dropped`.
pub(crate) fn draw(
    page: &mut Page,
    components: &Components<'_>,
    signals: &Matrix,
    dropped: &[usize],
) {
    let (values, times, mixing) =
        (&components.values, &components.times, components.model.mixing());
    let (names, rows) = (components.file.columns(), signals.rows());
    if dropped.is_empty() {
        let words = "No component is surely an artefact, so nothing is proposed for removal.";
        return page.section("Before and after", words, "");
    }
    let share = |j: usize| {
        let power = |u: usize| mixing[(j, u)].powi(2);
        let all: f64 = (0..mixing.columns()).map(power).sum();
        dropped.iter().copied().map(power).sum::<f64>() / all.max(f64::MIN_POSITIVE)
    };
    let mut order = Vec::from_iter((0..names.len()).filter(|&j| components.file.is_weighted(j)));
    order.sort_falling(|&k| share(k));
    // From the channel that changes most to the one that changes least.
    let count = order.len().min(MOST_CHANNELS);
    let channels =
        Vec::from_iter((0..count).map(|k| order[k * (order.len() - 1) / (count - 1).max(1)]));

    let traces = |j: usize| {
        let removed =
            |i: usize| dropped.iter().map(|&u| mixing[(j, u)] * values[(i, u)]).sum::<f64>();
        let trace = |part: f64| {
            Vec::from_iter((0..rows).map(|i| [times[i], signals[(i, j)] - part * removed(i)]))
        };
        [trace(0.0), trace(1.0)]
    };
    let view = |[before, after]: [&[Point]; 2], height: f64, labels: [Option<&str>; 2]| {
        let [before, after] = [before, after].map(|points| outline(points, 900));
        let first = before[0][0];
        let across = [first, before[before.len() - 1][0].max(first + 1e-9)];
        let ranges = [across, span(before.iter().chain(&after).map(|point| point[1]), 0.0)];
        Plot::new([1100.0, height], ranges, labels)
            .line(before, BEFORE, 0.9)
            .line(after, colour(0), 0.9)
            .finish()
    };
    let length = ((SECONDS * components.rate.unwrap_or(100.0)) as usize).clamp(1, rows);
    let energy = |start: &usize| {
        (*start..start + length).map(|i| values[(i, dropped[0])].powi(2)).sum::<f64>()
    };
    let starts = (0..=rows - length).step_by(length);
    let start = starts.max_by(|a, b| energy(a).total_cmp(&energy(b))).unwrap_or(0);

    let whole = traces(channels[0]);
    let whole = view([&whole[0], &whole[1]], 150.0, [Some(components.time_unit()), Some("")]);
    let close = channels.iter().enumerate().map(|(k, &j)| {
        let (both, is_last, name) = (traces(j), k + 1 == count, short(&names[j], 10));
        let labels = [is_last.then_some(components.time_unit()), Some(name.as_str())];
        view(
            [0, 1].map(|side| &both[side][start..start + length]),
            if is_last { 105.0 } else { 84.0 },
            labels,
        )
    });
    let html = legend([(BEFORE, "before".into()), (colour(0), "after".into())])
        + &captioned(&format!("All of {}, which changes most", names[channels[0]]), &whole)
        + &captioned(
            "A close view, down to the channel that changes least",
            &String::from_iter(close),
        );
    let numbers = Vec::from_iter(dropped.iter().map(usize::to_string)).join(", ");
    let words = format!(
        "The recording under the fit's filters, with and without the sure artefacts: {numbers}. Ticks do not change this figure."
    );
    page.section("Before and after", &words, &html);
}
