//! The gaps of one row given the rest, by sequential importance sampling along the graph.
//!
//! Each particle draws a gap from its factor, and is weighted by the density of each known value.

use rand::RngExt;
use treewise_core::internal::{Rng, SortByNumber};
use treewise_linalg::internal::{PAD, Signals};

use crate::column::{Coded, Column};
use crate::density::Joint;
use crate::factor::{Factor, SHARED, Workspace, log_sum, shared_scale};
use crate::graph::{Node, Walk};

/// The particles of a first try, and how much more each later try has.
const FIRST_PARTICLES: usize = 256;
const GROWTH: usize = 8;
const MOST_PARTICLES: usize = 16_384;
/// The particles that must count, for a try to be the last and for its result to be sound.
const ENOUGH: f64 = 24.0;
const SOUND: f64 = 4.0;

/// An answer that may rest on weighted draws.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Inferred<T> {
    /// The answer for each row.
    pub values: T,
    /// The rows whose known values are so unlikely together that few draws suited them. Their answers
    /// are rough.
    pub rough: Vec<usize>,
}

impl<T> Inferred<Vec<T>> {
    /// From each row's answer, and whether it is rough.
    pub(crate) fn of_rows(rows: impl Iterator<Item = (T, bool)>) -> Self {
        let (values, are_rough): (Vec<T>, Vec<bool>) = rows.unzip();
        Self { rough: (0..values.len()).filter(|&row| are_rough[row]).collect(), values }
    }
}

/// Weighted draws of a row's gaps.
pub(crate) struct Posterior {
    /// Each column with a gap, and its value in each particle.
    pub(crate) draws: Vec<(usize, Vec<f64>)>,
    /// The weights' mean is the density of the known values.
    pub(crate) log_weights: Vec<f64>,
    /// The fewest particles that counted at any step.
    effective: f64,
}

fn effective_count(log_weights: &[f64]) -> f64 {
    (2.0 * log_sum(log_weights.iter().copied()) - log_sum(log_weights.iter().map(|log| 2.0 * log)))
        .exp()
}

impl Posterior {
    pub(crate) fn log_evidence(&self) -> f64 {
        log_sum(self.log_weights.iter().copied()) - (self.log_weights.len() as f64).ln()
    }

    /// The weights, which sum to 1.
    pub(crate) fn weights(&self) -> Vec<f64> {
        let total = log_sum(self.log_weights.iter().copied());
        self.log_weights.iter().map(|log| (log - total).exp()).collect()
    }

    pub(crate) fn is_rough(&self) -> bool {
        self.effective < SOUND
    }

    /// So many particles in their order, each about as often as its weight asks.
    pub(crate) fn resampled(&self, count: usize, rng: &mut Rng) -> Vec<usize> {
        let (weights, offset) = (self.weights(), rng.random::<f64>());
        let (mut at, mut reached) = (0, weights[0]);
        let next = |k: usize| {
            while reached < (k as f64 + offset) / count as f64 && at + 1 < weights.len() {
                at += 1;
                reached += weights[at];
            }
            at
        };
        (0..count).map(next).collect()
    }

    /// Fills the gaps of `row` from one `particle`.
    pub(crate) fn fill(&self, particle: usize, row: &mut [f64]) {
        self.draws.iter().for_each(|(column, values)| row[*column] = values[particle]);
    }
}

/// The particles of one row, on their way along one graph.
struct Particles<'a> {
    joint: &'a Joint,
    /// What the particles have in common.
    walk: Walk<'a>,
    /// Each feature's value in each particle. It is empty where they all have the walk's.
    features: Vec<Vec<f32>>,
    /// The squares of the standard numbers that were drawn, and how many those are.
    squares: Vec<f32>,
    numbers: usize,
    posterior: Posterior,
}

impl<'a> Particles<'a> {
    fn new(joint: &'a Joint, count: usize) -> Self {
        let posterior =
            Posterior { draws: Vec::new(), log_weights: vec![0.0; count], effective: count as f64 };
        let features = vec![Vec::new(); joint.layout.features()];
        Self {
            joint,
            walk: Walk::new(&joint.layout),
            features,
            squares: vec![0.0; count],
            numbers: 0,
            posterior,
        }
    }

    fn count(&self) -> usize {
        self.squares.len()
    }

    fn add_logs(&mut self, logs: impl Iterator<Item = f64>) {
        let held = logs.map(|log| log.max(-1e30));
        self.posterior.log_weights.iter_mut().zip(held).for_each(|(weight, log)| *weight += log);
    }

    /// Gives column `j` these `values`, one for each particle.
    fn set(&mut self, j: usize, values: Vec<f64>) {
        let (slot, count) = (self.walk.slot(j), self.count());
        slot.all().for_each(|feature| self.features[feature].resize(count, 0.0));
        for (i, &value) in values.iter().enumerate() {
            let set = |feature: usize, value: f64| self.features[feature][i] = value as f32;
            self.squares[i] += self.joint.columns[j].write(value, slot, set) as f32;
        }
        self.numbers += usize::from(slot.is_number);
        self.posterior.draws.push((j, values));
    }

    /// The features of `node` in which the particles differ.
    fn varying(&mut self, node: &Node) -> Vec<usize> {
        if self.numbers > 0 && node.factors().any(Factor::shares_scale) {
            let (squares, count) = (self.walk.squares, self.walk.numbers + self.numbers);
            self.features[SHARED] = self
                .squares
                .iter()
                .map(|&more| shared_scale(squares + f64::from(more), count) as f32)
                .collect();
        }
        let all = node.factors().flat_map(|factor| factor.features.iter().copied());
        all.filter(|&feature| !self.features[feature].is_empty()).collect()
    }

    /// Each particle's log density of its own one of the `targets`.
    fn log_densities(&self, factor: &Factor, targets: &[f32]) -> Vec<f64> {
        let mut seen = Signals::zeros(factor.features.len(), self.count());
        for (to, &feature) in seen.iter_mut().zip(&factor.features) {
            match &self.features[feature][..] {
                [] => to.fill(self.walk.features[feature] as f32),
                values => to.copy_from_slice(values),
            }
        }
        let mut space = Workspace::new(factor.shape(), self.count());
        space.set(&factor.coefficients);
        space.log_densities(seen.all(), targets).iter().map(|&log| log.into()).collect()
    }

    fn weigh(&mut self, node: &Node, coded: Coded, rng: &mut Rng) {
        self.walk.reach(node);
        if self.varying(node).is_empty() {
            let log = self.walk.log_density(coded);
            return self.add_logs(std::iter::repeat(log));
        }
        let of_class = |class: usize| match &node.classes {
            Some(factor) => self.log_densities(factor, &vec![class as f32; self.count()]),
            None => vec![0.0; self.count()],
        };
        let by_experts = coded.latent.zip(node.experts.as_ref()).map(|(latent, factor)| {
            let points = Vec::from_iter((0..self.count()).map(|_| latent.point(rng) as f32));
            let (each, log_width) = (
                self.log_densities(factor, &points).into_iter().zip(of_class(0)),
                latent.width().ln(),
            );
            Vec::from_iter(each.map(|(number, class)| number + class + log_width))
        });
        let either = |a: Vec<f64>, b: Vec<f64>| {
            a.into_iter().zip(b).map(|(a, b)| log_sum([a, b].into_iter())).collect()
        };
        let logs = coded
            .class
            .map(of_class)
            .into_iter()
            .chain(by_experts)
            .reduce(either)
            .unwrap_or_default();
        self.add_logs(logs.into_iter().map(|log| log + coded.log_share));
    }

    /// Drops the particles that hardly count, and repeats the others.
    fn resample(&mut self, rng: &mut Rng) {
        let effective = effective_count(&self.posterior.log_weights);
        if effective < 0.5 * self.count() as f64 {
            fn keep<T: Copy>(values: &mut Vec<T>, kept: &[usize]) {
                *values = kept.iter().filter_map(|&i| values.get(i).copied()).collect();
            }
            let (kept, mean) =
                (self.posterior.resampled(self.count(), rng), self.posterior.log_evidence());
            self.features
                .iter_mut()
                .chain([&mut self.squares])
                .for_each(|values| keep(values, &kept));
            self.posterior.draws.iter_mut().for_each(|(_, values)| keep(values, &kept));
            self.posterior.log_weights.fill(mean);
            self.posterior.effective = self.posterior.effective.min(effective);
        }
    }

    fn draw(&mut self, node: &Node, rng: &mut Rng) {
        self.resample(rng);
        let (varying, column, mut walk) =
            (self.varying(node), &self.joint.columns[node.variable], self.walk.clone());
        let draw = |i: usize| {
            if i == 0 || !varying.is_empty() {
                varying
                    .iter()
                    .for_each(|&feature| walk.features[feature] = self.features[feature][i].into());
                (walk.squares, walk.numbers) = (
                    self.walk.squares + f64::from(self.squares[i]),
                    self.walk.numbers + self.numbers,
                );
                walk.reach(node);
            }
            walk.draw(column, rng)
        };
        let values = (0..self.count()).map(draw).collect();
        self.set(node.variable, values);
    }

    /// Goes through the mixed columns of `row`.
    fn enter(&mut self, row: &[f64], rng: &mut Rng) {
        let Some(rotation) = &self.joint.rotation else { return };
        let mixed = Vec::from_iter(rotation.columns.iter().map(|&j| row[j]));
        let (proposed, logs) = rotation.propose(&mixed, self.count(), rng);
        self.add_logs(logs.into_iter());
        for (k, &j) in rotation.columns.iter().enumerate() {
            match row[j].is_nan() {
                true => self.set(
                    j,
                    proposed
                        .samples()
                        .column(k)
                        .map(|value| self.joint.columns[j].recorded(value))
                        .collect(),
                ),
                false => self.walk.set(j, &self.joint.columns[j], row[j]),
            }
        }
    }

    fn follow(mut self, nodes: &[Node], row: &[f64], rng: &mut Rng) -> Posterior {
        self.enter(row, rng);
        for node in nodes {
            let (column, value) = (&self.joint.columns[node.variable], row[node.variable]);
            if let Some(coded) = column.code(value) {
                self.weigh(node, coded, rng);
                self.walk.set(node.variable, column, value);
                continue;
            }
            if let (Column::Levels(levels), false) = (column, value.is_nan()) {
                self.add_logs(std::iter::repeat(levels.unseen.ln()));
            }
            self.draw(node, rng);
        }
        self.posterior.draws.sort_rising(|draws| draws.0 as f64);
        self.posterior
    }
}

impl Joint {
    /// About so many particles for the gaps of `row`. Unless the draws are `wanted`, those that no known
    /// value comes after are not made.
    pub(crate) fn particles(
        &self,
        row: &[f64],
        count: usize,
        are_wanted: bool,
        rng: &mut Rng,
    ) -> Posterior {
        let each = count.div_ceil(self.graphs.len()).next_multiple_of(PAD);
        let along = |graph: &Vec<Node>| {
            let last = graph.iter().rposition(|node| are_wanted || !row[node.variable].is_nan());
            Particles::new(self, each).follow(&graph[..last.map_or(0, |last| last + 1)], row, rng)
        };
        let merged = |mut all: Posterior, more: Posterior| {
            all.draws.iter_mut().zip(more.draws).for_each(|(all, more)| all.1.extend(more.1));
            all.log_weights.extend(more.log_weights);
            Posterior { effective: all.effective + more.effective, ..all }
        };
        let mut all = self.graphs.iter().map(along).reduce(merged).expect("a density has a graph");
        all.effective = all.effective.min(effective_count(&all.log_weights));
        all
    }

    /// As many particles as it takes for enough of them to count, and for `draws` of them to differ.
    pub(crate) fn posterior(&self, row: &[f64], draws: Option<usize>, rng: &mut Rng) -> Posterior {
        let enough = ENOUGH.max(2.0 * draws.unwrap_or(0) as f64);
        let mut count = FIRST_PARTICLES.max(4 * draws.unwrap_or(0));
        loop {
            let posterior = self.particles(row, count, draws.is_some(), rng);
            if posterior.effective >= enough || count >= MOST_PARTICLES {
                return posterior;
            }
            count = MOST_PARTICLES.min(count * GROWTH);
        }
    }

    /// The log density of the known values of `row`, and whether it is rough.
    pub(crate) fn log_marginal(&self, row: &[f64], rng: &mut Rng) -> (f64, bool) {
        let posterior = self.posterior(row, None, rng);
        (posterior.log_evidence(), posterior.is_rough())
    }
}
