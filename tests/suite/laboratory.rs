//! From a laboratory's file to a clean recording: bad data, kinds, filters and many files.

use std::f64::consts::TAU;

use serde_json::{Value, json};
use treewise::prepare::{ChannelType, Event, Sensor, Table};
use treewise::scalp::Kind;
use treewise::spec::Method;
use treewise::{Matrix, ModelFile, Question, Spec, ask, fit, match_components};
use treewise_io::{ReadOptions, WriteOptions};

use crate::support::{Folder, assert_close, column, laplace};

const RATE: f64 = 128.0;
const ROWS: usize = 7680;
/// Each electrode, with BESA's angles from the vertex and from the right ear.
const ELECTRODES: [(&str, f64, f64); 19] = [
    ("Fp1", -92.0, -72.0),
    ("Fp2", 92.0, 72.0),
    ("F7", -92.0, -36.0),
    ("F3", -60.0, -51.0),
    ("Fz", 46.0, 90.0),
    ("F4", 60.0, 51.0),
    ("F8", 92.0, 36.0),
    ("T7", -92.0, 0.0),
    ("C3", -46.0, 0.0),
    ("Cz", 0.0, 0.0),
    ("C4", 46.0, 0.0),
    ("T8", 92.0, 0.0),
    ("P7", -92.0, 36.0),
    ("P3", -60.0, 51.0),
    ("Pz", 46.0, -90.0),
    ("P4", 60.0, -51.0),
    ("P8", 92.0, -36.0),
    ("O1", -92.0, 72.0),
    ("O2", 92.0, -72.0),
];
/// The sources of [`Head`], in order. Some background follows them.
const SOURCES: [Kind; 6] =
    [Kind::Eye, Kind::Heart, Kind::Line, Kind::Muscle, Kind::Channel, Kind::Brain];
const BACKGROUND: usize = 6;

fn place(j: usize) -> [f64; 3] {
    let (theta, phi) = (ELECTRODES[j].1.to_radians(), ELECTRODES[j].2.to_radians());
    [theta.sin() * phi.cos(), theta.sin() * phi.sin(), theta.cos()]
}

/// The potential at electrode `j` of a dipole in an endless medium, which is not the product's head.
fn potential(j: usize, at: [f64; 3], moment: [f64; 3]) -> f64 {
    let offset = [0, 1, 2].map(|k| place(j)[k] - at[k]);
    let distance = offset.iter().map(|x| x * x).sum::<f64>().sqrt();
    (0..3).map(|k| offset[k] * moment[k]).sum::<f64>() / distance.powi(3)
}

/// A minute of EEG with one source of each kind.
struct Head {
    sources: Matrix,
    maps: Matrix,
}

impl Head {
    fn new(seed: u64) -> Self {
        let (count, spread) = (SOURCES.len() + BACKGROUND, laplace(19, 1, 99));
        let (noise, mut sources) = (laplace(ROWS, count, seed), Matrix::zeros(ROWS, count));
        let bump = |t: f64, period: f64, width: f64| {
            (-((t % period - 0.5 * period) / width).powi(2)).exp()
        };
        for i in 2..ROWS {
            let (t, before) = (i as f64 / RATE, sources.select_rows(&[i - 1, i - 2]));
            for (u, value) in sources.row_mut(i).iter_mut().enumerate() {
                *value = match u {
                    0 => 40.0 * bump(t + 0.9 * (0.7 * t).sin(), 3.7, 0.1),
                    1 => 30.0 * bump(t + 0.05 * t.sin(), 0.83, 0.015),
                    2 => 4.0 * (TAU * 50.0 * t).sin(),
                    3 => noise[(i, u)] - noise[(i - 1, u)],
                    4 => {
                        0.95 * before[(0, u)] + 0.3 * noise[(i, u)].powi(3).clamp(-40.0, 40.0) / 4.0
                    }
                    5 => {
                        1.7 * before[(0, u)] - 0.93 * before[(1, u)]
                            + 0.5 * (1.0 + t.sin()) * noise[(i, u)]
                    }
                    _ => 0.6 * before[(0, u)] + 1.5 * noise[(i, u)],
                };
            }
        }
        let maps = Matrix::from_fn(19, count, |j, u| match u {
            0 => [-0.25, 0.25].map(|x| potential(j, [x, 0.7, -0.2], [0.0, 0.8, 0.6])).iter().sum(),
            1 => place(j)[0] - 0.5 * place(j)[2],
            2 => spread[(j, 0)],
            3 => 0.3 * potential(j, [0.72, 0.2, 0.0], [0.3, 1.0, 0.0]),
            4 => 2.0 * f64::from(j == 8),
            5 => potential(j, [0.1, -0.45, 0.25], [0.0, -0.8, 0.6]),
            _ => {
                let (sine, cosine) = (u as f64).sin_cos();
                potential(j, [0.2 * sine, 0.2 * cosine, 0.2], [cosine, sine * (u % 2) as f64, 0.7])
            }
        });
        Self { sources, maps }
    }

    fn signals(&self) -> Matrix {
        let (mixed, noise) = (&self.sources * &self.maps.transpose(), laplace(ROWS, 19, 50));
        Matrix::from_fn(ROWS, 19, |i, j| mixed[(i, j)] + 0.05 * noise[(i, j)])
    }

    /// The share of source `u` that is left in `x`.
    fn left(&self, u: usize, x: &Matrix) -> f64 {
        let mean = self.sources.samples().column(u).sum::<f64>() / ROWS as f64;
        let cells = || (0..ROWS).flat_map(|i| (0..19).map(move |j| (i, j)));
        let part = |(i, j): (usize, usize)| (self.sources[(i, u)] - mean) * self.maps[(j, u)];
        cells().map(|at| part(at) * x[at]).sum::<f64>()
            / cells().map(|at| part(at).powi(2)).sum::<f64>()
    }
}

fn table(x: Matrix) -> Table {
    let (rows, names) = (x.rows(), ELECTRODES.map(|electrode| electrode.0.to_string()));
    let table = Table::row_major(x.into_vec(), rows, 19).unwrap().with_names(names.into()).unwrap();
    table.with_units(vec!["uV".into(); 19]).with_rate(RATE).unwrap()
}

fn spec() -> Spec {
    Spec::separation().method(Method::Picard).components(SOURCES.len() + BACKGROUND)
}

const PICARD: &str = "--method picard --components 12";

fn save(folder: &Folder, name: &str, table: &Table) {
    WriteOptions::default().write(table, folder.path(name)).unwrap();
}

fn answer(file: &ModelFile, question: Question, table: &Table) -> Matrix {
    ask(file, &question, table).unwrap().into_numbers()
}

/// The component that is most like source `u`.
fn component_of(head: &Head, u: usize, components: &Matrix) -> usize {
    let likeness =
        |v: usize| (0..ROWS).map(|i| head.sources[(i, u)] * components[(i, v)]).sum::<f64>().abs();
    (0..components.columns()).max_by(|&a, &b| likeness(a).total_cmp(&likeness(b))).unwrap()
}

#[test]
fn each_source_gets_its_kind_and_only_the_artefacts_go() {
    let head = Head::new(0);
    let eeg = table(head.signals());
    let file = fit(&spec(), &eeg).unwrap();
    assert_eq!(ModelFile::from_json(file.to_json().as_bytes()).unwrap(), file);
    assert!(file.bad_channels().is_empty() && file.bad_spans().is_empty());
    let components = answer(&file, Question::transform(None), &eeg);
    for (u, kind) in SOURCES.into_iter().enumerate() {
        let verdict = &file.kinds()[component_of(&head, u, &components)];
        assert!(verdict.kind == kind && verdict.is_sure(), "{kind}: {verdict:?}");
    }
    let alpha = file.kinds()[component_of(&head, 5, &components)].dipole.unwrap();
    // The generator has no skull, so its sharper map tells the direction, but not the depth.
    assert_close(&alpha.position.map(|x| x / alpha.position[1]), &[-0.22, 1.0, -0.56], 0.15);

    let cleaned = answer(&file, Question::clean(&[], &[]).drop_kinds(SOURCES[..5].to_vec()), &eeg);
    let left = Vec::from_iter((0..7).map(|u| head.left(u, &cleaned)));
    assert_close(&left, &[0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0], 0.15);
}

#[test]
fn positions_stand_in_for_names_and_without_either_only_time_courses_speak() {
    let eeg = table(Head::new(1).signals());
    let kinds = |table: &Table| {
        Vec::from_iter(fit(&spec(), table).unwrap().kinds().iter().map(|one| one.kind))
    };
    let unnamed = eeg.with_names((0..19).map(|j| format!("E{j}")).collect()).unwrap();
    let blind = kinds(&unnamed);
    assert!(
        blind.contains(&Kind::Heart) && blind.contains(&Kind::Line) && !blind.contains(&Kind::Eye)
    );
    let sensor = |j| Sensor::new(ChannelType::Eeg, Some(place(j).map(|x| 0.09 * x)));
    assert!(kinds(&unnamed.with_sensors((0..19).map(sensor))).contains(&Kind::Eye));
}

/// O1 is noise, Pz dies halfway, and everything shakes in the eleventh and twelfth seconds.
fn spoiled(seed: u64) -> Table {
    let (x, noise) = (Head::new(seed).signals(), laplace(ROWS, 19, 7));
    table(Matrix::from_fn(ROWS, 19, |i, j| match j {
        17 => 50.0 * noise[(i, j)],
        14 if i > ROWS / 2 => 3.0,
        _ if (1280..1536).contains(&i) => x[(i, j)] + 80.0 * noise[(i, j)],
        _ => x[(i, j)],
    }))
}

#[test]
fn bad_data_is_named_and_rejecting_it_is_as_if_it_were_left_out_by_name() {
    let folder = Folder::new();
    save(&folder, "@a.set", &spoiled(2));
    let warned = folder.summary(&format!("separate @a.set {PICARD}"));
    let warnings = warned["warnings"].to_string();
    assert!(
        ["O1", "Pz", "1280..1535", "--reject"].iter().all(|word| warnings.contains(word)),
        "{warnings}"
    );

    let rejected = folder.summary(&format!("separate @a.set {PICARD} --reject -o @m.json"));
    assert_eq!(
        (&rejected["bad_channels"], &rejected["bad_spans"]),
        (&json!(["Pz", "O1"]), &json!([[1280, 1535]]))
    );
    assert!(!rejected["warnings"].to_string().contains("constant"));
    let named =
        folder.summary(&format!("separate @a.set {PICARD} --ignore Pz,O1 --exclude 1280..1535"));
    let shares = |summary: &Value| {
        serde_json::from_value::<Vec<f64>>(summary["variance_shares"].clone()).unwrap()
    };
    assert_close(&shares(&rejected), &shares(&named), 1e-3);
    let [before, after] =
        ["", " --drop-kind eye"].map(|drop| folder.output(&format!("clean @m.json @a.set{drop}")));
    assert!(
        column(&before, "O1") == column(&after, "O1")
            && column(&before, "Fp1") != column(&after, "Fp1")
    );

    let twice = folder.summary(&format!("separate @a.set @a.set {PICARD} --exclude 0..127"));
    assert_eq!(twice["bad_spans"], json!([[1280, 1535], [ROWS + 1280, ROWS + 1535]]));
}

#[test]
fn channels_of_other_types_and_those_marked_as_bad_are_left_out() {
    let of_type = |channel_type| Sensor::new(channel_type, None);
    let sensors = [of_type(ChannelType::Eog), of_type(ChannelType::Eeg).bad(true)];
    let file = fit(&spec(), table(Head::new(0).signals()).with_sensors(sensors)).unwrap();
    assert_eq!((file.columns().len(), file.columns()[0].as_str()), (17, "F7"));
}

#[test]
fn a_filtered_cleaning_has_the_fit_s_filters_and_reference() {
    let head = Head::new(3);
    let (x, common) = (head.signals(), laplace(ROWS, 1, 8));
    let eeg = table(x.clone());
    let file = fit(&spec().high_pass(1.0).low_pass(55.0).notch(50.0).average_reference(true), &eeg)
        .unwrap();
    assert!(file.kinds().iter().all(|verdict| verdict.kind != Kind::Line));
    let moved = table(Matrix::from_fn(ROWS, 19, |i, j| x[(i, j)] + 100.0 * common[(i, 0)]));
    let [own, other] = [&eeg, &moved].map(|table| answer(&file, Question::transform(None), table));
    assert_close(own.as_slice(), other.as_slice(), 1e-6);

    let filtered = answer(&file, Question::clean(&[], &[]).filtered(true), &moved);
    assert!((0..ROWS).all(|i| filtered.row(i).iter().sum::<f64>().abs() < 1e-8));
    assert!(filtered.samples().column(0).sum::<f64>().abs() < 1e-6);
    assert!(head.left(2, &filtered).abs() < 0.01 && head.left(5, &filtered) > 0.6);
    assert_eq!(answer(&file, Question::clean(&[], &[]), &eeg), x);
}

#[test]
fn options_that_cannot_take_effect_are_refused() {
    let folder = Folder::new();
    save(&folder, "@a.csv", &table(Head::new(0).signals()));
    folder.refuses("separate @a.csv --reject", 2, &["--rate"]);
    folder.refuses("separate @a.csv --rate 128 --notch 70", 2, &["--notch", "half the rate"]);
    folder.refuses("separate @a.csv --high-pass 9 --low-pass 2", 2, &["--low-pass"]);
    folder.output(&format!("separate @a.csv {PICARD} -o @m.json"));
    folder.refuses("clean @m.json @a.csv --drop-kind eye", 2, &["no kinds", "rate"]);
    folder.refuses("clean @m.json @a.csv --filtered", 2, &["no filter"]);
}

#[test]
fn no_output_replaces_a_companion_of_an_input() {
    let folder = Folder::new();
    save(&folder, "@a.vhdr", &table(Head::new(0).signals()));
    folder.refuses("separate @a.vhdr -o @a.eeg", 2, &["is an input"]);
    folder.output(&format!("separate @a.vhdr {PICARD} -o @m.json"));
    std::fs::rename(folder.path("@a.vhdr"), folder.path("@b.vhdr")).unwrap();
    folder.refuses("clean @m.json @b.vhdr -o @a.vhdr", 2, &["is an input"]);
}

#[test]
fn clean_and_report_take_the_files_that_separate_took() {
    let folder = Folder::new();
    for (seed, name) in [(0, "@a.set"), (1, "@b.vhdr")] {
        save(
            &folder,
            name,
            &table(Head::new(seed).signals()).with_events(vec![Event::new(2.0, 0.0, "<go>")]),
        );
    }
    let summary = folder.summary(&format!("separate @a.set @b.vhdr {PICARD} -o @m.json"));
    folder.output("clean @m.json @a.set @b.vhdr --drop-kind eye -o @both.set");
    let both = ReadOptions::default().read(folder.path("@both.set")).unwrap().table;
    assert_eq!((both.resuming_rows(), both.events()[1].onset), (vec![ROWS], 62.0));
    let alone = column(&folder.output("clean @m.json @b.vhdr --drop-kind eye"), "Fp1");
    assert_close(&Vec::from_iter(both.numbers(0).unwrap().skip(ROWS)), &alone, 1e-4);

    let html = folder.output("report @m.json @a.set @b.vhdr");
    let at = |heading: &str| html.find(&format!(">{heading}</h2>")).expect(heading);
    assert!(["Maps", "Components", "Before and after", "Command"].map(at).is_sorted());
    assert!(html.contains("&lt;go&gt; (2)") && html.matches("explains ").count() >= 12);
    let eye = summary["kinds"].as_array().unwrap().iter().position(|kind| kind == "eye").unwrap();
    assert!(
        html.contains(&format!("id=drop-{eye} checked"))
            && html.contains(&format!("id=word-{eye}> --drop {eye}<"))
    );
}

#[test]
fn a_batch_goes_on_past_a_bad_file_and_gives_each_subject_its_own_fit() {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("@study/late")).unwrap();
    folder.write("@study/a.vhdr", "Brain Vision Data Exchange Header File");
    save(&folder, "@study/b.edf", &table(Head::new(4).signals()));
    save(&folder, "@study/late/b.set", &spoiled(5));
    for _ in 0..2 {
        folder.refuses(
            &format!("batch @study {PICARD} --reject -o @study/out"),
            1,
            &["1 of 3 subjects"],
        );
    }
    let done = folder.read("@study/out/summary.csv");
    let [_, first, second, third] = Vec::from_iter(done.lines())[..] else { panic!("{done}") };
    assert!(first.contains("a.vhdr,failed,") && first.contains("no channels"));
    assert!(second.contains("b.edf,cleaned,,0,12,") && third.contains("b.set,cleaned,Pz O1,256,"));
    folder.output(&format!("separate @study/b.edf {PICARD} --reject -o @m.json"));
    folder.output("clean @m.json @study/b.edf --drop-kind eye,heart,line,muscle,channel -o @b.edf");
    let bytes = |name: &str| std::fs::read(folder.path(name)).unwrap();
    assert!(
        bytes("@m.json") == bytes("@study/out/b.json")
            && bytes("@b.edf") == bytes("@study/out/b-clean.edf")
    );
    assert!(folder.read("@study/out/late/b.html").contains(">Maps</h2>"));
}

#[test]
fn matching_pairs_the_same_sources_across_channels_and_references() {
    let heads = [Head::new(6), Head::new(7)];
    let tables = [0, 1].map(|k| table(heads[k].signals()));
    let specs = [spec(), spec().ignore(["Cz"]).average_reference(true)];
    let files = [0, 1].map(|k| fit(&specs[k], &tables[k]).unwrap());
    let pairs = match_components(&files[0], &[&files[1]]).unwrap();
    let components = [0, 1].map(|k| answer(&files[k], Question::transform(None), &tables[k]));
    let correlations = Vec::from_iter(pairs.numbers(pairs.find("correlation_1").unwrap()).unwrap());
    for u in 0..SOURCES.len() {
        let [ours, theirs] = [0, 1].map(|k| component_of(&heads[k], u, &components[k]));
        assert_eq!(pairs.text(pairs.find("match_1").unwrap()).unwrap()[ours], theirs.to_string());
        assert!(correlations[ours].abs() > 0.85, "{u}: {correlations:?}");
    }
}

#[test]
#[ignore = "needs the public data"]
fn one_real_recording_reads_alike_as_brainvision_and_as_fif() {
    let read = |name: &str| ReadOptions::default().read(Folder::new().path(name)).unwrap().table;
    let (microvolts, volts) = (read("$lab/test.vhdr"), read("$lab/test_bin_raw.fif"));
    let scaled = Vec::from_iter(volts.numbers(3).unwrap().map(|x| 1e6 * x));
    assert_close(&scaled, &Vec::from_iter(microvolts.numbers(3).unwrap()), 1e-4);
}

#[test]
#[ignore = "needs the public data"]
fn the_blink_of_eeglab_s_tutorial_is_found_by_kind() {
    let summary = Folder::new()
        .summary("separate $lab/eeglab_data.set --method picard --high-pass 1 --reference FPz");
    let scores: Vec<f64> = serde_json::from_value(summary["reference_scores"].clone()).unwrap();
    let blink = (0..32).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap();
    assert_eq!((&summary["kinds"][blink], &summary["bad_channels"]), (&json!("eye"), &json!([])));
}
