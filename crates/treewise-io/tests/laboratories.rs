//! BrainVision, EEGLAB, FIF and WFDB, against files that are made without our writers.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;
use treewise_io::{IoError, Loaded, ReadOptions, Table, WriteOptions};
use treewise_prepare::{ChannelType, Event, Sensor};

/// The names and the bytes of a recording's files, with the one to open first.
type Files = Vec<(&'static str, Vec<u8>)>;

fn folder(files: &Files) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

fn read(files: &Files) -> Result<Loaded, IoError> {
    ReadOptions::default().read(folder(files).path().join(files[0].0))
}

fn numbers(table: &Table) -> Vec<Vec<f64>> {
    (0..table.names().len()).map(|j| table.numbers(j).unwrap().collect()).collect()
}

fn events(table: &Table) -> Vec<(f64, f64, &str)> {
    table.events().iter().map(|event| (event.onset, event.duration, &event.text[..])).collect()
}

#[track_caller]
fn assert_at(table: &Table, column: usize, want: [f64; 3]) {
    let found = table.sensor(column).position.unwrap();
    assert!((0..3).all(|k| (found[k] - want[k]).abs() < 1e-5), "{found:?}");
}

#[track_caller]
fn assert_refused(files: &Files, words: &[&str]) {
    let message = read(files).unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

/// The same files, with `new` for `old` in the first.
fn edited(mut files: Files, old: &str, new: &str) -> Files {
    let at = files[0].1.windows(old.len()).position(|bytes| bytes == old.as_bytes()).unwrap();
    files[0].1.splice(at..at + old.len(), new.bytes());
    files
}

fn brainvision() -> Files {
    let header = b"Brain Vision Data Exchange Header File Version 1.0\r\n[Common Infos]\r\n\
        DataFile=a.eeg\r\nMarkerFile=a.vmrk\r\nDataFormat=BINARY\r\nDataOrientation=MULTIPLEXED\r\n\
        NumberOfChannels=2\r\nSamplingInterval=250000\r\n[Binary Infos]\r\nBinaryFormat=INT_16\r\n\
        [Channel Infos]\r\nCh1=T7,,0.5,\xb5V\r\nCh2=a\\1b,,2,mV\r\n[Coordinates]\r\nCh1=90,-90,0\r\nCh2=90,90,90\r\n";
    let markers = "Brain Vision Data Exchange Marker File, Version 1.0\n[Marker Infos]\n\
        Mk1=New Segment,,1,1,0\nMk2=Stimulus,S  1,2,1,0\nMk3=New Segment,,3,1,0\nMk4=Bad Interval,,3,2,0\n";
    let samples = [2i16, -1, 4, -2, 6, -3, 8, 300].map(i16::to_le_bytes).concat();
    vec![("a.vhdr", header.into()), ("a.eeg", samples), ("a.vmrk", markers.into())]
}

#[test]
fn brainvision_has_units_markers_breaks_and_positions() {
    let Loaded { table, bad_spans, .. } = read(&brainvision()).unwrap();
    assert_eq!((table.names(), table.rate()), (&["T7".into(), "a,b".into()][..], Some(4.0)));
    assert_eq!([table.unit(0), table.unit(1)], ["µV", "mV"]);
    assert_eq!(numbers(&table), [[1.0, 2.0, 3.0, 4.0], [-2.0, -4.0, -6.0, 600.0]]);
    assert_eq!(events(&table), [(0.25, 0.0, "Stimulus/S  1"), (0.5, 0.5, "Bad Interval/")]);
    assert_eq!((table.resuming_rows(), bad_spans.len()), (vec![2], 1));
    assert_at(&table, 0, [-0.09, 0.0, 0.0]);
    assert_at(&table, 1, [0.0, 0.09, 0.0]);
    let by_channel = read(&edited(brainvision(), "MULTIPLEXED", "VECTORIZED")).unwrap();
    assert_eq!(numbers(&by_channel.table)[0], [1.0, -0.5, 2.0, -1.0]);
}

fn wfdb() -> Files {
    let header = "a 2 100 2\na.dat 212 100(1)/mV 12 0 0 0 0 lead I\na.dat 212 200 12 0 0 0 0 II\n";
    // 0x123 and -1, then the mark of a gap and 200.
    let samples = vec![0x23, 0xf1, 0xff, 0x00, 0x08, 0xc8];
    // A normal beat at sample 1, and the end.
    vec![("a.hea", header.into()), ("a.dat", samples), ("a.atr", vec![0x01, 0x04, 0, 0])]
}

#[test]
fn wfdb_unpacks_twelve_bits_with_gains_gaps_and_beats() {
    let table = read(&wfdb()).unwrap().table;
    let values = numbers(&table);
    assert_eq!(
        (table.names()[0].as_str(), table.unit(1), table.rate()),
        ("lead I", "mV", Some(100.0))
    );
    assert!(values[0][0] == 2.9 && values[0][1].is_nan());
    assert_eq!(values[1], [-0.005, 1.0]);
    assert_eq!(events(&table), [(0.01, 0.0, "N")]);
}

fn element(kind: u32, data: &[u8]) -> Vec<u8> {
    let mut bytes = [&kind.to_le_bytes(), &(data.len() as u32).to_le_bytes(), data].concat();
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

fn array(class: u32, shape: &[u32], name: &str, body: &[u8]) -> Vec<u8> {
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let head =
        [element(6, &words(&[class, 0])), element(5, &words(shape)), element(1, name.as_bytes())];
    element(14, &[&head.concat(), body].concat())
}

fn scalar(value: f64) -> Vec<u8> {
    array(6, &[1, 1], "", &element(9, &value.to_le_bytes()))
}

fn chars(text: &str) -> Vec<u8> {
    array(4, &[1, text.len() as u32], "", &element(16, text.as_bytes()))
}

fn structures(name: &str, fields: &[&str], values: &[Vec<u8>]) -> Vec<u8> {
    let names = String::from_iter(fields.iter().map(|field| format!("{field:\0<16}")));
    let body = [element(5, &16u32.to_le_bytes()), element(1, names.as_bytes()), values.concat()];
    array(2, &[1, (values.len() / fields.len()) as u32], name, &body.concat())
}

/// Two epochs that claim so many `points` each, and hold two. They are inside a compressed file, or
/// beside a plain one.
fn eeglab(is_inside: bool, points: f64) -> Files {
    let samples = [1f32, -1.0, 2.0, -2.0, 3.0, -3.0, 4.0, -4.0].map(f32::to_le_bytes).concat();
    let data =
        if is_inside { array(7, &[2, 2, 2], "", &element(7, &samples)) } else { chars("a.fdt") };
    let place = |name, kind, [x, y, z]: [f64; 3]| {
        [chars(name), chars(kind), scalar(x), scalar(y), scalar(z)]
    };
    let places = [place("T7", "EEG", [0.0, 85.0, 0.0]), place("VEOG", "EOG", [85.0, 0.0, 0.0])];
    let values = [
        [2.0, points, 2.0, 4.0].map(scalar).to_vec(),
        vec![
            data,
            structures("", &["labels", "type", "X", "Y", "Z"], &places.concat()),
            structures("", &["type", "latency"], &[chars("go"), scalar(4.0)]),
        ],
    ];
    let fields = ["nbchan", "pnts", "trials", "srate", "data", "chanlocs", "event"];
    let mut variable = structures("EEG", &fields, &values.concat());
    if is_inside {
        let mut stream = ZlibEncoder::new(Vec::new(), Compression::default());
        stream.write_all(&variable).unwrap();
        let packed = stream.finish().unwrap();
        variable = element(15, &packed)[..8 + packed.len()].into();
    }
    let head = format!("{:124}\0\x01IM", "MATLAB 5.0 MAT-file");
    vec![("a.set", [head.as_bytes(), &variable].concat()), ("a.fdt", samples)]
}

#[test]
fn eeglab_s_epochs_are_segments_with_or_without_an_fdt() {
    for is_inside in [false, true] {
        let table = read(&eeglab(is_inside, 2.0)).unwrap().table;
        assert_eq!(numbers(&table), [[1.0, 2.0, 3.0, 4.0], [-1.0, -2.0, -3.0, -4.0]]);
        assert_eq!((table.resuming_rows(), events(&table)), (vec![2], vec![(0.75, 0.0, "go")]));
        assert_eq!((table.unit(0), table.sensor(1).channel_type), ("µV", ChannelType::Eog));
        assert_at(&table, 0, [-0.085, 0.0, 0.0]);
    }
}

/// An EEG channel that is marked as bad and a trigger, in a buffer of this `data_type`.
fn fif(data_type: i32) -> Files {
    fif_of(data_type, &[2, 0, 6, 5])
}

/// Two channels with these `values`, row by row, in buffers of 500 rows.
fn fif_of(data_type: i32, values: &[i32]) -> Files {
    let integers =
        |values: &[i32]| Vec::from_iter(values.iter().flat_map(|value| value.to_be_bytes()));
    let floats =
        |values: &[f32]| Vec::from_iter(values.iter().flat_map(|value| value.to_be_bytes()));
    let tag = |kind, of_type, data: &[u8]| {
        [&integers(&[kind, of_type, data.len() as i32, 0]), data].concat()
    };
    let block = |kind: i32, tags: &[Vec<u8>]| {
        [tag(104, 3, &integers(&[kind])), tags.concat(), tag(105, 3, &integers(&[kind]))].concat()
    };
    let channel = |kind, scale, name: &str| {
        let place = [floats(&[0.0, 0.0, 0.125]), vec![0; 36]].concat();
        let head = [integers(&[1, 1, kind]), floats(&[1.0, scale]), integers(&[1]), place];
        tag(203, 30, &[head.concat(), integers(&[107, 0]), format!("{name:\0<16}").into()].concat())
    };
    let bad = block(359, &[tag(3507, 10, b"Cz")]);
    let info = [tag(201, 4, &floats(&[4.0])), channel(2, 0.5, "Cz"), channel(3, 1.0, "STI"), bad];
    let marks =
        [tag(3568, 4, &floats(&[2.25])), tag(3569, 4, &floats(&[2.75])), tag(206, 10, b"go")];
    let mut samples = vec![tag(208, 3, &integers(&[8]))];
    samples.extend(values.chunks(1000).map(|buffer| tag(300, data_type, &integers(buffer))));
    let all = block(100, &[block(101, &info), block(3810, &marks), block(102, &samples)]);
    vec![("a.fif", [tag(100, 31, &[0; 20]), all].concat())]
}

#[test]
fn fif_has_types_bad_channels_and_annotations_from_its_first_sample() {
    let table = read(&fif(3)).unwrap().table;
    assert_eq!((numbers(&table), table.unit(0)), (vec![vec![1.0, 3.0], vec![0.0, 5.0]], "V"));
    assert_eq!(table.sensor(0), Sensor::new(ChannelType::Eeg, Some([0.0, 0.0, 0.125])).bad(true));
    assert_eq!(table.sensor(1).channel_type, ChannelType::Trigger);
    assert_eq!(events(&table), [(0.25, 0.5, "go")]);
}

/// The columns of a recording that takes several pieces, with the events of the file read whole.
fn read_in_pieces(files: &Files) -> Vec<Vec<f64>> {
    let folder = folder(files);
    let pieces = ReadOptions::default().read_in_pieces(folder.path().join(files[0].0)).unwrap();
    let pieces = Vec::from_iter(pieces.map(Result::unwrap));
    assert!(pieces.len() > 2);
    let table = Loaded::joined(pieces).unwrap().table;
    assert_eq!(events(&table), events(&read(files).unwrap().table));
    numbers(&table)
}

#[test]
fn pieces_of_a_fif_may_cut_its_buffers() {
    let rows = 0..300_100;
    let found = read_in_pieces(&fif_of(3, &Vec::from_iter(rows.clone().flat_map(|i| [2 * i, -i]))));
    assert!(
        found == [1.0, -1.0].map(|sign| Vec::from_iter(rows.clone().map(|i| sign * f64::from(i))))
    );
}

#[test]
fn pieces_of_wfdb_keep_the_pairs_of_twelve_bits_that_span_two_rows() {
    let (rows, value) = (200_002, |k: usize| (k * 7 % 2039) as u16);
    let signals = ["I", "II", "III"].map(|name| format!("a.dat 212 1 12 0 0 0 0 {name}\n"));
    let pack = |k: usize| {
        let (first, second) = (value(2 * k), value(2 * k + 1));
        [first as u8, (first >> 8 | second >> 8 << 4) as u8, second as u8]
    };
    let mut files = wfdb();
    files[0].1 = format!("a 3 100 {rows}\n{}", signals.concat()).into();
    files[1].1 = (0..3 * rows / 2).flat_map(pack).collect();
    let column = |j| Vec::from_iter((0..rows).map(|i| f64::from(value(3 * i + j))));
    assert!(read_in_pieces(&files) == [0, 1, 2].map(column));
}

#[test]
fn a_missing_or_short_companion_is_named() {
    for mut files in [brainvision(), wfdb(), eeglab(false, 2.0)] {
        let name = files[1].0;
        files[1].1.pop();
        assert_refused(&files, &[name, "cut short"]);
        files.remove(1);
        assert_refused(&files, &[name, "not in the header's folder"]);
    }
}

#[test]
fn unknown_encodings_and_false_claims_are_refused() {
    assert_refused(&edited(brainvision(), "INT_16", "INT_12"), &["BinaryFormat", "INT_12"]);
    assert_refused(&edited(brainvision(), "Channels=2", "Channels=99999999999"), &["no Ch3"]);
    assert_refused(&edited(wfdb(), "212", "516"), &["\"516\""]);
    assert_refused(&edited(wfdb(), "100 2", "100 99999999999999"), &["a.dat", "cut short"]);
    assert_refused(&eeglab(true, 1e14), &["lacks its 200000000000000 rows"]);
    assert_refused(&fif(20), &["type 20"]);
    for (start, name) in
        [("MATLAB 7.3 MAT-file", "7.3"), ("GDF 2.20\0", "GDF"), ("XDF:\x01", "XDF")]
    {
        assert_refused(&vec![("a.x", start.into())], &[name, "MNE"]);
    }
}

#[test]
fn a_header_leads_to_no_file_outside_its_folder() {
    let outer = folder(&wfdb());
    let (header, absolute) = (outer.path().join("inner/b.hea"), outer.path().join("a.dat"));
    std::fs::create_dir(outer.path().join("inner")).unwrap();
    for path in ["../a.dat", "..\\a.dat", absolute.to_str().unwrap()] {
        std::fs::write(&header, format!("b 1 100 2\n{path} 16\n")).unwrap();
        let error = ReadOptions::default().read(&header).unwrap_err();
        assert!(error.to_string().contains("not in the header's folder"), "{error}");
    }
}

#[test]
fn events_breaks_and_positions_survive_each_format_that_holds_them() {
    let table =
        Table::row_major((0..16).map(f64::from).collect(), 8, 2).unwrap().with_rate(4.0).unwrap();
    let sensors = [[-0.06, 0.05, 0.04], [0.02, -0.08, -0.01]]
        .map(|at| Sensor::new(ChannelType::Eeg, Some(at)));
    let marks = vec![Event::new(0.25, 0.0, "go, né"), Event::new(1.25, 0.5, "BAD_cough")];
    let table = table.with_units(vec!["uV".into(); 2]).with_sensors(sensors).with_events(marks);
    let (table, folder) = (table.resuming_at(vec![4]), TempDir::new().unwrap());
    for name in ["a.set", "a.vhdr", "a.edf"] {
        WriteOptions::default().write(&table, folder.path().join(name)).unwrap();
        let again = ReadOptions::default().read(folder.path().join(name)).unwrap().table;
        assert_eq!((events(&again), again.resuming_rows()), (events(&table), vec![4]), "{name}");
        if name != "a.edf" {
            assert_eq!(numbers(&again), numbers(&table));
            (0..2).for_each(|j| assert_at(&again, j, sensors[j].position.unwrap()));
        }
    }
}

const LOCS: &str = "1\t-90\t 0.5\tT7..\n2 0 0 Cz\n";

fn placed(name: &'static str, positions: Vec<u8>) -> Result<Loaded, IoError> {
    let folder = folder(&vec![(name, positions)]);
    ReadOptions::default().positions(folder.path().join(name)).read_bytes(b"t7,Cz,ECG\n1,2,3\n")
}

#[test]
fn positions_come_from_locs_or_from_a_table_in_any_unit() {
    for (name, text) in
        [("a.locs", LOCS), ("a.tsv", "name\tx\ty\tz\nT7\t-95\t0\t0\nCz\t0\t0\t95\n")]
    {
        let Loaded { table, notes, .. } = placed(name, text.into()).unwrap();
        assert_at(&table, 0, [-0.095, 0.0, 0.0]);
        assert_at(&table, 1, [0.0, 0.0, 0.095]);
        assert_eq!(notes, ["the file of positions lacks \"ECG\""]);
    }
    assert!(placed("a.locs", "1 T7\n".into()).unwrap_err().to_string().contains("line 1"));
    let typo = "name,x,y,z\nT7,-95,0,0\nCz,0,0,95\nC3,-6O,0,60\nC4,60,0,60\n";
    assert!(placed("a.csv", typo.into()).unwrap_err().to_string().contains("-6O"));
    assert_at(
        &placed("a.locs", LOCS.replace('\n', "\r").into()).unwrap().table,
        1,
        [0.0, 0.0, 0.095],
    );
}

/// Overwrites a few places with bytes that make large counts, and may cut the file.
fn damaged(mut bytes: Vec<u8>, changes: &[(usize, u8)], cut: usize) -> Vec<u8> {
    for &(at, value) in changes {
        let at = at % bytes.len();
        match value % 8 {
            0 => drop(bytes.splice(at..at, *b"99999999999")),
            1 => bytes[at] = 0x7f,
            2 => bytes[at] = 0xff,
            _ => bytes[at] = value,
        }
    }
    bytes.truncate(cut);
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_recording_is_refused_or_no_larger_than_its_files(
        (format, file) in (0..5usize, 0..5usize),
        changes in prop::collection::vec((0..4000usize, any::<u8>()), 1..4),
        cut in 0..8000usize,
    ) {
        let all = [brainvision(), wfdb(), eeglab(false, 2.0), eeglab(true, 2.0), fif(3)];
        let mut files = all[format].clone();
        let file = if file < files.len() { file } else { 0 };
        files[file].1 = damaged(files[file].1.clone(), &changes, cut);
        if let Ok(Loaded { table, .. }) = read(&files) {
            let bytes: usize = files.iter().map(|file| file.1.len()).sum();
            prop_assert!(table.rows() * table.names().len() <= bytes);
        }
    }

    #[test]
    fn damaged_positions_are_refused_or_finite(
        changes in prop::collection::vec((0..100usize, any::<u8>()), 1..4),
        cut in 0..200usize,
    ) {
        if let Ok(Loaded { table, .. }) = placed("a.locs", damaged(LOCS.into(), &changes, cut)) {
            prop_assert!((0..3).filter_map(|j| table.sensor(j).position).flatten().all(f64::is_finite));
        }
    }
}
