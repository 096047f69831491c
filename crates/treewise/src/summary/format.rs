//! The words, figures and tables that all summaries use.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use treewise_core::FitReport;
use treewise_linalg::Matrix;

pub(super) fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

pub(super) fn report_as_json<W>(report: &FitReport<W>) -> Value {
    json!({
        "stop": report.stop.to_string(),
        "iterations": report.iterations,
        "objective": report.trace.last(),
        "starts": report.starts,
        "agreeing_starts": report.agreeing_starts,
    })
}

pub(super) fn report_in_words<W>(report: &FitReport<W>) -> String {
    let stop = format!("Stop: {} after {}", report.stop, counted(report.iterations, "iteration"));
    match report.starts {
        0 | 1 => stop,
        starts => format!("{stop}; {} of {starts} starts agreed", report.agreeing_starts),
    }
}

pub(super) fn rows_of(matrix: &Matrix) -> Vec<&[f64]> {
    (0..matrix.rows()).map(|i| matrix.row(i)).collect()
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A name that cannot drive the terminal.
pub(super) fn printable(name: &str) -> String {
    name.replace(char::is_control, " ")
}

/// A number to five significant digits.
pub(super) fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e7 => format!("{value:.*}", (4.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.4e}"),
    }
}

/// Prints a blank line and a table. Its first `words` columns are set left, and the others right.
pub(super) fn print_table(rows: &[Vec<String>], words: usize, out: &mut dyn Write) -> fmt::Result {
    let width = |j: usize| rows.iter().filter_map(|row| Some(row.get(j)?.chars().count())).max();
    let widths: Vec<usize> = (0..).map_while(width).map(|width| width.min(200)).collect();
    writeln!(out)?;
    for row in rows {
        let cell = |(j, (cell, &width)): (usize, (&String, &usize))| match printable(cell) {
            cell if j < words => format!("{cell:<width$}"),
            cell => format!("{cell:>width$}"),
        };
        let cells: Vec<String> = row.iter().zip(&widths).enumerate().map(cell).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

pub(super) fn words<const N: usize>(row: [&str; N]) -> Vec<String> {
    row.map(String::from).into()
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// A `noun`, in the plural if need be, and its `numbers`.
pub(crate) fn listed(noun: &str, numbers: &[usize]) -> String {
    let plural = if numbers.len() > 1 { "s" } else { "" };
    format!("{noun}{plural} {}", Vec::from_iter(numbers.iter().map(usize::to_string)).join(", "))
}
