//! `separate`, `transform` and `show`, as a user runs them.

use serde_json::json;

use crate::support::{Folder, assert_close, column, csv, laplace, normal};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("@x.csv", csv(&(&laplace(600, 3, 0) * &normal(3, 3, 1))));
    folder
}

#[test]
fn the_sample_falls_into_its_three_clusters() {
    let text = Folder::new().output("separate %examples/mixed.csv");
    assert!(text.contains("6 components in 3 groups"), "{text}");
}

#[test]
fn a_saved_model_shows_and_transforms_as_its_summary_says() {
    let folder = folder();
    let summary = folder.summary("separate @x.csv -o @m.json");
    assert_eq!((&summary["stop"], &summary["rank"]), (&json!("converged"), &json!(3)));
    assert_eq!(folder.summary("show @m.json"), summary);

    let data = folder.read("@x.csv");
    let mut want = vec![0.0; 600];
    for j in 0..3 {
        let [weight, mean] =
            [&summary["unmixing"][1][j], &summary["mean"][j]].map(|v| v.as_f64().unwrap());
        let values = column(&data, &format!("x{j}"));
        want.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * (value - mean));
    }
    let components = folder.output("transform @m.json @x.csv");
    assert_close(&column(&components, "component_1"), &want, 1e-9);
    let weights = column(&folder.output("show @m.json --coefficients"), "unmixing_1");
    assert_eq!(json!(weights), summary["unmixing"][1]);
}

#[test]
fn columns_are_matched_by_name_and_text_is_carried_through() {
    let folder = folder();
    folder.output("separate @x.csv -o @m.json");
    folder.write("@a.csv", "x0,x1,x2\n1,2,3\n");
    folder.write("@b.csv", "x2,day,x0,x1\n3,Monday,1,2\n");
    let [a, b] = ["@a.csv", "@b.csv"].map(|x| folder.output(&format!("transform @m.json {x}")));
    assert_eq!(b.lines().nth(1).unwrap(), format!("Monday,{}", a.lines().nth(1).unwrap()));
    folder.write("@c.csv", "x0,x2\n1,3\n");
    folder.refuses("transform @m.json @c.csv", 1, &["x1"]);
}

#[test]
fn an_array_that_was_written_reads_again() {
    let folder = folder();
    folder.output("separate @x.csv --method jade -o @m.json");
    folder.output("transform @m.json @x.csv -o @s.npy");
    let summary = folder.summary("separate @s.npy --method jade");
    assert_eq!(summary["columns"], json!(["1", "2", "3"]));
    assert!(
        (summary["unmixing"][0].as_array().unwrap().iter()).any(|weight| (weight
            .as_f64()
            .unwrap()
            .abs()
            - 1.0)
            .abs()
            < 1e-3)
    );
}

#[test]
fn bad_data_names_its_place_and_the_cure() {
    let folder = folder();
    folder.write("@gap.csv", folder.read("@x.csv") + "1,,3\n");
    folder.refuses("separate @gap.csv", 1, &["line 602", "x1", "--drop-missing"]);
    let summary = folder.summary("separate @gap.csv --drop-missing");
    assert_eq!(summary["unmixing"], folder.summary("separate @x.csv")["unmixing"]);
    folder.write("@typo.csv", folder.read("@x.csv") + "1,2,3O\n");
    folder.refuses("separate @typo.csv", 1, &["line 602", "x2", "3O"]);
    folder.write("@empty.csv", "");
    folder.refuses("separate @empty.csv", 1, &["empty.csv"]);
    folder.refuses("separate @absent.csv", 1, &["absent.csv"]);
    folder.refuses("show @x.csv", 1, &["not a treewise model"]);
}

#[test]
fn an_option_takes_effect_or_is_refused() {
    let folder = folder();
    for options in [
        "--method jade --structure tree",
        "--contrast kgv --bandwidth 0.2",
        "--bandwidth 0",
        "--starts 0",
        "--groups 4",
        "--edge-penalty nan",
        "-o @x.csv",
        "-o @no/m.json",
    ] {
        folder.refuses(&format!("separate @x.csv {options}"), 2, &["error"]);
    }
    let summary = folder.summary("separate @x.csv --no-refine --max-iterations 1");
    assert_eq!(summary["stop"], "iteration limit");
    assert_eq!(folder.summary("separate @x.csv --ignore x1")["columns"], json!(["x0", "x2"]));
    assert_eq!(folder.summary("separate @x.csv --groups 1")["groups"], json!([0, 0, 0]));
}

#[test]
fn the_holdout_plays_no_part_in_the_fit_and_scores_near_the_sources_entropy() {
    let (folder, sources) = (Folder::new(), laplace(8000, 2, 0));
    // The determinant is 2e-9, and a Laplace source has an entropy of 1 + ln 2.
    let x = &sources * &treewise::Matrix::from_vec(vec![1.0, -1e-9, 1.0, 1e-9], 2, 2).unwrap();
    folder.write("@all.csv", csv(&x));
    folder.write("@first.csv", csv(&x.select_rows(&Vec::from_iter(0..4000))));
    let held = folder.summary("separate @all.csv --holdout 0.5 --reference x0");
    let first = folder.summary("separate @first.csv --reference x0");
    assert!(["unmixing", "reference_scores"].iter().all(|key| held[key] == first[key]));
    assert_eq!(held["holdout"]["rows"], 4000);
    let want = -2.0 * (1.0 + 2f64.ln()) - 2e-9f64.ln();
    assert_close(&[held["holdout"]["log_density"].as_f64().unwrap()], &[want], 0.1);
    // The densities come from the other rows, so even one row can be scored.
    assert_eq!(folder.summary("separate @all.csv --holdout 0.0001")["holdout"]["rows"], 1);
}
