//! Files as people save them give the clean file's table, or an error that names the cause.

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use treewise_io::{
    Column, DecimalMark, IoError, Loaded, ReadOptions, Table, TableFormat, write_file,
};
use treewise_prepare::{Place, PrepareError, Selection};

const CLEAN: &str = "a,b,c\n1.5,-2,3e-3\n4,5.25,6\n7,8,-9.75\n";
const VALUES: [[f64; 3]; 3] = [[1.5, 4.0, 7.0], [-2.0, 5.25, 8.0], [3e-3, 6.0, -9.75]];

fn read(text: &str) -> Result<Loaded, IoError> {
    ReadOptions::default().read_bytes(text.as_bytes())
}

fn read_file(bytes: &[u8]) -> Result<Loaded, IoError> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    ReadOptions::default().read(file.path())
}

fn numbers(table: &Table) -> Vec<Vec<f64>> {
    (0..table.names().len()).filter_map(|j| Some(table.numbers(j)?.collect())).collect()
}

fn npy(kind: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{kind}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

#[test]
fn every_dialect_gives_the_clean_table() {
    let dialects = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN.replace(',', "   ").replace('.', ","),
        CLEAN.replace(',', " \t "),
        CLEAN.replace(',', ", "),
        CLEAN.replace(',', "|"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n,,\n"),
        CLEAN.replace("c\n", "c\nmV,mV,mV\n"),
        format!(
            "\"{}\"",
            CLEAN.trim().replace(',', "\",\"").replace('\n', "\"\n\"").replace('.', ",")
        ),
        format!("\u{feff}{CLEAN}"),
        format!("Run 7, day 2\n\n{CLEAN}"),
        format!("Export,,\n{CLEAN}"),
        format!("# {CLEAN}"),
        format!("# made by hand\n# {}", CLEAN.replace(',', " ")),
    ];
    for text in dialects {
        let table = read(&text).unwrap_or_else(|error| panic!("{text:?}: {error}")).table;
        assert_eq!(table.names(), ["a", "b", "c"], "{text:?}");
        assert_eq!(numbers(&table), VALUES, "{text:?}");
    }
}

#[test]
fn headers_may_be_absent_or_numbers() {
    let body = &CLEAN[6..];
    assert_eq!(read(body).unwrap().table.names(), ["1", "2", "3"]);
    assert_eq!(numbers(&read(body).unwrap().table), VALUES);
    assert_eq!(numbers(&read(&format!("0,1,2\n{body}")).unwrap().table), VALUES);
    let wavelengths =
        ReadOptions::default().header(true).read_bytes(format!("400,410,420\n{body}").as_bytes());
    assert_eq!(wavelengths.unwrap().table.names(), ["400", "410", "420"]);
    assert_eq!(read("x,x\n1,2\n3,4\n").unwrap().table.names(), ["x", "x_2"]);
}

#[test]
fn dates_and_words_are_text() {
    let table = read("when,who,x\n2020-01-01 10:00,Ann Lee,1.5\n2020-01-02 10:00,Bo Li,NA\n")
        .unwrap()
        .table;
    assert_eq!(table.text(0).unwrap()[1], "2020-01-02 10:00");
    assert!(table.text(1).is_some() && numbers(&table)[0][1].is_nan());
}

#[test]
fn a_row_of_totals_is_no_sample_and_a_spreadsheets_error_is_no_comment() {
    let loaded = read("day,a\nMon,1\nTue,2\nTotal,3\n").unwrap();
    assert_eq!((numbers(&loaded.table), loaded.notes.len()), (vec![vec![1.0, 2.0]], 1));
    assert_eq!(read("part,a\nx,1\ntotal,1\nx,2\ntotal,2\n").unwrap().table.rows(), 4);
    let table = read("a,b\n#DIV/0!,1\n2,3\n4,5\n").unwrap().table;
    let fault = Selection::default().apply(&table).unwrap_err();
    assert!(matches!(fault, PrepareError::BadCell { place: Place::Line(2), .. }));
}

#[test]
fn faults_name_their_line() {
    for (text, line) in [
        (CLEAN.replace("5.25", "5.2S").replace("4,", "\n\n4,"), 5),
        (CLEAN[6..].replace("-2", "x"), 1),
    ] {
        let fault = Selection::default().apply(&read(&text).unwrap().table).unwrap_err();
        assert!(
            matches!(fault, PrepareError::BadCell { place, .. } if place == Place::Line(line)),
            "{fault}"
        );
    }
    assert!(matches!(
        read(&format!("{CLEAN}1,2")),
        Err(IoError::Ragged { line: 5, cells: 2, expected: 3 })
    ));
    assert!(matches!(read(&format!("{CLEAN}1,2,\"3\n4,5,6\n")), Err(IoError::OpenQuote(5))));
    assert!(matches!(read("a,b\n"), Err(IoError::NoRows)));
    assert!(matches!(read(""), Err(IoError::NoRows)));
}

#[test]
fn what_is_ambiguous_needs_an_option() {
    let text = b"a\tb\n1,234\t5\n7\t2,500\n";
    assert!(matches!(ReadOptions::default().read_bytes(text), Err(IoError::AmbiguousComma(_))));
    let grouped = ReadOptions::default().decimal_mark(DecimalMark::Point).read_bytes(text).unwrap();
    assert_eq!(numbers(&grouped.table)[0], [1234.0, 7.0]);

    let latin = b"temp\xe9rature,b\n1,2\n";
    assert!(matches!(ReadOptions::default().read_bytes(latin), Err(IoError::Encoding(_))));
    assert_eq!(
        ReadOptions::default().encoding("latin1").read_bytes(latin).unwrap().table.names()[0],
        "température"
    );
}

#[test]
fn arrays_are_read_in_either_order_and_any_number_type() {
    let big_endian: Vec<u8> = [1i16, -2, 3, 4, 5, 6].iter().flat_map(|v| v.to_be_bytes()).collect();
    let table = |bytes: Vec<u8>| numbers(&read_file(&bytes).unwrap().table);
    assert_eq!(
        table(npy(">i2", "False", "(3, 2)", &big_endian)),
        [[1.0, 3.0, 5.0], [-2.0, 4.0, 6.0]]
    );
    assert_eq!(
        table(npy(">i2", "True", "(3, 2)", &big_endian)),
        [[1.0, -2.0, 3.0], [4.0, 5.0, 6.0]]
    );
    assert_eq!(table(npy("<f2", "False", "(1,)", &[0x00, 0x3e])), [[1.5]]);
    for (kind, shape) in [
        ("<f8", "(999999999, 9)"),
        ("<f8", "(99999999999, 99999999999)"),
        ("<c8", "(1,)"),
        ("|u1", "(2, 2, 2)"),
    ] {
        assert!(matches!(read_file(&npy(kind, "False", shape, &big_endian)), Err(IoError::Npy(_))));
    }
}

#[test]
fn written_tables_read_back_exactly_and_formulas_stay_text() {
    let values = vec![0.1 + 0.2, -1e-300, 7.0];
    let columns = ["=1+1", "b"].map(|name| (name.to_owned(), Column::Numbers(values.clone())));
    let table = Table::from_columns(columns.into()).unwrap();
    for format in [TableFormat::Csv, TableFormat::Tsv, TableFormat::Npy] {
        let mut bytes = Vec::new();
        format.write(&table, &mut bytes).unwrap();
        let back = read_file(&bytes).unwrap().table;
        assert_eq!(numbers(&back), numbers(&table));
        assert!(
            format == TableFormat::Npy
                || (bytes.starts_with(b"'=1+1") && back.names() == table.names())
        );
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    write_file(&path, |out| out.write_all(b"old")).unwrap();
    assert!(
        write_file(&path, |out| out
            .write_all(b"new")
            .and(Err::<(), _>(std::io::Error::other("full"))))
        .is_err()
    );
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn any_text_gives_a_table_or_a_message(text in "[0-9a#%é,;. \t\n\"'-]{0,60}", header: Option<bool>) {
        let options = header.map_or_else(ReadOptions::default, |header| ReadOptions::default().header(header));
        match options.read_bytes(text.as_bytes()) {
            Ok(loaded) => prop_assert!(numbers(&loaded.table).iter().all(|column| column.len() == loaded.table.rows())),
            Err(error) => prop_assert!(!error.to_string().is_empty()),
        }
    }

    #[test]
    fn a_damaged_array_is_no_larger_than_its_file(at in 0..100usize, byte: u8) {
        let mut bytes = npy("<f4", "False", "(4, 3)", &[0; 48]);
        bytes[at] = byte;
        prop_assert!(read_file(&bytes).map_or(0, |loaded| loaded.table.rows()) <= bytes.len());
    }
}
