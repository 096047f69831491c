//! The table of options. Each line makes a field, its builder method and its [`Setting`].

use serde::{Deserialize, Deserializer, Serialize};
use treewise_hme::{Criterion, Family};
use treewise_prepare::{Change, Span};

use super::choices::{
    Contrast, Covariance, DensityKind, Gates, Method, Search, Start, Structure, Task,
};
use super::start_model::StartModel;
use super::values::{Counts, EarlyStopping, Stated, Value};

/// What the table's four kinds of option differ in. A `switch` is off unless it is set. The others
/// are absent unless they are set, and take a `value`, what converts `into` one, or a `list`.
macro_rules! kind {
    (field switch $type:ty) => { bool };
    (field list $type:ty) => { Option<Vec<$type>> };
    (field $kind:ident $type:ty) => { Option<$type> };

    (value list $type:ty) => { Vec<$type> };
    (value $kind:ident $type:ty) => { $type };

    (argument into $type:ty) => { impl Into<$type> };
    (argument list $type:ty) => { impl IntoIterator<Item = impl Into<$type>> };
    (argument $kind:ident $type:ty) => { $type };

    (store switch $argument:ident) => { $argument };
    (store value $argument:ident) => { Some($argument) };
    (store into $argument:ident) => { Some($argument.into()) };
    (store list $argument:ident) => { Some($argument.into_iter().map(Into::into).collect()) };

    (stated switch $field:expr) => { $field.then_some(Stated::Switch(true)) };
    (stated $kind:ident $field:expr) => { $field.as_ref().map(Value::stated) };
}

fn is_unset<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}

macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $setting:ident $name:ident: $kind:ident $type:ty;)+) => {
        /// An option of a [`Spec`], as errors name it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Setting {
            $(#[doc = concat!("[`Spec::", stringify!($name), "`].")] $setting,)+
        }

        impl Setting {
            /// Every option.
            pub const ALL: &[Self] = &[$(Self::$setting),+];

            /// Its name as a method of [`Spec`], and in a model file.
            pub fn name(self) -> &'static str {
                match self { $(Self::$setting => stringify!($name),)+ }
            }

            /// The values of its type, in words that follow "must be".
            pub(super) fn wanted(self) -> String {
                match self { $(Self::$setting => <kind!(value $kind $type)>::wanted(),)+ }
            }
        }

        /// What to fit. An option that is not set keeps its default.
        ///
        /// ```
        /// use treewise::Spec;
        /// use treewise::hme::Family;
        ///
        /// let spec = Spec::prediction(["claims"]).family(Family::Poisson).experts(1..=4);
        /// assert!(spec.check().is_ok());
        /// let refusal = spec.passes(2).check().unwrap_err();
        /// assert_eq!(refusal.to_string(), "`passes` applies only to `online`");
        /// ```
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Spec {
            pub(crate) task: Task,
            $(
                #[serde(default, skip_serializing_if = "is_unset")]
                pub(crate) $name: kind!(field $kind $type),
            )+
        }

        impl Spec {
            /// The defaults for a `task`.
            pub fn new(task: Task) -> Self {
                Self { task, $($name: Default::default(),)+ }
            }

            $(
                $(#[doc = $doc])+
                #[must_use]
                pub fn $name(self, $name: kind!(argument $kind $type)) -> Self {
                    Self { $name: kind!(store $kind $name), ..self }
                }
            )+

            /// The value of an option, if it is set.
            pub(crate) fn stated(&self, setting: Setting) -> Option<Stated> {
                match setting { $(Setting::$setting => kind!(stated $kind self.$name),)+ }
            }

            pub(super) fn read<'de, D: Deserializer<'de>>(
                &mut self,
                setting: Setting,
                value: D,
            ) -> Result<(), D::Error> {
                match setting { $(Setting::$setting => self.$name = Deserialize::deserialize(value)?,)+ }
                Ok(())
            }
        }
    };
}

settings! {
    // The roles of the columns.

    /// The columns to predict. The others are the inputs.
    Target target: list String;
    /// Uses only these columns.
    Columns columns: list String;
    /// Leaves these columns out.
    Ignore ignore: list String;
    /// The column that says how many rows each row counts as. Components take only whole numbers,
    /// and time series only 0 and 1.
    Weights weights: into String;
    /// The column that each expert adds to its linear predictor, such as the log of an exposure.
    Offset offset: into String;
    /// The column of trials, of which a binomial target counts the successes.
    Trials trials: into String;
    /// The column that is 1 where a continuous target is only a lower bound, and otherwise 0.
    Censored censored: into String;
    /// The column that names each row's subject. All of a subject's rows have one expert.
    Subject subject: into String;
    /// The column that changes wherever a new trial or sequence begins.
    Sequence sequence: into String;
    /// Takes these columns as categories, even if they hold numbers.
    Categorical categorical: list String;
    /// The inputs that the gates see. The default is all.
    GateInputs gate_inputs: list String;
    /// The inputs that the experts see. The default is all.
    ExpertInputs expert_inputs: list String;
    /// Ranks a separation's components and groups by their likeness to these columns.
    Reference reference: list String;

    // Preparation.

    /// Drops the rows that have a missing value, instead of using or refusing them.
    DropMissing drop_missing: switch bool;
    /// Leaves these spans of rows or seconds out of the fit.
    Exclude exclude: list Span;
    /// The samples a second of a table that does not know them.
    Rate rate: value f64;
    /// Fits the changes from each row to the next. The model does the same to new data.
    Difference difference: value Change;
    /// Separates a copy without the drift below this frequency, in hertz. The model applies to
    /// unfiltered data.
    HighPass high_pass: value f64;
    /// Separates a copy without what lies above this frequency, in hertz.
    LowPass low_pass: value f64;
    /// Separates a copy without the hum at this frequency, in hertz, and at its multiples.
    Notch notch: value f64;
    /// Separates a copy in which each EEG channel is measured against the mean of them all. The
    /// model applies to data under any reference.
    AverageReference average_reference: switch bool;
    /// Leaves out the bad channels and stretches that a recording is found to have.
    Reject reject: switch bool;
    /// Leaves this share of the rows, the last ones, out of the fit and scores them.
    Holdout holdout: value f64;

    // Separations.

    /// How signals are separated. The default is TCA.
    Method method: value Method;
    /// Separates only so many leading principal components. The default is the rank.
    Components components: value usize;
    /// What ties TCA's components. The default is clusters.
    Structure structure: value Structure;
    /// How TCA measures dependence. The default is the KDE.
    Contrast contrast: value Contrast;
    /// How TCA searches. The default is moves, or for the KGV from its usual start, re-hanging.
    Search search: value Search;
    /// Where TCA's search begins. The default is Picard's ICA, the KDE for the KGV, and Pham's
    /// method for the spectral contrast.
    Start start: value Start;
    /// Begins TCA's search at this matrix: a row a component, and a column for each fitted one.
    StartUnmixing start_unmixing: list Vec<f64>;
    /// The cost of an edge, in nats. By default clusters calibrate it, and a tree spans all.
    EdgePenalty edge_penalty: value f64;
    /// The KDE's bandwidth, in standard deviations. By default it follows from the number of rows.
    Bandwidth bandwidth: value f64;
    /// Holds a tree's covariance to one that factorises in it, with this weight, such as 100.
    CovarianceConstraint covariance_constraint: value f64;
    /// Whether TCA's result is refined by likelihood. By default held-out rows decide.
    Refine refine: value bool;
    /// The deviation of the window that smooths spectra, in cycles a sample. By default it follows
    /// from the data.
    Width width: value f64;
    /// The lags of SOBI or TDSEP, in samples. By default they follow from the number of rows.
    ///
    /// In a prediction it is one count: the targets of so many earlier rows join the experts'
    /// inputs, as `NAME_lag1` and so on.
    Lags lags: into Counts;
    /// Cuts the components into so many groups by average linkage, instead of by their coupling.
    Groups groups: value usize;
    /// Scores each component and edge by how well it comes back in so many refits to half the rows.
    Stability stability: value usize;
    /// Makes AMICA's model leave out the rows whose log density is so many deviations under the
    /// mean, such as 3.
    RejectUnlikely reject_unlikely: value f64;
    /// So many separations, with a Markov chain between them. A range is compared on held-out rows.
    States states: into Counts;
    /// Allows for delays and echoes, as of sounds in a room. The components are then the sources,
    /// as the first channel heard them.
    Convolutive convolutive: switch bool;
    /// The window of a convolutive separation, in samples. By default it follows from the data.
    Window window: value usize;

    // Densities.

    /// The kind of density. The default is TCA's, or for a recording shared loudness, unless TCA's
    /// has the lower BIC.
    Model model: value DensityKind;
    /// Fits every kind of density, and keeps the best on the held-out rows, or else by BIC.
    Compare compare: switch bool;
    /// The number of Gaussians, or a range to compare by BIC. By default it rises while BIC falls.
    Gaussians gaussians: into Counts;
    /// The form of the Gaussians' covariance matrices. The default is full.
    Covariance covariance: value Covariance;
    /// The factors of a principal or canonical covariance.
    Factors factors: value usize;
    /// How many leading columns make the first set of a canonical covariance.
    FirstSet first_set: value usize;
    /// The rows that the pooled covariance is worth to each Gaussian. The default is 1, and 0 is
    /// plain maximum likelihood.
    Shrinkage shrinkage: value f64;

    // Trees of experts. With no size, cross-validation chooses and averages trees.

    /// The experts' distribution. The default is Gaussian, or classes for a target of text.
    Family family: value Family;
    /// A family for each target. Targets that are not all Gaussian are independent given the expert.
    Families families: list Family;
    /// Chooses each target's family, and whether it has excess zeros, by its values and by the
    /// likelihood of held-out rows.
    AutoFamily auto_family: switch bool;
    /// Adds an expert that always gives zero, for counts or positive amounts.
    ZeroInflated zero_inflated: switch bool;
    /// The inputs in which every expert has the same slopes.
    Shared shared: list String;
    /// Gives every expert the same variance, or the same scale, shape, size or precision.
    SharedVariance shared_variance: switch bool;
    /// What chooses among several sizes. The default is BIC.
    Criterion criterion: value Criterion;
    /// Tests each of several sizes against the next, on so many samples from the smaller.
    Bootstrap bootstrap: value usize;
    /// Begins EM at this model, whose size it keeps. Unset options that state the model are the
    /// model's own.
    StartModel start_model: into StartModel;
    /// Begins EM at these values, which are in the order of the model's estimates.
    StartValues start_values: list f64;
    /// One gate over so many experts. Several counts are compared by BIC.
    Experts experts: into Counts;
    /// A balanced tree with so many levels of gates, over experts or over a mixture's Gaussians.
    /// Several depths are compared by BIC.
    Depth depth: into Counts;
    /// The children of each gate of a balanced tree. The default is 2.
    Branching branching: value usize;
    /// One binary tree, grown and pruned by description length.
    Grow grow: switch bool;
    /// One binary tree, started from a pruned CART tree.
    Cart cart: switch bool;
    /// Removes experts from one tree while that shortens its description length.
    Prune prune: switch bool;
    /// Stops one tree's EM when rows that it does not see stop gaining.
    EarlyStopping early_stopping: value EarlyStopping;
    /// The precision of the prior on standardised slopes. 0 is plain maximum likelihood. The
    /// default is chosen, or 0.1 for one tree.
    Ridge ridge: value f64;
    /// Trades time for accuracy in the default predictor, from 0.1 to 100. The default is 1, and the
    /// time grows about in proportion.
    Effort effort: value f64;
    /// The kind of gate. The default is linear.
    Gates gates: value Gates;
    /// Gives each gate a hidden layer of so many units.
    GateUnits gate_units: value usize;
    /// Gives each expert a hidden layer of so many units.
    ExpertUnits expert_units: value usize;
    /// Makes each gate's decision depend on its last one. The rows must be in order.
    Markov markov: switch bool;
    /// Starts each Markov chain in its stationary distribution. The gates must have no inputs.
    Stationary stationary: switch bool;
    /// Leaves this share of the rows out at random, and calibrates intervals on them.
    Calibrate calibrate: value f64;
    /// Whether one tree gets standard errors, which take two passes over the rows for each
    /// parameter. By default it does, where it can.
    StandardErrors standard_errors: value bool;

    // How the fit runs.

    /// Fits one tree or mixture by on-line EM. The first rows must be typical, and have every
    /// category. A separation searches on a sample, and finishes by passes over the pieces.
    Online online: switch bool;
    /// The passes of on-line EM over the rows. The default is 1. One more scores the model.
    /// A separation takes at most so many steps on all the rows, and by default 100.
    Passes passes: value usize;
    /// Makes on-line EM forget a row over so many later ones, to follow a drift. The default is a
    /// tenth of the rows so far.
    Memory memory: value f64;
    /// Chooses one tree or mixture, and its start, on so many random rows, and then runs EM on all.
    /// A separation searches on so many rows, and finishes on all.
    Subsample subsample: value usize;
    /// Fits so many times, and keeps the best.
    Starts starts: value usize;
    /// Stops each start after so many iterations.
    MaxIterations max_iterations: value usize;
    /// The change in an iteration that counts as none.
    Tolerance tolerance: value f64;
    /// The seed of every random choice. The default is 0.
    Seed seed: value u64;
}

impl Spec {
    /// Unmixes signals into components: by default TCA, into clusters.
    pub fn separation() -> Self {
        Self::new(Task::Separation)
    }

    /// Models whole rows: by default with the TCA density.
    pub fn density() -> Self {
        Self::new(Task::Density)
    }

    /// Predicts the distribution of the `targets` from the other columns, with trees of experts.
    pub fn prediction(targets: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Task::Prediction).target(targets)
    }

    /// What the model is for.
    pub fn task(&self) -> Task {
        self.task
    }

    /// The columns that are asked for by name, which a reader may need to know.
    #[doc(hidden)]
    pub fn named_columns(&self) -> impl Iterator<Item = &String> {
        let lists = [&self.columns, &self.target, &self.reference].into_iter().flatten().flatten();
        lists.chain(self.role_columns())
    }

    /// The columns that label, weigh or qualify the rows.
    pub(crate) fn role_columns(&self) -> impl Iterator<Item = &String> {
        [&self.weights, &self.offset, &self.sequence, &self.trials, &self.censored, &self.subject]
            .into_iter()
            .flatten()
    }

    /// Whether the rows are to come piece by piece.
    #[doc(hidden)]
    pub fn is_online(&self) -> bool {
        self.online
    }
}
