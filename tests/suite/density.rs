//! The densities on components, and the options of scale and trust, through the command line.

use treewise::Matrix;
use treewise_synthetic::TreeProblem;

use crate::support::{Folder, assert_close, column, csv};

#[test]
fn the_comparison_of_returns_picks_tca_and_its_model_differences_new_prices() {
    let folder = Folder::new();
    let returns = TreeProblem::generate(4, 1200, 0).data().clone();
    let mut prices = Matrix::from_fn(1201, 4, |_, _| 100.0);
    for (i, j) in (0..1200).flat_map(|i| (0..4).map(move |j| (i, j))) {
        prices[(i + 1, j)] = prices[(i, j)] * (0.01 * returns[(i, j)]).exp();
    }
    folder.write("@p.csv", csv(&prices));
    let (_, _, warning) = folder.run("density @p.csv --model gaussian");
    assert!(warning.contains("--difference"));

    let summary =
        folder.summary("density @p.csv --compare --difference log --holdout 0.25 -o @m.json");
    let rivals = summary["comparison"].as_array().unwrap();
    assert_eq!((rivals.len(), &rivals[0]["model"]), (9, &"tca".into()));
    let each = column(&folder.output("predict @m.json @p.csv"), "log_density");
    let sums = [each[..900].iter().sum::<f64>(), each[900..].iter().sum::<f64>() / 300.0];
    let reported = [&summary["log_likelihood"], &summary["holdout"]["log_density"]];
    assert_close(&sums, &reported.map(|value| value.as_f64().unwrap()), 1e-6);
    assert_eq!(column(&folder.output("sample @m.json -n 7"), "x3").len(), 7);
    assert_eq!(column(&folder.output("transform @m.json @p.csv"), "component_3").len(), 1200);
}

#[test]
fn a_density_refuses_dependent_columns_and_options_without_effect() {
    let folder = Folder::new();
    let x = TreeProblem::generate(2, 300, 0).data().clone();
    let summed = Matrix::from_fn(300, 3, |i, j| [x[(i, 0)], x[(i, 1)], x[(i, 0)] + x[(i, 1)]][j]);
    folder.write("@x.csv", csv(&summed));
    for model in ["tca", "graph"] {
        folder.refuses(&format!("density @x.csv --model {model}"), 1, &["combinations"]);
    }
    assert!(folder.run("density @x.csv").2.contains("follows from the others"));
    folder.refuses("density @x.csv --gaussians 2", 2, &["--model mixture"]);
    folder.refuses("density @x.csv --ignore x2 --model chow-liu --starts 2", 2, &["no search"]);
}

#[test]
fn stability_tells_real_components_from_those_that_cannot_be_told_apart() {
    let folder = Folder::new();
    let (real, noise) = (crate::support::laplace(4000, 2, 0), crate::support::normal(4000, 6, 0));
    let x = Matrix::from_fn(4000, 8, |i, j| if j < 2 { real[(i, j)] } else { noise[(i, j - 2)] });
    folder.write("@x.csv", csv(&x));
    let summary = folder.summary("separate @x.csv --stability 6");
    let scores = summary["stability"]["components"].as_array().unwrap();
    let trusted = scores.iter().filter(|score| score.as_f64().unwrap() > 0.95).count();
    assert_eq!(trusted, 2, "{scores:?}");
}
