//! The models at the nodes of a tree. They see standardised columns only.

mod classwise;
mod gamma;
mod gaussian;
mod gram;
mod linear;
mod logit;
mod poisson;
mod proportions;
mod spread;

use std::ops::Range;

use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::Strip;

pub(crate) use self::gram::Scratch;
pub(crate) use self::logit::softmax;
use crate::blocks::{Blocks, Rows, Weights};
use crate::marginal::Marginal;
use crate::{Covariance, Family};

/// Where things are among the columns of a block.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// A column of ones and the experts' inputs. The targets come next. Outside the Gaussian
    /// family they are followed by the offset, and by a term that only depends on the target.
    pub(crate) expert: Range<usize>,

    /// A column of ones and the gates' inputs.
    pub(crate) gate: Range<usize>,
    pub(crate) width: usize,
}

/// What a node's parameters are shrunk towards, and how hard.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Prior {
    /// The most probable parameters.
    pub(crate) centre: Vec<f64>,
    /// The precision of the intercept and of each slope.
    pub(crate) ridge: Vec<f64>,
    /// The rows that the centre's variance or shape is worth.
    pub(crate) spread: f64,
}

/// A gate or an expert.
///
/// Its parameters are free of constraints but for floors, so that EM can extrapolate them. Its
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
        rows: Rows<'_>,
        weights: &Strip,
        memo: &[Strip],
        scratch: &mut Scratch,
        statistics: &mut [f64],
    );

    /// The M-step, or one Newton step of it, from statistics taken at `parameters`.
    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]);

    /// Up to a constant.
    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64;

    /// The gradient of the log-likelihood and log prior, from statistics taken at `parameters`.
    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64>;

    /// How many of the parameters the data decide, and not the prior.
    fn degrees_of_freedom(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64;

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

    /// Writes the mean of each target, or the probability of each class, and may use one more
    /// strip.
    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]);

    /// The distribution of one target around its mean.
    fn marginal(&self, parameters: &[f64], target: usize, mean: f64) -> Marginal;

    /// Replaces one row's means by a draw of its targets.
    fn draw(&self, parameters: &[f64], values: &mut [f64], rng: &mut Rng) {
        values[0] = self.marginal(parameters, 0, values[0]).draw(rng);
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
}

/// The kinds of node of one model.
pub(crate) struct Nodes {
    pub(crate) layout: Layout,
    pub(crate) family: Family,
    pub(crate) expert: Box<dyn Expert>,
    /// Whether the experts share one spread.
    pub(crate) is_tied: bool,
    /// A gate for each number of children.
    gates: Vec<Box<dyn Node>>,
}

/// The most children of one gate.
pub(crate) const MOST_CHILDREN: usize = 256;
/// The least standard deviation of any expert, as a share of its target's.
pub(crate) const TINY_FLOOR: f64 = 1e-6;

impl Nodes {
    /// `floors` holds the least standard deviation for each target.
    pub(crate) fn new(
        layout: Layout,
        (family, classes): (Family, usize),
        covariance: Covariance,
        floors: &[f64],
    ) -> Self {
        let columns = layout.expert.clone();
        let expert: Box<dyn Expert> = match family {
            Family::Gaussian => Box::new(gaussian::Gaussian::new(columns, covariance, floors)),
            Family::Binomial | Family::Multinomial => {
                Box::new(logit::Classifier::new(columns, classes))
            }
            Family::Poisson => Box::new(poisson::Poisson::new(columns)),
            Family::Gamma => Box::new(gamma::Gamma::new(columns, floors[0])),
        };
        let gate = |children| -> Box<dyn Node> {
            if layout.gate.len() == 1 {
                Box::new(proportions::Proportions(children))
            } else {
                Box::new(logit::Gate::new(layout.gate.clone(), children))
            }
        };
        let gates = (2..=MOST_CHILDREN).map(gate).collect();
        Self { layout, family, expert, is_tied: covariance == Covariance::Tied, gates }
    }

    /// Gives experts of many classes a far cheaper M-step, which converges more slowly. Returns the
    /// expert that they had.
    pub(crate) fn hurry(&mut self) -> Option<Box<dyn Expert>> {
        let (columns, classes) = (self.layout.expert.clone(), self.expert.mean_count());
        (self.family == Family::Multinomial && classes > 2).then(|| {
            std::mem::replace(
                &mut self.expert,
                Box::new(classwise::Classwise::new(columns, classes)),
            )
        })
    }

    /// The node with this many children. A gate's parameters are a row of coefficients for each
    /// child but the first.
    pub(crate) fn with_children(&self, children: usize) -> &dyn Node {
        if children == 0 { &*self.expert } else { &*self.gates[children - 2] }
    }

    /// The number of an expert's parameters that are coefficients.
    pub(crate) fn coefficient_count(&self) -> usize {
        self.expert.outputs() * self.layout.expert.len()
    }
}
