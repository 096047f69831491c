//! `separate` on time series, and on several segments.

use treewise::Matrix;
use treewise_synthetic::ClusterProblem;

use crate::support::{Folder, csv, normal};

fn series() -> Matrix {
    ClusterProblem::stationary(&[2, 2], 2000, 0).data().clone()
}

#[test]
fn every_method_and_start_runs() {
    let folder = Folder::new();
    folder.write("@x.csv", csv(&series()));
    for options in [
        "--contrast spectral",
        "--contrast spectral --start tdsep --width 0.02",
        "--contrast spectral --start random --starts 2",
        "--method pham",
        "--method sobi --lags 1..3,5",
        "--method tdsep",
    ] {
        let summary = folder.summary(&format!("separate @x.csv {options} --groups 2"));
        let groups = summary["groups"].as_array().unwrap();
        assert_eq!(groups.iter().filter(|&group| group == 0).count(), 2, "{options}");
    }
    assert_eq!(folder.summary("separate @x.csv --start sobi")["rank"], 4);
}

#[test]
fn files_trials_and_gaps_all_make_the_same_cuts() {
    let (folder, text) = (Folder::new(), csv(&series()));
    let lines: Vec<&str> = text.lines().collect();
    let (header, first, second) = (lines[0], lines[1..800].join("\n"), lines[800..].join("\n"));
    folder.write("@first.csv", format!("{header}\n{first}"));
    let reversed = |line: &str| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n";
    folder.write(
        "@second.csv",
        [header].into_iter().chain(second.lines()).map(reversed).collect::<String>(),
    );
    folder.write("@gap.csv", format!("{header}\n{first}\n1,NA,1,1\n{second}"));
    let label = |rows: &str, trial: &str| rows.replace('\n', &format!(",{trial}\n")) + "," + trial;
    folder.write(
        "@trials.csv",
        format!("{header},trial\n{}\n{}", label(&first, "a"), label(&second, "b")),
    );
    folder.write("@whole.csv", &text);
    let unmixing = |data: &str| {
        folder.summary(&format!("separate {data} --contrast spectral"))["unmixing"].clone()
    };
    let want = unmixing("@first.csv @second.csv");
    assert_eq!(unmixing("@gap.csv --drop-missing"), want);
    assert_eq!(unmixing("@trials.csv --sequence trial"), want);
    assert_ne!(unmixing("@whole.csv"), want);

    folder.write("@narrow.csv", csv(&normal(100, 3, 0)));
    folder.refuses("separate @first.csv @narrow.csv", 1, &["narrow.csv", "x3"]);
    folder.refuses("separate @narrow.csv @first.csv", 1, &["first.csv", "x3"]);
}

#[test]
fn what_spectra_cannot_separate_gets_a_message() {
    let folder = Folder::new();
    folder.write("@white.csv", csv(&normal(3000, 3, 0)));
    folder.write("@short.csv", csv(&normal(50, 12, 0)));
    for options in ["--contrast spectral", "--method sobi"] {
        assert!(folder.run(&format!("separate @white.csv {options}")).2.contains("too alike"));
        folder.refuses(
            &format!("separate @short.csv {options}"),
            1,
            &["too short", "--components"],
        );
    }
    assert!(folder.run("separate @white.csv").2.contains("--contrast spectral"));
    folder.refuses("separate @white.csv --width 0.1", 2, &["--width"]);
    folder.refuses("separate @white.csv --method pham --lags 3", 2, &["--lags"]);
    folder.refuses("separate @white.csv --method sobi --lags 0", 2, &["at least 1"]);
}
