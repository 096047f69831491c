//! Finding a column by its name.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::OnceLock;

use crate::PrepareError;
use crate::words::quoted;

/// The names of a table's columns, with an index that the first search builds.
#[derive(Clone, Default)]
pub(crate) struct Names {
    list: Vec<String>,
    /// The columns of each name, without its padding and in lower case.
    index: OnceLock<HashMap<String, Vec<usize>>>,
}

fn unpadded(name: &str) -> &str {
    name.trim_end_matches(['.', ' '])
}

fn folded(name: &str) -> String {
    unpadded(name).to_lowercase()
}

impl Names {
    /// Fails if a name repeats.
    pub(crate) fn new(list: Vec<String>) -> Result<Self, PrepareError> {
        let mut seen = HashSet::new();
        match list.iter().find(|&name| !seen.insert(name)) {
            Some(name) => Err(PrepareError::Duplicate(name.clone())),
            None => Ok(Self { list, index: OnceLock::new() }),
        }
    }

    pub(crate) fn list(&self) -> &[String] {
        &self.list
    }

    fn similar(&self, name: &str) -> &[usize] {
        let index = self.index.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (column, known) in self.list.iter().enumerate() {
                index.entry(folded(known)).or_default().push(column);
            }
            index
        });
        index.get(&folded(name)).map_or(&[], Vec::as_slice)
    }

    /// The column of exactly this name.
    pub(crate) fn exactly(&self, name: &str) -> Option<usize> {
        self.similar(name).iter().copied().find(|&column| self.list[column] == name)
    }

    /// The column of this name, or else the only one that differs from it in padding or in case.
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        let only = |columns: &[usize]| columns.first().copied().filter(|_| columns.len() == 1);
        self.exactly(name).or_else(|| {
            let mut same_case = self.similar(name).to_vec();
            same_case.retain(|&column| unpadded(&self.list[column]) == unpadded(name));
            only(&same_case).or_else(|| only(self.similar(name)))
        })
    }

    pub(crate) fn unknown(&self, name: &str) -> PrepareError {
        PrepareError::Unknown { name: name.into(), known: quoted(&self.list) }
    }
}

impl PartialEq for Names {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

impl fmt::Debug for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.list.fmt(f)
    }
}
