//! Wild values, coarse rounding, and tables or requests that are too large.
#![cfg(feature = "refine")]

use treewise_synthetic::ClusterProblem;
use treewise_tca::{
    DensityConfig, Ica, IcaConfig, Matrix, Separation, TcaConfig, TcaError, Warning,
};

fn mixed(rows: usize) -> Matrix {
    ClusterProblem::generate(&[1; 8], rows, 0).data().clone()
}

fn spikes(model: &Separation) -> Vec<usize> {
    let named = model.report().warnings.iter().find_map(|warning| match warning {
        Warning::Spikes { rows } => Some(rows.clone()),
        _ => None,
    });
    named.unwrap_or_default()
}

#[test]
fn wild_cells_are_named_however_many_and_however_short_the_table() {
    let fit = |x: &Matrix| IcaConfig::default().max_iterations(20).fit(x.samples()).unwrap();
    for (rows, count) in [(200, 1), (200, 5), (3000, 5), (3000, 30), (3000, 200)] {
        let mut x = mixed(rows);
        assert_eq!(spikes(&fit(&x)), [0; 0]);
        let wild: Vec<usize> = (0..count).map(|k| 3 + 13 * k).collect();
        wild.iter().for_each(|&i| x[(i, 2)] = -999_999.0);
        assert_eq!(spikes(&fit(&x)), wild);
        // A far larger code does not hide the others.
        x[(3, 2)] = 1e12;
        assert_eq!(spikes(&fit(&x)), wild);
    }
}

#[test]
fn wild_rows_that_hide_the_rank_are_named() {
    let (mut x, rows) = (mixed(3000), vec![7, 500, 2999]);
    rows.iter().for_each(|&i| x.row_mut(i).fill(-999_999_999.0));
    assert_eq!(spikes(&TcaConfig::default().fit(x.samples()).unwrap()), rows);
    let error = TcaError::Spikes { rows };
    assert_eq!(TcaConfig::default().components(4).fit(x.samples()).unwrap_err(), error);
    assert_eq!(DensityConfig::default().fit(x.samples()).unwrap_err(), error);
}

#[test]
fn a_column_of_rare_events_has_no_wild_cells() {
    let base = mixed(3000);
    let x =
        Matrix::from_fn(3000, 8, |i, j| if j == 0 { f64::from(i % 30 == 0) } else { base[(i, j)] });
    assert_eq!(spikes(&IcaConfig::default().fit(x.samples()).unwrap()), [0; 0]);
}

#[test]
fn rounding_at_a_stated_resolution_is_no_component() {
    const STEP: f64 = 0.012_345_678_912;
    let base = mixed(2000);
    let x = Matrix::from_fn(2000, 8, |i, j| {
        ((base[(i, j)] - base.row(i).iter().sum::<f64>() / 8.0) / STEP).round() * STEP
    });
    let (x, steps) = (x.samples(), || vec![STEP; 8]);
    assert_eq!(IcaConfig::default().max_iterations(1).fit(x).unwrap().rank(), 8);
    let tca = TcaConfig::default().max_iterations(1).resolution(steps()).fit(x).unwrap();
    for model in [tca, IcaConfig::default().resolution(steps()).fit(x).unwrap()] {
        assert_eq!((model.rank(), model.components()), (7, 7));
        assert!(model.report().warnings.contains(&Warning::ReducedRank { rank: 7, columns: 8 }));
    }
    assert!(matches!(
        DensityConfig::default().resolution(steps()).fit(x),
        Err(TcaError::NoDensity(_))
    ));
    for steps in [vec![STEP; 7], vec![-1.0; 8], vec![f64::NAN; 8]] {
        assert!(matches!(IcaConfig::default().resolution(steps).fit(x), Err(TcaError::Option(_))));
    }
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let noise = |rows, columns| {
        Matrix::from_fn(rows, columns, |i, j| ((i * columns + j) as f64).powf(1.5).sin())
    };
    let error = TcaConfig::default().components(5).fit(noise(10, 40_000).samples()).unwrap_err();
    assert_eq!(error, TcaError::TooManyColumns { columns: 40_000, most: 4096 });
    let x = noise(600, 520);
    let too_many =
        |method, components, most| Err(TcaError::TooManyComponents { method, components, most });
    assert_eq!(TcaConfig::default().fit(x.samples()), too_many("TCA", 520, 512));
    assert_eq!(
        IcaConfig::default().algorithm(Ica::Jade).components(81).fit(x.samples()),
        too_many("JADE", 81, 80)
    );
    let model = IcaConfig::default().components(5).max_iterations(5).fit(x.samples()).unwrap();
    assert_eq!((model.components(), model.rank()), (5, 520));
}

#[test]
fn a_draw_too_large_for_memory_is_an_error() {
    let density = DensityConfig::default().max_iterations(4).fit(mixed(200).samples()).unwrap();
    for rows in [1_000_000_000, usize::MAX] {
        assert_eq!(density.sample(rows, 0), Err(TcaError::TooManyRows { rows, columns: 8 }));
    }
    assert!(density.sample(0, 0).is_err());
    assert_eq!(density.sample(1300, 0).unwrap().rows(), 1300);
}
