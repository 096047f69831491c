//! A model's summary, for a person or as data.

mod answers;
mod density;
mod explanation;
mod findings;
mod format;
mod likelihood;
mod markov;
mod room;
mod separation;
mod states;
mod table;
mod whole;

pub use self::answers::{describe_losses, describe_removal, scores_as_json, scores_in_words};
pub(crate) use self::findings::spans_in_words;
pub(crate) use self::format::{counted, listed, percent};
pub use self::whole::Summary;
