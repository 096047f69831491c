//! What reading a file gives.

use std::collections::HashSet;
use std::sync::Arc;

use crate::edf::original::Original;
use crate::{Span, Table};

/// A table, and what the reader passed over or renamed on the way.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The table.
    pub table: Table,
    /// Messages for the user.
    pub notes: Vec<String>,
    /// The stretches that an EDF+ file marks with an annotation that begins with "bad".
    pub bad_spans: Vec<Span>,
    pub(crate) original: Option<Arc<Original>>,
}

impl From<Table> for Loaded {
    fn from(table: Table) -> Self {
        Self { table, notes: Vec::new(), bad_spans: Vec::new(), original: None }
    }
}

/// `name`, or the column's number if the name is empty, made different from the names `taken`.
pub(crate) fn distinct_name(
    name: String,
    column: usize,
    taken: &mut HashSet<String>,
    notes: &mut Vec<String>,
) -> String {
    let wanted = if name.is_empty() { (column + 1).to_string() } else { name };
    let mut name = wanted.clone();
    while !taken.insert(name.clone()) {
        name = format!("{name}_{}", column + 1);
    }
    notes.extend(
        (name != wanted)
            .then(|| format!("a second column is named {wanted:?}; it is now {name:?}")),
    );
    name
}
