//! Starts that the user gives: a fitted tree, or the values of its estimates.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{add_scaled, inverse};

use crate::data::error::{HmeError, require};
use crate::data::input_mixture::InputMixture;
use crate::data::observations::Observations;
use crate::data::scaling::{ColumnOptions, Scaling, varying};
use crate::data::structure::Structure;
use crate::engine::tree::{Tree, Vertex};
use crate::search::shape::Shape;

/// A fitted tree to go on from, with the units that its parameters are in.
#[derive(Debug)]
pub(crate) struct GivenTree {
    pub(crate) scaling: Scaling,
    pub(crate) input_mixture: Option<InputMixture>,
    /// The trees of the model, of which there must be one.
    pub(crate) trees: Vec<Tree>,
    /// The weight of the rows that it was fitted to.
    pub(crate) rows: f64,
}

impl GivenTree {
    pub(crate) fn has_shape(&self, shape: &Shape) -> bool {
        let sorted = |mut counts: Vec<usize>| {
            counts.sort_unstable();
            counts
        };
        let counts = self.trees[0].0.iter().map(|vertex| vertex.children.len());
        sorted(counts.collect()) == sorted(shape.counts().into())
    }

    /// The tree's own units, for a fit of `data` that has these `options`. What the experts share may
    /// differ.
    pub(crate) fn scaling_for(
        &self,
        options: &ColumnOptions<'_>,
        data: &Observations<'_>,
    ) -> Result<Scaling, HmeError> {
        let (old, structure) = (&self.scaling, options.structure.of(options.family, data)?);
        require(
            self.trees.len() == 1 && old.derivation.is_none(),
            "an average of trees cannot be continued; start from one tree",
        )?;
        let shared_inputs = varying(&old.inputs, Some(&structure.shared_inputs));
        let structure =
            Structure { classes: old.structure.classes.clone(), shared_inputs, ..structure };
        let unshared = |structure: &Structure| Structure {
            shared_inputs: Vec::new(),
            shares_noise: false,
            ..structure.clone()
        };
        let [gate_inputs, expert_inputs] =
            [options.gate_inputs, options.expert_inputs].map(|chosen| varying(&old.inputs, chosen));
        require(
            (options.family, options.covariance, &options.kinds)
                == (old.family, old.covariance, &old.kinds)
                && (&gate_inputs, &expert_inputs) == (&old.gate_inputs, &old.expert_inputs)
                && unshared(&structure) == unshared(&old.structure),
            "the model to start from has another family, other nodes, other inputs or other roles of columns; repeat the options of its fit",
        )?;
        require(
            structure.shared_inputs.iter().all(|j| expert_inputs.contains(j)),
            "a shared slope must be in one of the experts' inputs",
        )?;
        let scaling = Scaling { structure, takes_gaps: options.takes_gaps, ..old.clone() };
        scaling.check_size()?;
        scaling.check_observations(*data, options.takes_gaps)?;
        scaling.check_trainable(data)?;
        require(
            (0..data.rows()).any(|row| data.weight(row) > 0.0),
            "no row has a target and a weight; check those",
        )?;
        Ok(scaling)
    }
}

/// Moves `vertex` to where its `estimates` are those `wanted`, by the Gauss-Newton method. Returns
/// whether it got there. The first `linear` parameters bear linearly on the estimates.
pub(crate) fn match_estimates(
    vertex: &mut Vertex,
    linear: usize,
    wanted: &[f64],
    estimates: impl Fn(&Vertex) -> Vec<f64>,
) -> bool {
    const ROUNDS: usize = 60;
    let (count, size) = (wanted.len(), vertex.parameters.len());
    let mut error = f64::INFINITY;
    for _ in 0..ROUNDS {
        let slopes = |k: usize| {
            let step = if k < linear { 1.0 } else { 1e-5 };
            let [below, above] = [-step, step].map(|step| {
                let mut moved = vertex.clone();
                moved.parameters[k] += step;
                estimates(&moved)
            });
            above.into_iter().zip(below).map(move |(a, b)| (a - b) / (2.0 * step))
        };
        let mut jacobian = Matrix::from_vec((0..size).flat_map(slopes).collect(), size, count)
            .expect("each parameter moves each estimate");
        // Estimates are in the user's units, so each equation gets a scale of its own.
        let mut residuals: Vec<f64> =
            wanted.iter().zip(estimates(vertex)).map(|(a, b)| a - b).collect();
        for (j, residual) in residuals.iter_mut().enumerate() {
            let scale = (0..size).map(|k| jacobian[(k, j)].abs()).fold(1e-300, f64::max);
            (0..size).for_each(|k| jacobian[(k, j)] /= scale);
            *residual /= scale;
        }
        error = residuals.iter().map(|residual| residual.abs()).sum();
        let mut normal = &jacobian * &jacobian.transpose();
        (0..size).for_each(|k| normal[(k, k)] += 1e-13);
        let Some((solver, _)) = inverse(&normal).filter(|_| error > 1e-10) else { break };
        let residuals =
            Matrix::from_vec(residuals, count, 1).expect("each estimate has a residual");
        let mut step = (&solver * &(&jacobian * &residuals)).into_vec();
        step[linear..].iter_mut().for_each(|step| *step = step.clamp(-1.0, 1.0));
        add_scaled(&mut vertex.parameters, 1.0, &step);
    }
    // Probabilities that were rounded do not quite sum to one.
    error < 0.05 * count as f64
}
