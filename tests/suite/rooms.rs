//! Sounds in rooms, through the command line.

use serde_json::Value;
use treewise::prepare::Table;
use treewise::{Matrix, Question, Spec, WarningKind, ask, fit};
use treewise_io::{ReadOptions, TableFormat};
use treewise_synthetic::RoomProblem;

use crate::support::{Folder, assert_close, column, csv, normal};

const ROWS: usize = 40_000;

fn table(x: &Matrix) -> Table {
    Table::row_major(x.as_slice().into(), x.rows(), x.columns()).unwrap()
}

fn write_wav(folder: &Folder, name: &str, x: &Matrix, rate: f64) {
    let mut bytes = Vec::new();
    TableFormat::Wav.write(&table(x).with_rate(rate).unwrap(), &mut bytes).unwrap();
    folder.write(name, bytes);
}

fn read(folder: &Folder, name: &str) -> Matrix {
    let table = ReadOptions::default().read(folder.path(name)).unwrap().table;
    let x = table.block().unwrap();
    Matrix::from_fn(x.rows(), x.columns(), |i, j| x.get(i, j))
}

/// The power of the error in one column, as a share of the truth's.
fn error(found: &Matrix, column: usize, truth: &Matrix, true_column: usize) -> f64 {
    let truth = truth.samples().column(true_column);
    let errors = found.samples().column(column).zip(truth.clone()).map(|(a, b)| (a - b).powi(2));
    errors.sum::<f64>() / truth.map(|value| value * value).sum::<f64>()
}

/// A folder with `a.wav` and its model `m.json`, and with `b.wav`, a later recording.
fn fitted() -> (Folder, Value, RoomProblem) {
    let folder = Folder::new();
    let [first, later] = [0, 4].map(|seed| RoomProblem::generate(2, 2, ROWS, 100, seed));
    write_wav(&folder, "@a.wav", first.data(), 16_000.0);
    write_wav(&folder, "@b.wav", later.data(), 16_000.0);
    let summary = folder.summary("separate @a.wav --convolutive -o @m.json");
    (folder, summary, later)
}

fn points_to_the_option(summary: &Value) -> bool {
    summary["warnings"].to_string().contains("--convolutive")
}

#[test]
fn a_saved_model_separates_and_cleans_a_later_recording() {
    let (folder, summary, later) = fitted();
    assert_eq!((&summary["stop"], &summary["sources"]), (&"converged".into(), &2.into()));
    assert_eq!(summary["warnings"], Value::Array(Vec::new()));
    let delays = [0, 1].map(|source| summary["delays"][source][1].as_f64().unwrap());
    assert_close(&delays, &[3.0, -2.0], 0.3);

    folder.output("transform @m.json @b.wav -o @all.wav");
    assert_eq!(folder.output("transform @m.json @b.wav -o @one.wav --split").lines().count(), 2);
    assert!(folder.output("clean @m.json @b.wav --drop 0 -o @c.wav").contains("Removed source 0"));
    let (all, cleaned) = (read(&folder, "@all.wav"), read(&folder, "@c.wav"));
    for k in 0..2 {
        assert!(error(&all, k, &later.images()[k], 0) < 0.05);
        assert!(error(&cleaned, k, &later.images()[1], k) < 0.05);
        let alone = read(&folder, &format!("@one-{k}.wav"));
        assert_eq!((alone.columns(), error(&alone, 0, &all, k)), (1, 0.0));
    }
    let kept = column(&folder.output("transform @m.json @b.wav --keep 1"), "source_1");
    assert_close(&kept, &Vec::from_iter(all.samples().column(1)), 1e-5);
    folder.output("clean @m.json @b.wav -o @same.wav");
    assert_eq!(read(&folder, "@same.wav"), read(&folder, "@b.wav"));

    let html = folder.output("report @m.json @b.wav");
    for part in [">Spectrograms</h2>", "Source 1", "Channel 1, as recorded", ">Convergence</h2>"] {
        assert!(html.contains(part), "{part}");
    }
    assert!(!html.contains("NaN") && html.len() < 600_000, "{}", html.len());
}

#[test]
fn what_a_model_cannot_answer_is_refused() {
    let (folder, _, later) = fitted();
    write_wav(&folder, "@fast.wav", later.data(), 48_000.0);
    for command in ["transform", "clean --drop 0", "report"] {
        folder.refuses(&format!("{command} @m.json @fast.wav"), 1, &["48000", "16000", "resample"]);
    }
    folder.refuses("transform @m.json @b.wav --keep 2", 2, &["no source 2"]);
    folder.refuses("clean @m.json @b.wav --drop 2", 2, &["no source 2"]);
    folder.refuses("clean @m.json @b.wav --drop-group 0", 2, &["no groups"]);
    folder.refuses("predict @m.json @b.wav", 1, &["no density"]);
    write_wav(&folder, "@take-1.wav", later.data(), 16_000.0);
    folder.refuses("transform @m.json @take-1.wav -o @take.wav --split", 2, &["is an input"]);
    assert!(!folder.path("@take-0.wav").exists());
}

#[test]
fn each_bad_input_is_named() {
    let (folder, problem) = (Folder::new(), RoomProblem::generate(2, 2, 8000, 20, 0));
    let x = problem.data();
    let cases: [(Matrix, &str, &[&str]); 6] = [
        (Matrix::from_fn(8000, 1, |i, j| x[(i, j)]), "", &["only one channel"]),
        (Matrix::from_fn(8000, 2, |i, _| x[(i, 0)]), "", &["\"1\" and \"2\" are identical"]),
        (Matrix::zeros(8000, 2), "", &["silent"]),
        (Matrix::from_fn(200, 2, |i, j| x[(500 + i, j)]), "", &["too short", "window of 256"]),
        (x.clone(), " --window 16384", &["too short", "window of 16384", "--window"]),
        (x.clone(), " --components 3", &["3 sources with 2 microphones", "--components"]),
    ];
    for (x, options, words) in cases {
        write_wav(&folder, "@x.wav", &x, 16_000.0);
        folder.refuses(&format!("separate @x.wav --convolutive{options}"), 1, words);
    }
    folder.refuses("separate @x.wav --window 512", 2, &["--window", "--convolutive"]);
    folder.refuses("separate @x.wav --convolutive --window 999", 2, &["multiple of 4"]);
    folder.refuses("separate @x.wav --convolutive --method jade", 2, &["--method"]);
}

#[test]
fn silence_a_dead_channel_and_text_pass_through() {
    let (folder, problem) = (Folder::new(), RoomProblem::generate(2, 2, ROWS, 100, 0));
    let x = Matrix::from_fn(ROWS, 3, |i, j| match (i, j) {
        (9000..12_000, _) | (_, 0) => 0.0,
        _ => problem.data()[(i, j - 1)],
    });
    let labelled = csv(&x).lines().map(|line| format!("take,{line}\n")).collect::<String>();
    folder.write("@x.csv", labelled);
    let summary = folder.summary("separate @x.csv --convolutive -o @m.json");
    assert!(summary["warnings"].to_string().contains("\\\"x0\\\" is constant"), "{summary}");
    let sources = folder.output("transform @m.json @x.csv");
    assert!(sources.starts_with("take,source_0,source_1\n"));
    let [first, second] = ["source_0", "source_1"].map(|name| column(&sources, name));
    let sum = Vec::from_iter(first.iter().zip(&second).map(|(a, b)| a + b));
    assert_close(&sum, &Vec::from_iter(x.samples().column(1)), 0.02);
    let cleaned = column(&folder.output("clean @m.json @x.csv --drop 1"), "x2");
    assert!(cleaned[9000..12_000].iter().all(|&value| value == 0.0));
    assert!(cleaned.iter().all(|value| value.is_finite()));
}

#[test]
fn a_recording_in_other_units_is_cleaned_in_its_own() {
    let x = RoomProblem::generate(2, 2, 10_000, 20, 0).data().clone();
    let scaled = Matrix::from_fn(10_000, 2, |i, j| 1e3 * x[(i, j)]);
    let [volts, millivolts] =
        [(x, "V"), (scaled, "mV")].map(|(x, unit)| table(&x).with_units(vec![unit.into(); 2]));
    let file = fit(&Spec::separation().convolutive(true), &volts).unwrap();
    let [want, found] = [&volts, &millivolts]
        .map(|table| ask(&file, &Question::clean(&[0], &[]), table).unwrap().into_numbers());
    let found = Vec::from_iter(found.as_slice().iter().map(|value| 1e-3 * value));
    assert_close(&found, want.as_slice(), 1e-9);
}

#[test]
fn a_plain_fit_warns_of_delays_and_of_nothing_instantaneous() {
    let warns = |x: &Matrix| {
        let spec = Spec::separation().method(treewise::spec::Method::Jade).rate(16_000.0);
        let warnings = fit(&spec, table(x)).unwrap().typed_warnings();
        warnings.iter().any(|warning| warning.kind == WarningKind::Delays)
    };
    let problem = RoomProblem::generate(2, 2, ROWS, 0, 1);
    let sounds = Matrix::from_fn(ROWS, 2, |i, k| problem.images()[k][(i, 0)]);
    assert!(warns(problem.data()) && !warns(&(&sounds * &normal(2, 2, 0))));

    let folder = Folder::new();
    assert!(points_to_the_option(&folder.summary("separate %examples/room.wav --method jade")));
    assert!(!points_to_the_option(&folder.summary("separate %examples/eeg.edf --method sobi")));
}

#[test]
#[ignore = "needs the public data"]
fn real_speech_warns_only_when_delayed_and_real_eeg_never_does() {
    let folder = Folder::new();
    let voices = ["aew_a0001", "axb_a0006"]
        .map(|name| read(&folder, &format!("$signals/cmu_arctic_us_{name}.wav")));
    for delay in [0, 4] {
        let heard = |i: usize, j: usize| voices[j][(i + delay, 0)] + 0.7 * voices[1 - j][(i, 0)];
        write_wav(&folder, "@x.wav", &Matrix::from_fn(56_000, 2, heard), 16_000.0);
        let summary = folder.summary("separate @x.wav --method jade");
        assert_eq!(points_to_the_option(&summary), delay > 0);
    }
    folder.output("separate @x.wav --convolutive -o @m.json");
    folder.output("transform @m.json @x.wav -o @sources.wav");
    let truth = Matrix::from_fn(56_000, 1, |i, _| voices[0][(i + 4, 0)]);
    assert!(error(&read(&folder, "@sources.wav"), 0, &truth, 0) < 0.01);

    for name in ["$signals/S001R03.edf", "$lab/S002R01.edf", "$lab/S002R02.edf"] {
        // Without its rate, only the signals themselves tell an EEG from sound.
        let x = read(&folder, name);
        assert!(!treewise::rooms::has_delays(x.samples(), None), "{name}");
    }
}
