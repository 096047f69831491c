//! Families, trials, excess zeros and censoring, through the command line.

use std::fmt::Write;

use rand::RngExt;
use rand_distr::{Binomial, Exp1, Poisson, StandardNormal};
use treewise_core::internal::random_stream;

use crate::support::{Folder, assert_close, column};

/// The options of each kind of model, for the table of [`with_targets`].
const MODELS: [&str; 10] = [
    "--target amount --family lognormal",
    "--target amount --family weibull --censored alive",
    "--target real --family student",
    "--target count --family negative-binomial",
    "--target inflated --family poisson --zero-inflated",
    "--target share --family beta",
    "--target grade --family ordinal",
    "--target hits --trials tries",
    "--target real,count,grade --family gaussian,poisson,multinomial",
    "--target real --shared z --shared-variance",
];

/// Targets of every support, whose level bends at `x` = 0. Some `z` are missing.
fn with_targets(rows: usize) -> Folder {
    let (folder, rng) = (Folder::new(), &mut random_stream(0, 0));
    let mut text =
        String::from("x,z,weight,real,amount,alive,count,inflated,share,grade,tries,hits\n");
    for i in 0..rows {
        let [x, z, noise]: [f64; 3] = [0; 3].map(|_| rng.sample(StandardNormal));
        let level = x.abs().min(3.0) + 0.3 * z;
        let real = level + 0.4 * noise;
        let (amount, share) =
            (level.exp() * rng.sample::<f64, _>(Exp1).sqrt(), 1.0 / (1.0 + (1.0 - real).exp()));
        let [count, inflated] =
            [real, level].map(|log| rng.sample(Poisson::new(log.exp()).unwrap()));
        let inflated = inflated * f64::from(rng.random_bool(0.7));
        let (grade, tries) = ((4.0 * share).floor(), 1 + i as u64 % 12);
        let hits = rng.sample(Binomial::new(tries, share).unwrap());
        let z = if i % 40 == 7 { String::new() } else { z.to_string() };
        let (weight, alive) = (1 + i % 2, u8::from(i % 11 == 0));
        writeln!(
            text,
            "{x},{z},{weight},{real},{amount},{alive},{count},{inflated},{share},{grade},{tries},{hits}"
        )
        .unwrap();
    }
    folder.write("@a.csv", text);
    folder
}

/// The mean log density of the table, under a fit with these options.
fn score(folder: &Folder, model: &str, options: &str) -> f64 {
    let inputs = "--gate-inputs x,z --expert-inputs x,z";
    folder.output(format!("fit @a.csv {model} {inputs} -o @m.json {options}").trim());
    folder.summary("score @m.json @a.csv")["log_density"].as_f64().unwrap()
}

#[test]
fn on_line_and_partitioned_fits_of_each_model_reach_the_batch_fit() {
    let folder = with_targets(10_000);
    for model in MODELS {
        let two = "--experts 2 --starts 1 --weights weight --tolerance 1e-5";
        let want = score(&folder, model, &format!("{two} --no-errors"));
        for (way, bound) in [("--subsample 1500", 2e-3), ("--online", 0.01)] {
            let found = score(&folder, model, &format!("{two} {way}"));
            assert!((found - want).abs() < bound, "{model} {way}: {found} for {want}");
        }
    }
}

#[test]
fn the_default_and_a_chain_of_each_model_find_the_bend_and_are_drawn() {
    let folder = with_targets(500);
    for model in MODELS {
        let straight = score(&folder, model, "--experts 1");
        for options in ["", "--markov --experts 2 --starts 1 --tolerance 1e-5"] {
            let found = score(&folder, model, options);
            assert!(found > straight + 0.05, "{model} {options}: {found} for {straight}");
            assert_eq!(folder.output("sample @m.json @a.csv").lines().count(), 501);
        }
        let html = folder.output("report @m.json @a.csv");
        assert!(html.contains(">Quantile residuals</h2>") && !html.contains("NaN"), "{model}");
        assert_eq!(html.contains(">Survival</h2>"), model.contains("--censored"), "{model}");
    }
}

#[test]
fn survival_allows_for_censored_rows() {
    let folder = Folder::new();
    let fit = "fit %examples/pumps.csv --target months --family weibull --censored running";
    folder.write("@new.csv", "load,months\n2,60\n8,24\n");
    // The generator's life has a Weibull shape of 2.
    let want = [(2.0, 60.0), (8.0, 24.0)]
        .map(|(load, months): (f64, f64)| (-(months / (4.8 - 0.15 * load).exp()).powi(2)).exp());
    for size in ["", " --experts 1"] {
        folder.output(&format!("{fit} -o @m.json{size}"));
        let answer = folder.output("predict @m.json @new.csv --cdf");
        assert_close(&column(&answer, "survival"), &want, 0.05);
        assert!(folder.output("report @m.json %examples/pumps.csv").contains("Kaplan-Meier"));
    }
}

#[test]
fn a_bad_value_gets_its_line_and_the_cure() {
    let folder = Folder::new();
    folder.write(
        "@a.csv",
        "x,y,n,flag,id,word\n1,1,4,0,a,low\n1,3,2,1,a,mid\n2,0,4,2,b,top\n3,2,4,0,b,low\n",
    );
    for (options, words) in [
        ("--family lognormal", &["line 4", "lognormal", "--zero-inflated"][..]),
        ("--family beta", &["line 2", "above 0 and below 1"]),
        ("--trials n", &["line 3", "3 successes in 2 trials", "--trials"]),
        ("--censored flag", &["line 4", "flag is 2", "give 1 where"]),
        ("--subject id", &["line 5", "\"x\"", "--gate-inputs"]),
    ] {
        folder.refuses(
            &format!("fit @a.csv --target y --columns x --experts 2 {options}"),
            1,
            words,
        );
    }
    folder.refuses(
        "fit @a.csv --target word --family ordinal",
        1,
        &["word", "code them as numbers"],
    );
    for (options, words) in [
        ("--family poisson --censored flag", ["--censored", "--family weibull"]),
        ("--family poisson --trials n", ["--trials", "--family binomial"]),
        ("--zero-inflated", ["--zero-inflated", "--family poisson"]),
        ("--family poisson --shared-variance", ["--shared-variance", "--family gaussian"]),
        ("--subject id --markov", ["--subject", "--markov"]),
        ("--subject id --online", ["--subject", "--online"]),
        ("--lags 1 --subsample 100", ["--lags", "--subsample"]),
        ("--markov --stationary", ["--stationary", "--gate-inputs"]),
        ("--family gaussian,poisson", ["--family", "one for each"]),
    ] {
        folder.refuses(&format!("fit @a.csv --target y --columns x {options}"), 2, &words);
    }
}

#[test]
fn rows_that_leave_a_parameter_without_a_maximum_are_named() {
    let folder = Folder::new();
    folder.write("@a.csv", "y,flag\n1,1\n3,1\n2,1\n5,1\n");
    folder.refuses("fit @a.csv --target y --censored flag", 1, &["every row is censored"]);
    let (_, _, messages) =
        folder.run("fit @a.csv --target y --ignore flag --family poisson --zero-inflated");
    assert!(messages.contains("never zero"), "{messages}");
}
