//! What a user should hear about their columns.

use std::fmt;

use treewise_core::Samples;

use crate::Table;

/// Under this many rows, an order or a drift may be chance.
const LEAST_ROWS: usize = 50;
/// A random walk's N (1 - lag-one autocorrelation) is under this 19 times in 20.
const RANDOM_WALK_BOUND: f64 = 14.0;

/// What a user should hear about their columns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Note {
    /// These columns hold text, and were left out.
    Text(Vec<String>),
    /// These columns of text hardly repeat a value, as names and dates do not, and were left out.
    Labels(Vec<String>),
    /// Rows with missing values were dropped.
    Dropped {
        /// How many.
        rows: usize,
        /// The columns at fault, worst first, with their counts of missing values.
        columns: Vec<(String, usize)>,
    },
    /// These columns have missing values that were kept: the worst first, with their counts.
    Kept(Vec<(String, usize)>),
    /// A value of this column of sequences comes back after another.
    Scattered(String),
    /// This column only rises, as a clock or a row number does.
    Counts(String),
    /// These columns drift like random walks.
    Wander(Vec<String>),
    /// This column has two categories that may be one, typed in two ways.
    Alike(String, [String; 2]),
    /// This many rows only fill the recording out.
    Padding(usize),
    /// The dates in this column fall from row to row.
    Backwards(String),
}

/// The first few of `items`.
pub(crate) fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 12;
    let more = items.len().saturating_sub(SHOWN);
    let shown = items.take(SHOWN).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}

pub(crate) fn quoted(names: &[String]) -> String {
    some_of(names.iter().map(|name| format!("{name:?}")))
}

fn counted(columns: &[(String, usize)]) -> String {
    some_of(columns.iter().map(|(name, count)| format!("{name:?} ({count})")))
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(names) => write!(f, "left out what is text, not numbers: {}", quoted(names)),
            Self::Labels(names) => write!(
                f,
                "left out text that differs in most rows, like names or dates: {}",
                quoted(names)
            ),
            Self::Dropped { rows, columns } => {
                write!(f, "dropped {rows} rows for missing values in {}", counted(columns))
            }
            Self::Kept(columns) => {
                write!(f, "took the gaps in {} as missing at random", counted(columns))
            }
            Self::Scattered(name) => write!(
                f,
                "a value of column {name:?} comes back after another, and then begins a new sequence; if it is the same one, sort the rows by that column"
            ),
            Self::Counts(name) => write!(
                f,
                "column {name:?} only counts up, like a clock or a row number; if it is one, leave it out"
            ),
            Self::Alike(name, [a, b]) => write!(
                f,
                "column {name:?} has the categories {a:?} and {b:?}; if they are one, spell them alike"
            ),
            Self::Padding(rows) => write!(
                f,
                "took {rows} rows that are flat on every channel as padding, and passed over them"
            ),
            Self::Backwards(name) => write!(
                f,
                "the dates in column {name:?} run backwards, but the rows are taken in the order of time; sort them oldest first"
            ),
            Self::Wander(names) => write!(
                f,
                "these columns wander or drift, as prices do, which fakes dependence: {}; take differences or high-pass them first",
                quoted(names)
            ),
        }
    }
}

/// Whether the column named `name` rises by one in every row, as a row number does.
pub(crate) fn is_row_number(table: &Table, name: &str) -> bool {
    let Some(mut values) = table.find(name).ok().and_then(|j| table.numbers(j)) else {
        return false;
    };
    let first = values.next().unwrap_or(f64::NAN);
    table.rows() >= LEAST_ROWS && values.zip(1u32..).all(|(value, k)| value == first + f64::from(k))
}

/// The variance of `values`, and whether their steps are as small beside it as a random walk's.
fn as_walk(values: &[f64]) -> (f64, bool) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    let jumps: f64 = values.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    (variance, 0.5 * jumps < RANDOM_WALK_BOUND * variance)
}

/// Whether the means of stretches of `values` wander, and hold most of their `variance`.
fn drifts_under_noise(values: &[f64], variance: f64) -> bool {
    let length = (values.len() / 128).max(1);
    let means = values.chunks_exact(length).map(|own| own.iter().sum::<f64>() / length as f64);
    let (slow, is_walk) = as_walk(&means.collect::<Vec<_>>());
    is_walk && slow > 0.5 * variance
}

/// Notes on the columns of `x` that count up or wander.
pub fn trends(x: Samples<'_>, names: &[String]) -> Vec<Note> {
    // Long tables are judged on evenly spaced rows: a walk is a walk at any spacing.
    let step = (x.rows() / 2048).max(1);
    let (mut notes, mut wandering) = (Vec::new(), Vec::new());
    for (j, name) in names.iter().enumerate().filter(|_| x.rows() >= LEAST_ROWS) {
        let values: Vec<f64> =
            (0..x.rows()).step_by(step).map(|i| x.get(i, j) - x.get(0, j)).collect();
        let (variance, is_walk) = as_walk(&values);
        if values.is_sorted() && variance > 0.0 {
            notes.push(Note::Counts(name.clone()));
        } else if is_walk || drifts_under_noise(&values, variance) {
            wandering.push(name.clone());
        }
    }
    notes.extend((!wandering.is_empty()).then_some(Note::Wander(wandering)));
    notes
}
