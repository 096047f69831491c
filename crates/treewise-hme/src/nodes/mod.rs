//! The models at the nodes of a tree: gates, experts, and their wrappers. Nodes see standardised
//! columns only.

pub(crate) mod bordered;
pub(crate) mod categories;
pub(crate) mod chain;
pub(crate) mod classwise;
pub(crate) mod custom;
pub(crate) mod factors;
pub(crate) mod gaussian;
pub(crate) mod generative;
pub(crate) mod kinds;
pub(crate) mod linear;
pub(crate) mod logit;
pub(crate) mod marginal;
pub(crate) mod network;
pub(crate) mod partial_targets;
pub(crate) mod proportions;
pub(crate) mod scratch;
pub(crate) mod separate;
pub(crate) mod spread;
pub(crate) mod stationary;
pub(crate) mod traits;
pub(crate) mod zero_inflated;
