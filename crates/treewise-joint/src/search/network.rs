//! The factors of all the variables, and the search over the variables' order.

use std::collections::HashSet;

use treewise_linalg::internal::{Signals, map_indices};

use super::node::{Effort, NodeSearch};
use crate::factor::{Estimate, Head, Layout, Rows, shared_scale};

/// What one factor describes: a variable's class, or its number.
#[derive(Clone)]
pub(crate) struct Target {
    /// The head without parents.
    pub(crate) head: Head,
    /// A value for each row, or NaN where the factor does not apply.
    pub(crate) values: Vec<f32>,
}

/// The rows that a network is fitted to.
pub(crate) struct Sample {
    pub(crate) layout: Layout,
    pub(crate) features: Signals,
    /// The targets of each variable. One without any is only a parent.
    pub(crate) targets: Vec<Vec<Target>>,
    /// How much each row counts.
    pub(crate) weight: f32,
}

impl Sample {
    /// The rows of one `target`, whose variable comes after those that are `allowed`.
    pub(crate) fn rows(&self, target: &Target, allowed: &[usize]) -> Rows<'_> {
        let numbers = allowed.iter().map(|&v| self.layout.slots[v]).filter(|slot| slot.is_number);
        let (mut shared, count) = (vec![0.0; target.values.len()], numbers.clone().count());
        for slot in numbers {
            shared.iter_mut().zip(self.features.get(slot.first)).for_each(|(sum, u)| *sum += u * u);
        }
        shared.iter_mut().for_each(|sum| *sum = shared_scale(f64::from(*sum), count) as f32);
        let rows = Vec::from_iter((0..shared.len()).filter(|&i| !target.values[i].is_nan()));
        Rows::new(&self.layout, &self.features, [&target.values, &shared], &rows, self.weight)
    }

    fn plain(&self, variable: usize) -> Vec<Estimate> {
        self.targets[variable].iter().map(|target| Estimate::plain(target.head)).collect()
    }
}

/// A graph on the variables, with its factors.
#[derive(Clone)]
pub(crate) struct Network {
    /// Parents come before their children.
    pub(crate) order: Vec<usize>,
    /// The factors of each variable.
    pub(crate) nodes: Vec<Vec<Estimate>>,
    /// Counts the searches, so that each has a random stream of its own.
    searches: u64,
    /// The edges whose reversal was tried, with the parents that their ends then had.
    tried: HashSet<[(usize, Vec<usize>); 2]>,
}

fn length_of(node: &[Estimate]) -> f64 {
    node.iter().map(|estimate| estimate.length).sum()
}

impl Network {
    /// The variables in this `order`, without edges. Different `streams` make different choices.
    pub(crate) fn new(sample: &Sample, order: Vec<usize>, stream: u64) -> Self {
        let nodes = (0..order.len()).map(|variable| sample.plain(variable)).collect();
        Self { order, nodes, searches: stream << 20, tried: HashSet::new() }
    }

    /// The nats that describe the factors and the rows.
    pub(crate) fn length(&self) -> f64 {
        self.nodes.iter().map(|node| length_of(node)).sum()
    }

    /// The nats that describe the factors.
    pub(crate) fn cost(&self) -> f64 {
        self.nodes.iter().flatten().map(|estimate| estimate.cost).sum()
    }

    pub(crate) fn parents(&self, layout: &Layout, variable: usize) -> Vec<usize> {
        let each = self.nodes[variable].iter().flat_map(|estimate| estimate.factor.parents(layout));
        let mut parents = Vec::from_iter(each);
        parents.sort_unstable();
        parents.dedup();
        parents
    }

    /// The factors of the variable at `place` in `order`, from their `starts`. With no rounds of effort
    /// they keep their shapes.
    fn searched(
        &self,
        sample: &Sample,
        order: &[usize],
        place: usize,
        starts: &[Estimate],
        effort: Effort<'_>,
    ) -> Vec<Estimate> {
        let (variable, allowed) = (order[place], &order[..place]);
        let mut rng = effort.run.rng(self.searches << 16 | variable as u64);
        let of_target = |(target, start): (&Target, &Estimate)| {
            NodeSearch { rows: &sample.rows(target, allowed), allowed, effort }
                .improve(start, &mut rng)
        };
        sample.targets[variable].iter().zip(starts).map(of_target).collect()
    }

    /// Improves every variable's factors, in the present order.
    pub(crate) fn improve(&mut self, sample: &Sample, effort: Effort<'_>) {
        self.searches += 1;
        // The last variables have the most parents, so they go first.
        let count = self.order.len();
        let found = map_indices(count, 1, |k| {
            let place = count - 1 - k;
            effort.run.tick("choosing parents", k, 0.0).ok();
            self.searched(sample, &self.order, place, &self.nodes[self.order[place]], effort)
        });
        self.order
            .iter()
            .rev()
            .zip(found)
            .for_each(|(&variable, node)| self.nodes[variable] = node);
    }

    /// The order in which `child` comes before `parent`, if no other path leads from one to the other.
    fn reversed(&self, layout: &Layout, parent: usize, child: usize) -> Option<Vec<usize>> {
        let place = |variable| self.order.iter().position(|&other| other == variable);
        let (first, last) = (place(parent)?, place(child)?);
        let (mut before, mut after) = (Vec::new(), vec![parent]);
        for &variable in self.order.get(first + 1..last)? {
            let descends = self.parents(layout, variable).iter().any(|v| after.contains(v));
            if descends { &mut after } else { &mut before }.push(variable);
        }
        let is_free = !self.parents(layout, child).iter().any(|v| after[1..].contains(v));
        is_free.then(|| {
            [&self.order[..first], &before, &[child], &after, &self.order[last + 1..]].concat()
        })
    }

    /// Reverses each edge whose ends are then described more briefly, in at most so many `trials`.
    /// Returns the trials that are left, or none once no edge is untried.
    pub(crate) fn reverse_edges(
        &mut self,
        sample: &Sample,
        effort: Effort<'_>,
        mut trials: usize,
    ) -> usize {
        let layout = &sample.layout;
        let mut is_new = true;
        while std::mem::take(&mut is_new) {
            for child in self.order.clone() {
                for parent in self.parents(layout, child) {
                    if trials == 0 || effort.run.tick("ordering", trials, self.length()).is_err() {
                        return 0;
                    }
                    let ends = [parent, child].map(|end| (end, self.parents(layout, end)));
                    let is_edge = ends[1].1.contains(&parent) && !sample.targets[parent].is_empty();
                    let Some(order) = self.reversed(layout, parent, child).filter(|_| is_edge)
                    else {
                        continue;
                    };
                    if self.tried.insert(ends) {
                        is_new |= self.try_order(sample, order, [parent, child], effort);
                        trials -= 1;
                    }
                }
            }
        }
        trials
    }

    /// Takes the `order` if it describes the two `ends` more briefly.
    fn try_order(
        &mut self,
        sample: &Sample,
        order: Vec<usize>,
        ends: [usize; 2],
        effort: Effort<'_>,
    ) -> bool {
        self.searches += 1;
        let found = map_indices(2, 1, |k| {
            let place = order.iter().position(|&variable| variable == ends[k]).unwrap_or(0);
            self.searched(sample, &order, place, &sample.plain(ends[k]), effort)
        });
        let before: f64 = ends.iter().map(|&end| length_of(&self.nodes[end])).sum();
        let is_better = found.iter().map(|node| length_of(node)).sum::<f64>() < before - 1.0;
        if is_better {
            ends.into_iter().zip(found).for_each(|(end, node)| self.nodes[end] = node);
            self.order = order;
            self.tried
                .insert([ends[1], ends[0]].map(|end| (end, self.parents(&sample.layout, end))));
        }
        is_better
    }
}
