//! `--family auto` finds the family that the rows were drawn from.

use rand::RngExt;
use rand_distr::{Beta, Gamma, Poisson, StandardNormal, StudentT, Weibull};
use serde_json::{Value, json};
use treewise_core::internal::{Rng, random_stream};

use crate::support::Folder;

type Draw = fn(f64, &mut Rng) -> f64;

fn noise(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn count(mean: f64, rng: &mut Rng) -> f64 {
    rng.sample(Poisson::new(mean).unwrap())
}

fn gamma(mean: f64, rng: &mut Rng) -> f64 {
    rng.sample(Gamma::new(3.0, mean / 3.0).unwrap())
}

/// The summary of a fit of `y`, which is drawn given `x`.
fn fitted(folder: &Folder, draw: Draw, options: &str) -> Value {
    let (rng, mut text) = (&mut random_stream(0, 0), String::from("x,y\n"));
    for _ in 0..2400 {
        let x = 0.5 * noise(rng);
        text += &format!("{x},{}\n", draw(x, rng));
    }
    folder.write("@a.csv", text);
    folder.summary(&format!("fit @a.csv --target y --family auto {options} -o @m.json"))
}

#[test]
fn each_family_is_found() {
    let cases: [(&str, bool, Draw); 12] = [
        ("gaussian", false, |x, rng| x + noise(rng)),
        ("gaussian", false, |x, rng| (30.0 * (x + noise(rng)) + 150.0).round()),
        ("student", false, |x, rng| x + rng.sample(StudentT::new(2.5).unwrap())),
        ("gamma", false, |x, rng| 1e-12 * gamma(x.exp(), rng)),
        ("lognormal", false, |x, rng| (7.0 + x + noise(rng)).exp().ceil()),
        ("weibull", false, |x, rng| rng.sample(Weibull::new(x.exp(), 3.0).unwrap())),
        ("beta", false, |x, rng| {
            let mean = 1.0 / (1.0 + (-x).exp());
            rng.sample(Beta::new(3.0 * mean, 3.0 * (1.0 - mean)).unwrap())
        }),
        ("poisson", false, |x, rng| count(x.exp(), rng)),
        ("negative-binomial", false, |x, rng| count(gamma(2.0 * x.exp(), rng), rng)),
        ("poisson", true, |x, rng| count(5.0 * x.exp(), rng) * f64::from(rng.random_bool(0.7))),
        ("gamma", true, |x, rng| gamma(x.exp(), rng) * f64::from(rng.random_bool(0.7))),
        ("binomial", false, |x, rng| f64::from(x + noise(rng) > 0.0)),
    ];
    let folder = Folder::new();
    for (family, is_inflated, draw) in cases {
        let summary = fitted(&folder, draw, "--experts 1");
        let comparison = &summary["family_comparison"];
        assert!(summary["family"] == family, "{family}: {comparison}");
        assert!(comparison[0]["zero_inflated"] == is_inflated, "{family}: {comparison}");
        assert_eq!(summary["description"].as_str().unwrap().contains("inflated"), is_inflated);
    }
}

#[test]
fn a_density_that_spikes_at_the_counts_gains_nothing_by_it() {
    let folder = Folder::new();
    let summary = fitted(&folder, |_, rng| count(0.3, rng), "--experts 2");
    assert_eq!(summary["family"], "poisson");
    // No family can beat the counts' entropy, of 0.691 nats, by more than chance.
    let scores = summary["family_comparison"].as_array().unwrap();
    assert!(scores.iter().any(|score| score["family"] == "gaussian"));
    assert!(scores.iter().all(|score| score["held_out_log_density"].as_f64().unwrap() < -0.65));
}

#[test]
fn the_choice_is_shown_repeated_and_gone_on_from() {
    let folder = Folder::new();
    fitted(&folder, |x, rng| count(x.exp(), rng), "--experts 1");
    let shown = folder.output("show @m.json");
    assert!(shown.lines().any(|line| line.contains(" poisson ") && line.ends_with("chosen")));
    let flags = shown.lines().find_map(|line| line.strip_prefix("Specification: ")).unwrap();
    folder.output(&format!("fit @a.csv {flags} -o @again.json"));
    assert!(
        flags.contains("--family auto") && folder.read("@m.json") == folder.read("@again.json")
    );
    assert_eq!(folder.summary("fit @a.csv --target y --start @m.json")["family"], "poisson");
    folder.refuses(
        "fit @a.csv --target y --family auto --online",
        2,
        &["--family auto", "--online"],
    );
    folder.refuses("fit @a.csv --target x,y --family auto,poisson", 2, &["--family auto"]);
}

#[test]
fn each_target_gets_its_own_and_other_options_narrow_the_choice() {
    let folder = Folder::new();
    let fit = |options: &str| folder.summary(&format!("fit {options} --family auto --experts 1"));
    let summary = fit("%examples/deliveries.csv --target vehicle,minutes");
    assert_eq!(summary["families"][0], "binomial");
    let summary = fit("%examples/pumps.csv --target months --censored running");
    assert_eq!(summary["families"], json!(["weibull"]));
}
