//! Experts of the user's own.

use rayon::prelude::*;
use treewise_hme::{CustomExpert, Family, Hme, HmeConfig, Matrix, Shape, Stop, Warning};

use crate::support::{Rows, assert_near, normal, one_tree};

/// A unit Gaussian about its one parameter, plus what another model predicts.
struct Level {
    baseline: Option<Hme>,
    /// The new level, from the old one and the mean residual.
    step: fn(f64, f64) -> f64,
}

impl CustomExpert for Level {
    fn start(&self) -> Vec<f64> {
        vec![0.0]
    }

    fn statistic_count(&self) -> usize {
        2
    }

    fn log_density(&self, parameters: &[f64], x: &[f64], y: f64) -> f64 {
        -0.5 * (y - self.mean(parameters, x)).powi(2) - 0.5 * std::f64::consts::TAU.ln()
    }

    fn accumulate(&self, parameters: &[f64], x: &[f64], y: f64, weight: f64, sums: &mut [f64]) {
        sums[0] += weight;
        sums[1] += weight * (y - self.mean(parameters, x));
    }

    fn update(&self, sums: &[f64], parameters: &mut [f64]) {
        parameters[0] = (self.step)(parameters[0], sums[1] / sums[0]);
    }

    fn mean(&self, parameters: &[f64], x: &[f64]) -> f64 {
        let Some(baseline) = &self.baseline else { return parameters[0] };
        let row = Matrix::from_vec(x.to_vec(), 1, x.len()).unwrap();
        let halves =
            [0.5; 2].par_iter().map(|half| half * baseline.mean(row.samples()).unwrap()[(0, 0)]);
        parameters[0] + halves.sum::<f64>()
    }
}

#[test]
fn an_expert_may_call_another_model_and_start_parallel_work() {
    let config = one_tree(Family::Gaussian, Shape::experts(1));
    let baseline = config.fit(Rows::new(500, 0, |x, rng| x[0] + 0.01 * normal(rng)).all()).unwrap();
    let expert =
        || Level { baseline: Some(baseline.clone()), step: |level, residual| level + residual };
    let rows = Rows::new(40, 1, |x, _| x[0] + 3.0);
    let model = config.fit_with(expert(), rows.all()).unwrap();
    assert_near(model.parameters(0).unwrap()[0], 3.0, 0.01);
    assert_near(model.mean(rows.x.samples()).unwrap()[0], rows.y[(0, 0)], 0.01);
}

#[test]
fn an_m_step_that_goes_downhill_or_has_no_solution_is_not_convergence() {
    let rows = Rows::new(300, 0, |_, rng| 3.0 + normal(rng));
    let stop = |step| {
        let config = HmeConfig::default().size(Shape::experts(1));
        let model = config.fit_with(Level { baseline: None, step }, rows.all()).unwrap();
        (model.report().stop, model.report().warnings.clone())
    };
    assert_eq!(stop(|level, residual| level + residual), (Stop::Converged, vec![]));
    let failed = |stop| (stop, vec![Warning::Stalled { stop }]);
    assert_eq!(stop(|level, residual| level - residual), failed(Stop::StepRejected));
    assert_eq!(stop(|_, _| f64::NAN), failed(Stop::FactorisationFailed));
}
