//! Small cross-validated fits of one target, whose scores can be compared between families.
//!
//! A probability and a density have different units. So every family is scored by the probability
//! that it gives to the values which would be recorded as the row's own: for whole numbers, those
//! within a half of it.

use std::ops::Range;

use rand::seq::SliceRandom;
use treewise_core::Control;
use treewise_core::internal::{SortByNumber, random_stream};
use treewise_hme::{Family, Hme, HmeConfig, HmeError, Inputs, Observations, Shape, Size};
use treewise_linalg::Matrix;
use treewise_prepare::Encoded;

const MOST_ROWS: usize = 3000;
const MOST_INPUTS: usize = 16;
const FOLDS: usize = 3;
const ITERATIONS: usize = 40;
const TOLERANCE: f64 = 1e-4;
const SAMPLE_STREAM: u64 = u64::MAX - 64;
/// The most decimals at which a target counts as rounded.
const MOST_DECIMALS: i32 = 6;
/// A smaller difference of two probabilities has lost its digits.
const LEAST_DIFFERENCE: f64 = 1e-9;
/// No row costs more than this, so that one stray value cannot outvote hundreds of others.
const LEAST_LOG_CHANCE: f64 = -100.0;

/// A family, perhaps with an expert of excess zeros.
#[derive(Clone, Copy)]
pub(super) struct Contender {
    pub(super) family: Family,
    pub(super) is_zero_inflated: bool,
}

/// Some rows of a trial.
struct Fold {
    x: Matrix,
    y: Matrix,
    weights: Vec<f64>,
    offsets: Option<Vec<f64>>,
    censored: Option<Vec<f64>>,
}

impl Fold {
    fn inputs(&self) -> Inputs<'_> {
        let x = self.x.samples();
        self.offsets.as_ref().map_or(x.into(), |offsets| Inputs::with_offsets(x, offsets))
    }

    fn observations(&self) -> Observations<'_> {
        let data = Observations::new(self.inputs(), self.y.samples()).weights(&self.weights);
        self.censored.as_deref().into_iter().fold(data, Observations::censored)
    }
}

/// A sample of the rows, cut into folds.
pub(super) struct Trial {
    /// The rows to fit and the rows to score, for each fold.
    folds: Vec<[Fold; 2]>,
    /// The width of the values that are recorded as one.
    step: f64,
    is_rounded: bool,
    seed: u64,
}

/// The places of the `values` in rising order.
fn rising(values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_rising(|&k| values[k]);
    order
}

/// The `values` with their median in each gap.
fn filled(values: Vec<f64>) -> Vec<f64> {
    let known = Vec::from_iter(values.iter().copied().filter(|value| !value.is_nan()));
    let median = rising(&known).get(known.len() / 2).map_or(0.0, |&middle| known[middle]);
    values.into_iter().map(|value| if value.is_nan() { median } else { value }).collect()
}

/// The few `inputs` whose eighths differ most in the mean rank of the `targets`.
fn most_telling(inputs: Vec<Vec<f64>>, targets: &[f64]) -> Vec<Vec<f64>> {
    let sorted = Vec::from_iter(rising(targets).into_iter().map(|row| targets[row]));
    let rank = |&y: &f64| {
        let ends = sorted.partition_point(|&other| other < y)
            + sorted.partition_point(|&other| other <= y);
        ends as f64 - sorted.len() as f64
    };
    let ranks = Vec::from_iter(targets.iter().map(rank));
    let spread = |input: &Vec<f64>| {
        let square = |rows: &[usize]| rows.iter().map(|&row| ranks[row]).sum::<f64>().powi(2);
        -rising(input).chunks(input.len().div_ceil(8).max(1)).map(square).sum::<f64>()
    };
    let order = rising(&Vec::from_iter(inputs.iter().map(spread)));
    order.into_iter().take(MOST_INPUTS).map(|j| inputs[j].clone()).collect()
}

/// The power of ten, up to 1, of which all the `values` are multiples.
fn rounding_step(values: &[f64]) -> Option<f64> {
    let is_whole = |value: f64| (value - value.round()).abs() <= 1e-14 * value.abs();
    let mut scales = (0..=MOST_DECIMALS).map(|decimals| 10f64.powi(decimals));
    scales.find(|scale| values.iter().all(|value| is_whole(value * scale))).map(f64::recip)
}

impl Trial {
    pub(super) fn new(rows: &Encoded, target: usize, seed: u64) -> Self {
        let weight = |row: usize| rows.weights().map_or(1.0, |weights| weights[row]);
        let is_known =
            |&row: &usize| weight(row) > 0.0 && !rows.targets().get(row, target).is_nan();
        let mut sample = Vec::from_iter((0..rows.table_rows().len()).filter(is_known));
        sample.shuffle(&mut random_stream(seed, SAMPLE_STREAM));
        sample.truncate(MOST_ROWS);
        let rows = rows.select(sample);
        let y = Vec::from_iter(rows.targets().column(target));
        let column = |j: usize| filled(rows.inputs().column(j).collect());
        let inputs = most_telling((0..rows.inputs().columns()).map(column).collect(), &y);
        let fold = |chosen: Vec<usize>| {
            let picked = |values: &[f64]| Vec::from_iter(chosen.iter().map(|&row| values[row]));
            Fold {
                x: Matrix::from_fn(chosen.len(), inputs.len(), |i, j| inputs[j][chosen[i]]),
                y: Matrix::from_fn(chosen.len(), 1, |i, _| y[chosen[i]]),
                weights: rows.weights().map_or(vec![1.0; chosen.len()], picked),
                offsets: rows.offsets().map(picked),
                censored: rows.censored().map(picked),
            }
        };
        let split = |k: usize| {
            let held: Range<usize> = k * y.len() / FOLDS..(k + 1) * y.len() / FOLDS;
            [(0..y.len()).filter(|row| !held.contains(row)).collect(), held.collect()].map(fold)
        };
        let (step, largest) = (rounding_step(&y), y.iter().fold(0.0, |most, y| y.abs().max(most)));
        let folds = (0..FOLDS).map(split).collect();
        Self { folds, step: step.unwrap_or(1e-9 * largest), is_rounded: step.is_some(), seed }
    }

    /// The rows that are scored.
    pub(super) fn rows(&self) -> usize {
        self.folds.iter().map(|[_, held]| held.y.rows()).sum()
    }

    /// The log probability of each row's recorded value, over the step where that makes it a density.
    fn log_densities(&self, model: &Hme, rows: &Fold) -> Result<Vec<f64>, HmeError> {
        let (mut logs, y) = (model.log_density(rows.observations())?, rows.y.as_slice());
        let is_atom =
            |y: f64| !model.family().is_continuous() || (model.is_zero_inflated() && y == 0.0);
        let cdf = |shift: f64| {
            let end = |i: usize, _| if is_atom(y[i]) { y[i] } else { y[i] + shift * self.step };
            model.predict(rows.inputs())?.cdf(Matrix::from_fn(y.len(), 1, end).samples())
        };
        let is_binned = self.is_rounded && model.family().is_continuous();
        let ends = if is_binned { Some([cdf(-0.5)?, cdf(0.5)?]) } else { None };
        for (i, log) in logs.iter_mut().enumerate() {
            let is_bound = rows.censored.as_ref().is_some_and(|flags| flags[i] == 1.0);
            let inside = ends.as_ref().map_or(0.0, |[below, above]| above[(i, 0)] - below[(i, 0)]);
            let log_chance = match () {
                () if is_bound || is_atom(y[i]) => *log,
                () if inside > LEAST_DIFFERENCE => inside.ln(),
                () => (*log + self.step.ln()).min(0.0),
            };
            let log_width = if is_bound || y[i] == 0.0 { 0.0 } else { self.step.ln() };
            *log = log_chance.max(LEAST_LOG_CHANCE) - log_width;
        }
        Ok(logs)
    }

    /// The mean log density of the held-out rows under so many `experts`, if those can be fitted.
    pub(super) fn score(&self, contender: Contender, experts: usize) -> Option<f64> {
        let config = HmeConfig::default()
            .family(contender.family)
            .zero_inflated(contender.is_zero_inflated)
            .size(Size::Among(vec![Shape::experts(experts)]))
            .standard_errors(false)
            .starts(1)
            .max_iterations(ITERATIONS)
            .tolerance(TOLERANCE)
            .control(Control::default().seed(self.seed));
        let (mut sum, mut total) = (0.0, 0.0);
        for [fitted, held] in &self.folds {
            let logs = self.log_densities(&config.fit(fitted.observations()).ok()?, held).ok()?;
            sum += logs.iter().zip(&held.weights).map(|(log, weight)| weight * log).sum::<f64>();
            total += held.weights.iter().sum::<f64>();
        }
        Some(sum / total).filter(|mean| mean.is_finite())
    }
}
