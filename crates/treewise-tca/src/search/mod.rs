//! The search for W and the forest, over any contrast.

mod canonical;
mod descent;
mod landscape;
mod loosen;
mod moves;
mod plane;
mod searcher;
mod subtrees;

pub use self::landscape::{Landscape, Manifold, Point};
#[cfg(feature = "refine")]
pub(crate) use self::loosen::whiten_groups;
pub use self::searcher::{Search, Searcher};
