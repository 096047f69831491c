//! Several tables as the segments of one recording.

use std::path::{Path, PathBuf};

use clap::Args;
use treewise::prepare::{Difference, HighPass, Note, Place, PrepareError, Prepared, Table};
use treewise::tca::Warning;
use treewise::{Matrix, Samples};
use treewise_io::Loaded;

use crate::failure::Failure;
use crate::files::{Reading, exclude, take};
use crate::fitting::Fitting;
use crate::training::hinted;

#[derive(Args)]
pub(super) struct Tables {
    /// Tables with a row a sample: text, .xlsx, .npy, .wav, .edf or .bdf. Several mono .wav files are
    /// channels, and any others are segments of one recording
    #[arg(required = true)]
    pub(super) data: Vec<PathBuf>,
    /// Drop the rows that have a missing value. Each gap ends a segment
    #[arg(long, help_heading = "Reading")]
    drop_missing: bool,
    /// A column that names each row's trial. A segment ends wherever it changes
    #[arg(long, value_name = "COL", help_heading = "Reading")]
    sequence: Option<String>,
    /// Fit a copy without the drift below this frequency. The model applies to unfiltered data
    #[arg(long, value_name = "HZ", help_heading = "Reading")]
    pub(super) high_pass: Option<f64>,
    #[command(flatten)]
    reading: Reading,
}

/// The chosen rows and columns of each table.
pub(super) struct Recording<'a> {
    parts: Vec<(&'a PathBuf, &'a Table, Prepared<'a>)>,
    /// The rows of several tables end to end, or the filtered ones. Otherwise it is empty.
    joined: Vec<f64>,
    pub(super) rate: Option<f64>,
    filter: Option<HighPass>,
    /// The rows of each unbroken segment.
    pub(super) lengths: Vec<usize>,
    pub(super) notes: Vec<String>,
}

impl Tables {
    /// The tables, after any exclusion and any difference, which is also taken of `references`.
    pub(super) fn read(
        &self,
        fitting: &Fitting,
        references: &[String],
        is_ordered: bool,
    ) -> Result<(Vec<Loaded>, Option<Difference>), Failure> {
        let mut all = self.reading.read_together(&self.data)?;
        exclude(&fitting.exclude, &mut all)?;
        let difference = fitting
            .difference(&all[0].table, references, self.sequence.as_slice())
            .map_err(Failure::at(&self.data[0]))?;
        let difference = difference.map(|own| self.sequence.iter().fold(own, Difference::within));
        all.iter_mut()
            .zip(&self.data)
            .try_for_each(|(loaded, path)| take(difference.as_ref(), is_ordered, loaded, path))?;
        Ok((all, difference))
    }

    pub(super) fn recording<'a>(
        &'a self,
        loaded: &'a [Loaded],
        fitting: &Fitting,
    ) -> Result<Recording<'a>, Failure> {
        let rate = loaded.iter().find_map(|own| own.table.rate());
        let filter = |cutoff| HighPass::new(cutoff, rate.ok_or(PrepareError::NoRate)?);
        let mut all = Recording {
            rate,
            filter: self.high_pass.map(filter).transpose()?,
            parts: Vec::new(),
            joined: Vec::new(),
            lengths: Vec::new(),
            notes: Vec::new(),
        };
        let selection =
            fitting.selection_without(&self.sequence, self.drop_missing).drop_padding(true);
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
            let mut trends = prepared.trends();
            trends.retain(|note| all.filter.is_none() || !matches!(note, Note::Wander(_)));
            let own = prepared.notes().iter().chain(&trends).map(hinted);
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
        if let Some(filter) = all.filter {
            all.joined = filter.apply(all.samples(), &all.lengths)?;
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
            [(_, _, only)] if self.joined.is_empty() => only.samples(),
            _ => Samples::row_major(&self.joined, self.lengths.iter().sum(), self.names().len())
                .expect("each part added its rows"),
        }
    }

    /// The columns of these `names`, if there are any, in the same rows and under the same filter.
    pub(super) fn beside(&self, names: &[String]) -> Result<Option<Matrix>, Failure> {
        if names.is_empty() {
            return Ok(None);
        }
        let (mut values, rows) = (Vec::new(), self.samples().rows());
        for (path, table, prepared) in &self.parts {
            values.extend(prepared.beside(table, names).map_err(|error| match error {
                PrepareError::Missing { .. } => {
                    Failure::Data(format!("{}: {error} (--exclude)", path.display()))
                }
                _ => Failure::at(path)(error),
            })?);
        }
        let shaped =
            |values| Matrix::from_vec(values, rows, names.len()).expect("each part added its rows");
        let x = shaped(values);
        if let Some(j) =
            (0..names.len()).find(|&j| x.samples().column(j).all(|own| own == x[(0, j)]))
        {
            return Err(Failure::Data(format!(
                "the reference {:?} is constant; name another (--reference)",
                names[j]
            )));
        }
        let filtered = self.filter.map(|filter| filter.apply(x.samples(), &self.lengths));
        Ok(Some(filtered.transpose()?.map_or(x, shaped)))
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
            let own: Vec<usize> = own.map(|row| prepared.table_row(row - first)).collect();
            if !own.is_empty() {
                messages.push(spikes_at(table, &own, (self.parts.len() > 1).then_some(path)));
            }
            first = span.end;
        }
        messages.join("; ")
    }
}

/// The warning on spikes in some `rows` of `table`, which may be one `file` of several.
pub(crate) fn spikes_at(table: &Table, rows: &[usize], file: Option<&Path>) -> String {
    let (mut counted, mut places, mut spans) = ("from 0 in", Vec::new(), Vec::new());
    for &row in rows {
        match table.place(row) {
            Place::Line(line) => {
                counted = "as lines of";
                places.push(line);
                spans.push(table.position(row).to_string());
            }
            Place::Row(row) => {
                places.push(row);
                spans.push(row.to_string());
            }
            _ => {}
        }
    }
    let warning = Warning::Spikes { rows: places };
    match file {
        Some(path) => format!("{warning} (counted {counted} {})", path.display()),
        None => format!(
            "{warning} (counted {counted} the file; --exclude {} leaves them out)",
            spans.join(",")
        ),
    }
}
