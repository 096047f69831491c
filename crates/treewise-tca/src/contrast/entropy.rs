//! The contrasts that are sums of entropies (Bach and Jordan 2003, equation 10).

use std::ops::Range;

use treewise_density::internal::{EntropyKernel, GAUSSIAN_ENTROPY, Pair, entropy_kernel};
use treewise_density::{DensityError, Entropy};
use treewise_linalg::internal::{
    BLOCK, Determinant, Isa, Signals, add_inner_products, add_scaled, combine, dot, map_indices,
    ordered_sum,
};

use super::Contrast;
use super::null::calibrated_penalty;
use crate::Matrix;

/// Samples times terms that repay handing work to another thread.
const TASK_WORK: usize = 12_000;
/// From so many components on, it pays to make a few rows' signals from their old ones.
const MANY_SIGNALS: usize = 40;

/// The weights that give the listed `rows` of `after` from those of `before`, if they have only turned
/// among each other. The weights have a row for each row of W.
fn turn_within(before: &Matrix, after: &Matrix, rows: &[usize]) -> Option<Matrix> {
    let mut turn = Matrix::zeros(after.rows(), rows.len());
    for &u in rows {
        let mut rest = after.row(u).to_vec();
        for (weight, &v) in turn.row_mut(u).iter_mut().zip(rows) {
            *weight = dot(after.row(u), before.row(v));
            add_scaled(&mut rest, -*weight, before.row(v));
        }
        (dot(&rest, &rest) < 1e-18).then_some(())?;
    }
    Some(turn)
}

/// Σᵤ H(sᵤ) - ln |det W| in total, and H(sᵤ) + H(sᵥ) - H(sᵤ, sᵥ) for a pair.
pub(crate) struct EntropyContrast<'a> {
    isa: Isa,
    white: &'a Signals,
    kernel: Box<dyn EntropyKernel>,
}

#[derive(Clone)]
pub(crate) struct EntropyState {
    w: Matrix,
    signals: Signals,
    entropies: Vec<f64>,
    determinant: Determinant,
}

impl EntropyState {
    fn pair(&self, u: usize, v: usize, samples: Range<usize>) -> Pair<'_> {
        let block = self.signals.block(samples);
        Pair::new(block.get(u), block.get(v), dot(self.w.row(u), self.w.row(v)))
    }

    fn whole_pair(&self, edge: (usize, usize)) -> Pair<'_> {
        self.pair(edge.0, edge.1, 0..self.signals.samples())
    }
}

/// One evaluation's terms: the entropy of each moving row, then of each edge, with their tables.
struct Terms<'a> {
    rows: &'a [usize],
    edges: &'a [(usize, usize)],
    tables: Vec<Vec<f32>>,
}

impl Terms<'_> {
    fn place(&self, row: usize) -> Option<usize> {
        self.rows.iter().position(|&moving| moving == row)
    }

    /// How often a row's own entropy counts, once the edges have taken theirs.
    fn multiplicity(&self, row: usize) -> f32 {
        1.0 - self.edges.iter().filter(|&&(u, v)| u == row || v == row).count() as f32
    }
}

impl<'a> EntropyContrast<'a> {
    pub(crate) fn new(estimator: Entropy, white: &'a Signals) -> Result<Self, DensityError> {
        let isa = Isa::best();
        Ok(Self { isa, white, kernel: entropy_kernel(estimator, isa, white.samples())? })
    }

    fn grain(&self) -> usize {
        TASK_WORK / self.white.samples()
    }

    fn move_rows(&self, state: &mut EntropyState, w: &Matrix, rows: &[usize]) {
        let is_few = self.white.count() >= MANY_SIGNALS && 4 * rows.len() <= self.white.count();
        match is_few.then(|| turn_within(&state.w, w, rows)).flatten() {
            // That reads a few signals, and not all the data.
            Some(turn) => {
                let mut before = Signals::zeros(rows.len(), self.white.samples());
                for (copy, &u) in before.iter_mut().zip(rows) {
                    copy.copy_from_slice(state.signals.get(u));
                }
                combine(self.isa, &turn, rows, &before, &mut state.signals);
            }
            None => combine(self.isa, w, rows, self.white, &mut state.signals),
        }
        rows.iter().for_each(|&u| state.w.row_mut(u).copy_from_slice(w.row(u)));
        state.determinant.update(w, rows);
    }

    /// Over `samples`: the gradient through the signals, then each edge's derivative in its correlation.
    fn correlate_scores(
        &self,
        state: &EntropyState,
        terms: &Terms<'_>,
        samples: Range<usize>,
    ) -> Vec<f64> {
        let moving = terms.rows.len();
        let mut sums = vec![0.0; moving * self.white.count() + terms.edges.len()];
        let (gradient, slopes) = sums.split_at_mut(moving * self.white.count());
        // The last signal takes the scores of the ends of edges that stay still.
        let mut scores = Signals::zeros(moving + 1, samples.len());
        for (k, &u) in terms.rows.iter().enumerate() {
            let (factor, signal) =
                (terms.multiplicity(u), state.signals.block(samples.clone()).get(u));
            if factor != 0.0 {
                self.kernel.add_single_score(&terms.tables[k], signal, factor, scores.get_mut(k));
            }
        }
        for ((&(u, v), table), slope) in terms.edges.iter().zip(&terms.tables[moving..]).zip(slopes)
        {
            let [a, b] = [u, v].map(|row| terms.place(row).unwrap_or(moving));
            if a != b {
                let pair = state.pair(u, v, samples.clone());
                *slope = self.kernel.add_pair_scores(table, pair, scores.pair_mut(a, b));
            }
        }
        add_inner_products(
            self.isa,
            scores.all().signals(0..moving),
            self.white.block(samples),
            gradient,
        );
        sums
    }
}

impl Contrast for EntropyContrast<'_> {
    type State = EntropyState;

    fn state(&self, w: &Matrix) -> EntropyState {
        let signals = Signals::zeros(w.rows(), self.white.samples());
        let (entropies, determinant) = (vec![0.0; w.rows()], Determinant::new(w));
        let mut state = EntropyState { w: w.clone(), signals, entropies, determinant };
        self.update(&mut state, w, &(0..w.rows()).collect::<Vec<_>>());
        state
    }

    fn update(&self, state: &mut EntropyState, w: &Matrix, rows: &[usize]) {
        self.move_rows(state, w, rows);
        let entropy = |k: usize| self.kernel.single(state.signals.get(rows[k]), None);
        for (&u, entropy) in rows.iter().zip(map_indices(rows.len(), 2 * self.grain(), entropy)) {
            state.entropies[u] = entropy;
        }
    }

    fn total(&self, state: &EntropyState) -> f64 {
        let sum: f64 = state.entropies.iter().map(|entropy| entropy - GAUSSIAN_ENTROPY).sum();
        sum - state.determinant.log_abs()
    }

    fn pair(&self, state: &EntropyState, u: usize, v: usize) -> f64 {
        let pair = state.whole_pair((u, v));
        state.entropies[u] + state.entropies[v] - self.kernel.white_pair(pair, None)
            + pair.whitening_gain().0
    }

    fn update_with_gradient(
        &self,
        state: &mut EntropyState,
        w: &Matrix,
        rows: &[usize],
        edges: &[(usize, usize)],
        gradient: &mut Matrix,
    ) -> f64 {
        self.move_rows(state, w, rows);
        let term = |k: usize| {
            let mut table = Vec::new();
            let entropy = match k.checked_sub(rows.len()) {
                None => self.kernel.single(state.signals.get(rows[k]), Some(&mut table)),
                Some(k) => self.kernel.white_pair(state.whole_pair(edges[k]), Some(&mut table)),
            };
            (entropy, table)
        };
        let (entropies, tables): (Vec<_>, _) =
            map_indices(rows.len() + edges.len(), self.grain(), term).into_iter().unzip();
        rows.iter().zip(&entropies).for_each(|(&u, &entropy)| state.entropies[u] = entropy);

        let terms = Terms { rows, edges, tables };
        let block = if entropies.len() > 2 * self.grain() && self.white.samples() <= 4 * BLOCK {
            BLOCK
        } else {
            2 * BLOCK
        };
        let part = |samples| self.correlate_scores(state, &terms, samples);
        let sums =
            ordered_sum(self.white.samples(), block, part, |all, part| add_scaled(all, 1.0, &part));
        let (through_signals, slopes) = sums.split_at(gradient.as_slice().len());
        gradient.as_mut_slice().copy_from_slice(through_signals);
        state.determinant.add_gradient(w, rows, -1.0, gradient);

        let mut value = self.total(state);
        for ((&(u, v), joint), slope) in edges.iter().zip(&entropies[rows.len()..]).zip(slopes) {
            let (gain, gain_slope) = state.whole_pair((u, v)).whitening_gain();
            value -= state.entropies[u] + state.entropies[v] - joint + gain;
            for (row, other) in [(u, v), (v, u)] {
                if let Some(k) = terms.place(row) {
                    add_scaled(gradient.row_mut(k), slope - gain_slope, w.row(other));
                }
            }
        }
        value
    }

    fn edge_penalty(&self, state: &EntropyState, seed: u64) -> f64 {
        calibrated_penalty(&state.signals, seed, |signals| {
            let (a, b) = (signals.get(0), signals.get(1));
            let joint = self.kernel.white_pair(Pair::new(a, b, 0.0), None);
            self.kernel.single(a, None) + self.kernel.single(b, None) - joint
        })
    }

    fn screen(&self, state: &EntropyState) -> Option<Matrix> {
        Some(super::screen::screen(&state.signals))
    }

    fn curvature(&self, state: &EntropyState, u: usize, v: usize) -> f64 {
        // Near the Gaussian, the excess Fisher information is six to eight times the negentropy.
        let negentropy = |row: usize| (GAUSSIAN_ENTROPY - state.entropies[row]).max(0.0);
        7.0 * (negentropy(u) + negentropy(v))
    }
}
