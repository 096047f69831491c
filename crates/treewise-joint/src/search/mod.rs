//! The search for a graph: each variable's parents and experts, and the order of the variables.

mod network;
mod node;
mod parents;
mod split;

pub(crate) use self::network::{Network, Sample, Target};
pub(crate) use self::node::Effort;
