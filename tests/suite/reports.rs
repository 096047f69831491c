//! The HTML report of each kind of model.

use treewise::Matrix;

use crate::support::{Folder, csv, laplace, normal};

#[test]
fn each_kind_has_its_sections_and_names_stay_text() {
    let (folder, noise) = (Folder::new(), normal(600, 3, 0));
    let x = Matrix::from_fn(600, 4, |i, j| match j {
        1 => noise[(i, 0)].abs() * noise[(i, 1)],
        3 => (i / 50 % 3) as f64,
        _ => noise[(i, j)].powi(3),
    });
    folder.write("@a.csv", csv(&x).replacen("x0,x1", "<script>,<b>&", 1));
    for (fit, sections) in [
        ("separate --structure tree --reference <script>", "Forest Components Dependence Edges"),
        ("separate --method picard --columns <script> --difference plain", "Forest Components"),
        ("fit --target <b>& --experts 2", "Predictions Calibration Tree Coefficients"),
        ("fit --target <b>&,x2 --columns <script>", "Predictions Calibration Tree"),
        (
            "fit --target x3 --family multinomial --experts 1",
            "Predictions Calibration Coefficients",
        ),
        ("fit --target x3 --family poisson --experts 1", "Predictions Calibration"),
        ("fit --target <b>& --markov --experts 2", "States Transitions Predictions Calibration"),
        ("density", "Marginals Forest"),
        ("density --model mixture --depth 1", "Marginals Tree"),
        ("density --model gaussian", "Marginals"),
    ] {
        let summary = folder.summary(&format!("{fit} @a.csv -o @m.json"));
        let html = folder.output("report @m.json @a.csv");
        for heading in sections.split(' ').chain(["Convergence"]) {
            assert!(html.contains(&format!(">{heading}</h2>")), "{fit} lacks {heading}");
        }
        assert_eq!(
            html.contains("class=warnings"),
            !summary["warnings"].as_array().unwrap().is_empty(),
            "{fit}"
        );
        for banned in ["<script", "<b>&", "NaN", "inf ", "http:", "https:", "src="] {
            assert!(!html.contains(banned), "{fit} has {banned}");
        }
    }
}

#[test]
fn the_calibration_of_a_right_model_is_near_its_levels() {
    let (folder, noise) = (Folder::new(), normal(4000, 2, 1));
    folder.write(
        "@a.csv",
        csv(&Matrix::from_fn(4000, 2, |i, j| noise[(i, 0)] + j as f64 * noise[(i, 1)])),
    );
    folder.output("fit @a.csv --target x1 --experts 1 -o @m.json");
    let html = folder.output("report @m.json @a.csv");
    for level in [50.0, 80.0, 90.0, 95.0] {
        let after = html.split_once(&format!("<td>{level}%</td><td>")).unwrap().1;
        let found: f64 = after.split_once('%').unwrap().0.parse().unwrap();
        assert!((found - level).abs() < 2.0, "{found} for {level}");
    }
}

#[test]
fn a_separation_s_report_keeps_its_trials_apart() {
    let (folder, x) = (Folder::new(), laplace(900, 2, 2));
    let trials = Matrix::from_fn(900, 3, |i, j| if j < 2 { x[(i, j)] } else { (i / 300) as f64 });
    folder.write("@a.csv", csv(&trials));
    folder.write("@b.csv", csv(&x));
    folder.output("separate @a.csv --method picard --sequence x2 -o @m.json");
    assert!(folder.output("report @m.json @a.csv").contains("<dt>Segments</dt><dd>3</dd>"));
    assert!(!folder.output("report @m.json @b.csv").contains("Segments"));
}

#[test]
#[ignore = "needs the public data"]
fn the_report_of_an_eeg_has_scalp_maps_and_stays_small() {
    let folder = Folder::new();
    folder.output("separate $signals/S001R03.edf --method sobi --high-pass 1 -o @m.json");
    let html = folder.output("report @m.json $signals/S001R03.edf");
    assert_eq!(html.matches("clip-path:circle").count(), 64);
    assert!(html.len() < 4_000_000, "{}", html.len());
}
