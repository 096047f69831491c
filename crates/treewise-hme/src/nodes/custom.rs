//! A user's expert as a node.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use treewise_core::internal::Rng;
use treewise_linalg::internal::Strip;

use crate::base::axis::Axis;
use crate::base::blocks::Rows;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior};

/// An expert of your own, for one target. It sees each row's inputs `x` and target `y` as they were
/// given, and the tree supplies the gates and EM.
///
/// Any finite values must be valid parameters, since EM extrapolates them: keep a scale as its
/// logarithm.
///
/// ```
/// use treewise_hme::{CustomExpert, HmeConfig, Matrix, Observations, Shape};
///
/// /// Waiting times at a constant rate. Its one parameter is the logarithm of their mean.
/// struct Exponential;
///
/// impl CustomExpert for Exponential {
///     fn start(&self) -> Vec<f64> {
///         vec![0.0]
///     }
///     fn statistic_count(&self) -> usize {
///         2
///     }
///     fn log_density(&self, parameters: &[f64], _x: &[f64], y: f64) -> f64 {
///         -parameters[0] - y * (-parameters[0]).exp()
///     }
///     fn accumulate(&self, _: &[f64], _x: &[f64], y: f64, weight: f64, sums: &mut [f64]) {
///         sums[0] += weight;
///         sums[1] += weight * y;
///     }
///     fn update(&self, sums: &[f64], parameters: &mut [f64]) {
///         parameters[0] = (sums[1] / sums[0]).ln();
///     }
///     fn mean(&self, parameters: &[f64], _x: &[f64]) -> f64 {
///         parameters[0].exp()
///     }
/// }
///
/// // The mean wait is 1 where x is negative, and 10 elsewhere.
/// let x = Matrix::from_fn(2000, 1, |i, _| i as f64 - 999.5);
/// let uniform = |i: usize| ((i + 1) as f64 * 0.618_034).fract();
/// let y = Matrix::from_fn(2000, 1, |i, _| -uniform(i).ln() * if i < 1000 { 1.0 } else { 10.0 });
/// let config = HmeConfig::default().size(Shape::experts(2));
/// let model = config.fit_with(Exponential, Observations::new(x.samples(), y.samples()))?;
/// let means = model.mean(x.samples())?;
/// assert!((means[0] - 1.0).abs() < 0.1 && (means[1999] - 10.0).abs() < 0.5);
/// # Ok::<(), treewise_hme::HmeError>(())
/// ```
pub trait CustomExpert: Send + Sync + 'static {
    /// The parameters to begin from.
    fn start(&self) -> Vec<f64>;

    /// The number of statistics. The statistics of different rows must merge by addition.
    fn statistic_count(&self) -> usize;

    /// The logarithm of the density, or of the probability, of `y` given `x`.
    fn log_density(&self, parameters: &[f64], x: &[f64], y: f64) -> f64;

    /// Adds a row that has this `weight` to the statistics.
    fn accumulate(&self, parameters: &[f64], x: &[f64], y: f64, weight: f64, sums: &mut [f64]);

    /// The M-step, or any step that raises the weighted likelihood, from statistics that were taken
    /// at `parameters`.
    fn update(&self, sums: &[f64], parameters: &mut [f64]);

    /// The mean of the target given `x`.
    fn mean(&self, parameters: &[f64], x: &[f64]) -> f64;
}

#[derive(Clone)]
pub(crate) struct Custom(pub(crate) Arc<dyn CustomExpert>);

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Custom")
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// A node whose statistics are the weight, and then those of the user's expert.
pub(crate) struct Adapter {
    pub(crate) custom: Custom,
    /// The inputs and then the target, in the user's units.
    pub(crate) columns: Range<usize>,
    pub(crate) target: Axis,
    pub(crate) start: Vec<f64>,
}

impl Adapter {
    fn for_each_row(&self, rows: Rows<'_>, mut visit: impl FnMut(usize, &[f64], f64)) {
        let (columns, mut row) = (&rows.strips[self.columns.clone()], Vec::new());
        for i in 0..rows.count {
            row.clear();
            row.extend(columns.iter().map(|column| column[i]));
            visit(i, &row[..row.len() - 1], row[row.len() - 1]);
        }
    }
}

impl Node for Adapter {
    fn parameter_count(&self) -> usize {
        self.start.len()
    }

    fn statistic_count(&self) -> usize {
        1 + self.custom.0.statistic_count()
    }

    fn memo_count(&self) -> usize {
        1
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        let jacobian = self.target.scale.ln();
        memo[0].fill(0.0);
        self.for_each_row(rows, |i, x, y| {
            memo[0][i] = self.custom.0.log_density(parameters, x, y).max(-1e30) + jacobian;
        });
    }

    fn accumulate(
        &self,
        parameters: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        _: &[Strip],
        _: &mut Scratch,
        statistics: &mut [f64],
    ) {
        self.for_each_row(rows, |i, x, y| {
            if weights[i] > 0.0 {
                statistics[0] += weights[i];
                self.custom.0.accumulate(parameters, x, y, weights[i], &mut statistics[1..]);
            }
        });
    }

    fn update(&self, statistics: &[f64], _: &Prior, parameters: &mut [f64]) {
        if statistics[0] > 1e-12 {
            self.custom.0.update(&statistics[1..], parameters);
        }
    }

    fn log_prior(&self, _: &Prior, _: &[f64]) -> f64 {
        0.0
    }

    fn enriched(&self, _: &[f64], _: &mut Rng) -> Vec<f64> {
        self.start.clone()
    }
}

impl Expert for Adapter {
    fn outputs(&self) -> usize {
        1
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        self.for_each_row(rows, |i, x, _| {
            out[0][i] = self.target.standardise(self.custom.0.mean(parameters, x));
        });
    }

    fn draw(&self, _: &[f64], _: &mut [f64], _: f64, _: &mut Rng) {
        unreachable!("a tree of a user's expert offers no draws")
    }
}
