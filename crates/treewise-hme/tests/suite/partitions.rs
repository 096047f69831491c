//! EM on partitions against EM on one table.

use treewise_hme::{Family, Hme, HmeError, Matrix, MixtureConfig, Shape};

use crate::support::{Rows, assert_near, families, normal, one_tree};

fn part(rows: &Rows, range: std::ops::Range<usize>) -> Rows {
    let cut =
        |x: &Matrix| Matrix::from_fn(range.len(), x.columns(), |i, j| x[(range.start + i, j)]);
    Rows { x: cut(&rows.x), y: cut(&rows.y) }
}

#[test]
fn any_cut_gives_the_maximum_of_all_the_rows_in_every_family() {
    for family in families() {
        let rows = Rows::of_two_experts(family, 12_000, 0);
        let (a, b) = (part(&rows, 0..3001), part(&rows, 3001..12_000));
        let config = one_tree(family, Shape::experts(2)).ridge(0.0).tolerance(1e-10);
        let whole = config.fit_partitioned(a.all(), |model| model.sums(rows.all())).unwrap();
        let merged = |model: &Hme| model.sums(a.all())?.merge(&model.sums(b.all())?);
        let cut = config.fit_partitioned(a.all(), merged).unwrap();
        let total = |model: &Hme| model.summary().score.log_likelihood;
        assert_near(total(&cut), total(&whole), 1e-6);
        // The classifiers have several optima, so only fits from one start must agree.
        let want = total(&config.fit(rows.all()).unwrap());
        assert_near(total(&config.fit_partitioned(rows.all(), merged).unwrap()), want, 1e-4);
        assert!(total(&cut) > want - 1e-2);
        assert_near(total(&cut), cut.log_density(rows.all()).unwrap().iter().sum(), 1e-6);
    }
}

#[test]
fn a_mixture_takes_weights_and_gaps_in_its_partitions() {
    let noise = Rows::new(4000, 0, |_, _| 0.0).x;
    let x = Matrix::from_fn(4000, 2, |i, j| match (i + j) % 7 {
        0 => f64::NAN,
        _ => 10.0 * noise[(i, j)] + 40.0 * f64::from(i % 4 == 0),
    });
    let (weights, sample) = (vec![2.0; 4000], Matrix::from_fn(300, 2, |i, j| x[(i, j)]));
    let config = MixtureConfig::default().components(2).shrinkage(0.0).missing_values(true);
    let want = config.fit_weighted(x.samples(), &weights).unwrap();
    let found = config
        .fit_partitioned(sample.samples(), None, |model| model.sums(x.samples(), Some(&weights)))
        .unwrap();
    assert_near(found.summary().score.bic(), want.summary().score.bic(), 0.01);
    assert_near(found.means()[(1, 0)], want.means()[(1, 0)], 0.01);
}

#[test]
fn what_would_be_a_wrong_fit_is_refused() {
    let rows = Rows::new(500, 0, |x, rng| x[0] + x[1] + normal(rng));
    let config = one_tree(Family::Gaussian, Shape::experts(2));
    let flat = Matrix::from_fn(500, 2, |i, j| rows.x[(i, j)] * j as f64);
    let sample = Rows { x: flat, y: rows.y.clone() };
    let fault = config.fit_partitioned(sample.all(), |model| model.sums(rows.all())).unwrap_err();
    assert!(fault.to_string().contains("constant in the sample"), "{fault}");

    let mut first = None;
    let stale = |model: &Hme| first.get_or_insert_with(|| model.sums(rows.all())).clone();
    assert!(config.fit_partitioned(rows.all(), stale).is_err());

    let mut passes = 0;
    let failing = |model: &Hme| {
        passes += 1;
        if passes < 3 { model.sums(rows.all()) } else { Err(HmeError::Scale) }
    };
    assert_eq!(config.fit_partitioned(rows.all(), failing), Err(HmeError::Scale));
    assert_eq!(passes, 3);
}
