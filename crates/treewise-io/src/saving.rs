//! Writing a table to a path, in a format that may take several files or hold more than the table.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::lab::{brainvision, eeglab};
use crate::{IoError, Loaded, Table, TableFormat, write_file};

/// The weights of a separation, for a format that has a place for them.
#[derive(Clone, Debug)]
pub struct Weights {
    pub(crate) columns: Vec<(String, String)>,
    pub(crate) components: Vec<Component>,
}

#[derive(Clone, Debug)]
pub(crate) struct Component {
    pub(crate) unmixing: Vec<f64>,
    pub(crate) mixing: Vec<f64>,
}

impl Weights {
    /// No components yet, on `columns` that are each a name and the unit that the weights are for.
    /// An empty unit stands for the table's own.
    pub fn new(columns: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { columns: columns.into_iter().collect(), components: Vec::new() }
    }

    /// Adds a component. For each column, `weights` gives its share in the component, and then
    /// what the component adds to it.
    #[must_use]
    pub fn component(mut self, weights: impl Fn(usize) -> (f64, f64)) -> Self {
        let (unmixing, mixing) = (0..self.columns.len()).map(weights).unzip();
        self.components.push(Component { unmixing, mixing });
        self
    }
}

/// What to write beside a table's own contents.
///
/// ```
/// use treewise_io::{ReadOptions, Table, WriteOptions};
///
/// let folder = tempfile::tempdir()?;
/// let table = Table::row_major(vec![0.5, -1.0, 2.0, 4.0], 2, 2)?.with_rate(250.0)?;
/// WriteOptions::default().write(&table, folder.path().join("rest.vhdr"))?;
/// let again = ReadOptions::default().read(folder.path().join("rest.vhdr"))?.table;
/// assert!(again.numbers(1).unwrap().eq([-1.0, 4.0]));
/// # Ok::<(), treewise_io::IoError>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions<'a> {
    source: Option<&'a Loaded>,
    weights: Option<&'a Weights>,
}

impl<'a> WriteOptions<'a> {
    /// Names the recording that the table was made from. A file of the same format keeps all else
    /// that it held.
    #[must_use]
    pub fn source(self, source: &'a Loaded) -> Self {
        Self { source: Some(source), ..self }
    }

    /// Gives a `.set` these weights, as those of EEGLAB's ICA. Other formats have no place for them.
    #[must_use]
    pub fn weights(self, weights: &'a Weights) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Writes `table` in the format that the extension of `path` names, and returns notes on
    /// anything that the format changed. Each of its [files](TableFormat::files) is written whole or
    /// not at all.
    pub fn write(self, table: &Table, path: impl AsRef<Path>) -> Result<Vec<String>, IoError> {
        let (format, mut notes) = (TableFormat::of(path.as_ref())?, Vec::new());
        for file in format.files(path.as_ref()) {
            notes.extend(write_file(&file, |out| self.write_one(table, format, &file, out))?);
        }
        Ok(notes)
    }

    /// Writes what belongs in `file`, which is one of the files of the `format`.
    #[doc(hidden)]
    pub fn write_one(
        self,
        table: &Table,
        format: TableFormat,
        file: &Path,
        out: &mut dyn Write,
    ) -> Result<Vec<String>, IoError> {
        let [stem, extension] = [file.file_stem(), file.extension()]
            .map(|part| part.unwrap_or_default().to_string_lossy());
        let mut notes = match (format, self.source) {
            (TableFormat::BrainVision, _) => {
                brainvision::write::write(table, &stem, &extension, out)?
            }
            (TableFormat::Eeglab, source) => {
                let dataset = source.and_then(|source| source.dataset.as_deref());
                eeglab::write::write(table, dataset, self.weights, out)?
            }
            (_, Some(source)) => return format.write_like(table, source, out),
            (_, None) => return format.write(table, out),
        };
        if !brainvision::write::COMPANIONS.contains(&&*extension) {
            notes.extend(format.lost_cells(table));
        }
        Ok(notes)
    }
}

impl TableFormat {
    /// The files that writing to `path` makes, with `path` last. BrainVision has three.
    pub fn files(self, path: &Path) -> Vec<PathBuf> {
        let companions =
            brainvision::write::COMPANIONS.iter().filter(|_| self == Self::BrainVision);
        companions.map(|extension| path.with_extension(extension)).chain([path.into()]).collect()
    }
}
