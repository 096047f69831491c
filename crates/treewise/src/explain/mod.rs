//! Which inputs a model of a target relies on, and how. Only the model's predictions are used, so
//! any tree or average of trees can be explained.

mod effect;
mod grid;
mod importance;
mod sample;

pub use self::effect::{Effect, USUAL_LEVELS};
pub use self::grid::Grid;
pub use self::importance::Importance;
pub use self::sample::Explainer;
