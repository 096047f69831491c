//! The one check of options: each takes effect or is refused, alone or beside any other.

use self::Condition::{Covariance as Form, Set};
use super::choices::{Contrast, Covariance, DensityKind, Gates, Method, Structure, Task};
use super::error::SpecError;
use super::settings::Setting::{self, *};
use super::settings::Spec;
use super::values::{Stated, Value};
use super::wording::Mention;

/// Something that holds of a specification, once its defaults are filled in.
#[derive(Clone, Copy)]
enum Condition {
    Set(Setting),
    On(Setting),
    Off(Setting),
    Method(Method),
    Structure(Structure),
    Contrast(Contrast),
    Model(DensityKind),
    Covariance(Covariance),
    Gates(Gates),
    SeveralStarts,
    /// The density takes categories and gaps.
    AnyTable,
}

impl Condition {
    fn holds(self, spec: &Spec) -> bool {
        let is_tca = spec.task == Task::Separation && spec.chosen_method() == Method::Tca;
        match self {
            Self::Set(setting) => spec.stated(setting).is_some(),
            Self::On(setting) => spec.stated(setting) == Some(Stated::Switch(true)),
            Self::Off(setting) => spec.stated(setting) == Some(Stated::Switch(false)),
            Self::Method(method) => spec.task == Task::Separation && spec.chosen_method() == method,
            Self::Structure(structure) => is_tca && spec.chosen_structure() == structure,
            Self::Contrast(contrast) => is_tca && spec.chosen_contrast() == contrast,
            Self::Model(kind) => spec.task == Task::Density && spec.model == Some(kind),
            Self::Covariance(form) => spec.covariance == Some(form),
            Self::Gates(gates) => spec.gates == Some(gates),
            Self::AnyTable => spec.takes_any_table(),
            Self::SeveralStarts => spec.starts.is_some_and(|starts| starts > 1),
        }
    }

    fn mention(self) -> Mention {
        let (setting, value) = match self {
            Self::Set(setting) => (setting, Stated::Any),
            Self::On(setting) => (setting, Stated::Switch(true)),
            Self::Off(setting) => (setting, Stated::Switch(false)),
            Self::Method(method) => (Method, method.stated()),
            Self::Structure(structure) => (Structure, structure.stated()),
            Self::Contrast(contrast) => (Contrast, contrast.stated()),
            Self::Model(kind) => (Model, kind.stated()),
            Self::Covariance(form) => (Covariance, form.stated()),
            Self::Gates(gates) => (Gates, gates.stated()),
            Self::AnyTable => (Model, DensityKind::Columns.stated()),
            Self::SeveralStarts => (Starts, Stated::Any),
        };
        Mention { setting, value }
    }
}

const TCA: Condition = Condition::Method(Method::Tca);
const SOBI: Condition = Condition::Method(Method::Sobi);
const TDSEP: Condition = Condition::Method(Method::Tdsep);
const PHAM: Condition = Condition::Method(Method::Pham);
const SPECTRAL: Condition = Condition::Contrast(Contrast::Spectral);
const GAUSSIAN: Condition = Condition::Model(DensityKind::Gaussian);
const MIXTURE: Condition = Condition::Model(DensityKind::Mixture);
const SIZES: [Condition; 4] = [Set(Experts), Set(Depth), Set(Grow), Set(Cart)];

/// Richer nodes without a size get one gate, whose experts are counted.
const COMPARED_SIZES: [Condition; 6] = [
    Set(Experts),
    Set(Depth),
    Set(Markov),
    Condition::Gates(Gates::Bayes),
    Set(GateUnits),
    Set(ExpertUnits),
];

/// The options that ask for trees of experts on the user's own inputs, and so for no stack.
const PLAIN_TREES: [Condition; 19] = [
    Set(Experts),
    Set(Depth),
    Set(Grow),
    Set(Cart),
    Set(Ridge),
    Set(GateInputs),
    Set(ExpertInputs),
    Condition::Gates(Gates::Bayes),
    Set(GateUnits),
    Set(ExpertUnits),
    Set(Shared),
    Set(SharedVariance),
    Set(Subject),
    Set(Lags),
    Set(Markov),
    Set(Online),
    Set(Subsample),
    Set(StartModel),
    Condition::On(StandardErrors),
];

/// Where an option takes effect.
enum Scope {
    Never,
    Always,
    /// Where any of these holds.
    With(&'static [Condition]),
}

/// The match is exhaustive, so that a new option must say where it applies.
fn scope(setting: Setting, task: Task) -> Scope {
    use Scope::{Always, Never, With};
    let [in_separation, in_density, in_prediction] = match setting {
        Columns | Ignore | Weights | DropMissing | Exclude | Rate | Difference | Holdout
        | Starts | MaxIterations | Tolerance | Seed => [Always, Always, Always],

        Method | Components | Reference | HighPass | Groups | Stability => [Always, Never, Never],
        LowPass | Notch | AverageReference | Reject => [Always, Never, Never],
        Structure | Contrast | Search | Start | StartUnmixing | EdgePenalty => {
            [With(&[TCA]), Never, Never]
        }
        // Not refining is what every other method does anyway. `CONFLICTS` has the rest.
        Refine => [Always, Never, Never],
        Bandwidth => [With(&[Condition::Contrast(Contrast::Kde)]), Never, Never],
        CovarianceConstraint => [With(&[Condition::Structure(Structure::Tree)]), Never, Never],
        RejectUnlikely => [With(&[Condition::Method(Method::Amica)]), Never, Never],
        States => [Always, Never, Never],
        Width => [With(&[SPECTRAL, PHAM]), Never, Never],
        Lags => [With(&[SOBI, TDSEP]), Never, Always],
        Sequence => [Always, Never, With(&[Set(Markov), Set(Lags)])],
        Convolutive => [Always, Never, Never],
        Window => [With(&[Set(Convolutive)]), Never, Never],

        Model | Compare => [Never, Always, Never],
        Gaussians | Shrinkage => [Never, With(&[MIXTURE, Set(Compare)]), Never],
        Covariance => [Never, With(&[GAUSSIAN, MIXTURE, Set(Compare)]), Never],
        Factors => {
            [Never, With(&[Form(Covariance::Principal), Form(Covariance::Canonical)]), Never]
        }
        FirstSet => [Never, With(&[Form(Covariance::Canonical)]), Never],
        Depth => [Never, With(&[MIXTURE]), Always],
        Online | Subsample => [Always, With(&[GAUSSIAN, MIXTURE]), Always],
        Passes => {
            [With(&[Set(Online), Set(Subsample)]), With(&[Set(Online)]), With(&[Set(Online)])]
        }
        Memory => [Never, With(&[Set(Online)]), With(&[Set(Online)])],

        Target | Offset | GateInputs | ExpertInputs | Family | Experts | Grow | Cart | Ridge
        | Gates | GateUnits | ExpertUnits | Markov | Calibrate | StandardErrors => {
            [Never, Never, Always]
        }
        Categorical => [Never, With(&[Condition::AnyTable]), Always],
        Families | Trials | Censored | Subject | ZeroInflated | Shared | SharedVariance => {
            [Never, Never, Always]
        }
        AutoFamily | Effort => [Never, Never, Always],
        StartModel => [Never, With(&[GAUSSIAN, MIXTURE]), Always],
        Stationary => [Never, Never, With(&[Set(Markov)])],
        Bootstrap | StartValues => [Never, Never, With(&[Set(Experts), Set(Depth)])],
        Criterion => [Never, Never, With(&COMPARED_SIZES)],
        Branching => [Never, Never, With(&[Set(Depth)])],
        EarlyStopping => [Never, Never, With(&SIZES)],
        // A fit from a subsample grows one tree unless it is given a size.
        Prune => {
            [Never, Never, With(&[Set(Experts), Set(Depth), Set(Grow), Set(Cart), Set(Subsample)])]
        }
    };
    match task {
        Task::Separation => in_separation,
        Task::Density => in_density,
        Task::Prediction => in_prediction,
    }
}

/// Nothing in the first list goes with anything else in the second, for the reason given.
type Conflict = (&'static [Condition], &'static [Condition], &'static str);

const CONFLICTS: &[Conflict] = &[
    (&[Set(Start)], &[Set(StartUnmixing)], "a search has one start"),
    (
        &[Condition::SeveralStarts],
        &[Condition::Method(Method::Jade), SOBI, TDSEP, PHAM],
        "that method has no random start, so it takes only one",
    ),
    (
        &[Condition::On(Refine)],
        &[
            SPECTRAL,
            SOBI,
            TDSEP,
            PHAM,
            Condition::Method(Method::FastIca),
            Condition::Method(Method::Jade),
            Condition::Method(Method::Picard),
            Condition::Method(Method::Infomax),
            Condition::Method(Method::Amica),
            Set(CovarianceConstraint),
        ],
        "only TCA of independent samples, without a constraint, can be refined",
    ),
    (
        &[Set(Convolutive)],
        &[
            Set(Method),
            Set(Structure),
            Set(Contrast),
            Set(Search),
            Set(Start),
            Set(StartUnmixing),
            Set(EdgePenalty),
            Set(Bandwidth),
            Set(States),
            Condition::On(Refine),
        ],
        "a convolutive separation has a model and a search of its own",
    ),
    (
        &[Set(Convolutive)],
        &[Set(Groups), Set(Reference), Set(Stability), Set(Holdout)],
        "only the components of an instantaneous mixture are grouped or scored",
    ),
    (
        &[Set(Convolutive)],
        &[Set(AverageReference), Set(Reject)],
        "that is for electrodes, and a convolutive separation needs every microphone as it is",
    ),
    (&[Set(Compare)], &[Set(Model)], "a comparison fits every kind of density"),
    (
        &[Condition::SeveralStarts],
        &[Condition::Model(DensityKind::ChowLiu), Condition::Model(DensityKind::Independent)],
        "that density has no search",
    ),
    (&SIZES, &SIZES, "each sets the tree's size"),
    (&[Set(Gates)], &[Set(GateUnits)], "each sets the kind of gate"),
    (
        &[Set(Grow), Set(Cart), Set(Prune), Set(EarlyStopping)],
        &[Set(Markov), Condition::Gates(Gates::Bayes), Set(GateUnits), Set(ExpertUnits)],
        "growing, pruning, CART and early stopping apply to plain linear trees",
    ),
    (
        &[Condition::On(StandardErrors)],
        &[Condition::Gates(Gates::Bayes), Set(GateUnits), Set(ExpertUnits)],
        "only linear gates and experts have standard errors",
    ),
    (&[Condition::Gates(Gates::Bayes)], &[Set(Markov)], "Bayes' gates run no Markov chain"),
    (&[Set(EarlyStopping)], &[Set(Grow), Set(Prune)], "growing and pruning compare converged fits"),
    (
        &[Set(Markov)],
        &[Set(Calibrate), Set(Online), Set(Subsample)],
        "a Markov tree's rows depend on each other, so it takes all of them, in order, once each",
    ),
];

/// The same, of the fits by EM.
const EM_CONFLICTS: &[Conflict] = &[
    (
        &[Set(Online), Set(Subsample)],
        &[
            Set(Holdout),
            Set(Exclude),
            Set(Difference),
            Set(Calibrate),
            Set(EarlyStopping),
            Condition::On(StandardErrors),
        ],
        "a fit to pieces or partitions never holds all the rows at once",
    ),
    (&[Set(Online)], &[Set(Subsample)], "on-line EM starts from the first rows"),
    (&[Set(Online)], &[Set(Prune)], "on-line EM keeps the tree that it starts with"),
    (&[Set(Online)], &[Set(GateUnits), Set(ExpertUnits)], "on-line EM takes no networks"),
];

/// The same, of separations alone.
const SEPARATION_CONFLICTS: &[Conflict] = &[
    (
        &[Set(Online), Set(Subsample)],
        &[
            Condition::Method(Method::Jade),
            SOBI,
            TDSEP,
            PHAM,
            SPECTRAL,
            Set(Convolutive),
            Set(States),
            Set(CovarianceConstraint),
            Condition::Off(Refine),
        ],
        "only FastICA, Picard, Infomax, AMICA's model and refined TCA finish by passes over the rows",
    ),
    (
        &[Set(Online), Set(Subsample)],
        &[Set(Holdout), Set(Difference), Set(Weights), Set(Stability), Set(RejectUnlikely)],
        "a fit to pieces or partitions never holds all the rows at once",
    ),
];

/// The same, of densities alone.
const DENSITY_CONFLICTS: &[Conflict] = &[
    (
        &[Set(Depth)],
        &[Set(Gaussians), Set(Shrinkage), Set(Online), Set(Subsample)],
        "a tree of Gaussians is grown on all the rows, with a size and a prior of its own",
    ),
    (&[Set(StartModel)], &[Condition::SeveralStarts], "a given start is the only one"),
];

/// The same, of predictions alone.
const PREDICTION_CONFLICTS: &[Conflict] = &[
    (
        &[Set(Family), Set(AutoFamily)],
        &[Set(Families), Set(AutoFamily)],
        "each sets the targets' families",
    ),
    (&[Set(AutoFamily)], &[Set(StartModel), Set(StartValues)], "a given start has its family"),
    (
        &[Set(AutoFamily)],
        &[Set(Online), Set(Subsample)],
        "the choice needs every value of the target, which pieces or partitions never hold at once",
    ),
    (
        &[Set(Effort)],
        &PLAIN_TREES,
        "effort goes into the default's stack, and that asks for plain trees",
    ),
    (
        &[Set(Subject)],
        &[Set(Markov)],
        "a subject keeps one expert, and a chain moves between them; name the subjects as sequences",
    ),
    (
        &[Set(Subject)],
        &[Condition::Gates(Gates::Bayes)],
        "Bayes' gates weigh the inputs of every row, and a subject is gated once",
    ),
    (
        &[Set(Subject), Set(Lags), Set(Bootstrap)],
        &[Set(Online), Set(Subsample)],
        "that needs rows together which pieces or partitions would part",
    ),
    (&[Set(Lags)], &[Set(Calibrate)], "calibration needs rows whose order does not matter"),
    (&[Set(Censored)], &[Set(Calibrate), Set(Lags)], "that needs every target's value"),
    (
        &[Set(Censored)],
        &[Set(Bootstrap)],
        "nothing models when rows are censored, so no samples can be drawn",
    ),
    (
        &[Set(Bootstrap)],
        &[Set(Prune), Set(EarlyStopping)],
        "the test compares converged fits of given sizes",
    ),
    (
        &[Set(Shared), Set(SharedVariance)],
        &[Set(ExpertUnits)],
        "only linear experts share parameters",
    ),
    (
        &[Set(Stationary)],
        &[Set(GateUnits)],
        "only a chain whose gates have no inputs is stationary",
    ),
    (
        &[Set(StartModel), Set(StartValues)],
        &[Set(StartValues), Condition::SeveralStarts, Set(Grow), Set(Cart), Set(Criterion)],
        "a given start is the only one, and sets the tree's size",
    ),
    (
        &[Set(StartModel), Set(StartValues)],
        &[Set(EarlyStopping), Set(Calibrate)],
        "a given start may have seen the rows that would be held out",
    ),
    (
        &[Set(StartValues)],
        &[Condition::Gates(Gates::Bayes), Set(GateUnits), Set(ExpertUnits)],
        "only linear gates and experts start from their estimates",
    ),
];

impl Spec {
    pub(crate) fn chosen_method(&self) -> Method {
        self.method.unwrap_or(Method::Tca)
    }

    pub(crate) fn chosen_structure(&self) -> Structure {
        self.structure.unwrap_or(Structure::Clusters)
    }

    pub(crate) fn chosen_contrast(&self) -> Contrast {
        self.contrast.unwrap_or(Contrast::Kde)
    }

    /// Whether the fit is a density that takes categories, dates and gaps, as the default does.
    pub(crate) fn takes_any_table(&self) -> bool {
        let is_named = self.model.is_some_and(|kind| kind != DensityKind::Columns);
        self.task == Task::Density && !self.compare && !is_named
    }

    /// Whether the fit is the default predictor, which may stack.
    pub(crate) fn is_default_prediction(&self) -> bool {
        self.task == Task::Prediction && !PLAIN_TREES.iter().any(|option| option.holds(self))
    }

    fn check_scopes(&self) -> Result<(), SpecError> {
        for setting in self.mentions().map(|mention| mention.setting) {
            let option = Mention::from(setting);
            match scope(setting, self.task) {
                Scope::Never => return Err(SpecError::OtherTask { option, task: self.task }),
                Scope::With(needs) if !needs.iter().any(|need| need.holds(self)) => {
                    let needs = needs.iter().map(|need| need.mention()).collect();
                    return Err(SpecError::Idle { option, needs });
                }
                Scope::Always | Scope::With(_) => {}
            }
        }
        let completions = [
            (Form(Covariance::Principal), Factors),
            (Form(Covariance::Canonical), Factors),
            (Form(Covariance::Canonical), FirstSet),
        ];
        match completions.iter().find(|(form, needs)| form.holds(self) && !Set(*needs).holds(self))
        {
            Some(&(form, needs)) => Err(SpecError::Missing { option: form.mention(), needs }),
            None => Ok(()),
        }
    }

    fn check_conflicts(&self) -> Result<(), SpecError> {
        let holding = |conditions: &'static [Condition]| {
            conditions.iter().filter(|condition| condition.holds(self)).map(|held| held.mention())
        };
        let of_task = match self.task {
            Task::Separation => [SEPARATION_CONFLICTS, &[]],
            Task::Density => [EM_CONFLICTS, DENSITY_CONFLICTS],
            Task::Prediction => [EM_CONFLICTS, PREDICTION_CONFLICTS],
        };
        for &(firsts, seconds, reason) in CONFLICTS.iter().chain(of_task.into_iter().flatten()) {
            for first in holding(firsts) {
                if let Some(second) = holding(seconds).find(|second| *second != first) {
                    return Err(SpecError::Conflict { options: [first, second], reason });
                }
            }
        }
        Ok(())
    }

    /// Refuses a value that is out of range, and an option that could not take effect beside the
    /// others. Every fit begins with this check.
    ///
    /// An option that asks for what the fit does anyway, such as one start, is accepted.
    pub fn check(&self) -> Result<(), SpecError> {
        self.check_ranges()?;
        let spec = self.continued();
        spec.check_scopes()?;
        spec.check_conflicts()
    }
}
