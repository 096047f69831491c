//! A recording's events, as marks along a trace.

use std::collections::BTreeMap;

use treewise::prepare::Event;

use crate::html::{GREY, colour, legend, short};
use crate::plot::Plot;

/// The commonest texts get a colour each.
const MOST_COLOURS: usize = 6;
/// Marks that are closer than this share of the axis are drawn as one.
const CLOSEST: f64 = 1.0 / 400.0;

/// The onsets of each sort of event, with its name and its colour.
#[derive(Clone, Default)]
pub(crate) struct Marks(Vec<(String, &'static str, Vec<f64>)>);

impl Marks {
    pub(crate) fn new(events: &[Event]) -> Self {
        let mut by_text = BTreeMap::<&str, Vec<f64>>::new();
        events.iter().for_each(|event| by_text.entry(&event.text).or_default().push(event.onset));
        let mut sorts = Vec::from_iter(by_text);
        sorts.sort_by_key(|(_, onsets)| std::cmp::Reverse(onsets.len()));
        let rare = sorts.split_off(sorts.len().min(MOST_COLOURS));
        let mut others = Vec::from_iter(rare.into_iter().flat_map(|(_, onsets)| onsets));
        others.sort_unstable_by(f64::total_cmp);
        let common = sorts
            .into_iter()
            .zip(0..)
            .map(|((text, onsets), k)| (short(text, 30), colour(k), onsets));
        Self(common.chain((!others.is_empty()).then(|| ("others".into(), GREY, others))).collect())
    }

    pub(crate) fn legend(&self) -> String {
        let entries =
            self.0.iter().map(|(text, ink, onsets)| (*ink, format!("{text} ({})", onsets.len())));
        if self.0.is_empty() { String::new() } else { legend(entries) }
    }

    /// Adds short strokes along the top of a `plot` with these `ranges`.
    pub(crate) fn draw(&self, plot: Plot, [[first, last], [low, high]]: [[f64; 2]; 2]) -> Plot {
        self.0.iter().fold(plot, |plot, (_, ink, onsets)| {
            let mut shown =
                Vec::from_iter(onsets.iter().copied().filter(|at| (first..=last).contains(at)));
            shown.dedup_by(|later, kept| *later - *kept < CLOSEST * (last - first));
            let stroke = |at: f64| [[at, high], [at, high - 0.15 * (high - low)], [f64::NAN; 2]];
            if shown.is_empty() {
                plot
            } else {
                plot.line(shown.into_iter().flat_map(stroke), ink, 1.0)
            }
        })
    }
}
