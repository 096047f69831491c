//! Saved models of every kind and format version. A file in `tests/models` never changes.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use treewise::{ModelFile, ModelFileError};

use crate::support::{Folder, assert_close};

/// The kinds of model that each format version has a file of.
const KINDS: [&[&str]; 2] = [
    &[
        "trials",
        "recording",
        "density",
        "separation",
        "tree",
        "average",
        "classes",
        "mixture",
        "markov",
        "bayes",
        "network",
        "gaps",
        "principal",
    ],
    &[
        "trials",
        "recording",
        "density",
        "separation",
        "tree",
        "average",
        "classes",
        "mixture",
        "markov",
        "bayes",
        "network",
        "gaps",
        "principal",
        "student",
        "comparison",
        "online",
        "loudness",
        "states",
        "room",
        "stack",
        "graph",
    ],
];

/// More kinds of version 2, whose targets need the columns of `targets.csv`.
const OF_OTHER_TARGETS: [&str; 12] = [
    "lognormal",
    "weibull",
    "zeros",
    "beta",
    "ordinal",
    "successes",
    "items",
    "targets",
    "subjects",
    "lags",
    "started",
    "columns",
];

/// The table that the model of this `name` is applied to.
fn rows_for(name: &str) -> &'static str {
    match OF_OTHER_TARGETS.contains(&name.trim_end_matches("-2")) {
        true => "%tests/models/targets.csv",
        false => "%tests/models/rows.csv",
    }
}

/// Each model's name, and the command that made `NAME.csv` from it and its rows.
fn all_saved() -> Vec<(String, &'static str)> {
    let entry = |kind: &str, version| {
        let is_separation = ["trials", "recording", "separation", "room"].contains(&kind);
        (format!("{kind}-{version}"), if is_separation { "transform" } else { "predict" })
    };
    let versions = KINDS.into_iter().zip(1..).chain([(&OF_OTHER_TARGETS[..], 2)]);
    versions
        .flat_map(|(kinds, version)| kinds.iter().map(move |kind| entry(kind, version)))
        .collect()
}

fn saved(name: &str) -> String {
    Folder::new().read(&format!("%tests/models/{name}.json"))
}

#[test]
fn each_opens_whole_and_gives_the_results_that_it_gave() {
    let folder = Folder::new();
    for (name, command) in &all_saved() {
        let file = ModelFile::from_json(saved(name).as_bytes()).unwrap();
        let parsed = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        assert!(parsed(&file.to_json()) == parsed(&saved(name)), "{name}");
        let want = folder.read(&format!("%tests/models/{name}.csv"));
        // A network works in single precision, whose rounding follows the instruction set.
        let bound = if name.starts_with("stack") { 1e-4 } else { 1e-9 };
        let got = folder.output(&format!("{command} %tests/models/{name}.json {}", rows_for(name)));
        assert_eq!(got.lines().count(), want.lines().count(), "{name}");
        for (got, want) in got.lines().zip(want.lines()) {
            assert_eq!(got.split(',').count(), want.split(',').count(), "{name}");
            for (got, want) in got.split(',').zip(want.split(',')) {
                match (got.parse(), want.parse()) {
                    (Ok(got), Ok(want)) => assert_close(&[got], &[want], bound),
                    _ => assert_eq!(got, want, "{name}"),
                }
            }
        }
    }
}

#[test]
fn a_bad_file_says_what_is_wrong_with_it() {
    let text = saved("separation-1");
    let fault = |text: &str| ModelFile::from_json(text.as_bytes()).unwrap_err();
    assert_eq!(fault(&text[..text.len() / 2]), ModelFileError::Truncated);
    assert_eq!(fault("{\"a\": 1}"), ModelFileError::Foreign);
    assert_eq!(
        fault(&text.replacen("\"version\":1", "\"version\":9", 1)),
        ModelFileError::Newer(9)
    );
    let damaged = text.replace("\"mean\":[", "\"mean\":[0,");
    assert!(matches!(fault(&damaged), ModelFileError::Damaged(_)));
}

#[test]
fn a_record_from_a_newer_release_is_called_newer_wherever_it_lies() {
    for (name, _) in all_saved() {
        let text = saved(&name);
        // A specification may hold the model that the fit began at.
        let envelope = text.rfind("\"description\":").unwrap();
        let model = envelope + text[envelope..].find("\"model\":{").unwrap();
        let records =
            Vec::from_iter(text.match_indices("\"version\":1").filter(|(at, _)| *at > model));
        assert!(!records.is_empty(), "{name}");
        for (at, old) in records {
            let newer = format!("{}\"version\":7{}", &text[..at], &text[at + old.len()..]);
            assert_eq!(ModelFile::from_json(newer.as_bytes()), Err(ModelFileError::Newer(7)));
        }
    }
}

#[test]
fn only_version_2_has_a_specification() {
    for (name, _) in all_saved() {
        let shown = Folder::new().output(&format!("show %tests/models/{name}.json"));
        assert_eq!(shown.contains("Specification: "), name.ends_with('2'), "{name}");
    }
}

/// A JSON pointer to every value inside `value`.
fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..).map(|k: usize| k.to_string()).zip(items).take(3).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        _ => Vec::new(),
    };
    for (key, child) in children {
        found.push(format!("{at}/{key}"));
        pointers(child, &format!("{at}/{key}"), found);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn a_damaged_file_is_used_or_refused_without_a_panic(
        (name, command) in prop::sample::select(all_saved()),
        place in any::<prop::sample::Index>(),
        junk in prop::sample::select(&["0", "1", "7", "-1", "1e308", "4000000000000", "[]", "[[]]", "[0]", "null", "\"\""][..]),
    ) {
        let (mut model, mut places) = (serde_json::from_str(&saved(&name)).unwrap(), Vec::new());
        pointers(&model, "", &mut places);
        *model.pointer_mut(place.get::<String>(&places)).unwrap() = serde_json::from_str(junk).unwrap();
        let folder = Folder::new();
        folder.write("@m.json", model.to_string());
        let [applied, report] = [command, "report"].map(|command| format!("{command} @m.json {}", rows_for(&name)));
        for command in ["show @m.json", "show @m.json --coefficients", &applied, &report, "clean @m.json %tests/models/rows.csv --drop-group 0"] {
            let (status, _, message) = folder.run(command);
            prop_assert!(status == 0 || message.contains("error:"));
        }
    }
}
