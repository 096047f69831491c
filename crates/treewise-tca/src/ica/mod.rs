//! Plain independent component analysis, as a method and as a start for TCA.

mod algorithm;
mod config;
mod fastica;
mod jade;
mod picard;
mod skewed;
mod tanh;
mod unconstrained;

pub use self::algorithm::Ica;
#[cfg(feature = "refine")]
pub(crate) use self::algorithm::rough_rotation;
pub(crate) use self::algorithm::unmix;
pub use self::config::IcaConfig;
pub(crate) use self::skewed::skewed_picard;
pub(crate) use self::tanh::tanh;
#[cfg(feature = "refine")]
pub(crate) use self::unconstrained::{amica, unit_rows};
#[cfg(feature = "refine")]
pub(crate) use self::{
    picard::picard_on,
    tanh::{TanhMoments, tanh_moments},
    unconstrained::signs,
};
