//! The fitted density of the columns that are mixed into components.

use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};
use statrs::function::gamma::ln_gamma;
use treewise_core::Samples;
use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{
    Semidefinite, Signals, dot, inverse, map_indices, map_rows, map_to_signals,
};
use treewise_tca::{FitReport, TcaDensity, Warning};

use super::descent::Features;
use crate::column::{Coded, Latent};
use crate::factor::{Layout, Workspace, pick};
use crate::graph::{Node, Walk, free_parameters};

/// The degrees of freedom of the Student t that proposes values for gaps.
const FREEDOM: f64 = 4.0;
/// No component passes this, so that no square overflows.
const FARTHEST: f64 = 1e9;

/// p(x) = |det W| Π p(sᵤ | its parents), for the components s = W (x - mean).
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ComponentGraph {
    pub(crate) mean: Vec<f64>,
    pub(crate) unmixing: Matrix,
    pub(crate) nodes: Vec<Node>,
    pub(crate) layout: Layout,
    mixing: Matrix,
    log_det: f64,
}

impl ComponentGraph {
    /// `None` unless `unmixing` has an inverse.
    pub(crate) fn new(mean: Vec<f64>, unmixing: Matrix, nodes: Vec<Node>) -> Option<Self> {
        let (mixing, log_det) = inverse(&unmixing)?;
        Some(Self {
            layout: Layout::of_numbers(mean.len()),
            mean,
            unmixing,
            nodes,
            mixing,
            log_det,
        })
    }

    pub(super) fn log_densities(&self, x: Samples<'_>) -> Vec<f64> {
        let components = map_rows(x, &self.mean, &self.unmixing);
        map_indices(x.rows(), 64, |i| {
            let mut walk = Walk::new(&self.layout);
            let mut observe = |node: &Node| {
                let value = components[(i, node.variable)];
                // Overflows of opposite signs sum to NaN.
                let value =
                    if value.is_nan() { FARTHEST } else { value.clamp(-FARTHEST, FARTHEST) };
                walk.reach(node);
                walk.set_plain(node.variable, value, 0);
                walk.log_density(Coded {
                    class: None,
                    latent: Some(Latent::Point(value)),
                    log_share: 0.0,
                })
            };
            self.log_det + self.nodes.iter().map(&mut observe).sum::<f64>()
        })
    }

    /// The same in single precision, which is much quicker.
    fn rough_log_densities(&self, x: Samples<'_>) -> Vec<f64> {
        let mut components = map_to_signals(x, &self.mean, &self.unmixing);
        components
            .iter_mut()
            .flatten()
            .for_each(|value| *value = value.max(-FARTHEST as f32).min(FARTHEST as f32));
        let (mut features, mut seen) =
            (Features::new(&self.layout, &components), Signals::zeros(0, x.rows()));
        let mut logs = vec![self.log_det; x.rows()];
        for (node, factor) in
            self.nodes.iter().filter_map(|node| Some((node, node.experts.as_ref()?)))
        {
            features.next(node.variable, factor, &mut seen);
            let mut space = Workspace::new(factor.shape(), components.padded());
            space.set(&factor.coefficients);
            let each = space.log_densities(seen.all(), components.get(node.variable));
            logs.iter_mut().zip(each).for_each(|(log, more)| *log += f64::from(*more));
        }
        logs
    }

    fn draw(&self, count: usize, rng: &mut Rng) -> Matrix {
        let (size, mut walk) = (self.mean.len(), Walk::new(&self.layout));
        let (mut drawn, mut components) = (Matrix::zeros(count, size), vec![0.0; size]);
        for row in drawn.as_mut_slice().chunks_exact_mut(size) {
            walk.restart();
            for node in &self.nodes {
                walk.reach(node);
                let expert =
                    walk.experts[pick(walk.experts.iter().map(|expert| expert.log_weight), rng)];
                components[node.variable] = expert.draw(rng).clamp(-FARTHEST, FARTHEST);
                walk.set_plain(node.variable, components[node.variable], 0);
            }
            (0..size).for_each(|j| row[j] = self.mean[j] + dot(self.mixing.row(j), &components));
        }
        drawn
    }
}

/// How the components depend on each other.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Components {
    Tree(Box<TcaDensity>),
    Graph(Box<ComponentGraph>),
}

/// Some columns that are mixed, and their density.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rotation {
    pub(crate) columns: Vec<usize>,
    pub(crate) components: Components,
    /// The inverse of the columns' covariance.
    pub(crate) precision: Matrix,
}

impl Rotation {
    /// The density of these `columns`, whose rows are like those of `x`.
    pub(crate) fn new(columns: Vec<usize>, components: Components, x: Samples<'_>) -> Self {
        let mut rotation = Self { columns, components, precision: Matrix::default() };
        let (mean, size) = (rotation.mean(), x.columns());
        let centred = Matrix::from_fn(size, x.rows(), |j, i| x.get(i, j) - mean[j]);
        let covariance = Matrix::from_fn(size, size, |j, k| {
            dot(centred.row(j), centred.row(k)) / x.rows() as f64
        });
        rotation.precision = Semidefinite::new(covariance).inverse();
        rotation
    }

    pub(crate) fn mean(&self) -> &[f64] {
        match &self.components {
            Components::Tree(tree) => tree.separation().mean(),
            Components::Graph(graph) => &graph.mean,
        }
    }

    pub(crate) fn unmixing(&self) -> &Matrix {
        match &self.components {
            Components::Tree(tree) => tree.separation().unmixing(),
            Components::Graph(graph) => &graph.unmixing,
        }
    }

    /// How the search for a tree went.
    pub(crate) fn report(&self) -> Option<&FitReport<Warning>> {
        if let Components::Tree(tree) = &self.components {
            Some(tree.separation().report())
        } else {
            None
        }
    }

    /// Each component's parents and experts.
    pub(crate) fn structure(&self) -> Vec<(Vec<usize>, usize)> {
        match &self.components {
            Components::Tree(tree) => {
                tree.parents().into_iter().map(Vec::from_iter).zip(tree.experts()).collect()
            }
            Components::Graph(graph) => {
                let mut all = vec![(Vec::new(), 0); graph.nodes.len()];
                for node in &graph.nodes {
                    all[node.variable] = (node.parents(&graph.layout), node.expert_count());
                }
                all
            }
        }
    }

    pub(crate) fn parameters(&self) -> usize {
        match &self.components {
            Components::Tree(tree) => tree.parameters(),
            Components::Graph(graph) => {
                free_parameters(&graph.nodes) + graph.mean.len() * (graph.mean.len() - 1)
            }
        }
    }

    /// The log density of each row of `x`, which has the rotation's columns and no gaps.
    pub(crate) fn log_densities(&self, x: Samples<'_>) -> Vec<f64> {
        match &self.components {
            Components::Tree(tree) => {
                tree.log_density(x).unwrap_or_else(|_| vec![f64::MIN; x.rows()])
            }
            Components::Graph(graph) => graph.log_densities(x),
        }
    }

    pub(crate) fn draw(&self, count: usize, rng: &mut Rng) -> Matrix {
        match &self.components {
            Components::Tree(tree) => {
                tree.sample(count, rng.random()).expect("few rows are drawn at once")
            }
            Components::Graph(graph) => graph.draw(count, rng),
        }
    }

    /// So many copies of `row`, each with its gaps drawn, and with the log weight that makes them draws
    /// from the density. The weights' mean estimates the density of the rest of the row.
    pub(crate) fn propose(&self, row: &[f64], count: usize, rng: &mut Rng) -> (Matrix, Vec<f64>) {
        if row.iter().all(|value| value.is_nan()) {
            return (self.draw(count, rng), vec![0.0; count]);
        }
        // A constant column has no precision, and its gap is its mean.
        let gaps = Vec::from_iter(
            (0..row.len()).filter(|&j| row[j].is_nan() && self.precision[(j, j)] > 0.0),
        );
        let (mean, size) = (self.mean(), gaps.len());
        let start = |count| {
            Matrix::from_fn(count, row.len(), |_, j| if row[j].is_nan() { mean[j] } else { row[j] })
        };
        if gaps.is_empty() {
            return (start(count), self.log_densities(start(1).samples()).repeat(count));
        }
        let offsets = Vec::from_iter(
            row.iter().zip(mean).map(|(x, mean)| if x.is_nan() { 0.0 } else { x - mean }),
        );
        let root = Semidefinite::new(Matrix::from_fn(size, size, |a, b| {
            self.precision[(gaps[a], gaps[b])]
        }));
        let mut centre =
            Vec::from_iter(gaps.iter().map(|&j| -dot(self.precision.row(j), &offsets)));
        root.solve(&mut centre);
        let power = 0.5 * (FREEDOM + size as f64);
        let log_peak = ln_gamma(power)
            - ln_gamma(0.5 * FREEDOM)
            - 0.5 * size as f64 * (FREEDOM * std::f64::consts::PI).ln()
            + (0..size).map(|a| root.lower()[(a, a)].max(f64::MIN_POSITIVE).ln()).sum::<f64>();

        let squares = ChiSquared::new(FREEDOM).expect("the degrees of freedom are positive");
        let (mut rows, mut step) = (start(count), vec![0.0; size]);
        let mut propose = |row: &mut [f64]| {
            let scale = (FREEDOM / rng.sample(squares)).sqrt();
            step.iter_mut().for_each(|entry| *entry = scale * rng.sample::<f64, _>(StandardNormal));
            let log_proposal = log_peak - power * (dot(&step, &step) / FREEDOM).ln_1p();
            root.solve_upper(&mut step);
            (0..size).for_each(|a| row[gaps[a]] = mean[gaps[a]] + centre[a] + step[a]);
            -log_proposal
        };
        let mut logs =
            Vec::from_iter(rows.as_mut_slice().chunks_exact_mut(row.len()).map(&mut propose));
        let densities = match &self.components {
            Components::Graph(graph) => graph.rough_log_densities(rows.samples()),
            Components::Tree(_) => self.log_densities(rows.samples()),
        };
        logs.iter_mut().zip(densities).for_each(|(log, density)| *log += density);
        (rows, logs)
    }
}
