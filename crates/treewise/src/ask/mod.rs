//! From a model and a table to an answer.

mod answer;
mod cleaning;
mod components;
mod entry;
mod explaining;
mod forecast;
mod predict;
mod question;
mod room;
mod sample;
mod states;
mod whole_rows;

pub use self::answer::Answer;
pub use self::entry::{ask, draw};
pub use self::question::{Output, Question};
