//! A Markov tree's states over time, and its transitions.

use treewise::hme::{HmeError, MarkovTree};
use treewise::prepare::{Design, Encoded};
use treewise::{Matrix, observations_of};

use crate::experts::leaves;
use crate::html::{INK, Page, colour, legend, only, percent, row, table};
use crate::plot::{Plot, span};
use crate::subsample::subsample;

/// The most probabilities that are smoothed, and the most steps and dots that are drawn.
const MOST_CELLS: usize = 1 << 24;
const MOST_STEPS: usize = 1000;
const MOST_DOTS: usize = 6000;
const MOST_TARGETS: usize = 4;

/// Some `columns` of `shares`, stacked against `time`. Each row reaches a `margin` to either side.
pub(crate) fn stacked_shares(
    shares: &Matrix,
    columns: &[usize],
    time: impl Fn(usize) -> f64,
    margin: f64,
    unit: &str,
) -> Plot {
    let (count, step) = (shares.rows(), shares.rows().div_ceil(MOST_STEPS));
    let stretches =
        Vec::from_iter((0..count).step_by(step).map(|first| first..count.min(first + step)));
    let ranges = [[time(0) - margin, time(count - 1) + margin], [0.0, 1.0]];
    let mut plot = Plot::new([1100.0, 170.0], ranges, [Some(unit), Some("probability")]);
    let mut floors = vec![0.0; stretches.len()];
    for (k, &column) in columns.iter().enumerate() {
        let mut band = Vec::new();
        for (rows, floor) in stretches.iter().zip(&mut floors) {
            let share = rows.clone().map(|i| shares[(i, column)]).sum::<f64>() / rows.len() as f64;
            let ends = [*floor, *floor + share];
            band.extend([(time(rows.start) - margin, ends), (time(rows.end - 1) + margin, ends)]);
            *floor = ends[1];
        }
        plot = plot.band(&band, colour(k), 0.85);
    }
    plot
}

pub(crate) fn draw(
    page: &mut Page,
    model: &MarkovTree,
    design: &Design,
    all: &Encoded,
) -> Result<(), HmeError> {
    let nodes = model.tree().nodes();
    let (rows, experts) = (all.select(0..MOST_CELLS / nodes.len()), leaves(&nodes));
    let (data, lengths, y) = (observations_of(&rows), rows.lengths(), rows.targets());
    let (smoothed, path) = (model.smooth(data, &lengths)?, model.likeliest_path(data, &lengths)?);
    let (count, time) = (y.rows(), |i: usize| rows.table_rows()[i] as f64);
    let times = [time(0) - 0.5, time(count - 1) + 0.5];
    let finish = |mut plot: Plot, [low, high]: [f64; 2]| {
        let mut first = 0;
        for length in lengths[..lengths.len() - 1].iter().filter(|_| lengths.len() <= 100) {
            first += length;
            plot = plot.line([low, high].map(|end| [time(first) - 0.5, end]), INK, 1.0);
        }
        plot.finish()
    };

    let mut html =
        legend(experts.iter().enumerate().map(|(k, at)| (colour(k), format!("expert {at}"))));
    for (j, target) in design.targets().iter().enumerate().take(MOST_TARGETS) {
        let range = span(y.column(j), 0.0);
        let mut plot = Plot::new([1100.0, 240.0], [times, range], [Some(""), Some(target)]);
        for (k, &expert) in experts.iter().enumerate() {
            let expert_rows = subsample(count, MOST_DOTS).filter(|&i| path[i] == expert);
            plot = plot.dots(
                expert_rows.map(|i| [time(i), y.get(i, j)]),
                colour(k),
                if count > 1500 { 2.2 } else { 4.0 },
            );
        }
        html += &finish(plot, range);
    }
    let plot = stacked_shares(&smoothed, &experts, time, 0.5, "row");
    let words = format!(
        "Above, each row in the colour of its expert on the likeliest path. Below, each expert's probability given the whole sequence.{}{}",
        if (2..=100).contains(&lengths.len()) {
            " A line marks the start of each sequence."
        } else {
            ""
        },
        only(count, all.table_rows().len(), "rows")
    );
    page.section("States", &words, &(html + &finish(plot, [0.0, 1.0])));
    Ok(())
}

pub(crate) fn transitions(page: &mut Page, model: &MarkovTree) {
    let (nodes, starts) = (model.tree().nodes(), model.start_probabilities());
    let gates = nodes
        .iter()
        .zip(model.transitions())
        .enumerate()
        .filter(|(_, (node, _))| !node.children.is_empty());
    let tables = gates.map(|(gate, (node, chances))| {
        let line = |head: String, cell: &dyn Fn(usize, usize) -> String| {
            [head]
                .into_iter()
                .chain(node.children.iter().enumerate().map(|(k, &child)| cell(k, child)))
                .collect()
        };
        let mut lines = vec![
            line(format!("gate {gate}"), &|_, child| format!("to {child}")),
            line("at the start".into(), &|_, child| percent(starts[child])),
        ];
        for (before, child) in node.children.iter().enumerate() {
            lines.push(line(format!("after {child}"), &|k, _| percent(chances[(before, k)])));
        }
        table(&lines, 1)
    });
    page.section(
        "Transitions",
        "The probability of each gate's next choice, with any inputs at their means.",
        &row(tables),
    );
}
