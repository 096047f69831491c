//! Each way of choosing the model.

use std::f64::consts::{E, TAU};

use treewise_hme::{EarlyStopping, Family, Hme, HmeConfig, Shape, Size};

use crate::support::{Rows, assert_near, mean, normal, one_tree};

fn score(model: &Hme, rows: &Rows) -> f64 {
    mean(&model.log_density(rows.all()).unwrap())
}

#[test]
fn description_length_finds_two_experts_by_every_route() {
    let rows = Rows::of_two_experts(Family::Gaussian, 1500, 0);
    let plain = || HmeConfig::default().starts(1);
    for config in [
        plain().size(Size::Among((1..=4).map(Shape::experts).collect())),
        plain().size(Size::Grown),
        plain().size(Size::Cart).prune(true),
        plain().size(Shape::balanced(2, 2)).prune(true),
    ] {
        let model = config.fit(rows.all()).unwrap();
        let summary = model.summary();
        assert_eq!(summary.score.experts, 2, "{config:?}");
        assert!(summary.sizes.len() > 1);
        assert!(summary.sizes.iter().all(|size| size.bic() > summary.score.bic() - 0.1));
    }
}

#[test]
fn starts_agree_on_an_easy_problem() {
    let config = one_tree(Family::Gaussian, Shape::experts(2)).starts(6);
    let model = config.fit(Rows::of_two_experts(Family::Gaussian, 800, 1).all()).unwrap();
    assert_eq!((model.report().starts, model.report().agreeing_starts), (6, 6));
}

#[test]
fn early_stopping_and_a_ridge_each_curb_overfitting() {
    let [train, test] =
        [200, 5000].map(|rows| Rows::new(rows, rows as u64, |x, rng| x[0] + normal(rng)));
    let config = one_tree(Family::Gaussian, Shape::balanced(3, 2)).ridge(1e-3);
    let overfitted = score(&config.fit(train.all()).unwrap(), &test);
    for curbed in [
        config.clone().early_stopping(EarlyStopping::HeldOut(0.25)),
        config.clone().early_stopping(EarlyStopping::Folds(4)),
        config.clone().ridge(10.0),
    ] {
        assert!(score(&curbed.fit(train.all()).unwrap(), &test) > overfitted + 0.05, "{curbed:?}");
    }
}

#[test]
fn the_default_comes_close_to_the_true_density_of_a_line_and_of_a_curve() {
    let best = -0.5 * (TAU * E * 0.09).ln();
    for (bend, bound) in [(0.0, 0.03), (1.0, 0.12)] {
        let [train, test] = [0, 1].map(|seed| {
            Rows::new(3000, seed, |x, rng| {
                x[0] + bend * (2.0 * x[0]).sin() * x[1] + 0.3 * normal(rng)
            })
        });
        let model = HmeConfig::default().fit(train.all()).unwrap();
        assert_eq!(model.trees() > 1, bend > 0.0);
        assert_near(score(&model, &test), best, bound);
    }
}
