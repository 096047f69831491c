//! Values keep their identity from a file, through a design, and back into a file.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use treewise_io::{Column, DecimalMark, IoError, Loaded, ReadOptions, Table, TableFormat};
use treewise_prepare::internal::{Numeral, Style};
use treewise_prepare::{
    Change, Classes, Design, Difference, Gaps, Note, Part, Place, PrepareError, Roles, Selection,
};

fn load(text: &str) -> Result<Loaded, IoError> {
    ReadOptions::default().read_bytes(text.as_bytes())
}

#[track_caller]
fn read(text: &str) -> Table {
    load(text).unwrap().table
}

#[track_caller]
fn column(table: &Table, name: &str) -> Vec<f64> {
    table.numbers(table.find(name).unwrap()).unwrap().collect()
}

fn csv(table: &Table) -> String {
    let mut bytes = Vec::new();
    TableFormat::Csv.write(table, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// A table whose column `x` holds these `cells`, beside a target `y`.
fn with_x(cells: &[&str]) -> String {
    let rows = cells.iter().enumerate().map(|(row, cell)| format!("\"{cell}\",{row}\n"));
    format!("x,y\n{}", rows.collect::<String>())
}

fn categories_of(table: &Table) -> Design {
    Roles::default().targets(["y"]).categorical(["x"]).learn(table).unwrap().0
}

/// The first input that `design` takes from `table`.
fn first_input(design: &Design, table: &Table) -> Result<Vec<f64>, PrepareError> {
    let rows = design.encode(table, Part::Inputs, Gaps::default())?;
    Ok(rows.inputs().column(0).collect())
}

fn frame(x: Column, rows: usize) -> Table {
    let y = Column::Numbers((0..rows).map(|row| row as f64).collect());
    Table::from_columns(vec![("x".into(), x), ("y".into(), y)]).unwrap()
}

const AWKWARD: &str = "stamp,zip,version,share,price,seconds,sign,x\n\
    1700000000123456789,00501,1.10,37%,\"$1,200.50\",1700000000.123456789,+ve,1e-05\n\
    1700000000123456790,10001,1.1,5.5%,$33,1700000000.123456790,-,NA\n\
    1700000000123456791,02134,2,0%,-$4,1700000001.5,+44 20 7946,+3\n";

#[test]
fn columns_that_no_model_uses_are_written_back_as_they_were_read() {
    let table = read(AWKWARD);
    assert_eq!(csv(&table), AWKWARD);
    assert_eq!((0..8).filter(|&j| table.numbers(j).is_some()).count(), 7);
    let lines: Vec<&str> = AWKWARD.split_inclusive('\n').collect();
    let cut = table.without_rows(std::slice::from_ref(&(1..2))).unwrap();
    assert_eq!(csv(&cut), [lines[0], lines[1], lines[3]].concat());
    let carried = (0..8).map(|j| (table.names()[j].clone(), table.cells_in(j, &[2, 0]).unwrap()));
    let derived = table.derive(&[2, 0], carried.collect()).unwrap();
    assert_eq!(csv(&derived), [lines[0], lines[3], lines[1]].concat());
    let changes = Difference::new(Change::Plain, ["share"]).apply(&table).unwrap();
    let want = [lines[0], &lines[2].replace("5.5%", "-31.5"), &lines[3].replace("0%", "-5.5")];
    assert_eq!(csv(&changes), want.concat());
    // Output has decimal points throughout, so that it reads back.
    assert_eq!(csv(&read("a;b\n1,50;007\n1.234,5;8\n")), "a,b\n1.50,007\n\"1,234.5\",8\n");
    let spoiled = "a,b\n1,2\n1O,3\n4,5\n";
    assert_eq!(csv(&read(spoiled)), spoiled);
}

#[test]
fn an_arrays_long_integers_keep_their_digits_or_get_a_note() {
    let stamp = 1_700_000_000_123_456_789_i64;
    for (is_fortran, values) in
        [("False", [stamp, 1, stamp + 1, 2]), ("True", [stamp, stamp + 1, 1, 2])]
    {
        let header =
            format!("{{'descr': '<i8', 'fortran_order': {is_fortran}, 'shape': (2, 2), }}\n");
        let mut array =
            [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
        array.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        let table = ReadOptions::default().read_bytes(&array).unwrap().table;
        assert_eq!(csv(&table), format!("1,2\n{stamp},1\n{},2\n", stamp + 1));
        let notes = TableFormat::Npy.write(&table, &mut Vec::new()).unwrap();
        assert!(notes[0].contains("numbers in \"1\";"), "{notes:?}");
    }
}

#[test]
fn categories_keep_their_spelling() {
    for levels in [["1.1", "1.10"], ["9007199254740992", "9007199254740993"], ["007", "7"]] {
        let table = read(&with_x(&[levels[0], levels[1], levels[0]]));
        let design = categories_of(&table);
        assert_eq!(design.input_names(), [format!("x={}", levels[1])]);
        assert_eq!(first_input(&design, &table).unwrap(), [0.0, 1.0, 0.0]);
        assert_eq!(
            Selection::default().apply(&table).unwrap().segments(&table, Some("x")).unwrap(),
            [1; 3]
        );
    }
    let design = categories_of(&read(&with_x(&["1.1", "9007199254740992"])));
    for unseen in ["1.10", "9007199254740993"] {
        let found = first_input(&design, &read(&with_x(&[unseen])));
        assert!(matches!(found, Err(PrepareError::Unseen { .. })), "{unseen}");
    }
}

#[test]
fn a_code_or_a_boolean_matches_however_a_program_writes_it() {
    let spellings = [
        ["0", "1"],
        ["0.0", "1.0"],
        ["0.000e+00", "1.000e+00"],
        ["False", "True"],
        ["FALSE", "TRUE"],
        ["false", "true"],
    ];
    let mut tables: Vec<Table> = spellings.iter().map(|cells| read(&with_x(cells))).collect();
    tables.push(frame(Column::Numbers(vec![0.0, 1.0]), 2));
    tables.push(frame(Column::Categories(vec![Some("False".into()), Some("True".into())]), 2));
    for fitted in &tables {
        let by_default = Roles::default().targets(["y"]).learn(fitted).unwrap().0;
        for (design, table) in [categories_of(fitted), by_default]
            .iter()
            .flat_map(|design| tables.iter().map(move |table| (design, table)))
        {
            assert_eq!(first_input(design, table).unwrap(), [0.0, 1.0]);
        }
    }
    assert_eq!(categories_of(&tables[1]), categories_of(&tables[6]));
}

#[test]
fn only_the_nulls_of_a_typed_frame_are_gaps() {
    let cells = [Some("NA"), Some("EU"), None].map(|cell| cell.map(String::from));
    let table = frame(Column::Categories(cells.into()), 3);
    let (design, _) = Roles::default().targets(["y"]).learn(&table).unwrap();
    assert_eq!(design.input_names(), ["x=NA"]);
    let rows = design.encode(&table, Part::Inputs, Gaps::default().dropping(true)).unwrap();
    assert_eq!(rows.table_rows(), [0, 1]);
    assert_eq!(first_input(&design, &read(&with_x(&["EU", "NA"]))).unwrap(), [0.0, 1.0]);
}

#[test]
fn classes_are_written_as_they_were_read_and_read_again() {
    for classes in
        [["+ve", "-ve"], ["1.1", "1.10"], ["=1+1", "@SUM(A1)"], ["#1", "b"], ["01", "02"]]
    {
        let roles = Roles::default().targets(["x"]).classes(Classes::Any);
        let (design, _) =
            roles.learn(&read(&with_x(&[classes[0], classes[1], classes[1]]))).unwrap();
        assert_eq!(design.classes(), classes);
        let text = csv(&frame(design.decode(0, vec![0.0, 1.0, 1.0, 1.0]), 4));
        assert!(!text.contains("\n=") && !text.contains("\n@"), "{text}");
        let rows = design.encode(&read(&text), Part::Targets, Gaps::default()).unwrap();
        assert!(rows.targets().column(0).eq([0.0, 1.0, 1.0, 1.0]), "{text}");
    }
}

#[test]
fn signs_units_and_marks_between_thousands_leave_numbers() {
    for cells in [
        ["1234.5%", "-2%", "30 %"],
        ["$1,234.50", "-$2", "$30"],
        ["$1,234.50", "($2.00)", "30"],
        ["1,234.5", "(2)", "30"],
        ["1.234,50 €", "-2,00 €", "30 €"],
        ["R$ 1.234,5", "R$ -2", "R$ 30"],
        ["CHF 1'234.50", "CHF -2", "CHF 30"],
        ["1 234,5", "\u{2212}2", "30"],
        ["1234.5kg", "-2 kg", "30kg"],
        ["1234.5 °C", "-2 °C", "30 °C"],
        ["1234.5 widgets", "-2 widgets", "30 widgets"],
    ] {
        let text = format!("Prices\n\n{}", with_x(&cells));
        assert_eq!(column(&read(&text), "x"), [1234.5, -2.0, 30.0], "{cells:?}");
    }
    assert_eq!(column(&read(&with_x(&["12,34,567", "1.5"])), "x"), [1_234_567.0, 1.5]);
    assert_eq!(column(&read(&with_x(&["$1,200", "$950"])), "x"), [1200.0, 950.0]);
    assert_eq!(read(&with_x(&["5 mV", "6 mV"])).unit(0), "mV");
    assert_eq!(read("a,b\n[uV],mV\n1,2\n3,4\n").unit(0), "uV");
    for labels in
        [["3A", "4A"], ["1st", "2nd"], ["9 AM", "10 AM"], ["3 May", "4 May"], ["(1)", "(2)"]]
    {
        assert!(read(&with_x(&labels)).text(0).is_some(), "{labels:?}");
    }
    let mixed = load(&with_x(&["5 kg", "500 g", "2 kg", "70 g"])).unwrap();
    assert!(mixed.table.text(0).is_some() && mixed.notes[0].contains("one unit"));
    for cells in [["1%", "2%", "3%", "0.04"], ["$1", "$2", "$3", "€4"], ["1", "2", "3", "4 V"]] {
        let fault = Selection::default().apply(&read(&with_x(&cells))).unwrap_err();
        assert!(matches!(fault, PrepareError::BadCell { place: Place::Line(5), .. }), "{cells:?}");
    }
}

#[test]
fn a_point_that_could_group_thousands_needs_an_option() {
    let late = |cell: &str| {
        format!("x\ty\n{}{}", "650\t1\n".repeat(2000), format!("{cell}\t1\n").repeat(3))
    };
    for text in [
        "x;y\n1.735;1\n2.100;2\n".into(),
        with_x(&["1.735", "650", "2.100", "1.004"]),
        late("1.735"),
        late("1,735"),
    ] {
        let message = load(&text).unwrap_err().to_string();
        assert!(message.contains("735\" could mark decimals or thousands"), "{message}");
        let grouping = if text.contains("1,735") { DecimalMark::Point } else { DecimalMark::Comma };
        let stated = ReadOptions::default().decimal_mark(grouping).read_bytes(text.as_bytes());
        assert!(column(&stated.unwrap().table, "x").contains(&1735.0));
    }
    for text in ["x,y\n1.735,1\n2.100,2\n3.001,3\n", "x;y\n1.735;0.5\n2.100;2\n"] {
        assert_eq!(column(&read(text), "x")[0], 1.735);
    }
    assert_eq!(column(&read("x;y\n1.735;0,5\n650;2\n"), "x"), [1735.0, 650.0]);
}

#[test]
fn a_header_of_numbers_is_a_header_or_a_warning() {
    let spectra = |width: usize, scale: f64| -> String {
        let value = |k: usize| format!("{:.4}", scale * (1.5 + ((k * k) as f64).sin()));
        (0..30)
            .map(|row| {
                (0..width).map(|j| value(row * width + j)).collect::<Vec<_>>().join(",") + "\n"
            })
            .collect()
    };
    for (header, scale) in [
        ("400,410,420", 1.0),
        ("octane,900.5,902.5,904.5", 1.0),
        ("4000,3990,3975,3950,3940,3900,3890,3700", 1.0),
        ("2011,2012,2013,2014,2015,2016,2017,2018", 1500.0),
    ] {
        let names: Vec<&str> = header.split(',').collect();
        let Loaded { table, notes, .. } =
            load(&format!("{header}\n{}", spectra(names.len(), scale))).unwrap();
        assert_eq!((table.names().join(","), table.rows()), (header.into(), 30));
        assert!(notes[0].contains("as the header"));
        assert!(load(&spectra(names.len(), scale)).unwrap().notes.is_empty());
    }
    for (header, width, scale) in [("2019,2020,2021", 3, 1500.0), ("450,700", 2, 1.0)] {
        let doubted = load(&format!("{header}\n{}", spectra(width, scale))).unwrap();
        assert!(
            doubted.table.rows() == 31 && doubted.notes[0].contains("whether there is a header")
        );
    }
    assert!(load("1,2,3\n4,5,6\n7,8,9\n").unwrap().notes.is_empty());
}

#[test]
fn a_name_in_another_case_is_found_where_only_one_column_has_it() {
    let table = read("Age,x,X,Fp1.\n1,2,3,4\n5,6,7,9\n");
    assert_eq!(["age", "x", "X", "FP1"].map(|name| table.find(name).unwrap()), [0, 1, 2, 3]);
    assert!(read("ab,AB\n1,2\n").find("Ab").is_err());
    let (design, _) = Roles::default().targets(["X"]).learn(&table).unwrap();
    let without_target = read("AGE,x,fp1\n1,2,4\n");
    assert_eq!(first_input(&design, &without_target).unwrap(), [1.0]);
    let fault = design.encode(&without_target, Part::Targets, Gaps::default()).unwrap_err();
    assert!(matches!(fault, PrepareError::Unknown { .. }));
}

#[test]
fn a_row_of_empty_cells_changes_no_fit_breaks_a_sequence_and_keeps_its_place() {
    let text = "who,x,y\n,,\na,1,2\na,3,4\n,,\n,,\na,5,6\nb,7,8\n";
    let table = read(&format!("{text},,\n\n"));
    assert_eq!((column(&table, "x"), csv(&table)), (vec![1.0, 3.0, 5.0, 7.0], text.into()));
    let (design, _) = Roles::default().targets(["y"]).sequence("who").learn(&table).unwrap();
    let encode = |table: &Table, gaps| design.encode(table, Part::Targets, gaps).unwrap();
    assert_eq!(encode(&table, Gaps::default()).lengths(), [2, 1, 1]);
    assert_eq!("5".parse::<treewise_io::Span>().unwrap().rows(&table).unwrap(), 2..3);
    let changes = Difference::new(Change::Plain, ["x"]).apply(&table).unwrap();
    assert_eq!(column(&changes, "x"), [2.0, 2.0]);

    let output = |table: &Table, rows: &[usize]| {
        let columns = vec![("row".into(), Column::Numbers(vec![9.0; rows.len()]))];
        table.derive(rows, columns).unwrap()
    };
    let predicted = output(&table, &[0, 1, 2, 3]);
    assert_eq!(csv(&predicted), "row\n\"\"\n9.0\n9.0\n\"\"\n\"\"\n9.0\n9.0\n");
    assert_eq!(csv(&read(&csv(&predicted))), csv(&predicted));
    let mut array = Vec::new();
    TableFormat::Npy.write(&predicted, &mut array).unwrap();
    let array = ReadOptions::default().read_bytes(&array).unwrap().table;
    assert!(array.rows() == 7 && column(&array, "1")[4].is_nan());

    let steps = table.with_blank_rows_as_gaps().unwrap();
    let kept = encode(&steps, Gaps::default().keeping_inputs(true).keeping_targets(true));
    assert_eq!((kept.lengths(), kept.notes(), kept.is_blank(3)), (vec![6, 1], &[][..], true));
    let passed_over = encode(&steps, Gaps::default());
    assert_eq!((passed_over.lengths(), passed_over.notes()), (vec![2, 1, 1], &[][..]));
    assert_eq!(csv(&output(&steps, passed_over.table_rows())), csv(&predicted));

    assert_eq!(csv(&read("y\n1\n\n2\n3\n")), "y\n1\n\"\"\n2\n3\n");
    assert_eq!(csv(&read("x,y\n1,2\n\n3,4\n")), "x,y\n1,2\n3,4\n");
    assert_eq!(csv(&read("y\n1\n\n2\n\n3\n")), "y\n1\n2\n3\n");
}

#[test]
fn a_column_of_triggers_is_no_signal_unless_it_is_named() {
    let rows: String =
        (0..40).map(|k| format!("{},{},{}.5\n", k * k % 17, k / 10, k % 7)).collect();
    let table = read(&format!("a,Marker,event_rate\n{rows}"));
    let prepared = Selection::default().apply(&table).unwrap();
    assert_eq!(prepared.names(), ["a", "event_rate"]);
    assert_eq!(prepared.notes(), [Note::Events(vec!["Marker".into()])]);
    assert_eq!(Selection::default().columns(["marker"]).apply(&table).unwrap().names(), ["Marker"]);
    let (design, _) = Roles::default().targets(["a"]).learn(&table).unwrap();
    assert_eq!(design.input_columns(), ["Marker", "event_rate"]);
}

/// Work that is quadratic in the columns would take minutes here.
#[test]
fn a_very_wide_table_is_prepared_or_refused() {
    let line =
        |cell: fn(usize) -> String| (0..150_000).map(cell).collect::<Vec<_>>().join(",") + "\n";
    let rows =
        [line(|j| format!("C{j}")), line(|j| (j % 7).to_string()), line(|j| (j % 5).to_string())];
    let table = read(&rows.concat());
    let names: Vec<String> = table.names().iter().map(|name| name.to_lowercase()).collect();
    let (design, _) = Roles::default().targets(["c0"]).inputs(&names).learn(&table).unwrap();
    assert_eq!(
        design.encode(&table, Part::Weights, Gaps::default()).unwrap().inputs().columns(),
        149_999
    );
    assert_eq!(Selection::default().ignore(&names[1..]).apply(&table).unwrap().names(), ["C0"]);
    assert_eq!(
        csv(&Difference::new(Change::Plain, &names).apply(&table).unwrap()).lines().count(),
        2
    );

    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (1, 2000000), }\n";
    let array = [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        &vec![0; 2_000_000],
    ];
    assert!(matches!(ReadOptions::default().read_bytes(&array.concat()), Err(IoError::TooWide(_))));
}

/// `value` as some common program writes it.
fn written_by(program: usize, value: f64) -> String {
    let as_in_c = |text: String| match text.split_once('e') {
        Some((digits, exponent)) => format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap()),
        None => text,
    };
    match program {
        0 => format!("{value:?}"),
        1 => as_in_c(format!("{value:?}")),
        2 => format!("{value}"),
        3 => format!("{value:.6}"),
        4 => format!("{value:.0}"),
        5 => as_in_c(format!("{value:.18e}")),
        6 => as_in_c(format!("{value:.6e}")).to_uppercase(),
        7 => format!("{:?}", value as f32),
        _ => {
            let decimals = (16.0 - value.abs().max(1e-4).log10().floor()).max(1.0) as usize;
            format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
        }
    }
}

#[test]
fn the_numbers_of_common_programs_need_no_stored_text() {
    for (program, scale) in
        (0..9).flat_map(|program| [(program, 1.0), (program, 1e4)]).chain([(1, 1e-12), (5, 1e-9)])
    {
        let cells: Vec<String> =
            (0..2000).map(|k| written_by(program, scale * f64::from(k * k).sin())).collect();
        let cells: Vec<(&str, f64)> =
            cells.iter().map(|cell| (&**cell, cell.parse().unwrap())).collect();
        let style = Style::of(&cells[..128]);
        let is_quick = |&&(cell, value): &&(&str, f64)| {
            Numeral::scan(cell, b'.').is_some_and(|numeral| style.surely_gives(&numeral, value))
        };
        assert!(cells.iter().filter(is_quick).count() >= 1990, "{program} {scale}: {style:?}");
    }
}

fn any_numeral() -> impl Strategy<Value = String> {
    let value = prop_oneof![
        (-1.0..1.0, -20..20).prop_map(|(digits, power): (f64, i32)| digits * 10f64.powi(power)),
        (-60..60, 0..3u64)
            .prop_map(|(power, step)| f64::from_bits(2f64.powi(power).to_bits() + step - 1)),
        (-20..20, 0..3u64)
            .prop_map(|(power, step)| f64::from_bits(10f64.powi(power).to_bits() + step - 1)),
    ];
    prop_oneof![
        3 => (0..9usize, value).prop_map(|(program, value)| written_by(program, value)),
        1 => "[-+]?[0-9]{1,20}(\\.[0-9]{1,20})?([eE][-+]?[0-9]{1,3})?",
        2 => "-?[1-9][0-9]{0,3}\\.[0-9]{12,17}",
        // Halfway between two floats, and just beside that.
        1 => "45035996273[0-9]{5}\\.(5|49|51)",
        1 => "-?[019]{1,2}(\\.[09]{0,18}[0-9])?(e[-+]?[01]{1,2})?",
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn any_numeral_is_read_exactly_and_written_back_under_any_style(
        program in 0..9usize,
        cells in prop::collection::vec(any_numeral(), 30),
    ) {
        let usual = (0..40).map(|k| written_by(program, f64::from(k * k).sin()));
        let cells: Vec<String> = usual.chain(cells).collect();
        let text = format!("x\n{}\n", cells.join("\n"));
        let options = ReadOptions::default().decimal_mark(DecimalMark::Point);
        let table = options.read_bytes(text.as_bytes()).unwrap().table;
        for (cell, value) in cells.iter().zip(column(&table, "x")) {
            prop_assert_eq!(cell.parse::<f64>().unwrap().to_bits(), value.to_bits(), "{}", cell);
        }
        for (written, read) in csv(&table).lines().zip(text.lines()) {
            prop_assert_eq!(written, read);
        }
    }

    #[test]
    fn any_cells_are_written_so_that_they_read_back(
        cells in prop::collection::vec("[-+=@$€(#]{0,2}[0-9]{0,4}([., ][0-9]{1,3})?[ ]?(%|kg|é|\\)|€|)", 1..8),
    ) {
        let rows: String = cells.iter().map(|cell| format!("0.5,\"{cell}\",1.5\n")).collect();
        let options = ReadOptions::default().decimal_mark(DecimalMark::Point).separator(',');
        let table = options.read_bytes(format!("a,b,c\n{rows}").as_bytes()).unwrap().table;
        let again = options.read_bytes(csv(&table).as_bytes()).unwrap().table;
        prop_assert_eq!(table.rows(), cells.len());
        prop_assert_eq!(csv(&again), csv(&table));
        prop_assert_eq!(again.text(1), table.text(1));
    }

    #[test]
    fn any_bytes_give_a_table_or_a_printable_message(bytes in prop::collection::vec(any::<u8>(), 0..40)) {
        if let Err(error) = ReadOptions::default().read_bytes(&bytes) {
            prop_assert!(!error.to_string().contains(char::is_control));
        }
    }
}
