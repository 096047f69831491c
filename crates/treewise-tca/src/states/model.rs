//! The fitted model.

use treewise_linalg::internal::{dot, map_rows};

use super::matching::patterns;
use super::segmentation::{Segmentation, rows_in};
use crate::likeness::likeness_of;
use crate::{Likeness, Matrix, Samples, Separation, TcaError};

/// Several separations, and a Markov chain that says which holds at each row.
///
/// Each state has a density whose components share their loudness, which tells the rows' states, and
/// a separation of its own rows. States are in descending order of their shares. In every later
/// state, each component has the number and the sign of the one in state 0 that it resembles most.
///
/// The methods take rows in order of time, in segments of the given `lengths`. The chain starts
/// afresh in each. With the `serde` feature it saves as a versioned record, which is checked on loading.
#[derive(Clone, Debug, PartialEq)]
pub struct States {
    pub(super) mean: Vec<f64>,
    /// Takes centred rows to the white rows that the densities are of.
    pub(super) whitening: Matrix,
    /// The log of the volume in the columns' units of a unit cube of white rows.
    pub(super) log_volume: f64,
    pub(super) segmentation: Segmentation,
    pub(super) separations: Vec<Separation>,
    pub(super) candidates: Vec<(usize, f64)>,
    pub(super) are_clear: bool,
}

pub(super) fn check_lengths(x: Samples<'_>, lengths: &[usize]) -> Result<(), TcaError> {
    let total = lengths.iter().try_fold(0_usize, |total, &length| total.checked_add(length));
    let refusal = TcaError::Option("the lengths of the segments must sum to the number of rows");
    (total == Some(x.rows())).then_some(()).ok_or(refusal)
}

impl States {
    /// Each state's separation.
    pub fn separations(&self) -> &[Separation] {
        &self.separations
    }

    /// The share of the fitted rows in each state, which is also its probability at a segment's start.
    pub fn shares(&self) -> &[f64] {
        &self.segmentation.chain.start
    }

    /// The probability of each state at the next row, with a row for each present state.
    pub fn transitions(&self) -> &Matrix {
        &self.segmentation.chain.transitions
    }

    /// Each number of states that was compared, with its mean log density of held-out rows.
    pub fn candidates(&self) -> &[(usize, f64)] {
        &self.candidates
    }

    /// False if the states differ by no more than a search could make of noise.
    pub fn are_clear(&self) -> bool {
        self.are_clear
    }

    /// How much each component resembles the one of the same number in state 0: the cosine between
    /// what they add to the standardised columns. It has a row for each state.
    pub fn resemblance(&self) -> Matrix {
        let first = &self.separations[0];
        let all = Vec::from_iter(self.separations.iter().map(|model| patterns(model, first)));
        Matrix::from_fn(all.len(), first.components(), |k, u| {
            dot(all[0].row(u), all[k].row(u)).min(1.0)
        })
    }

    fn white(&self, x: Samples<'_>, lengths: &[usize]) -> Result<Matrix, TcaError> {
        x.check_width(self.mean.len())?;
        check_lengths(x, lengths)?;
        Ok(map_rows(x, &self.mean, &self.whitening))
    }

    fn evidence(&self, x: Samples<'_>, lengths: &[usize]) -> Result<Matrix, TcaError> {
        Ok(self.segmentation.evidence(&self.white(x, lengths)?))
    }

    /// The likeliest state of each row. Neighbours in a recording repeat each other, so here and in
    /// the states' probabilities, as many rows as the signals remember count as one.
    pub fn likeliest_path(
        &self,
        x: Samples<'_>,
        lengths: &[usize],
    ) -> Result<Vec<usize>, TcaError> {
        Ok(self.segmentation.chain.likeliest_path(&self.evidence(x, lengths)?, lengths))
    }

    /// Each state's probability at each row, given that row and those before it.
    pub fn filter(&self, x: Samples<'_>, lengths: &[usize]) -> Result<Matrix, TcaError> {
        Ok(self.segmentation.chain.filter(&self.evidence(x, lengths)?, lengths).0)
    }

    /// Each state's probability at each row, given the whole segment.
    pub fn smooth(&self, x: Samples<'_>, lengths: &[usize]) -> Result<Matrix, TcaError> {
        Ok(self.segmentation.chain.smooth(&self.evidence(x, lengths)?, lengths))
    }

    /// The log density of each row, given those before it. With fewer components than columns, it
    /// compares only models of the same subspace.
    pub fn log_density(&self, x: Samples<'_>, lengths: &[usize]) -> Result<Vec<f64>, TcaError> {
        let of_states = self.segmentation.log_densities(&self.white(x, lengths)?);
        let logs = self.segmentation.chain.filter(&of_states, lengths).1;
        Ok(logs.into_iter().map(|log| log - self.log_volume).collect())
    }

    /// Each row of `x`, as `job` makes it with the number of its state on the `path`.
    fn by_state(
        &self,
        x: Samples<'_>,
        path: &[usize],
        width: usize,
        job: impl Fn(usize, Samples<'_>) -> Result<Matrix, TcaError>,
    ) -> Result<Matrix, TcaError> {
        if path.len() != x.rows() || path.iter().any(|&state| state >= self.separations.len()) {
            return Err(TcaError::Option("the path needs one of the model's states for each row"));
        }
        x.check_finite()?;
        let mut all = Matrix::zeros(x.rows(), width);
        for state in (0..self.separations.len()).filter(|state| path.contains(state)) {
            let rows = rows_in(path, state);
            let own = Matrix::from_fn(rows.len(), x.columns(), |i, j| x.get(rows[i], j));
            let made = job(state, own.samples())?;
            rows.iter()
                .enumerate()
                .for_each(|(i, &row)| all.row_mut(row).copy_from_slice(made.row(i)));
        }
        Ok(all)
    }

    /// The components of each row of `x`, by the separation of its state on the `path`.
    pub fn transform(&self, x: Samples<'_>, path: &[usize]) -> Result<Matrix, TcaError> {
        let width = self.separations[0].components();
        self.by_state(x, path, width, |state, x| self.separations[state].transform(x))
    }

    /// `x` less some components of each row's state on the `path`. `components` has a list for each state.
    pub fn remove(
        &self,
        x: Samples<'_>,
        path: &[usize],
        components: &[Vec<usize>],
    ) -> Result<Matrix, TcaError> {
        if components.len() != self.separations.len() {
            return Err(TcaError::Option("give a list of components for each state"));
        }
        let remove =
            |state: usize, x: Samples<'_>| self.separations[state].remove(x, &components[state]);
        self.by_state(x, path, self.mean.len(), remove)
    }

    /// As [`Separation::likeness`], of the components along a `path`, in the groups of state 0.
    pub fn likeness(
        &self,
        x: Samples<'_>,
        path: &[usize],
        references: Samples<'_>,
    ) -> Result<Likeness, TcaError> {
        likeness_of(self.transform(x, path)?.samples(), &self.separations[0].members(), references)
    }
}
