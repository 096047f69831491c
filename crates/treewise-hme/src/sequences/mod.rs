//! The E-step for rows that form sequences, and the recursions under it.

pub(crate) mod inference;
pub(crate) mod lattice;
pub(crate) mod mean_field;
pub(crate) mod pass;
pub(crate) mod side_draws;
pub(crate) mod small_chain;
pub(crate) mod steps;
pub(crate) mod weighted;
