//! The generated data in `examples`.

use std::f64::consts::TAU;
use std::ops::Range;
use std::path::Path;

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use treewise::Matrix;
use treewise_core::internal::{Rng, random_stream};
use treewise_io::{Table, TableFormat, write_file};
use treewise_synthetic::{ClusterProblem, RoomProblem};

use crate::Outcome;

const RATE: f64 = 100.0;
const SAMPLES: usize = 6000;
/// The 10-20 system from the front to the back, each row from left to right.
const ELECTRODES: [&str; 5] =
    ["Fp1 Fp2", "F7 F3 Fz F4 F8", "T7 C3 Cz C4 T8", "P7 P3 Pz P4 P8", "O1 O2"];

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn csv(header: &str, lines: impl Iterator<Item = String>) -> String {
    lines.fold(format!("{header}\n"), |text, line| text + &line + "\n")
}

/// Six channels that mix clusters of three, two and one sources.
fn mixed() -> String {
    let problem = ClusterProblem::generate(&[3, 2, 1], 1000, 0);
    let line = |i| {
        problem
            .data()
            .row(i)
            .iter()
            .map(|value| format!("{value:.3}"))
            .collect::<Vec<_>>()
            .join(",")
    };
    csv("a,b,c,d,e,f", (0..1000).map(line))
}

/// Delivery times. Long trips by van take the motorway, and rain makes bicycles erratic.
fn deliveries(rows: usize, rng: &mut Rng) -> String {
    let line = |_| {
        let (km, rain, is_van) =
            (rng.random_range(0.5..20.0), rng.random_range(0.0..5.0), rng.random());
        let (vehicle, mean, deviation): (_, f64, f64) = match is_van {
            true if km + normal(rng) > 8.0 => ("van", 22.0 + 0.8 * km, 1.5),
            true => ("van", 8.0 + 2.5 * km, 3.0),
            false => ("bicycle", 5.0 + 3.2 * km + rain, 1.0 + rain),
        };
        format!("{km:.1},{rain:.1},{vehicle},{:.1}", (mean + deviation * normal(rng)).max(1.0))
    };
    csv("km,rain,vehicle,minutes", (0..rows).map(line))
}

/// A shop's orders. Weekend orders, dear ones and some products come back more, and late ones get
/// complaints. The region and the note say nothing.
fn orders(numbers: Range<usize>, rng: &mut Rng) -> String {
    let line = |number: usize| {
        let (month, day) = (rng.random_range(0..3), rng.random_range(1..=28));
        // 2024 began on a Monday.
        let is_weekend = ([0, 31, 60][month] + day - 1) % 7 >= 5;
        let product = (rng.random::<f64>().powi(3) * 400.0) as usize;
        let (price, days) = ((3.5 + normal(rng)).exp(), rng.random_range(1..10));
        let odds = [
            0.0,
            0.9 * price.ln() - 5.0
                + 1.8 * f64::from(is_weekend)
                + 2.0 * f64::from(product.is_multiple_of(5)),
            if days > 6 { 0.3 } else { -3.0 },
        ];
        let scores = odds.map(|odds| odds - rng.sample::<f64, _>(Exp1).ln());
        let best = (0..3).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0);
        let days = if rng.random_bool(0.1) { String::new() } else { days.to_string() };
        let region = ["north", "south", "east", "west"][rng.random_range(0..4)];
        let (month, outcome) = (month + 1, ["kept", "returned", "complaint"][best]);
        format!(
            "2024-{month:02}-{day:02},P{product:03},${price:.2},{days},{region},ref {number},{outcome}"
        )
    };
    csv("date,product,price,days,region,note,outcome", numbers.map(line))
}

/// Daily returns, in percent, that switch between a calm regime and a stormy one.
fn returns(rng: &mut Rng) -> String {
    let mut is_calm = true;
    let line = |_| {
        is_calm ^= rng.random_bool(if is_calm { 0.01 } else { 0.04 });
        let (mean, deviation) = if is_calm { (0.08, 0.6) } else { (-0.2, 2.0) };
        format!("{:.3}", mean + deviation * normal(rng))
    };
    csv("return", (0..2000).map(line))
}

/// The months that pumps last, which fall with their load. Each was watched for two to six years.
fn pumps(rng: &mut Rng) -> String {
    let line = |_| {
        let (load, watched): (f64, f64) =
            (rng.random_range(1.0..9.0), rng.random_range(24.0..72.0));
        let life = (4.8 - 0.15 * load).exp() * rng.sample::<f64, _>(Exp1).sqrt();
        format!("{load:.1},{:.1},{}", life.min(watched), u8::from(life > watched))
    };
    csv("load,months,running", (0..400).map(line))
}

/// Whether people use five services. The young are likelier to be of the class that uses most.
fn survey(rng: &mut Rng) -> String {
    let line = |_| {
        let age: f64 = rng.random_range(18.0..80.0);
        let is_keen = rng.random_bool(1.0 / (1.0 + (0.06 * (age - 45.0)).exp()));
        let chances = if is_keen { [0.9, 0.8, 0.85, 0.7, 0.3] } else { [0.4, 0.1, 0.2, 0.1, 0.7] };
        let answers = chances.map(|chance| match rng.random_bool(chance) {
            _ if rng.random_bool(0.05) => "",
            true => "yes",
            false => "no",
        });
        format!("{age:.0},{}", answers.join(","))
    };
    csv("age,bank,music,maps,games,post", (0..800).map(line))
}

/// Six weekly scores of each of 60 patients, of whom about a third do not recover.
fn visits(rng: &mut Rng) -> String {
    let mut lines = Vec::new();
    for patient in 1..=60 {
        let slope = if rng.random_bool(0.35) { 0.0 } else { -1.5 };
        for week in 0..6 {
            let dose: f64 = rng.random_range(0.0..4.0);
            let score = 20.0 + slope * f64::from(week) - 0.5 * dose + 2.0 * normal(rng);
            lines.push(format!("p{patient},{week},{dose:.1},{score:.1}"));
        }
    }
    csv("patient,week,dose,score", lines.into_iter())
}

/// A minute of EEG: bursty rhythms under the electrodes, blinks, and drift.
fn eeg(rng: &mut Rng) -> Outcome<Table> {
    let (mut names, mut places) = (Vec::new(), Vec::new());
    for (row, labels) in (0..).zip(ELECTRODES) {
        let middle = labels.matches(' ').count() as f64 / 2.0;
        names.extend(labels.split(' ').map(String::from));
        places
            .extend((0..=labels.matches(' ').count()).map(|k| [k as f64 - middle, f64::from(row)]));
    }
    let mut x = Matrix::zeros(SAMPLES, names.len());
    let mut add = |i: usize, [right, back]: [f64; 2], fading: f64, value: f64| {
        for (sum, place) in x.row_mut(i).iter_mut().zip(&places) {
            *sum += value * (-fading * (right - place[0]).hypot(back - place[1])).exp();
        }
    };
    let mut loudness = vec![0.0; SAMPLES];
    // The blink takes the first electrode's place among the sources.
    for (k, &place) in places.iter().enumerate().skip(1) {
        // The two alpha rhythms at the back wax and wane together.
        if k + 1 < places.len() {
            (1..SAMPLES).for_each(|i| loudness[i] = 0.97 * loudness[i - 1] + 0.15 * normal(rng));
        }
        let frequency = if place[1] > 3.0 { 10.0 } else { rng.random_range(4.0..25.0) };
        let (turn, mut past) = (1.8 * (TAU * frequency / RATE).cos(), [0.0; 2]);
        for (i, loudness) in loudness.iter().enumerate() {
            past = [turn * past[0] - 0.81 * past[1] + f64::exp(*loudness) * normal(rng), past[0]];
            add(i, place, 1.2, past[0]);
        }
    }
    for first in (100..SAMPLES - 300).step_by(400) {
        let first = first + rng.random_range(0..250);
        (0..30).for_each(|k| {
            add(first + k, [0.0, -0.6], 0.9, 400.0 * (TAU * k as f64 / 60.0).sin().powi(2))
        });
    }
    for j in 0..names.len() {
        let (period, phase): (f64, f64) = (rng.random_range(800.0..4000.0), rng.random());
        (0..SAMPLES).for_each(|i| x[(i, j)] += 4.0 * (TAU * (i as f64 / period + phase)).sin());
    }
    let table = Table::row_major(x.into_vec(), SAMPLES, names.len())?
        .with_units(vec!["uV".into(); names.len()]);
    Ok(table.with_names(names)?.with_rate(RATE)?)
}

/// Three seconds of two sounds at two microphones, with echoes that last for 50 ms.
fn room() -> Outcome<Table> {
    let problem = RoomProblem::generate(2, 2, 24_000, 400, 0);
    let values = problem.data().as_slice();
    let peak = values.iter().fold(0.0, |peak, value| value.abs().max(peak));
    let values = values.iter().map(|value| 0.8 * value / peak).collect();
    Ok(Table::row_major(values, problem.data().rows(), 2)?.with_rate(8000.0)?)
}

pub(crate) fn write() -> Outcome {
    let (folder, stream) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples"), |task| random_stream(0, task));
    for (name, text) in [
        ("mixed.csv", mixed()),
        ("deliveries.csv", deliveries(1500, &mut stream(1))),
        ("deliveries-new.csv", deliveries(500, &mut stream(2))),
        ("returns.csv", returns(&mut stream(3))),
        ("pumps.csv", pumps(&mut stream(5))),
        ("survey.csv", survey(&mut stream(6))),
        ("visits.csv", visits(&mut stream(7))),
        ("orders.csv", orders(0..2400, &mut stream(8))),
        ("orders-new.csv", orders(2400..3000, &mut stream(9))),
    ] {
        std::fs::write(folder.join(name), text)?;
    }
    let table = eeg(&mut stream(4))?;
    write_file(&folder.join("eeg.edf"), |out| TableFormat::Edf.write(&table, out))?;
    let table = room()?;
    write_file(&folder.join("room.wav"), |out| TableFormat::Wav.write(&table, out))?;
    Ok(())
}
