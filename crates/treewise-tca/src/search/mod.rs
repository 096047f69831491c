//! The search for W and the forest, over any contrast.

mod canonical;
mod descent;
mod landscape;
mod moves;
mod plane;
mod searcher;
mod subtrees;

pub use self::landscape::{Landscape, Manifold, Point};
pub use self::searcher::{Search, Searcher};
