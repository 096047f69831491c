//! Sequences whose rows have weights.
//!
//! A sequence counts as many times as its heaviest row. A lighter row's density is raised to the
//! power of its share of that weight, so a row without weight is one whose target is missing.

use std::collections::BTreeMap;
use std::ops::Range;

use treewise_linalg::internal::ordered_sum;

use crate::base::blocks::{Blocks, Weights};
use crate::data::observations::Observations;
use crate::engine::problem::{EStep, Problem, Statistics};
use crate::engine::tree::Tree;
use crate::sequences::inference::Sequences;

/// The sequences that have one weight.
struct Group {
    weight: f64,
    data: Blocks,
    powers: Weights,
    sequences: Sequences,
}

/// All the rows of a fit, in such groups.
pub(crate) struct WeightedSequences(Vec<Group>);

impl WeightedSequences {
    /// The groups of some `sequences`, whose rows are `data` and, once standardised, `blocks`.
    pub(crate) fn new(sequences: &Sequences, data: &Observations<'_>, blocks: &Blocks) -> Self {
        let (mut members, mut first) = (BTreeMap::<u64, Vec<usize>>::new(), 0);
        for sequence in sequences.starts.chunk_by(|_, &starts| !starts) {
            let rows = first..first + sequence.len();
            let weight = rows.clone().map(|row| data.weight(row)).fold(0.0, f64::max);
            first = rows.end;
            if weight > 0.0 {
                members.entry(weight.to_bits()).or_default().extend(rows);
            }
        }
        let group = |(bits, rows): (u64, Vec<usize>)| {
            let (weight, starts) =
                (f64::from_bits(bits), rows.iter().map(|&row| sequences.starts[row]));
            Group {
                weight,
                data: blocks.select_steps(&rows),
                powers: Weights::from_fn(rows.len(), |i| data.weight(rows[i]) / weight),
                sequences: Sequences { starts: starts.collect(), ..*sequences },
            }
        };
        Self(members.into_iter().map(group).collect())
    }

    pub(crate) fn entropy(&self, problem: Problem<'_>, tree: &Tree) -> f64 {
        self.0
            .iter()
            .map(|group| group.weight * group.sequences.entropy(group.problem(problem), tree))
            .sum()
    }
}

impl Group {
    fn problem<'a>(&'a self, whole: Problem<'a>) -> Problem<'a> {
        Problem::new(whole.nodes, &self.data, &self.powers)
    }
}

impl EStep for WeightedSequences {
    fn statistics(&self, problem: Problem<'_>, tree: &Tree) -> Statistics {
        let part = |groups: Range<usize>| {
            let mut sums = Statistics::zeros(problem.nodes, tree);
            for group in &self.0[groups] {
                let mut more = group.sequences.pass(group.problem(problem), tree);
                more.discount(group.weight);
                sums.merge(more);
            }
            sums
        };
        ordered_sum(self.0.len(), 1, part, Statistics::merge)
    }
}
