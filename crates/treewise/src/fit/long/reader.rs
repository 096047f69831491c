//! The usable rows of a recording, a piece at a time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use treewise_core::Samples;
use treewise_core::internal::SortByNumber;
use treewise_prepare::internal::Channel;
use treewise_prepare::{Note, PrepareError, Prepared, Selection, Span, Table};

use crate::error::Error;
use crate::fit::entry::with_rate;
use crate::fit::options::listed;
use crate::source::{Source, excluded, require_used};
use crate::spec::Spec;
use crate::warning::Warning;

/// The columns of these `names` in the rows of `table` that are whole and no padding, if there are any.
pub(in crate::fit) fn usable_rows<'t>(
    table: &'t Table,
    names: &[String],
    drop_missing: bool,
) -> Result<Option<Prepared<'t>>, PrepareError> {
    let prepared = match Selection::default()
        .columns(names)
        .drop_missing(drop_missing)
        .drop_padding(true)
        .apply(table)
    {
        Err(PrepareError::Empty(_)) => return Ok(None),
        prepared => prepared?,
    };
    // Padding may fill a whole piece.
    let x = prepared.samples();
    let varies = (1..x.rows()).any(|i| (0..x.columns()).any(|j| x.get(i, j) != x.get(0, j)));
    Ok((varies || x.rows() == 1).then_some(prepared))
}

/// What the first piece settles.
pub(super) struct Columns {
    /// The fitted columns, and then any references that are not among them.
    pub(super) names: Vec<String>,
    pub(super) fitted: usize,
    pub(super) channels: Vec<Channel>,
    pub(super) rate: Option<f64>,
    notes: Vec<Note>,
}

impl Columns {
    fn of(spec: &Spec, table: &Table) -> Result<Self, Error> {
        // Gaps are found piece by piece, so here they must not stop the choice.
        let selection = spec.selection(spec.sequence.iter()).good_channels(true);
        let (mut names, notes) = selection.chosen(table)?;
        let fitted = names.len();
        for reference in listed(&spec.reference) {
            let name = &table.names()[table.find(reference)?];
            names.extend((!names.contains(name)).then(|| name.clone()));
        }
        let channel = |name: &String| {
            let j = table.find(name)?;
            Ok(Channel {
                unit: table.unit(j).into(),
                resolution: table.resolution(j),
                sensor: table.sensor(j),
                ..Channel::default()
            })
        };
        let channels = names.iter().map(channel).collect::<Result<_, PrepareError>>()?;
        Ok(Self { names, fitted, channels, rate: table.rate(), notes })
    }

    pub(super) fn units(&self) -> Vec<String> {
        self.channels.iter().map(|channel| channel.unit.clone()).collect()
    }
}

/// The usable rows of one piece.
pub(super) struct Rows<'a> {
    pub(super) x: Samples<'a>,
    /// Each one's number in the whole recording, as spans count.
    pub(super) numbers: Vec<usize>,
    /// Its unbroken runs, and whether the first goes on from the last of the piece before.
    pub(super) lengths: Vec<usize>,
    pub(super) goes_on: bool,
}

/// One pass over the pieces.
pub(super) struct Reader<'a> {
    spec: &'a Spec,
    pub(super) columns: Option<Arc<Columns>>,
    /// The excluded spans, from the start of the next piece, and whether each has held a row.
    spans: Vec<Span>,
    is_used: Vec<bool>,
    /// The rows so far, and the number and the trial of the last usable one.
    rows: usize,
    last: Option<(usize, String)>,
    warnings: Vec<Warning>,
    excluded: usize,
    has_bad_spans: bool,
    /// The rows that were dropped for gaps, by column and in all, and those of padding.
    gaps: BTreeMap<String, usize>,
    dropped: usize,
    padding: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(spec: &'a Spec, columns: Option<Arc<Columns>>) -> Self {
        let spans = spec.exclude.clone().unwrap_or_default();
        let (is_used, warnings, gaps) = (vec![false; spans.len()], Vec::new(), BTreeMap::new());
        Self {
            spec,
            columns,
            spans,
            is_used,
            rows: 0,
            last: None,
            warnings,
            excluded: 0,
            has_bad_spans: false,
            gaps,
            dropped: 0,
            padding: 0,
        }
    }

    /// The rows of `piece` that are excluded or annotated as bad.
    fn excluded_in(&mut self, piece: &Source<'_>) -> Result<Vec<Range<usize>>, PrepareError> {
        let ranges = self.spans.iter().chain(&piece.bad_spans).map(|span| span.rows(&piece.table));
        let mut ranges = ranges.collect::<Result<Vec<_>, _>>()?;
        self.is_used
            .iter_mut()
            .zip(&ranges)
            .for_each(|(is_used, rows)| *is_used |= !rows.is_empty());
        self.spans =
            self.spans.iter().map(|span| span.after(&piece.table)).collect::<Result<_, _>>()?;
        self.has_bad_spans |= !piece.bad_spans.is_empty();
        ranges.retain(|rows| !rows.is_empty());
        Ok(ranges)
    }

    fn count(&mut self, notes: &[Note]) {
        for note in notes {
            match note {
                Note::Padding(rows) => self.padding += rows,
                Note::Dropped { rows, columns } => {
                    self.dropped += rows;
                    columns.iter().for_each(|(name, rows)| {
                        *self.gaps.entry(name.clone()).or_default() += rows
                    });
                }
                _ => {}
            }
        }
    }

    /// The `piece` in the rate and the units of the first one.
    fn conform<'p>(&mut self, piece: Source<'p>) -> Result<(Source<'p>, Arc<Columns>), Error> {
        let mut piece = with_rate(self.spec, piece)?;
        let columns = match &self.columns {
            Some(columns) => columns.clone(),
            None => self.columns.insert(Arc::new(Columns::of(self.spec, &piece.table)?)).clone(),
        };
        let rates = piece.table.rate().zip(columns.rate);
        if rates.is_some_and(|(rate, first)| (rate / first - 1.0).abs() > 1e-4) {
            return Err(Error::Unsupported(
                "the recordings differ in their rate; give ones of the same rate",
            ));
        }
        piece.adapt(|table| table.in_units(&columns.names, &columns.units()))?;
        for warning in &piece.warnings {
            self.warnings.extend((!self.warnings.contains(warning)).then(|| warning.clone()));
        }
        Ok((piece, columns))
    }

    /// The numbers in the whole recording of the rows of the next `table` that are not `excluded`.
    fn number_rows(&mut self, table: &Table, excluded: &[Range<usize>]) -> Vec<usize> {
        let is_kept = |row: usize| !excluded.iter().any(|rows| rows.contains(&row));
        let kept =
            (self.rows..).zip(table.rows_in_file()).filter(|(_, row)| row.is_some_and(is_kept));
        let numbers = Vec::from_iter(kept.map(|(number, _)| number));
        self.rows += table.rows() + table.blank_rows().len();
        self.excluded += table.rows() - numbers.len();
        numbers
    }

    fn take(
        &mut self,
        piece: Source<'_>,
        visit: &mut dyn FnMut(&Columns, Rows<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (piece, columns) = self.conform(piece)?;
        let (spec, ranges, whole) = (self.spec, self.excluded_in(&piece)?, &*piece.table);
        let kept = self.number_rows(whole, &ranges);
        let last = self.last.take().filter(|_| whole.goes_on());

        if kept.is_empty() {
            return Ok(());
        }
        let without = (!ranges.is_empty()).then(|| whole.without_rows(&ranges)).transpose()?;
        let table = without.as_ref().unwrap_or(whole);
        let Some(prepared) = usable_rows(table, &columns.names, spec.drop_missing)? else {
            self.padding += kept.len();
            return Ok(());
        };
        self.count(prepared.notes());
        let (rows, trials) = (
            prepared.table_rows(),
            spec.sequence.as_deref().map(|name| table.find(name)).transpose()?,
        );
        let mark = |row: usize| {
            let mut trial = String::new();
            trials.into_iter().for_each(|column| table.write_cell(row, column, &mut trial));
            (kept[row], trial)
        };
        let goes_on = last.is_some_and(|(number, trial)| (number + 1, trial) == mark(rows[0]));
        self.last = rows.last().map(|&row| mark(row));
        let (numbers, lengths) = (
            rows.iter().map(|&row| kept[row]).collect(),
            prepared.segments(table, spec.sequence.as_deref())?,
        );
        visit(&columns, Rows { x: prepared.samples(), numbers, lengths, goes_on })
    }

    /// Shows the usable rows of each of the `pieces` to `visit`.
    pub(super) fn read<'p>(
        &mut self,
        pieces: impl Iterator<Item = Result<Source<'p>, Error>>,
        visit: &mut dyn FnMut(&Columns, Rows<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for piece in pieces {
            let piece = piece?;
            let blame = piece.blame();
            self.take(piece, visit).map_err(blame)?;
        }
        require_used(&self.is_used)
    }

    /// What was left out of all the pieces.
    pub(super) fn warnings(&self) -> Vec<Warning> {
        let mut columns = Vec::from_iter(self.gaps.clone());
        columns.sort_falling(|&(_, rows)| rows as f64);
        let mut notes = self.columns.as_ref().map_or(Vec::new(), |columns| columns.notes.clone());
        notes.extend((self.dropped > 0).then_some(Note::Dropped { rows: self.dropped, columns }));
        notes.extend((self.padding > 0).then_some(Note::Padding(self.padding)));
        let mut all = self.warnings.clone();
        all.extend((self.excluded > 0).then(|| excluded(self.excluded, self.has_bad_spans)));
        all.extend(notes.iter().map(Warning::from));
        all
    }
}
