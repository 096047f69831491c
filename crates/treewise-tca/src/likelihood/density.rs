//! The fitted density.

use treewise_core::DataError;
use treewise_core::internal::{map_items, random_stream};
use treewise_linalg::internal::{BLOCK, inverse};

use super::conditionals::Conditionals;
use super::factor::Factor;
use crate::sources::TERMS;
use crate::{Matrix, Samples, Separation, TcaError};

const FARTHEST: f64 = 1e100;
/// The most numbers in one draw, 4 GiB of them. A system may grant more memory than it can supply.
const MOST_DRAWN: usize = 1 << 29;

/// Holds `values` so far in that no square overflows.
pub(super) fn hold_finite(values: &mut [f64]) {
    let hold =
        |value: f64| if value.is_nan() { FARTHEST } else { value.clamp(-FARTHEST, FARTHEST) };
    values.iter_mut().for_each(|value| *value = hold(*value));
}

/// p(x) = |det W| Π p(sᵤ | its parent), for the components s = W (x - mean) of a [`Separation`].
///
/// Each root has a Gaussian mixture, and each edge a mixture of linear experts. Under
/// [`DensityModel::Loudness`](crate::DensityModel::Loudness), each component's width follows the
/// sizes of others instead. A constant column takes no part in the density, and samples repeat its
/// value.
///
/// With the `serde` feature it saves as a versioned record, which is checked on loading.
#[derive(Clone, Debug, PartialEq)]
pub struct TcaDensity {
    pub(super) separation: Separation,
    pub(super) conditionals: Conditionals,
    pub(super) rows: usize,
    pub(super) parameters: usize,
    pub(super) log_likelihood: f64,
    log_det: f64,
}

impl TcaDensity {
    /// `None` unless the separation is one to one on the columns that vary.
    pub(super) fn new(
        separation: Separation,
        conditionals: Conditionals,
        rows: usize,
        parameters: usize,
        log_likelihood: f64,
    ) -> Option<Self> {
        let weights = separation.unmixing().transpose();
        let varying: Vec<usize> = (0..weights.rows())
            .filter(|&j| weights.row(j).iter().any(|&weight| weight != 0.0))
            .collect();
        let (_, log_det) = (varying.len() == weights.columns())
            .then(|| inverse(&weights.select_rows(&varying)))??;
        Some(Self { separation, conditionals, rows, parameters, log_likelihood, log_det })
    }

    /// The density that was fitted to `x`, with or without its W.
    pub(super) fn fitted(
        separation: Separation,
        conditionals: Conditionals,
        has_fitted_unmixing: bool,
        x: Samples<'_>,
    ) -> Result<Self, TcaError> {
        let size = separation.components();
        let weights = if has_fitted_unmixing { size * (size - 1) } else { 0 };
        let parameters = weights + conditionals.free_parameters();
        let mut density = Self::new(separation, conditionals, x.rows(), parameters, 0.0)
            .ok_or(TcaError::Degenerate)?;
        density.log_likelihood = density.log_density(x)?.iter().sum();
        density.log_likelihood.is_finite().then_some(density).ok_or(TcaError::Degenerate)
    }

    /// Whether the components share their loudness. The forest then only shows their dependence.
    pub fn shares_loudness(&self) -> bool {
        matches!(self.conditionals, Conditionals::Loudness(_))
    }

    /// The components, their forest, and the report of their fit.
    pub fn separation(&self) -> &Separation {
        &self.separation
    }

    /// The `value` of each component's factor, or `otherwise`.
    fn by_component<T: Clone>(&self, value: impl Fn(&Factor) -> T, otherwise: T) -> Vec<T> {
        let mut all = vec![otherwise; self.separation.components()];
        if let Conditionals::Tree(factors) = &self.conditionals {
            factors.iter().for_each(|factor| all[factor.targets[0]] = value(factor));
        }
        all
    }

    /// The component that each one is conditioned on, or `None` for a root and under shared loudness.
    pub fn parents(&self) -> Vec<Option<usize>> {
        self.by_component(|factor| factor.parent, None)
    }

    /// The experts or the terms of each component's density.
    pub fn experts(&self) -> Vec<usize> {
        self.by_component(Factor::experts, TERMS)
    }

    /// The total over the training rows, in the user's units.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// The free parameters of W and of the components' densities.
    pub fn parameters(&self) -> usize {
        self.parameters
    }

    /// Akaike's criterion: 2 parameters - 2 log-likelihood.
    pub fn aic(&self) -> f64 {
        2.0 * (self.parameters as f64 - self.log_likelihood)
    }

    /// Schwarz's criterion: parameters × ln rows - 2 log-likelihood.
    pub fn bic(&self) -> f64 {
        self.parameters as f64 * (self.rows as f64).ln() - 2.0 * self.log_likelihood
    }

    /// The log density of each row of `x`.
    pub fn log_density(&self, x: Samples<'_>) -> Result<Vec<f64>, TcaError> {
        let logs = self.conditionals.log_densities(self.separation.transform(x)?);
        Ok(logs.into_iter().map(|log| self.log_det + log).collect())
    }

    /// Draws this many rows. A request for over 2²⁹ numbers, or for more than memory holds, is an error.
    pub fn sample(&self, rows: usize, seed: u64) -> Result<Matrix, TcaError> {
        let (size, columns, mut values) =
            (self.separation.components(), self.separation.mean().len(), Vec::new());
        let length = rows.saturating_mul(columns);
        if length == 0 {
            return Err(DataError::Empty.into());
        }
        if length > MOST_DRAWN || values.try_reserve_exact(length).is_err() {
            return Err(TcaError::TooManyRows { rows, columns });
        }
        values.resize(length, 0.0);
        let blocks =
            map_items(values.chunks_mut(BLOCK * columns).enumerate(), 1, |(block, out)| {
                let rng = &mut random_stream(seed, block as u64);
                let mut components = Matrix::zeros(out.len() / columns, size);
                for s in components.as_mut_slice().chunks_exact_mut(size) {
                    self.conditionals.draw(rng, s);
                }
                self.separation
                    .invert(components.samples())
                    .map(|drawn| out.copy_from_slice(drawn.as_slice()))
            });
        blocks.into_iter().collect::<Result<(), _>>()?;
        Ok(Matrix::from_vec(values, rows, columns)?)
    }
}
