//! What users' files hold comes back as it was, through the command line.

use std::fmt::Write;

use treewise::Matrix;
use treewise_io::ReadOptions;

use crate::support::{Folder, assert_close, column, csv, laplace, normal};

fn mixed(channels: usize) -> Matrix {
    &laplace(3000, channels, 0) * &normal(channels, channels, 1)
}

#[test]
fn a_model_cleans_and_transforms_a_recording_in_another_unit() {
    let (folder, x) = (Folder::new(), mixed(3));
    folder.write("@micro.csv", csv(&Matrix::from_fn(3000, 3, |i, j| 900.0 + 50.0 * x[(i, j)])));
    let milli = csv(&Matrix::from_fn(3000, 3, |i, j| 0.9 + 0.05 * x[(i, j)]));
    folder.write("@milli.csv", &milli);
    let summary = folder.summary("separate @micro.csv --unit uV --method picard -o @m.json");
    assert_eq!(summary["units"]["x0"], "uV");
    let both = |command: &str, name: &str| {
        ["@micro.csv --unit uV", "@milli.csv --unit mV"]
            .map(|data| column(&folder.output(&format!("{command} @m.json {data}")), name))
    };
    let [micro, converted] = both("transform", "component_0");
    assert_close(&micro, &converted, 1e-9);
    let [micro, converted] = both("clean --drop 0", "x1");
    assert_close(&micro, &Vec::from_iter(converted.iter().map(|value| 1e3 * value)), 1e-8);
    assert_eq!(folder.output("clean @m.json @milli.csv --unit mV"), milli);
    folder.refuses("clean @m.json @milli.csv --unit fT", 1, &["fT", "uV"]);

    folder.output("clean @m.json @milli.csv --unit mV --rate 100 -o @out.edf");
    assert_eq!(ReadOptions::default().read(folder.path("@out.edf")).unwrap().table.unit(0), "mV");
}

#[test]
fn rounding_in_a_16_bit_file_is_no_component() {
    let (folder, x) = (Folder::new(), mixed(8));
    let mean = |i: usize| x.row(i).iter().sum::<f64>() / 8.0;
    // One large value makes every channel's step coarse.
    let referenced = |i, j| (x[(i, j)] - mean(i)) * if i == 0 { 50.0 } else { 1.0 };
    folder.write("@a.csv", csv(&Matrix::from_fn(3000, 8, referenced)));
    folder.output("separate @a.csv --method picard -o @m.json");
    folder.output("clean @m.json @a.csv --rate 100 -o @a.edf");
    assert_eq!(folder.summary("separate @a.edf --method picard -o @m.json")["rank"], 7);
    folder.output("clean @m.json @a.edf --drop 3 -o @b.edf");
    assert_eq!(folder.summary("separate @b.edf --method picard")["rank"], 6);
}

#[test]
fn unused_columns_classes_and_empty_rows_come_back_as_they_were() {
    let (folder, x, mut text) = (Folder::new(), mixed(2), String::from("stamp,zip,a,b,class\n"));
    for i in 0..300 {
        let class = if x[(i, 0)] + x[(i + 300, 0)] > 0.0 { "1.10" } else { "1.1" };
        let stamp = 1_700_000_000_123_456_789 + i as u64;
        writeln!(text, "{stamp},00501,{},{},{class}", x[(i, 0)], x[(i, 1)]).unwrap();
        text += if i == 2 { ",,,,\n" } else { "" };
    }
    folder.write("@a.csv", &text);
    folder.output("separate @a.csv --columns a,b --method picard -o @m.json");
    let spared = |text: &str| {
        let ends = |line: &str| {
            let cells = Vec::from_iter(line.split(','));
            [cells[0], cells[1], cells[4]].join(",")
        };
        Vec::from_iter(text.lines().map(ends))
    };
    assert_eq!(spared(&folder.output("clean @m.json @a.csv --drop 0")), spared(&text));

    folder
        .output("fit @a.csv --columns a,b --target class --family binomial --experts 1 -o @m.json");
    let predicted = folder.output("predict @m.json @a.csv");
    let classes = Vec::from_iter(predicted.lines().map(|line| line.split(',').next().unwrap()));
    assert_eq!((classes.len(), classes[4]), (302, ""));
    assert!(classes.contains(&"1.1") && classes.contains(&"1.10"));
    assert_eq!(folder.output("predict @m.json @a.csv --drop-missing").lines().count(), 301);
    assert_eq!(folder.output("sample @m.json @a.csv").lines().count(), 301);
}

#[test]
fn an_empty_row_is_a_step_of_a_markov_tree() {
    let (folder, noise) = (Folder::new(), normal(400, 1, 0));
    let table = |gap: &str| {
        let row = |i: usize| match i {
            49..=52 => format!("{gap}\n"),
            _ => format!("{},0\n", 4.0 * (i / 50 % 2) as f64 + noise[(i, 0)]),
        };
        "y,spare\n".to_string() + &String::from_iter((0..400).map(row))
    };
    let [empty, gap] = [",", ",0"].map(|gap| {
        folder.write("@a.csv", table(gap));
        folder.output("fit @a.csv --target y --ignore spare --markov --experts 2 -o @m.json");
        column(&folder.output("predict @m.json @a.csv"), "prediction")
    });
    assert_eq!((empty.len(), &empty), (400, &gap));
}

#[test]
fn a_wild_cell_is_named_by_its_line() {
    let (folder, mut x) = (Folder::new(), normal(500, 2, 0));
    x[(70, 1)] = -999_999.0;
    folder.write("@a.csv", csv(&x));
    for command in
        ["fit @a.csv --target x0", "fit @a.csv --target x1", "density @a.csv --model mixture"]
    {
        let warnings = folder.summary(command)["warnings"].to_string();
        assert!(warnings.contains("line 72") && warnings.contains("999999"), "{warnings}");
    }
}

#[test]
fn a_wild_cell_in_a_late_piece_is_named_too() {
    let (folder, mut x) = (Folder::new(), normal(150_000, 2, 0));
    x[(140_000, 1)] = -999_999.0;
    folder.write("@a.csv", csv(&x));
    for command in ["fit @a.csv --target x1 --experts 1", "density @a.csv --model gaussian"] {
        let warnings = folder.summary(&format!("{command} --online"))["warnings"].to_string();
        assert_eq!(warnings.matches("line 140002").count(), 1, "{warnings}");
    }
}

#[test]
fn names_cannot_drive_the_terminal() {
    let folder = Folder::new();
    folder.write("@a.csv", csv(&mixed(3)).replacen("x0", "\u{1b}[2Jx", 1));
    for command in [
        "separate @a.csv --method picard -o @m.json",
        "clean @m.json @a.csv --drop 0 -o @b.csv",
        "fit @a.csv --target x1 --experts 1",
        "fit @a.csv --target absent",
        "density @a.csv --model gaussian",
    ] {
        let (_, out, err) = folder.run(command);
        assert!(!(out + &err).contains('\u{1b}'), "{command}");
    }
}

#[test]
fn requests_past_the_limits_are_refused() {
    let folder = Folder::new();
    folder.write("@a.csv", csv(&mixed(2)));
    folder.output("density @a.csv --model gaussian -o @m.json");
    folder.refuses("sample @m.json -n 100000000000000", 2, &["memory"]);
    folder.refuses("separate @absent.csv --starts 4000000000", 2, &["--starts", "10000"]);
    folder.refuses("separate @absent.csv -o @no/m.json", 2, &["cannot be written"]);
}
