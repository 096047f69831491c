//! The columns that are mixed into components, and the density of those.

mod descent;
mod model;
mod search;
mod starts;

#[cfg(feature = "serde")]
pub(crate) use self::model::ComponentGraph;
pub(crate) use self::model::{Components, Rotation};
pub(crate) use self::search::weight_cost;
pub(crate) use self::starts::{Found, fit_graph};
