//! Parquet and gzip.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use flate2::write::GzEncoder;
use parquet::basic::Compression;
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use treewise_io::{Column, IoError, Loaded, ReadOptions, Table, TableFormat};

const MESSY: &str = "id,code,size,count,shop\n\
    9007199254740993,007,1.5,3,north\n\
    ,,,,\n\
    9007199254740992,12,,-4,\n\
    3,13,2.0,,\"a,b\"\n";

fn read(bytes: &[u8]) -> Result<Loaded, IoError> {
    ReadOptions::default().read_bytes(bytes)
}

fn written(format: TableFormat, table: &Table) -> Vec<u8> {
    let mut bytes = Vec::new();
    assert!(format.write(table, &mut bytes).unwrap().is_empty());
    bytes
}

fn as_csv(table: &Table) -> String {
    String::from_utf8(written(TableFormat::Csv, table)).unwrap()
}

fn packed(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Writes a column whose second row of three is null.
fn put<T: DataType>(group: &mut SerializedRowGroupWriter<'_, Vec<u8>>, values: [T::T; 2]) {
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(&values, Some(&[1, 0, 1]), Some(&[0; 3])).unwrap();
    column.close().unwrap();
}

/// A file of many types, from the library's own writer.
fn typed_file(compression: Compression) -> Vec<u8> {
    let schema = "message rows {
        optional boolean open; optional int32 day (DATE); optional int32 big (INTEGER(32, false));
        optional int64 at (TIMESTAMP(MICROS, false)); optional int32 clock (TIME(MILLIS, false));
        optional fixed_len_byte_array(2) price (DECIMAL(4, 2)); optional float ratio;
        optional binary land (STRING); repeated int32 list; optional int64 __index_level_0__;
    }";
    let (schema, options) = (
        Arc::new(parse_message_type(schema).unwrap()),
        Arc::new(WriterProperties::builder().set_compression(compression).build()),
    );
    let mut file = SerializedFileWriter::new(Vec::new(), schema, options).unwrap();
    let mut group = file.next_row_group().unwrap();
    put::<BoolType>(&mut group, [true, false]);
    put::<Int32Type>(&mut group, [19_782, -1]);
    put::<Int32Type>(&mut group, [-1, 7]);
    put::<Int64Type>(&mut group, [1_000_000_000_250_000, 0]);
    put::<Int32Type>(&mut group, [34_200_000, 1]);
    put::<FixedLenByteArrayType>(&mut group, [vec![0x07, 0xcf].into(), vec![0xff, 0xe2].into()]);
    put::<FloatType>(&mut group, [0.25, -3.0]);
    put::<ByteArrayType>(&mut group, ["NA".into(), "".into()]);
    put::<Int32Type>(&mut group, [1, 2]);
    put::<Int64Type>(&mut group, [4, 9]);
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn parquet_s_types_become_numbers_and_iso_text() {
    let want = "open,day,big,at,clock,price,ratio,land\n\
        true,2024-02-29,4294967295,2001-09-09 01:46:40.250,09:30:00,19.99,0.25,NA\n\
        ,,,,,,,\n\
        false,1969-12-31,7,1970-01-01 00:00:00,00:00:00.001,-0.3,-3.0,\n";
    let gzip = Compression::GZIP(Default::default());
    for codec in [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::LZ4_RAW, gzip] {
        let Loaded { table, notes, .. } = read(&typed_file(codec)).unwrap();
        assert_eq!(as_csv(&table), want);
        assert!(notes.len() == 1 && notes[0].contains("\"list\""), "{notes:?}");
        let land = Column::Categories(vec![Some("NA".into()), None, Some(String::new())]);
        assert_eq!(table.cells_in(7, &[0, 1, 2]), Some(land));
    }
}

#[test]
fn zstd_pages_of_both_versions_are_read() {
    for name in ["zstd-1", "zstd-2"] {
        let path = format!("{}/tests/files/{name}.parquet", env!("CARGO_MANIFEST_DIR"));
        let table = ReadOptions::default().read(path).unwrap().table;
        let halves = (0..300).map(|row| (row % 7 > 0).then_some(f64::from(row) / 2.0));
        assert!(table.numbers(0).unwrap().map(|x| (!x.is_nan()).then_some(x)).eq(halves));
        assert!(table.text(1).unwrap().iter().eq(["a", "b", "c"].iter().cycle().take(300)));
    }
}

#[test]
fn what_is_written_reads_back_as_it_was() {
    let table = read(MESSY.as_bytes()).unwrap().table;
    for name in ["a.parquet", "a.csv.gz", "a.TSV.GZ"] {
        let bytes = written(TableFormat::of(Path::new(name)).unwrap(), &table);
        assert_eq!(as_csv(&read(&bytes).unwrap().table), MESSY, "{name}");
    }
    assert!(matches!(TableFormat::of(Path::new("a.gz")), Err(IoError::Extension(_))));

    // More rows than one group holds.
    let long = Table::column_major((0..600_000).map(f64::from).collect(), 300_000, 2).unwrap();
    assert!(read(&written(TableFormat::Parquet, &long)).unwrap().table == long);
}

#[test]
fn gzipped_text_is_read_whole_and_in_pieces() {
    let rows: String =
        (0..300_000).map(|row| format!("{row};{},5;w{}\n", row % 9, row % 4)).collect();
    // Two members, as `cat` makes of two files.
    let bytes = [packed(b"a;b;c\n"), packed(rows.as_bytes())].concat();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&bytes).unwrap();
    let options = ReadOptions::default().separator(';');
    let plain = options.read_bytes(format!("a;b;c\n{rows}").as_bytes()).unwrap().table;
    assert!(options.read(file.path()).unwrap().table == plain);
    let pieces = options.read_in_pieces(file.path()).unwrap();
    let sizes = Vec::from_iter(pieces.map(|piece| piece.unwrap().table.rows()));
    assert!(sizes.len() > 1 && sizes.iter().sum::<usize>() == 300_000);
}

#[test]
fn any_format_can_be_gzipped_once() {
    let table = Table::row_major(vec![1.0, 2.0, 3.0, 4.0], 2, 2).unwrap();
    let once = packed(&written(TableFormat::Npy, &table));
    assert_eq!(as_csv(&read(&once).unwrap().table), as_csv(&table));
    assert!(read(&packed(&once)).unwrap_err().to_string().contains("twice"));
    let refusal = ReadOptions::default().separator(';').read_bytes(&once);
    assert!(matches!(refusal, Err(IoError::NoSuchOption("separator"))));
}

#[test]
fn a_cut_file_is_refused_and_a_damaged_one_never_panics() {
    let parquet = typed_file(Compression::SNAPPY);
    for (file, name) in [(packed(MESSY.as_bytes()), "gzip"), (parquet.clone(), "Parquet")] {
        for length in 6..file.len() {
            let message = read(&file[..length]).unwrap_err().to_string();
            assert!(message.contains(name), "{length}: {message}");
        }
    }
    for at in 0..parquet.len() {
        let mut damaged = parquet.clone();
        damaged[at] ^= 0x55;
        assert!(read(&damaged).map_or(true, |loaded| loaded.table.rows() <= 3), "{at}");
    }
}
