//! The default density of a raw table, through the command line.

use crate::support::{Folder, assert_close, column, csv, normal};

const ORDERS: &str = "density %examples/orders.csv --starts 1 -o @m.json";

fn cells<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let mut lines = text.lines().map(|line| line.split(','));
    let at = lines.next().unwrap().position(|found| found == name).expect(name);
    lines.map(|mut cells| cells.nth(at).unwrap()).collect()
}

#[test]
fn drawn_rows_have_every_column_as_it_was_written_and_can_be_read_again() {
    let folder = Folder::new();
    folder.output(ORDERS);
    folder.output("sample @m.json -n 400 -o @drawn.csv");
    let drawn = folder.read("@drawn.csv");
    assert!(drawn.starts_with("date,product,price,days,region,outcome\n"));
    assert!(cells(&drawn, "date").iter().all(|date| date.len() == 10 && date.starts_with("202")));
    let days = cells(&drawn, "days");
    assert!(
        days.contains(&"") && days.iter().all(|days| days.is_empty() || days.parse::<u8>().is_ok())
    );
    let score = |name: &str| {
        folder.summary(&format!("score @m.json {name}"))["log_density"].as_f64().unwrap()
    };
    assert_close(&[score("@drawn.csv")], &[score("%examples/orders.csv")], 0.5);
}

#[test]
fn filling_keeps_every_known_cell_and_a_missing_column_is_drawn() {
    let folder = Folder::new();
    folder.output(ORDERS);
    let given = folder.read("%examples/orders-new.csv");
    let filled = folder.output("predict @m.json %examples/orders-new.csv --impute");
    // Some products are ones that the fit never saw.
    for name in ["date", "product", "region", "note"] {
        assert_eq!(cells(&filled, name), cells(&given, name));
    }
    let days = cells(&filled, "days").into_iter().zip(cells(&given, "days"));
    assert!(
        days.into_iter()
            .all(|(filled, given)| !filled.is_empty() && (given.is_empty() || given == filled))
    );

    folder.write("@some.csv", "region,price\neast,20\nwest,\n");
    let drawn = folder.output("sample @m.json @some.csv -n 3");
    assert_eq!(cells(&drawn, "region"), ["east", "east", "east", "west", "west", "west"]);
    let prices = column(&drawn, "price");
    assert!(
        prices[..3] == [20.0; 3]
            && prices[3] != prices[4]
            && !cells(&drawn, "outcome").contains(&"")
    );
    folder.refuses("predict @m.json @some.csv", 1, &["days"]);
    folder.write("@other.csv", "colour\nred\n");
    folder.refuses("sample @m.json @other.csv", 1, &["no column"]);
}

#[test]
fn commands_on_the_numbers_alone_run_on_a_density_that_also_has_text() {
    let folder = Folder::new();
    let summary = folder.summary("density %examples/deliveries.csv --starts 1 -o @m.json");
    assert_eq!(summary["unmixing"].as_array().unwrap().len(), 3);
    assert_eq!(summary["parents"].as_array().unwrap().len(), 3);
    folder.write("@numbers.csv", "km,rain,minutes\n10,0.5,30\n4,1,15\n");
    assert_eq!(
        column(&folder.output("predict @m.json @numbers.csv --drop-missing"), "log_density").len(),
        2
    );
    assert_eq!(column(&folder.output("transform @m.json @numbers.csv"), "component_2").len(), 2);
    assert_close(&column(&folder.output("clean @m.json @numbers.csv"), "km"), &[10.0, 4.0], 1e-9);
}

#[test]
fn outliers_name_the_odd_column_for_the_default_and_for_a_named_density() {
    let folder = Folder::new();
    let noise = normal(600, 4, 0);
    let mut x = treewise::Matrix::from_fn(600, 3, |i, j| noise[(i, 3)] + 0.2 * noise[(i, j)]);
    folder.write("@x.csv", csv(&x));
    x.row_mut(9).copy_from_slice(&[1.0, 1.1, -1.0]);
    folder.write("@new.csv", csv(&x));
    for options in ["--starts 1", "--model chow-liu"] {
        folder.output(&format!("density @x.csv {options} -o @m.json"));
        let found = folder.output("outliers @m.json @new.csv -n 2");
        assert_eq!([cells(&found, "row")[0], cells(&found, "column")[0]], ["9", "x2"]);
        assert_close(&column(&found, "expected")[..1], &[1.03], 0.15);
    }
    folder.output("density @x.csv --model gaussian -o @m.json");
    folder.refuses("outliers @m.json @new.csv", 2, &["default density"]);
}

#[test]
fn dates_that_only_name_the_rows_are_left_out_and_codes_can_be_categories() {
    let folder = Folder::new();
    let line = |i: usize| {
        format!(
            "2024-{:02}-{:02},{},{}\n",
            1 + i / 28,
            1 + i % 28,
            i * i % 17,
            (i as f64).powi(2).sin()
        )
    };
    folder
        .write("@x.csv", (0..300).fold(String::from("day,code,size\n"), |text, i| text + &line(i)));
    let summary = folder.summary("density @x.csv --starts 1 --categorical code");
    assert_eq!(summary["columns"], serde_json::json!(["code", "size"]));
    assert_eq!(summary["column_models"][0]["family"], "categories");
    folder.refuses("density @x.csv --model tca --categorical code", 2, &["--categorical"]);
}

#[test]
fn the_default_mixes_columns_that_are_mixtures_unless_it_is_told_not_to() {
    let folder = Folder::new();
    for (options, family) in [("", "mixed"), (" --model columns", "numbers")] {
        let summary = folder.summary(&format!("density %examples/mixed.csv --starts 1{options}"));
        assert_eq!(summary["column_models"][0]["family"], family);
    }
}
