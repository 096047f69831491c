//! Why a fit or a question fails.

use treewise_core::RunError;
use treewise_hme::{Family, HmeError};
use treewise_joint::JointError;
use treewise_linalg::WhiteningError;
use treewise_prepare::{Encoded, Place, PrepareError, Table};
use treewise_rooms::RoomError;
use treewise_spectral::SpectralError;
use treewise_tca::TcaError;

use crate::model::{CleanError, ModelFileError};
use crate::spec::{Mention, Setting, SpecError, Wording, with_cures};

/// Why [`fit`](crate::fit()) or [`ask`](crate::ask()) fails. Messages use the table's names and places.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option is out of range, or could not take effect.
    #[error(transparent)]
    Spec(#[from] SpecError),
    /// The table lacks what the model takes.
    #[error(transparent)]
    Prepare(#[from] PrepareError),
    /// A separation, or a density on components, failed.
    #[error(transparent)]
    Separation(#[from] TcaError),
    /// A separation of time series failed.
    #[error(transparent)]
    Spectral(SpectralError),
    /// A convolutive separation failed.
    #[error("{}", error.message(names))]
    Room {
        /// Why it failed.
        error: RoomError,
        /// The names of the channels that the error counts.
        names: Vec<String>,
    },
    /// A tree of experts or a mixture failed.
    #[error(transparent)]
    Experts(#[from] HmeError),
    /// The density of a table failed.
    #[error(transparent)]
    Joint(JointError),
    /// The model file cannot be made.
    #[error(transparent)]
    File(#[from] ModelFileError),
    /// The table cannot be cleaned.
    #[error(transparent)]
    Clean(CleanError),
    /// A target is outside its family's range.
    #[error("{place}: the target is {value}, but the {family} family takes {}; correct it or choose another family", family.range())]
    Target {
        /// Where it is.
        place: Place,
        /// Its value.
        value: f64,
        /// The family.
        family: Family,
    },
    /// A weight is not one that the model takes.
    #[error("{place}: the weight is {value}; this model takes {wanted}")]
    Weight {
        /// Where it is.
        place: Place,
        /// Its value.
        value: f64,
        /// The weights that the model takes.
        wanted: &'static str,
    },
    /// A row's trials, or its censoring flag, cannot be right.
    #[error("{place}: {fault}")]
    Row {
        /// Where it is.
        place: Place,
        /// What is wrong with it, and the cure.
        fault: String,
        /// The option that names the column.
        setting: Setting,
    },
    /// An input of the gates is not one known value for all of a subject's rows.
    #[error(
        "{place}: {input:?} is missing or varies within its subject, but the gates choose once for each subject; give the gates only inputs that stay the same"
    )]
    VariesInSubject {
        /// Where it first does.
        place: Place,
        /// The input's name.
        input: String,
    },
    /// The classes of an ordinal target are words, whose order is unknown.
    #[error(
        "the classes of {0:?} are words, so their order is unknown; code them as numbers in their order"
    )]
    Unordered(String),
    /// One of several targets has one value in all the rows that have weight.
    #[error("the target {0:?} never varies, so there is nothing to learn of it; leave it out")]
    ConstantTarget(String),
    /// The rows that have weight are all of one class.
    #[error("only one class has weight; give rows of two classes or more")]
    OneClass,
    /// A column's variance is no `f64`.
    #[error("column {0:?} is on a scale beyond 1e±150; change its units")]
    Scale(String),
    /// A few rows, in these places, are so far out that the columns look like combinations of each other.
    #[error("spikes drown the rest of the data; check or remove {}", first_few(.0))]
    Spikes(Vec<Place>),
    /// A segment has a column that the first one lacks.
    #[error("the first table has no column {0:?}; leave it out")]
    ExtraColumn(String),
    /// A reference channel does not vary.
    #[error("the reference {0:?} is constant; name another")]
    ConstantReference(String),
    /// The model is not of a kind that can answer the question, or take such data.
    #[error("{0}")]
    Unsupported(&'static str),
    /// The model has no density, and only components.
    #[error("the model is a separation, which has no density; transform with it, or fit a density")]
    NoDensity,
    /// The model has no such component or group.
    #[error("there is no {what} {number}; this model has those from 0 to {last}")]
    NoSuch {
        /// "component", "source" or "group".
        what: &'static str,
        /// The number that was asked for.
        number: usize,
        /// The highest number that there is.
        last: usize,
    },
    /// So many of these would not fit in memory.
    #[error("so many {0} would not fit in memory; ask for fewer")]
    TooLarge(&'static str),
    /// The work that an option asks for failed.
    #[error("{what}: {error}")]
    During {
        /// What failed.
        what: &'static str,
        /// The option that asked for it.
        setting: Setting,
        /// Why it failed.
        error: Box<Error>,
    },
    /// The fault lies in the table of this name.
    #[error("{name}: {error}")]
    InSource {
        /// The table's name, such as that of its file.
        name: String,
        /// The fault.
        error: Box<Error>,
    },
    /// The caller's own source of rows failed.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
}

pub(crate) fn first_few(places: &[Place]) -> String {
    const SHOWN: usize = 10;
    let shown = Vec::from_iter(places.iter().take(SHOWN).map(Place::to_string)).join(", ");
    if places.len() > SHOWN { format!("{shown} and {} more", places.len() - SHOWN) } else { shown }
}

impl From<SpectralError> for Error {
    fn from(error: SpectralError) -> Self {
        match error {
            SpectralError::Separation(error) => error.into(),
            SpectralError::Run(error) => error.into(),
            _ => Self::Spectral(error),
        }
    }
}

impl From<JointError> for Error {
    fn from(error: JointError) -> Self {
        match error {
            JointError::Rotation(error) => error.into(),
            JointError::Run(error) => error.into(),
            JointError::TooManyRows { .. } => Self::TooLarge("draws"),
            _ => Self::Joint(error),
        }
    }
}

impl From<CleanError> for Error {
    fn from(error: CleanError) -> Self {
        match error {
            CleanError::Prepare(error) => error.into(),
            CleanError::Separation(error) => error.into(),
            _ => Self::Clean(error),
        }
    }
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        TcaError::Run(error).into()
    }
}

impl Error {
    pub(crate) const NO_DRAWS: Self =
        Self::Unsupported("a separation with states draws no rows; fit a density");

    /// Puts an error about some encoded `rows` in terms of the `table` that they came from.
    pub(crate) fn placed(table: &Table, rows: &Encoded) -> impl Fn(HmeError) -> Self {
        let place = |row: usize| table.place(rows.table_rows()[row]);
        move |error| match error {
            HmeError::Target { row, value, family } => {
                Self::Target { place: place(row), value, family }
            }
            HmeError::Weight { row, value } => {
                Self::Weight { place: place(row), value, wanted: "finite ones, zero or more" }
            }
            HmeError::Trials { row, .. } | HmeError::Censoring { row, .. } => {
                let is_flag = matches!(error, HmeError::Censoring { .. });
                let fault = error.to_string().replacen(&format!("row {row}: "), "", 1);
                Self::Row {
                    place: place(row),
                    fault,
                    setting: if is_flag { Setting::Censored } else { Setting::Trials },
                }
            }
            HmeError::VariesInSubject { row, input } => Self::VariesInSubject {
                place: place(row),
                input: rows.input_names()[input].clone(),
            },
            _ => error.into(),
        }
    }

    /// A convolutive separation's `error`, whose channels count among `names`.
    pub(crate) fn of_room(error: RoomError, names: &[String]) -> Self {
        match error {
            RoomError::Run(error) => error.into(),
            _ => Self::Room { error, names: names.into() },
        }
    }

    /// Calls any column that the error counts by its name among `names`.
    pub(crate) fn naming(self, names: &[String]) -> Self {
        match self {
            Self::Separation(TcaError::Whitening(WhiteningError::Scale { column })) => {
                Self::Scale(names[column].clone())
            }
            _ => self,
        }
    }

    /// Names the table that is at fault, if it has a name and the fault is one of data.
    pub(crate) fn in_source(self, name: Option<&str>) -> Self {
        match name {
            Some(name) if !self.is_usage() && !matches!(self, Self::InSource { .. }) => {
                Self::InSource { name: name.into(), error: self.into() }
            }
            _ => self,
        }
    }

    pub(crate) fn during(self, what: &'static str, setting: Setting) -> Self {
        Self::During { what, setting, error: self.into() }
    }

    /// Whether the fault lies in the options or the question, and not in the data.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::Spec(_)
                | Self::Unsupported(_)
                | Self::NoSuch { .. }
                | Self::TooLarge(_)
                | Self::Prepare(
                    PrepareError::NoRate | PrepareError::Rate(_) | PrepareError::Cutoff { .. }
                )
                | Self::Separation(
                    TcaError::Option(_)
                        | TcaError::Contrast(_)
                        | TcaError::Run(RunError::Threads { .. })
                )
                | Self::Spectral(SpectralError::Option(_))
                | Self::Experts(
                    HmeError::Option(_)
                        | HmeError::StartValues { .. }
                        | HmeError::Run(RunError::Threads { .. })
                )
        )
    }

    /// Whether no row was left to use.
    #[doc(hidden)]
    pub fn is_for_want_of_rows(&self) -> bool {
        match self {
            Self::InSource { error, .. } => error.is_for_want_of_rows(),
            _ => matches!(self, Self::Prepare(PrepareError::Empty("complete row"))),
        }
    }

    /// The option that answers the error, if one does.
    pub fn cure(&self) -> Option<Setting> {
        Some(match self {
            Self::Prepare(PrepareError::NoRate | PrepareError::Rate(_)) => Setting::Rate,
            Self::Prepare(PrepareError::Cutoff { .. }) | Self::Clean(CleanError::Differences) => {
                Setting::HighPass
            }
            Self::Prepare(PrepareError::Missing { .. }) => Setting::DropMissing,
            Self::Prepare(PrepareError::BadCell { .. } | PrepareError::Levels { .. }) => {
                Setting::Ignore
            }
            Self::Separation(TcaError::Transposed { .. } | TcaError::TooManyComponents { .. })
            | Self::Spectral(SpectralError::TooShort { .. }) => Setting::Components,
            Self::Spectral(SpectralError::Narrow { .. }) => Setting::Width,
            Self::Room { error, .. } => match error {
                RoomError::Sources { .. } | RoomError::DependentChannels { .. } => {
                    Setting::Components
                }
                RoomError::TooShort { .. } => Setting::Window,
                RoomError::TooManyChannels { .. } => Setting::Columns,
                _ => return None,
            },
            Self::Spikes(_) => Setting::Exclude,
            Self::ExtraColumn(_) => Setting::Columns,
            Self::ConstantReference(_) => Setting::Reference,
            Self::VariesInSubject { .. } => Setting::GateInputs,
            Self::Target { value: 0.0, family, .. } if family.takes_zeros() => {
                Setting::ZeroInflated
            }
            Self::Row { setting, .. } => *setting,
            Self::Experts(HmeError::AllCensored) => Setting::Censored,
            Self::During { setting, .. } => *setting,
            Self::InSource { error, .. } => return error.cure(),
            _ => return None,
        })
    }

    /// Its message, with a front end's words for the options.
    #[doc(hidden)]
    pub fn worded(&self, wording: &dyn Wording) -> String {
        if let Self::Spec(error) = self {
            return error.worded(wording);
        }
        let cures = Vec::from_iter(self.cure().map(Mention::from));
        with_cures(self.to_string(), &cures, "", wording)
    }
}

/// Fails unless memory can hold so many numbers, with the copies that an answer makes of them.
pub(crate) fn require_room(cells: usize, what: &'static str) -> Result<(), Error> {
    const ALWAYS: usize = 1 << 24;
    const COPIES: usize = 4;
    let mut probe = Vec::<f64>::new();
    let has_room = cells <= ALWAYS || probe.try_reserve_exact(cells.saturating_mul(COPIES)).is_ok();
    // An unused allocation may be optimised away, and would then always succeed.
    std::hint::black_box(&mut probe);
    if has_room { Ok(()) } else { Err(Error::TooLarge(what)) }
}
