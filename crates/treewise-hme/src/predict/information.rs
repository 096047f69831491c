//! Standard errors, from the observed information of the mixture's own likelihood.

use treewise_core::Stop;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, Strip, cholesky_inverse, dot, map_indices};

use crate::base::summary::{MOST_PARAMETERS, NoErrors};
use crate::engine::em::Em;
use crate::engine::tree::Tree;
use crate::family::description::GlmErrors;
use crate::nodes::kinds::Gates;
use crate::predict::coefficients::{estimates, linear_parameter_count};
use crate::search::task::Task;

const STEP: f64 = 1e-5;

/// The error of each of the tree's [`estimates`], node by node.
pub(crate) fn standard_errors(task: &Task<'_>, em: &Em<'_>) -> Result<Vec<f64>, NoErrors> {
    let kinds = &task.scaling.kinds;
    let is_linear = task.nodes.is_linear && kinds.gates == Gates::Linear;
    match () {
        () if !is_linear
            || task.scaling.covariance.is_constrained()
            || task.is_approximate(&em.tree) =>
        {
            return Err(NoErrors::Kind);
        }
        () if em.tree.parameter_count() > MOST_PARAMETERS => {
            return Err(NoErrors::TooManyParameters);
        }
        () if em.stop != Stop::Converged => return Err(NoErrors::NotConverged),
        () if !em.collapsed().is_empty() => return Err(NoErrors::AtFloor),
        () => {}
    }
    let numbers = task.nodes.sharing.numbers(&em.tree);
    let mut information = observed_information(task, em, &numbers);
    hold_boundaries(task, em, &numbers, &mut information);
    if em.tree.0.len() == 1 && task.is_unshrunk && task.data.is_complete() {
        apply_glm_convention(task, em, &mut information);
    }
    // Differences are only so accurate, so that a small pivot means none.
    let factor = Semidefinite::new(information.clone());
    let is_sound = |j: usize| factor.lower()[(j, j)].powi(2) > 1e-9 * information[(j, j)].abs();
    let (covariance, _) = cholesky_inverse(&information)
        .filter(|_| (0..information.rows()).all(is_sound))
        .ok_or(NoErrors::Singular)?;

    let (mut errors, mut first) = (Vec::new(), 0);
    for vertex in &em.tree.0 {
        let size = vertex.parameters.len();
        let values = |k: usize, step: f64| {
            let mut moved = vertex.clone();
            moved.parameters[k] += step;
            estimates(&task.scaling, &task.nodes, &moved)
                .into_iter()
                .map(|coefficient| coefficient.estimate)
        };
        // Estimates are linear in the coefficients, where a long step loses the fewest chains.
        let linear = linear_parameter_count(&task.scaling, &task.nodes, vertex);
        let numbers = &numbers[first..first + size];
        let covariance = Matrix::from_fn(size, size, |a, b| covariance[(numbers[a], numbers[b])]);
        let slopes = |k: usize| {
            let step = if k < linear { 1.0 } else { STEP };
            values(k, step).zip(values(k, -step)).map(move |(a, b)| (a - b) / (2.0 * step))
        };
        let jacobian: Vec<Vec<f64>> = (0..size).map(|k| slopes(k).collect()).collect();
        for estimate in 0..jacobian[0].len() {
            let row: Vec<f64> = jacobian.iter().map(|slopes| slopes[estimate]).collect();
            let term = |k: usize| row[k] * dot(covariance.row(k), &row);
            errors.push((0..size).map(term).sum::<f64>().abs().sqrt());
        }
        first += size;
    }
    if errors.iter().all(|error| error.is_finite()) { Ok(errors) } else { Err(NoErrors::Singular) }
}

/// Gives some curvature to the probabilities that have ended at 0 or 1, where they bear on nothing
/// else. Those of a chain's first row often do, and so do those of a latent class's items.
fn hold_boundaries(task: &Task<'_>, em: &Em<'_>, numbers: &[usize], information: &mut Matrix) {
    let (nodes, mut rest) = (&task.nodes, numbers);
    for (vertex, sums) in em.tree.0.iter().zip(em.statistics.of_nodes(nodes, &em.tree)) {
        let numbers;
        (numbers, rest) = rest.split_at(vertex.parameters.len());
        if task.scaling.kinds.is_markov && !vertex.is_expert() {
            let count = nodes.chain(vertex.children.len()).start_parameter_count();
            for &k in &numbers[numbers.len() - count..] {
                information[(k, k)] += f64::from(information[(k, k)] < 1e-4);
            }
        }
        for direction in vertex.node(nodes).boundaries(sums, &vertex.parameters) {
            for (&a, along) in numbers.iter().zip(&direction) {
                numbers
                    .iter()
                    .zip(&direction)
                    .for_each(|(&b, other)| information[(a, b)] += along * other);
            }
        }
    }
}

/// By Fisher's identity, EM's statistics give the exact gradient of the objective.
pub(crate) fn gradient(em: &Em<'_>, tree: &Tree) -> Vec<f64> {
    let (nodes, statistics) = (em.problem.nodes, em.problem.pass(tree));
    let each = tree.0.iter().zip(statistics.of_nodes(nodes, tree));
    each.flat_map(|(v, sums)| v.node(nodes).gradient(sums, &v.prior, &v.parameters)).collect()
}

/// Minus the Hessian of the objective, by central differences of its gradient. `numbers` gives each
/// parameter's place among those that are free.
fn observed_information(task: &Task<'_>, em: &Em<'_>, numbers: &[usize]) -> Matrix {
    let size = numbers.iter().max().map_or(0, |last| last + 1);
    let noise = em.tree.experts().map(|at| task.nodes.expert.noise(&em.tree.0[at].parameters));
    let step = STEP * noise.fold(1.0, f64::min);
    let rows = map_indices(size, 1, |k| {
        if task.run.tick("standard errors", k, em.objective() / task.weights.total).is_err() {
            return vec![0.0; size];
        }
        let [below, above] = [-step, step].map(|step| {
            let mut tree = em.tree.clone();
            let copies = tree.parameters_mut().zip(numbers).filter(|&(_, &number)| number == k);
            copies.for_each(|(value, _)| *value += step);
            let mut sums = vec![0.0; size];
            gradient(em, &tree)
                .iter()
                .zip(numbers)
                .for_each(|(slope, &number)| sums[number] += slope);
            sums
        });
        below.iter().zip(above).map(|(below, above)| (below - above) / (2.0 * step)).collect()
    });
    Matrix::from_fn(size, size, |i, j| rows[i][j].midpoint(rows[j][i]))
}

/// One generalised linear model's errors customarily use the expected information, and Pearson's
/// estimate of the dispersion on the residual degrees of freedom.
fn apply_glm_convention(task: &Task<'_>, em: &Em<'_>, information: &mut Matrix) {
    let (nodes, width, total) = (&task.nodes, task.nodes.layout.expert.len(), task.weights.total);
    let (size, left) = (nodes.coefficient_count(), total - width as f64);
    match task.scaling.description(0).glm_errors {
        _ if task.scaling.structure.is_separate() || nodes.has_hidden_values => {}
        GlmErrors::Observed => {}
        GlmErrors::UnbiasedVariance => {
            (0..size).for_each(|i| {
                information.row_mut(i)[..size].iter_mut().for_each(|v| *v *= left / total)
            });
        }
        GlmErrors::PearsonDispersion => {
            let (mut means, mut pearson) = ([Strip::ZERO; 2], Vec::new());
            for rows in (0..task.data.block_count()).map(|block| task.data.block(block)) {
                nodes.expert.means(&em.tree.0[0].parameters, rows, &mut means);
                pearson.extend(
                    (0..rows.count).map(|i| (rows.strips[width][i] / means[0][i] - 1.0).powi(2)),
                );
            }
            let precision = left / task.weights.mean(pearson.into_iter());
            for (i, j) in (0..size).flat_map(|i| (0..size).map(move |j| (i, j))) {
                let products = task.data.column(i).zip(task.data.column(j)).map(|(a, b)| a * b);
                information[(i, j)] = precision * task.weights.mean(products);
            }
        }
    }
}
