//! Gradient boosting of decision trees on binned columns.

pub(crate) mod bins;
pub(crate) mod boosting;
mod effects;
pub(crate) mod grow;
mod histogram;
mod split;
mod tree;
