//! Types and sums that know nothing of trees.

pub(crate) mod axis;
pub(crate) mod blocks;
pub(crate) mod covariance;
pub(crate) mod lag;
pub(crate) mod layout;
pub(crate) mod missing_pattern;
pub(crate) mod probability;
pub(crate) mod reuse;
pub(crate) mod subjects;
pub(crate) mod summary;
pub(crate) mod term;
