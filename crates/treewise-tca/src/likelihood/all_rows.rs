//! Finishing a separation that was found on a sample, by exact passes over all the rows.
//!
//! The sample gives the structure, the densities' shapes and the curvature. Each step of the descent then
//! takes one pass, and the steps end once they gain little beside the error that the rows leave in W.

use treewise_core::internal::Run;
use treewise_core::{DataError, Stop};
use treewise_graph::internal::greedy_forest;
use treewise_linalg::internal::{
    Lbfgs, Objective, Signals, add_scaled, cholesky_inverse, dot, inverse, map_to_signals,
    normalise, pairs, symmetric_eigen,
};

use super::factor::MOST_TARGETS;
use super::factors::Factors;
use super::pass::{Job, PassRequest, PassSums, moments};
use super::refine::{has_heavy_tails, likelihood_of};
use crate::config::{USUAL_ITERATIONS, USUAL_TOLERANCE};
use crate::groups::memory_of;
use crate::ica::{picard_on, signs, unit_rows};
use crate::iterations::{F32_NOISE, Iterations};
use crate::search::whiten_groups;
use crate::sources::{Adaptive, Extended, Goal, Likelihood, SourceModel, Unmixing};
use crate::{Control, EdgePrior, Matrix, Samples, Separation, Structure, TcaError, Warning};

/// Chance leaves each entry of Picard's gradient at about 0.3 over the root of the rows. The steps end
/// once the largest is under this.
const GRADIENT_NOISE: f64 = 0.1;
/// Chance costs the likelihood half a nat for each coordinate. The steps end once so many in a row gain
/// under this for each.
const LIKELIHOOD_NOISE: f64 = 0.01;
const SMALL_STEPS: usize = 2;

/// What the passes maximise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// The contrast of FastICA and Picard, on rotations.
    Rotation,
    /// The likelihood of extended Infomax.
    Infomax,
    /// That of AMICA's model.
    Amica,
    /// That of TCA's refinement.
    Tca(Structure),
}

/// The passes of one fit. After one has failed, there are no more.
struct Passes<'a, E> {
    pass: &'a mut dyn FnMut(&PassRequest) -> Result<PassSums, E>,
    mean: Vec<f64>,
    /// The sample's W.
    unmixing: &'a Matrix,
    failure: Option<E>,
}

impl<E> Passes<'_, E> {
    /// The sums of `w` times the sample's components.
    fn sums(&mut self, w: &Matrix, job: Job) -> Option<PassSums> {
        let request =
            PassRequest { mean: self.mean.clone(), unmixing: (w * self.unmixing).into_vec(), job };
        let outcome =
            self.failure.take().map_or_else(|| (self.pass)(&request), Err).map(PassSums::rounded);
        outcome.map_err(|error| self.failure = Some(error)).ok()
    }
}

/// A likelihood whose own rows are a sample of those that the passes go over.
struct OnAllRows<'a, 'b, M, E> {
    likelihood: Likelihood<'a, M>,
    passes: &'a mut Passes<'b, E>,
    job: &'a dyn Fn(&[f64]) -> Job,
}

impl<M: SourceModel, E> Objective for OnAllRows<'_, '_, M, E> {
    fn probe(&mut self, direction: &[f64], length: f64, gradient: &mut [f64]) -> f64 {
        let mut totals = |parameters: &[f64], w: &Matrix| {
            self.passes.sums(w, (self.job)(parameters))?.into_totals()
        };
        self.likelihood.probe_on(Some(&mut totals), direction, length, gradient)
    }

    fn accept(&mut self) {
        self.likelihood.accept();
    }

    fn precondition(&self, vector: &mut [f64]) {
        self.likelihood.precondition(vector);
    }
}

impl<M: SourceModel, E> OnAllRows<'_, '_, M, E> {
    /// Fits the sample, and goes on over all of so many `rows`. Returns W.
    fn descend(
        mut self,
        unmixing: Unmixing,
        rows: f64,
        iterations: &mut Iterations<'_>,
    ) -> Result<Matrix, TcaError> {
        let on_sample = &mut Iterations::new(iterations.run, USUAL_ITERATIONS);
        if !self.likelihood.parameters().is_empty() {
            self.likelihood.descend(Goal::Tolerance, USUAL_TOLERANCE, on_sample)?;
        }
        self.likelihood.release(unmixing);
        self.likelihood.descend(Goal::Tolerance, USUAL_TOLERANCE, on_sample)?;
        let coordinates = self.likelihood.restart();
        let (mut descent, mut small) = (Lbfgs::new(&mut self, coordinates, 0.5), 0);
        let least = LIKELIHOOD_NOISE * coordinates as f64 / rows;
        while small < SMALL_STEPS && iterations.may_step()? {
            let step = descent.step(&mut self);
            iterations.count(1, descent.value());
            match step {
                Ok(gain) => small = if gain < least { small + 1 } else { 0 },
                Err(failure) => {
                    iterations.end_stage(failure.stop(least.max(F32_NOISE)));
                    break;
                }
            }
        }
        Ok(self.likelihood.w())
    }
}

/// A symmetric, positive definite matrix to this `power`.
fn raised(matrix: &Matrix, power: f64) -> Result<Matrix, TcaError> {
    let (values, vectors) = symmetric_eigen(matrix)
        .filter(|(values, _)| values.iter().all(|&value| value > 0.0))
        .ok_or(TcaError::Degenerate)?;
    let scaled =
        Matrix::from_fn(values.len(), values.len(), |k, j| vectors[(k, j)] * values[k].powf(power));
    Ok(&vectors.transpose() * &scaled)
}

/// The densities of the sample's `components`, and which of them may mix.
fn densities<'a>(
    model: &Separation,
    aim: Aim,
    components: &'a Signals,
    run: Run<'_>,
) -> Result<(Likelihood<'a, Factors>, Unmixing), TcaError> {
    let (size, rows) = (components.count(), components.samples());
    let (mut unmixing, mut forest, mut joint) = (Unmixing::free(size), model.forest.clone(), 1);
    match aim {
        Aim::Tca(Structure::Tree) => {
            let sums = moments(components);
            let covariance = Matrix::from_fn(size, size, |u, v| sums[u * size + v] / rows as f64);
            unmixing.precision = cholesky_inverse(&covariance).map(|(precision, _)| precision)
        }
        Aim::Tca(Structure::Clusters) => {
            let within = pairs(size).filter(|&(u, v)| model.groups[u] == model.groups[v]);
            let strengths = within.map(|(u, v)| (u, v, model.dependence[(u, v)]));
            forest = greedy_forest(size, strengths, &EdgePrior::spanning(), usize::MAX);
            (unmixing.labels, joint) = (model.groups.clone(), MOST_TARGETS);
        }
        _ => {
            let lone = Adaptive::all(size);
            let start = lone.guess(components, &Matrix::identity(size));
            return Ok((
                Likelihood::new(components, Factors::new(Vec::new(), lone), start),
                unmixing,
            ));
        }
    }
    let is_recording = memory_of(components) > 1;
    let adapts = |u| is_recording || has_heavy_tails(components.get(u), rows);
    let iterations = &mut Iterations::new(run, USUAL_ITERATIONS);
    let likelihood =
        likelihood_of(components, &Vec::from_iter(0..rows), &forest, joint, adapts, iterations)?;
    Ok((
        likelihood.ok_or(TcaError::NoDensity("a component hardly varies, but in a few rows"))?,
        unmixing,
    ))
}

/// Puts the rows of `w`, which are in white data, in the form that a [`Separation`] promises.
fn canonical(model: &Separation, aim: Aim, w: Matrix) -> Result<Matrix, TcaError> {
    let mut w = unit_rows(w);
    if aim == Aim::Tca(Structure::Clusters) {
        whiten_groups(&mut w, &model.groups, Ok)?;
    }
    let is_leaf = |node| model.forest.neighbours(node).count() == 1;
    for &(u, v) in model.forest.edges().iter().filter(|_| aim == Aim::Tca(Structure::Tree)) {
        if let Some((leaf, anchor)) = [(u, v), (v, u)].into_iter().find(|&(leaf, _)| is_leaf(leaf))
        {
            let (anchor, row) = (w.row(anchor).to_vec(), w.row_mut(leaf));
            add_scaled(row, -dot(row, &anchor), &anchor);
            normalise(row);
        }
    }
    Ok(w)
}

/// Moves the W of a `model` of some `sample` to the optimum of all the rows, in at most so many `steps`.
/// Each call of `pass` must sum a request over those rows. Their number comes back too.
///
/// The subspace, the order of the components, their forest and their groups stay the sample's.
pub fn finish_on_all_rows<E: From<TcaError>>(
    mut model: Separation,
    sample: Samples<'_>,
    aim: Aim,
    steps: usize,
    control: &Control,
    pass: &mut dyn FnMut(&PassRequest) -> Result<PassSums, E>,
) -> Result<(Separation, usize), E> {
    let (run, size) = (Run::start(control, Ok::<_, TcaError>)?, model.components());
    let request = PassRequest {
        mean: model.mean.clone(),
        unmixing: model.unmixing.as_slice().into(),
        job: Job::Moments,
    };
    let PassSums { rows, values } = pass(&request)?.rounded();
    if values.len() != size * (size + 1) {
        return Err(TcaError::from(DataError::Empty).into());
    }
    let means = Vec::from_iter(values[size * size..].iter().map(|sum| sum / rows as f64));
    let covariance = Matrix::from_fn(size, size, |u, v| {
        values[u * size + v] / rows as f64 - means[u] * means[v]
    });
    let (root, whitener) = (raised(&covariance, 0.5)?, raised(&covariance, -0.5)?);
    model
        .mean
        .iter_mut()
        .enumerate()
        .for_each(|(j, mean)| *mean += dot(model.mixing.row(j), &means));

    let mut passes =
        Passes { pass, mean: model.mean.clone(), unmixing: &model.unmixing, failure: None };
    let mut iterations =
        Iterations::resume(run, model.report.iterations.saturating_add(steps), &model.report);
    iterations.stage = "finishing on all rows";
    // The descents on the sample are long, and would magnify the rounding of the passes if they saw it.
    let components = map_to_signals(sample, &request.mean, &model.unmixing);
    let count = rows as f64;
    let w = match aim {
        Aim::Rotation => {
            let mut moments = |w: &Matrix| {
                Some(passes.sums(&(w * &whitener), Job::Tanh)?.into_tanh_moments(size))
            };
            picard_on(
                &mut moments,
                Matrix::identity(size),
                GRADIENT_NOISE / count.sqrt(),
                &mut iterations,
            )
            .map_err(TcaError::from)
        }
        Aim::Infomax => {
            let signs = signs(&components, &Matrix::identity(size));
            let likelihood =
                Likelihood::new(&components, Extended { signs: signs.clone() }, Vec::new());
            let descent = OnAllRows {
                likelihood,
                passes: &mut passes,
                job: &|_| Job::Extended(signs.clone()),
            };
            descent.descend(Unmixing::free(size), count, &mut iterations).map(|w| &w * &root)
        }
        Aim::Amica | Aim::Tca(_) => {
            let (likelihood, unmixing) = densities(&model, aim, &components, run)?;
            let (factors, lone) =
                (likelihood.model.factors.clone(), likelihood.model.lone.components.clone());
            let job = |parameters: &[f64]| Job::Factors {
                factors: factors.clone(),
                lone: lone.clone(),
                parameters: parameters.into(),
            };
            let descent = OnAllRows { likelihood, passes: &mut passes, job: &job };
            descent.descend(unmixing, count, &mut iterations).map(|w| &w * &root)
        }
    };
    passes.failure.map_or(Ok(()), Err)?;
    let change = &canonical(&model, aim, w?)? * &whitener;
    let (back, _) = inverse(&change).ok_or(TcaError::Degenerate)?;
    (model.unmixing, model.mixing) = (&change * &model.unmixing, &model.mixing * &back);

    let (report, whole) = (&mut model.report, iterations.into_report::<Warning>());
    let stale = Warning::of_stop(report.stop);
    report.warnings.retain(|warning| Some(warning) != stale.as_ref());
    report.warnings.extend(match whole.stop {
        Stop::IterationLimit => Some(Warning::PassLimit),
        stop => Warning::of_stop(stop),
    });
    (report.stop, report.iterations) = (whole.stop, whole.iterations);
    Ok((Some(model).filter(Separation::is_finite).ok_or(TcaError::Degenerate)?, rows))
}
