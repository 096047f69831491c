//! Several tables as the segments of one recording.

use std::path::PathBuf;

use clap::Args;
use treewise::Samples;
use treewise::prepare::{Difference, Place, Prepared, Table};
use treewise::tca::Warning;
use treewise_io::Loaded;

use crate::failure::Failure;
use crate::files::{Reading, take};
use crate::fitting::Fitting;
use crate::training::hinted;

#[derive(Args)]
pub(super) struct Tables {
    /// Tables with a row a sample: delimited text or .npy. Several are segments of one recording
    #[arg(required = true)]
    pub(super) data: Vec<PathBuf>,
    /// Drop the rows that have a missing value. Each gap ends a segment
    #[arg(long, help_heading = "Reading")]
    drop_missing: bool,
    /// A column that names each row's trial. A segment ends wherever it changes
    #[arg(long, value_name = "COL", help_heading = "Reading")]
    sequence: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

/// The chosen rows and columns of each table.
pub(super) struct Recording<'a> {
    parts: Vec<(&'a PathBuf, &'a Table, Prepared<'a>)>,
    /// The rows of several tables, end to end.
    joined: Vec<f64>,
    /// The rows of each unbroken segment.
    pub(super) lengths: Vec<usize>,
    pub(super) notes: Vec<String>,
}

impl Tables {
    /// The tables, after any difference.
    pub(super) fn read(
        &self,
        fitting: &Fitting,
    ) -> Result<(Vec<Loaded>, Option<Difference>), Failure> {
        let mut all =
            self.data.iter().map(|path| self.reading.read(path)).collect::<Result<Vec<_>, _>>()?;
        let difference = fitting
            .difference(&all[0].table, &[], self.sequence.as_slice())
            .map_err(Failure::at(&self.data[0]))?;
        let difference = difference.map(|own| self.sequence.iter().fold(own, Difference::within));
        all.iter_mut()
            .zip(&self.data)
            .try_for_each(|(loaded, path)| take(difference.as_ref(), loaded, path))?;
        Ok((all, difference))
    }

    pub(super) fn recording<'a>(
        &'a self,
        loaded: &'a [Loaded],
        fitting: &Fitting,
    ) -> Result<Recording<'a>, Failure> {
        let mut all = Recording {
            parts: Vec::new(),
            joined: Vec::new(),
            lengths: Vec::new(),
            notes: Vec::new(),
        };
        let selection = fitting.selection_without(&self.sequence, self.drop_missing);
        for (path, Loaded { table, notes, .. }) in self.data.iter().zip(loaded) {
            let mut prepared = selection.apply(table).map_err(Failure::at(path))?;
            if let Some((first, _, known)) =
                all.parts.first().filter(|part| part.2.names() != prepared.names())
            {
                let is_new = |name: &&String| !known.names().contains(name);
                if let Some(name) = prepared.names().iter().find(is_new) {
                    return Err(Failure::Data(format!(
                        "{} has column {name:?}, and {} does not; leave it out (--columns)",
                        path.display(),
                        first.display()
                    )));
                }
                prepared = selection
                    .clone()
                    .columns(known.names())
                    .apply(table)
                    .map_err(Failure::at(path))?;
            }
            let trials = self.sequence.as_deref();
            all.lengths.extend(prepared.segments(table, trials).map_err(Failure::at(path))?);
            let own =
                prepared.notes().iter().cloned().chain(prepared.trends()).map(|note| hinted(&note));
            all.notes.extend(notes.iter().cloned().chain(own).map(|note| match loaded.len() {
                1 => note,
                _ => format!("{}: {note}", path.display()),
            }));
            if loaded.len() > 1 {
                let (x, end) = (prepared.samples(), all.joined.len());
                all.joined.resize(end + x.rows() * x.columns(), 0.0);
                x.copy_rows(0, &mut all.joined[end..]);
            }
            all.parts.push((path, table, prepared));
        }
        Ok(all)
    }
}

impl Recording<'_> {
    pub(super) fn names(&self) -> &[String] {
        self.parts[0].2.names()
    }

    pub(super) fn samples(&self) -> Samples<'_> {
        match &self.parts[..] {
            [(_, _, only)] => only.samples(),
            _ => Samples::row_major(&self.joined, self.lengths.iter().sum(), self.names().len())
                .expect("each part added its rows"),
        }
    }

    /// The lengths of the segments that some of its `rows` make.
    pub(super) fn lengths_among(&self, rows: &[usize]) -> Vec<usize> {
        let ends: Vec<usize> = self
            .lengths
            .iter()
            .scan(0, |end, length| {
                *end += length;
                Some(*end)
            })
            .collect();
        rows.chunk_by(|a, b| a + 1 == *b && ends.binary_search(b).is_err())
            .map(<[_]>::len)
            .collect()
    }

    /// The warning on spikes in these `rows`, as each file counts them.
    pub(super) fn describe_spikes(&self, rows: &[usize]) -> String {
        let (mut first, mut messages) = (0, Vec::new());
        for (path, table, prepared) in &self.parts {
            let span = first..first + prepared.samples().rows();
            let own = rows.iter().filter(|row| span.contains(row));
            if own.clone().next().is_some() {
                let file = if self.parts.len() > 1 {
                    path.display().to_string()
                } else {
                    "the file".into()
                };
                messages.push(spikes_at(
                    own.map(|row| table.place(prepared.table_row(row - first))),
                    &file,
                ));
            }
            first = span.end;
        }
        messages.join("; ")
    }
}

/// The warning on spikes at some `places` of one `file`.
pub(crate) fn spikes_at(places: impl Iterator<Item = Place>, file: &str) -> String {
    let (mut counted, mut rows) = ("from 0 in", Vec::new());
    for place in places {
        match place {
            Place::Line(line) => {
                counted = "as lines of";
                rows.push(line);
            }
            Place::Row(row) => rows.push(row),
            _ => {}
        }
    }
    format!("{} (counted {counted} {file})", Warning::Spikes { rows })
}
