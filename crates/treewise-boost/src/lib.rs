//! The learners under treewise's default predictor: histogram gradient boosting (Friedman 2001; Ke et
//! al. 2017), a linear model and a small network, blended on held-out rows.
//!
//! They take gaps and categories as they are, and give the same bits on any number of threads. Their
//! scores become the inputs of trees of experts, which give the distribution.
//!
//! This crate is plumbing for the other treewise crates, and may change in any release. Programs
//! reach it through the default fit of the `treewise` crate.

mod blend;
mod folds;
mod gaps;
mod loss;
#[cfg(feature = "serde")]
mod packed;
mod predictor;
mod smooth;
mod stack;
mod timing;
mod training;
mod trees;

#[doc(hidden)]
pub use {
    folds::Folds,
    gaps::DRAWS,
    loss::Loss,
    stack::{Budget, Input, Response, Scores, Stack, StackFit},
    timing::boost_one_forest,
    trees::grow::TreeSettings,
};

/// The most classes of a response.
#[doc(hidden)]
pub const MOST_CLASSES: usize = 64;
/// The most columns of inputs.
#[doc(hidden)]
pub const MOST_INPUTS: usize = 20_000;

/// Whether a model's `values` are all small enough that no sum of them overflows.
fn are_moderate(values: &[f32]) -> bool {
    values.iter().all(|value| value.abs() < 1e20)
}
