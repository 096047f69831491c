//! The objective F(W, T) of Bach and Jordan (2003, section 6.1), and points on it.

use treewise_core::internal::SortByNumber;
use treewise_graph::internal::greedy_forest;
use treewise_graph::{EdgePrior, Forest};
use treewise_linalg::internal::{dot, inverse, map_indices, pairs};

use crate::{Contrast, Matrix};

/// From this many components on, a cheap score screens the pairs.
const SCREENED_FROM: usize = 40;
/// The best partners of each component that pass the screen.
const SCREENED_PARTNERS: usize = 6;
/// From this many on, half that score stands for the information of a pair, where the score is weak.
const ESTIMATED_FROM: usize = 128;
const WEAK: f64 = 0.01;

/// Each component with those of its best `scores`, lower row first.
fn best_partners(scores: &Matrix) -> impl Iterator<Item = (usize, usize)> {
    (0..scores.rows()).flat_map(|u| {
        let mut others: Vec<usize> = (0..scores.rows()).filter(|&v| v != u).collect();
        others.sort_falling(|&v| scores[(u, v)]);
        others.into_iter().take(SCREENED_PARTNERS).map(move |v| (u.min(v), u.max(v)))
    })
}

/// Where W may go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manifold {
    /// Rows of unit length. Correlation along edges costs this weight times its Gaussian information.
    Spheres(f64),
    /// Orthogonal matrices.
    Rotations,
}

/// A contrast, where W may go, and the prior on forests.
pub struct Landscape<'a, C> {
    pub contrast: &'a C,
    pub manifold: Manifold,
    pub prior: EdgePrior,
    /// The most edges that a forest may have.
    pub most_edges: usize,
    /// The weight of the Gaussian T-mutual information, which is zero under the covariance constraint.
    pub constraint: f64,
}

/// W and a forest, with what is known about them.
#[derive(Clone)]
pub struct Point<S> {
    pub w: Matrix,
    pub forest: Forest,
    /// F, which is up to date after a descent or a choice of forest.
    pub value: f64,
    pub state: S,
    /// The pair term of each u < v, or NaN where a row has moved since it was scored.
    pub(super) pair_terms: Matrix,
}

impl<S> Point<S> {
    pub(super) fn size(&self) -> usize {
        self.w.rows()
    }

    /// W, without the state, which may be as large as the data.
    #[cfg(feature = "refine")]
    pub(crate) fn into_w(self) -> Matrix {
        self.w
    }

    pub(super) fn all_rows(&self) -> Vec<usize> {
        (0..self.size()).collect()
    }

    /// The pair term of two components, or NaN if it is out of date.
    pub fn pair_term(&self, u: usize, v: usize) -> f64 {
        self.pair_terms[(u.min(v), u.max(v))]
    }

    pub(super) fn forget_pairs(&mut self, rows: &[usize]) {
        for (&u, v) in rows.iter().flat_map(|u| (0..self.w.rows()).map(move |v| (u, v))) {
            self.pair_terms[(u.min(v), u.max(v))] = f64::NAN;
        }
    }

    /// `rows` and their neighbours in the forest.
    pub(super) fn around(&self, rows: &[usize]) -> Vec<usize> {
        let mut near: Vec<usize> =
            rows.iter().flat_map(|&u| self.forest.neighbours(u).chain([u])).collect();
        near.sort_unstable();
        near.dedup();
        near
    }
}

impl<'a, C: Contrast> Landscape<'a, C> {
    pub fn new(contrast: &'a C, manifold: Manifold, prior: EdgePrior) -> Self {
        Self { contrast, manifold, prior, most_edges: usize::MAX, constraint: 0.0 }
    }

    /// `w` with its best forest.
    pub fn point(&self, w: Matrix) -> Point<C::State> {
        let (size, state) = (w.rows(), self.contrast.state(&w));
        let pair_terms = Matrix::from_fn(size, size, |_, _| f64::NAN);
        let mut point = Point { w, forest: Forest::empty(size), value: 0.0, state, pair_terms };
        self.choose_forest(&mut point);
        point
    }

    /// Follows a change in the listed rows of the point's W.
    pub fn follow(&self, point: &mut Point<C::State>, rows: &[usize]) {
        self.contrast.update(&mut point.state, &point.w, rows);
        point.forget_pairs(rows);
    }

    /// Lets `job` move W without holding the state, which may be as large as the data.
    #[cfg(feature = "refine")]
    pub(crate) fn without_state<T>(
        &self,
        mut point: Point<C::State>,
        job: impl FnOnce(&mut Matrix) -> T,
    ) -> (Point<C::State>, T) {
        drop(point.state);
        let before = point.w.clone();
        let outcome = job(&mut point.w);
        let mut point = Point { state: self.contrast.state(&point.w), ..point };
        if point.w != before {
            point.forget_pairs(&point.all_rows());
        }
        (point, outcome)
    }

    /// The penalty on the correlation of rows `u` and `v`, and its derivative in that correlation.
    pub(super) fn correlation_cost(&self, w: &Matrix, u: usize, v: usize) -> (f64, f64) {
        let Manifold::Spheres(weight) = self.manifold else { return (0.0, 0.0) };
        let weight = weight - self.constraint;
        let correlation = dot(w.row(u), w.row(v));
        let free = (1.0 - correlation * correlation).max(1e-12);
        (-0.5 * weight * free.ln(), weight * correlation / free)
    }

    /// The constraint's total term, and W⁻ᵀ for its gradient. The constraint's pair terms are in
    /// [`Self::correlation_cost`].
    pub(super) fn constraint_cost(&self, w: &Matrix) -> (f64, Option<Matrix>) {
        if self.constraint == 0.0 {
            return (0.0, None);
        }
        inverse(&w.transpose()).map_or((f64::INFINITY, None), |(slopes, log_det)| {
            (-self.constraint * log_det, Some(slopes))
        })
    }

    /// What the edge (u, v) takes off F, before the prior. The edge's pair term must be up to date.
    pub(super) fn gain(&self, point: &Point<C::State>, u: usize, v: usize) -> f64 {
        point.pair_term(u, v) - self.correlation_cost(&point.w, u, v).0
    }

    /// Brings the listed pair terms, each with its lower row first, up to date.
    pub(crate) fn score(
        &self,
        point: &mut Point<C::State>,
        wanted: impl Iterator<Item = (usize, usize)>,
    ) {
        let mut unknown: Vec<_> = wanted.filter(|&pair| point.pair_terms[pair].is_nan()).collect();
        unknown.sort_unstable();
        unknown.dedup();
        let term = |k: usize| self.contrast.pair(&point.state, unknown[k].0, unknown[k].1);
        for (&pair, term) in unknown.iter().zip(map_indices(unknown.len(), 12, term)) {
            point.pair_terms[pair] = term;
        }
    }

    /// Brings every pair term up to date. Among very many components, a pair that is in no tree together
    /// and fails the screen gets the screen's own estimate.
    pub fn score_all(&self, point: &mut Point<C::State>) {
        let size = point.size();
        let screened = (size >= ESTIMATED_FROM).then(|| self.contrast.screen(&point.state));
        let Some(scores) = screened.flatten() else { return self.score(point, pairs(size)) };
        let trees = point.forest.groups();
        let is_wanted = |&(u, v): &(usize, usize)| trees[u] == trees[v] || scores[(u, v)] > WEAK;
        self.score(point, pairs(size).filter(is_wanted).chain(best_partners(&scores)));
        for pair in pairs(size) {
            if point.pair_terms[pair].is_nan() {
                point.pair_terms[pair] = 0.5 * scores[pair];
            }
        }
    }

    /// Takes the best of all forests, or among many components the best on the pairs that pass a
    /// screen. Returns whether the forest changed.
    pub fn choose_forest(&self, point: &mut Point<C::State>) -> bool {
        let size = point.size();
        let Some(scores) =
            (size >= SCREENED_FROM).then(|| self.contrast.screen(&point.state)).flatten()
        else {
            return self.choose_forest_among(point, &point.all_rows());
        };
        // The screen's own tree keeps the candidates connected.
        let tree = greedy_forest(
            size,
            pairs(size).map(|(u, v)| (u, v, scores[(u, v)])),
            &EdgePrior::spanning(),
            usize::MAX,
        );
        self.score(point, best_partners(&scores).chain(tree.edges().iter().copied()));
        self.choose_forest_among(point, &[])
    }

    /// [`Self::choose_forest`] after `rows` have moved, without paying for a screen.
    pub(super) fn choose_forest_near(&self, point: &mut Point<C::State>, rows: &[usize]) -> bool {
        let rows = if point.size() < SCREENED_FROM { point.all_rows() } else { point.around(rows) };
        self.choose_forest_among(point, &rows)
    }

    /// Takes the best forest out of the present edges, the pairs of the ascending `rows`, and the
    /// other pairs that are up to date. Returns whether the forest changed.
    pub(super) fn choose_forest_among(&self, point: &mut Point<C::State>, rows: &[usize]) -> bool {
        let edges = point.forest.edges().to_vec();
        self.score(point, pairs(rows.len()).map(|(a, b)| (rows[a], rows[b])).chain(edges));
        let known = pairs(point.size()).filter(|&pair| !point.pair_terms[pair].is_nan());
        let candidates = known.map(|(u, v)| (u, v, self.gain(point, u, v)));
        let forest = greedy_forest(point.size(), candidates, &self.prior, self.most_edges);
        let gains: f64 = forest.edges().iter().map(|&(u, v)| self.gain(point, u, v)).sum();
        let value = self.contrast.total(&point.state) + self.constraint_cost(&point.w).0
            - gains
            - self.prior.log_prior(&forest);
        point.value = if value.is_finite() { value } else { f64::INFINITY };
        std::mem::replace(&mut point.forest, forest) != point.forest
    }
}
