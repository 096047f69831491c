//! Latent classes, subjects and given starts, through the command line.

use crate::support::{Folder, assert_close, column};

const ITEMS: &str = "fit %examples/survey.csv --target bank,music,maps,games,post \
    --expert-inputs none --ridge 0";
const VISITS: &str = "fit %examples/visits.csv --target score --subject patient --gate-inputs none";

#[test]
fn the_classes_of_a_survey_are_counted_and_their_answers_found() {
    let folder = Folder::new();
    let summary = folder.summary(&format!("{ITEMS} --experts 1..3 --starts 4 -o @m.json"));
    assert_eq!((&summary["experts"], &summary["parameters"]), (&2.into(), &12.into()));
    let table = folder.output("show @m.json --coefficients");
    let rows = table.lines().skip(1).zip(column(&table, "estimate"));
    let mut yes = Vec::from_iter(rows.filter(|(line, _)| line.contains("= yes")).map(|row| row.1));
    if yes[0] < yes[5] {
        yes.rotate_left(5);
    }
    // The largest standard error is 0.029.
    assert_close(&yes, &[0.9, 0.8, 0.85, 0.7, 0.3, 0.4, 0.1, 0.2, 0.1, 0.7], 0.085);
}

#[test]
fn three_classes_of_two_items_are_not_identified() {
    let fit =
        "fit %examples/survey.csv --target bank,music --ignore age,maps,games,post --experts 3";
    let (status, _, messages) = Folder::new().run(fit);
    assert!(status == 0 && messages.contains("not identified"), "{messages}");
}

#[test]
fn a_subject_has_one_posterior_and_is_held_out_whole() {
    let folder = Folder::new();
    // The rows of the last week come last, so a held-out tail of rows would split every subject.
    let text = folder.read("%examples/visits.csv");
    let mut lines = Vec::from_iter(text.lines());
    lines[1..].sort_by_key(|line| line.split(',').nth(1));
    folder.write("@a.csv", lines.join("\n"));
    let fit = VISITS.replace("%examples/visits.csv", "@a.csv");
    let summary = folder.output(&format!("{fit} --experts 2 --holdout 0.25 -o @m.json"));
    assert!(summary.contains("on 270 rows of 45 subjects"), "{summary}");
    let posteriors = column(&folder.output("predict @m.json @a.csv --posteriors"), "posterior_1");
    posteriors.chunks(60).for_each(|week| assert_close(week, &posteriors[..60], 0.0));
    assert!(posteriors[..60].iter().filter(|&&chance| (chance - 0.5).abs() > 0.4).count() > 50);
}

#[test]
fn a_fit_goes_on_from_a_model_with_that_model_s_options() {
    let folder = Folder::new();
    let total = |command: &str| folder.summary(command)["log_likelihood"].as_f64().unwrap();
    let options = format!("{VISITS} --experts 2 --shared dose --ridge 0");
    let (best, short) =
        (total(&options), total(&format!("{options} --max-iterations 1 -o @m.json")));
    let again = "fit %examples/visits.csv --target score --start @m.json";
    assert!(short < best - 0.01, "{short} {best}");
    assert_close(&[total(again)], &[best], 1e-4);
    folder.refuses(&format!("{again} --experts 3"), 2, &["another size"]);
    folder.refuses(&again.replace("score", "dose"), 2, &["--start"]);
}
