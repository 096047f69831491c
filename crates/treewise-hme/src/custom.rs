//! Experts of the user's own.

use std::fmt;
use std::sync::Arc;

use crate::error::require;
use crate::{
    Experts, Family, FitReport, Hme, HmeConfig, HmeError, Matrix, Observations, Samples, Summary,
    TreeNode, Warning,
};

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

    /// The number of its statistics. Those of different rows must merge by addition.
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

/// A fitted tree of a [`CustomExpert`].
#[derive(Clone, Debug)]
pub struct CustomHme(Hme);

impl HmeConfig {
    /// Fits one tree with `expert` at its leaves. It starts from a tree of Gaussian experts.
    pub fn fit_with(
        &self,
        expert: impl CustomExpert,
        data: Observations<'_>,
    ) -> Result<CustomHme, HmeError> {
        let is_usual = self.family == Family::Gaussian
            && self.kinds.experts == Experts::Linear
            && self.expert_inputs.is_none()
            && self.calibration_share.is_none()
            && !self.takes_gaps;
        require(
            is_usual && data.inputs.offsets.is_none() && data.targets.columns() == 1,
            "your own expert takes one target and all the inputs, without a family, offsets, calibration or missing values",
        )?;
        let mut config = self.clone();
        config.kinds.custom = Some(Custom(Arc::new(expert)));
        config.fit(data).map(CustomHme)
    }
}

impl CustomHme {
    /// The gates and the experts, level by level.
    pub fn nodes(&self) -> Vec<TreeNode> {
        self.0.nodes()
    }

    /// The parameters of one of [`Self::nodes`], if it is an expert.
    pub fn parameters(&self, node: usize) -> Option<&[f64]> {
        let vertex = self.0.members[0].tree.0.get(node)?;
        vertex.is_expert().then_some(&vertex.parameters)
    }

    /// The mean of each row's target.
    pub fn mean(&self, x: Samples<'_>) -> Result<Vec<f64>, HmeError> {
        self.0.mean(x).map(Matrix::into_vec)
    }

    /// The log density of each row's target.
    pub fn log_density(&self, data: Observations<'_>) -> Result<Vec<f64>, HmeError> {
        self.0.log_density(data)
    }

    /// The probability of each node, given the inputs.
    pub fn priors(&self, x: Samples<'_>) -> Result<Matrix, HmeError> {
        self.0.priors(x)
    }

    /// The probability of each node, given the inputs and the target.
    pub fn posteriors(&self, data: Observations<'_>) -> Result<Matrix, HmeError> {
        self.0.posteriors(data)
    }

    /// How well it fits, and what it was chosen from.
    pub fn summary(&self) -> &Summary {
        self.0.summary()
    }

    /// How the fit went.
    pub fn report(&self) -> &FitReport<Warning> {
        self.0.report()
    }
}
