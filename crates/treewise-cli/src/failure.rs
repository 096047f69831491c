//! The libraries' errors, in the command line's terms.

use std::io;
use std::path::Path;

use treewise::hme::HmeError;
use treewise::prepare::PrepareError;
use treewise::spectral::SpectralError;
use treewise::tca::TcaError;
use treewise::{CleanError, ModelFileError, RunError};
use treewise_io::IoError;
use treewise_report::ReportError;

#[derive(Debug)]
pub(crate) enum Failure {
    Data(String),
    Usage(String),
    /// The reader of our output has all that it wants.
    ClosedPipe,
}

impl Failure {
    /// Names the file that is at fault.
    pub(crate) fn at<E: Into<Self>>(path: &Path) -> impl Fn(E) -> Self {
        move |error| match error.into() {
            Self::Data(message) => Self::Data(format!("{}: {message}", path.display())),
            other => other,
        }
    }
}

/// Fails with `message` on usage unless `holds`.
pub(crate) fn require(holds: bool, message: &str) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::Usage(message.into())) }
}

/// Fails on usage unless all the `numbers` of an `option` are under the model's `count`.
pub(crate) fn require_under(option: &str, numbers: &[usize], count: usize) -> Result<(), Failure> {
    let message = format!("{option} takes numbers from 0 to {} for this model", count - 1);
    require(numbers.iter().all(|&number| number < count), &message)
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Self::ClosedPipe
        } else {
            Self::Data(error.to_string())
        }
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        TcaError::Run(error).into()
    }
}

impl From<IoError> for Failure {
    fn from(error: IoError) -> Self {
        match error {
            IoError::System(error) => error.into(),
            IoError::Table(error) => error.into(),
            IoError::InFile(path, error) => Self::at(Path::new(&path))(*error),
            IoError::NoRate | IoError::OtherRate(_) => Self::Usage(format!("{error} (--rate)")),
            IoError::Sheet { .. } => Self::Data(format!("{error} (--sheet)")),
            IoError::NoSuchOption(_)
            | IoError::UnknownEncoding(_)
            | IoError::Separator(_)
            | IoError::Extension(_) => Self::Usage(error.to_string()),
            IoError::Encoding(_) => Self::Data(format!("{error} (--encoding)")),
            IoError::Ragged { .. } => Self::Data(format!("{error} (--separator)")),
            IoError::AmbiguousComma(_) => Self::Data(format!("{error} (--decimal)")),
            _ => Self::Data(error.to_string()),
        }
    }
}

impl From<PrepareError> for Failure {
    fn from(error: PrepareError) -> Self {
        Self::Data(match error {
            PrepareError::NoRate | PrepareError::Rate(_) => {
                return Self::Usage(format!("{error} (--rate)"));
            }
            PrepareError::Cutoff { .. } => return Self::Usage(format!("{error} (--high-pass)")),
            PrepareError::Missing { .. } => format!("{error} (--drop-missing)"),
            PrepareError::BadCell { .. } | PrepareError::Levels { .. } => {
                format!("{error} (--ignore)")
            }
            _ => error.to_string(),
        })
    }
}

impl From<TcaError> for Failure {
    fn from(error: TcaError) -> Self {
        match error {
            TcaError::Option(_)
            | TcaError::Contrast(_)
            | TcaError::Run(RunError::Threads { .. }) => Self::Usage(error.to_string()),
            TcaError::Transposed { .. } | TcaError::TooManyComponents { .. } => {
                Self::Data(format!("{error} (--components)"))
            }
            _ => Self::Data(error.to_string()),
        }
    }
}

impl From<SpectralError> for Failure {
    fn from(error: SpectralError) -> Self {
        match error {
            SpectralError::Separation(error) => error.into(),
            SpectralError::Run(error) => TcaError::Run(error).into(),
            SpectralError::Option(_) => Self::Usage(error.to_string()),
            SpectralError::Narrow { .. } => Self::Data(format!("{error} (--width)")),
            SpectralError::TooShort { .. } => Self::Data(format!("{error} (--components)")),
            _ => Self::Data(error.to_string()),
        }
    }
}

impl From<HmeError> for Failure {
    fn from(error: HmeError) -> Self {
        match error {
            HmeError::Option(_) | HmeError::Run(RunError::Threads { .. }) => {
                Self::Usage(error.to_string())
            }
            _ => Self::Data(error.to_string()),
        }
    }
}

impl From<ModelFileError> for Failure {
    fn from(error: ModelFileError) -> Self {
        Self::Data(error.to_string())
    }
}

impl From<CleanError> for Failure {
    fn from(error: CleanError) -> Self {
        match error {
            CleanError::Prepare(error) => error.into(),
            CleanError::Differences => Self::Data(format!("{error} (--high-pass)")),
            _ => Self::Data(error.to_string()),
        }
    }
}

impl From<ReportError> for Failure {
    fn from(error: ReportError) -> Self {
        match error {
            ReportError::Prepare(error) => error.into(),
            _ => Self::Data(error.to_string()),
        }
    }
}
