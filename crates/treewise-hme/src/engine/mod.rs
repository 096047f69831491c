//! The EM engine: a tree, passes over the rows, and the loop that alternates E-steps and M-steps.

pub(crate) mod em;
pub(crate) mod items;
pub(crate) mod node_set;
pub(crate) mod problem;
pub(crate) mod sharing;
pub(crate) mod subjects;
pub(crate) mod sweep;
#[cfg(test)]
mod tests;
pub(crate) mod tree;
