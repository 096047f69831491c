//! The user's rows: their checks, their units and their gaps.

pub(crate) mod columns;
pub(crate) mod derived;
pub(crate) mod error;
pub(crate) mod input_mixture;
pub(crate) mod observations;
pub(crate) mod plan;
mod resolution;
pub(crate) mod scaling;
pub(crate) mod structure;
pub(crate) mod warning;
pub(crate) mod wild;
