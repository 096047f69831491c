//! A table, with what its reader knew of it.

use std::borrow::Cow;

use treewise_prepare::{Difference, Note, PrepareError, Span, Table};

use crate::error::Error;
use crate::spec::{Setting, SpecError};
use crate::warning::{Warning, WarningKind};

/// A table, with what its reader knew of it. A [`Table`], or a reference to one, converts into it.
///
/// A fit frees a table that it owns as soon as it has the numbers.
#[derive(Clone, Debug)]
pub struct Source<'a> {
    pub(crate) table: Cow<'a, Table>,
    pub(crate) name: Option<String>,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) bad_spans: Vec<Span>,
}

impl<'a> From<Cow<'a, Table>> for Source<'a> {
    fn from(table: Cow<'a, Table>) -> Self {
        Self { table, name: None, warnings: Vec::new(), bad_spans: Vec::new() }
    }
}

impl<'a> From<&'a Table> for Source<'a> {
    fn from(table: &'a Table) -> Self {
        Cow::Borrowed(table).into()
    }
}

impl From<Table> for Source<'_> {
    fn from(table: Table) -> Self {
        Cow::<Table>::Owned(table).into()
    }
}

impl Source<'_> {
    /// Names the table in messages, as by its file.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Adds the reader's notes, which join the warnings.
    #[must_use]
    pub fn notes(mut self, notes: Vec<String>) -> Self {
        self.warnings.extend(notes.into_iter().map(Warning::from));
        self
    }

    /// Marks stretches as bad, so that a fit leaves them out.
    #[must_use]
    pub fn bad_spans(self, bad_spans: Vec<Span>) -> Self {
        Self { bad_spans, ..self }
    }

    /// The same source, without a copy of the table.
    pub(crate) fn borrowed(&self) -> Source<'_> {
        let (name, warnings) = (self.name.clone(), self.warnings.clone());
        let table = Cow::Borrowed(&*self.table);
        Source { table, name, warnings, bad_spans: self.bad_spans.clone() }
    }

    /// Puts the table's name to an error.
    pub(crate) fn blame<E: Into<Error>>(&self) -> impl Fn(E) -> Error + use<E> {
        let name = self.name.clone();
        move |error| error.into().in_source(name.as_deref())
    }

    /// Gives the table a `rate` unless it has one.
    pub(crate) fn default_rate(mut self, rate: Option<f64>) -> Result<Self, PrepareError> {
        if let (None, Some(rate)) = (self.table.rate(), rate) {
            self.table = Cow::Owned(self.table.into_owned().with_rate(rate)?);
        }
        Ok(self)
    }

    /// Replaces the table by any copy that `change` makes of it, and keeps the notes on that.
    pub(crate) fn adapt(
        &mut self,
        change: impl FnOnce(&Table) -> Result<(Cow<'_, Table>, Vec<Note>), PrepareError>,
    ) -> Result<(), Error> {
        let (changed, notes) = change(&self.table).map_err(self.blame())?;
        if let Cow::Owned(changed) = changed {
            self.table = Cow::Owned(changed);
        }
        self.warnings.extend(notes.iter().map(Warning::from));
        Ok(())
    }

    /// Makes each row of empty cells a step of its sequence, with gaps in every column.
    pub(crate) fn keep_blank_rows(&mut self) -> Result<(), Error> {
        self.adapt(|table| Ok((table.with_blank_rows_as_gaps()?, Vec::new())))
    }

    /// Replaces the table by its changes, if there is a `difference` to take. Then, or if its use
    /// `is_ordered` anyway, its dates should not run backwards.
    pub(crate) fn take_changes(
        &mut self,
        difference: Option<&Difference>,
        is_ordered: bool,
    ) -> Result<(), Error> {
        if is_ordered || difference.is_some() {
            self.warnings.extend(self.table.backward_dates().iter().map(Warning::from));
        }
        if let Some(difference) = difference {
            self.table = Cow::Owned(difference.apply(&self.table).map_err(self.blame())?);
        }
        Ok(())
    }

    /// The table without these `spans` or its bad ones, as a fit sees it, and all the warnings.
    #[doc(hidden)]
    pub fn excluding(mut self, spans: &[Span]) -> Result<(Table, Vec<Warning>), Error> {
        exclude(spans, std::slice::from_mut(&mut self))?;
        Ok((self.table.into_owned(), self.warnings))
    }
}

/// Leaves out of some `segments` the `spans`, which count through them all, and the spans that each
/// segment marks as bad.
pub(crate) fn exclude(spans: &[Span], segments: &mut [Source<'_>]) -> Result<(), Error> {
    let (mut spans, mut is_used) = (spans.to_vec(), vec![false; spans.len()]);
    for segment in segments {
        let table = &segment.table;
        let ranges = spans.iter().chain(&segment.bad_spans).map(|span| span.rows(table));
        let ranges = ranges.collect::<Result<Vec<_>, _>>()?;
        is_used.iter_mut().zip(&ranges).for_each(|(is_used, rows)| *is_used |= !rows.is_empty());
        spans = spans.iter().map(|span| span.after(table)).collect::<Result<_, _>>()?;
        if ranges.iter().any(|rows| !rows.is_empty()) {
            let kept = table.without_rows(&ranges).map_err(segment.blame())?;
            segment
                .warnings
                .push(excluded(table.rows() - kept.rows(), !segment.bad_spans.is_empty()));
            segment.table = Cow::Owned(kept);
        }
    }
    require_used(&is_used)
}

/// The warning on so many rows that were left out, among which some may be annotated as bad.
pub(crate) fn excluded(count: usize, has_bad_spans: bool) -> Warning {
    let or_bad = if has_bad_spans { " or annotated as bad" } else { "" };
    Warning::new(
        WarningKind::Excluded(count),
        format!("left out {count} rows that are excluded{or_bad}"),
    )
}

/// Refuses any span that was not used.
pub(crate) fn require_used(is_used: &[bool]) -> Result<(), Error> {
    if is_used.contains(&false) {
        let wanted =
            "spans within the table, but one holds no row; rows count from 0, and seconds end in s";
        return Err(SpecError::invalid(Setting::Exclude, wanted).into());
    }
    Ok(())
}
