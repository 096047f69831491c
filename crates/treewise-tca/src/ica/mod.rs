//! Plain independent component analysis, as a method and as a start for TCA.

mod algorithm;
mod config;
mod fastica;
mod jade;
mod picard;
mod tanh;

pub use self::algorithm::Ica;
pub(crate) use self::algorithm::rotate;
pub use self::config::IcaConfig;
