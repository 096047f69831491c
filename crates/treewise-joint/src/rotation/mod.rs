//! The columns that are mixed into components, and the density of those.

mod descent;
mod fit;
mod model;

pub(crate) use self::fit::{fit_graph, weight_cost};
#[cfg(feature = "serde")]
pub(crate) use self::model::ComponentGraph;
pub(crate) use self::model::{Components, Rotation};
