//! The libraries' errors, in the command line's terms.

use std::io;
use std::path::Path;

use treewise::{Error, RunError};
use treewise_io::IoError;
use treewise_report::ReportError;

use crate::console::Flags;

#[derive(Debug)]
pub(crate) enum Failure {
    Data(String),
    Usage(String),
    /// The reader of our output has all that it wants.
    ClosedPipe,
}

impl Failure {
    pub(crate) fn into_message(self) -> String {
        match self {
            Self::Data(message) | Self::Usage(message) => message,
            Self::ClosedPipe => "the output was closed".into(),
        }
    }

    /// Names the file that is at fault.
    pub(crate) fn at<E: Into<Self>>(path: &Path) -> impl Fn(E) -> Self {
        move |error| match error.into() {
            Self::Data(message) => Self::Data(format!("{}: {message}", path.display())),
            other => other,
        }
    }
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

impl From<IoError> for Failure {
    fn from(error: IoError) -> Self {
        match error {
            IoError::System(error) => error.into(),
            IoError::Table(error) => Error::from(error).into(),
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

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Source(error) => match error.downcast::<IoError>() {
                Ok(error) => (*error).into(),
                Err(error) => Self::Data(error.to_string()),
            },
            _ if error.is_usage() => Self::Usage(error.worded(&Flags)),
            _ => Self::Data(error.worded(&Flags)),
        }
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        Error::from(error).into()
    }
}

impl From<ReportError> for Failure {
    fn from(error: ReportError) -> Self {
        match error {
            ReportError::Prepare(error) => Error::from(error).into(),
            _ => Self::Data(error.to_string()),
        }
    }
}
