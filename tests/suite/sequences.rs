//! Markov trees, gaps and on-line fits through the command line.

use std::fmt::Write;

use treewise::Matrix;

use crate::support::{Folder, assert_close, column, csv, normal};

/// Two sequences whose level changes every 40 rows, with a gap in row 100.
fn with_regimes() -> Folder {
    let (folder, noise, mut text) = (Folder::new(), normal(800, 1, 0), String::from("who,y\n"));
    for i in 0..800 {
        let y = if i == 100 {
            String::new()
        } else {
            (4.0 * (i / 40 % 2) as f64 + noise[(i, 0)]).to_string()
        };
        writeln!(text, "{},{y}", ["ann", "bo"][i / 400]).unwrap();
    }
    folder.write("@a.csv", text);
    folder
}

#[test]
fn a_markov_tree_predicts_each_row_from_the_earlier_ones_alone() {
    let folder = with_regimes();
    let fit = "fit @a.csv --target y --markov --sequence who -o @m.json";
    assert_eq!(folder.output(fit), folder.output("show @m.json"));
    let whole = folder.output("predict @m.json @a.csv --quantiles 0.9 --smoothed --path");
    assert_eq!(column(&whole, "expert").windows(2).filter(|pair| pair[0] != pair[1]).count(), 19);
    let mut lines: Vec<String> =
        folder.read("@a.csv").lines().take(301).map(String::from).collect();
    lines[300] = "ann,99".into();
    folder.write("@b.csv", lines.join("\n"));
    assert_eq!(
        column(&folder.output("predict @m.json @b.csv"), "prediction"),
        column(&whole, "prediction")[..300]
    );

    let [fitted, scored] = [fit, "score @m.json @a.csv"].map(|command| folder.summary(command));
    assert_close(
        &[fitted["log_likelihood"].as_f64().unwrap()],
        &[799.0 * scored["log_density"].as_f64().unwrap()],
        1e-6,
    );
    assert_eq!(column(&folder.output("sample @m.json -n 50"), "y").len(), 50);
    folder.refuses("fit @a.csv --target y --markov --grow", 2, &["plain linear"]);
    folder.refuses("fit @a.csv --target y --sequence who", 2, &["--markov"]);
}

#[test]
fn gaps_are_used_in_the_fit_and_in_predictions_unless_they_are_dropped() {
    let (folder, noise) = (Folder::new(), normal(600, 3, 1));
    let x = Matrix::from_fn(600, 3, |i, j| {
        if i % 7 == j { f64::NAN } else { noise[(i, 0)] + 0.2 * noise[(i, j)] }
    });
    folder.write("@a.csv", csv(&x));
    let (_, _, warnings) = folder.run("fit @a.csv --target x2 -o @m.json");
    assert!(warnings.contains("missing at random"), "{warnings}");
    let predicted = column(&folder.output("predict @m.json @a.csv"), "prediction");
    assert_close(&predicted, &noise.samples().column(0).collect::<Vec<_>>(), 0.8);
    assert_eq!(folder.summary("score @m.json @a.csv --drop-missing")["rows"], 342);

    folder.output("density @a.csv --model mixture -o @m.json");
    let filled = column(&folder.output("predict @m.json @a.csv --impute"), "x1");
    assert_close(&filled, &noise.samples().column(0).collect::<Vec<_>>(), 0.8);
    folder.refuses("density @a.csv --model tca", 1, &["line 2", "--drop-missing"]);
    folder.write("@b.csv", "x0,x1,x2\n1,inf,2\n");
    folder.refuses("predict @m.json @b.csv", 1, &["line 2", "x1"]);
}

#[test]
fn an_on_line_fit_reads_every_piece_and_names_a_bad_line_in_any() {
    let (folder, noise) = (Folder::new(), normal(120_000, 2, 2));
    let x = Matrix::from_fn(120_000, 2, |i, j| {
        [noise[(i, 0)], noise[(i, 0)].abs() + 0.1 * noise[(i, 1)]][j]
    });
    folder.write("@a.csv", csv(&x).replace('\n', "\r\n"));
    let fitted = folder.summary("fit @a.csv --target x1 --experts 2 --online -o @m.json");
    let scored = folder.summary("score @m.json @a.csv");
    assert_close(
        &[fitted["log_likelihood"].as_f64().unwrap() / 120_000.0],
        &[scored["log_density"].as_f64().unwrap()],
        1e-9,
    );
    assert_close(&[scored["rmse"].as_f64().unwrap()], &[0.1], 0.003);
    folder.write("@b.csv", csv(&x) + "Total,9000\n");
    assert!(
        folder.output("fit @b.csv --target x1 --experts 2 --online").contains("on 120000 rows")
    );
    folder.write("@b.csv", csv(&x) + "1,oops\n");
    folder.refuses("density @b.csv --model gaussian --online", 1, &["line 120002", "oops"]);
}

#[test]
fn an_on_line_fit_warns_of_the_whole_file_as_a_batch_fit_does() {
    // The outage in the middle is longer than two pieces.
    let (folder, x) = (Folder::new(), normal(60_000, 2, 3));
    let (start, outage) = (csv(&x), "0.12345678901234567890,\n".repeat(200_000));
    let rest = start.split_once('\n').unwrap().1;
    folder.write("@a.csv", format!("Run 7\n{start}{outage}{rest},1\n,\t2\nTotal,9000\n"));
    for (command, gaps) in [
        ("fit @a.csv --target x1 --experts 1 --drop-missing", "dropped 200002 rows"),
        ("density @a.csv --model gaussian", "\"x1\" (200000), \"x0\" (2)"),
    ] {
        let (_, _, told) = folder.run(&format!("{command} --online"));
        let (_, _, wanted) = folder.run(command);
        for words in ["line 1", "line 320005, which holds totals", gaps] {
            let count = |all: &str| all.matches(words).count();
            assert_eq!((count(&told), count(&wanted)), (1, 1), "{words}: {told}");
        }
    }
}

#[test]
#[ignore = "needs the public data"]
fn a_markov_tree_reaches_the_likelihood_that_depmix_does() {
    let options =
        "--target rt --markov --experts 2 --ridge 0 --expert-inputs none --gate-inputs none";
    let summary =
        Folder::new().summary(&format!("fit $tables/speed.csv {options} --sequence series"));
    assert_close(&[summary["log_likelihood"].as_f64().unwrap()], &[-84.341714], 0.005);
}
