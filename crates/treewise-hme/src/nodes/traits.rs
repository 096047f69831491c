//! What every gate and every expert can do.

use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::Strip;

use crate::base::blocks::{Blocks, Rows, Weights};
use crate::nodes::marginal::Marginal;
use crate::nodes::scratch::Scratch;
use crate::nodes::zero_inflated::ZeroGate;

/// What a node's parameters are shrunk towards, and how hard.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Prior {
    /// The most probable parameters.
    pub(crate) centre: Vec<f64>,
    /// The precision of the intercept and of each slope, and then those of any gate of zeros.
    pub(crate) ridge: Vec<f64>,
    /// The rows that the centre's variance or shape is worth.
    pub(crate) spread: f64,
}

/// The precision that one row of a prior gives the logarithm of a shape.
pub(crate) const SHAPE_PRECISION: f64 = 0.25;

/// One expert in an M-step that takes all the experts together.
pub(crate) struct Update<'a> {
    pub(crate) statistics: &'a [f64],
    pub(crate) prior: &'a Prior,
    pub(crate) parameters: &'a mut [f64],
}

/// Pools the spreads that `experts` have just been given, which is exact where those were.
pub(crate) fn pool_updated(kind: &dyn Expert, experts: &mut [Update<'_>]) {
    let weighted = experts
        .iter_mut()
        .map(|expert| (&mut *expert.parameters, expert.statistics[0] + expert.prior.spread));
    kind.pool(&mut weighted.collect::<Vec<_>>());
}

/// A gate or an expert.
///
/// A node's parameters are free of constraints but for floors, so that EM can extrapolate them. Its
/// statistics merge by addition, and the first is the sum of the weights.
pub(crate) trait Node: Send + Sync {
    fn parameter_count(&self) -> usize;

    fn statistic_count(&self) -> usize;

    /// The strips that `evaluate` needs, and that `accumulate` gets back.
    fn memo_count(&self) -> usize;

    /// An expert writes log densities to the first strip of `memo`. A gate of k children writes
    /// their log probabilities, up to a constant, to the first k.
    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]);

    /// Adds the statistics of weighted rows. A gate's memo by now holds its children's k
    /// posterior probabilities, and then their k prior ones.
    fn accumulate(
        &self,
        parameters: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        memo: &[Strip],
        scratch: &mut Scratch,
        statistics: &mut [f64],
    );

    /// The M-step, or one Newton step of it, from statistics taken at `parameters`.
    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]);

    /// The log density of the prior at `parameters`, up to a constant.
    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64;

    /// The gradient of the log-likelihood and log prior, from statistics taken at `parameters`. The
    /// gradient is NaN where the node offers none.
    fn gradient(&self, _statistics: &[f64], _prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        vec![f64::NAN; parameters.len()]
    }

    /// The lower triangle of minus the Hessian of the log-likelihood in its linear coefficients.
    fn curvature(&self, _statistics: &[f64], _parameters: &[f64]) -> Option<Matrix> {
        None
    }

    /// The most that a short step in one coefficient alone should add to the objective. A node
    /// whose M-step is exact promises nothing beyond that step.
    fn promised_gain(&self, _statistics: &[f64], _prior: &Prior, _parameters: &[f64]) -> f64 {
        0.0
    }

    /// How many of the parameters the data decide, and not the prior. The number is NaN where the
    /// node cannot say.
    fn degrees_of_freedom(&self, _statistics: &[f64], _prior: &Prior, _parameters: &[f64]) -> f64 {
        f64::NAN
    }

    /// Makes statistics that were taken at `from` stand for some taken at `to`. Sufficient
    /// statistics need no change.
    fn carry(&self, _statistics: &mut [f64], _from: &[f64], _to: &[f64]) {}

    /// The parameters to start from, given those of the `plain` node that this node replaces.
    fn enriched(&self, plain: &[f64], _rng: &mut Rng) -> Vec<f64> {
        plain.to_vec()
    }

    /// A gate's parameters once its children are taken in this `order`.
    fn reordered(&self, parameters: &[f64], order: &[usize]) -> Vec<f64> {
        reordered_rows(parameters, order)
    }

    /// The directions in which the parameters have run to a boundary, such as a probability of zero.
    fn boundaries(&self, _statistics: &[f64], _parameters: &[f64]) -> Vec<Vec<f64>> {
        Vec::new()
    }

    /// Holds variances to their floor. Returns whether one is there.
    fn apply_floor(&self, _parameters: &mut [f64]) -> bool {
        false
    }
}

/// A leaf. Its parameters are a row of coefficients for each output, and then its spread.
pub(crate) trait Expert: Node {
    /// The rows of coefficients.
    fn outputs(&self) -> usize;

    /// The targets, or the classes.
    fn mean_count(&self) -> usize {
        self.outputs()
    }

    /// Parameters to begin from, without slopes.
    fn first(&self, _data: &Blocks, _weights: &Weights) -> Vec<f64> {
        vec![0.0; self.parameter_count()]
    }

    /// The steps of EM that take one expert from [`Self::first`] to near its maximum.
    fn start_steps(&self) -> usize {
        USUAL_START_STEPS
    }

    /// Writes the mean of each target, or the probability of each class, and may use one more
    /// strip.
    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]);

    /// The distribution of one target around its mean.
    fn marginal(&self, _parameters: &[f64], _target: usize, mean: f64) -> Marginal {
        Marginal::new(mean, &[])
    }

    /// Replaces one row's first means by a draw of its targets, in any `trials`.
    fn draw(&self, parameters: &[f64], values: &mut [f64], trials: f64, rng: &mut Rng);

    /// The parameters that make the variance, given the mean.
    fn noise_places(&self) -> Vec<usize> {
        Vec::new()
    }

    /// The M-step of all the parameters but the coefficients. If the noise `is_shared`, the experts
    /// come with the same values in [`Self::noise_places`], and leave so.
    fn update_noise(&self, _experts: &mut [Update<'_>], _is_shared: bool) {}

    /// The cuts between the ordered classes of a target, on the scale of its linear predictor.
    fn cuts(&self, _parameters: &[f64], _target: usize) -> Vec<f64> {
        Vec::new()
    }

    /// The gate that sends rows to the expert that always gives zero.
    fn zero_gate(&self) -> Option<&ZeroGate> {
        None
    }

    /// The typical size of the noise, on the scale of the coefficients.
    fn noise(&self, _parameters: &[f64]) -> f64 {
        1.0
    }

    /// The covariance of the targets, where it does not depend on the inputs.
    fn noise_covariance(&self, _parameters: &[f64]) -> Option<Matrix> {
        None
    }

    /// Gives all of `experts`, each with its weight, their pooled spread.
    fn pool(&self, _experts: &mut [(&mut [f64], f64)]) {}

    /// The mean and the covariance of the gates' inputs, if it models them.
    fn input_density<'a>(&self, _parameters: &'a [f64]) -> Option<(&'a [f64], Matrix)> {
        None
    }
}

/// See [`Expert::start_steps`].
pub(crate) const USUAL_START_STEPS: usize = 3;

/// The least standard deviation of any expert, as a share of its target's.
pub(crate) const TINY_FLOOR: f64 = 1e-6;

/// Rows of scores against the first child, once the children are taken in this `order`.
pub(crate) fn reordered_rows(rows: &[f64], order: &[usize]) -> Vec<f64> {
    let width = rows.len() / (order.len() - 1);
    let score =
        move |child: usize, j: usize| child.checked_sub(1).map_or(0.0, |k| rows[k * width + j]);
    let row = |&child: &usize| (0..width).map(move |j| score(child, j) - score(order[0], j));
    order[1..].iter().flat_map(row).collect()
}

/// The methods of [`Expert`] that a wrapper leaves to the expert in one of its fields, whose
/// parameters come first.
macro_rules! expert_methods_of {
    ($inner:ident) => {
        fn outputs(&self) -> usize {
            self.$inner.outputs()
        }

        fn mean_count(&self) -> usize {
            self.$inner.mean_count()
        }

        fn marginal(&self, parameters: &[f64], target: usize, mean: f64) -> Marginal {
            self.$inner.marginal(parameters, target, mean)
        }

        fn draw(&self, parameters: &[f64], values: &mut [f64], trials: f64, rng: &mut Rng) {
            self.$inner.draw(parameters, values, trials, rng);
        }

        fn noise_places(&self) -> Vec<usize> {
            self.$inner.noise_places()
        }

        fn cuts(&self, parameters: &[f64], target: usize) -> Vec<f64> {
            self.$inner.cuts(parameters, target)
        }

        fn noise(&self, parameters: &[f64]) -> f64 {
            self.$inner.noise(parameters)
        }

        fn noise_covariance(&self, parameters: &[f64]) -> Option<Matrix> {
            self.$inner.noise_covariance(parameters)
        }

        fn pool(&self, experts: &mut [(&mut [f64], f64)]) {
            let count = self.$inner.parameter_count();
            let inner = experts.iter_mut().map(|(all, weight)| (&mut all[..count], *weight));
            self.$inner.pool(&mut inner.collect::<Vec<_>>());
        }
    };
}
pub(crate) use expert_methods_of;
