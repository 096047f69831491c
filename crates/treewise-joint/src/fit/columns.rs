//! Graphs on the columns themselves.

use rand::RngExt;
use treewise_core::RunError;
use treewise_core::internal::SortByNumber;
use treewise_linalg::internal::{Isa, add_inner_products, map_indices};

use super::whole::Table;
use crate::column::{Column, spread_rows};
use crate::factor::Limits;
use crate::graph::{Node, nodes_of};
use crate::search::{Effort, Network, Sample};

/// The rows that choose the order, those that choose parents and experts, and those that are fitted.
const ORDER_ROWS: usize = 1500;
const SEARCH_ROWS: usize = 12_000;
const FITTED_ROWS: usize = 200_000;
/// The experts with which orders are compared.
const ORDER_EXPERTS: usize = 3;
/// The edges that are turned round on trial, and the most values that those trials may read in all.
const TRIALS_A_COLUMN: usize = 3;
const ORDER_WORK: usize = 2_400_000;

/// The mean square correlation of each two variables' features.
fn closeness(sample: &Sample) -> impl Fn(usize, usize) -> f64 {
    let (count, all) = (sample.features.count(), sample.features.all());
    let mut sums = vec![0.0; count * count];
    add_inner_products(Isa::best(), all, all, &mut sums);
    let covariance = move |a: usize, b: usize| sums[a * count + b] - sums[a] * sums[b] / sums[0];
    move |u, v| {
        let slots = &sample.layout.slots;
        let pairs = slots[u].values().flat_map(|a| slots[v].values().map(move |b| (a, b)));
        pairs
            .map(|(a, b)| covariance(a, b).powi(2) / (covariance(a, a) * covariance(b, b) + 1e-9))
            .sum::<f64>()
            .min(1.0)
    }
}

impl Table<'_> {
    /// The columns that are `given`, then the categories, then the numbers. Of those, the next is the one
    /// most closely tied to an earlier one. Any `start` but the first begins at random.
    fn first_order(&self, sample: &Sample, given: &[usize], start: usize) -> Vec<usize> {
        let (columns, closeness, mut rng) =
            (&self.learnt.columns, closeness(sample), self.effort.run.rng(start as u64));
        let mut left = Vec::from_iter((0..columns.len()).filter(|j| !given.contains(j)));
        let mut ties = Vec::from_iter((0..columns.len()).map(|j| match start {
            0 => {
                1e-3 * (0..columns.len()).map(|k| closeness(j, k)).sum::<f64>()
                    / columns.len() as f64
            }
            _ => rng.random::<f64>(),
        }));
        let has_experts = |j: usize| columns[j].numbers().is_some_and(|numbers| !numbers.is_list);
        let mut order = given.to_vec();
        while !left.is_empty() {
            let rank = |&at: &usize| ties[left[at]] + f64::from(!has_experts(left[at]));
            let next = left
                .remove((0..left.len()).max_by(|a, b| rank(a).total_cmp(&rank(b))).unwrap_or(0));
            left.iter()
                .filter(|_| start == 0)
                .for_each(|&j| ties[j] = ties[j].max(closeness(j, next)));
            order.push(next);
        }
        order
    }

    pub(super) fn sample(&self, most: usize, given: &[usize]) -> Sample {
        self.learnt.sample(
            self.filled.samples(),
            &spread_rows(self.filled.rows(), most),
            given,
            Vec::new(),
        )
    }

    /// A graph without edges, and the rows for a search of its order.
    pub(super) fn begin(&self, given: &[usize], start: usize) -> (Network, Sample) {
        let sample = self.sample(ORDER_ROWS, given);
        (Network::new(&sample, self.first_order(&sample, given, start), start as u64), sample)
    }

    /// A small graph in a good order, on the columns that are not `given`.
    pub(super) fn ordered(&self, given: &[usize], start: usize) -> Network {
        let (mut network, sample) = self.begin(given, start);
        let limits =
            Limits { tolerance: 10.0 * self.effort.limits.tolerance, ..self.effort.limits };
        let quick = Effort { most_experts: ORDER_EXPERTS, rounds: 1, limits, ..self.effort };
        network.improve(&sample, quick);
        let trials = (TRIALS_A_COLUMN * self.learnt.columns.len())
            .min(ORDER_WORK / (self.learnt.columns.len() * sample.features.samples()));
        network.reverse_edges(&sample, quick, if start == 0 { trials } else { 0 });
        network
    }

    /// Gives a `network` all the parents and experts that its rows warrant.
    pub(super) fn grow(&self, network: &mut Network, given: &[usize]) {
        network.improve(&self.sample(SEARCH_ROWS, given), self.effort);
        if self.filled.rows() > SEARCH_ROWS {
            self.refit(network, given);
        }
    }

    /// Fits the factors of a `network` again, in the shapes that they have.
    pub(super) fn refit(&self, network: &mut Network, given: &[usize]) {
        network.improve(&self.sample(FITTED_ROWS, given), Effort { rounds: 0, ..self.effort });
    }

    /// The graphs to average, of which `first` is one. The briefest comes first.
    pub(super) fn with_others(
        &self,
        first: Network,
        given: &[usize],
        count: usize,
    ) -> Result<Vec<Network>, RunError> {
        let is_needed = self
            .learnt
            .columns
            .iter()
            .filter(|column| !matches!(column, Column::Constant(_)))
            .count()
            > given.len();
        let mut all = map_indices(if is_needed { count - 1 } else { 0 }, 1, |k| {
            let mut network = self.ordered(given, k + 1);
            self.grow(&mut network, given);
            network
        });
        all.insert(0, first);
        all.sort_rising(|entry| entry.length());
        self.effort.run.check().map(|()| all)
    }
}

/// The nodes of `network`, but for those of the columns that are `given`.
pub(super) fn graph_of(network: &Network, given: &[usize]) -> Vec<Node> {
    nodes_of(network, |variable| !given.contains(&variable))
}
