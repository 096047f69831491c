//! Importances, effects and the tests of coefficients, where they have closed forms.

use serde_json::json;
use treewise::prepare::{Column, Table};
use treewise::{Control, Question, Spec, ask, fit, fit_with};

use crate::support::{Folder, assert_close, column, normal};

const ROWS: usize = 3000;

/// y = 2 strong + weak / 2 + [shop is q] + standard noise, beside some columns that follow from it.
fn linear(folder: &Folder) {
    let (z, mut text) = (normal(ROWS, 4, 0), String::from("strong,weak,idle,shop,y,class,w\n"));
    for i in 0..ROWS {
        let (&[strong, weak, idle, noise], shop) = (z.row(i), ["q", "p", "r", "p"][i % 4]) else {
            unreachable!()
        };
        let y = 2.0 * strong + 0.5 * weak + f64::from(shop == "q") + noise;
        let (class, w) = (if y > 0.0 { "high" } else { "low" }, u8::from(shop == "q"));
        text += &format!("{strong},{weak},{idle},{shop},{y},{class},{w}\n");
    }
    folder.write("@a.csv", text);
}

fn labels(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| line.split(',').next()).collect()
}

#[test]
fn a_linear_model_s_importances_are_each_term_s_variance_over_the_noise_s() {
    let folder = Folder::new();
    linear(&folder);
    let summary = folder.summary("fit @a.csv --target y --ignore class,w --experts 1 -o @m.json");
    let found = folder.output("explain @m.json @a.csv");
    assert_eq!(labels(&found), ["input", "strong", "weak", "shop", "idle"]);
    let (found, want) = (column(&found, "importance"), [4.0, 0.25, 3.0 / 16.0, 0.0]);
    for (k, want) in want.into_iter().enumerate() {
        assert_close(&[found[k]], &[want], 0.002 + 0.2 * want);
        let kept = summary["importances"][k]["importance"].as_f64().unwrap();
        assert_close(&[kept], &[want], 0.08 + 0.2 * want);
    }
    assert_eq!(summary["importances"][0]["input"], "strong");
    let shown = folder.output("show @m.json");
    let named = shown.split_once("input that matters").unwrap().1;
    assert!(named.contains("strong") && named.contains("shop") && !named.contains("idle"));
    let html = folder.output("report @m.json @a.csv");
    let drawn = html.split_once(">Effects</h2>").unwrap().1.split_once("<h2").unwrap().0;
    assert!(drawn.contains(">strong<") && drawn.contains(">shop<") && !drawn.contains(">idle<"));
}

#[test]
fn a_report_with_gaps_says_which_rows_its_effects_are_of() {
    let folder = Folder::new();
    linear(&folder);
    folder.output("fit @a.csv --target y --ignore class,w --experts 1 -o @m.json");
    let gap = "1,,0,p,2,high,0\n";
    for (count, basis) in [(100, "over the rows without gaps,"), (ROWS + 1, "over these rows,")] {
        folder.write("@b.csv", folder.read("@a.csv") + &gap.repeat(count));
        assert!(folder.output("report @m.json @b.csv").contains(basis));
    }
}

#[test]
fn a_linear_model_s_effects_are_its_lines() {
    let folder = Folder::new();
    linear(&folder);
    folder.output("fit @a.csv --target y --ignore class,w --experts 1 -o @m.json");
    let found = folder.output("explain @m.json @a.csv --effect STRONG");
    assert!(found.starts_with("strong,prediction,q0.05,q0.95\n"));
    let (values, means) = (column(&found, "strong"), column(&found, "prediction"));
    assert!(values.len() == 25 && values.is_sorted() && values[0] < -1.9 && values[24] > 1.9);
    assert_close(&means, &Vec::from_iter(values.iter().map(|x| 2.0 * x + 0.25)), 0.12);
    let uppers = Vec::from_iter(means.iter().map(|mean| mean + 1.645));
    assert_close(&column(&found, "q0.95"), &uppers, 0.06);

    let found = folder.output("explain @m.json @a.csv --effect shop --quantiles 0.5");
    assert_eq!(labels(&found), ["shop", "p", "q", "r"]);
    let medians = column(&found, "q0.5");
    assert_close(&[medians[1] - medians[0], medians[2] - medians[0]], &[1.0, 0.0], 0.12);

    // An effect needs no target, and skips the input's gaps.
    folder.write("@b.csv", "strong,weak,idle,shop\n1,0,0,p\n,0,0,p\n-1,0,0,p\n");
    let found = folder.output("explain @m.json @b.csv --effect strong");
    assert_eq!(labels(&found), ["strong", "-1", "1"]);
    assert_close(&column(&found, "prediction"), &[-2.0, 2.0], 0.1);
    folder.refuses("explain @m.json @b.csv", 1, &["\"y\""]);
    folder.refuses("explain @m.json @a.csv --effect class", 1, &["not among the inputs"]);
    folder.refuses("explain @m.json @a.csv --quantiles 0.5", 2, &["--effect"]);
}

#[test]
fn an_effect_on_classes_is_in_their_probabilities() {
    let folder = Folder::new();
    linear(&folder);
    folder.output("fit @a.csv --target class --ignore y,w --experts 1 -o @m.json");
    let found = folder.output("explain @m.json @a.csv --effect strong");
    assert!(found.starts_with("strong,prediction,p_high,p_low\n"));
    let chances = column(&found, "p_high");
    assert!(chances.is_sorted() && chances[0] < 0.02 && chances[24] > 0.98);
    assert!(found.lines().nth(1).unwrap().contains(",low,") && found.contains(",high,"));
    folder.refuses("explain @m.json @a.csv --effect strong --quantiles 0.5", 2, &["probabilities"]);
}

#[test]
fn rows_without_weight_give_and_take_no_values() {
    let folder = Folder::new();
    linear(&folder);
    folder.output("fit @a.csv --target y --ignore class --weights w --experts 1 -o @m.json");
    // Only the rows of one shop have weight.
    let found = folder.output("explain @m.json @a.csv");
    assert!(found.lines().any(|line| line == "shop,0.0"), "{found}");
    assert_eq!(labels(&folder.output("explain @m.json @a.csv --effect shop")), ["shop", "q"]);
}

#[test]
fn subjects_lags_and_chains_are_explained() {
    let folder = Folder::new();
    let fit = "fit %examples/visits.csv --target score -o @m.json --experts 2";
    for (options, input) in [
        ("--subject patient --gate-inputs none", "week"),
        ("--sequence patient --lags 1", "score_lag1"),
        ("--sequence patient --markov", "week"),
    ] {
        assert!(folder.summary(&format!("{fit} {options}"))["importances"][0].is_object());
        let found = folder.output("explain @m.json %examples/visits.csv");
        assert!(labels(&found)[1] == input && column(&found, "importance")[0] > 0.1, "{found}");
        let found =
            folder.output(&format!("explain @m.json %examples/visits.csv --effect {input}"));
        assert!(column(&found, input).is_sorted() && column(&found, "prediction").len() > 3);
    }

    // The gates refuse an input that varies within a subject, so it is shuffled among the subjects.
    let (z, mut text) = (normal(600, 2, 1), String::from("person,age,y\n"));
    for i in 0..600 {
        let age = z[(i / 3, 0)];
        text += &format!("p{},{age},{}\n", i / 3, 3.0 * age.signum() + z[(i, 1)]);
    }
    folder.write("@a.csv", text);
    folder.output("fit @a.csv --target y --subject person --experts 2 -o @m.json");
    assert!(column(&folder.output("explain @m.json @a.csv"), "importance")[0] > 0.3);
}

#[test]
fn only_a_model_with_inputs_is_explained() {
    let folder = Folder::new();
    for model in ["separation-1", "mixture-1", "room-2", "states-2"] {
        let command = format!("explain %tests/models/{model}.json %tests/models/rows.csv");
        folder.refuses(&command, 2, &["no inputs"]);
    }
    let old = "%tests/models/average-1.json";
    assert!(folder.output(&format!("explain {old} %tests/models/rows.csv")).lines().count() > 1);
    assert_eq!(folder.summary(&format!("show {old}"))["importances"], json!([]));
}

#[test]
fn the_threads_change_no_importance() {
    let z = normal(700, 3, 2);
    let columns =
        (0..3).map(|j| (format!("x{j}"), Column::Numbers(z.samples().column(j).collect())));
    let (table, spec) =
        (Table::from_columns(columns.collect()).unwrap(), Spec::prediction(["x0"]).experts(2));
    let file = fit(&spec, &table).unwrap();
    assert_eq!(fit_with(&spec, &table, &Control::default().threads(1)).unwrap(), file);
    let measured = |seed| ask(&file, &Question::importances(seed), &table).unwrap().into_numbers();
    assert!(
        file.importances().len() == 2 && measured(0) == measured(0) && measured(0) != measured(1)
    );
}

#[test]
fn a_regression_s_intervals_and_p_values_are_student_s() {
    let folder = Folder::new();
    folder.write("@a.csv", "x,y\n1,1\n2,3\n3,2\n4,5\n");
    folder.output("fit @a.csv --target y --experts 1 --ridge 0 -o @m.json");
    let found = folder.output("show @m.json --coefficients");
    let (slopes, deviation) = found.trim_end().rsplit_once('\n').unwrap();
    // With two degrees of freedom, the p-value is 1 - t / √(2 + t²), which is 0.05 at t = 4.302653.
    let (slope, error) = (1.1, 0.27f64.sqrt());
    let ratio = slope / error;
    let found = ["lower", "upper", "p_value"].map(|name| column(slopes, name)[1]);
    let [lower, upper] = [-1.0, 1.0].map(|side| slope + side * 4.302_653 * error);
    assert_close(&found, &[lower, upper, 1.0 - ratio / (2.0 + ratio * ratio).sqrt()], 1e-4);
    // A deviation cannot be zero, so it has no test, and its interval is above zero.
    let cells = Vec::from_iter(deviation.split(','));
    assert!(
        cells[3] == "(deviation)" && cells[6].parse::<f64>().unwrap() > 0.0 && cells[8].is_empty()
    );
}

#[test]
fn a_poisson_rate_s_interval_is_normal() {
    let folder = Folder::new();
    folder.write("@a.csv", "y\n0\n1\n2\n5\n");
    folder.output("fit @a.csv --target y --family poisson --experts 1 --ridge 0 -o @m.json");
    let found = folder.output("show @m.json --coefficients");
    // The log rate is ln 2, with an error of 1 / √8. Their ratio is 1.96052.
    let found = ["lower", "upper", "p_value"].map(|name| column(&found, name)[0]);
    assert_close(&found, &[0.000_195, 1.386_099, 0.049_935], 2e-4);
}
