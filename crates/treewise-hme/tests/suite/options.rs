//! An option that a way of fitting cannot honour is refused.

use treewise_hme::{EarlyStopping, Family, Gates, HmeConfig, HmeError, MixtureConfig, Shape, Size};

use crate::support::{Rows, one_tree};

#[track_caller]
fn assert_refused<T>(result: Result<T, HmeError>) {
    assert!(matches!(result, Err(HmeError::Option(_))));
}

#[test]
fn fits_that_never_hold_all_the_rows_refuse_at_once_what_needs_them() {
    let rows = Rows::of_two_experts(Family::Gaussian, 100, 0);
    for config in [one_tree(Family::Gaussian, Shape::experts(2)), HmeConfig::default()] {
        for config in [
            config.clone().early_stopping(EarlyStopping::Folds(3)),
            config.clone().calibration_share(0.2),
            config.clone().standard_errors(true),
            config.clone().ridge(-1.0),
        ] {
            assert_refused(config.online().partial_fit(rows.all()));
            assert_refused(config.fit_partitioned(rows.all(), |model| model.sums(rows.all())));
        }
        assert_refused(config.clone().prune(true).online().partial_fit(rows.all()));
    }
    assert_refused(HmeConfig::default().gates(Gates::Network(2)).online().partial_fit(rows.all()));
    assert_refused(
        MixtureConfig::default().components(0).online().partial_fit(rows.x.samples(), None),
    );
}

#[test]
fn a_markov_tree_refuses_what_needs_independent_rows() {
    let rows = Rows::of_two_experts(Family::Gaussian, 100, 0);
    let config = || one_tree(Family::Gaussian, Shape::experts(2));
    for config in [
        config().prune(true),
        config().early_stopping(EarlyStopping::HeldOut(0.2)),
        config().calibration_share(0.2),
        config().size(Size::Grown),
        config().size(Size::Cart),
        config().gates(Gates::Bayes),
    ] {
        assert_refused(config.fit_markov(rows.all(), &[100]));
    }
}
