//! Why a report cannot be made.

use treewise::hme::HmeError;
use treewise::joint::JointError;
use treewise::prepare::PrepareError;
use treewise::rooms::RoomError;
use treewise::tca::TcaError;

/// Why a report cannot be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    /// The table lacks what the model takes.
    #[error(transparent)]
    Prepare(#[from] PrepareError),
    /// A separation cannot take the rows.
    #[error(transparent)]
    Separation(#[from] TcaError),
    /// A convolutive separation cannot take the rows.
    #[error(transparent)]
    Room(#[from] RoomError),
    /// A tree or a mixture cannot take the rows.
    #[error(transparent)]
    Experts(#[from] HmeError),
    /// A table's density cannot take the rows.
    #[error(transparent)]
    Joint(#[from] JointError),
}
