//! The kernel generalised variance.

pub(crate) mod features;
pub(crate) mod variance;

use treewise_linalg::internal::{Isa, map_pairs};

use self::features::FeatureMap;
use self::variance::GeneralisedVariance;
use crate::error::check_setting;
use crate::standardised::Standardised;
use crate::{DensityError, Matrix, Samples};

/// The kernel generalised variance: the mutual information that standardised variables would have
/// if they were Gaussian in a kernel's feature space (Bach and Jordan 2003, section 5.3).
///
/// With Kᵢ the centred Gram matrix of column i, and 𝒦 the matrix with blocks KᵢKⱼ off its diagonal
/// and (Kᵢ + NκI)² on it, it is -½ ln (det 𝒦 / Πᵢ det 𝒦ᵢᵢ). Incomplete Cholesky factors of the
/// Gram matrices make its cost linear in the number of samples N. Each factor has at most 64 columns.
///
/// ```
/// use treewise_density::{Kgv, Matrix};
///
/// let circle = Matrix::from_fn(500, 2, |i, j| (i as f64 + j as f64 * 1.5708).sin());
/// assert!(Kgv::default().of(circle.samples())? > 0.3);
/// # Ok::<(), treewise_density::DensityError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kgv {
    width: f64,
    regularisation: f64,
}

impl Default for Kgv {
    fn default() -> Self {
        Self { width: 0.5, regularisation: 0.01 }
    }
}

/// The checked settings of `kgv`.
pub fn feature_map(kgv: Kgv, isa: Isa) -> Result<FeatureMap, DensityError> {
    let width = check_setting("kernel width", kgv.width, 0.2..=5.0)?;
    let regularisation = check_setting("regularisation", kgv.regularisation, 1e-4..=1.0)?;
    Ok(FeatureMap { isa, width, regularisation })
}

impl Kgv {
    /// Sets the Gaussian kernel's σ, from 0.2 to 5 standard deviations. The default is 0.5,
    /// which is slower than the paper's 1 and more accurate.
    #[must_use]
    pub fn width(self, width: f64) -> Self {
        Self { width, ..self }
    }

    /// Sets κ, from 0.0001 to 1. The default is 0.01.
    #[must_use]
    pub fn regularisation(self, regularisation: f64) -> Self {
        Self { regularisation, ..self }
    }

    /// The mutual information of all the columns of `x`.
    pub fn of(&self, x: Samples<'_>) -> Result<f64, DensityError> {
        Ok(self.prepare(x)?.1.information(&(0..x.columns()).collect::<Vec<_>>()))
    }

    /// The mutual information of all the columns, and its derivative in each value of `x`.
    pub fn with_gradient(&self, x: Samples<'_>) -> Result<(f64, Matrix), DensityError> {
        let (data, variance) = self.prepare(x)?;
        let (value, scores) =
            variance.scores(&data.signals, &[], &(0..x.columns()).collect::<Vec<_>>());
        Ok((value, data.pull_back(&scores, 0.0)))
    }

    /// The mutual information of every two columns of `x`, with zeros on the diagonal.
    pub fn mutual_information_matrix(&self, x: Samples<'_>) -> Result<Matrix, DensityError> {
        let (_, variance) = self.prepare(x)?;
        Ok(map_pairs(x.columns(), |u, v| variance.information(&[u, v])))
    }

    fn prepare(&self, x: Samples<'_>) -> Result<(Standardised, GeneralisedVariance), DensityError> {
        let (map, data) = (feature_map(*self, Isa::best())?, Standardised::new(x)?);
        let variance = GeneralisedVariance::new(map, &data.signals);
        Ok((data, variance))
    }
}
