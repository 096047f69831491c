//! The ways to fit a model: in one batch, on-line, or in partitions.

mod bootstrap;
pub(crate) mod collinear;
pub(crate) mod custom;
pub(crate) mod describe;
pub(crate) mod diagnose;
pub(crate) mod experts;
mod identification;
pub(crate) mod input_mixture;
mod later_rows;
pub(crate) mod mixture;
pub(crate) mod online;
pub(crate) mod partitions;
pub(crate) mod stacked;
mod starts;
