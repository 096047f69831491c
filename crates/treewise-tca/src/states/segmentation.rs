//! The states' densities and their chain, by turns with the path that they give.

use treewise_core::internal::{Run, SortByNumber};
use treewise_linalg::internal::{map_to_signals, whiten};

use super::blocks::Blocks;
use super::chain::Chain;
use crate::config::{USUAL_ITERATIONS, USUAL_TOLERANCE};
use crate::iterations::Iterations;
use crate::likelihood::{LoudnessDensity, LoudnessFit};
use crate::{Matrix, TcaError};

/// A state needs so many rows for each component.
pub(super) const LEAST_ROWS: usize = 20;
/// The rounds end when a smaller share of the rows changes its state, or after so many.
const SETTLED: f64 = 0.01;
const MOST_ROUNDS: usize = 12;
/// Densities that only tell states apart need not be fitted finely.
const TOLERANCE: f64 = 10.0 * USUAL_TOLERANCE;
/// No row's evidence against a state passes this. It keeps one wild row from costing any digits.
const STRONGEST: f64 = 700.0;
/// The least [`Blocks::agreement`] of states that are clear. Noise gives up to about two thirds.
const LEAST_AGREEMENT: f64 = 0.72;

/// One state's density of the white rows.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Emission {
    pub(super) centre: Vec<f64>,
    pub(super) density: LoudnessDensity,
}

/// A hidden Markov model of white rows.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Segmentation {
    pub(super) emissions: Vec<Emission>,
    pub(super) chain: Chain,
    /// The rows that are worth one independent row.
    pub(super) memory: usize,
}

/// White rows to find states in.
pub(super) struct Rows<'a> {
    pub(super) white: &'a Matrix,
    pub(super) lengths: &'a [usize],
    pub(super) memory: usize,
    /// What takes the standardised columns to the white rows.
    pub(super) forward: &'a Matrix,
}

/// The rows at which `path` is in `state`.
pub(super) fn rows_in(path: &[usize], state: usize) -> Vec<usize> {
    (0..path.len()).filter(|&i| path[i] == state).collect()
}

impl Segmentation {
    /// Each row's log density in each state.
    pub(super) fn log_densities(&self, white: &Matrix) -> Matrix {
        let of_state =
            |state: &Emission| state.density.log_densities(white.samples(), &state.centre);
        let logs = Vec::from_iter(self.emissions.iter().map(of_state));
        Matrix::from_fn(white.rows(), logs.len(), |i, k| logs[k][i])
    }

    /// What each row says of the states. Neighbours in a recording repeat each other, and taken at
    /// their word they would make the path follow every burst.
    pub(super) fn evidence(&self, white: &Matrix) -> Matrix {
        let mut logs = self.log_densities(white);
        for row in logs.as_mut_slice().chunks_exact_mut(self.emissions.len()) {
            let top = row.iter().copied().fold(f64::MIN, f64::max);
            row.iter_mut().for_each(|log| *log = (*log - top).max(-STRONGEST) / self.memory as f64);
        }
        logs
    }

    /// The same model with its states in descending order of their shares, and `path` in those numbers.
    fn in_order(self, path: &mut [usize]) -> Self {
        let Chain { start, transitions } = &self.chain;
        let (states, mut order) = (start.len(), Vec::from_iter(0..start.len()));
        order.sort_falling(|&j| start[j]);
        let places = Vec::from_iter((0..states).filter_map(|k| order.iter().position(|&j| j == k)));
        path.iter_mut().for_each(|state| *state = places[*state]);
        let chain = Chain {
            start: order.iter().map(|&k| start[k]).collect(),
            transitions: Matrix::from_fn(states, states, |j, k| transitions[(order[j], order[k])]),
        };
        Self {
            emissions: order.iter().map(|&k| self.emissions[k].clone()).collect(),
            chain,
            ..self
        }
    }
}

impl Rows<'_> {
    fn emission(&self, rows: &[usize], run: Run<'_>) -> Result<Emission, TcaError> {
        let own = self.white.select_rows(rows);
        let whitening =
            whiten(own.samples(), &[], Some(own.columns())).map_err(|_| TcaError::StateRank)?;
        let signals = map_to_signals(own.samples(), whitening.mean(), whitening.forward());
        let (forward, mut iterations) =
            (whitening.forward() * self.forward, Iterations::new(run, USUAL_ITERATIONS));
        let fit = LoudnessFit::unmix(&signals, forward, 0, TOLERANCE, &mut iterations)?;
        let density = fit.density()?.through(whitening.forward()).ok_or(TcaError::StateRank)?;
        Ok(Emission { centre: whitening.mean().to_vec(), density })
    }

    /// Refuses a `path` that leaves one of the `states` too few rows.
    fn check(&self, path: &[usize], states: usize) -> Result<(), TcaError> {
        let rows = (0..states).map(|state| rows_in(path, state).len()).min().unwrap_or(0);
        let least = LEAST_ROWS * self.white.columns();
        if rows < least { Err(TcaError::SmallState { states, rows, least }) } else { Ok(()) }
    }

    /// The model of so many `states`, and its likeliest path.
    pub(super) fn segment(
        &self,
        states: usize,
        run: Run<'_>,
    ) -> Result<(Segmentation, Vec<usize>), TcaError> {
        let mut path = match states {
            1 => vec![0; self.white.rows()],
            _ => Blocks::new(self.white, self.lengths, self.memory, states).path(states, run)?,
        };
        self.check(&path, states)?;
        for round in 1.. {
            let emissions = (0..states).map(|state| self.emission(&rows_in(&path, state), run));
            let (emissions, chain) =
                (emissions.collect::<Result<_, _>>()?, Chain::of_path(&path, self.lengths, states));
            let model = Segmentation { emissions, chain, memory: self.memory };
            let mut next = model.chain.likeliest_path(&model.evidence(self.white), self.lengths);
            self.check(&next, states)?;
            let changed = path.iter().zip(&next).filter(|(a, b)| a != b).count();
            if round == MOST_ROUNDS || (changed as f64) < SETTLED * path.len() as f64 {
                return Ok((model.in_order(&mut next), next));
            }
            path = next;
        }
        unreachable!("the last round returns")
    }

    /// Whether the states of a `path` differ by more than a search would make of noise: in their
    /// covariances, or else in their densities.
    pub(super) fn are_clear(&self, model: &Segmentation, path: &[usize]) -> bool {
        let (states, size) = (model.emissions.len(), self.white.columns());
        let agreement =
            || Blocks::new(self.white, self.lengths, self.memory, states).agreement(path, states);
        if states == 1 || agreement() > LEAST_AGREEMENT {
            return true;
        }
        let (evidence, mut margins) = (model.evidence(self.white), Matrix::zeros(states, states));
        for (i, &own) in path.iter().enumerate() {
            (0..states).for_each(|k| margins[(own, k)] += evidence[(i, own)] - evidence[(i, k)]);
        }
        let parameters = (size * size + model.emissions[0].density.free_parameters()) as f64;
        let least = parameters * (path.len() as f64 / self.memory as f64).ln();
        (0..states).all(|j| (0..states).all(|k| j == k || margins[(j, k)] > least))
    }
}
