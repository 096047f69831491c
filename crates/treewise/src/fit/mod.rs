//! From a specification and a table to a model file.

mod auto_family;
mod bad_data;
mod data;
mod default;
mod density;
mod em;
mod entry;
mod families;
mod family_trial;
mod hum;
mod importances;
mod long;
mod online;
mod options;
mod partitions;
mod recording;
mod room;
mod separation;
mod separator;
mod states;
mod subsample;
mod table;
mod tally;
mod training;
mod verdicts;

pub use self::data::Data;
pub use self::entry::{fit, fit_with};
pub use self::online::OnlineFit;
pub use self::partitions::{Partitions, Reply, Request};
