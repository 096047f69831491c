//! Signals with odd units, ranks and tails.

use treewise::tca::{Ica, IcaConfig, Separation, TcaConfig, TcaError, Warning};
use treewise::{Matrix, Stop, Whitening};

use crate::support::{assert_close, laplace, normal};

const ROWS: usize = 3000;

fn mixed(columns: usize) -> Matrix {
    &laplace(ROWS, 4, 0) * &normal(4, columns, 1)
}

fn fit(x: &Matrix) -> Separation {
    TcaConfig::default().fit(x.samples()).unwrap()
}

/// The correlation of the worst-recovered source with its best component.
fn worst_match(model: &Separation, x: &Matrix) -> f64 {
    let sources = laplace(ROWS, 4, 0);
    let products = &sources.transpose() * &model.transform(x.samples()).unwrap();
    let deviations = Whitening::fit(sources.samples()).unwrap().deviation().to_vec();
    let best = |k: usize| products.row(k).iter().fold(0.0, |most: f64, p| most.max(p.abs()));
    (0..4).map(|k| best(k) / deviations[k] / ROWS as f64).fold(1.0, f64::min)
}

#[test]
fn units_and_offsets_change_nothing() {
    let x = mixed(4);
    let (scales, offsets) = ([1e-15, 1e-6, 1.0, 1e3], [0.0, 0.0, 1e8, 1e8]);
    let moved = Matrix::from_fn(ROWS, 4, |i, j| x[(i, j)] * scales[j] + offsets[j]);
    let [a, b] = [&x, &moved].map(|x| fit(x).transform(x.samples()).unwrap());
    assert_close(a.as_slice(), b.as_slice(), 0.02);
}

#[test]
fn an_average_reference_in_single_precision_loses_one_rank() {
    let x = mixed(5);
    let less_mean = |i: usize, j| x[(i, j)] - x.row(i).iter().sum::<f64>() / 5.0;
    let referenced = Matrix::from_fn(ROWS, 5, |i, j| f64::from(less_mean(i, j) as f32));
    let model = fit(&referenced);
    assert_eq!(model.report().warnings, [Warning::ReducedRank { rank: 4, columns: 5 }]);
    assert!(worst_match(&model, &referenced) > 0.99 && model.forest().edges().is_empty());
    let too_many = TcaConfig::default().components(5).fit(referenced.samples());
    assert!(too_many.unwrap_err().to_string().contains("rank 4"));
}

#[test]
fn a_constant_column_is_named_and_left_out() {
    let x = mixed(4);
    let padded = Matrix::from_fn(ROWS, 5, |i, j| if j == 0 { 0.1 } else { x[(i, j - 1)] });
    let model = fit(&padded);
    assert_eq!(model.report().warnings, [Warning::ConstantColumn { column: 0 }]);
    assert!(worst_match(&model, &padded) > 0.99);
}

#[test]
fn spikes_and_gaussian_sources_are_warned_of() {
    let mut x = mixed(4);
    x[(1234, 2)] += 1e4;
    assert!(fit(&x).report().warnings.contains(&Warning::Spikes { rows: vec![1234] }));
    let warning = Warning::GaussianComponents { components: vec![0, 1, 2] };
    assert_eq!(fit(&normal(ROWS, 3, 0)).report().warnings, [warning]);
}

#[test]
fn a_transposed_table_is_refused() {
    let error = TcaConfig::default().fit(mixed(4).transpose().samples()).unwrap_err();
    assert_eq!(error, TcaError::Transposed { rows: 4, columns: ROWS });
}

#[test]
fn two_hundred_channels_do_not_overflow() {
    let x = &laplace(1500, 200, 0) * &normal(200, 200, 1);
    let model = IcaConfig::default().max_iterations(5).fit(x.samples()).unwrap();
    let product = model.unmixing() * model.mixing();
    assert_close(product.as_slice(), Matrix::identity(200).as_slice(), 1e-6);
}

#[test]
fn each_ica_separates_heavy_tails() {
    for algorithm in [Ica::FastIca, Ica::Jade, Ica::Picard] {
        let model = IcaConfig::default().algorithm(algorithm).fit(mixed(4).samples()).unwrap();
        assert!(worst_match(&model, &mixed(4)) > 0.99, "{algorithm:?}");
        assert_eq!((model.report().stop, model.forest().edges()), (Stop::Converged, &[][..]));
    }
}
