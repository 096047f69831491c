//! The search for a tree: its options, its starts, its growth, and the choice among candidates.

pub(crate) mod average;
pub(crate) mod cart;
pub(crate) mod config;
pub(crate) mod directions;
pub(crate) mod effort;
pub(crate) mod enrich;
pub(crate) mod fold_tree;
pub(crate) mod given;
pub(crate) mod grow;
pub(crate) mod k_means;
pub(crate) mod relevance;
pub(crate) mod select;
pub(crate) mod shape;
pub(crate) mod shrinkage;
pub(crate) mod single;
pub(crate) mod split;
pub(crate) mod stack;
pub(crate) mod stopping;
pub(crate) mod task;
