//! Missing inputs, integrated out by a fixed set of weighted draws.
//!
//! A Gaussian mixture models the inputs together with any Gaussian targets. Half of a row's draws
//! come from its inputs' conditional density. Where the targets are known the other half also heed
//! them, since the targets say where a sharp likelihood has its mass, and importance weights undo
//! the bias.

use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;
use statrs::function::erf::erf_inv;
use treewise_core::internal::{Rng, random_stream};
use treewise_linalg::Matrix;
use treewise_linalg::internal::{dot, map_indices};

use crate::base::blocks::Draws;
use crate::base::missing_pattern::{MissingPattern, Precision};
use crate::base::probability::{choose, log_sum};
use crate::data::observations::Query;
use crate::data::plan::Plan;
use crate::data::scaling::{FilledColumns, Scaling};

/// The mixture, on the standardised inputs that vary and then any targets.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InputMixture {
    pub(crate) weights: Vec<f64>,
    pub(crate) means: Matrix,
    pub(crate) covariances: Vec<Matrix>,
}

/// One component's density of a row's missing inputs.
struct Conditional {
    log_weight: f64,
    mean: Vec<f64>,
    /// The lower factor of its precision.
    factor: Matrix,
    log_peak: f64,
}

impl Conditional {
    fn log_density(&self, x: &[f64]) -> f64 {
        let along =
            |j: usize| (j..x.len()).map(|i| self.factor[(i, j)] * (x[i] - self.mean[i])).sum();
        self.log_peak - 0.5 * (0..x.len()).map(along).map(|z: f64| z * z).sum::<f64>()
    }

    fn at(&self, normals: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut x: Vec<f64> = normals.collect();
        for j in (0..x.len()).rev() {
            let later: f64 = (j + 1..x.len()).map(|i| self.factor[(i, j)] * x[i]).sum();
            x[j] = (x[j] - later) / self.factor[(j, j)].max(1e-6);
        }
        x.iter().zip(&self.mean).map(|(x, mean)| x + mean).collect()
    }
}

/// Standard normal values, a row for each pair of opposite draws. Each column is stratified.
fn normals(pairs: usize, columns: usize, rng: &mut Rng) -> Matrix {
    let mut all = Matrix::from_fn(columns, pairs, |_, k| {
        let size = erf_inv((k as f64 + rng.random_range(0.02..0.98)) / pairs as f64);
        size * std::f64::consts::SQRT_2 * if rng.random() { 1.0 } else { -1.0 }
    });
    (0..columns).for_each(|j| all.row_mut(j).shuffle(rng));
    all.transpose()
}

impl Scaling {
    pub(crate) fn filled_row(
        &self,
        columns: &FilledColumns,
        Query { inputs, targets, .. }: Query<'_>,
        row: usize,
    ) -> Vec<f64> {
        let input = |&j: &usize| self.inputs[j].standardise(inputs.x.get(row, j));
        let target = |&j: &usize| {
            self.targets[j]
                .standardise(targets.map_or(f64::NAN, |y| y.get(row, j)) - inputs.offset(row))
        };
        columns.inputs.iter().map(input).chain(columns.targets.iter().map(target)).collect()
    }
}

impl InputMixture {
    pub(crate) fn precisions(&self) -> Vec<Precision> {
        self.covariances.iter().cloned().map(Precision::new).collect()
    }

    /// So many rows of inputs, in the user's units. An input that no node reads stays at its centre.
    pub(crate) fn sample(&self, scaling: &Scaling, rows: usize, rng: &mut Rng) -> Matrix {
        let used = scaling.filled_columns().inputs;
        let parts = self.conditionals(
            &self.precisions(),
            &vec![f64::NAN; self.means.columns()],
            used.len(),
        );
        let mut all = Matrix::from_fn(rows, scaling.inputs.len(), |_, j| scaling.inputs[j].centre);
        for row in 0..rows {
            let part = &parts[choose(self.weights.iter().copied(), rng.random())];
            let point = part.at(used.iter().map(|_| rng.sample(StandardNormal)));
            for (&j, value) in used.iter().zip(point) {
                all[(row, j)] = scaling.inputs[j].restore(value);
            }
        }
        all
    }

    /// The density of the missing ones among the first `inputs` variables of `row`, given the rest.
    fn conditionals(
        &self,
        precisions: &[Precision],
        row: &[f64],
        inputs: usize,
    ) -> Vec<Conditional> {
        let missing = (inputs..row.len()).chain(0..inputs).filter(|&j| row[j].is_nan());
        let wanted: Vec<usize> = missing.clone().filter(|&j| j < inputs).collect();
        let of_component = |(k, precision): (usize, &Precision)| {
            let (mean, mut pattern) = (self.means.row(k), MissingPattern::default());
            let mut residuals: Vec<f64> = row.iter().zip(mean).map(|(x, mean)| x - mean).collect();
            pattern.move_to(precision, missing.clone());
            pattern.fill(precision, &mut residuals);
            let log_weight = self.weights[k].max(1e-300).ln()
                + precision.log_density(&residuals)
                + pattern.log_volume();
            let (factor, log_peak) = pattern.of_last(wanted.len());
            let mean = wanted.iter().map(|&j| mean[j] + residuals[j]).collect();
            Conditional { log_weight, mean, factor, log_peak }
        };
        let mut all: Vec<_> = precisions.iter().enumerate().map(of_component).collect();
        let total = log_sum(all.iter().map(|conditional| conditional.log_weight));
        all.iter_mut().for_each(|conditional| conditional.log_weight -= total);
        all
    }

    /// So many `draws` of the missing inputs of `row`, each with its log weight.
    fn draw(
        &self,
        precisions: &[Precision],
        row: &[f64],
        inputs: usize,
        draws: usize,
        rng: &mut Rng,
    ) -> Vec<(Vec<f64>, f64)> {
        let unknown: Vec<f64> =
            (0..row.len()).map(|j| if j < inputs { row[j] } else { f64::NAN }).collect();
        let mut sources = vec![self.conditionals(precisions, &unknown, inputs)];
        let is_informed = row[inputs..].iter().any(|y| !y.is_nan());
        sources.extend(is_informed.then(|| self.conditionals(precisions, row, inputs)));

        let pairs = draws / 2 / sources.len();
        let (mut points, mut shares) = (Vec::new(), Vec::new());
        for source in &sources {
            let mut counts = vec![0; source.len()];
            for pair in 0..pairs {
                let chances = source.iter().map(|part| part.log_weight.exp());
                counts[choose(chances, (pair as f64 + 0.5) / pairs as f64)] += 1;
            }
            for (part, count) in source.iter().zip(counts) {
                let normals = normals(count, part.mean.len(), rng);
                let draw = |pair, sign: f64| part.at(normals.row(pair).iter().map(|z| sign * z));
                points.extend((0..count).flat_map(|pair| [draw(pair, 1.0), draw(pair, -1.0)]));
                shares.push(2.0 * count as f64);
            }
        }
        let log_weight = |x: &[f64]| {
            let logs: Vec<f64> = sources.iter().flatten().map(|part| part.log_density(x)).collect();
            let top = logs.iter().copied().fold(f64::MIN, f64::max);
            let heights: Vec<f64> = logs.iter().map(|log| (log - top).exp()).collect();
            let wanted =
                log_sum(sources[0].iter().zip(&logs).map(|(part, log)| part.log_weight + log));
            (wanted - top - dot(&shares, &heights).max(1e-300).ln()).max(-1e6)
        };
        let logs: Vec<f64> = points.iter().map(|x| log_weight(x)).collect();
        let total = if is_informed { 0.0 } else { log_sum(logs.iter().copied()) };
        points.into_iter().zip(logs).map(|(x, log)| (x, log - total)).collect()
    }

    /// The plan for `rows`, with `each` draws for a row that needs them. With a `seed` every row
    /// gets draws of its own, so that their errors cancel. Without a seed, a row's draws do not
    /// depend on its place.
    pub(crate) fn plan(
        &self,
        scaling: &Scaling,
        precisions: &[Precision],
        data: Query<'_>,
        rows: Range<usize>,
        each: usize,
        seed: Option<u64>,
    ) -> Plan {
        let (columns, (incomplete, complete)) =
            (scaling.filled_columns(), scaling.incomplete_rows(data.inputs, rows));
        let drawn = map_indices(incomplete.len(), 64, |k| {
            let row = scaling.filled_row(&columns, data, incomplete[k]);
            let rng = &mut seed
                .map_or_else(|| random_stream(0, 0), |seed| random_stream(!seed, k as u64));
            let (mut values, mut logs) = (vec![0.0; each * scaling.inputs.len()], Vec::new());
            let draws = self.draw(precisions, &row, columns.inputs.len(), each, rng);
            for ((point, log), out) in
                draws.into_iter().zip(values.chunks_exact_mut(scaling.inputs.len()))
            {
                let mut point = point.into_iter();
                for (&j, &known) in columns.inputs.iter().zip(&row) {
                    out[j] = if known.is_nan() { point.next().unwrap_or(0.0) } else { known };
                }
                logs.push(log);
            }
            (values, logs)
        });
        let (values, logs): (Vec<_>, Vec<_>) = drawn.into_iter().unzip();
        let filled =
            Matrix::from_vec(values.concat(), incomplete.len() * each, scaling.inputs.len());
        Plan {
            origins: incomplete
                .iter()
                .flat_map(|&row| std::iter::repeat_n(row, each))
                .chain(complete)
                .collect(),
            draws: Draws { each, log_weights: logs.concat() },
            filled: filled.expect("each draw has every input"),
        }
    }
}
