//! Triggers, units, resolutions and damage in recordings, and the typed cells of workbooks.

use rust_xlsxwriter::{Format, Workbook};
use treewise_io::{Column, IoError, Loaded, ReadOptions, Table, TableFormat};
use treewise_prepare::{Note, PrepareError, Roles, Selection};

const RECORDS: usize = 6;
const SAMPLES: usize = 10;

#[derive(Clone, Copy)]
struct Signal {
    label: &'static str,
    unit: &'static str,
    /// The physical range, and then the digital range.
    ranges: [&'static str; 4],
    samples: usize,
    /// The stored integer of each sample.
    stored: fn(usize) -> i16,
}

const EEG: Signal = Signal {
    label: "Cz",
    unit: "uV",
    ranges: ["-3200", "3200", "-32000", "32000"],
    samples: SAMPLES,
    stored: |k| (k * k * 37 % 1999) as i16 - 999,
};

/// An EDF file with records of one second, whose header has this `count` of them.
fn edf(signals: &[Signal], count: &str) -> Vec<u8> {
    let (size, width) = (256 * (signals.len() + 1), signals.len());
    let mut text = format!("{:168}01.01.2000.00.00{size:<52}{count:8}{:8}{width:<4}", "0", "1");
    for (field, width) in [16, 80, 8, 8, 8, 8, 8, 80, 8, 32].into_iter().enumerate() {
        for Signal { label, unit, ranges: [a, b, c, d], samples, .. } in signals {
            let fields = [label, "", unit, a, b, c, d, "", &samples.to_string(), ""];
            text += fields[field];
            text += &" ".repeat(width - fields[field].len());
        }
    }
    let mut bytes = text.into_bytes();
    for record in 0..RECORDS {
        for Signal { samples, stored, .. } in signals {
            bytes.extend((0..*samples).flat_map(|k| stored(record * samples + k).to_le_bytes()));
        }
    }
    bytes
}

fn read(bytes: &[u8]) -> Loaded {
    ReadOptions::default().read_bytes(bytes).unwrap()
}

fn recording(signals: &[Signal]) -> Loaded {
    read(&edf(signals, "6"))
}

fn values(table: &Table, column: usize) -> Vec<f64> {
    table.numbers(column).unwrap().collect()
}

fn written(format: TableFormat, table: &Table, source: &Loaded) -> Vec<u8> {
    let mut bytes = Vec::new();
    format.write_like(table, source, &mut bytes).unwrap();
    bytes
}

/// `table` with its first column shrunk, as cleaning would change it.
fn cleaned(table: &Table) -> Table {
    let rows: Vec<usize> = (0..table.rows()).collect();
    let column = |j: usize| match j {
        0 => Column::Numbers(values(table, 0).iter().map(|value| 0.37 * value).collect()),
        _ => table.cells_in(j, &rows).unwrap(),
    };
    table
        .derive(
            &rows,
            table.names().iter().cloned().zip((0..table.names().len()).map(column)).collect(),
        )
        .unwrap()
}

#[test]
fn triggers_are_never_fitted_and_are_written_back_bit_for_bit() {
    for label in
        ["STI 014", "STI101", "Status", "TRIG", "Marker", "EEG Event", "stim_channel", "DIN1"]
    {
        // Its codes pass its digital range, as recorders let them.
        let ranges = ["0", "1", "0", "3"];
        let trigger = Signal { label, unit: "", ranges, stored: |k| [0, 255, -7][k % 3], ..EEG };
        let file = edf(&[EEG, trigger, Signal { label: "Pz", ..EEG }], "6");
        let loaded = read(&file);
        assert_eq!(Selection::default().apply(&loaded.table).unwrap().names(), ["Cz", "Pz"]);
        let (design, _) = Roles::default().targets(["Cz"]).learn(&loaded.table).unwrap();
        assert_eq!(design.input_columns(), ["Pz"]);

        let changed = written(TableFormat::Edf, &cleaned(&loaded.table), &loaded);
        let stored = |file: &[u8]| -> Vec<u8> {
            file[1024..]
                .chunks(6 * SAMPLES)
                .flat_map(|record| record[2 * SAMPLES..].to_vec())
                .collect()
        };
        assert!(changed != file && stored(&changed) == stored(&file), "{label}");
        let named = ReadOptions::default().columns([label]).read_bytes(&changed).unwrap().table;
        let prepared = Selection::default().columns([label]).apply(&named).unwrap();
        assert_eq!(prepared.samples().get(1, 0), 85.0);
    }
    let table = read(b"Cz,STI 014\n0.5,0\n1.5,65280\n2.5,3\n").table.with_rate(3.0).unwrap();
    let back = read(&written(TableFormat::Edf, &table, &table.clone().into())).table;
    assert_eq!(values(&back, 1), [0.0, 65280.0, 3.0]);
}

#[test]
fn every_whole_record_is_read_whatever_the_count_says() {
    let want = values(&recording(&[EEG]).table, 0);
    for count in ["4", "0", "9", "-1"] {
        let Loaded { table, notes, .. } = read(&edf(&[EEG], count));
        assert!(values(&table, 0) == want && notes.len() == 1, "{count}");
    }
    let file = edf(&[EEG], "6");
    let cut = read(&file[..file.len() - 3]);
    assert!(values(&cut.table, 0) == want[..50] && cut.notes[0].contains("cut short"));
    assert!(read(&written(TableFormat::Edf, &cut.table, &cut)).notes.is_empty());
}

#[test]
fn a_spacer_is_warned_of_left_out_and_kept() {
    for ranges in [["0", "0", "0", "0"], ["-1", "1", "0", "0"], ["1", "1", "-5", "5"], [""; 4]] {
        let file = edf(&[Signal { label: "-", ranges, stored: |_| 0, ..EEG }, EEG], "6");
        let loaded = read(&file);
        assert!(loaded.notes[0].contains("spacer"));
        assert_eq!(Selection::default().apply(&loaded.table).unwrap().names(), ["Cz"]);
        assert_eq!(written(TableFormat::Edf, &loaded.table, &loaded), file);
    }
}

#[test]
fn the_columns_or_a_preferred_rate_choose_among_mixed_rates() {
    let slow = Signal { label: "Resp.", samples: 2, ..EEG };
    let file = edf(&[EEG, slow, Signal { label: "Pz", ..EEG }], "6");
    let rate =
        |options: ReadOptions| options.read_bytes(&file).map(|loaded| loaded.table.rate().unwrap());
    let options = ReadOptions::default;
    assert_eq!(rate(options().columns(["resp"]).preferred_rate(10.0)).unwrap(), 2.0);
    assert_eq!(rate(options().preferred_rate(2.0)).unwrap(), 2.0);
    assert_eq!(rate(options().preferred_rate(7.0).columns(["absent"])).unwrap(), 10.0);
    assert!(matches!(rate(options().columns(["Resp", "Cz"])), Err(IoError::MixedColumns(_))));
}

#[test]
fn a_dropout_at_digital_zero_is_padding_before_and_after_writing() {
    let stored = |k| if (20..30).contains(&k) { 0 } else { (EEG.stored)(k) };
    for ranges in [["-3200", "3200", "-32768", "32767"], ["0", "1000", "-32768", "32767"]] {
        let loaded = recording(&[Signal { ranges, stored, ..EEG }]);
        assert_ne!(values(&loaded.table, 0)[20], 0.0);
        let rewritten = read(&written(TableFormat::Edf, &cleaned(&loaded.table), &loaded)).table;
        for table in
            [&loaded.table, &rewritten].into_iter().take(if ranges[0] == "0" { 1 } else { 2 })
        {
            let prepared = Selection::default().drop_padding(true).apply(table).unwrap();
            assert_eq!(prepared.notes(), [Note::Padding(10)]);
        }
    }
}

#[test]
fn units_are_converted_by_each_signals_dimension_and_back() {
    let field = Signal { label: "MEG", unit: "fT", ..EEG };
    let first = [EEG, field, Signal { label: "Temp", unit: "degC", ..EEG }];
    let second = [
        Signal { unit: "mV", ranges: ["-3.2", "3.2", "-32000", "32000"], ..EEG },
        Signal { unit: "T", ranges: ["-3.2e-12", "3.2e-12", "-32000", "32000"], ..field },
        Signal { unit: "degF", ..first[2] },
    ];
    let folder = tempfile::tempdir().unwrap();
    let paths = ["first.edf", "second.edf"].map(|name| folder.path().join(name));
    std::fs::write(&paths[0], edf(&first, "6")).unwrap();
    std::fs::write(&paths[1], edf(&second, "6")).unwrap();
    let segments = ReadOptions::default().read_together(&paths).unwrap();
    for column in 0..3 {
        let [a, b] = [0, 1].map(|k| values(&segments[k].table, column));
        assert!(a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-9));
        assert!((segments[1].table.resolution(column) - 0.1).abs() < 1e-12);
    }
    assert!(segments[1].notes.concat().contains("no conversion is known"));

    let source = recording(&second);
    let (back, _) = segments[1].table.in_units_of(&source.table).unwrap();
    assert_eq!(written(TableFormat::Edf, &back, &source), edf(&second, "6"));
    let as_field = recording(&[Signal { unit: "fT", ..EEG }]).table;
    assert!(matches!(as_field.in_units_of(&source.table), Err(PrepareError::Unit { .. })));
    for unit in ["µV", "μV", "UV", ""] {
        let table = recording(&[Signal { unit, ..EEG }]).table;
        assert_eq!(table.in_units_of(&segments[0].table).unwrap().1, []);
    }
}

#[test]
fn a_table_gets_the_unit_that_is_stated_or_a_note() {
    let (text, options) = (b"Cz,Marker\n1.5,0\n2.5,1\n", ReadOptions::default().rate(2.0));
    let notes =
        |loaded: &Loaded| TableFormat::Edf.write_like(&loaded.table, loaded, &mut Vec::new());
    assert!(notes(&options.read_bytes(text).unwrap()).unwrap()[0].contains("no unit"));
    let loaded = options.unit("microvolts").read_bytes(text).unwrap();
    let back = read(&written(TableFormat::Edf, &loaded.table, &loaded)).table;
    assert_eq!((back.unit(0), back.unit(1), notes(&loaded).unwrap().len()), ("uV", "", 0));
    assert!(ReadOptions::default().unit("mV").read_bytes(&edf(&[EEG], "6")).is_err());
}

#[test]
fn the_resolution_is_the_stored_step_and_survives_cleaning() {
    let loaded = recording(&[EEG]);
    let cut = loaded.table.without_rows(&[0..5, 9..11]).unwrap();
    assert_eq!(Selection::default().apply(&cut).unwrap().resolutions(), [0.1]);
    for format in [TableFormat::Edf, TableFormat::Bdf] {
        let again = read(&written(format, &cleaned(&loaded.table), &loaded)).table;
        assert!((0.1..0.1001).contains(&(again.resolution(0) + 1e-9)), "{}", again.resolution(0));
    }
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: 8,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut audio = std::io::Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut audio, spec).unwrap();
    writer.write_sample(1).unwrap();
    writer.finalize().unwrap();
    assert_eq!(read(audio.get_ref()).table.resolution(0), 1.0 / 32768.0);
    let mut array = written(TableFormat::Npy, &loaded.table, &loaded);
    assert_eq!(read(&array).table.resolution(0), 0.0);
    let at = array.windows(2).position(|kind| kind == b"f8").unwrap();
    array[at] = b'i';
    assert_eq!(read(&array).table.resolution(0), 1.0);
}

#[test]
fn audio_gives_no_channel_a_loudspeaker() {
    for channels in [1, 2, 4] {
        let samples: Vec<f64> = (0..3 * channels).map(|k| k as f64 / 16.0).collect();
        let table =
            Table::row_major(samples.clone(), 3, channels).unwrap().with_rate(8000.0).unwrap();
        let bytes = written(TableFormat::Wav, &table, &table.clone().into());
        match channels {
            4 => assert_eq!((&bytes[20..22], &bytes[40..44]), (&[0xfe, 0xff][..], &[0; 4][..])),
            _ => assert_eq!(bytes[20..22], [3, 0]),
        }
        assert_eq!(bytes[4..8], (bytes.len() as u32 - 8).to_le_bytes());
        let reader = hound::WavReader::new(&bytes[..]).unwrap();
        assert_eq!((reader.spec().channels as usize, reader.spec().sample_rate), (channels, 8000));
        assert!(reader.into_samples::<f32>().map(|sample| f64::from(sample.unwrap())).eq(samples));
    }
}

#[test]
fn typed_cells_keep_their_type_whatever_the_text_cells_hold() {
    let mut book = Workbook::new();
    book.add_worksheet().write(0, 0, "A cover").unwrap();
    let sheet = book
        .add_worksheet()
        .write_row(0, 0, ["x", "typed", "when", "clock", "took", "zip"])
        .unwrap();
    for row in [1, 2, 4] {
        sheet
            .write(row, 0, 1.234)
            .unwrap()
            .write(row, 1, "2,5")
            .unwrap()
            .write(row, 5, "00501")
            .unwrap();
        let fraction = (3600.0 + 0.125 * f64::from(row)) / 86_400.0;
        for (column, days, format) in [
            (2, 45_292.0, "yyyy-mm-dd hh:mm:ss.000"),
            (3, 0.0, "hh:mm:ss.000"),
            (4, 2.0, "[h]:mm:ss.000"),
        ] {
            let format = Format::new().set_num_format(format);
            sheet.write_with_format(row, column, days + fraction, &format).unwrap();
        }
    }
    let loaded = read(&book.save_to_buffer().unwrap());
    assert_eq!(
        (values(&loaded.table, 0), values(&loaded.table, 1)),
        (vec![1.234; 3], vec![2.5; 3])
    );
    let text = String::from_utf8(written(TableFormat::Csv, &loaded.table, &loaded)).unwrap();
    let line = |rest: &str| {
        format!("1.234,2.5,2024-01-01 01:00:00.{rest},01:00:00.{rest},49:00:00.{rest},00501")
    };
    assert_eq!(
        text.lines().skip(1).collect::<Vec<_>>(),
        [line("125"), line("250"), ",,,,,".into(), line("500")]
    );
}
