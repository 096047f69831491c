//! AIC, ICL and the bootstrap test of a size.

use treewise_hme::{Criterion, Family, HmeConfig, Observations, Shape, Size};

use crate::support::{Rows, assert_near, chance, normal};

fn among(sizes: impl Iterator<Item = usize>) -> HmeConfig {
    HmeConfig::default().size(Size::Among(sizes.map(Shape::experts).collect())).starts(3)
}

/// Two Gaussians of deviation 1, whose means are so far apart.
fn apart(distance: f64, rows: usize, seed: u64) -> Rows {
    Rows::new(rows, seed, |_, rng| distance * f64::from(chance(0.5, rng)) + normal(rng))
}

#[test]
fn icl_adds_the_entropy_of_the_posteriors_and_refuses_experts_that_overlap() {
    let rows = apart(2.3, 3000, 0);
    let data = Observations::unconditional(rows.y.samples());
    let model = among(1..=2).fit(data).unwrap();
    let (score, posteriors) = (model.summary().score, model.posteriors(data).unwrap());
    let entropy: f64 = (0..3000).flat_map(|i| &posteriors.row(i)[1..]).map(|p| -p * p.ln()).sum();
    assert_near(score.icl().unwrap(), score.bic() + 2.0 * entropy, 1e-6);
    let chosen = among(1..=2).criterion(Criterion::Icl).fit(data).unwrap().summary().score;
    assert_eq!((score.experts, chosen.experts), (2, 1));
}

#[test]
fn the_bootstrap_rejects_too_few_experts_and_is_not_hasty_about_enough() {
    let p_value = |rows: Rows| {
        let config = among(1..=2)
            .family(Family::Gaussian)
            .shared_variance(true)
            .tolerance(1e-4)
            .bootstrap(19);
        let tests = config
            .fit(Observations::unconditional(rows.y.samples()))
            .unwrap()
            .summary()
            .tests
            .clone();
        assert_eq!(
            (tests.len(), tests[0].experts, tests[0].against, tests[0].samples),
            (1, 1, 2, 19)
        );
        tests[0].p_value
    };
    assert_eq!(p_value(apart(3.5, 200, 0)), 0.05);
    // Under the smaller model the p-values are uniform, but for the ties at a ratio of zero.
    let under_null: Vec<f64> = (1..=20).map(|seed| p_value(apart(0.0, 100, seed))).collect();
    assert!(under_null.iter().filter(|&&p| p <= 0.1).count() <= 5, "{under_null:?}");
    assert!(under_null.iter().filter(|&&p| p <= 0.5).count() >= 4, "{under_null:?}");
}
