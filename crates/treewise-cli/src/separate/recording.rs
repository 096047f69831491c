//! Several tables as the segments of one recording.

use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::Args;
use treewise::prepare::{Difference, HighPass, Note, Place, PrepareError, Table};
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
    pub(super) sequence: Option<String>,
    /// Fit a copy without the drift below this frequency. The model applies to unfiltered data
    #[arg(long, value_name = "HZ", help_heading = "Reading")]
    pub(super) high_pass: Option<f64>,
    #[command(flatten)]
    reading: Reading,
}

/// The chosen rows and columns of each table. It holds their numbers once.
#[derive(Default)]
pub(super) struct Recording<'a> {
    pub(super) names: Vec<String>,
    /// Each file, its table, and the rows of that which were chosen.
    parts: Vec<(&'a Path, Table, Vec<usize>)>,
    /// The rows of the tables end to end, after any filter. It is empty if one table serves as it is.
    joined: Vec<f64>,
    /// The reference channels, in the same rows and under the same filter.
    references: Option<Matrix>,
    pub(super) rate: Option<f64>,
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
        let mut all = fitting.on_threads(|| self.reading.read_together(&self.data))?;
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

    pub(super) fn recording(
        &self,
        loaded: Vec<Loaded>,
        fitting: &Fitting,
        references: &[String],
    ) -> Result<Recording<'_>, Failure> {
        let rate = loaded.iter().find_map(|own| own.table.rate());
        let filter = |cutoff| HighPass::new(cutoff, rate.ok_or(PrepareError::NoRate)?);
        let filter = self.high_pass.map(filter).transpose()?;
        let (mut all, mut beside) = (Recording { rate, ..Recording::default() }, Vec::new());
        let selection =
            fitting.selection_without(&self.sequence, self.drop_missing).drop_padding(true);
        let is_alone = loaded.len() == 1;
        for (path, Loaded { mut table, notes, .. }) in self.data.iter().zip(loaded) {
            let mut prepared = selection.apply(&table).map_err(Failure::at(path))?;
            if all.parts.is_empty() {
                all.names = prepared.names().to_vec();
            } else if let Some(name) = prepared.names().iter().find(|own| !all.names.contains(own))
            {
                return Err(Failure::Data(format!(
                    "{} has column {name:?}, and {} does not; leave it out (--columns)",
                    path.display(),
                    self.data[0].display()
                )));
            } else if prepared.names() != all.names {
                let known = selection.clone().columns(&all.names);
                prepared = known.apply(&table).map_err(Failure::at(path))?;
            }
            let trials = self.sequence.as_deref();
            all.lengths.extend(prepared.segments(&table, trials).map_err(Failure::at(path))?);
            let mut trends = prepared.trends();
            trends.retain(|note| filter.is_none() || !matches!(note, Note::Wander(_)));
            let own = prepared.notes().iter().chain(&trends).map(hinted);
            all.notes.extend(notes.into_iter().chain(own).map(|note| match is_alone {
                true => note,
                false => format!("{}: {note}", path.display()),
            }));
            beside.extend(prepared.beside(&table, references).map_err(|error| match error {
                PrepareError::Missing { .. } => {
                    Failure::Data(format!("{}: {error} (--exclude)", path.display()))
                }
                _ => Failure::at(path)(error),
            })?);
            let rows = prepared.table_rows();
            if !(is_alone && prepared.is_whole() && filter.is_none() && fitting.holdout.is_none()) {
                let values = prepared.into_rows();
                table = table.without_columns();
                if is_alone { all.joined = values } else { all.joined.extend(values) }
            }
            all.parts.push((path, table, rows));
        }
        if let Some(filter) = filter {
            all.joined = filter.apply_to_rows(all.joined, all.names.len(), &all.lengths)?;
        }
        if !references.is_empty() {
            all.references = Some(reference_table(beside, references, filter, &all.lengths)?);
        }
        Ok(all)
    }
}

/// The `values` of the references of these `names`, under any `filter`.
fn reference_table(
    mut values: Vec<f64>,
    names: &[String],
    filter: Option<HighPass>,
    lengths: &[usize],
) -> Result<Matrix, Failure> {
    let width = names.len();
    let is_constant = |&j: &usize| values[j..].iter().step_by(width).all(|&own| own == values[j]);
    if let Some(j) = (0..width).find(is_constant) {
        return Err(Failure::Data(format!(
            "the reference {:?} is constant; name another (--reference)",
            names[j]
        )));
    }
    if let Some(filter) = filter {
        values = filter.apply_to_rows(values, width, lengths)?;
    }
    Ok(Matrix::from_vec(values, lengths.iter().sum(), width).expect("each part added its rows"))
}

fn some_rows(values: &[f64], rows: Range<usize>, width: usize) -> Samples<'_> {
    Samples::row_major(&values[rows.start * width..rows.end * width], rows.len(), width)
        .expect("the slice holds whole rows")
}

impl Recording<'_> {
    pub(super) fn rows(&self) -> usize {
        self.lengths.iter().sum()
    }

    /// These `rows`, which are all of them unless some are held out.
    pub(super) fn samples(&self, rows: Range<usize>) -> Samples<'_> {
        match self.joined.is_empty() {
            true => self.parts[0].1.block().expect("the table was selected from"),
            false => some_rows(&self.joined, rows, self.names.len()),
        }
    }

    /// These `rows` of the references, if there are any.
    pub(super) fn references(&self, rows: Range<usize>) -> Option<Samples<'_>> {
        self.references.as_ref().map(|own| some_rows(own.as_slice(), rows, own.columns()))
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
        for (path, table, chosen) in &self.parts {
            let span = first..first + chosen.len();
            let own = rows.iter().filter(|row| span.contains(row));
            let own: Vec<usize> = own.map(|row| chosen[row - first]).collect();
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
