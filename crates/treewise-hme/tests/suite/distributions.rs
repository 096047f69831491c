//! What one fit says about each row.

use std::f64::consts::TAU;

use statrs::distribution::{Binomial, DiscreteCDF};
use treewise_hme::{
    Family, Hme, HmeConfig, Inputs, Matrix, Observations, Samples, Shape, Size, Term,
};

use crate::support::{Rows, assert_near, families, mean, normal, one_tree};

/// A node's linear predictor for one output, from the published coefficients.
fn predictor(model: &Hme, node: usize, output: usize, x: &[f64]) -> f64 {
    let terms = model.coefficients().into_iter().filter(|c| (c.node, c.output) == (node, output));
    terms
        .map(|c| match c.term {
            Term::Intercept => c.estimate,
            Term::Input(j) => c.estimate * x[j],
            _ => 0.0,
        })
        .sum()
}

#[test]
fn posteriors_are_sums_over_all_paths() {
    let rows = Rows::new(900, 0, |x, rng| (2.0 * x[0]).sin() * x[1] + 0.3 * normal(rng));
    let shape = Shape::gate([Shape::experts(3), Shape::experts(1), Shape::balanced(2, 2)]);
    let model = one_tree(Family::Gaussian, shape).max_iterations(20).fit(rows.all()).unwrap();
    let (nodes, coefficients) = (model.nodes(), model.coefficients());
    let (priors, posteriors) =
        (model.priors(rows.x.samples()).unwrap(), model.posteriors(rows.all()).unwrap());
    let log_densities = model.log_density(rows.all()).unwrap();
    for i in (0..900).step_by(37) {
        let (x, mut prior, mut joint) =
            (rows.x.row(i), vec![1.0; nodes.len()], vec![0.0; nodes.len()]);
        for (at, node) in nodes.iter().enumerate() {
            let odds: Vec<f64> =
                (0..node.children.len()).map(|k| predictor(&model, at, k, x).exp()).collect();
            for (&child, child_odds) in node.children.iter().zip(&odds) {
                prior[child] = prior[at] * child_odds / odds.iter().sum::<f64>();
            }
        }
        for spread in coefficients.iter().filter(|c| c.term == Term::Deviation) {
            let z = (rows.y[(i, 0)] - predictor(&model, spread.node, 0, x)) / spread.estimate;
            let path = prior[spread.node] * (-0.5 * z * z).exp() / spread.estimate / TAU.sqrt();
            std::iter::successors(Some(spread.node), |&at| nodes[at].parent)
                .for_each(|at| joint[at] += path);
        }
        assert_near(log_densities[i], joint[0].ln(), 1e-9);
        for at in 0..nodes.len() {
            assert_near(priors[(i, at)], prior[at], 1e-9);
            assert_near(posteriors[(i, at)], joint[at] / joint[0], 1e-9);
        }
    }
}

/// Values that cover a family's range, and the width of each.
fn grid(family: Family) -> Vec<(f64, f64)> {
    let steps = |count: u32| (0..count).map(f64::from);
    match family {
        Family::Gaussian => steps(20_000).map(|k| (k * 1e-3 - 10.0, 1e-3)).collect(),
        Family::Beta => {
            let shares = steps(40_000).map(|k| 1.0 / (1.0 + (20.0 - k * 1e-3).exp()));
            shares.map(|y| (y, y * (1.0 - y) * 1e-3)).collect()
        }
        Family::Ordinal => steps(4).map(|k| (k, 1.0)).collect(),
        Family::Gamma | Family::Lognormal | Family::Weibull => {
            steps(20_000).map(|k| (k * 1e-3 - 14.0).exp()).map(|y| (y, y * 1e-3)).collect()
        }
        Family::Poisson | Family::NegativeBinomial => steps(200).map(|k| (k, 1.0)).collect(),
        Family::Binomial => vec![(0.0, 1.0), (1.0, 1.0)],
        _ => vec![(0.0, 1.0), (1.0, 1.0), (2.0, 1.0)],
    }
}

fn check_against_the_density(model: &Hme) {
    let (family, grid) = (model.family(), grid(model.family()));
    let at = |rows: usize| Matrix::from_fn(rows, 2, |_, j| [0.1, 0.6][j]);
    let (one, x, y) = (at(1), at(grid.len()), Matrix::from_fn(grid.len(), 1, |i, _| grid[i].0));
    let data = Observations::new(x.samples(), y.samples());
    let masses: Vec<f64> = model
        .log_density(data)
        .unwrap()
        .iter()
        .zip(&grid)
        .map(|(log, cell)| log.exp() * cell.1)
        .collect();
    let expect = |f: &dyn Fn(f64) -> f64| {
        masses.iter().zip(&grid).map(|(p, cell)| p * f(cell.0)).sum::<f64>()
    };
    assert_near(expect(&|_| 1.0), 1.0, 1e-6);

    let (centre, draws) = (expect(&|y| y), model.predict(at(40_000).samples()).unwrap().sample(1));
    let variance = expect(&|y| (y - centre).powi(2));
    assert_near(mean(draws.as_slice()), centre, 4.0 * (variance / 40_000.0).sqrt());
    let means = model.mean(one.samples()).unwrap();
    match family.has_classes() {
        true => masses.iter().zip(means.as_slice()).for_each(|(p, q)| assert_near(*p, *q, 1e-9)),
        false => assert_near(means[(0, 0)], centre, 1e-5),
    }
    if matches!(family, Family::Binomial | Family::Multinomial) {
        return;
    }
    assert_near(model.predict(one.samples()).unwrap().variance().unwrap()[(0, 0)], variance, 1e-4);
    let cdf = model.predict(x.samples()).unwrap().cdf(y.samples()).unwrap();
    for level in [0.02, 0.5, 0.9] {
        let quantile = model.quantiles(one.samples(), &[level]).unwrap()[(0, 0)];
        let (below, within) =
            (expect(&|y| f64::from(y < quantile)), expect(&|y| f64::from(y <= quantile)));
        assert!(below < level + 1e-3 && within > level - 1e-3, "{family} at {level}");
        assert_near(cdf[(grid.partition_point(|cell| cell.0 <= quantile) - 1, 0)], within, 1e-3);
        let drawn = draws.as_slice().iter().filter(|&&y| y <= quantile).count();
        assert_near(drawn as f64 / 40_000.0, within, 0.01);
    }
}

#[test]
fn each_density_integrates_to_one_and_agrees_with_its_moments_quantiles_and_draws() {
    // No grid covers heavy tails, so `student.rs` compares those with closed forms.
    for family in families().filter(|&family| family != Family::Student) {
        let rows = Rows::of_two_experts(family, 500, 1);
        check_against_the_density(
            &one_tree(family, Shape::balanced(2, 2)).fit(rows.all()).unwrap(),
        );
        check_against_the_density(
            &HmeConfig::default().family(family).starts(1).fit(rows.all()).unwrap(),
        );
    }
}

fn coverage(model: &Hme, rows: &Rows, level: f64) -> f64 {
    let ends = model.predict(rows.x.samples()).unwrap().intervals(level).unwrap();
    let covers = |i: usize| f64::from((ends[(i, 0)]..=ends[(i, 1)]).contains(&rows.y[(i, 0)]));
    mean(&(0..ends.rows()).map(covers).collect::<Vec<_>>())
}

#[test]
fn predictive_intervals_of_the_right_model_cover_as_they_claim() {
    let [train, test] = [0, 1].map(|seed| Rows::of_two_experts(Family::Gaussian, 8000, seed));
    let model = one_tree(Family::Gaussian, Shape::experts(2)).fit(train.all()).unwrap();
    assert_near(coverage(&model, &test, 0.95), 0.95, 0.01);
}

#[test]
fn calibration_mends_the_intervals_of_a_wrong_model() {
    let [train, test] =
        [0, 1].map(|seed| Rows::new(8000, seed, |x, rng| x[0] + normal(rng).powi(3)));
    let config = one_tree(Family::Gaussian, Shape::experts(1));
    assert!(coverage(&config.fit(train.all()).unwrap(), &test, 0.5) > 0.7);
    let calibrated = config.calibration_share(0.5).fit(train.all()).unwrap();
    assert_near(coverage(&calibrated, &test, 0.5), 0.5, 0.03);
    assert_eq!(
        calibrated.predict(test.x.samples()).unwrap().intervals(0.9999).unwrap()[(0, 1)],
        f64::INFINITY
    );
}

#[test]
fn excess_zeros_reach_the_mean_the_quantiles_the_draws_and_the_residuals() {
    for family in [Family::Poisson, Family::Lognormal] {
        let mut rows = Rows::of_two_experts(family, 6000, 0);
        (0..6000).filter(|i| i % 5 < 2).for_each(|i| rows.y[(i, 0)] = 0.0);
        let config = one_tree(family, Shape::experts(2)).zero_inflated(true);
        for config in [config.clone(), config.size(Size::Automatic)] {
            let model = config.fit(rows.all()).unwrap();
            let predictive = model.predict(rows.x.samples()).unwrap();
            let zeros =
                |y: &Matrix| y.as_slice().iter().filter(|&&y| y == 0.0).count() as f64 / 6000.0;
            assert_near(zeros(&predictive.sample(0)), zeros(&rows.y), 0.025);
            assert_near(mean(predictive.mean().as_slice()) / mean(rows.y.as_slice()), 1.0, 0.04);
            let some = rows.x.select_rows(&Vec::from_iter(0..300));
            let quantiles = model.quantiles(some.samples(), &[0.2, 0.9]).unwrap();
            assert!((0..300).filter(|&i| quantiles[(i, 0)] == 0.0).count() > 297);
            let residuals = predictive.residuals(rows.all(), 0).unwrap().into_vec();
            assert_near(mean(&residuals), 0.0, 0.04);
            assert_near(mean(&Vec::from_iter(residuals.iter().map(|z| z * z))), 1.0, 0.06);
        }
    }
}

#[test]
fn successes_have_the_binomial_distribution_of_their_own_trials() {
    let trials: Vec<f64> = (0..3000).map(|i| f64::from(i % 30)).collect();
    let y = Matrix::from_fn(3000, 1, |i, _| (0.3 * trials[i]).round());
    let inputs = Inputs::from(Samples::row_major(&[], 3000, 0).unwrap()).trials(&trials);
    let model = one_tree(Family::Binomial, Shape::experts(1))
        .ridge(0.0)
        .fit(Observations::new(inputs, y.samples()))
        .unwrap();
    let (predictive, chance) = (model.predict(inputs).unwrap(), mean(y.as_slice()) / mean(&trials));
    let (cdf, quantiles) =
        (predictive.cdf(y.samples()).unwrap(), predictive.quantiles(&[0.9]).unwrap());
    let (variances, draws) = (predictive.variance().unwrap(), predictive.sample(0));
    for i in 1..30 {
        let want = Binomial::new(chance, i as u64).unwrap();
        assert_near(cdf[(i, 0)], want.cdf(y[(i, 0)] as u64), 1e-7);
        assert_near(variances[(i, 0)], i as f64 * chance * (1.0 - chance), 1e-6);
        assert_eq!(quantiles[(i, 0)], (0..).find(|&k| want.cdf(k) >= 0.9).unwrap() as f64);
    }
    assert!((0..3000).all(|i| draws[(i, 0)] <= trials[i]));
    assert_near(mean(draws.as_slice()), mean(y.as_slice()), 0.1);
}
