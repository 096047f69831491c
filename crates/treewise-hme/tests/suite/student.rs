//! Student's t against statrs, SciPy, and the models that made the rows.

use rand::RngExt;
use rand_distr::StudentT;
use statrs::distribution::{Continuous, ContinuousCDF, StudentsT};
use treewise_core::internal::random_stream;
use treewise_hme::{
    Experts, Family, Gates, Hme, HmeConfig, Inputs, Matrix, Observations, Shape, Stop, Term,
};

use crate::support::{Rows, assert_near, mean, normal, one_tree};

const SCALE: Term = Term::Parameter("scale");
const FREEDOM: Term = Term::Parameter("degrees of freedom");

fn estimates(model: &Hme, term: Term) -> Vec<f64> {
    let all = model.coefficients().into_iter();
    all.filter(|c| c.term == term && c.previous.is_none()).map(|c| c.estimate).collect()
}

/// The reference maximises `scipy.stats.t.logpdf`, and inverts its numerical Hessian.
#[test]
fn one_expert_with_weights_and_offsets_matches_scipy() {
    let x = Matrix::from_fn(120, 2, |i, j| {
        [10.0 + 3.0 * (i as f64).sin(), ((i * i) as f64 / 7.0).cos()][j]
    });
    let offsets: Vec<f64> = (0..120).map(|i| f64::from(i % 3) / 4.0).collect();
    let weights: Vec<f64> = (0..120).map(|i| f64::from(1 + i % 2)).collect();
    let y = Matrix::from_fn(120, 1, |i, _| {
        let noise = 0.3 * (2.9 * ((i as f64 * 0.618_033_988_749_894_9).fract() - 0.5)).tan();
        0.2 * (x[(i, 0)] - 10.0) - 0.7 * x[(i, 1)] + offsets[i] + noise
    });
    let inputs = Inputs::with_offsets(x.samples(), &offsets);
    let config = one_tree(Family::Student, Shape::experts(1)).ridge(0.0).tolerance(1e-14);
    let model = config.fit(Observations::new(inputs, y.samples()).weights(&weights)).unwrap();
    let want = [
        (Term::Intercept, -1.9354159, 0.1631521),
        (Term::Input(0), 0.1934679, 0.0161783),
        (Term::Input(1), -0.6905701, 0.050675),
        (SCALE, 0.3450447, 0.0410415),
        (FREEDOM, 2.0682541, 0.4567033),
    ];
    assert_eq!((model.coefficients().len(), model.report().stop), (5, Stop::Converged));
    for (found, (term, estimate, error)) in model.coefficients().into_iter().zip(want) {
        assert_eq!(found.term, term);
        assert_near(found.estimate, estimate, 1e-5);
        assert_near(found.standard_error.unwrap(), error, 1e-5);
    }
    assert_near(model.summary().score.log_likelihood, -157.9605216, 1e-6);
    let want = -1.9354159 + 0.1934679 * x[(2, 0)] - 0.6905701 * x[(2, 1)] + offsets[2];
    assert_near(model.mean(inputs).unwrap()[(2, 0)], want, 1e-4);
}

#[test]
fn the_density_the_cdf_the_quantiles_the_variance_and_the_draws_are_those_of_statrs() {
    for truth in [0.8, 3.0, 12.0] {
        let rng = &mut random_stream(2, 0);
        let y = Matrix::from_fn(20_000, 1, |_, _| {
            7.0 + 3.0 * rng.sample(StudentT::new(truth).unwrap())
        });
        let config = one_tree(Family::Student, Shape::experts(1));
        let model = config.fit(Observations::unconditional(y.samples())).unwrap();
        let [location, scale, freedom] =
            [Term::Intercept, SCALE, FREEDOM].map(|term| estimates(&model, term)[0]);
        assert_near(location, 7.0, 0.1);
        assert_near(scale, 3.0, 0.1);
        assert_near(freedom, truth, 3.0 * model.coefficients()[2].standard_error.unwrap());

        let reference = StudentsT::new(location, scale, freedom).unwrap();
        let at = Matrix::from_vec(vec![-1e4, -30.0, 4.0, 6.9, 8.0, 50.0], 6, 1).unwrap();
        let none = Matrix::zeros(6, 0);
        let predictive = model.predict(none.samples()).unwrap();
        let logs = model.log_density(Observations::unconditional(at.samples())).unwrap();
        let cdf = predictive.cdf(at.samples()).unwrap();
        for (i, &y) in at.as_slice().iter().enumerate() {
            assert_near(logs[i], reference.ln_pdf(y), 1e-9);
            assert_near(cdf[(i, 0)] / reference.cdf(y), 1.0, 1e-9);
        }
        let levels = [1e-4, 0.05, 0.5, 0.8, 0.999];
        let quantiles = predictive.quantiles(&levels).unwrap();
        let draws = model.predict(Matrix::zeros(40_000, 0).samples()).unwrap().sample(0);
        for (&quantile, level) in quantiles.row(0).iter().zip(levels) {
            assert_near(reference.cdf(quantile), level, 1e-7);
            let below = draws.as_slice().iter().filter(|&&y| y <= quantile).count();
            assert_near(below as f64 / 40_000.0, level, 0.01);
        }
        // Far out, a tail falls as the power of the degrees of freedom.
        let far = predictive.quantiles(&[1e-20, 1e-21]).unwrap();
        assert_near(
            (far[(0, 1)] - location) / (far[(0, 0)] - location) / 10f64.powf(1.0 / freedom),
            1.0,
            1e-3,
        );
        let variance = predictive.variance().unwrap()[(0, 0)];
        match truth > 2.0 {
            true => assert_near(variance, scale * scale * freedom / (freedom - 2.0), 1e-9),
            false => assert_eq!(variance, f64::INFINITY),
        }
    }
}

#[test]
fn each_expert_recovers_a_scale_and_degrees_of_freedom_of_its_own() {
    let rows = Rows::new(20_000, 0, |x, rng| match x[0] + 0.3 * normal(rng) > -0.3 {
        true => 3.0 + x[1] + 0.2 * rng.sample(StudentT::new(2.0).unwrap()),
        false => -3.0 - x[1] + rng.sample(StudentT::new(8.0).unwrap()),
    });
    let model = one_tree(Family::Student, Shape::experts(2)).fit(rows.all()).unwrap();
    assert_eq!(model.report().stop, Stop::Converged);
    let of_experts = model.coefficients().into_iter().filter(|c| c.node > 0);
    for (found, want) in of_experts.zip([3.0, 0.0, 1.0, 0.2, 2.0, -3.0, 0.0, -1.0, 1.0, 8.0]) {
        let error = found.standard_error.unwrap();
        assert!(error < 0.03 + 0.15 * f64::abs(want), "{found:?}");
        assert_near(found.estimate, want, 3.5 * error);
    }
}

#[test]
fn gaussian_noise_gives_the_gaussian_fit() {
    let rows = Rows::new(3000, 1, |x, rng| 100.0 * x[0] + 0.01 * normal(rng));
    let [student, gaussian] = [Family::Student, Family::Gaussian]
        .map(|family| one_tree(family, Shape::experts(1)).fit(rows.all()).unwrap());
    assert_eq!(student.report().stop, Stop::Converged);
    assert!(estimates(&student, FREEDOM)[0] > 25.0);
    assert_near(
        student.summary().score.log_likelihood,
        gaussian.summary().score.log_likelihood,
        2.0,
    );
    assert_eq!(student.why_no_errors(), None);
}

/// A V with a noise of 0.2, in which this share of the targets are far out.
fn contaminated(rows: usize, seed: u64, share: f64) -> Rows {
    Rows::new(rows, seed, |x, rng| {
        let outlier = if rng.random_bool(share) { 20.0 + 30.0 * normal(rng) } else { 0.0 };
        2.0 * x[0].abs() + x[1] + 0.2 * normal(rng) + outlier
    })
}

#[test]
fn outliers_move_neither_the_default_nor_richer_nodes() {
    let (train, test) = (contaminated(2000, 0, 0.08), contaminated(2000, 1, 0.0));
    let error = |config: HmeConfig| {
        let means = config.fit(train.all()).unwrap().mean(test.x.samples()).unwrap();
        let squares: Vec<f64> =
            (0..2000).map(|i| (means[(i, 0)] - test.y[(i, 0)]).powi(2)).collect();
        mean(&squares).sqrt()
    };
    assert!(error(HmeConfig::default()) > 1.0);
    for (config, bound) in [
        (HmeConfig::default().family(Family::Student), 0.23),
        (one_tree(Family::Student, Shape::experts(2)), 0.21),
        (one_tree(Family::Student, Shape::experts(2)).gates(Gates::Bayes), 0.3),
        (one_tree(Family::Student, Shape::experts(1)).experts(Experts::Network(4)).starts(4), 0.27),
    ] {
        let found = error(config.clone());
        assert!(found < bound, "{found} {config:?}");
    }
}

#[test]
fn a_markov_tree_keeps_its_regimes_among_outliers() {
    let (rng, mut is_high) = (&mut random_stream(3, 0), false);
    let y = Matrix::from_fn(6000, 1, |_, _| {
        is_high ^= rng.random_bool(0.03);
        3.0 * f64::from(is_high) + 0.6 * rng.sample(StudentT::new(1.5).unwrap())
    });
    let config = HmeConfig::default().family(Family::Student).size(Shape::experts(2));
    let model = config.fit_markov(Observations::unconditional(y.samples()), &[6000]).unwrap();
    let levels = estimates(model.tree(), Term::Intercept);
    assert_near(levels[0].min(levels[1]), 0.0, 0.06);
    assert_near(levels[0].max(levels[1]), 3.0, 0.06);
    estimates(model.tree(), FREEDOM).into_iter().for_each(|found| assert_near(found, 1.5, 0.2));
    assert_near(model.transitions()[0][(0, 1)], 0.03, 0.01);
}

#[cfg(feature = "serde")]
#[test]
fn a_model_of_any_family_is_saved_under_that_name_and_loads_unchanged() {
    for family in crate::support::families() {
        let rows = Rows::of_two_experts(family, 300, 0);
        let config = one_tree(family, Shape::experts(2)).missing_values(true);
        let model = config.fit(rows.all()).unwrap();
        let saved = serde_json::to_value(&model).unwrap();
        assert_eq!(saved["family"], family.name());
        assert_eq!(serde_json::from_str::<Hme>(&saved.to_string()).unwrap(), model);
    }
}
