//! All the factors of a density, as one model whose parameters move together.

use treewise_hme::internal::log_sum;

use super::factor::Factor;
use super::kernel::{Derivatives, add_factor};
use crate::sources::{Adaptive, InverseHessian, Pass, SourceModel};

/// The precision of each slope, and the rows that the pooled variance is worth to each expert.
const RIDGE: f64 = 0.1;
const SPREAD_ROWS: f64 = 1.0;

/// Factors, and then an adaptive density for each component that none of them describes. Log
/// densities are right up to a constant.
pub(super) struct Factors {
    pub(super) factors: Vec<Factor>,
    pub(super) lone: Adaptive,
    /// The prior of each of the factors' parameters, and its rough curvature.
    priors: Vec<Prior>,
    curvatures: Vec<f64>,
}

/// A precision, or for a log deviation the pooled variance.
#[derive(Clone, Copy)]
enum Prior {
    Ridge(f64),
    Variance(f64),
}

/// The prior and the rough curvature of each of a factor's parameters.
fn describe(factor: &Factor) -> Vec<(Prior, f64)> {
    let experts = || factor.parameters.chunks_exact(factor.stride());
    // Under a gate the shares vary with the parent, so all count alike.
    let total = log_sum(experts().map(|expert| expert[0]));
    let share = |expert: &[f64]| {
        factor.parent.map_or((expert[0] - total).exp(), |_| 1.0 / factor.experts() as f64)
    };
    let pooled = |a: usize| {
        experts().map(|expert| share(expert) * 2.0 * expert[factor.place(a)]).sum::<f64>().exp()
    };
    let ridge = |j: usize| Prior::Ridge(if j == 0 { 1e-3 * RIDGE } else { RIDGE });
    let mut all = Vec::new();
    for expert in experts() {
        let share = share(expert).max(1e-3);
        all.extend((0..factor.inputs()).map(|j| (ridge(j), 0.3 * share)));
        for a in 0..factor.targets.len() {
            all.push((Prior::Variance(pooled(a)), share));
            all.extend(
                (0..factor.inputs() + a)
                    .map(|j| (ridge(j), share * (-2.0 * expert[factor.place(a)]).exp())),
            );
        }
    }
    all
}

impl Factors {
    pub(super) fn new(factors: Vec<Factor>, lone: Adaptive) -> Self {
        let (priors, curvatures) = factors.iter().flat_map(describe).unzip();
        Self { factors, lone, priors, curvatures }
    }

    /// The parameters that the factors came with.
    pub(super) fn parameters(&self) -> Vec<f64> {
        self.factors.iter().flat_map(|factor| factor.parameters.clone()).collect()
    }

    /// The factors, with these `parameters`.
    pub(super) fn with(&self, parameters: &[f64]) -> Vec<Factor> {
        let mut factors = self.factors.clone();
        let places = factors.iter_mut().flat_map(|factor| &mut factor.parameters);
        places.zip(parameters).for_each(|(to, from)| *to = *from);
        factors
    }
}

impl SourceModel for Factors {
    fn add_block(&self, parameters: &[f64], pass: Pass<'_>) {
        let Pass { components, weights, logs, scores, gradient } = pass;
        let mut first = 0;
        for factor in &self.factors {
            let range = first..first + factor.parameters.len();
            first = range.end;
            let derivatives =
                Derivatives { weights, scores, parameters: &mut gradient[range.clone()] };
            add_factor(factor, &parameters[range], components, logs, Some(derivatives));
        }
        let rest = Pass { components, weights, logs, scores, gradient: &mut gradient[first..] };
        self.lone.add_block(&parameters[first..], rest);
    }

    fn penalty(&self, parameters: &[f64], rows: f64, gradient: &mut [f64]) -> f64 {
        let first = self.priors.len();
        let mut total = self.lone.penalty(&parameters[first..], rows, &mut gradient[first..]);
        for ((prior, &parameter), entry) in self.priors.iter().zip(parameters).zip(gradient) {
            let (cost, slope) = match *prior {
                Prior::Ridge(precision) => {
                    (0.5 * precision * parameter * parameter, precision * parameter)
                }
                Prior::Variance(pooled) => {
                    let ratio = pooled * (-2.0 * parameter).exp();
                    (SPREAD_ROWS * (parameter + 0.5 * ratio), SPREAD_ROWS * (1.0 - ratio))
                }
            };
            total += cost / rows;
            *entry += slope / rows;
        }
        total
    }

    fn inverse_hessian(&self, parameters: &[f64]) -> Vec<InverseHessian> {
        let mut blocks = vec![InverseHessian::Diagonal(self.curvatures.clone())];
        blocks.extend(self.lone.inverse_hessian(&parameters[self.priors.len()..]));
        blocks
    }

    fn has_scale(&self, u: usize) -> bool {
        self.lone.has_scale(u)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::{Likelihood, Unmixing, assert_gradient, waves};

    #[test]
    fn the_gradient_matches_finite_differences() {
        let values = |size: usize| (0..size).map(move |k| 0.5 * ((k * k + size) as f64).sin());
        let factor = |parent, targets: &[usize], size: usize| Factor {
            parent,
            targets: targets.to_vec(),
            parameters: values(size).collect(),
        };
        let factors =
            vec![factor(None, &[3], 6), factor(Some(3), &[0], 15), factor(None, &[1, 2, 4], 20)];
        let (signals, model) = (waves(6), Factors::new(factors, Adaptive { components: vec![5] }));
        let parameters = model.parameters().into_iter().chain(values(12)).collect();
        let mut likelihood = Likelihood::new(&signals, model, parameters);
        likelihood.release(Unmixing::free(6));
        likelihood.weigh(|i| f32::from(i % 5 > 0));
        assert_gradient(&mut likelihood);
    }
}
