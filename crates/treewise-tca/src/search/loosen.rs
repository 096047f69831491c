//! Letting clusters correlate with each other, after a search on rotations.
//!
//! Independent series with sharp peaks at one frequency correlate much by chance. A rotation must
//! mix them to undo that, and the mixing then looks like an edge.

use treewise_linalg::internal::nearest_orthogonal;

use super::landscape::{Landscape, Manifold, Point};
use super::searcher::Searcher;
use crate::config::USUAL_CORRELATION_PENALTY;
use crate::groups::{is_lump, members_of};
use crate::{Contrast, Matrix, TcaError};

/// One tree of more components than this is no artefact of the constraint.
const LARGEST_LUMP: usize = 20;

/// Replaces the rows of each group that has several by `turn` of a white basis of theirs.
pub(crate) fn whiten_groups(
    w: &mut Matrix,
    labels: &[usize],
    mut turn: impl FnMut(Matrix) -> Result<Matrix, TcaError>,
) -> Result<(), TcaError> {
    for group in members_of(labels).iter().filter(|group| group.len() > 1) {
        let rows = turn(nearest_orthogonal(&w.select_rows(group)).ok_or(TcaError::Degenerate)?)?;
        group.iter().enumerate().for_each(|(k, &u)| w.row_mut(u).copy_from_slice(rows.row(k)));
    }
    Ok(())
}

impl<C: Contrast> Landscape<'_, C> {
    /// Descends from `start` without the constraint, and drops the edges that only the constraint made.
    /// Each cluster is white again at the end. If one lump remains, so does `start`.
    pub(crate) fn loosened(
        &self,
        start: Point<C::State>,
        searcher: Searcher<'_, '_>,
    ) -> Result<Point<C::State>, TcaError> {
        if start.size() > LARGEST_LUMP && is_lump(&start.forest) {
            return Ok(start);
        }
        let manifold = Manifold::Spheres(USUAL_CORRELATION_PENALTY);
        let loose = Landscape::new(self.contrast, manifold, self.prior.clone());
        let mut point = loose.point(start.w.clone());
        searcher.unlink(&loose, &mut point)?;
        if is_lump(&point.forest) || point.forest.edges().len() + 1 == point.size() {
            return Ok(start);
        }
        whiten_groups(&mut point.w, &point.forest.groups(), Ok)?;
        Ok(self.point(point.w))
    }
}
