//! From the coupling of pairs to groups, and to how sure each group is.

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_linalg::internal::{add_scaled, map_indices, pairs};

use super::{in_order, members_of};
use crate::Matrix;

/// Deviations of chance that the coupling of two groups must pass.
const MARGIN: f64 = 2.5;
/// The share of the coupling within a group that any further members must have with it. Less is
/// only a leak from one source into another, such as from a mother's heart into a foetus's.
const LEAST_SHARE: f64 = 1.0 / 3.0;
const RESAMPLES: usize = 40;
/// Keeps the resamples apart from other random streams.
const FIRST_TASK: u64 = 1 << 59;

/// How strongly each two components of one tree belong together, in nats.
pub(crate) struct Coupling {
    /// Each component's tree in the forest. No group spans two.
    pub(super) trees: Vec<usize>,
    /// Estimates from separate parts of the data. The coupling is their mean.
    pub(super) estimates: Vec<Matrix>,
    /// The least coupling that counts.
    pub(super) least: f64,
    /// The deviation of one pair's coupling by chance.
    pub(super) chance: f64,
    /// Whether nothing suggests that the forest's edges are anything but coupling. Its trees are then
    /// the groups, since the contrast sees more than these estimates do.
    pub(crate) is_exact: bool,
}

/// A group as it grows.
struct Cluster {
    members: Vec<usize>,
    /// The total coupling of its pairs.
    within: f64,
}

impl Cluster {
    fn cohesion(&self) -> f64 {
        let size = self.members.len();
        self.within / (size * (size - 1) / 2).max(1) as f64
    }
}

impl Coupling {
    /// The mean of the estimates that are `drawn`.
    fn mean(&self, drawn: impl Iterator<Item = usize>) -> Matrix {
        let (size, share) = (self.trees.len(), 1.0 / self.estimates.len() as f64);
        let mut mean = Matrix::zeros(size, size);
        drawn.for_each(|k| add_scaled(mean.as_mut_slice(), share, self.estimates[k].as_slice()));
        mean
    }

    /// Average linkage within each tree, for as long as some two groups are coupled enough.
    /// `totals` starts as the coupling, and becomes its sums between groups.
    fn link(&self, mut totals: Matrix, least_share: f64) -> Vec<usize> {
        let mut labels = vec![0; self.trees.len()];
        for tree in members_of(&self.trees) {
            let mut clusters: Vec<Cluster> =
                tree.iter().map(|&u| Cluster { members: vec![u], within: 0.0 }).collect();
            loop {
                let merit = |(a, b): (usize, usize)| {
                    let (first, second) = (&clusters[a], &clusters[b]);
                    let count = (first.members.len() * second.members.len()) as f64;
                    let mean = totals[(first.members[0], second.members[0])] / count;
                    let is_enough = mean > self.least
                        && mean * count.sqrt() > MARGIN * self.chance
                        && mean > least_share * first.cohesion().max(second.cohesion());
                    is_enough.then_some((a, b, mean))
                };
                let best =
                    pairs(clusters.len()).filter_map(merit).max_by(|x, y| x.2.total_cmp(&y.2));
                let Some((a, b, _)) = best else { break };
                let gone = clusters.remove(b);
                let (u, v) = (clusters[a].members[0], gone.members[0]);
                clusters[a].within += gone.within + totals[(u, v)];
                clusters[a].members.extend(gone.members);
                for &other in &tree {
                    totals[(u, other)] += totals[(v, other)];
                    totals[(other, u)] = totals[(u, other)];
                }
            }
            for Cluster { members, .. } in clusters {
                members.iter().for_each(|&u| labels[u] = members[0]);
            }
        }
        in_order(&labels)
    }

    /// Each component's group.
    pub(crate) fn groups(&self) -> Vec<usize> {
        if self.is_exact {
            return self.trees.clone();
        }
        self.link(self.mean(0..self.estimates.len()), LEAST_SHARE)
    }

    /// For each of the `groups`: its mean overlap (Jaccard's index) with the most similar group when
    /// the parts of the data are resampled (Hennig 2007).
    pub(crate) fn confidence(&self, groups: &[usize]) -> Vec<f64> {
        let (members, parts) = (members_of(groups), self.estimates.len());
        let overlaps = |resample: usize| {
            let mut rng = random_stream(0, FIRST_TASK + resample as u64);
            let coupling = self.mean((0..parts).map(|_| rng.random_range(0..parts)));
            let labels = self.link(coupling, if self.is_exact { 0.0 } else { LEAST_SHARE });
            let others = members_of(&labels);
            let best = |group: &Vec<usize>| {
                let overlap = |&u: &usize| {
                    let shared = group.iter().filter(|&&v| labels[v] == labels[u]).count();
                    shared as f64 / (group.len() + others[labels[u]].len() - shared) as f64
                };
                group.iter().map(overlap).fold(0.0, f64::max)
            };
            members.iter().map(best).collect::<Vec<_>>()
        };
        if members_of(&self.trees).len() == groups.len() {
            return vec![1.0; members.len()];
        }
        let all = map_indices(RESAMPLES, 1, overlaps);
        (0..members.len())
            .map(|g| all.iter().map(|one| one[g]).sum::<f64>() / RESAMPLES as f64)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn coupling(ties: &[(usize, usize, [f64; 2])]) -> Coupling {
        let estimate = |part: usize| {
            let mut matrix = Matrix::zeros(6, 6);
            ties.iter()
                .for_each(|&(u, v, tie)| (matrix[(u, v)], matrix[(v, u)]) = (tie[part], tie[part]));
            matrix
        };
        let (trees, estimates) = (vec![0, 0, 0, 0, 0, 1], vec![estimate(0), estimate(1)]);
        Coupling { trees, estimates, least: 0.005, chance: 0.001, is_exact: false }
    }

    #[test]
    fn a_leak_joins_no_two_sources_and_no_group_spans_two_trees() {
        let mother = [(0, 1, [0.2; 2]), (0, 2, [0.1; 2]), (1, 2, [0.1; 2])];
        let rest = [(2, 3, [0.07; 2]), (3, 4, [0.02; 2]), (4, 5, [0.5; 2])];
        let coupling = coupling(&[mother, rest].concat());
        assert_eq!(coupling.groups(), [0, 0, 0, 1, 1, 2]);
        assert_eq!(coupling.confidence(&coupling.groups()), [1.0; 3]);
    }

    #[test]
    fn a_group_that_half_the_data_denies_is_less_sure() {
        // A quarter of the resamples draw the second part twice, and then half of the group is found.
        let coupling = coupling(&[(0, 1, [0.04, 0.0])]);
        let confidence = coupling.confidence(&coupling.groups());
        assert!(
            (confidence[0] - 0.875).abs() < 0.08 && confidence[1..] == [1.0; 4],
            "{confidence:?}"
        );
    }
}
