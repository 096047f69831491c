//! One expert without a ridge, against statsmodels 0.15: `GLM` with `offset` and `freq_weights`,
//! and `MNLogit` on repeated rows. Log-likelihoods are at the most likely dispersion.

use treewise_hme::{Family, Inputs, Matrix, Observations, Shape};

use crate::support::{assert_near, one_tree};

/// Fits the target that `target` makes from a predictor, an even draw and the second input.
fn check(
    family: Family,
    target: fn(f64, f64, f64) -> f64,
    want: &[(f64, f64)],
    log_likelihood: f64,
) {
    let x = Matrix::from_fn(120, 2, |i, j| {
        [10.0 + 3.0 * (i as f64).sin(), ((i * i) as f64 / 7.0).cos()][j]
    });
    let offsets: Vec<f64> = (0..120).map(|i| f64::from(i % 3) / 4.0).collect();
    let weights: Vec<f64> = (0..120).map(|i| f64::from(1 + i % 2)).collect();
    let y = Matrix::from_fn(120, 1, |i, _| {
        let predictor = 0.2 * (x[(i, 0)] - 10.0) - 0.7 * x[(i, 1)] + offsets[i];
        target(predictor, (i as f64 * 0.618_033_988_749_894_9).fract(), x[(i, 1)])
    });
    let inputs = match family {
        Family::Multinomial => x.samples().into(),
        _ => Inputs::with_offsets(x.samples(), &offsets),
    };
    let data = Observations::new(inputs, y.samples()).weights(&weights);
    let model = one_tree(family, Shape::experts(1)).ridge(0.0).fit(data).unwrap();
    let found = model.coefficients();
    for (k, &(estimate, error)) in want.iter().enumerate() {
        assert_near(found[k].estimate, estimate, 1e-6);
        assert_near(found[k].standard_error.unwrap(), error, 1e-6);
    }
    assert_near(model.summary().score.log_likelihood, log_likelihood, 1e-6);
}

#[test]
fn gaussian() {
    let want = [(-0.78295392, 0.32260409), (0.17748310, 0.03161950), (-0.68408677, 0.09964445)];
    check(Family::Gaussian, |eta, u, _| eta + 3.0 * u * u, &want, -234.00328091);
}

#[test]
fn binomial() {
    let want = [(-1.75234296, 0.76866674), (0.17576430, 0.07640869), (-0.75816264, 0.24339255)];
    check(Family::Binomial, |eta, u, _| f64::from(eta + 4.0 * u > 2.0), &want, -117.34977427);
}

#[test]
fn poisson() {
    let want = [(-1.83369342, 0.26188550), (0.22328467, 0.02339122), (-0.90427679, 0.07341148)];
    check(Family::Poisson, |eta, u, _| (4.0 * u * eta.exp()).floor(), &want, -321.46050394);
}

#[test]
fn gamma() {
    let want = [(-2.38298772, 0.17520791), (0.18670769, 0.01717271), (-0.68939125, 0.05411740)];
    check(Family::Gamma, |eta, u, _| (0.1 + u) * eta.exp(), &want, -58.50556738);
}

#[test]
fn multinomial() {
    let want = [
        (0.03633399, 1.03591176),
        (0.10851985, 0.10703022),
        (-0.54370660, 0.33180487),
        (-1.75430292, 1.11278523),
        (0.25367904, 0.11183806),
        (0.39038450, 0.35824547),
    ];
    let class = |eta, u: f64, x| {
        f64::from(eta + 4.0 * u > 1.5) + f64::from((7.0 * u).fract() + x / 3.0 > 0.5)
    };
    check(Family::Multinomial, class, &want, -173.80706317);
}
