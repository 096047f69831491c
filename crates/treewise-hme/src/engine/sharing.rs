//! Parameters that all the experts of a tree have in common.
//!
//! Each expert keeps its own copy, and every step keeps the copies equal. An M-step is one Newton
//! step in all the experts' coefficients together, and then one in their other parameters.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, add_scaled, dot};

use crate::data::scaling::Scaling;
use crate::engine::node_set::Nodes;
use crate::engine::tree::{Tree, Vertex};
use crate::nodes::traits::{Expert, Update};

/// Damping holds the step in a coefficient to about this, where the curvature vanishes.
const LONGEST_STEP: f64 = 4.0;

/// The places of the shared ones among an expert's parameters.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sharing {
    slopes: Vec<usize>,
    noise: Vec<usize>,
    zero_gate: Vec<usize>,
}

/// One expert's equations for a step, after its own coefficients are solved for.
struct Reduced {
    /// The step in its own coefficients if the shared ones stay, and its fall for each of those.
    step: Vec<f64>,
    responses: Vec<Vec<f64>>,
}

impl Sharing {
    pub(crate) fn new(scaling: &Scaling, expert: &dyn Expert) -> Self {
        let (structure, width) = (&scaling.structure, 1 + scaling.expert_inputs.len());
        let is_shared = |at: &usize| {
            (at % width)
                .checked_sub(1)
                .is_some_and(|k| structure.shared_inputs.contains(&scaling.expert_inputs[k]))
        };
        // A network's step is not split into that of its coefficients and that of the rest.
        let zero_gate = expert.zero_gate().filter(|_| scaling.kinds.expert_units().is_none());
        Self {
            slopes: (0..expert.outputs() * width).filter(is_shared).collect(),
            noise: if structure.shares_noise { expert.noise_places() } else { Vec::new() },
            zero_gate: zero_gate.map_or(Vec::new(), |gate| gate.places.clone().collect()),
        }
    }

    fn places(&self) -> impl Iterator<Item = usize> + Clone + '_ {
        self.slopes.iter().chain(&self.noise).chain(&self.zero_gate).copied()
    }

    pub(crate) fn count(&self) -> usize {
        self.places().count()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.count() == 0
    }

    /// Gives each expert a gate of zeros of its own, unless other parameters are shared too.
    /// Returns what was shared before.
    pub(crate) fn release_zero_gate(&mut self) -> Self {
        let is_alone = self.count() == self.zero_gate.len();
        if is_alone { std::mem::take(self) } else { self.clone() }
    }

    /// Replaces copies that differ by their mean.
    pub(crate) fn tie(&self, tree: &mut Tree) {
        for at in self.places() {
            let values = || tree.experts().map(|expert| tree.0[expert].parameters[at]);
            if values().zip(values().skip(1)).any(|(a, b)| a != b) {
                let mean = values().sum::<f64>() / values().count() as f64;
                tree.0
                    .iter_mut()
                    .filter(|vertex| vertex.is_expert())
                    .for_each(|expert| expert.parameters[at] = mean);
            }
        }
    }

    /// For each of the tree's parameters in turn, its number among those that are free.
    pub(crate) fn numbers(&self, tree: &Tree) -> Vec<usize> {
        let (mut all, mut count, mut first_expert) = (Vec::<usize>::new(), 0, None);
        for vertex in &tree.0 {
            let (first, copied) = (all.len(), first_expert.filter(|_| vertex.is_expert()));
            for at in 0..vertex.parameters.len() {
                let original = copied.filter(|_| self.places().any(|shared| shared == at));
                all.push(original.map_or(count, |first: usize| all[first + at]));
                count += usize::from(original.is_none());
            }
            first_expert = first_expert.or(vertex.is_expert().then_some(first));
        }
        all
    }

    /// Newton's step in the coefficients of all the `experts`, with each one's own eliminated.
    fn step_coefficients(&self, nodes: &Nodes, experts: &mut [(&mut Vertex, &[f64])]) {
        let (size, width, count) =
            (nodes.coefficient_count(), nodes.layout.expert.len(), self.slopes.len());
        let free: Vec<usize> = (0..size).filter(|at| !self.slopes.contains(at)).collect();
        let (mut common, mut common_step, mut all) =
            (Matrix::zeros(count, count), vec![0.0; count], Vec::new());
        for (Vertex { parameters, prior, .. }, sums) in experts.iter() {
            let gradient = nodes.expert.gradient(sums, prior, parameters);
            let Some(mut curvature) = nodes.expert.curvature(sums, parameters) else { return };
            (0..size).for_each(|at| curvature[(at, at)] += prior.ridge[at % width]);
            free.iter().for_each(|&at| curvature[(at, at)] += gradient[at].abs() / LONGEST_STEP);
            let entry = |a: usize, b: usize| curvature[(a.max(b), a.min(b))];
            let factor = Semidefinite::new(Matrix::from_fn(free.len(), free.len(), |a, b| {
                entry(free[a], free[b])
            }));
            let solved = |mut values: Vec<f64>| {
                factor.solve(&mut values);
                values
            };
            let crosses: Vec<Vec<f64>> = self
                .slopes
                .iter()
                .map(|&shared| free.iter().map(|&at| entry(shared, at)).collect())
                .collect();
            let step = solved(free.iter().map(|&at| gradient[at]).collect());
            let responses: Vec<_> = crosses.iter().cloned().map(solved).collect();
            for (a, cross) in crosses.iter().enumerate() {
                common_step[a] += gradient[self.slopes[a]] - dot(cross, &step);
                (0..=a).for_each(|b| {
                    common[(a, b)] +=
                        entry(self.slopes[a], self.slopes[b]) - dot(cross, &responses[b])
                });
            }
            all.push(Reduced { step, responses });
        }
        (0..count).for_each(|a| common[(a, a)] += common_step[a].abs() / LONGEST_STEP);
        Semidefinite::new(common).solve(&mut common_step);
        for ((expert, _), Reduced { mut step, responses }) in experts.iter_mut().zip(all) {
            responses
                .iter()
                .zip(&common_step)
                .for_each(|(response, change)| add_scaled(&mut step, -change, response));
            let changes = free.iter().zip(&step).chain(self.slopes.iter().zip(&common_step));
            changes.for_each(|(&at, change)| expert.parameters[at] += change);
        }
    }

    /// The M-step of the experts of `tree`, from each node's `statistics`.
    pub(crate) fn update(&self, nodes: &Nodes, tree: &mut Tree, statistics: &[&[f64]]) {
        let all = tree.0.iter_mut().zip(statistics.iter().copied());
        let mut experts: Vec<_> = all.filter(|(vertex, _)| vertex.is_expert()).collect();
        let before: Vec<Vec<f64>> =
            experts.iter().map(|(expert, _)| expert.parameters.clone()).collect();
        self.step_coefficients(nodes, &mut experts);
        let carried = experts.iter().zip(&before).map(|((expert, sums), before)| {
            let mut sums = sums.to_vec();
            nodes.expert.carry(&mut sums, before, &expert.parameters);
            sums
        });
        let carried: Vec<Vec<f64>> = carried.collect();
        let updates = experts.iter_mut().zip(&carried).map(
            |((Vertex { parameters, prior, .. }, _), statistics)| Update {
                statistics,
                prior,
                parameters,
            },
        );
        nodes.expert.update_noise(&mut updates.collect::<Vec<_>>(), !self.noise.is_empty());
    }
}
