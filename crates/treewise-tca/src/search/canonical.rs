//! One choice among the solutions that fit equally well (Bach and Jordan 2003, section 4.1).

use treewise_linalg::internal::{add_scaled, dot, normalise};

use super::landscape::{Landscape, Manifold, Point};
use crate::Contrast;

impl<C: Contrast> Landscape<'_, C> {
    /// Decorrelates each leaf from its neighbour, turns each cluster of two to its most independent
    /// components, and scores every pair. The forest stays.
    pub fn canonicalise(&self, point: &mut Point<C::State>) {
        let forest = point.forest.clone();
        let is_leaf = |node| forest.neighbours(node).count() == 1;
        let mut edgeless = Landscape::new(self.contrast, Manifold::Rotations, self.prior.clone());
        edgeless.most_edges = 0;
        for &(u, v) in forest.edges().iter().filter(|&&(u, v)| is_leaf(u) || is_leaf(v)) {
            if self.manifold != Manifold::Rotations {
                let (leaf, anchor) = if is_leaf(u) {
                    (u, point.w.row(v).to_vec())
                } else {
                    (v, point.w.row(u).to_vec())
                };
                let row = point.w.row_mut(leaf);
                add_scaled(row, -dot(row, &anchor), &anchor);
                normalise(row);
                self.follow(point, &[leaf]);
            }
            if is_leaf(u) && is_leaf(v) {
                edgeless.search_plane(point, [u, v], &[], true, 0.002);
            }
        }
        point.forest = forest;
        self.score_all(point);
    }
}
