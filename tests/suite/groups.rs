//! Groups follow coupling and not shared loudness, and cleaning says what goes with them.

use std::f64::consts::TAU;

use serde_json::Value;
use treewise::{Matrix, ModelFile, Question, WarningKind, ask};
use treewise_io::Table;

use crate::support::{Folder, assert_close, csv, laplace, normal};

const ROWS: usize = 12_000;

/// Eight sources that swell and fade together. The first two are also the coordinates of one pulse.
fn swelling_sources() -> Matrix {
    let (noise, levels) = (laplace(ROWS + 2, 8, 0), normal(ROWS / 400, 1, 1));
    Matrix::from_fn(ROWS, 8, |i, j| {
        let own =
            noise[(i + 2, j)] + (j as f64 / 4.0 - 1.0) * noise[(i + 1, j)] + 0.5 * noise[(i, j)];
        let (sin, cos) = (0.2 * i as f64 + 3.0 * (0.01 * i as f64).sin()).sin_cos();
        let height = (4.0 * (cos - 1.0)).exp();
        let pulse = [5.0 * height - 1.0, 12.0 * height * sin].get(j).map(|wave| wave + 0.1 * own);
        (0.6 * levels[(i / 400, 0)]).exp() * pulse.unwrap_or(own)
    })
}

/// For each true source, the group of the component that holds most of it.
fn groups_of_sources(summary: &Value, mixing: &Matrix) -> Vec<u64> {
    let unmixing: Vec<Vec<f64>> = serde_json::from_value(summary["unmixing"].clone()).unwrap();
    let weight = |u: usize, source: usize| {
        unmixing[u].iter().zip(mixing.row(source)).map(|(w, a)| w * a).sum::<f64>().abs()
    };
    let best = |source| (0..8).max_by(|&u, &v| weight(u, source).total_cmp(&weight(v, source)));
    (0..8).map(|source| summary["groups"][best(source).unwrap()].as_u64().unwrap()).collect()
}

#[test]
fn sources_that_only_swell_together_are_not_one_group_by_any_method() {
    let (mixing, folder) = (normal(8, 8, 2), Folder::new());
    folder.write("@a.csv", csv(&(&swelling_sources() * &mixing)));
    let methods = [
        "tca",
        "tca --contrast cumulant",
        "tca --contrast spectral",
        "picard",
        "infomax",
        "amica",
        "pham",
    ];
    for method in methods {
        let summary = folder.summary(&format!("separate @a.csv --method {method}"));
        let groups = groups_of_sources(&summary, &mixing);
        let sure = summary["group_confidence"].as_array().unwrap();
        assert!(groups[0] == groups[1] && sure.len() == 7, "{method}: {groups:?}");
        assert!(sure[groups[0] as usize].as_f64().unwrap() > 0.8, "{method}: {sure:?}");
    }
    // The forest still shows the shared loudness.
    assert_eq!(folder.summary("separate @a.csv")["edges"].as_array().unwrap().len(), 7);
}

#[test]
fn independent_rows_with_one_scale_are_not_one_group() {
    let (sources, scales, folder) = (laplace(6000, 6, 3), normal(6000, 1, 4), Folder::new());
    let scaled = Matrix::from_fn(6000, 6, |i, j| sources[(i, j)] * (0.6 * scales[(i, 0)]).exp());
    folder.write("@a.csv", csv(&(&scaled * &normal(6, 6, 5))));
    let summary = folder.summary("separate @a.csv");
    assert_eq!(summary["groups"], serde_json::json!([0, 1, 2, 3, 4, 5]));
    assert!(summary["edges"].as_array().unwrap().len() > 3);
}

#[test]
fn cleaning_gives_each_band_s_loss_and_warns_of_a_group_that_takes_a_rhythm() {
    // Rhythms of 2, 10 and 20 Hz, with the same weights in all the channels but for their signs.
    let rhythm = |i: usize, k: usize| {
        [3.0, 2.0, 1.0][k] * (TAU * [2.03, 10.1, 20.3][k] * i as f64 / 100.0).sin()
    };
    let noise = normal(6000, 3, 6);
    let sources = Matrix::from_fn(6000, 3, |i, k| rhythm(i, k) + 0.01 * noise[(i, k)]);
    let x = &sources * &Matrix::from_fn(3, 3, |k, j| if k == j { -1.0 } else { 1.0 });
    let folder = Folder::new();
    folder.write("@a.csv", csv(&x));
    folder.output("separate @a.csv --rate 100 --method picard --groups 1 -o @m.json");

    let file = ModelFile::from_json(folder.read("@m.json").as_bytes()).unwrap();
    let table = treewise_io::ReadOptions::default().read(folder.path("@a.csv")).unwrap().table;
    let clean = |table: &Table, components: &[usize], groups: &[usize]| {
        let answer = ask(&file, &Question::clean(components, groups), table).unwrap();
        let warns = answer.warnings().iter().any(|warning| warning.kind == WarningKind::LargeLoss);
        (answer.band_losses().to_vec(), warns)
    };
    let (bands, warns) = clean(&table, &[1], &[]);
    let losses = [0, 2, 3].map(|band| bands[band].mean());
    assert_close(&losses, &[0.0, 1.0, 0.0], 0.01);
    assert!(!warns && (bands[2].low, bands[2].high, bands[4].high) == (8.0, 13.0, 50.0));
    assert!(clean(&table, &[], &[0]).1);

    let (_, said, warned) = folder.run("clean @m.json @a.csv --drop-group 0 -o @b.csv");
    assert!(said.contains("8 to 13 Hz") && warned.contains("takes much with it"), "{said}{warned}");
}
