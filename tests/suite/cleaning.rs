//! The artefact workflow: filter, exclude, rank and clean.

use std::f64::consts::TAU;

use serde_json::Value;
use treewise::Matrix;
use treewise_io::{ReadOptions, Table, TableFormat};

use crate::support::{Folder, assert_close, column, csv, laplace, normal};

const ROWS: usize = 6000;

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).collect()
}

fn highest(list: &Value) -> usize {
    let scores = numbers(list);
    (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap()
}

fn recording(x: &Matrix, format: TableFormat) -> Vec<u8> {
    let (table, mut bytes) =
        (Table::row_major(x.as_slice().into(), x.rows(), x.columns()), Vec::new());
    format.write(&table.unwrap().with_rate(100.0).unwrap(), &mut bytes).unwrap();
    bytes
}

#[test]
fn an_artefact_among_five_is_found_under_drift_and_only_it_is_removed() {
    let (sources, mut mixing, folder) = (laplace(ROWS, 5, 0), normal(5, 5, 1), Folder::new());
    mixing[(0, 0)] = 6.0;
    let mixed = &sources * &mixing;
    let drift = |i: usize, j: usize| {
        500.0 + 40.0 * (TAU * (0.03 + 0.02 * j as f64) * i as f64 / 100.0).sin()
    };
    let x =
        Matrix::from_fn(
            ROWS,
            6,
            |i, j| if j < 5 { mixed[(i, j)] + drift(i, j) } else { sources[(i, 0)] },
        );
    folder.write("@a.csv", csv(&x));
    for reference in ["x5", "x0"] {
        let fit =
            format!("separate @a.csv --ignore x5 --rate 100 --high-pass 1 --reference {reference}");
        let summary = folder.summary(&format!("{fit} -o @m.json"));
        let (best, scores) =
            (highest(&summary["reference_scores"]), numbers(&summary["reference_scores"]));
        assert_eq!(scores.iter().filter(|&&score| score > 0.5).count(), 1);
        assert_eq!(
            (&summary["warnings"], &summary),
            (&Value::Array(vec![]), &folder.summary("show @m.json"))
        );
        let group = highest(&summary["group_reference_scores"]);
        let said = folder.output(&format!("clean @m.json @a.csv --drop {best} -o @b.csv"));
        assert!(said.contains("x0 ") && said.contains('%'), "{said}");
        let cleaned = folder.output(&format!("clean @m.json @a.csv --drop-group {group}"));
        assert_eq!(cleaned, folder.read("@b.csv"));
        assert_eq!(column(&cleaned, "x5"), column(&csv(&x), "x5"));
        // The drift has a part along the component too, so compare from row to row.
        let want: Vec<f64> = (0..ROWS).map(|i| x[(i, 0)] - 6.0 * sources[(i, 0)]).collect();
        let errors: Vec<f64> =
            column(&cleaned, "x0").iter().zip(want).map(|(a, b)| a - b).collect();
        let roughness =
            errors.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum::<f64>() / ROWS as f64;
        assert!(roughness < 0.01 * 4.0 * 36.0, "{roughness}");
    }
    folder.refuses("separate @a.csv --high-pass 1", 2, &["--rate"]);
    folder.refuses("separate @a.csv --high-pass 60 --rate 100", 2, &["half"]);
    folder.refuses("clean @m.json @a.csv --drop 5", 2, &["0 to 4"]);
    folder.refuses("clean @m.json @a.csv -o @a.csv", 2, &["is an input"]);
    assert!(folder.run("separate @a.csv --method picard").2.contains("--high-pass"));
}

#[test]
fn padding_constants_and_what_no_component_holds_survive_cleaning() {
    let (mixed, folder) = (&laplace(2000, 4, 0) * &normal(4, 4, 1), Folder::new());
    let value = |i: usize, j| {
        if (900..1000).contains(&i) || j == 0 { 0.0 } else { 9.0 + mixed[(i, j - 1)] }
    };
    let x = csv(&Matrix::from_fn(2000, 5, value));
    folder.write("@a.csv", &x);
    let summary = folder.summary("separate @a.csv --components 2 -o @m.json");
    assert!(summary["warnings"].to_string().contains("100 rows that are flat"));
    assert_close(&numbers(&summary["mean"]), &[0.0, 9.0, 9.0, 9.0, 9.0], 0.2);
    assert_eq!(folder.output("clean @m.json @a.csv"), x);
    let cleaned = folder.output("clean @m.json @a.csv --drop 0,1");
    assert!(
        column(&cleaned, "x0")
            .iter()
            .chain(&column(&cleaned, "x2")[900..1000])
            .all(|&value| value == 0.0)
    );
    assert_ne!(column(&cleaned, "x2")[899], value(899, 2));
    folder.output("separate @a.csv --difference plain -o @m.json");
    folder.refuses("clean @m.json @a.csv --drop 0", 1, &["--high-pass"]);
}

#[test]
fn excluding_spans_is_as_if_their_rows_were_not_there() {
    let (mut x, folder) = (&laplace(1500, 3, 0) * &normal(3, 3, 1), Folder::new());
    x[(700, 1)] = 1e4;
    let rows = |rows: Vec<usize>| csv(&x.select_rows(&rows));
    folder.write("@all.csv", csv(&x));
    folder.write("@kept.csv", rows((0..700).chain(801..1500).collect()));
    folder.write("@a.csv", rows((0..750).collect()));
    folder.write("@b.csv", rows((750..1500).collect()));
    assert!(folder.run("separate @all.csv").2.contains("--exclude 700 "));
    for (command, key) in [
        ("separate", "unmixing"),
        ("fit --target x0 --experts 1", "bic"),
        ("density --model gaussian", "bic"),
    ] {
        let want = &folder.summary(&format!("{command} @kept.csv"))[key];
        for spans in ["700..800", "7s..7.5s,751-800 --rate 100"] {
            assert_eq!(
                &folder.summary(&format!("{command} @all.csv --exclude {spans}"))[key],
                want
            );
        }
    }
    let [two, one] = ["@a.csv @b.csv --exclude 700..800", "@kept.csv"]
        .map(|data| folder.summary(&format!("separate {data}")));
    assert_eq!(two["unmixing"], one["unmixing"]);
    folder.refuses("separate @all.csv --exclude 1500..1600", 2, &["holds no row"]);
    folder.refuses("separate @all.csv --exclude 1s..2s", 2, &["--rate"]);
}

#[test]
fn mono_files_are_channels_and_recordings_keep_their_rate() {
    let (x, folder) = (&laplace(3000, 2, 0) * &normal(2, 2, 1), Folder::new());
    for (name, j, rows) in [("@left.wav", 0, 3000), ("@right.wav", 1, 2990)] {
        folder
            .write(name, recording(&Matrix::from_fn(rows, 1, |i, _| x[(i, j)]), TableFormat::Wav));
    }
    folder.write("@both.bdf", recording(&x, TableFormat::Bdf));
    let mono = folder.summary("separate @left.wav @right.wav -o @m.json");
    assert!(mono["warnings"].to_string().contains("2990"));
    assert_close(
        &numbers(&mono["unmixing"][0]),
        &numbers(&folder.summary("separate @both.bdf")["unmixing"][0]),
        0.03,
    );
    folder.output("transform @m.json @left.wav @right.wav --keep 1 -o @s.wav");
    folder.output("clean @m.json @both.bdf --drop 1 -o @c.edf");
    let [sound, cleaned] = ["@s.wav", "@c.edf"]
        .map(|name| ReadOptions::default().read(folder.path(name)).unwrap().table);
    assert_eq!(sound.numbers(0).unwrap().fold(0.0, |peak, value| value.abs().max(peak)), 1.0);
    assert_eq!((sound.rate(), cleaned.rate(), cleaned.rows()), (Some(100.0), Some(100.0), 3000));
    folder.refuses("separate @both.bdf --rate 50", 2, &["100 Hz"]);
}

#[test]
fn dates_that_run_backwards_are_warned_of_only_where_order_matters() {
    let (x, folder) = (laplace(300, 2, 0), Folder::new());
    let line = |i: usize| format!("{}-01-01,{},{}\n", 2020 - i, x[(i, 0)], x[(i, 1)]);
    folder.write("@a.csv", format!("day,a,b\n{}", (0..300).map(line).collect::<String>()));
    for (command, is_warned) in [
        ("separate @a.csv", false),
        ("separate @a.csv --method sobi", true),
        ("separate @a.csv --difference plain", true),
        ("fit @a.csv --target a --experts 1", false),
        ("fit @a.csv --target a --experts 1 --markov", true),
        ("density @a.csv --model gaussian --holdout 0.2", true),
    ] {
        assert_eq!(
            folder.run(command).2.matches("run backwards").count(),
            usize::from(is_warned),
            "{command}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let (folder, (reader, mut out), mut err) =
        (Folder::new(), std::io::pipe().unwrap(), Vec::new());
    drop(reader);
    let words = ["treewise", "transform", "%tests/models/separation-1.json", "%examples/mixed.csv"];
    assert_eq!(
        (treewise_cli::run(words.map(|word| folder.path(word)), &mut out, &mut err), err),
        (0, vec![])
    );
}

#[test]
#[ignore = "needs the public data"]
fn the_eeg_reads_as_it_does_in_mne_and_an_empty_clean_gives_the_same_file() {
    let folder = Folder::new();
    let table = ReadOptions::default().read(folder.path("$signals/S001R03.edf")).unwrap().table;
    let total = |j| table.numbers(j).unwrap().map(f64::abs).sum::<f64>();
    assert_eq!((table.rows(), table.names().len(), table.rate()), (20_000, 64, Some(160.0)));
    assert_eq!(
        [total(table.find("Fp1").unwrap()), (0..64).map(total).sum()],
        [1_804_975.0, 57_030_994.0]
    );
    folder.output("separate $signals/S001R03.edf --components 4 --high-pass 1 -o @m.json");
    folder.output("clean @m.json $signals/S001R03.edf -o @same.edf");
    let [ours, theirs] =
        ["@same.edf", "$signals/S001R03.edf"].map(|name| std::fs::read(folder.path(name)).unwrap());
    assert!(ours == theirs);
}
