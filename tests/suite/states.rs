//! Separations with a Markov chain between them.

use serde_json::Value;
use treewise::{Matrix, ModelFile};

use crate::support::{Folder, assert_close, column, csv, laplace, normal};

const ROWS: usize = 9000;

/// Turns of 1,000 rows in state 0, and 500 in state 1.
fn state(row: usize) -> usize {
    usize::from(row % 1500 >= 1000)
}

/// The two states' mixing, with a row for each source. They agree on the first, which is the strongest.
fn mixing() -> [Matrix; 2] {
    [1, 2].map(|seed| {
        let mut mixing = normal(4, 4, seed);
        mixing.row_mut(0).copy_from_slice(&[5.0, 4.0, 4.0, 3.0]);
        mixing
    })
}

fn mixed(sources: &Matrix) -> Matrix {
    let each = mixing().map(|mixing| sources * &mixing);
    Matrix::from_fn(sources.rows(), 4, |i, j| each[state(i)][(i, j)])
}

/// A folder with a model of some rows, and with new rows whose sources are returned.
fn fitted(options: &str) -> (Folder, Value, Matrix) {
    let (folder, sources) = (Folder::new(), laplace(ROWS, 4, 1));
    folder.write("@a.csv", csv(&mixed(&laplace(ROWS, 4, 0))));
    folder.write("@new.csv", csv(&mixed(&sources)));
    let summary = folder.summary(&format!("separate @a.csv --method picard -o @m.json {options}"));
    (folder, summary, sources)
}

/// The share of the `errors` that pass a `bound`. A few rows at each switch are in the wrong state.
fn share_over(bound: f64, errors: impl Iterator<Item = f64>) -> f64 {
    errors.filter(|error| error.abs() > bound).count() as f64 / ROWS as f64
}

#[test]
fn the_path_the_components_and_the_density_of_new_rows_follow_the_state() {
    let (folder, summary, sources) = fitted("--states 2");
    assert_eq!(
        (&summary["warnings"], &summary),
        (&serde_json::json!([]), &folder.summary("show @m.json"))
    );
    assert_close(&[summary["states"][1]["duration"].as_f64().unwrap()], &[500.0], 120.0);

    let answer = folder.output("predict @m.json @new.csv --path --smoothed");
    let path = column(&answer, "state");
    assert!((0..ROWS).filter(|&i| path[i] != state(i) as f64).count() < 30);
    let second = column(&answer, "smoothed_1");
    assert!(share_over(0.1, (0..ROWS).map(|i| second[i] - state(i) as f64)) < 0.01);

    let log_dets = mixing().map(|mixing| treewise_linalg::internal::inverse(&mixing).unwrap().1);
    let truth = |i: usize| {
        -sources.row(i).iter().map(|s| s.abs() + 2f64.ln()).sum::<f64>() - log_dets[state(i)]
    };
    let logs = column(&answer, "log_density");
    let gap = (0..ROWS).map(|i| truth(i) - logs[i]).sum::<f64>() / ROWS as f64;
    assert!((0.0..0.06).contains(&gap), "{gap}");

    let first = column(&folder.output("transform @m.json @new.csv"), "component_0");
    assert!(share_over(0.25, (0..ROWS).map(|i| first[i] - sources[(i, 0)] / 2f64.sqrt())) < 0.02);
    let report = folder.output("report @m.json @new.csv");
    assert!(
        ["#states", "#transitions", "id=state-1-component-3"]
            .iter()
            .all(|part| report.contains(part))
    );
}

#[test]
fn cleaning_follows_the_state_and_leaves_the_drift_without_steps() {
    let (folder, _, sources) = fitted("--states 2 --rate 100 --high-pass 0.2");
    let (x, drift) = (mixed(&sources), |i: usize| 300.0 + 20.0 * (i as f64 / 3000.0).sin());
    folder
        .write("@new.csv", csv(&Matrix::from_fn(ROWS, 4, |i, j| x[(i, j)] + j as f64 * drift(i))));
    let left = |options: &str, is_cleaned: fn(usize) -> bool| {
        let cleaned = column(&folder.output(&format!("clean @m.json @new.csv {options}")), "x1");
        let want = |i| x[(i, 1)] + drift(i) - f64::from(is_cleaned(i)) * 4.0 * sources[(i, 0)];
        // The source gives this column a deviation of 5.7.
        share_over(1.5, (0..ROWS).map(|i| cleaned[i] - want(i)))
    };
    assert!(left("--drop 0", |_| true) < 0.02);
    assert!(left("--drop-in-state 1:0", |i| state(i) == 1) < 0.02);
    assert!(folder.run("clean @m.json @new.csv --drop 1,2,3").2.contains("nothing much like"));
    folder.refuses("clean @m.json @new.csv --drop-in-state 2:0", 2, &["no state 2"]);
}

#[test]
fn held_out_rows_choose_the_count_and_states_in_noise_get_a_warning_or_an_error() {
    let (folder, summary, _) = fitted("--states 1..3 --holdout 0.2");
    assert_eq!(summary["states"].as_array().unwrap().len(), 2);
    let held_out = |summary: &Value| summary["holdout"]["log_density"].as_f64().unwrap();
    assert!(held_out(&summary) > held_out(&folder.summary("separate @a.csv --holdout 0.2")) + 0.2);
    let file = ModelFile::from_json(folder.read("@m.json").as_bytes()).unwrap();
    assert!(file.of_state(1).unwrap().model().separation().is_some() && file.of_state(2).is_none());

    folder.write("@b.csv", csv(&(&laplace(ROWS, 4, 2) * &normal(4, 4, 3))));
    let summary = folder.summary("separate @b.csv --method picard --states 1..3");
    assert_eq!(summary["states"].as_array().unwrap().len(), 1);
    let (_, _, said) = folder.run("separate @b.csv --method picard --states 2");
    assert!(said.contains("may not be real") || said.contains("do not fill 2 states"), "{said}");
    folder.refuses("separate @b.csv --states 17", 2, &["--states", "1 to 16"]);
    folder.refuses("separate @b.csv --states 4 --exclude 200..", 1, &["fewer states"]);
    folder.refuses("sample @m.json", 2, &["fit a density"]);
}
