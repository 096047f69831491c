//! What every reader of a recording's format finds, on its way to a table.

use std::collections::HashSet;
use std::ops::Range;

use treewise_prepare::internal::Channel;
use treewise_prepare::{ChannelType, Event};

use super::boundaries::boundary_rows;
use super::positions::scale_to_metres;
use crate::error::MOST_COLUMNS;
use crate::loaded::distinct_name;
use crate::{IoError, Loaded, Table};

type ReadRows<'a> = Box<dyn FnMut(Range<usize>) -> Result<Vec<f64>, IoError> + Send + 'a>;

/// The samples of a recording, in physical units and row by row.
pub(crate) enum Values<'a> {
    Held(Vec<f64>),
    /// So many rows, any stretch of which can be read alone.
    Stored(usize, ReadRows<'a>),
}

impl Default for Values<'_> {
    fn default() -> Self {
        Self::Held(Vec::new())
    }
}

#[derive(Default)]
pub(crate) struct Contents<'a> {
    pub(crate) values: Values<'a>,
    pub(crate) names: Vec<String>,
    /// Their positions may be in any unit of length.
    pub(crate) channels: Vec<Channel>,
    pub(crate) rate: f64,
    pub(crate) events: Vec<Event>,
    /// Each row that follows a break, with its position. Events may mark more.
    pub(crate) breaks: Vec<(usize, f64)>,
    pub(crate) notes: Vec<String>,
}

/// A table without columns, which has the rate, the `breaks` and the `events` of so many `rows`.
pub(crate) fn timeline(
    rows: usize,
    rate: f64,
    breaks: Vec<(usize, f64)>,
    mut events: Vec<Event>,
) -> Result<Table, IoError> {
    let table = Table::around_rows(Vec::new(), rows, Vec::new())?.with_rate(rate)?;
    let marked = boundary_rows(&mut events, rate);
    Ok(table.with_breaks(breaks).resuming_at(marked).with_events(events))
}

/// Contents that have been checked.
pub(crate) struct Recording<'a> {
    contents: Contents<'a>,
    timeline: Table,
}

impl<'a> Contents<'a> {
    pub(crate) fn checked(mut self) -> Result<Recording<'a>, IoError> {
        let width = self.names.len();
        let rows = match &self.values {
            Values::Held(values) => values.len().checked_div(width),
            Values::Stored(rows, _) => Some(*rows),
        };
        let rows = rows.filter(|&rows| rows > 0 && width > 0).ok_or(IoError::NoRows)?;
        if width > MOST_COLUMNS {
            return Err(IoError::TooWide(width));
        }
        let mut taken = HashSet::new();
        let distinct = |(column, name)| distinct_name(name, column, &mut taken, &mut self.notes);
        self.names = self.names.into_iter().enumerate().map(distinct).collect();

        let positions = self.channels.iter_mut().map(|channel| &mut channel.sensor.position);
        scale_to_metres(positions.flatten().collect());
        for channel in &mut self.channels {
            channel.is_auxiliary = channel.sensor.channel_type == ChannelType::Trigger;
        }
        let timeline = timeline(
            rows,
            self.rate,
            std::mem::take(&mut self.breaks),
            std::mem::take(&mut self.events),
        )?;
        Ok(Recording { contents: self, timeline })
    }

    pub(crate) fn into_loaded(self) -> Result<Loaded, IoError> {
        let mut recording = self.checked()?;
        recording.read(0..recording.rows())
    }
}

impl Recording<'_> {
    pub(crate) fn rows(&self) -> usize {
        self.timeline.rows()
    }

    pub(crate) fn columns(&self) -> usize {
        self.contents.names.len()
    }

    /// Whether some of its rows can be read without the others.
    pub(crate) fn is_stored(&self) -> bool {
        matches!(self.contents.values, Values::Stored(..))
    }

    /// These `rows`. Unless it is stored, they must be all of them, and can be read only once.
    pub(crate) fn read(&mut self, rows: Range<usize>) -> Result<Loaded, IoError> {
        let Contents { values, names, channels, notes, .. } = &mut self.contents;
        let values = match values {
            Values::Held(values) => std::mem::take(values),
            Values::Stored(_, read) => read(rows.clone())?,
        };
        let table = Table::row_major(values, rows.len(), names.len())?.with_names(names.clone())?;
        let table = table.with_channels(channels.clone()).as_piece_of(&self.timeline, rows.start);
        Ok(Loaded { notes: std::mem::take(notes), bad_spans: table.bad_spans(), ..table.into() })
    }
}
