//! `fit` and `density`, and the commands that use their models.

use std::fmt::Write;

use crate::support::{Folder, assert_close, column, csv, normal};

/// Claims of people in three regions, each followed for some years.
fn with_claims() -> Folder {
    let (folder, noise) = (Folder::new(), normal(600, 2, 0));
    let mut text = String::from("name,age,region,log_years,weight,claims,risk\n");
    for i in 0..600 {
        let (age, years) = (40.0 + 10.0 * noise[(i, 0)], (1 + i % 4) as f64);
        let (region, rate) = [("east", 1.0), ("north", 2.0), ("south", 5.0)][i % 3];
        let risk = if age + 5.0 * noise[(i, 1)] > 45.0 { "high" } else { "low" };
        writeln!(text, "p{i},{age},{region},{},{},{},{risk}", years.ln(), 1 + i % 2, rate * years)
            .unwrap();
    }
    folder.write("@a.csv", text);
    folder
}

const RATES: &str = "--target claims --family poisson --offset log_years --weights weight \
    --columns region,claims --experts 1 --ridge 0 -o @m.json";

#[test]
fn categories_offsets_and_weights_give_the_rates() {
    let folder = with_claims();
    let summary = folder.summary(&format!("fit @a.csv {RATES}"));
    let [log_likelihood, aic, bic] =
        ["log_likelihood", "aic", "bic"].map(|key| summary[key].as_f64().unwrap());
    assert_close(
        &[aic, bic],
        &[6.0 - 2.0 * log_likelihood, 3.0 * 900f64.ln() - 2.0 * log_likelihood],
        1e-9,
    );
    let table = folder.output("show @m.json --coefficients");
    assert!(table.contains("region=south"));
    assert_close(&column(&table, "estimate"), &[0.0, 2f64.ln(), 5f64.ln()], 1e-7);

    folder.write("@new.csv", "log_years,region\n0,south\n1,east\n");
    let predicted = folder.output("predict @m.json @new.csv --quantiles 0.5");
    assert_close(&column(&predicted, "prediction"), &[5.0, 1f64.exp()], 1e-6);
    assert_eq!(column(&predicted, "q0.5"), [5.0, 3.0]);
    assert_eq!(column(&folder.output("sample @m.json @new.csv -n 7"), "claims").len(), 14);

    folder.write("@new.csv", "log_years,region\n0,south\n1,west\n");
    folder.refuses("predict @m.json @new.csv", 1, &["line 3", "west"]);
    folder.write("@new.csv", "region\nsouth\n");
    folder.refuses("predict @m.json @new.csv", 1, &["log_years"]);
}

#[test]
fn a_target_of_text_is_classified_and_names_are_carried_through() {
    let folder = with_claims();
    folder.output("fit @a.csv --target risk -o @m.json");
    let predicted = folder.output("predict @m.json @a.csv");
    assert!(predicted.starts_with("name,prediction,p_high,p_low,log_density\np0,"));
    let scores = folder.summary("score @m.json @a.csv");
    assert!(scores["accuracy"].as_f64().unwrap() > 0.8);
    let mean = column(&predicted, "log_density").iter().sum::<f64>() / 600.0;
    assert_close(&[scores["log_density"].as_f64().unwrap()], &[mean], 1e-12);
    folder.write("@new.csv", folder.read("@a.csv").replacen("high", "medium", 1));
    folder.refuses("score @m.json @new.csv", 1, &["line", "medium"]);
}

#[test]
fn several_targets_each_get_their_columns() {
    let folder = Folder::new();
    folder.write("@a.csv", csv(&normal(300, 3, 1)));
    folder.output("fit @a.csv --target x1,x2 --depth 1 --calibrate 0.3 -o @m.json");
    let predicted = folder.output("predict @m.json @a.csv --interval 0.8 --posteriors");
    let [lower, mean, upper] =
        ["lower_x2", "prediction_x2", "upper_x2"].map(|name| column(&predicted, name));
    assert!((0..300).all(|i| lower[i] < mean[i] && mean[i] < upper[i]));
    let [first, second] = ["posterior_1", "posterior_2"].map(|name| column(&predicted, name));
    assert!((0..300).all(|i| (first[i] + second[i] - 1.0).abs() < 1e-12));
}

#[test]
fn the_holdout_is_the_last_rows_and_plays_no_part_in_the_fit() {
    let (folder, x) = (Folder::new(), normal(200, 2, 2));
    folder.write("@all.csv", csv(&x));
    folder.write("@first.csv", csv(&x.select_rows(&(0..150).collect::<Vec<_>>())));
    folder.write("@last.csv", csv(&x.select_rows(&(150..200).collect::<Vec<_>>())));
    for (command, options) in [("fit", "--target x1 --experts 2"), ("density", "--model mixture")] {
        let held = folder.summary(&format!("{command} @all.csv {options} --holdout 0.25"));
        folder.output(&format!("{command} @first.csv {options} -o @m.json"));
        assert_eq!(held["holdout"], folder.summary("score @m.json @last.csv"));
    }
}

#[test]
fn a_gaussian_has_the_likelihood_of_its_closed_form() {
    let folder = Folder::new();
    folder.write("@a.csv", "x,y\n0,0\n2,0\n0,4\n2,4\n");
    let summary = folder.summary("density @a.csv --model gaussian -o @m.json");
    let each = -1.0 - (2.0 * std::f64::consts::TAU).ln();
    assert_close(&[summary["log_likelihood"].as_f64().unwrap()], &[4.0 * each], 1e-9);
    assert_close(
        &column(&folder.output("predict @m.json @a.csv"), "log_density"),
        &[each; 4],
        1e-9,
    );
    assert_eq!(column(&folder.output("sample @m.json -n 12"), "y").len(), 12);
}

#[test]
fn a_row_number_and_a_category_in_two_spellings_are_warned_of() {
    let (folder, kinds) = (Folder::new(), ["café", "tea", "Cafe\u{301}."]);
    let lines: String = (0..60).map(|i| format!("{i},{},{}\n", kinds[i % 3], i * i % 7)).collect();
    folder.write("@a.csv", format!("id,drink,y\n{lines}"));
    let (status, _, warnings) = folder.run("fit @a.csv --target y --experts 1");
    assert!(
        status == 0
            && warnings.contains("\"id\" only counts up")
            && warnings.contains("spell them alike")
    );
}

#[test]
fn show_repeats_the_summary() {
    let folder = with_claims();
    for command in [
        "fit @a.csv --target age --depth 0..2",
        "fit @a.csv --target risk",
        "density @a.csv --model mixture --gaussians 2",
    ] {
        assert_eq!(folder.output(&format!("{command} -o @m.json")), folder.output("show @m.json"));
    }
}

#[test]
fn bad_targets_and_options_are_refused_with_their_cause() {
    let folder = with_claims();
    folder.write("@bad.csv", "x,y\n1,2\n\n2,-3\n3,0\n");
    folder.refuses("fit @bad.csv --target y --family poisson", 1, &["line 4", "-3", "Poisson"]);
    folder.refuses(
        "fit @a.csv --target region --family binomial",
        1,
        &["line 4", "south", "multinomial"],
    );
    folder.refuses("fit @a.csv --target height", 1, &["height"]);
    folder.refuses("fit @a.csv --target age --depth 2 --experts 3", 2, &["--depth"]);
    folder.refuses("fit @a.csv --target age --depth 40", 2, &["1024"]);
    folder.refuses("fit @a.csv --target age --ridge=-1", 2, &["zero or more"]);
    folder.refuses("fit @a.csv --target age -o @a.csv", 2, &["is an input"]);
    folder.refuses("density @a.csv --model gaussian --gaussians 2", 2, &["mixture"]);
}

#[test]
#[ignore = "needs the public data"]
fn the_defaults_predict_real_tables() {
    let folder = Folder::new();
    for (name, options, least) in [
        ("kin8nm", "--target y", 1.08),
        ("concrete", "--target strength", -2.75),
        ("phoneme", "--target oral --family binomial", -0.28),
        ("biochemists", "--target articles --family poisson", -1.83),
        ("geyser", "--target waiting --family gamma", -3.45),
    ] {
        folder.output(&format!("fit $tables/{name}-train.csv {options} -o @m.json"));
        let scores = folder.summary(&format!("score @m.json $tables/{name}-test.csv"));
        assert!(scores["log_density"].as_f64().unwrap() > least, "{name}: {scores}");
    }
}
