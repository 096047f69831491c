//! The learners whose scores are smooth in the inputs: a linear model and a small network.

pub(crate) mod features;
mod kernels;
pub(crate) mod linear;
pub(crate) mod network;
pub(crate) mod whitening;
