//! A Markov chain over a few states, and inference from each row's evidence for them.
//!
//! Evidence is a matrix of log densities, with a row for each step and a column for each state. Its
//! rows fall into segments of the given lengths, and the chain starts afresh in each.

use std::ops::Range;

use treewise_linalg::internal::dot;

use crate::Matrix;

/// The switches out of each state that are counted before any is seen.
const PRIOR_SWITCHES: f64 = 0.5;

/// No probability is zero.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Chain {
    pub(super) start: Vec<f64>,
    /// A row for each state that is left.
    pub(super) transitions: Matrix,
}

/// The rows of each segment that has any.
pub(super) fn spans(lengths: &[usize]) -> impl Iterator<Item = Range<usize>> {
    let span = |end: &mut usize, &length: &usize| {
        *end += length;
        Some(*end - length..*end)
    };
    lengths.iter().scan(0, span).filter(|span| !span.is_empty())
}

/// Scales `weights` to a sum of one, and returns the sum that they had.
fn to_shares(weights: &mut [f64]) -> f64 {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    total
}

/// The place of the first of the largest `values`.
pub(super) fn largest(values: &[f64]) -> usize {
    (1..values.len()).fold(0, |best, k| if values[k] > values[best] { k } else { best })
}

impl Chain {
    /// A chain that stays where it is with this probability, and otherwise favours no state.
    pub(super) fn sticky(states: usize, stay: f64) -> Self {
        let chance = |j, k| f64::from(j == k) * stay + (1.0 - stay) / states as f64;
        let transitions = Matrix::from_fn(states, states, chance);
        Self { start: vec![1.0 / states as f64; states], transitions }
    }

    /// The chain that suits a `path`. It starts in each state as often as the path is there.
    pub(super) fn of_path(path: &[usize], lengths: &[usize], states: usize) -> Self {
        let prior = |j, k| if j == k { 1.0 } else { PRIOR_SWITCHES / (states - 1) as f64 };
        let (mut start, mut transitions) =
            (vec![1.0; states], Matrix::from_fn(states, states, prior));
        path.iter().for_each(|&state| start[state] += 1.0);
        for step in spans(lengths).flat_map(|span| path[span].windows(2)) {
            transitions[(step[0], step[1])] += 1.0;
        }
        for weights in transitions.as_mut_slice().chunks_exact_mut(states).chain([&mut start[..]]) {
            to_shares(weights);
        }
        Self { start, transitions }
    }

    /// Each state's probability given the rows so far, and each row's log density given those before.
    pub(super) fn filter(&self, evidence: &Matrix, lengths: &[usize]) -> (Matrix, Vec<f64>) {
        let (mut posteriors, mut logs) = (evidence.clone(), Vec::with_capacity(evidence.rows()));
        let into = self.transitions.transpose();
        for span in spans(lengths) {
            let mut prior = self.start.clone();
            for i in span {
                let row = posteriors.row_mut(i);
                let top = row[largest(row)];
                row.iter_mut()
                    .zip(&prior)
                    .for_each(|(log, prior)| *log = prior * (*log - top).exp());
                logs.push(top + to_shares(row).ln());
                prior.iter_mut().enumerate().for_each(|(k, next)| *next = dot(into.row(k), row));
            }
        }
        (posteriors, logs)
    }

    /// Each state's probability given the whole segment.
    pub(super) fn smooth(&self, evidence: &Matrix, lengths: &[usize]) -> Matrix {
        let (mut posteriors, into) =
            (self.filter(evidence, lengths).0, self.transitions.transpose());
        let mut ratios = self.start.clone();
        for i in spans(lengths).flat_map(|span| (span.start..span.end - 1).rev()) {
            for (k, ratio) in ratios.iter_mut().enumerate() {
                *ratio = posteriors[(i + 1, k)] / dot(into.row(k), posteriors.row(i));
            }
            let shares = posteriors.row_mut(i).iter_mut().enumerate();
            shares.for_each(|(j, share)| *share *= dot(self.transitions.row(j), &ratios));
            to_shares(posteriors.row_mut(i));
        }
        posteriors
    }

    /// The likeliest state of all the rows together, by Viterbi's algorithm.
    pub(super) fn likeliest_path(&self, evidence: &Matrix, lengths: &[usize]) -> Vec<usize> {
        let (states, mut scores) = (self.start.len(), evidence.clone());
        let logs_into = Matrix::from_fn(states, states, |k, j| self.transitions[(j, k)].ln());
        // The best state to come from into state k, and the score that it brings.
        let source = |before: &[f64], k: usize| {
            let each = before.iter().zip(logs_into.row(k)).map(|(score, log)| score + log);
            each.enumerate()
                .fold((0, f64::MIN), |best, next| if next.1 > best.1 { next } else { best })
        };
        let mut path = vec![0; evidence.rows()];
        for span in spans(lengths) {
            (0..states).for_each(|k| scores[(span.start, k)] += self.start[k].ln());
            for (i, k) in span.clone().skip(1).flat_map(|i| (0..states).map(move |k| (i, k))) {
                scores[(i, k)] += source(scores.row(i - 1), k).1;
            }
            path[span.end - 1] = largest(scores.row(span.end - 1));
            for i in (span.start..span.end - 1).rev() {
                path[i] = source(scores.row(i), path[i + 1]).0;
            }
        }
        path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inference_agrees_with_a_sum_over_every_path() {
        const LENGTHS: [usize; 2] = [4, 3];
        let chain = Chain::of_path(&[0, 0, 1, 2, 2, 2, 0, 1], &[8], 3);
        let evidence =
            Matrix::from_fn(7, 3, |i, k| 2.0 * ((5 * i * i + 3 * k + i * k) as f64).sin());
        let path_of = |number: usize| Vec::from_iter((0..7).map(|i| number / 3_usize.pow(i) % 3));
        let weight_of = |path: &[usize]| {
            let chance = |i: usize| match i {
                0 | 4 => chain.start[path[i]],
                _ => chain.transitions[(path[i - 1], path[i])],
            };
            (0..7).map(|i| chance(i) * evidence[(i, path[i])].exp()).product::<f64>()
        };
        let weights = Vec::from_iter((0..3_usize.pow(7)).map(|number| weight_of(&path_of(number))));
        let total: f64 = weights.iter().sum();

        assert!(
            (chain.filter(&evidence, &LENGTHS).1.iter().sum::<f64>() - total.ln()).abs() < 1e-12
        );
        assert_eq!(chain.likeliest_path(&evidence, &LENGTHS), path_of(largest(&weights)));
        let smoothed = chain.smooth(&evidence, &LENGTHS);
        for (i, k) in (0..7).flat_map(|i| (0..3).map(move |k| (i, k))) {
            let through = weights.iter().enumerate().filter(|(number, _)| path_of(*number)[i] == k);
            let share = through.map(|(_, weight)| weight).sum::<f64>() / total;
            assert!((smoothed[(i, k)] - share).abs() < 1e-12);
        }
    }
}
