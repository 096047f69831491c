//! Filling the gaps of rows from a Gaussian mixture.

use treewise_core::Samples;
use treewise_core::internal::map_items_with;
use treewise_linalg::Matrix;

use crate::base::missing_pattern::{MissingPattern, Precision};
use crate::data::error::HmeError;
use crate::predict::mixture::Mixture;

impl Mixture {
    /// `x` with each NaN replaced by its mean, given the rest of its row. The mixture must have
    /// been fitted with [`missing_values`](crate::MixtureConfig::missing_values).
    pub fn impute(&self, x: Samples<'_>) -> Result<Matrix, HmeError> {
        let (shares, scaling) = (self.posteriors(x)?, &self.0.scaling);
        let (nodes, modelled) = (scaling.nodes(), scaling.modelled());
        let covariances =
            self.experts().iter().filter_map(|v| nodes.expert.noise_covariance(&v.parameters));
        let precisions: Vec<Precision> = covariances.map(Precision::new).collect();
        let patterns = || precisions.iter().map(|_| MissingPattern::default()).collect::<Vec<_>>();
        let mut filled = Matrix::from_fn(x.rows(), x.columns(), |i, j| match x.get(i, j) {
            value if value.is_nan() => scaling.targets[j].centre,
            value => value,
        });
        let rows = filled.as_mut_slice().chunks_exact_mut(x.columns()).enumerate();
        map_items_with(rows, 64, patterns, |patterns, (i, out)| {
            let missing = (0..modelled.len()).filter(|&a| x.get(i, modelled[a]).is_nan());
            for (k, pattern) in
                patterns.iter_mut().enumerate().filter(|_| missing.clone().next().is_some())
            {
                let mean = &self.experts()[k].parameters;
                let residual =
                    |(&j, mean): (&usize, &f64)| scaling.targets[j].standardise(x.get(i, j)) - mean;
                let mut residuals: Vec<f64> = modelled.iter().zip(mean).map(residual).collect();
                pattern.move_to(&precisions[k], missing.clone());
                pattern.fill(&precisions[k], &mut residuals);
                for (a, j) in missing.clone().map(|a| (a, modelled[a])) {
                    out[j] += shares[(i, k)] * scaling.targets[j].scale * (mean[a] + residuals[a]);
                }
            }
        });
        Ok(filled)
    }
}
