//! Stationary chains, weighted sequences, and sequences that lack inputs.

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_hme::{Family, MarkovTree, Matrix, Shape};

use crate::support::{
    Rows, assert_is_maximum, assert_near, exact, logistic, normal, normal_density, one_tree,
};

/// Two states, whose slopes in the first input are 2 and -1.
fn regimes(rows: usize) -> Rows {
    let (x, rng, mut state) = (Rows::new(rows, 0, |_, _| 0.0).x, &mut random_stream(0, 1), false);
    let y = Matrix::from_fn(rows, 1, |i, _| {
        state ^= rng.random_bool(if state { 0.2 } else { 0.08 });
        0.6 * normal(rng) + if state { 3.0 - x[(i, 0)] } else { 2.0 * x[(i, 0)] }
    });
    Rows { x, y }
}

fn estimates(model: &MarkovTree) -> Vec<f64> {
    model.tree().coefficients().iter().map(|found| found.estimate).collect()
}

#[test]
fn a_stationary_chain_maximises_the_forward_recursion() {
    let rows = regimes(900);
    // In short sequences the first steps say as much of the transitions as the others do.
    for length in [900, 3] {
        let config = exact(Family::Gaussian, 2).gate_inputs([]).expert_inputs([0]).stationary(true);
        let model = config
            .shared_variance(true)
            .fit_markov(rows.all(), &vec![length; 900 / length])
            .unwrap();
        assert_is_maximum(model.tree(), |all| {
            let (enter, stay) = (logistic(all[0]), logistic(all[1]));
            let (mut second, mut total) = (0.0, 0.0);
            for i in 0..900 {
                second = if i % length == 0 {
                    enter / (enter + 1.0 - stay)
                } else {
                    second * stay + (1.0 - second) * enter
                };
                let [a, b] = [2, 5].map(|k| {
                    normal_density(rows.y[(i, 0)], all[k] + all[k + 1] * rows.x[(i, 0)], all[k + 2])
                });
                let density = (1.0 - second) * a + second * b;
                (second, total) = (second * b / density, total + density.ln());
            }
            total
        });
    }
}

#[test]
fn a_sequence_s_weight_repeats_it_and_a_row_without_weight_is_a_gap() {
    let (mut rows, config) = (regimes(600), exact(Family::Gaussian, 2).standard_errors(false));
    let weights: Vec<f64> =
        (0..600).map(|i| if i % 17 == 5 { 0.0 } else { f64::from(1 + i / 200) }).collect();
    let weighted = config.fit_markov(rows.all().weights(&weights), &[100; 6]).unwrap();
    (0..600).filter(|&i| weights[i] == 0.0).for_each(|i| rows.y[(i, 0)] = f64::NAN);
    let order: Vec<usize> = (0..600).chain(200..600).chain(400..600).collect();
    let repeated = Rows { x: rows.x.select_rows(&order), y: rows.y.select_rows(&order) };
    let want = config.fit_markov(repeated.all(), &[100; 12]).unwrap();
    let [found, wanted] = [&weighted, &want].map(|model| model.tree().summary().score);
    assert_near(found.bic(), wanted.bic(), 1e-4);
    assert_near(found.entropy.unwrap(), wanted.entropy.unwrap(), 1e-2);
    estimates(&weighted).iter().zip(estimates(&want)).for_each(|(a, b)| assert_near(*a, b, 1e-3));
}

#[test]
fn missing_inputs_are_integrated_out_of_the_fit_and_the_predictions() {
    let (mut rows, config) = (regimes(3000), one_tree(Family::Gaussian, Shape::experts(2)));
    let whole = config.fit_markov(rows.all(), &[3000]).unwrap();
    (0..3000).step_by(3).for_each(|i| rows.x[(i, 0)] = f64::NAN);
    assert!(config.fit_markov(rows.all(), &[3000]).is_err());
    let model = config.missing_values(true).fit_markov(rows.all(), &[3000]).unwrap();
    // Filling in the mean would make the first deviation 1.25, and not 0.6.
    estimates(&model)
        .iter()
        .zip(estimates(&whole))
        .skip(6)
        .for_each(|(a, b)| assert_near(*a, b, 0.06));
    let logs = model.filter(rows.all(), &[3000]).unwrap().log_density;
    assert_near(logs.iter().sum(), model.tree().summary().score.log_likelihood, 1e-6);
    let ends = model.predict(rows.all(), &[3000]).unwrap().intervals(0.9).unwrap();
    let covered =
        (0..3000).step_by(3).filter(|&i| (ends[(i, 0)]..ends[(i, 1)]).contains(&rows.y[(i, 0)]));
    assert_near(covered.count() as f64 / 1000.0, 0.9, 0.03);
}
