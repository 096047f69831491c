//! On-line EM against batch EM.

use treewise_hme::{Family, Matrix, MixtureConfig, Shape, Warning};

use crate::support::{Rows, assert_near, families, mean, normal, one_tree};

#[test]
fn one_pass_in_small_batches_does_as_well_as_batch_em_in_every_family() {
    for family in families() {
        let (config, test) =
            (one_tree(family, Shape::experts(2)), Rows::of_two_experts(family, 10_000, 1000));
        let mut online = config.online();
        (0..100).for_each(|seed| {
            online.partial_fit(Rows::of_two_experts(family, 300, seed).all()).unwrap()
        });
        let batch = config.tolerance(1e-6).fit(Rows::of_two_experts(family, 10_000, 0).all());
        let [online, batch] = [online.model(), batch]
            .map(|model| mean(&model.unwrap().log_density(test.all()).unwrap()));
        assert_near(online, batch, 0.005);
    }
}

#[test]
fn a_short_memory_follows_a_drift_and_a_review_notices_one() {
    let batch = |k: u64| {
        Rows::new(1000, k, |x, rng| x[0] * if k < 20 { 1.0 } else { -1.0 } + 0.2 * normal(rng))
    };
    let config = one_tree(Family::Gaussian, Shape::experts(1));
    let (mut quick, mut slow) = (config.online().memory(500.0), config.online());
    (0..24).for_each(|k| quick.partial_fit(batch(k).all()).unwrap());
    assert_near(quick.model().unwrap().coefficients()[1].estimate, -1.0, 0.03);
    (0..40).for_each(|k| slow.partial_fit(batch(k).all()).unwrap());
    (0..40).for_each(|k| slow.review(batch(k).all()).unwrap());
    assert_eq!(slow.model().unwrap().report().warnings, [Warning::Drift]);
}

#[test]
fn a_mixture_learns_on_line_and_a_bad_batch_costs_it_nothing() {
    let mut online = MixtureConfig::default().online();
    for seed in 0..30 {
        let noise = Rows::new(1000, seed, |_, _| 0.0).x;
        let x = Matrix::from_fn(1000, 2, |i, j| noise[(i, j)] + 3.0 * f64::from(i % 4 == 0));
        online.partial_fit(x.samples(), None).unwrap();
        assert!(online.partial_fit(Matrix::zeros(5, 3).samples(), None).is_err());
    }
    let mixture = online.model().unwrap();
    assert_near(mixture.weights()[1], 0.25, 0.01);
    assert_near(mixture.means()[(1, 0)], 3.0, 0.08);
}
