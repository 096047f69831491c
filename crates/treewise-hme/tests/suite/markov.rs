//! Markov trees on sequences from known chains.

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_hme::{HmeConfig, Matrix, Observations, Shape, Term, Warning};

use crate::support::{assert_near, mean, normal};

/// Targets from a binary tree whose gates keep their decisions with these probabilities, level by
/// level. The leaves have the means 0, 3, 6 and so on. Also returns each row's mean.
fn sequence(stays: &[f64], rows: usize) -> (Matrix, Vec<f64>) {
    let (rng, mut states) = (&mut random_stream(1, 0), vec![false; stays.len()]);
    let mut step = |_| {
        states.iter_mut().zip(stays).for_each(|(state, &stay)| *state ^= !rng.random_bool(stay));
        let below = |&at: &usize| Some(2 * at + 1 + usize::from(*states.get(at)?));
        3.0 * (std::iter::successors(Some(0), below).last().unwrap() - stays.len()) as f64
    };
    let means: Vec<f64> = (0..rows).map(&mut step).collect();
    (Matrix::from_fn(rows, 1, |i, _| means[i] + 0.7 * normal(rng)), means)
}

/// The intercept of each node, or NaN for a gate.
fn levels(model: &treewise_hme::MarkovTree) -> Vec<f64> {
    let mut levels = vec![f64::NAN; model.tree().nodes().len()];
    for coefficient in model.tree().coefficients() {
        if coefficient.term == Term::Intercept && coefficient.previous.is_none() {
            levels[coefficient.node] = coefficient.estimate;
        }
    }
    levels
}

#[test]
fn a_two_level_tree_recovers_the_chains_and_the_experts_that_made_it() {
    let (y, means) = sequence(&[0.9, 0.98, 0.7], 12_000);
    let data = Observations::unconditional(y.samples());
    let model =
        HmeConfig::default().size(Shape::balanced(2, 2)).fit_markov(data, &[12_000]).unwrap();
    let (nodes, levels, transitions) = (model.tree().nodes(), levels(&model), model.transitions());
    assert_near(transitions[0][(0, 0)], 0.9, 0.015);
    for gate in [1, 2] {
        let [a, b] = [0, 1].map(|k| levels[nodes[gate].children[k]]);
        let (low, stay) = if a < 4.5 { (0.0, 0.98) } else { (6.0, 0.7) };
        assert_near(a.min(b), low, 0.06);
        assert_near(a.max(b), low + 3.0, 0.06);
        (0..2).for_each(|k| {
            assert_near(transitions[gate][(k, k)], stay, 0.15 * (1.0 - stay) + 0.003)
        });
    }
    assert!(model.tree().why_no_errors().is_none());
    let path = model.likeliest_path(data, &[12_000]).unwrap();
    let right = path.iter().zip(&means).filter(|&(&at, mean)| (levels[at] - mean).abs() < 1.0);
    assert!(right.count() > 11_600);
}

#[test]
fn a_tree_too_large_for_exact_inference_still_finds_its_regimes() {
    let (y, means) = sequence(&[0.97; 15], 4000);
    let data = Observations::unconditional(y.samples());
    let config = HmeConfig::default().size(Shape::balanced(4, 2)).starts(1);
    let (model, plain) =
        (config.fit_markov(data, &[4000]).unwrap(), config.max_iterations(100).fit(data).unwrap());
    assert!(model.tree().report().warnings.contains(&Warning::MeanField));
    let filtered = model.filter(data, &[4000]).unwrap();
    assert!(mean(&filtered.log_density) > mean(&plain.log_density(data).unwrap()) + 1.0);
    let (levels, path) = (levels(&model), model.likeliest_path(data, &[4000]).unwrap());
    let right = path.iter().zip(&means).filter(|&(&at, mean)| (levels[at] - mean).abs() < 1.6);
    assert!(right.count() > 3600);
}

#[test]
fn a_million_steps_fit_without_underflow() {
    let (y, _) = sequence(&[0.999], 1_000_000);
    let config = HmeConfig::default().size(Shape::experts(2)).standard_errors(false);
    let model = config.fit_markov(Observations::unconditional(y.samples()), &[1_000_000]).unwrap();
    assert_near(model.transitions()[0][(0, 1)], 0.001, 1.5e-4);
}

#[test]
fn a_stream_filters_as_a_batch_does_and_forecasts_follow_the_chain() {
    let (mut y, _) = sequence(&[0.9], 600);
    y[(300, 0)] = f64::NAN;
    let data = Observations::unconditional(y.samples());
    let model = HmeConfig::default().fit_markov(data, &[250, 350]).unwrap();
    let (whole, mut stream) = (model.filter(data, &[250, 350]).unwrap(), model.stream());
    assert_eq!(whole.priors.columns(), 3);
    assert_near(whole.priors[(300, 1)], whole.posteriors[(300, 1)], 1e-12);
    for row in 0..600 {
        if row == 250 {
            stream.restart();
        }
        let one =
            stream.push(Observations::unconditional(y.select_rows(&[row]).samples())).unwrap();
        assert_near(one.log_density[0], whole.log_density[row], 1e-12);
    }
    let (future, table) = (Matrix::zeros(5, 0), &model.transitions()[0]);
    let forecast = stream.forecast(future.samples()).unwrap();
    let (mut first, levels) = (whole.posteriors[(599, 1)], levels(&model));
    for step in 0..5 {
        first = first * table[(0, 0)] + (1.0 - first) * table[(1, 0)];
        assert_near(
            forecast.mean()[(step, 0)],
            first * levels[1] + (1.0 - first) * levels[2],
            1e-9,
        );
    }
    assert!(model.tree().log_density(data).is_err());
    assert!(model.filter(data, &[599]).is_err());
}
