//! Several separations, and a Markov chain that says which holds at each row.

mod blocks;
mod chain;
mod config;
mod matching;
mod model;
#[cfg(feature = "serde")]
mod record;
mod segmentation;

pub use self::config::StatesConfig;
pub use self::model::States;
