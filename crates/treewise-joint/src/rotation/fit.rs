//! From a tree on the components to a graph: parents, order and W are improved in turn.

use treewise_core::{RunError, Samples};
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Signals, cholesky_inverse, inverse, map_to_signals};
use treewise_tca::internal::{Goal, Iterations, Likelihood, Unmixing};
use treewise_tca::{Separation, TcaError};

use super::descent::{Features, Joint, Term};
use super::model::ComponentGraph;
use crate::column::spread_rows;
use crate::factor::{Head, Inputs, LONE_COST_SHARE, Layout};
use crate::graph::nodes_of;
use crate::search::{Effort, Network, Sample, Target};

/// The rows that find the graph, at least and for each component.
const SEARCH_ROWS: usize = 2000;
const ROWS_A_COMPONENT: usize = 100;
/// The experts of each factor while the graph is searched for, that search's rounds, and the steps of W in each.
const SEARCH_EXPERTS: usize = 4;
const MOST_ROUNDS: usize = 8;
const STEPS_A_ROUND: usize = 100;
/// In nats for each value: what a round must gain, and the most that a later start might make up.
const LEAST_GAIN: f64 = 0.002;
const FAR_SHORT: f64 = 0.06;

/// The nats that describe one entry of the W of so many `components`, fitted to so many `rows`.
pub(crate) fn weight_cost(rows: f64, components: usize) -> f64 {
    0.5 * LONE_COST_SHARE * (rows / components as f64).max(8.0).ln()
}

/// W, and the graph on its components.
#[derive(Clone)]
struct State {
    mean: Vec<f64>,
    unmixing: Matrix,
    network: Network,
}

#[derive(Clone, Copy)]
struct Search<'a> {
    x: Samples<'a>,
    weight: f64,
    effort: Effort<'a>,
}

impl Search<'_> {
    fn rows(&self) -> f64 {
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

    fn cost_of_unmixing(&self) -> f64 {
        let size = self.x.columns();
        (size * (size - 1)) as f64 * weight_cost(self.rows(), size)
    }

    /// The description length for each row, in the columns' units.
    fn length(&self, state: &State) -> f64 {
        let log_det = inverse(&state.unmixing).map_or(f64::NEG_INFINITY, |(_, log_det)| log_det);
        (state.network.length() + self.cost_of_unmixing()) / self.rows() - log_det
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

    /// From the components and the forest of `start`, improves the parents, their order and W in turn.
    fn run(&self, start: &Separation) -> Result<State, TcaError> {
        let (mean, unmixing, size) =
            (start.mean().to_vec(), start.unmixing().clone(), self.x.columns());
        let sample = self.sample(&map_to_signals(self.x, &mean, &unmixing));
        let network = Network::new(&sample, start.forest().rooted(&[])?.order().to_vec(), 0);
        let (mut state, mut before) = (State { mean, unmixing, network }, f64::INFINITY);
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

/// The best graph that is found from some `starts`, and the nats that describe it. Each row of `x` has this
/// `weight`.
///
/// There is none if a start falls far short of a `rival` description length for each row.
pub(crate) fn fit_graph(
    x: Samples<'_>,
    weight: f64,
    starts: impl Iterator<Item = Result<Separation, TcaError>>,
    rival: f64,
    effort: Effort<'_>,
) -> Result<Option<(ComponentGraph, f64)>, TcaError> {
    let (whole, size) = (Search { x, weight, effort }, x.columns());
    let few = spread_rows(x.rows(), SEARCH_ROWS.max(ROWS_A_COMPONENT * size));
    let few = Matrix::from_fn(few.len(), size, |i, j| x.get(few[i], j));
    let (search, mut best) = (Search { x: few.samples(), ..whole }, None::<(State, f64)>);
    for start in starts {
        let start = start?;
        let state = search.run(&start)?;
        let cost = state.network.cost() + search.cost_of_unmixing();
        let length = search.length(&state) - cost * (1.0 / search.rows() - 1.0 / whole.rows());
        best = best.filter(|best| best.1 < length).or(Some((state, length)));
        if best.as_ref().is_some_and(|best| best.1 > rival + FAR_SHORT * size as f64) {
            return Ok(None);
        }
    }
    let Some((mut state, _)) = best else { return Ok(None) };
    whole.improve(&mut state, effort);
    whole.move_unmixing(&mut state, 2 * STEPS_A_ROUND)?;
    let (cost, nodes) =
        (state.network.cost() + whole.cost_of_unmixing(), nodes_of(&state.network, |_| true));
    Ok(ComponentGraph::new(state.mean, state.unmixing, nodes).map(|graph| (graph, cost)))
}
