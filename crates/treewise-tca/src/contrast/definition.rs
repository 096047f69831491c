//! The trait that every contrast implements.

use crate::Matrix;

/// A measure of how far the components W z of white data z are from factorising in a forest: a
/// total term, less a pair term for each edge.
///
/// W is square, and its rows have unit length, so the components have unit variance. The search
/// mostly moves a few rows at a time, so a contrast caches what it knows of W in a state.
/// Run your own with [`TcaConfig::fit_with`](crate::TcaConfig::fit_with).
pub trait Contrast: Sync {
    /// What is cached about one W. The search clones it for each move that it tries.
    type State: Clone + Send + Sync;

    /// The state of `w`.
    fn state(&self, w: &Matrix) -> Self::State;

    /// Follows a change in the listed `rows` of `w`.
    fn update(&self, state: &mut Self::State, w: &Matrix, rows: &[usize]) {
        let _ = rows;
        *state = self.state(w);
    }

    /// The mutual information of all the components, up to a constant. The value may be infinite.
    fn total(&self, state: &Self::State) -> f64;

    /// The mutual information of components `u` < `v`, which depends on no other row of W.
    fn pair(&self, state: &Self::State, u: usize, v: usize) -> f64;

    /// Does [`Self::update`], and returns the total less the pair term of each of `edges`.
    ///
    /// Row k of `gradient` starts as zeros, and gets the derivative in row `rows[k]` of W. The
    /// search ignores the part along that row itself.
    fn update_with_gradient(
        &self,
        state: &mut Self::State,
        w: &Matrix,
        rows: &[usize],
        edges: &[(usize, usize)],
        gradient: &mut Matrix,
    ) -> f64;

    /// The least pair term that shows real dependence, rather than noise, near this state.
    fn edge_penalty(&self, state: &Self::State, seed: u64) -> f64;

    /// A much cheaper score of every pair, which ranks them roughly as [`Self::pair`] does. Among
    /// many components, the search then only takes the pair terms of the best. Where a pair is nearly
    /// independent, its score should be about twice its term.
    fn screen(&self, state: &Self::State) -> Option<Matrix> {
        let _ = state;
        None
    }

    /// Roughly, the total's second derivative as row `u` turns towards row `v` in a rotation of
    /// the two. The estimate only speeds the descent up.
    fn curvature(&self, state: &Self::State, u: usize, v: usize) -> f64 {
        let _ = (state, u, v);
        0.5
    }
}
