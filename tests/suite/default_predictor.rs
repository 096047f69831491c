//! The default predictor, on generated tables whose true distributions are known.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::{Gamma, Poisson, StandardNormal};
use treewise_core::internal::{Rng, random_stream};

use crate::support::{Folder, column};

/// Writes `@a.csv` of so many rows and `@b.csv` of 1,000 more. A `line` gets a row's number.
fn tables(header: &str, rows: usize, line: impl Fn(usize, &mut Rng) -> String) -> Folder {
    let (folder, rng) = (Folder::new(), &mut random_stream(0, 0));
    for (name, numbers) in [("@a.csv", 0..rows), ("@b.csv", rows..rows + 1000)] {
        folder.write(
            name,
            numbers.fold(format!("{header}\n"), |text, i| text + &line(i, rng) + "\n"),
        );
    }
    folder
}

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The root mean square difference between a column of the predictions and one of `@b.csv`.
fn error(folder: &Folder, predicted: &str, truth: &str) -> f64 {
    let found = column(&folder.output("predict @m.json @b.csv"), predicted);
    let pairs = found.iter().zip(column(&folder.read("@b.csv"), truth));
    mean(&Vec::from_iter(pairs.map(|(a, b)| (a - b).powi(2)))).sqrt()
}

/// Six inputs as cells, and a sum of jumps in them.
fn jumps(rng: &mut Rng) -> (String, [f64; 6], f64) {
    let x: [f64; 6] = std::array::from_fn(|_| normal(rng));
    let sum = x[..5].iter().map(|&x| if x > 0.3 { 0.3 } else { -0.2 }).sum();
    (x.map(|x| format!("{x:.3}")).join(","), x, sum)
}

const INPUTS: &str = "a,b,c,d,e,f";

/// The mean jumps, and the last input sets the spread.
fn varying_spread(rows: usize) -> Folder {
    tables(&format!("{INPUTS},y,mean,best"), rows, |_, rng| {
        let ((cells, x, mean), noise) = (jumps(rng), normal(rng));
        let deviation = 0.3 * (0.6 * x[5]).exp();
        let best = -0.5 * (noise * noise + TAU.ln()) - deviation.ln();
        format!("{cells},{},{mean},{best}", mean + deviation * noise)
    })
}

#[test]
fn it_comes_near_the_true_density_and_names_what_matters() {
    let folder = varying_spread(4000);
    let summary = folder.summary("fit @a.csv --target y --ignore mean,best -o @m.json");
    assert!(summary["stack"]["boosting"].as_f64().unwrap() > 0.7, "{summary}");
    assert!(
        summary["importances"]
            .as_array()
            .unwrap()
            .iter()
            .all(|one| one["importance"].as_f64() > Some(0.1))
    );
    let (found, new) =
        (folder.output("predict @m.json @b.csv --interval 0.8"), folder.read("@b.csv"));
    let shortfall = mean(&column(&new, "best")) - mean(&column(&found, "log_density"));
    assert!((0.0..0.12).contains(&shortfall), "{shortfall}");
    assert!(error(&folder, "prediction", "mean") < 0.1);
    let [lower, upper, y] =
        [(&found, "lower"), (&found, "upper"), (&new, "y")].map(|(t, n)| column(t, n));
    let inside = (0..y.len()).filter(|&i| (lower[i]..upper[i]).contains(&y[i])).count();
    assert!((760..850).contains(&inside), "{inside}");
}

#[test]
fn the_threads_change_no_bit() {
    let folder = tables("a,b,shop,y", 2500, |i, rng| {
        let (a, b) = (normal(rng), normal(rng));
        let y = (a + b).sin() + f64::from(i % 40 < 9) + 0.1 * normal(rng);
        format!("{a},{},s{},{y}", if i % 9 == 0 { f64::NAN } else { b }, i % 40)
    });
    let [one, three] = [1, 3].map(|threads| {
        let summary =
            folder.summary(&format!("fit @a.csv --target y --threads {threads} -o @m.json"));
        assert!(summary["stack"]["network"].as_f64().unwrap() > 0.0);
        (
            folder.read("@m.json"),
            folder.output(&format!("predict @m.json @b.csv --threads {threads}")),
        )
    });
    assert!(one == three);
}

#[test]
fn each_kind_of_target_gets_its_true_mean() {
    let header = format!("{INPUTS},y,mean,offset,tries,flag");
    type Draw = fn(f64, f64, &mut Rng) -> (f64, f64, bool);
    let cases: [(&str, Draw); 8] = [
        ("--offset offset", |s, o, rng| (s + o + 0.3 * normal(rng), s + o, false)),
        ("--family student", |s, _, rng| {
            (s + 0.3 * normal(rng) / (0.3 + rng.random::<f64>()), s, false)
        }),
        ("--family lognormal", |s, _, rng| {
            ((s + 0.3 * normal(rng)).exp(), (s + 0.045).exp(), false)
        }),
        ("--family gamma", |s, _, rng| {
            (rng.sample(Gamma::new(9.0, s.exp() / 9.0).unwrap()), s.exp(), false)
        }),
        ("--family poisson --offset offset", |s, o, rng| {
            let rate = (s + o + 2.0).exp();
            (rng.sample(Poisson::new(rate).unwrap()), rate, false)
        }),
        ("--family poisson --zero-inflated", |s, _, rng| {
            let (rate, is_zero) = ((s + 2.0).exp(), rng.random_bool(0.2));
            (if is_zero { 0.0 } else { rng.sample(Poisson::new(rate).unwrap()) }, 0.8 * rate, false)
        }),
        ("--family binomial --trials tries", |s, _, rng| {
            let chance = 1.0 / (1.0 + (-s).exp());
            ((0..40).filter(|_| rng.random_bool(chance)).count() as f64, 40.0 * chance, false)
        }),
        ("--censored flag", |s, _, rng| {
            let (y, end) = (s + 0.3 * normal(rng), 0.3 + normal(rng));
            (y.min(end), s, y > end)
        }),
    ];
    for (options, draw) in cases {
        let folder = tables(&header, 3000, |_, rng| {
            let ((cells, _, sum), offset) = (jumps(rng), 0.3 * normal(rng));
            let (y, mean, flag) = draw(sum, offset, rng);
            format!("{cells},{y},{mean},{offset},40,{}", u8::from(flag))
        });
        let unused =
            ["mean", "offset", "tries", "flag"].into_iter().filter(|name| !options.contains(name));
        let ignored = Vec::from_iter(unused).join(",");
        let summary = folder
            .summary(&format!("fit @a.csv --target y {options} --ignore {ignored} -o @m.json"));
        let truth = column(&folder.read("@b.csv"), "mean");
        let spread = mean(&Vec::from_iter(truth.iter().map(|x| (x - mean(&truth)).powi(2)))).sqrt();
        // The best line leaves over half of that spread.
        let share = error(&folder, "prediction", "mean") / spread;
        assert!(summary["stack"].is_object() && share < 0.27, "{options}: {share}");
    }
}

#[test]
fn two_targets_keep_the_correlation_of_their_errors() {
    let folder = tables(&format!("{INPUTS},y,z"), 3000, |_, rng| {
        let ((cells, x, sum), shared) = (jumps(rng), normal(rng));
        format!(
            "{cells},{},{}",
            sum + 0.5 * shared,
            x[5].abs() + 0.5 * (0.8 * shared + 0.6 * normal(rng))
        )
    });
    folder.output("fit @a.csv --target y,z -o @m.json");
    let found = mean(&column(&folder.output("predict @m.json @b.csv"), "log_density"));
    // Independent errors would lose 0.51 nats.
    let best = -1.0 - TAU.ln() - (0.25f64 * 0.6).ln();
    assert!((found - best).abs() < 0.15, "{found} against {best}");
}

#[test]
fn rows_count_by_their_weights() {
    let folder = tables(&format!("{INPUTS},y,w,mean"), 4000, |i, rng| {
        let ((cells, _, sum), (shift, weight)) =
            (jumps(rng), [(0.0, 3), (0.8, 1), (50.0, 0)][i % 3]);
        format!("{cells},{},{weight},{}", sum + shift + 0.1 * normal(rng), sum + 0.2)
    });
    folder.output("fit @a.csv --target y --weights w --ignore mean -o @m.json");
    assert!(error(&folder, "prediction", "mean") < 0.1);
}

#[test]
fn dates_many_categories_gaps_and_free_text_are_taken_as_they_come() {
    let folder = tables("day,shop,size,remark,y,mean", 6000, |i, rng| {
        let (month, day, shop) =
            (rng.random_range(0..3), rng.random_range(1..=28), rng.random_range(0..600));
        // 2024 began on a Monday.
        let is_sunday = ([0, 31, 60][month] + day - 1) % 7 == 6;
        let size = Some(normal(rng)).filter(|_| rng.random_bool(0.8));
        let mean = 2.0 * f64::from(is_sunday) + f64::from(shop % 3) + size.unwrap_or(3.0);
        let (size, y) =
            (size.map_or(String::new(), |size| size.to_string()), mean + 0.3 * normal(rng));
        format!("{day}/{}/2024,s{shop},{size},call {i},{y},{mean}", month + 1)
    });
    let (status, _, notes) = folder.run("fit @a.csv --target y --ignore mean -o @m.json");
    assert!(status == 0 && notes.contains("\"remark\""), "{notes}");
    assert!(error(&folder, "prediction", "mean") < 0.2);

    folder.write("@c.csv", "day,shop,size\n5/2/2024,new,0\n5/2/2024,s0,1e4\n");
    let (_, found, notes) = folder.run("predict @m.json @c.csv");
    assert!((column(&found, "prediction")[0] - 1.0).abs() < 0.4, "{found}");
    assert!(
        notes.contains("never saw in \"shop\" (1)") && notes.contains("a row lies far"),
        "{notes}"
    );
    folder.refuses("fit @a.csv --target y --ignore mean --experts 2", 1, &["shop"]);
}

#[test]
fn no_density_is_narrower_than_the_target_s_steps() {
    let folder = tables("a,b,y", 1500, |_, rng| {
        let [a, b] = [0; 2].map(|_| rng.random_range(0..9));
        format!("{a},{b},{}", f64::from((a * b) % 7) / 4.0)
    });
    folder.output("fit @a.csv --target y -o @m.json");
    let peak = -(0.25 * (TAU / 12.0).sqrt()).ln();
    let found = column(&folder.output("predict @m.json @b.csv"), "log_density");
    assert!(found.iter().all(|&log| log < peak + 1e-9) && mean(&found) > peak - 0.2);
}

#[test]
fn a_line_comes_back_as_one_expert_to_read() {
    let folder = tables("a,b,y", 9000, |_, rng| {
        let (a, b) = (normal(rng), normal(rng));
        format!("{a},{b},{}", 2.0 * a - b + normal(rng))
    });
    let summary = folder.summary("fit @a.csv --target y -o @m.json");
    assert!(summary["stack"].is_null() && summary["trees"] == 1, "{summary}");
    let slopes = column(&folder.output("show @m.json --coefficients"), "estimate");
    assert!((slopes[1] - 2.0).abs() < 0.04 && (slopes[2] + 1.0).abs() < 0.04);
}

#[test]
fn a_limit_on_the_rounds_is_reported_and_effort_needs_the_default() {
    let folder = varying_spread(1000);
    let fit = "fit @a.csv --target y --ignore mean,best";
    assert_eq!(folder.summary(&format!("{fit} --max-iterations 5"))["stop"], "iteration limit");
    folder.refuses(&format!("{fit} --effort 2 --depth 2"), 2, &["--effort", "--depth"]);
    folder.refuses(&format!("{fit} --effort 0"), 2, &["from 0.1 to 100"]);
}
