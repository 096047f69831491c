//! What to know before trusting a model or an answer.

use std::fmt;

use serde::{Deserialize, Serialize};
use treewise_hme::Warning as ExpertsWarning;
use treewise_joint::Warning as JointWarning;
use treewise_prepare::{Note, Place, Table};
use treewise_rooms::RoomWarning;
use treewise_tca::Warning as SeparationWarning;

use crate::spec::internal::Stated;
use crate::spec::{Mention, RustWording, Setting, Wording, with_cures};

/// What a [`Warning`] is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningKind {
    /// The table's columns or rows.
    Table(Note),
    /// A separation, or a density on components. Its columns count among the model's.
    Separation(SeparationWarning),
    /// A tree of experts or a mixture. Its columns count among the model's encoded inputs.
    Experts(ExpertsWarning),
    /// The density of a table. Its columns count among the model's.
    Joint(JointWarning),
    /// The answers for these rows of the table rest on few weighted draws.
    Rough(Vec<usize>),
    /// A few rows hold much of the variance.
    Spikes {
        /// Those rows, as spans count them. Empty if the fit had several tables.
        rows: Vec<usize>,
    },
    /// So many rows were excluded, or annotated as bad.
    Excluded(usize),
    /// Standard errors were asked for, and the model that was chosen has none.
    NoStandardErrors,
    /// Cleaning changed a column by more than its own deviation.
    LargeChange,
    /// A group took much more of some band's power than its strongest component would have.
    LargeLoss,
    /// Components that were removed from every state are unlike in two of them.
    Unmatched {
        /// The state that differs from state 0.
        state: usize,
        /// The components.
        components: Vec<usize>,
    },
    /// A separation's states may be no more than noise.
    UnclearStates,
    /// A calibrated interval is infinite.
    InfiniteInterval,
    /// A convolutive separation. Its channels count among the model's columns.
    Room(RoomWarning),
    /// The channels hear the sources at different times, and the separation is not convolutive.
    Delays,
    /// Some channels are flat or noisy. The model file lists them.
    BadChannels {
        /// Whether the fit left them out.
        are_rejected: bool,
    },
    /// Some stretches are far louder than the rest. The model file lists them.
    BadSpans {
        /// Whether the fit left them out.
        are_rejected: bool,
    },
    /// These components may be of a kind that was to go, but not surely, so they stayed.
    Unsure(Vec<usize>),
    /// The components were removed from data under another reference than the fit's.
    OtherReference,
    /// Only its text is known: it came from a file's reader, or from a model file of version 1.
    Other,
}

/// Something to know before trusting a model or an answer. It prints in the user's names.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    /// Its text, which names no option.
    pub message: String,
}

impl From<&Note> for Warning {
    fn from(note: &Note) -> Self {
        Self::new(WarningKind::Table(note.clone()), note.to_string())
    }
}

impl From<String> for Warning {
    fn from(message: String) -> Self {
        Self::new(WarningKind::Other, message)
    }
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// A separation's `warning`, whose columns count among `names`.
    pub(crate) fn of_separation(warning: &SeparationWarning, names: &[String]) -> Self {
        Self::new(WarningKind::Separation(warning.clone()), warning.message(names))
    }

    /// The same for a tree or a mixture.
    pub(crate) fn of_experts(warning: &ExpertsWarning, names: &[String]) -> Self {
        Self::new(WarningKind::Experts(warning.clone()), warning.message(names))
    }

    /// The warning on spikes in some `rows` of `table`, which may be the `source` of that name
    /// among several.
    pub(crate) fn of_spikes(table: &Table, rows: &[usize], source: Option<&str>) -> Self {
        let (mut has_lines, mut numbers, mut spans) = (false, Vec::new(), Vec::new());
        for &row in rows {
            if let Place::Line(line) = table.place(row) {
                has_lines = true;
                numbers.push(line);
                spans.push(table.position(row) as usize);
            } else if let Place::Row(row) = table.place(row) {
                numbers.push(row);
                spans.push(row);
            }
        }
        let message = SeparationWarning::Spikes { rows: numbers }.to_string();
        let message = match (has_lines, source) {
            (true, _) => format!("{message}, counted as lines of {}", source.unwrap_or("the file")),
            (false, Some(source)) => format!("{message}, counted from 0 in {source}"),
            (false, None) => message,
        };
        spans.retain(|_| source.is_none());
        Self::new(WarningKind::Spikes { rows: spans }, message)
    }

    /// The same warning, of the table called `source`.
    pub(crate) fn of_source(self, source: &str) -> Self {
        Self { message: format!("{source}: {}", self.message), ..self }
    }

    /// Whether it says that the fit stopped before it converged.
    pub fn is_about_convergence(&self) -> bool {
        matches!(
            self.kind,
            WarningKind::Separation(
                SeparationWarning::IterationLimit
                    | SeparationWarning::PassLimit
                    | SeparationWarning::LineSearchFailed
                    | SeparationWarning::FactorisationFailed
                    | SeparationWarning::MoveBudget
            ) | WarningKind::Experts(
                ExpertsWarning::IterationLimit
                    | ExpertsWarning::Stalled { .. }
                    | ExpertsWarning::SizeLimit
            ) | WarningKind::Room(RoomWarning::IterationLimit | RoomWarning::WindowLimit(_))
                | WarningKind::Joint(JointWarning::IterationLimit)
        )
    }

    /// The options that answer it, and what they would do.
    fn cures(&self) -> (Vec<Mention>, &'static str) {
        let any = |setting: Setting| vec![setting.into()];
        let with = |setting, value| vec![Mention { setting, value }];
        match &self.kind {
            WarningKind::Table(Note::Labels(_)) => (any(Setting::Categorical), "keeps it"),
            WarningKind::Table(Note::Kept(_)) => {
                (any(Setting::DropMissing), "drops their rows instead")
            }
            WarningKind::Table(Note::Counts(_)) => (any(Setting::Ignore), ""),
            WarningKind::Table(Note::Events(_) | Note::OtherTypes(_) | Note::MarkedBad(_)) => {
                (any(Setting::Columns), "keeps them")
            }
            WarningKind::BadChannels { are_rejected: false }
            | WarningKind::BadSpans { are_rejected: false } => {
                (any(Setting::Reject), "leaves bad data out")
            }
            WarningKind::Table(Note::Wild { .. }) => (any(Setting::Exclude), ""),
            WarningKind::Table(Note::Wander(_)) => {
                ([Setting::Difference, Setting::HighPass].map(Mention::from).into(), "")
            }
            WarningKind::Spikes { rows } if !rows.is_empty() => {
                let rows: Vec<String> = rows.iter().map(usize::to_string).collect();
                (with(Setting::Exclude, Stated::Figures(rows.join(","))), "leaves them out")
            }
            WarningKind::UnclearStates => (any(Setting::States), ""),
            WarningKind::Separation(SeparationWarning::GaussianComponents { .. }) => {
                (with(Setting::Contrast, Stated::Name("spectral".into())), "")
            }
            WarningKind::Separation(SeparationWarning::OneLump { suggested_groups, .. }) => {
                (with(Setting::Groups, Stated::Figures(suggested_groups.to_string())), "")
            }
            WarningKind::Separation(SeparationWarning::IterationLimit)
            | WarningKind::Joint(JointWarning::IterationLimit)
            | WarningKind::Experts(ExpertsWarning::IterationLimit) => {
                (any(Setting::MaxIterations), "")
            }
            WarningKind::Separation(SeparationWarning::PassLimit) => (any(Setting::Passes), ""),
            WarningKind::Experts(ExpertsWarning::OtherFamily { family }) => {
                (with(Setting::Family, Stated::Name(family.name().into())), "")
            }
            WarningKind::Delays => (any(Setting::Convolutive), "allows for that"),
            WarningKind::Room(RoomWarning::IterationLimit) => (any(Setting::MaxIterations), ""),
            WarningKind::Room(RoomWarning::SteadySources(_)) => (any(Setting::Components), ""),
            WarningKind::Experts(ExpertsWarning::Drift) => (any(Setting::Memory), ""),
            _ => (Vec::new(), ""),
        }
    }

    /// Its message, with a front end's words for the options that answer it.
    #[doc(hidden)]
    pub fn worded(&self, wording: &dyn Wording) -> String {
        let (cures, effect) = self.cures();
        with_cures(self.message.clone(), &cures, effect, wording)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(&RustWording))
    }
}
