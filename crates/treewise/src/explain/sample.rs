//! The rows on which a model is explained.

use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;
use treewise_core::internal::{Rng, SortByNumber, random_stream};
use treewise_hme::HmeError;
use treewise_prepare::{Design, Encoded};

use crate::model::Model;

/// The random stream of the sample. Each shuffle takes one of those below it.
pub(super) const SAMPLE_STREAM: u64 = u64::MAX - 1;
/// The most times that a row is used, in a table of fewer rows than the sample may have.
pub(super) const MOST_REPEATS: usize = 8;
/// The stretches of a long sequence that stand for it.
const STRETCHES: usize = 4;

/// A model, and a bounded sample of rows to explain it on.
pub struct Explainer<'a> {
    pub(super) model: &'a Model,
    pub(super) design: &'a Design,
    pub(super) rows: Encoded,
    /// How much each row counts. They sum to one.
    pub(super) shares: Vec<f64>,
    pub(super) most_rows: usize,
    pub(super) seed: u64,
}

/// So many rows, at even steps of their `weights`.
fn by_weight(weights: &[f64], count: usize, rng: &mut Rng) -> Vec<usize> {
    let (step, mut drawn) = (weights.iter().sum::<f64>() / count as f64, Vec::new());
    let (mut reached, mut next) = (0.0, step * rng.random::<f64>());
    for (row, weight) in weights.iter().enumerate() {
        reached += weight;
        while next < reached && drawn.len() < count {
            drawn.push(row);
            // A place of its own in each step, so that no period of the table is picked out.
            next = step * (drawn.len() as f64 + rng.random::<f64>());
        }
    }
    drawn
}

/// The rows of some random subjects, each one's in their order.
fn by_subject(subjects: &[usize], most: usize, rng: &mut Rng) -> Vec<usize> {
    let mut turns = Vec::from_iter(0..subjects.iter().max().map_or(0, |last| last + 1));
    turns.shuffle(rng);
    let mut rows = Vec::from_iter(0..subjects.len());
    rows.sort_rising(|&row| turns[subjects[row]] as f64);
    rows.truncate(most);
    rows
}

/// A few stretches of consecutive rows, spread over so many.
fn by_stretch(count: usize, most: usize) -> Vec<usize> {
    let stretch = |k: usize| {
        (k * count / STRETCHES..(k + 1) * count / STRETCHES).take(most.div_ceil(STRETCHES))
    };
    (0..STRETCHES).flat_map(stretch).collect()
}

impl<'a> Explainer<'a> {
    /// Samples up to `most_rows` of the `rows`. With `needs_targets`, only those that have a target
    /// count. An error's row is one of `rows`, and that of any later error one of [`Self::rows`].
    pub fn new(
        model: &'a Model,
        rows: &Encoded,
        needs_targets: bool,
        most_rows: usize,
        seed: u64,
    ) -> Result<Self, HmeError> {
        let (design, _) =
            model.tree().ok_or(HmeError::Option("only a model of a target can be explained"))?;
        let weight = |row: usize| match rows.weights().map_or(1.0, |weights| weights[row]) {
            value if value < 0.0 => Err(HmeError::Weight { row, value }),
            _ if needs_targets && rows.is_blank(row) => Ok(0.0),
            weight => Ok(weight),
        };
        let weights = (0..rows.table_rows().len()).map(weight).collect::<Result<Vec<_>, _>>()?;
        let counted = Vec::from_iter((0..weights.len()).filter(|&row| weights[row] > 0.0));
        let is_even = counted.iter().all(|&row| weights[row] == weights[counted[0]]);
        let rng = &mut random_stream(seed, SAMPLE_STREAM);
        let (chosen, is_weighted) = match rows.subjects() {
            Some(subjects) => (by_subject(subjects, most_rows, rng), true),
            None if model.is_markov() => (by_stretch(weights.len(), most_rows), true),
            None if is_even && counted.len() <= most_rows => (counted, false),
            None => (by_weight(&weights, most_rows.min(MOST_REPEATS * counted.len()), rng), false),
        };
        let weight = |&row: &usize| if is_weighted { weights[row] } else { 1.0 };
        let total: f64 = chosen.iter().map(weight).sum();
        if total == 0.0 {
            return Err(HmeError::Option(
                "no row to explain has a target and a weight; check those",
            ));
        }
        let shares = chosen.iter().map(|row| weight(row) / total).collect();
        Ok(Self { model, design, rows: rows.select(chosen), shares, most_rows, seed })
    }

    /// The sample.
    pub fn rows(&self) -> &Encoded {
        &self.rows
    }

    /// The mean of a value for each row of the sample.
    pub(super) fn mean(&self, values: impl IntoIterator<Item = f64>) -> f64 {
        let counted = self.shares.iter().zip(values).filter(|&(&share, _)| share > 0.0);
        counted.map(|(share, value)| share * value).sum()
    }
}

/// One of the user's columns, or a lag of a target.
pub(super) struct Input {
    pub(super) name: String,
    /// The model's inputs that come from it.
    pub(super) places: Range<usize>,
    /// The table's column that holds its values, and by how many rows it trails that column.
    pub(super) column: String,
    pub(super) delay: usize,
}

/// All the inputs of a `design`.
pub(super) fn inputs(design: &Design) -> Vec<Input> {
    let columns = design.input_columns().into_iter().map(|name| (name.clone(), name, 0));
    let lags = (1..=design.lags()).flat_map(|delay| {
        let lag = move |target: String| (format!("{target}_lag{delay}"), target, delay);
        design.targets().into_iter().map(lag)
    });
    let input = |(name, column, delay): (String, String, usize)| {
        Some(Input { places: design.inputs_from(&name).ok()?, name, column, delay })
    };
    columns.chain(lags).filter_map(input).collect()
}
