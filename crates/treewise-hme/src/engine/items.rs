//! The E-step of a latent class model, whose targets are all classes that depend on no input.
//!
//! A row's answers to a group of items make one byte, its pattern. One look-up then gives the log
//! probability of all those answers under four experts, and one addition counts them.

use std::ops::Range;

use treewise_linalg::dispatch;
use treewise_linalg::internal::{STRIP, ordered_sum, strip_dot};

use crate::base::blocks::{Rows, byte, for_rows};
use crate::base::layout::PATTERNS;
use crate::base::probability::logarithms;
use crate::data::scaling::Scaling;
use crate::engine::problem::{Problem, Statistics, TASK};
use crate::engine::sweep::Sweep;
use crate::engine::tree::Tree;

/// The experts that share a table.
const LANES: usize = 4;
/// The most tables that a task holds, which fill 8 MiB.
const MOST_TABLES: usize = 1024;

/// A number for each of some experts, at each pattern of one group or in each row of a block.
type Table<const N: usize> = [[f64; LANES]; N];

/// For each group of items, the number of classes of each.
pub(crate) struct Items(Vec<Vec<usize>>);

#[inline(always)]
fn add(sums: &mut [f64; LANES], terms: [f64; LANES]) {
    *sums = std::array::from_fn(|lane| sums[lane] + terms[lane]);
}

impl Items {
    pub(crate) fn new(scaling: &Scaling) -> Option<Self> {
        let classes = |group: Range<usize>| group.map(|j| scaling.classes_of(j)).collect();
        let groups: Vec<_> = scaling.item_groups().into_iter().map(classes).collect();
        (!groups.is_empty() && scaling.kinds.expert_units().is_none()).then_some(Self(groups))
    }

    /// There is a table for each group under the first four experts, then under the next four.
    fn table_count(&self, tree: &Tree) -> usize {
        tree.experts().count().div_ceil(LANES) * self.0.len()
    }

    pub(crate) fn has_room_for(&self, tree: &Tree) -> bool {
        self.table_count(tree) <= MOST_TABLES
    }

    /// The log probability of each pattern.
    fn log_probabilities(&self, tree: &Tree) -> Vec<Table<PATTERNS>> {
        let mut tables = vec![[[0.0; LANES]; PATTERNS]; self.table_count(tree)];
        for (k, at) in tree.experts().enumerate() {
            let (lane, mut rest) = (k % LANES, &tree.0[at].parameters[..]);
            for (group, table) in self.0.iter().zip(&mut tables[k / LANES * self.0.len()..]) {
                let mut stride = 1;
                for &classes in group {
                    let log_odds;
                    (log_odds, rest) = rest.split_at(classes - 1);
                    for (digit, log) in (1..).zip(logarithms(log_odds)) {
                        for lower in 0..stride {
                            table[digit * stride + lower][lane] = table[lower][lane] + log;
                        }
                    }
                    stride *= classes + 1;
                }
            }
        }
        tables
    }

    /// Turns the weight of each pattern, in one `lane` of its `tables`, into that expert's
    /// statistics: its weight, and then that of each item and of each of the item's classes.
    fn count_answers(&self, tables: &mut [Table<PATTERNS>], lane: usize, statistics: &mut [f64]) {
        let mut end = statistics.len();
        for (group, table) in self.0.iter().zip(&mut *tables).rev() {
            let mut stride: usize = group.iter().map(|classes| classes + 1).product();
            for &classes in group.iter().rev() {
                (stride, end) = (stride / (classes + 1), end - classes - 1);
                for digit in 1..=classes {
                    let mut count = 0.0;
                    for lower in 0..stride {
                        let weight = table[digit * stride + lower][lane];
                        count += weight;
                        table[lower][lane] += weight;
                    }
                    statistics[end] += count;
                    statistics[end + digit] = count;
                }
            }
        }
        statistics[0] = tables[0][0][lane];
    }
}

/// The sum of each group's entry for each row.
fn look_up(
    rows: Rows<'_>,
    patterns: &[[u8; STRIP]],
    tables: &[Table<PATTERNS>],
    out: &mut Table<STRIP>,
) {
    let out = &mut out[..rows.length()];
    out.fill([0.0; LANES]);
    for (patterns, table) in patterns.iter().zip(tables) {
        dispatch!(rows.isa, _simd => {
            for (sums, &pattern) in out.iter_mut().zip(patterns) {
                add(sums, table[usize::from(pattern)]);
            }
        });
    }
}

/// Adds each row's `weights` to its entry in each group.
fn tally(
    rows: Rows<'_>,
    patterns: &[[u8; STRIP]],
    weights: &Table<STRIP>,
    tables: &mut [Table<PATTERNS>],
) {
    for (patterns, table) in patterns.iter().zip(tables) {
        dispatch!(rows.isa, _simd => {
            for (&weights, &pattern) in weights[..rows.count].iter().zip(patterns) {
                add(&mut table[usize::from(pattern)], weights);
            }
        });
    }
}

impl Problem<'_> {
    pub(super) fn item_pass(&self, items: &Items, tree: &Tree) -> Statistics {
        let (logs, experts) = (items.log_probabilities(tree), Vec::from_iter(tree.experts()));
        let (groups, places) = (items.0.len(), Statistics::places(self.nodes, tree));
        let part = |blocks: Range<usize>| {
            let mut sums = Statistics::zeros(self.nodes, tree);
            let mut counts = vec![[[0.0; LANES]; PATTERNS]; logs.len()];
            let mut of_rows = vec![[[0.0; LANES]; STRIP]; logs.len() / groups];
            let mut patterns = vec![[0; STRIP]; groups];
            Sweep::with(|sweep| {
                for block in blocks {
                    let (rows, given) = (self.data.block(block), self.weights.fitted(block));
                    let columns = &rows.strips[self.nodes.layout.patterns.clone()];
                    for (bytes, column) in patterns.iter_mut().zip(columns) {
                        for_rows!(i in rows => bytes[i] = byte(column[i]));
                    }
                    for (tables, out) in logs.chunks_exact(groups).zip(&mut of_rows) {
                        look_up(rows, &patterns, tables, out);
                    }
                    sweep.descend(self.nodes, tree, rows, 0.0);
                    let mut each = *sweep.ascend_from(tree, rows, |at, _, memo| {
                        let k = experts.partition_point(|&expert| expert < at);
                        let logs = of_rows[k / LANES].iter().map(|logs| logs[k % LANES]);
                        memo[0][..rows.length()]
                            .iter_mut()
                            .zip(logs)
                            .for_each(|(out, log)| *out = log);
                    });
                    let mut weights = *given;
                    self.data.integrate(block, &mut each, &mut weights);
                    sweep.credit(tree, rows, &weights);
                    sweep.accumulate(self.nodes, tree, rows, false, &mut sums.values);
                    let total = |weights| strip_dot(rows.isa, &each, weights, rows.length());
                    sums.log_likelihood += total(given);
                    sums.held_out += total(self.weights.held_out(block));
                    for (k, &at) in experts.iter().enumerate() {
                        let pairs = of_rows[k / LANES].iter_mut().zip(sweep.weights(at));
                        pairs.for_each(|(out, &weight)| out[k % LANES] = weight);
                    }
                    for (tables, weights) in counts.chunks_exact_mut(groups).zip(&of_rows) {
                        tally(rows, &patterns, weights, tables);
                    }
                }
            });
            for (k, &at) in experts.iter().enumerate() {
                let tables = &mut counts[k / LANES * groups..][..groups];
                items.count_answers(tables, k % LANES, &mut sums.values[places[at].clone()]);
            }
            sums
        };
        // Each task clears and sums its tables, which longer tasks repay.
        ordered_sum(self.data.block_count(), 4 * TASK, part, Statistics::merge)
    }
}
