//! Missing values.

mod filler;
mod hole;

pub(crate) use self::filler::{Filler, Plan};
pub(crate) use self::hole::{Hole, Precision};
