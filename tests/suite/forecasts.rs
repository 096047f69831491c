//! Lags and forecasts, against closed forms.

use treewise::Matrix;

use crate::support::{Folder, assert_close, column, csv, normal};

const UPPER_DECILE: f64 = 1.281_551_565_544_6;

fn estimates(folder: &Folder) -> Vec<f64> {
    column(&folder.output("show @m.json --coefficients"), "estimate")
}

#[test]
fn an_autoregression_with_an_input_has_the_forecasts_of_its_recursion() {
    let (folder, mut rows) = (Folder::new(), normal(2000, 2, 0));
    for i in 2..2000 {
        rows[(i, 1)] += rows[(i, 0)] + 1.1 * rows[(i - 1, 1)] - 0.4 * rows[(i - 2, 1)];
    }
    folder.write("@a.csv", csv(&rows));
    folder.write("@b.csv", csv(&rows) + "3,\n-1,\n0,\n2,\n");
    for chain in ["", " --markov"] {
        folder.output(&format!("fit @a.csv --target x1 --lags 2 --experts 1 -o @m.json{chain}"));
        let [intercept, slope, first, second, deviation] = estimates(&folder)[..] else { panic!() };
        assert_close(&[slope, first, second], &[1.0, 1.1, -0.4], 0.05);
        let (mut means, mut responses) = (vec![rows[(1998, 1)], rows[(1999, 1)]], vec![0.0, 1.0]);
        let (mut variance, mut deciles) = (0.0, Vec::new());
        for (step, x) in [3.0, -1.0, 0.0, 2.0].into_iter().enumerate() {
            means.push(intercept + slope * x + first * means[step + 1] + second * means[step]);
            responses.push(first * responses[step + 1] + second * responses[step]);
            variance += (deviation * responses[step + 1]).powi(2);
            deciles.push(means[step + 2] + UPPER_DECILE * f64::sqrt(variance));
        }
        let answer = folder.output("forecast @m.json @b.csv --steps 4 --quantiles 0.9");
        assert_close(&column(&answer, "prediction"), &means[2..], 0.04);
        assert_close(&column(&answer, "q0.9"), &deciles, 0.06);
        folder.refuses("forecast @m.json @a.csv --steps 4", 2, &["a row for each step"]);
    }
}

#[test]
fn a_chain_s_forecast_is_its_prediction_of_empty_rows_and_ends_at_its_start() {
    let folder = Folder::new();
    let fit = "fit %examples/returns.csv --target return --markov --stationary --experts 2";
    let summary = folder.summary(&format!("{fit} --starts 1 -o @m.json"));
    let answer = folder
        .output("forecast @m.json %examples/returns.csv --steps 300 --quantiles 0.05 --priors");
    folder.write("@b.csv", folder.read("%examples/returns.csv") + "NA\nNA\nNA\n");
    let predicted = column(&folder.output("predict @m.json @b.csv --quantiles 0.05"), "q0.05");
    assert_close(&column(&answer, "q0.05")[..3], &predicted[2000..], 1e-9);
    let start = summary["start_probabilities"][1].as_f64().unwrap();
    assert_close(&column(&answer, "prior_1")[299..], &[start], 1e-6);
}

#[test]
fn lags_stay_within_their_sequence() {
    let (folder, noise) = (Folder::new(), normal(90, 2, 1));
    let value = |i: usize| noise[(i, 0)] + 10.0 * (i / 30) as f64;
    folder.write("@a.csv", csv(&Matrix::from_fn(90, 2, |i, j| [(i / 30) as f64, value(i)][j])));
    let later = Vec::from_iter((0..90).filter(|i| i % 30 > 0));
    folder.write("@b.csv", csv(&Matrix::from_fn(87, 2, |k, j| value(later[k] + j - 1))));
    let [lagged, by_hand] = ["@a.csv --lags 1 --sequence x0", "@b.csv"].map(|data| {
        folder.output(&format!("fit {data} --target x1 --experts 1 --ridge 0 -o @m.json"));
        estimates(&folder)
    });
    assert_close(&lagged, &by_hand, 1e-9);
}
