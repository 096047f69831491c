//! Whitening, on data with awkward units and ranks.

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::internal::random_stream;
use treewise_linalg::internal::whiten;
use treewise_linalg::{Matrix, Samples, Whitening, WhiteningError};

fn mixed(rows: usize, sources: usize, columns: usize) -> Matrix {
    let mut rng = random_stream(0, 0);
    let mut normal =
        |rows, columns| Matrix::from_fn(rows, columns, |_, _| rng.sample(StandardNormal));
    &normal(rows, sources) * &normal(sources, columns)
}

fn mapped(x: &Matrix, change: impl Fn(f64, usize) -> f64) -> Matrix {
    Matrix::from_fn(x.rows(), x.columns(), |i, j| change(x[(i, j)], j))
}

fn whitened(x: &Matrix) -> Matrix {
    Whitening::fit(x.samples()).unwrap().transform(x.samples()).unwrap()
}

fn distance(a: &Matrix, b: &Matrix) -> f64 {
    assert_eq!((a.rows(), a.columns()), (b.rows(), b.columns()));
    a.as_slice().iter().zip(b.as_slice()).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[test]
fn components_are_white_and_map_back_to_the_data() {
    let x = mixed(9001, 4, 6);
    let (whitening, z) = (Whitening::fit(x.samples()).unwrap(), whitened(&x));
    let covariance = mapped(&(&z.transpose() * &z), |v, _| v / 9001.0);
    assert!(distance(&covariance, &Matrix::identity(4)) < 1e-10);
    let back = mapped(&(&z * &whitening.backward().transpose()), |v, j| v + whitening.mean()[j]);
    assert!(distance(&back, &x) < 1e-10);
}

#[test]
fn units_offsets_and_memory_order_do_not_matter() {
    let x = mixed(2000, 5, 5);
    let rescaled = mapped(&x, |v, j| v * [1e-15, 1e-6, 1.0, 1e3, 1e100][j]);
    assert!(distance(&whitened(&rescaled), &whitened(&x)) < 1e-9);
    assert!(distance(&whitened(&mapped(&x, |v, _| v + 1e8)), &whitened(&x)) < 1e-5);
    let by_column = x.transpose();
    let by_column = Samples::column_major(by_column.as_slice(), 2000, 5).unwrap();
    assert_eq!(Whitening::fit(by_column), Whitening::fit(x.samples()));
}

#[test]
fn rounding_adds_no_rank_and_takes_none_away() {
    let roundings: [fn(f64) -> f64; 6] = [
        |v| f64::from(v as f32),
        |v| f64::from((v + 1e4) as f32),
        |v| format!("{v:.5e}").parse().unwrap(),
        |v| format!("{v:.5e}").parse::<f64>().unwrap() * std::f64::consts::PI,
        |v| format!("{:.3}", v + 500.0).parse().unwrap(),
        |v| (v * 300.0).round(),
    ];
    for (k, round) in roundings.iter().enumerate() {
        for rank in [5, 6] {
            let x = mapped(&mixed(3000, rank, 6), |v, _| round(v));
            assert_eq!(Whitening::fit(x.samples()).unwrap().rank(), rank, "rounding {k}");
        }
    }
    let bits = mapped(&mixed(500, 6, 6), |v, _| f64::from(v > 0.0));
    assert_eq!(Whitening::fit(bits.samples()).unwrap().rank(), 6);
}

/// `x` with the mean of each row taken off it.
fn average_referenced(x: &Matrix) -> Matrix {
    let means: Vec<f64> =
        (0..x.rows()).map(|i| x.row(i).iter().sum::<f64>() / x.columns() as f64).collect();
    Matrix::from_fn(x.rows(), x.columns(), |i, j| x[(i, j)] - means[i])
}

#[test]
fn a_stated_resolution_adds_no_rank_and_keeps_weak_sources() {
    const STEP: f64 = 0.097_656_3;
    let rank = |counts: &Matrix, resolution: &[f64]| {
        whiten(mapped(counts, |v, _| v.round() * STEP).samples(), resolution, None)
            .map(|whitening| whitening.rank())
    };
    for gain in [10.0, 100.0] {
        let counts = mapped(&mixed(4000, 40, 16), |v, _| gain * v);
        let rounded_before = mapped(&counts, |v, _| v.round());
        assert_eq!(rank(&counts, &[STEP; 16]), Ok(16));
        assert_eq!(rank(&average_referenced(&counts), &[]), Ok(16));
        assert_eq!(rank(&average_referenced(&counts), &[0.0; 16]), Ok(16));
        assert_eq!(rank(&average_referenced(&counts), &[STEP; 16]), Ok(15));
        assert_eq!(rank(&average_referenced(&rounded_before), &[STEP; 16]), Ok(15));
    }
    // Three strong sources, and one whose amplitude is a step in each of two columns.
    let strong = mixed(4000, 3, 8);
    let weak = |i: usize, j: usize| [(i as f64).sin(), -(i as f64).sin(), 0.0][j.min(2)];
    assert_eq!(rank(&mapped(&strong, |v, _| 500.0 * v), &[STEP; 8]), Ok(3));
    assert_eq!(
        rank(&Matrix::from_fn(4000, 8, |i, j| 500.0 * strong[(i, j)] + weak(i, j)), &[STEP; 8]),
        Ok(4)
    );
    assert_eq!(rank(&strong, &[1e300; 8]), Err(WhiteningError::OnlyRounding));
}

#[test]
fn a_few_components_of_many_columns_are_those_of_the_whole_decomposition() {
    // Long and short tables of low and of full rank, and one that is all but noise.
    for (rows, sources, rank) in [(700, 30, 30), (700, 900, 519), (90, 30, 30), (90, 900, 89)] {
        let x = average_referenced(&mixed(rows, sources, 520));
        let (few, all) =
            (whiten(x.samples(), &[], Some(5)).unwrap(), Whitening::fit(x.samples()).unwrap());
        assert_eq!([few.rank(), all.rank()], [rank; 2]);
        let z = few.transform(x.samples()).unwrap();
        assert!(
            distance(&mapped(&(&z.transpose() * &z), |v, _| v / rows as f64), &Matrix::identity(5))
                < 1e-10
        );
        assert!(
            distance(&z, &all.truncated(5).unwrap().transform(x.samples()).unwrap()) < 1e-3,
            "{rows} {sources}"
        );
    }
    let low = mixed(90, 3, 520);
    assert_eq!(
        whiten(low.samples(), &[], Some(5)),
        Err(WhiteningError::Components { components: 5, rank: 3 })
    );
    assert_eq!(
        whiten(low.samples(), &[], Some(0)),
        Err(WhiteningError::Components { components: 0, rank: 3 })
    );
}

#[test]
fn a_constant_column_gets_no_weight() {
    let x =
        mapped(
            &mixed(300, 3, 3),
            |v, j| if j == 0 { (0.1 + v.sin() * 0.01) - v.sin() * 0.01 } else { v },
        );
    let whitening = Whitening::fit(x.samples()).unwrap();
    assert_eq!((whitening.rank(), whitening.deviation()[0]), (2, 0.0));
    assert_eq!([whitening.forward()[(0, 0)], whitening.forward()[(1, 0)]], [0.0; 2]);
}

#[test]
fn unusable_data_is_refused() {
    let x = mixed(50, 2, 3);
    assert_eq!(Whitening::fit(Matrix::zeros(9, 2).samples()), Err(WhiteningError::Constant));
    let huge = mapped(&x, |v, j| v * [1.0, 1e300, 1.0][j]);
    assert_eq!(Whitening::fit(huge.samples()), Err(WhiteningError::Scale { column: 1 }));
    let too_many = Whitening::fit(x.samples()).unwrap().truncated(3);
    assert_eq!(too_many, Err(WhiteningError::Components { components: 3, rank: 2 }));
}
