//! Recordings that are fitted, cleaned and scored piece by piece, against the same ones held whole.

use serde_json::{Value, json};
use treewise::prepare::{Event, Table};
use treewise::{Matrix, ModelFile};
use treewise_io::{ReadOptions, WriteOptions};

use crate::support::{Folder, assert_close, laplace, normal};

/// Enough for three pieces.
const ROWS: usize = 140_000;
const CHANNELS: usize = 4;
const RATE: f64 = 200.0;

fn mixing() -> Matrix {
    normal(CHANNELS, CHANNELS, 1)
}

/// Mixed Laplace sources around a mean of 3.
fn signals() -> Matrix {
    let mut x = &laplace(ROWS, CHANNELS, 0) * &mixing().transpose();
    x.as_mut_slice().iter_mut().for_each(|value| *value += 3.0);
    x
}

fn folder_with(x: &Matrix, names: &[&str]) -> Folder {
    let table = Table::row_major(x.as_slice().into(), x.rows(), x.columns()).unwrap();
    let marks = vec![Event::new(1.0, 0.0, "early"), Event::new(690.0, 0.5, "late")];
    let table = table.with_rate(RATE).unwrap().with_units(vec!["uV".into(); CHANNELS]);
    let (table, folder) = (table.with_events(marks), Folder::new());
    for name in names {
        WriteOptions::default().write(&table, folder.path(name)).unwrap();
    }
    folder
}

/// The mean share of the other sources in a component, where `mixing` made the channels.
fn leak(summary: &Value, mixing: &Matrix) -> f64 {
    let rows: Vec<Vec<f64>> = serde_json::from_value(summary["unmixing"].clone()).unwrap();
    let gains = &Matrix::from_fn(rows.len(), CHANNELS, |i, j| rows[i][j]) * mixing;
    let of_row = |i| {
        let sizes = gains.row(i).iter().map(|gain| gain.abs());
        sizes.clone().sum::<f64>() / sizes.fold(0.0, f64::max) - 1.0
    };
    (0..gains.rows()).map(of_row).sum::<f64>() / gains.rows() as f64
}

/// How far the components of a `summary` are from those of the model in `@whole.json`.
fn distance(folder: &Folder, summary: &Value) -> f64 {
    let whole = ModelFile::from_json(folder.read("@whole.json").as_bytes()).unwrap();
    leak(summary, whole.model().separation().unwrap().mixing())
}

fn read(folder: &Folder, name: &str) -> Table {
    ReadOptions::default().read(folder.path(name)).unwrap().table
}

fn values(table: &Table) -> Vec<f64> {
    (0..table.names().len()).flat_map(|j| table.numbers(j).unwrap()).collect()
}

#[test]
fn the_passes_reach_the_accuracy_of_all_the_rows() {
    let folder = folder_with(&signals(), &["@x.npy"]);
    for method in ["fastica", "picard", "infomax", "amica", "tca"] {
        let command = format!("separate @x.npy --method {method}");
        let [whole, few, streamed] = ["", " --exclude 2048..", " --online --subsample 2048"]
            .map(|options| leak(&folder.summary(&(command.clone() + options)), &mixing()));
        assert!(
            streamed < 1.25 * whole && 3.0 * streamed < few,
            "{method}: {whole} {streamed} {few}"
        );
    }
}

#[test]
fn the_components_of_a_streamed_ica_are_white_on_all_the_rows() {
    let folder = folder_with(&signals(), &["@x.npy"]);
    folder.output("separate @x.npy --method picard --online --subsample 1000 -o @m.json");
    folder.output("transform @m.json @x.npy -o @s.npy");
    let by_column = Matrix::from_vec(values(&read(&folder, "@s.npy")), CHANNELS, ROWS).unwrap();
    let squares = (&by_column * &by_column.transpose()).into_vec();
    let covariance = Vec::from_iter(squares.iter().map(|sum| sum / ROWS as f64));
    assert_close(&covariance, Matrix::identity(CHANNELS).as_slice(), 1e-4);
}

#[test]
fn every_format_streams_to_the_optimum_of_the_file_held_whole() {
    let names =
        ["@x.csv", "@x.npy", "@x.wav", "@x.edf", "@x.bdf", "@x.vhdr", "@x.set", "@x.parquet"];
    let folder = folder_with(&signals(), &names);
    for name in names {
        let command = format!("separate {name} --method picard");
        folder.output(&format!("{command} -o @whole.json"));
        let streamed = folder.summary(&format!("{command} --online --subsample 2048"));
        assert!(distance(&folder, &streamed) < 2e-3, "{name}: {}", distance(&folder, &streamed));
    }
}

#[test]
fn pieces_join_to_the_whole_file() {
    let names = ["@x.npy", "@x.wav", "@x.edf", "@x.bdf", "@x.vhdr"];
    let folder = folder_with(&signals(), &names);
    for name in names {
        let pieces = ReadOptions::default().read_in_pieces(folder.path(name)).unwrap();
        let pieces = Vec::from_iter(pieces.map(Result::unwrap));
        assert_eq!(pieces.len(), 3, "{name}");
        let (joined, whole) =
            (treewise_io::Loaded::joined(pieces).unwrap().table, read(&folder, name));
        assert!(values(&joined) == values(&whole), "{name}");
        assert_eq!((joined.events(), joined.rate()), (whole.events(), whole.rate()), "{name}");
    }
}

#[test]
fn filters_spans_and_rejection_hold_in_every_pass() {
    let (mut x, burst) = (signals(), normal(400, CHANNELS, 2));
    for i in 0..ROWS {
        x.row_mut(i)[0] += 20.0 * (0.05 * i as f64 / RATE).sin();
    }
    // One burst lies across the end of the first piece.
    for (first, i) in
        [65_400, 100_000].into_iter().flat_map(|first| (0..400).map(move |i| (first, i)))
    {
        x.row_mut(first + i)
            .iter_mut()
            .zip(burst.row(i))
            .for_each(|(x, noise)| *x += 300.0 * noise);
    }
    let folder = folder_with(&x, &["@x.npy"]);
    let command = "separate @x.npy --method picard --rate 200 --high-pass 1 --notch 50";
    for options in ["--reject", "--exclude 65300..65900,99900..100500"] {
        let whole = folder.summary(&format!("{command} {options} -o @whole.json"));
        let streamed = folder.summary(&format!("{command} {options} --online --subsample 16000"));
        assert!(distance(&folder, &streamed) < 3e-3, "{options}: {}", distance(&folder, &streamed));
        assert_eq!(
            streamed["bad_spans"].as_array().map(Vec::len),
            whole["bad_spans"].as_array().map(Vec::len)
        );
    }
    assert!(
        distance(&folder, &folder.summary(&format!("{command} --online --subsample 16000"))) > 0.1
    );
}

#[test]
fn a_file_that_is_no_longer_than_the_sample_gets_the_usual_fit() {
    let folder = Folder::new();
    let [whole, streamed] = ["", " --online"]
        .map(|options| folder.summary(&format!("separate %examples/mixed.csv{options}")));
    assert_eq!(
        (&streamed["unmixing"], &streamed["groups"]),
        (&whole["unmixing"], &whole["groups"])
    );
}

#[test]
fn too_few_passes_are_named() {
    let folder = folder_with(&signals(), &["@x.npy"]);
    let (status, out, err) =
        folder.run("separate @x.npy --method amica --online --subsample 500 --passes 1 --json");
    assert!(status == 0 && err.contains("--passes") && !err.contains("--max-iterations"), "{err}");
    assert_eq!(serde_json::from_str::<Value>(&out).unwrap()["stop"], json!("iteration limit"));
}

#[test]
fn answers_in_pieces_are_those_of_the_whole_file() {
    let folder = folder_with(&signals(), &["@x.npy", "@x.edf", "@x.csv"]);
    folder.output("separate @x.npy --method fastica -o @m.json");
    folder.output("density @x.npy --model gaussian -o @d.json");
    for (command, format, bound) in [
        ("transform @m.json @x.npy", "npy", 1e-12),
        ("clean @m.json @x.npy --drop 1", "csv", 1e-12),
        ("clean @m.json @x.npy --drop 1", "wav", 1e-6),
        ("clean @m.json @x.edf --drop 1", "edf", 1e-12),
        ("predict @d.json @x.npy", "csv", 1e-12),
    ] {
        let [whole, streamed] =
            [("@whole", ""), ("@streamed", " --online")].map(|(stem, options)| {
                let rate = if format == "wav" { " --rate 200" } else { "" };
                folder.output(&format!("{command}{options}{rate} -o {stem}.{format}"));
                read(&folder, &format!("{stem}.{format}"))
            });
        assert_eq!(
            (streamed.names(), streamed.events()),
            (whole.names(), whole.events()),
            "{command}"
        );
        assert_close(&values(&streamed), &values(&whole), bound);
    }
    folder.output("report @m.json @x.edf --online -o @report.html");
    assert!(folder.read("@report.html").contains("<svg"));
}

#[test]
fn a_fault_late_in_a_file_is_placed_and_leaves_no_output() {
    let mut x = signals();
    let folder = folder_with(&x, &["@x.npy"]);
    folder.output("separate @x.npy --method fastica -o @m.json");
    x.row_mut(135_000)[2] = f64::NAN;
    let table = Table::row_major(x.into_vec(), ROWS, CHANNELS).unwrap();
    WriteOptions::default().write(&table, folder.path("@gap.npy")).unwrap();
    for command in ["separate @gap.npy -o @out.json", "clean @m.json @gap.npy --drop 0 -o @out.npy"]
    {
        folder.refuses(&format!("{command} --online"), 1, &["135000", "--drop-missing"]);
    }
    assert!(!folder.path("@out.json").exists() && !folder.path("@out.npy").exists());
    folder.output("clean @m.json @gap.npy --drop 0 --online --drop-missing -o @out.npy");
    assert_eq!(read(&folder, "@out.npy").rows(), ROWS - 1);
}

#[test]
fn what_needs_all_the_rows_at_once_is_refused() {
    let folder = folder_with(&signals(), &["@x.npy"]);
    folder.refuses("separate @x.npy --online --method sobi", 2, &["--online", "--method sobi"]);
    folder.output("separate @x.npy --method fastica --rate 200 --high-pass 1 -o @m.json");
    folder.refuses("clean @m.json @x.npy --filtered --online -o @y.npy", 2, &["--online"]);
}
