//! Models of how a source's bins depend on each other.
//!
//! In each, a source is Gaussian given a variance that several bins share. A model turns the
//! sources' powers into weights, the reciprocals of those variances, for the next update of W.

mod frame_scale;
mod low_rank;
mod neighbours;

pub(crate) use frame_scale::FrameScale;
pub(crate) use low_rank::LowRank;
pub(crate) use neighbours::Neighbours;

use treewise_linalg::internal::Isa;

use crate::powers::Powers;

pub(crate) trait VarianceModel {
    /// Replaces powers by weights. Returns the powers' mean cost, which is their negative log
    /// density but for a constant.
    fn weigh(&mut self, isa: Isa, powers: &mut Powers) -> f64;
}

/// The mean of the rows' costs, summed in a fixed order.
fn mean_cost(costs: &[f64]) -> f64 {
    costs.iter().sum::<f64>() / costs.len() as f64
}
