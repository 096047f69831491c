//! Maximum likelihood over W and the densities of the components, whatever those densities are.

mod adaptive;
mod curvature;
mod extended;
mod objective;
mod shrinkage;

pub(crate) use self::adaptive::Adaptive;
#[cfg(feature = "refine")]
pub(crate) use self::adaptive::{Mixture, PARAMETERS, TERMS, spread_components};
#[cfg(feature = "refine")]
pub use self::curvature::InverseHessian;
pub(crate) use self::extended::Extended;
#[cfg(feature = "refine")]
pub(crate) use self::objective::Totals;
pub use self::objective::{Goal, Likelihood, Unmixing};
#[cfg(feature = "refine")]
pub use self::objective::{Pass, SourceModel};
#[cfg(all(test, feature = "refine"))]
pub(crate) use self::objective::{assert_gradient, waves};
#[cfg(any(test, feature = "refine"))]
pub(crate) use self::shrinkage::Shrinkage;
