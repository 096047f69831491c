//! The formats of laboratories: BrainVision, EEGLAB, FIF and WFDB, and files of positions.

mod boundaries;
pub(crate) mod brainvision;
mod companion;
mod contents;
pub(crate) mod eeglab;
mod encoding;
pub(crate) mod fif;
mod floats;
pub(crate) mod positions;
pub(crate) mod wfdb;

pub(crate) use self::boundaries::events_by_row;
pub(crate) use self::companion::Folder;
pub(crate) use self::contents::{Contents, Recording, Values, timeline};
