//! Fitted models: what they predict of new rows, and what can be inferred of their parameters.

pub(crate) mod coefficients;
pub(crate) mod conformal;
pub(crate) mod filter;
pub(crate) mod impute;
pub(crate) mod information;
mod marginals;
#[cfg(test)]
mod markov_tests;
pub(crate) mod markov_tree;
pub(crate) mod mixture;
pub(crate) mod model;
pub(crate) mod pieces;
pub(crate) mod predictive;
pub(crate) mod rows;
pub(crate) mod simulation;
mod subjects;
mod wald;
