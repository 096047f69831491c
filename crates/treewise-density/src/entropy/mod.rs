//! Entropy and mutual information of one or two variables.

mod gram_charlier;
mod grid;
mod kde;
pub(crate) mod kernel;

use treewise_linalg::internal::{Isa, Signals, map_indices, map_pairs};

use self::gram_charlier::GramCharlier;
use self::kde::{Kde, default_bandwidth};
use self::kernel::{EntropyKernel, Pair};
use crate::error::check_setting;
use crate::standardised::Standardised;
use crate::{DensityError, Matrix, Samples};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    Kde(Option<f64>),
    GramCharlier,
}

/// An estimator of entropy and mutual information, in nats (Bach and Jordan 2003, section 5).
///
/// A change of units shifts an entropy by exactly the logarithm of the factor.
///
/// ```
/// use treewise_density::{Entropy, Matrix};
///
/// // A uniform variable on (0, 8) has the entropy ln 8. Smoothing its edges adds a little.
/// let x = Matrix::from_fn(100_000, 1, |i, _| 8e-5 * i as f64);
/// let entropy = Entropy::kde().of(x.samples())?;
/// assert!((entropy - 8f64.ln()).abs() < 0.06);
/// # Ok::<(), treewise_density::DensityError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entropy(Method);

/// The kernel of `estimator` for signals of so many `samples`.
pub fn entropy_kernel(
    estimator: Entropy,
    isa: Isa,
    samples: usize,
) -> Result<Box<dyn EntropyKernel>, DensityError> {
    Ok(match estimator.0 {
        Method::Kde(None) => Box::new(Kde::new(isa, samples, default_bandwidth(samples))),
        Method::Kde(Some(bandwidth)) => {
            Box::new(Kde::new(isa, samples, check_setting("bandwidth", bandwidth, 0.02..=2.0)?))
        }
        Method::GramCharlier => Box::new(GramCharlier { isa, samples }),
    })
}

impl Entropy {
    /// By kernel density estimation, with a bandwidth of 0.2 (N / 1000)^(-1/6) standard deviations
    /// for N samples. The kernel widens in the tails, so outliers do no harm.
    pub fn kde() -> Self {
        Self(Method::Kde(None))
    }

    /// By kernel density estimation, with a bandwidth of 0.02 to 2 standard deviations.
    pub fn kde_with_bandwidth(bandwidth: f64) -> Self {
        Self(Method::Kde(Some(bandwidth)))
    }

    /// From third and fourth cumulants. This estimate is cheaper, but good only near the Gaussian.
    pub fn gram_charlier() -> Self {
        Self(Method::GramCharlier)
    }

    /// The joint entropy of the one or two columns of `x`.
    pub fn of(&self, x: Samples<'_>) -> Result<f64, DensityError> {
        let (data, kernel) = self.prepare(x, 1, "one or two")?;
        Ok(joint_entropy(&*kernel, &data, None))
    }

    /// The joint entropy, and its derivative in each value of `x`.
    pub fn with_gradient(&self, x: Samples<'_>) -> Result<(f64, Matrix), DensityError> {
        let (data, kernel) = self.prepare(x, 1, "one or two")?;
        let mut scores = Signals::zeros(x.columns(), x.rows());
        let entropy = joint_entropy(&*kernel, &data, Some(&mut scores));
        Ok((entropy, data.pull_back(&scores, 1.0)))
    }

    /// The mutual information of the two columns of `x`, and its derivative in each value.
    ///
    /// Being a difference of estimates, it can fall a little below zero.
    pub fn mutual_information_with_gradient(
        &self,
        x: Samples<'_>,
    ) -> Result<(f64, Matrix), DensityError> {
        let (data, kernel) = self.prepare(x, 2, "two")?;
        let (mut scores, mut table) = (Signals::zeros(2, x.rows()), Vec::new());
        let mut information = -joint_entropy(&*kernel, &data, Some(&mut scores));
        for (j, score) in scores.iter_mut().enumerate() {
            score.iter_mut().for_each(|value| *value = -*value);
            information +=
                kernel.single(data.signals.get(j), Some(&mut table)) + data.deviations[j].ln();
            kernel.add_single_score(&table, data.signals.get(j), 1.0, score);
        }
        Ok((information, data.pull_back(&scores, 0.0)))
    }

    /// The mutual information of every two columns of `x`, never below zero, with zeros on the
    /// diagonal.
    pub fn mutual_information_matrix(&self, x: Samples<'_>) -> Result<Matrix, DensityError> {
        let data = Standardised::new(x)?;
        let (kernel, signals) = (entropy_kernel(*self, Isa::best(), x.rows())?, &data.signals);
        let singles = map_indices(x.columns(), 1, |u| kernel.single(signals.get(u), None));
        Ok(map_pairs(x.columns(), |u, v| {
            let pair = Pair::new(signals.get(u), signals.get(v), data.correlation(u, v));
            (singles[u] + singles[v] - kernel.white_pair(pair, None) + pair.whitening_gain().0)
                .max(0.0)
        }))
    }

    fn prepare(
        &self,
        x: Samples<'_>,
        least: usize,
        takes: &'static str,
    ) -> Result<(Standardised, Box<dyn EntropyKernel>), DensityError> {
        if !(least..=2).contains(&x.columns()) {
            return Err(DensityError::Columns { columns: x.columns(), takes });
        }
        Ok((Standardised::new(x)?, entropy_kernel(*self, Isa::best(), x.rows())?))
    }
}

/// The entropy in the data's units. Adds its derivative in the standardised signals to `scores`.
fn joint_entropy(
    kernel: &dyn EntropyKernel,
    data: &Standardised,
    scores: Option<&mut Signals>,
) -> f64 {
    let (signals, mut table) = (&data.signals, Vec::new());
    let units: f64 = data.deviations.iter().map(|deviation| deviation.ln()).sum();
    if signals.count() == 1 {
        let entropy = kernel.single(signals.get(0), Some(&mut table));
        if let Some(scores) = scores {
            kernel.add_single_score(&table, signals.get(0), 1.0, scores.get_mut(0));
        }
        return entropy + units;
    }
    let pair = Pair::new(signals.get(0), signals.get(1), data.correlation(0, 1));
    let ((gain, gain_slope), entropy) =
        (pair.whitening_gain(), kernel.white_pair(pair, Some(&mut table)));
    if let Some(scores) = scores {
        let slope = kernel.add_pair_scores(&table, pair, scores.pair_mut(0, 1)) - gain_slope;
        let factor = (slope / signals.samples() as f64) as f32;
        for (j, score) in scores.iter_mut().enumerate() {
            score
                .iter_mut()
                .zip(signals.get(1 - j))
                .for_each(|(score, other)| *score += factor * other);
        }
    }
    entropy - gain + units
}
