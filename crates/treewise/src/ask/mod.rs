//! From a model and a table to an answer.

mod answer;
mod components;
mod entry;
mod predict;
mod question;
mod room;
mod sample;

pub use self::answer::Answer;
pub use self::entry::{ask, draw};
pub use self::question::{Output, Question};
