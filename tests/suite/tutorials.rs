//! The commands of the tutorials run, and print what the tutorials say.

use treewise_io::ReadOptions;

use crate::support::{Folder, column};

/// A line without the digits that another instruction set could change: those of its fractions.
fn outline(line: &str) -> Vec<&str> {
    line.split_whitespace()
        .map(|word| if word.contains('.') && word.contains(char::is_numeric) { "#" } else { word })
        .collect()
}

/// Runs each line that starts with `$ treewise`. The lines under it must be among those it prints.
fn follow(name: &str) -> Folder {
    let (folder, mut printed, mut commands) = (Folder::new(), None, 0);
    for line in folder.read(&format!("%docs/{name}.md")).lines() {
        if let Some(command) = line.strip_prefix("$ treewise ") {
            let placed = |word: &str| match word.rsplit_once('.') {
                _ if word.starts_with("examples/") => format!("%{word}"),
                Some((_, "json" | "csv" | "edf" | "set" | "html" | "wav")) => format!("@{word}"),
                _ => word.into(),
            };
            printed =
                Some(folder.output(&command.split(' ').map(placed).collect::<Vec<_>>().join(" ")));
            commands += 1;
        } else if line == "```" {
            printed = None;
        } else if let Some(printed) = printed.as_ref().filter(|_| line != "...") {
            assert!(
                printed.lines().any(|found| outline(found) == outline(line)),
                "{line}\n{printed}"
            );
        }
    }
    assert!(commands >= 3 && folder.read("@report.html").contains("<svg"));
    folder
}

#[test]
fn cleaning_a_recording() {
    let folder = follow("tutorial-cleaning");
    let peak = |name: &str| {
        let table = ReadOptions::default().read(folder.path(name)).unwrap().table;
        table.numbers(0).unwrap().fold(0.0, f64::max)
    };
    assert!(peak("@cleaned.edf") < 0.4 * peak("%examples/eeg.edf"));
}

#[test]
fn predicting_with_intervals() {
    let folder = follow("tutorial-intervals");
    let (found, truth) =
        (folder.read("@predictions.csv"), folder.read("%examples/deliveries-new.csv"));
    let [lower, upper] = ["lower", "upper"].map(|name| column(&found, name));
    let minutes = column(&truth, "minutes");
    let inside = (0..minutes.len()).filter(|&i| (lower[i]..upper[i]).contains(&minutes[i])).count();
    assert!((inside as f64 / minutes.len() as f64 - 0.9).abs() < 0.04);
}

#[test]
fn from_a_raw_table_to_an_explanation() {
    let found =
        follow("tutorial-raw-table").output("explain @orders.json %examples/orders-new.csv");
    // Of the inputs, only the region has no part in the generator.
    let importances = column(&found, "importance");
    assert!(found.lines().last().unwrap().starts_with("region,"));
    assert!(importances[3] > 0.02 && importances[4].abs() < 0.01, "{found}");
}

#[test]
fn finding_regimes() {
    let summary = follow("tutorial-regimes").summary("show @model.json");
    // The generator's calm regime lasts with a probability of 0.99.
    assert!((summary["transitions"][0][0][0].as_f64().unwrap() - 0.99).abs() < 0.006);
}

#[test]
fn the_examples_of_the_manual() {
    for page in [
        "densities",
        "experts",
        "explaining",
        "extending",
        "families",
        "latent-classes",
        "long-recordings",
        "markov-trees",
        "recordings",
    ] {
        follow(page);
    }
}

#[test]
fn separating_a_room() {
    let folder = follow("rooms");
    let read = |name: &str| ReadOptions::default().read(folder.path(name)).unwrap().table;
    let (cleaned, kept) = (read("@cleaned.wav"), read("@source-0.wav"));
    let pairs = cleaned.numbers(0).unwrap().zip(kept.numbers(0).unwrap());
    let mean = folder.summary("show @room.json")["mean"][0].as_f64().unwrap();
    assert!(pairs.map(|(a, b)| (a - b - mean).abs()).fold(0.0, f64::max) < 1e-5);
}
