//! Puts the sources in the same order in every bin.
//!
//! Each bin is separated up to a permutation, and a descent cannot cross from one to another. So
//! the order is searched for directly, from when each source is heard and from where.

mod assignment;
mod blocks;
mod directions;
mod envelopes;
mod forest;

pub(crate) use directions::{Evidence, direct_delays, order_by_direction};
pub(crate) use envelopes::Envelopes;
pub(crate) use forest::order_along_forest;
