//! One pass over rows that are held elsewhere: what it asks of each part, and the sums that come back.

use treewise_linalg::internal::{
    BLOCK, Isa, Signals, add_inner_products, add_scaled, map_to_signals, ordered_sum,
};

use super::factor::Factor;
use super::factors::Factors;
use crate::ica::{TanhMoments, tanh_moments};
use crate::sources::{Adaptive, Extended, Likelihood, SourceModel, Totals};
use crate::{Matrix, Samples, TcaError};

/// The sums that are wanted of the components.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Job {
    /// Of the components, and of their products.
    Moments,
    /// Those that Picard's method needs.
    Tanh,
    /// Those of the likelihood under Infomax's densities of these signs.
    Extended(Vec<f32>),
    /// The same under some factors, and adaptive densities of the `lone` components.
    Factors { factors: Vec<Factor>, lone: Vec<usize>, parameters: Vec<f64> },
}

/// What a pass asks of each part. It can be sent between processes that run the same release.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PassRequest {
    pub(super) mean: Vec<f64>,
    /// Row by row.
    pub(super) unmixing: Vec<f64>,
    pub(super) job: Job,
}

/// The sums over some rows.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PassSums {
    pub(super) rows: usize,
    pub(super) values: Vec<f64>,
}

/// The sums of the products of the components, and then of the components.
pub(super) fn moments(components: &Signals) -> Vec<f64> {
    let size = components.count();
    let part = |rows| {
        let (block, mut sums) = (components.block(rows), vec![0.0; size * size]);
        add_inner_products(Isa::best(), block, block, &mut sums);
        sums.extend((0..size).map(|u| block.get(u).iter().copied().map(f64::from).sum::<f64>()));
        sums
    };
    ordered_sum(components.samples(), 2 * BLOCK, part, |all, more| add_scaled(all, 1.0, &more))
}

fn likelihood(components: &Signals, model: impl SourceModel, parameters: &[f64]) -> Vec<f64> {
    let Totals { log_likelihood, mut gradient, .. } =
        Likelihood::new(components, model, parameters.into()).totals();
    gradient.push(log_likelihood);
    gradient
}

impl PassRequest {
    /// The sums over the rows of `x`.
    pub fn sums(&self, x: Samples<'_>) -> Result<PassSums, TcaError> {
        let (rows, columns) = (x.rows(), self.mean.len());
        let unmixing =
            Matrix::from_vec(self.unmixing.clone(), self.unmixing.len() / columns.max(1), columns)?;
        if x.columns() != columns {
            x.check_width(columns)?;
        }
        let components = map_to_signals(x, &self.mean, &unmixing);
        let mut values = match &self.job {
            Job::Moments => moments(&components),
            Job::Tanh => {
                let TanhMoments { cross, slopes, log_cosh } =
                    tanh_moments(&components, &Matrix::identity(unmixing.rows()), true);
                [cross.into_vec(), slopes, log_cosh]
                    .concat()
                    .into_iter()
                    .map(|mean| mean * rows as f64)
                    .collect()
            }
            Job::Extended(signs) => likelihood(&components, Extended { signs: signs.clone() }, &[]),
            Job::Factors { factors, lone, parameters } => {
                let model = Factors::new(factors.clone(), Adaptive { components: lone.clone() });
                likelihood(&components, model, parameters)
            }
        };
        // JSON has no infinity, and a trial step may overflow.
        values.iter_mut().filter(|value| !value.is_finite()).for_each(|value| *value = -1e300);
        Ok(PassSums { rows, values })
    }
}

impl PassSums {
    /// Adds the sums of `more` rows.
    pub fn merge(&mut self, more: &Self) {
        self.values.resize(self.values.len().max(more.values.len()), 0.0);
        add_scaled(&mut self.values[..more.values.len()], 1.0, &more.values);
        self.rows += more.rows;
    }

    /// The rows that were summed over.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The same, with each mean on a grid far finer than single precision. That hides the order in which
    /// the parts were added, which a long descent would magnify.
    pub(super) fn rounded(mut self) -> Self {
        let shift = self.rows as f64 * f64::from(1 << 20);
        self.values.iter_mut().for_each(|sum| *sum = (*sum + shift) - shift);
        self
    }

    pub(super) fn into_tanh_moments(self, size: usize) -> TanhMoments {
        let mean = |at: usize| self.values[at] / self.rows as f64;
        let list = |first: usize| (first..first + size).map(mean).collect();
        let cross = Matrix::from_fn(size, size, |u, v| mean(u * size + v));
        TanhMoments { cross, slopes: list(size * size), log_cosh: list(size * (size + 1)) }
    }

    pub(super) fn into_totals(mut self) -> Option<Totals> {
        Some(Totals {
            rows: self.rows as f64,
            log_likelihood: self.values.pop()?,
            gradient: self.values,
        })
    }
}
