//! EDF, BDF, WAV and workbooks, against files that are made without our writers.

use std::io::Cursor;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook};
use treewise_io::{Column, IoError, Loaded, ReadOptions, Table, TableFormat};
use treewise_prepare::{Place, PrepareError, Selection};

fn read(bytes: &[u8]) -> Result<Loaded, IoError> {
    ReadOptions::default().read_bytes(bytes)
}

fn numbers(table: &Table) -> Vec<Vec<f64>> {
    (0..table.names().len()).filter_map(|j| Some(table.numbers(j)?.collect())).collect()
}

fn written(format: TableFormat, table: &Table, source: &Loaded) -> Vec<u8> {
    let mut bytes = Vec::new();
    format.write_like(table, source, &mut bytes).unwrap();
    bytes
}

/// Three records of half a second, the last after a gap, with samples of `width` bytes. There are two
/// channels at 4 Hz, a slower signal, a status and annotations.
fn recording(width: usize) -> Vec<u8> {
    let kind = if width == 2 { "EDF" } else { "BDF" };
    let (annotations, size) = (format!("{kind} Annotations"), (30 / width).to_string());
    let fields = [
        (16, ["Fp1.", "Breath", "O2", "Status", &annotations]),
        (80, ["AgCl", "", "", "", ""]),
        (8, ["uV", "", "mV", "", ""]),
        (8, ["-50", "0", "10", "0", "-1"]),
        (8, ["50", "1", "-10", "1", "1"]),
        (8, ["-100", "0", "0", "0", "-32768"]),
        (8, ["100", "1", "2000", "1", "32767"]),
        (80, ["HP:0.1Hz", "", "", "", ""]),
        (8, ["2", "1", "2", "2", &size]),
        (32, [""; 5]),
    ];
    let mut bytes = (if width == 2 { b"0       " } else { b"\xffBIOSEMI" }).to_vec();
    bytes.extend(
        format!(
            "{:80}{:80}02.03.0410.20.301536    {kind}+D{:39}3       0.5     5   ",
            "P1 F X X", "Startdate X", ""
        )
        .bytes(),
    );
    for (width, cells) in fields {
        bytes.extend(cells.iter().flat_map(|cell| format!("{cell:width$}").into_bytes()));
    }
    for (k, events) in
        (0..).zip(["+1\x14\x14", "+1.5\x14\x14\0+1.25\x150.3\x14BAD_cough\x14", "+11\x14\x14"])
    {
        let samples: [i32; 7] = [-100 + k, 3 * k, 1, 500 * k, 2000, 0, 77 + k];
        bytes
            .extend(samples.iter().flat_map(|sample| sample.to_le_bytes().into_iter().take(width)));
        bytes.extend(format!("{events:\0<30}").bytes());
    }
    bytes
}

#[test]
fn a_recording_gives_physical_values_gaps_and_a_note_on_other_rates() {
    for width in [2, 3] {
        let Loaded { table, notes, bad_spans, .. } = read(&recording(width)).unwrap();
        assert_eq!(table.names(), ["Fp1.", "O2"]);
        assert_eq!(
            numbers(&table),
            [[-50.0, 0.0, -49.5, 1.5, -49.0, 3.0], [10.0, -10.0, 5.0, -10.0, 0.0, -10.0]]
        );
        assert_eq!((table.rate(), table.unit(1), table.position(5)), (Some(4.0), "mV", 41.0));
        assert_eq!(
            Selection::default().apply(&table).unwrap().segments(&table, None).unwrap(),
            [4, 2]
        );
        assert_eq!(bad_spans[0].rows(&table).unwrap(), 1..3);
        assert!(notes[0].contains("[\"Breath\"] at 2 Hz"), "{notes:?}");
        let at = |rate| ReadOptions::default().rate(rate).read_bytes(&recording(width));
        assert_eq!(at(2.0).unwrap().table.names(), ["Breath"]);
        assert!(matches!(at(3.0), Err(IoError::OtherRate(_))));
    }
}

#[test]
fn an_unchanged_recording_is_written_back_byte_for_byte() {
    for (width, format) in [(2, TableFormat::Edf), (3, TableFormat::Bdf)] {
        let loaded = read(&recording(width)).unwrap();
        assert_eq!(written(format, &loaded.table, &loaded), recording(width));
    }
    let narrow = read(&recording(2)).unwrap();
    let wide = read(&written(TableFormat::Bdf, &narrow.table, &narrow)).unwrap();
    assert_eq!((&wide.table, &wide.bad_spans), (&narrow.table, &narrow.bad_spans));
    let refusal = TableFormat::Edf.write_like(&wide.table, &wide, &mut Vec::new());
    assert!(refusal.unwrap_err().to_string().contains("write BDF"));
}

#[test]
fn writing_never_clips_at_any_scale() {
    let source = read(&recording(2)).unwrap();
    for (scale, shift) in [(1e-15, 0.0), (1.0, 0.0), (123_456.7, 0.0), (1e12, 0.0), (0.3, 4000.0)] {
        let values = [0.0, -1.234_567, 0.3, 7.654_321, 2.0, 1.0].map(|value| value * scale + shift);
        let columns = vec![("O2".into(), Column::Numbers(values.into()))];
        let table = source.table.derive(&[0, 1, 2, 3, 4, 5], columns).unwrap();
        for (format, bound) in
            [(TableFormat::Edf, 2e-4), (TableFormat::Bdf, 1e-6), (TableFormat::Wav, 1e-3)]
        {
            let back = read(&written(format, &table, &source)).unwrap().table;
            assert_eq!(back.rate(), Some(4.0));
            assert!(format == TableFormat::Wav || back.unit(0) == "mV");
            assert!(shift > 0.0 || numbers(&back)[0][0] == 0.0);
            for (found, want) in numbers(&back)[0].iter().zip(values) {
                assert!((found - want).abs() < bound * scale, "{format:?}: {found} for {want}");
            }
        }
    }
}

#[test]
fn a_table_becomes_a_recording_of_its_own_length_where_records_can_hold_that() {
    for (rows, rate, want) in
        [(1001, 250.0, 1001), (997, 100.0, 997), (997, 256.0, 1024), (30, 0.1, 30)]
    {
        let table = Table::row_major((0..rows).map(|i| i as f64).collect(), rows, 1).unwrap();
        assert!(matches!(TableFormat::Edf.write(&table, &mut Vec::new()), Err(IoError::NoRate)));
        let mut bytes = Vec::new();
        let notes = TableFormat::Edf.write(&table.with_rate(rate).unwrap(), &mut bytes).unwrap();
        let back = read(&bytes).unwrap().table;
        assert_eq!((back.rows(), notes.len()), (want, usize::from(want > rows)));
        assert!((back.rate().unwrap() - rate).abs() < 1e-9);
    }
}

#[test]
fn a_header_that_claims_too_much_is_refused() {
    for (at, claim) in [(236, "99999999"), (252, "9999"), (256 + 5 * 216, "99999999")] {
        let mut bytes = recording(2);
        bytes[at..at + claim.len()].copy_from_slice(claim.as_bytes());
        assert!(read(&bytes).unwrap_err().to_string().contains("cut short"));
    }
    assert!(read(&audio(16)[..46]).unwrap_err().to_string().contains("cut short"));
    assert_eq!(
        numbers(&read(b"0       1.5\n2       3.5\n").unwrap().table),
        [[0.0, 2.0], [1.5, 3.5]]
    );
}

/// Two frames of stereo: half of full scale and silence, then the most negative value and a quarter.
fn audio(bits: u16) -> Vec<u8> {
    let spec = hound::WavSpec {
        channels: 2,
        sample_rate: 8000,
        bits_per_sample: bits,
        sample_format: hound::SampleFormat::Int,
    };
    let mut bytes = Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut bytes, spec).unwrap();
    [2, 0, -4, 1].iter().for_each(|quarters| writer.write_sample(quarters << (bits - 3)).unwrap());
    writer.finalize().unwrap();
    bytes.into_inner()
}

#[test]
fn audio_of_any_depth_is_in_units_of_full_scale() {
    let mut doubles = audio(16)[..36].to_vec();
    (doubles[20], doubles[32], doubles[34]) = (3, 16, 64);
    doubles.extend(b"LIST\x03\0\0\0odd\0data\x20\0\0\0");
    doubles.extend([0.5f64, 0.0, -1.0, 0.25].iter().flat_map(|sample| sample.to_le_bytes()));
    for bytes in [8, 16, 24, 32].map(audio).into_iter().chain([doubles]) {
        let table = read(&bytes).unwrap().table;
        assert_eq!(
            (numbers(&table), table.rate()),
            (vec![vec![0.5, -1.0], vec![0.0, 0.25]], Some(8000.0))
        );
    }
}

#[test]
fn a_workbook_reads_as_its_clean_table_and_names_a_bad_row() {
    let mut book = Workbook::new();
    book.add_worksheet();
    for (name, last) in [("March", None), ("April", Some("oops"))] {
        let sheet = book.add_worksheet().set_name(name).unwrap();
        sheet.write(0, 1, "Readings, \"final\"").unwrap();
        sheet.write_row(2, 1, ["day", "é\nb", "", "c"]).unwrap();
        for row in 3..7 {
            let day = ExcelDateTime::from_ymd(2024, 3, row as u8).unwrap();
            sheet
                .write_with_format(row, 1, day, &Format::new().set_num_format("dd/mm/yyyy"))
                .unwrap();
            sheet.write(row, 2, 1.234).unwrap().write(row, 4, row).unwrap();
        }
        last.inspect(|text| drop(sheet.write(6, 4, *text)));
    }
    let bytes = book.save_to_buffer().unwrap();
    let Loaded { table, notes, .. } = read(&bytes).unwrap();
    assert_eq!(table.names(), ["day", "é b", "c"]);
    assert_eq!(numbers(&table), [[1.234; 4], [3.0, 4.0, 5.0, 6.0]]);
    assert!(table.text(0).unwrap()[0] == "2024-03-03" && notes.concat().contains("\"March\" of"));
    let sheet = |name| ReadOptions::default().sheet(name).read_bytes(&bytes);
    let fault = Selection::default().apply(&sheet("April").unwrap().table).unwrap_err();
    assert!(matches!(fault, PrepareError::BadCell { place: Place::Line(7), .. }));
    assert!(matches!(sheet("May"), Err(IoError::Sheet { .. })));
    assert!(matches!(read(&bytes[..bytes.len() / 2]), Err(IoError::Workbook(_))));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn a_workbook_gives_its_numbers_exactly_from_any_corner_and_no_others_when_damaged(
        rows in prop::collection::vec([-1e12..1e12, -1e-9..1e-9, 0.0..1e3], 1..20),
        (top, left) in (0..50u32, 0..50u16),
        (place, junk) in any::<(prop::sample::Index, u8)>(),
    ) {
        let mut book = Workbook::new();
        // The time of saving would change the bytes from run to run.
        let day = ExcelDateTime::from_ymd(2024, 3, 1).unwrap();
        book.set_properties(&DocProperties::new().set_creation_datetime(&day));
        let sheet = book.add_worksheet().write_row(top, left, ["a", "b", "c"]).unwrap();
        sheet.write_row_matrix(top + 1, left, rows.clone()).unwrap();
        let mut bytes = book.save_to_buffer().unwrap();
        let columns: Vec<Vec<f64>> = (0..3).map(|j| rows.iter().map(|row| row[j]).collect()).collect();
        prop_assert_eq!(&numbers(&read(&bytes).unwrap().table), &columns);
        *place.get_mut(&mut bytes) = junk;
        prop_assert!(read(&bytes).ok().is_none_or(|loaded| numbers(&loaded.table) == columns));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn a_damaged_recording_is_no_larger_than_its_file_and_writes_without_a_panic(
        kind in 0..3usize,
        faults in prop::collection::vec(
            (any::<prop::sample::Index>(), prop::sample::select(&["0", "-1", "9", "1e99", "99999999", " ", "\0", "\u{ff}", "1e-300", "inf", "\x14"][..])),
            1..4,
        ),
        lost in prop::sample::select(&[0, 0, 0, 1, 30, 200, 1500][..]),
    ) {
        let mut bytes = if kind == 0 { audio(24) } else { recording(kind + 1) };
        for (place, junk) in faults {
            let at = place.index(bytes.len()) / 4 * 4;
            bytes[at..].iter_mut().zip(junk.bytes()).for_each(|(byte, junk)| *byte = junk);
        }
        bytes.truncate(bytes.len().saturating_sub(lost));
        if let Ok(loaded) = read(&bytes) {
            prop_assert!(numbers(&loaded.table).concat().len() <= bytes.len());
            for format in [TableFormat::Edf, TableFormat::Bdf, TableFormat::Wav] {
                let mut out = Vec::new();
                if format.write_like(&loaded.table, &loaded, &mut out).is_ok() {
                    let header = 256 * (1 + loaded.table.names().len());
                    prop_assert!(out.len() <= header + 6 * bytes.len());
                }
            }
        }
    }
}
