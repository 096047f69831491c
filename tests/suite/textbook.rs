//! The maximum likelihoods that other packages publish for their own examples.

use crate::support::Folder;

const CHAIN: &str = "--markov --gate-inputs none --stationary";

#[test]
#[ignore = "needs the public data"]
fn the_default_starts_reach_them() {
    let folder = Folder::new();
    for (table, options, want) in [
        (
            "betablocker",
            "--target Deaths --trials Total --gate-inputs none --shared Treatment --subject Center --experts 3",
            -159.3605,
        ),
        (
            "biochemists",
            "--target art --family poisson --gate-inputs none --shared kid5,mar,ment --experts 2",
            -1562.3079,
        ),
        ("carcinoma", "--target A,B,C,D,E,F,G --family multinomial --experts 3", -293.705),
        (
            "earthquakes",
            &format!("--target count --family poisson {CHAIN} --expert-inputs none --experts 3"),
            -329.4603,
        ),
        (
            "fedfunds",
            &format!("--target fedfunds {CHAIN} --experts 2 --shared-variance"),
            -508.6359,
        ),
        (
            "fedfunds",
            &format!("--target fedfunds {CHAIN} --experts 2 --shared-variance --lags 1"),
            -264.7107,
        ),
        ("quine", "--target Days --family negative-binomial --experts 1", -546.576),
    ] {
        for seed in 0..3 {
            let fit = format!("fit $textbook/{table}.csv {options} --ridge 0 --seed {seed}");
            let found = folder.summary(&fit)["log_likelihood"].as_f64().unwrap();
            assert!((found - want).abs() < 0.01, "{fit}: {found}");
        }
    }
}

#[test]
#[ignore = "needs the public data"]
fn four_experts_on_kin8nm_predict_as_well_as_flexmix_s() {
    let folder = Folder::new();
    let target = folder.read("$tables/kin8nm-test.csv");
    let target = target.lines().next().unwrap().rsplit(',').next().unwrap();
    for seed in 0..3 {
        let options = format!("--target {target} --experts 4 --no-errors --seed {seed}");
        folder.output(&format!("fit $tables/kin8nm-train.csv {options} -o @m.json"));
        let scores = folder.summary("score @m.json $tables/kin8nm-test.csv");
        assert!(scores["log_density"].as_f64().unwrap() > 0.608, "{seed}: {scores}");
    }
}
