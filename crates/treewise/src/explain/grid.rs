//! The values of an input at which its effect is found. Each is that of an actual row.

use std::cmp::Ordering;
use std::ops::Range;

use treewise_prepare::internal::is_absent;
use treewise_prepare::{Column, Design, Encoded, PrepareError, Table};

use super::sample::{Input, inputs};

/// An input with more values than this gets so many of its quantiles.
const MOST_NUMBERS: usize = 25;
const MOST_CATEGORIES: usize = 100;

/// Some values of one input, in order.
pub struct Grid {
    /// The input's name, as the model spells it.
    pub name: String,
    /// The values, as the table spells them.
    pub values: Column,
    /// The model's inputs that come from it, and a row that has each value.
    pub(super) places: Range<usize>,
    pub(super) rows: Encoded,
}

/// The cell of one row.
struct Value<'a> {
    row: usize,
    /// Its place on a scale, such as its number or its date's time.
    rank: f64,
    text: &'a str,
}

/// The known values of an `input` in those of the `rows` that have weight.
fn values<'a>(input: &Input, column: usize, table: &'a Table, rows: &Encoded) -> Vec<Value<'a>> {
    let (numbers, words) = (table.numbers(column).map(Vec::from_iter), table.text(column));
    let first_input =
        |row| input.places.clone().next().map_or(0.0, |first| rows.inputs().get(row, first));
    let count = rows.table_rows().len();
    let is_indicator = (0..count).map(first_input).all(|x| x == 0.0 || x == 1.0 || x.is_nan());
    let value = |row: usize| {
        let in_table = rows.table_rows()[row].checked_sub(input.delay)?;
        let rank = match &numbers {
            Some(numbers) => numbers[in_table],
            None if is_indicator => 0.0 * first_input(row),
            None => first_input(row),
        };
        let text = words.map_or("", |words| &words[in_table]);
        // A typed table's `NA` is a value, and only its empty cells can be gaps.
        let is_word = || matches!(table.cells_in(column, &[in_table]), Some(Column::Categories(cells)) if cells[0].is_some());
        let is_known = !rank.is_nan() && (words.is_none() || !is_absent(text) || is_word());
        let has_weight = rows.weights().is_none_or(|weights| weights[row] > 0.0);
        (is_known && has_weight).then_some(Value { row, rank: rank + 0.0, text })
    };
    (0..count).filter_map(value).collect()
}

impl Grid {
    /// Every value that the input `name` has in the `rows` of `table`, or if those are many, the
    /// values at even steps of the rows in order.
    pub fn new(
        design: &Design,
        name: &str,
        table: &Table,
        rows: &Encoded,
    ) -> Result<Self, PrepareError> {
        let (places, mut all) = (design.inputs_from(name)?, inputs(design));
        all.retain(|input| input.places == places);
        // Only inputs of one category, which make no input of the model, can share their places.
        let input = all.iter().min_by_key(|input| !input.name.eq_ignore_ascii_case(name));
        let input = input.ok_or_else(|| PrepareError::NoInput(name.into()))?;
        let (column, x) = (table.find(&input.column)?, rows.inputs());
        let is_text = table.text(column).is_some();
        let order = |a: &Value<'_>, b: &Value<'_>| {
            // Codes such as 1.1 and 1.10 are one number and two categories.
            let codes = places.clone().filter(|_| !is_text);
            let mut codes = codes.map(|j| x.get(a.row, j).total_cmp(&x.get(b.row, j)));
            let by_code = || codes.find(|order| order.is_ne()).unwrap_or(Ordering::Equal);
            a.rank.total_cmp(&b.rank).then(a.text.cmp(b.text)).then_with(by_code)
        };
        let mut values = values(input, column, table, rows);
        values.sort_by(order);
        let distinct = || values.chunk_by(|a, b| order(a, b).is_eq()).map(|equals| &equals[0]);
        let most = if is_text || places.len() > 1 { MOST_CATEGORIES } else { MOST_NUMBERS };
        let quantile = |k: usize| &values[(2 * k + 1) * values.len() / (2 * MOST_NUMBERS)];
        let mut chosen: Vec<&Value<'_>> = match distinct().nth(most) {
            None => distinct().collect(),
            Some(_) => (0..MOST_NUMBERS).map(quantile).collect(),
        };
        chosen.dedup_by(|a, b| order(a, b).is_eq());
        let rows = rows.select(chosen.iter().map(|value| value.row));
        let in_table = Vec::from_iter(rows.table_rows().iter().map(|row| row - input.delay));
        let values = table.cells_in(column, &in_table).filter(|_| !in_table.is_empty());
        let values = values.ok_or(PrepareError::Empty("value of that input"))?;
        Ok(Self { name: input.name.clone(), values, places, rows })
    }
}
