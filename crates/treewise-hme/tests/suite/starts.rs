//! Fits that begin at a model, or at given estimates.

use treewise_hme::{Experts, Family, Gates, Hme, HmeConfig, HmeError, MixtureConfig, Shape};

use crate::support::{Rows, assert_near, exact, families, mean, one_tree};

fn total(model: &Hme) -> f64 {
    model.summary().score.log_likelihood
}

#[test]
fn one_step_from_a_maximum_or_from_its_estimates_stays_there() {
    for family in families() {
        let (rows, config) =
            (Rows::of_two_experts(family, 800, 0), exact(family, 2).standard_errors(false));
        let config = config.zero_inflated(family == Family::Poisson).tolerance(1e-8);
        let (best, once) = (config.fit(rows.all()).unwrap(), config.max_iterations(1));
        let estimates = best.coefficients().into_iter().map(|found| found.estimate);
        assert!(total(&once.fit(rows.all()).unwrap()) < total(&best) - 0.05, "{family}");
        for config in [once.clone().start(&best), once.start_values(estimates)] {
            assert_near(total(&config.fit(rows.all()).unwrap()), total(&best), 1e-3);
        }
    }
}

#[test]
fn richer_nodes_go_on_from_where_they_stopped() {
    let (rows, plain) = (
        Rows::of_two_experts(Family::Gaussian, 600, 0),
        one_tree(Family::Gaussian, Shape::experts(2)),
    );
    for config in [
        plain.clone().gates(Gates::Bayes),
        plain.clone().experts(Experts::Network(2)),
        plain.clone().gates(Gates::Network(2)),
    ] {
        let first = config.fit(rows.all()).unwrap();
        assert_near(
            total(&config.start(&first).max_iterations(1).fit(rows.all()).unwrap()),
            total(&first),
            0.3,
        );
    }
    let chain = plain.fit_markov(rows.all(), &[600]).unwrap();
    let again =
        plain.clone().start(chain.tree()).max_iterations(1).fit_markov(rows.all(), &[600]).unwrap();
    assert_near(total(again.tree()), total(chain.tree()), 0.1);
    assert!(matches!(plain.clone().start(chain.tree()).fit(rows.all()), Err(HmeError::Option(_))));
    assert_eq!(
        plain.start_values([1.0]).fit(rows.all()),
        Err(HmeError::StartValues { found: 1, wanted: 11 })
    );
}

#[test]
fn an_online_fit_remembers_the_model_that_it_begins_at() {
    let [first, test] = [0, 1].map(|seed| Rows::of_two_experts(Family::Gaussian, 5000, seed));
    let config = HmeConfig::default().missing_values(true);
    let model = config.clone().size(Shape::experts(2)).fit(first.all()).unwrap();
    let score = |model: &Hme| mean(&model.log_density(test.all()).unwrap());
    let mut online = config.start(&model).online();
    online.partial_fit(Rows::of_two_experts(Family::Gaussian, 3, 2).all()).unwrap();
    assert_near(score(&online.model().unwrap()), score(&model), 0.005);
    assert_eq!(online.model().unwrap().summary().score.rows, 3.0);

    let mixture = MixtureConfig::default().components(2).fit(first.y.samples()).unwrap();
    let mut online = MixtureConfig::default().start(&mixture).online();
    online.partial_fit(test.y.select_rows(&[0, 1, 2]).samples(), None).unwrap();
    assert_near(online.model().unwrap().means()[(0, 0)], mixture.means()[(0, 0)], 0.05);
}
