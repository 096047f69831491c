//! What reading a file gives.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::edf::original::Original;
use crate::lab::eeglab::read::Dataset;
use crate::{IoError, Span, Table};

/// A table, and what the reader passed over or renamed on the way.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The table.
    pub table: Table,
    /// Messages for the user.
    pub notes: Vec<String>,
    /// The stretches that a recording marks with an event that begins with "bad".
    pub bad_spans: Vec<Span>,
    /// The other files that were read, such as the samples that a header names.
    pub companions: Vec<PathBuf>,
    pub(crate) original: Option<Arc<Original>>,
    pub(crate) dataset: Option<Arc<Dataset>>,
}

impl From<Table> for Loaded {
    fn from(table: Table) -> Self {
        let (notes, bad_spans, companions) = Default::default();
        Self { table, notes, bad_spans, companions, original: None, dataset: None }
    }
}

impl Loaded {
    /// Some `parts` with the same columns, end to end, as the segments of one table.
    pub fn joined(mut parts: Vec<Self>) -> Result<Self, IoError> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let table = Table::joined(&Vec::from_iter(parts.iter().map(|part| &part.table)))?;
        let mut whole = Self { bad_spans: table.bad_spans(), ..table.into() };
        for part in parts {
            whole.notes.extend(part.notes);
            whole.companions.extend(part.companions);
        }
        Ok(whole)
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
