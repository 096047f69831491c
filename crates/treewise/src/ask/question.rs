//! What can be asked of a model.

use serde::Deserialize;
use treewise_scalp::Kind;

use crate::model::Manner;

/// Columns that [`Question::predict`] can give for each row.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Output {
    /// `prediction`: the mean of each target, or the likeliest class with each class's probability.
    Prediction,
    /// `variance`.
    Variance,
    /// `q0.05` and so on: the quantiles at these levels.
    Quantiles(Vec<f64>),
    /// `lower` and `upper`: the central interval with this coverage, calibrated if the fit was.
    Interval(f64),
    /// `prior_NODE`: each node's probability, before the row's target is seen.
    Priors,
    /// `draw`: one draw from each row's own distribution, with this seed.
    Draw(u64),
    /// A density's columns, with each gap filled by its conditional mean or its likeliest category.
    Imputed,
    /// `log_density` of the row's targets. It is missing where they all are.
    LogDensity,
    /// `cdf`: the probability of a target no larger than the one observed.
    Cdf,
    /// `survival`: the probability of a target larger than the row's. A model of censored rows adds it
    /// to any `cdf`.
    Survival,
    /// `residual`: the randomised quantile residual, which is standard normal under the right model.
    Residuals,
    /// `posterior_NODE`: each node's or Gaussian's probability, given the whole row, or given all the
    /// rows of its subject.
    Posteriors,
    /// `smoothed_NODE`: each node's probability in a Markov tree, given the whole sequence.
    Smoothed,
    /// `expert`: the node on a Markov tree's likeliest path. A separation with states gives `state`.
    Path,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Topic {
    /// The usual columns, and these.
    Predict(Vec<Output>),
    Only(Output),
    Score,
    Forecast {
        steps: usize,
        outputs: Vec<Output>,
        seed: u64,
        /// Whether the table's last rows are the steps, even if the model needs nothing of them.
        #[serde(default)]
        are_given: bool,
    },
    Sample {
        count: usize,
        seed: u64,
    },
    Outliers(usize),
    Transform(Option<Vec<usize>>),
    Invert,
    Clean {
        components: Vec<usize>,
        groups: Vec<usize>,
        #[serde(default)]
        in_states: Vec<(usize, usize)>,
    },
    BandLosses(Vec<usize>),
    Likeness(Vec<String>),
    Importances {
        seed: u64,
    },
    Effect {
        input: String,
        levels: Option<Vec<f64>>,
        seed: u64,
    },
}

/// What to [`ask`](crate::ask()) of a model about the rows of a table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Question {
    #[serde(flatten)]
    pub(super) topic: Topic,
    #[serde(default)]
    pub(super) drop_missing: bool,
    #[serde(default)]
    pub(super) drop_kinds: Vec<Kind>,
    #[serde(default)]
    pub(super) filtered: bool,
}

impl Question {
    fn about(topic: Topic) -> Self {
        Self { topic, drop_missing: false, drop_kinds: Vec::new(), filtered: false }
    }

    pub(super) fn manner(&self) -> Manner {
        Manner { drop_missing: self.drop_missing, is_filtered: self.filtered }
    }

    /// Each row's prediction, its log density where the table has the targets, and any `more`
    /// columns. A Markov tree's prediction of a row uses its inputs and the earlier rows only.
    pub fn predict(more: impl IntoIterator<Item = Output>) -> Self {
        Self::about(Topic::Predict(more.into_iter().collect()))
    }

    /// The prediction, and any `more` columns that need no target, for each of so many `steps` after
    /// the table's last sequence. The model is a Markov tree, or has lags.
    ///
    /// If it has inputs, offsets or trials, the table must end in rows that hold those for the steps,
    /// with empty targets. Lags are integrated out over paths that are simulated with this `seed`.
    pub fn forecast(steps: usize, more: impl IntoIterator<Item = Output>, seed: u64) -> Self {
        let more = more.into_iter().filter(|output| *output != Output::Prediction);
        let outputs = [Output::Prediction].into_iter().chain(more).collect();
        Self::about(Topic::Forecast { steps, outputs, seed, are_given: false })
    }

    /// One of the outputs of [`Self::predict`] alone.
    pub fn only(output: Output) -> Self {
        Self::about(Topic::Only(output))
    }

    /// The mean log density of the rows, and the RMSE or the accuracy, as the answer's
    /// [`scores`](crate::Answer::scores).
    pub fn score() -> Self {
        Self::about(Topic::Score)
    }

    /// A row for each `input` of a model of a target, with its `importance`: the fall in the mean log
    /// density of the table's rows when that column is shuffled among them. The greatest comes first.
    ///
    /// The `seed` draws the shuffles, and a sample of any table of over 8,192 rows.
    pub fn importances(seed: u64) -> Self {
        Self::about(Topic::Importances { seed })
    }

    /// A row for each of some values that an `input` has in the table. It holds the mean over the
    /// table's rows of their `prediction`, and of their quantiles at these `levels`, once the input
    /// is set to that value in all of them. The default levels are 0.05 and 0.95. A target of classes
    /// gets their probabilities instead.
    ///
    /// The `seed` draws a sample of any table of over 1,024 rows.
    pub fn effect(input: impl Into<String>, levels: Option<&[f64]>, seed: u64) -> Self {
        Self::about(Topic::Effect { input: input.into(), levels: levels.map(<[_]>::to_vec), seed })
    }

    /// So many draws of the targets for each row of inputs. A Markov tree draws whole sequences.
    /// For a model without inputs, see [`draw`](crate::draw()).
    ///
    /// A density gives each row so many times in turn, and each time draws its gaps and any columns that
    /// the table lacks. That is multiple imputation, and how to draw rows given some columns.
    pub fn sample(count: usize, seed: u64) -> Self {
        Self::about(Topic::Sample { count, seed })
    }

    /// So many of the rows that a density finds least likely, the least likely first.
    ///
    /// Each has its `row`, counted from 0, and its `surprise`: the nats by which its log density falls short
    /// of a usual fitted row's. Then come the `column` that explains most of that, its `value`, the value
    /// that was `expected` given the other columns, and the nats that it `explains`.
    pub fn outliers(count: usize) -> Self {
        Self::about(Topic::Outliers(count))
    }

    /// The components of each row: all of them, or those to `keep`.
    pub fn transform(keep: Option<&[usize]>) -> Self {
        Self::about(Topic::Transform(keep.map(<[_]>::to_vec)))
    }

    /// The data that each row of components makes. The table's numbers are the components, in order.
    pub fn invert() -> Self {
        Self::about(Topic::Invert)
    }

    /// The table without these `components`, and without those of these `groups`.
    pub fn clean(components: &[usize], groups: &[usize]) -> Self {
        Self::clean_in_states(components, groups, &[])
    }

    /// The same for a model with states. The `components`, and those of state 0's `groups`, go from
    /// every state. Each pair `in_states` is a state and a component that goes from it alone.
    pub fn clean_in_states(
        components: &[usize],
        groups: &[usize],
        in_states: &[(usize, usize)],
    ) -> Self {
        let (components, groups, in_states) = (components.into(), groups.into(), in_states.into());
        Self::about(Topic::Clean { components, groups, in_states })
    }

    /// Makes a cleaning also remove each component that is [surely](treewise_scalp::Verdict::is_sure)
    /// of one of these `kinds`.
    #[must_use]
    pub fn drop_kinds(self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        Self { drop_kinds: kinds.into_iter().collect(), ..self }
    }

    /// Makes a cleaning apply the fit's filters and reference to the model's columns.
    #[must_use]
    pub fn filtered(self, filtered: bool) -> Self {
        Self { filtered, ..self }
    }

    /// A row for each component, with its `likeness` to the columns of these names, from 0 to 1.
    pub fn likeness(references: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::about(Topic::Likeness(references.into_iter().map(Into::into).collect()))
    }

    /// Drops the rows that have a missing value, instead of using or refusing them.
    #[must_use]
    pub fn drop_missing(self, drop_missing: bool) -> Self {
        Self { drop_missing, ..self }
    }
}
