//! From a tree on the components to a graph: parents, order and W are improved in turn.

use treewise_core::{RunError, Samples};
use treewise_linalg::internal::{Signals, cholesky_inverse, inverse, map_to_signals};
use treewise_linalg::{Matrix, Whitening};
use treewise_tca::internal::{Goal, Iterations, Likelihood, Unmixing};
use treewise_tca::{Separation, TcaError};

use super::descent::{Features, Joint, Term};
use super::model::ComponentGraph;
use crate::factor::{Head, Inputs, LONE_COST_SHARE, Layout};
use crate::graph::nodes_of;
use crate::search::{Effort, Network, Sample, Target};

/// The experts of each factor while the graph is searched for, that search's rounds, and the steps of W in each.
const SEARCH_EXPERTS: usize = 4;
const MOST_ROUNDS: usize = 8;
const STEPS_A_ROUND: usize = 100;
/// What a round must gain, in nats for each value.
const LEAST_GAIN: f64 = 0.002;

/// The nats that describe one entry of the W of so many `components`, fitted to so many `rows`.
pub(crate) fn weight_cost(rows: f64, components: usize) -> f64 {
    0.5 * LONE_COST_SHARE * (rows / components as f64).max(8.0).ln()
}

/// W, and the graph on its components.
#[derive(Clone)]
pub(super) struct State {
    mean: Vec<f64>,
    unmixing: Matrix,
    network: Network,
    /// Whether W is fitted by likelihood, or only whitens the columns.
    pub(super) is_free: bool,
}

impl State {
    pub(super) fn graph(&self) -> Option<ComponentGraph> {
        ComponentGraph::new(
            self.mean.clone(),
            self.unmixing.clone(),
            nodes_of(&self.network, |_| true),
        )
    }
}

#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub(super) x: Samples<'a>,
    /// How much each row counts.
    pub(super) weight: f64,
    pub(super) effort: Effort<'a>,
}

impl Search<'_> {
    pub(super) fn rows(&self) -> f64 {
        self.x.rows() as f64 * self.weight
    }

    fn components(&self, state: &State) -> Signals {
        map_to_signals(self.x, &state.mean, &state.unmixing)
    }

    fn sample(&self, components: &Signals) -> Sample {
        let (layout, rows) = (Layout::of_numbers(components.count()), components.samples());
        let target =
            |u| vec![Target { head: Head::Experts(1), values: components.get(u)[..rows].to_vec() }];
        let (features, targets) =
            (Features::new(&layout, components).all, (0..components.count()).map(target).collect());
        Sample { layout, features, targets, weight: self.weight as f32 }
    }

    fn cost_of_unmixing(&self, state: &State) -> f64 {
        let size = self.x.columns();
        let weights = size * (size - 1) / if state.is_free { 1 } else { 2 };
        weights as f64 * weight_cost(self.rows(), size)
    }

    /// The nats that describe W and the factors.
    pub(super) fn cost(&self, state: &State) -> f64 {
        state.network.cost() + self.cost_of_unmixing(state)
    }

    /// The description length for each row, in the columns' units.
    pub(super) fn length(&self, state: &State) -> f64 {
        let log_det = inverse(&state.unmixing).map_or(f64::NEG_INFINITY, |(_, log_det)| log_det);
        (state.network.length() + self.cost_of_unmixing(state)) / self.rows() - log_det
    }

    /// Moves W and all the factors together, for at most so many `steps`.
    fn descend(&self, state: &mut State, steps: usize) -> Result<(), RunError> {
        let components = self.components(state);
        let (sample, size) = (self.sample(&components), components.count());
        let term = |(place, &component): (usize, &usize)| {
            let estimate = &state.network.nodes[component][0];
            let rows = sample.rows(&sample.targets[component][0], &state.network.order[..place]);
            let inputs = Inputs::new(&rows, &estimate.factor.features);
            Term {
                component,
                factor: estimate.factor.clone(),
                inputs,
                prior: estimate.prior.clone(),
            }
        };
        let terms = Vec::from_iter(state.network.order.iter().enumerate().map(term));
        let whitened =
            |term: &Term| term.inputs.whiten(term.factor.shape(), &term.factor.coefficients);
        let start = terms.iter().flat_map(whitened).collect();
        let all = sample.rows(&sample.targets[0][0], &[]);
        let numbers =
            Inputs::new(&all, &Vec::from_iter(sample.layout.slots.iter().map(|slot| slot.first)));
        let precision = cholesky_inverse(&all.products(&numbers.signals, &numbers.signals));

        let joint = Joint { layout: &sample.layout, terms, rows: self.rows() };
        let (mut likelihood, mut unmixing) =
            (Likelihood::new(&components, joint, start), Unmixing::free(size));
        unmixing.precision = precision.map(|(precision, _)| precision);
        likelihood.release(unmixing);
        let mut iterations = Iterations::new(self.effort.run, steps.min(self.effort.limits.steps));
        likelihood.descend(Goal::Tolerance, 0.3 * self.effort.limits.tolerance, &mut iterations)?;
        for (term, range) in likelihood.model.each() {
            let coefficients = &mut state.network.nodes[term.component][0].factor.coefficients;
            coefficients.copy_from_slice(&likelihood.parameters()[range]);
            term.inputs.unwhiten(term.factor.shape(), coefficients);
        }
        state.unmixing = &likelihood.w() * &state.unmixing;
        Ok(())
    }

    fn improve(&self, state: &mut State, effort: Effort<'_>) {
        state.network.improve(&self.sample(&self.components(state)), effort);
    }

    /// Moves W, and then finds each factor's description length there.
    fn move_unmixing(&self, state: &mut State, steps: usize) -> Result<(), RunError> {
        self.descend(state, steps)?;
        self.improve(state, Effort { rounds: 0, ..self.effort });
        Ok(())
    }

    /// A graph on the principal components of a `whitening`.
    pub(super) fn principal(&self, whitening: &Whitening) -> State {
        let (mean, unmixing) = (whitening.mean().to_vec(), whitening.forward().clone());
        let sample = self.sample(&map_to_signals(self.x, &mean, &unmixing));
        let mut network = Network::new(&sample, (0..mean.len()).collect(), 0);
        network.improve(&sample, self.effort);
        State { mean, unmixing, network, is_free: false }
    }

    /// Gives a `state` that was found on fewer rows all the parents and experts that these warrant.
    pub(super) fn finish(&self, state: &mut State) -> Result<(), RunError> {
        self.improve(state, self.effort);
        self.move_unmixing(state, 2 * STEPS_A_ROUND)
    }

    /// From the components and the forest of `start`, improves the parents, their order and W in turn.
    pub(super) fn run(&self, start: &Separation) -> Result<State, TcaError> {
        let (mean, unmixing, size) =
            (start.mean().to_vec(), start.unmixing().clone(), self.x.columns());
        let sample = self.sample(&map_to_signals(self.x, &mean, &unmixing));
        let network = Network::new(&sample, start.forest().rooted(&[])?.order().to_vec(), 0);
        let (mut state, mut before) =
            (State { mean, unmixing, network, is_free: true }, f64::INFINITY);
        let quick = Effort { most_experts: SEARCH_EXPERTS, rounds: 2, ..self.effort };
        for _ in 0..MOST_ROUNDS {
            let sample = self.sample(&self.components(&state));
            state.network.improve(&sample, quick);
            state.network.reverse_edges(&sample, quick, 2 * size);
            self.move_unmixing(&mut state, STEPS_A_ROUND)?;
            let length = self.length(&state);
            if before - length < LEAST_GAIN * size as f64 {
                break;
            }
            before = length;
        }
        Ok(state)
    }
}
