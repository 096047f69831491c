//! The options of a mixture of experts.

use std::sync::Arc;

use crate::base::covariance::Covariance;
use crate::base::lag::Lag;
use crate::base::summary::Criterion;
use crate::data::error::{HmeError, require};
use crate::data::observations::Observations;
use crate::data::structure::Structure;
use crate::engine::node_set::MOST_STATES;
use crate::family::Family;
use crate::nodes::kinds::{Experts, Gates, Kinds};
use crate::search::effort::{Effort, effort_methods};
use crate::search::given::GivenTree;
use crate::search::shape::{Shape, Size};

/// How to stop EM before it fits the noise.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum EarlyStopping {
    /// Hold out this share of the rows at random, and keep the step that suits them best.
    HeldOut(f64),
    /// Choose the number of steps by cross-validation with this many folds, then fit all rows.
    Folds(usize),
}

/// Settings for a hierarchical mixture of experts (Jordan 1994, sections 2 to 6).
///
/// The model is p(y | x) = Σ g(x) p(y | x, expert), where g is the product of the gates'
/// probabilities on the path to an expert. EM maximises the log-likelihood plus a log prior.
///
/// ```
/// use treewise_hme::{Family, HmeConfig, Matrix, Observations, Shape};
///
/// let x = Matrix::from_fn(200, 1, |i, _| (i % 2) as f64);
/// let counts = Matrix::from_fn(200, 1, |i, _| [1.0, 6.0, 3.0, 10.0][i % 4]);
/// let config = HmeConfig::default().family(Family::Poisson).size(Shape::experts(1)).ridge(0.0);
/// let model = config.fit(Observations::new(x.samples(), counts.samples()))?;
/// assert!((model.coefficients()[1].estimate - 4f64.ln()).abs() < 1e-8);
/// # Ok::<(), treewise_hme::HmeError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct HmeConfig {
    pub(crate) family: Family,
    pub(crate) size: Size,
    pub(crate) gate_inputs: Option<Vec<usize>>,
    pub(crate) expert_inputs: Option<Vec<usize>>,
    pub(crate) ridge: Option<f64>,
    pub(crate) early_stopping: Option<EarlyStopping>,
    pub(crate) calibration_share: Option<f64>,
    pub(crate) prune: bool,
    pub(crate) standard_errors: Option<bool>,
    pub(crate) kinds: Kinds,
    pub(crate) structure: Structure,
    pub(crate) criterion: Criterion,
    pub(crate) bootstrap: Option<usize>,
    pub(crate) lags: Vec<Lag>,
    pub(crate) lag_lengths: Option<Vec<usize>>,
    pub(crate) start: Option<Arc<GivenTree>>,
    pub(crate) start_values: Option<Vec<f64>>,
    pub(crate) covariance: Covariance,
    pub(crate) takes_gaps: bool,
    /// Whether only targets may be missing, which a Markov tree allows unasked.
    pub(crate) needs_all_inputs: bool,
    pub(crate) effort: Effort,
}

impl HmeConfig {
    /// Sets the experts' family. The default is Gaussian.
    #[must_use]
    pub fn family(mut self, family: Family) -> Self {
        self.structure.families.clear();
        Self { family, ..self }
    }

    /// Gives each target a family of its own. Targets that are not all Gaussian are independent
    /// given the expert, so several targets of classes make a latent class model.
    #[must_use]
    pub fn families(mut self, families: impl IntoIterator<Item = Family>) -> Self {
        self.structure.families = families.into_iter().collect();
        Self { family: self.structure.families.first().copied().unwrap_or_default(), ..self }
    }

    /// Adds an expert that always gives zero, for a target of counts or of positive amounts. A
    /// logistic gate on the gates' inputs sends each row to it, or on to the tree.
    #[must_use]
    pub fn zero_inflated(mut self, is_zero_inflated: bool) -> Self {
        self.structure.is_zero_inflated = is_zero_inflated;
        self
    }

    /// Gives every expert the same slopes in these columns of the inputs, counted from 0.
    #[must_use]
    pub fn shared_inputs(mut self, columns: impl IntoIterator<Item = usize>) -> Self {
        self.structure.shared_inputs = columns.into_iter().collect();
        self
    }

    /// Gives every expert the same variance, or the same scale, shape, size or precision.
    #[must_use]
    pub fn shared_variance(mut self, is_shared: bool) -> Self {
        self.structure.shares_noise = is_shared;
        self
    }

    /// Starts each chain of a Markov tree in its stationary distribution. The gates must have no
    /// inputs.
    #[must_use]
    pub fn stationary(mut self, is_stationary: bool) -> Self {
        self.kinds.is_stationary = is_stationary;
        self
    }

    /// Sets what chooses among several sizes. The default is BIC.
    #[must_use]
    pub fn criterion(self, criterion: Criterion) -> Self {
        Self { criterion, ..self }
    }

    /// Tests each of several given sizes against the next, by fitting both to so many `samples` from
    /// the smaller. The results are in [`Summary::tests`](crate::Summary::tests).
    #[must_use]
    pub fn bootstrap(self, samples: usize) -> Self {
        Self { bootstrap: Some(samples), ..self }
    }

    /// Says which inputs are earlier targets in sequences of these `lengths`, so that the
    /// bootstrap's samples feed back into them.
    #[must_use]
    #[doc(hidden)]
    pub fn lags(self, lags: Vec<Lag>, lengths: Vec<usize>) -> Self {
        Self { lag_lengths: (!lags.is_empty()).then_some(lengths), lags, ..self }
    }

    /// Begins EM at these estimates, which are in the order and the units of
    /// [`Hme::coefficients`](crate::Hme::coefficients). The tree must have one given shape.
    #[must_use]
    pub fn start_values(self, estimates: impl IntoIterator<Item = f64>) -> Self {
        Self { start_values: Some(estimates.into_iter().collect()), ..self }
    }

    /// Whether the fit is an average of trees, unless one expert does as well.
    pub(crate) fn is_average(&self) -> bool {
        self.size == Size::Automatic && self.kinds.is_plain() && self.start.is_none()
    }

    /// Refuses a given start or a bootstrap test beside options that leave it no part.
    fn check_start_and_test(&self) -> Result<(), HmeError> {
        let shapes = if let Size::Among(shapes) = &self.size { &shapes[..] } else { &[] };
        let is_given = self.start.is_some() || self.start_values.is_some();
        require(
            !is_given
                || (self.effort.starts.is_none_or(|starts| starts == 1)
                    && self.early_stopping.is_none()),
            "a given start is the only one, and has seen the rows that early stopping would hold out",
        )?;
        require(
            self.start_values.is_none() || (shapes.len() == 1 && self.start.is_none()),
            "starting values need one given size, and no model to start from",
        )?;
        require(
            self.start.as_ref().is_none_or(|start| {
                self.size == Size::Automatic || matches!(shapes, [shape] if start.has_shape(shape))
            }),
            "the model to start from has another size; give its size, or none",
        )?;
        require(
            self.criterion == Criterion::Bic
                || shapes.len() > 1
                || (shapes.is_empty() && !self.kinds.is_plain() && !is_given),
            "a criterion chooses among sizes; give several",
        )?;
        let Some(samples) = self.bootstrap else { return Ok(()) };
        require((1..=100_000).contains(&samples), "the bootstrap takes from 1 to 100000 samples")?;
        require(
            shapes.len() > 1 && shapes.is_sorted_by(|a, b| a.expert_count() < b.expert_count()),
            "the bootstrap tests each size against the next; give several, in rising order",
        )?;
        require(
            self.early_stopping.is_none() && !self.prune && self.kinds.custom.is_none(),
            "the bootstrap compares converged fits of given sizes, and draws from their experts",
        )
    }

    /// Sets the tree's shape, or how it is chosen.
    #[must_use]
    pub fn size(self, size: impl Into<Size>) -> Self {
        Self { size: size.into(), ..self }
    }

    /// Sets the kind of gate. With no size given, any but linear ones make one gate whose experts
    /// are counted by description length.
    #[must_use]
    pub fn gates(mut self, gates: Gates) -> Self {
        self.kinds.gates = gates;
        self
    }

    /// Sets the kind of expert, which bears on the size as [`Self::gates`] does.
    #[must_use]
    pub fn experts(mut self, experts: Experts) -> Self {
        self.kinds.experts = experts;
        self
    }

    /// Sets the form of the covariance of Gaussian experts' targets. The default is full.
    #[must_use]
    pub fn covariance(self, covariance: Covariance) -> Self {
        Self { covariance, ..self }
    }

    /// Lets NaN stand for a missing input or target, in the fit and in the model's predictions.
    ///
    /// Values are taken as missing at random. Targets are integrated out exactly, and inputs by
    /// weighted draws from a Gaussian mixture of them, which the model keeps. The mixture takes up
    /// to 512 inputs, or 128 if the fit saw no gaps.
    #[must_use]
    pub fn missing_values(self, takes_gaps: bool) -> Self {
        Self { takes_gaps, ..self }
    }

    /// Gives the gates only these columns of the inputs, counted from 0.
    #[must_use]
    pub fn gate_inputs(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { gate_inputs: Some(columns.into_iter().collect()), ..self }
    }

    /// Gives the experts only these columns of the inputs, counted from 0.
    #[must_use]
    pub fn expert_inputs(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { expert_inputs: Some(columns.into_iter().collect()), ..self }
    }

    /// Sets the precision of the Gaussian prior on each slope of standardised columns. One tree's
    /// default is 0.1, and [`Size::Automatic`] chooses its own.
    ///
    /// Any ridge above 0 also shrinks the experts' variances towards a pooled one. 0 is plain
    /// maximum likelihood, which also takes wild values as they are: see
    /// [`WildRows`](crate::Warning::WildRows) and [`WildInput`](crate::Warning::WildInput).
    #[must_use]
    pub fn ridge(self, ridge: f64) -> Self {
        Self { ridge: Some(ridge), ..self }
    }

    /// Stops one tree's EM when rows that it does not see stop gaining.
    #[must_use]
    pub fn early_stopping(self, rule: EarlyStopping) -> Self {
        Self { early_stopping: Some(rule), ..self }
    }

    /// Leaves this share of the rows out of the fit, at random, and makes the model
    /// [`calibrated`](crate::Hme::calibrated) on them.
    #[must_use]
    pub fn calibration_share(self, share: f64) -> Self {
        Self { calibration_share: Some(share), ..self }
    }

    /// Removes experts from one tree while that shortens its description length.
    #[must_use]
    pub fn prune(self, prune: bool) -> Self {
        Self { prune, ..self }
    }

    /// Sets whether one tree gets standard errors, which take two passes over the rows for each
    /// parameter. By default the tree gets them, unless the fit is on-line or to partitions, where
    /// asking for them is an error.
    #[must_use]
    pub fn standard_errors(self, wanted: bool) -> Self {
        Self { standard_errors: Some(wanted), ..self }
    }

    effort_methods!();

    pub(crate) fn wants_errors(&self) -> bool {
        self.standard_errors != Some(false)
    }

    /// Refuses the options that need all the rows in one place.
    pub(crate) fn check_for_parts(&self, data: &Observations<'_>) -> Result<(), HmeError> {
        require(
            data.inputs.subjects.is_none() && self.bootstrap.is_none(),
            "an on-line fit, or one to partitions, never holds all the rows, so it takes no subjects and no bootstrap",
        )?;
        require(
            self.early_stopping.is_none() && self.calibration_share.is_none(),
            "an on-line fit, or one to partitions, holds no rows out, so it neither stops early nor calibrates intervals",
        )?;
        require(
            self.standard_errors != Some(true),
            "an on-line fit, or one to partitions, has no standard errors; fit the rows in one batch",
        )
    }

    pub(crate) fn check(&self) -> Result<(), HmeError> {
        self.effort.check(self.ridge)?;
        self.check_start_and_test()?;
        let is_share = |share: f64| share > 0.0 && share < 1.0;
        require(
            self.calibration_share.is_none_or(is_share),
            "the share to calibrate on must be between 0 and 1",
        )?;
        let is_valid = |rule| match rule {
            EarlyStopping::HeldOut(share) => is_share(share),
            EarlyStopping::Folds(folds) => (2..=100).contains(&folds),
        };
        require(
            self.early_stopping.is_none_or(is_valid),
            "early stopping needs a share between 0 and 1, or from 2 to 100 folds",
        )?;
        require(
            self.early_stopping.is_none() || !(self.prune || self.size == Size::Grown),
            "growing and pruning compare converged fits; choose them or early stopping",
        )?;
        let is_searched = self.early_stopping.is_some()
            || self.prune
            || matches!(self.size, Size::Grown | Size::Cart);
        require(
            self.kinds.is_plain() || !is_searched,
            "growing, pruning, CART and early stopping apply to plain linear trees; give a depth or a number of experts",
        )?;
        require(
            self.family.description().has_covariance() || self.covariance == Covariance::Full,
            "only Gaussian experts have a covariance to choose",
        )?;
        match &self.size {
            Size::Among(shapes)
                if self.kinds.is_markov
                    && shapes.iter().any(|shape| shape.widest() > MOST_STATES) =>
            {
                Err(HmeError::Option(
                    "a gate of a Markov tree has at most 64 children; use a deeper tree",
                ))
            }
            Size::Automatic => require(
                self.early_stopping.is_none() && (!self.prune || self.start.is_some()),
                "early stopping and pruning apply to one tree; give its depth or its experts",
            ),
            Size::Among(shapes) => {
                require(!shapes.is_empty(), "give at least one shape to choose from")?;
                shapes.iter().try_for_each(Shape::check)
            }
            Size::Grown | Size::Cart => Ok(()),
        }
    }
}
