//! Subjects that keep to one expert.

use treewise_core::internal::random_stream;
use treewise_hme::{
    EarlyStopping, Family, HmeConfig, HmeError, Inputs, Matrix, Observations, Shape, Size,
};

use crate::support::{
    assert_is_maximum, assert_near, chance, exact, linear, logistic, normal, normal_density,
    one_tree,
};

/// A trait of each subject and a dose in each row. A subject's rows do not lie together.
struct Panel {
    x: Matrix,
    y: Matrix,
    subjects: Vec<usize>,
    is_second: Vec<bool>,
}

impl Panel {
    fn new(count: usize, each: usize) -> Self {
        let rng = &mut random_stream(0, 0);
        let traits: Vec<f64> = (0..count).map(|_| normal(rng)).collect();
        let is_second: Vec<bool> = traits.iter().map(|&value| chance(value - 0.7, rng)).collect();
        let subjects: Vec<usize> = (0..count * each).map(|row| row % count).collect();
        let x = Matrix::from_fn(count * each, 2, |i, j| {
            if j == 0 { traits[subjects[i]] } else { normal(rng) }
        });
        let y = Matrix::from_fn(count * each, 1, |i, _| {
            f64::from(is_second[subjects[i]]) * (1.0 + x[(i, 1)]) + normal(rng)
        });
        Self { x, y, subjects, is_second }
    }

    fn all(&self) -> Observations<'_> {
        Observations::new(Inputs::from(self.x.samples()).subjects(&self.subjects), self.y.samples())
    }

    /// The joint density of each expert and the rows of `subject`, which have these `weights`.
    fn joint(&self, estimates: &[f64], subject: usize, weights: &[f64]) -> [f64; 2] {
        let second = logistic(linear(estimates, &self.x.row(subject)[..1]));
        let rows = || (0..self.y.rows()).skip(subject).step_by(self.is_second.len());
        let of_rows = |expert: &[f64]| {
            let density =
                |i| normal_density(self.y[(i, 0)], linear(expert, &self.x.row(i)[1..]), expert[2]);
            rows().map(|i| density(i).powf(weights[i])).product::<f64>()
        };
        [(1.0 - second) * of_rows(&estimates[2..5]), second * of_rows(&estimates[5..])]
    }
}

fn gated_by_the_trait(config: HmeConfig) -> HmeConfig {
    config.gate_inputs([0]).expert_inputs([1])
}

#[test]
fn the_fit_and_each_subject_s_posterior_match_a_sum_over_its_experts() {
    let panel = Panel::new(300, 3);
    let weights: Vec<f64> = (0..900).map(|i| f64::from(i % 7 % 3)).collect();
    let data = panel.all().weights(&weights);
    let model = gated_by_the_trait(exact(Family::Gaussian, 2)).fit(data).unwrap();
    assert_is_maximum(&model, |all| {
        (0..300).map(|k| panel.joint(all, k, &weights).iter().sum::<f64>().ln()).sum()
    });
    let estimates = Vec::from_iter(model.coefficients().iter().map(|found| found.estimate));
    let (posteriors, mut entropy) = (model.posteriors(data).unwrap(), 0.0);
    for row in 0..900 {
        let [first, second] = panel.joint(&estimates, row % 300, &weights);
        assert_near(posteriors[(row, 2)], second / (first + second), 1e-9);
        entropy -= posteriors.row(row)[1..].iter().map(|p| p * p.ln() / 3.0).sum::<f64>();
    }
    assert_near(model.summary().score.entropy.unwrap(), entropy, 1e-6);
    let unweighted: f64 =
        (0..300).map(|k| panel.joint(&estimates, k, &[1.0; 900]).iter().sum::<f64>().ln()).sum();
    assert_near(model.log_density(panel.all()).unwrap().iter().sum(), unweighted, 1e-8);
}

#[test]
fn every_search_and_missing_inputs_find_the_subjects_experts() {
    let mut panel = Panel::new(80, 20);
    (0..1600).step_by(11).for_each(|i| panel.x[(i, 1)] = f64::NAN);
    let config =
        gated_by_the_trait(one_tree(Family::Gaussian, Shape::experts(2)).missing_values(true));
    let total = |config: &HmeConfig| {
        let model = config.fit(panel.all()).unwrap();
        let total: f64 = model.log_density(panel.all()).unwrap().iter().sum();
        assert_near(total, model.summary().score.log_likelihood, 3.0);
        (model, total)
    };
    let (model, want) = total(&config);
    let posteriors = model.posteriors(panel.all()).unwrap();
    assert!((0..80).filter(|&k| (posteriors[(k, 2)] > 0.5) == panel.is_second[k]).count() >= 79);
    for other in [
        config.clone().size(Size::Automatic),
        config.clone().size(Size::Grown),
        config.clone().size(Shape::balanced(2, 2)).prune(true),
        config.clone().early_stopping(EarlyStopping::Folds(4)),
    ] {
        assert_near(total(&other).1, want, 15.0);
    }
}

#[test]
fn rows_are_held_out_by_subject() {
    let sizes = [10, 100, 1000];
    let subjects: Vec<usize> = (0..3).flat_map(|k| vec![k; sizes[k]]).collect();
    let (y, none) = (Panel::new(1110, 1).y, Matrix::zeros(1110, 0));
    let data = Observations::new(Inputs::from(none.samples()).subjects(&subjects), y.samples());
    let model = exact(Family::Gaussian, 1).calibration_share(0.3).fit(data).unwrap();
    assert!([110.0, 1010.0, 1100.0].contains(&model.summary().score.rows));
}

#[test]
fn a_gate_input_that_varies_within_a_subject_is_refused() {
    let error = exact(Family::Gaussian, 2).fit(Panel::new(30, 2).all()).unwrap_err();
    assert_eq!(error, HmeError::VariesInSubject { row: 30, input: 1 });
}
