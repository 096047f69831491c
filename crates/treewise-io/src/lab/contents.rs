//! What every reader of a laboratory's format finds, on its way to a table.

use std::collections::HashSet;

use treewise_prepare::internal::Channel;
use treewise_prepare::{ChannelType, Event};

use super::boundaries::boundary_rows;
use super::positions::scale_to_metres;
use crate::error::MOST_COLUMNS;
use crate::loaded::distinct_name;
use crate::{IoError, Loaded, Table};

#[derive(Default)]
pub(super) struct Contents {
    /// In physical units, row by row.
    pub(super) values: Vec<f64>,
    pub(super) names: Vec<String>,
    /// Their positions may be in any unit of length.
    pub(super) channels: Vec<Channel>,
    pub(super) rate: f64,
    pub(super) events: Vec<Event>,
    /// Each row that follows a break, with its position. Events may mark more.
    pub(super) breaks: Vec<(usize, f64)>,
    pub(super) notes: Vec<String>,
}

impl Contents {
    pub(super) fn into_loaded(mut self) -> Result<Loaded, IoError> {
        let width = self.names.len();
        let rows = self.values.len().checked_div(width).filter(|&rows| rows > 0);
        let rows = rows.ok_or(IoError::NoRows)?;
        if width > MOST_COLUMNS {
            return Err(IoError::TooWide(width));
        }
        let mut taken = HashSet::new();
        let distinct = |(column, name)| distinct_name(name, column, &mut taken, &mut self.notes);
        let names = self.names.into_iter().enumerate().map(distinct).collect();

        let positions = self.channels.iter_mut().map(|channel| &mut channel.sensor.position);
        scale_to_metres(positions.flatten().collect());
        for channel in &mut self.channels {
            channel.is_auxiliary = channel.sensor.channel_type == ChannelType::Trigger;
        }
        let table = Table::row_major(self.values, rows, width)?.with_names(names)?;
        let table = table.with_channels(self.channels).with_rate(self.rate)?;

        let marked = boundary_rows(&mut self.events, self.rate);
        let table = table.with_breaks(self.breaks).resuming_at(marked).with_events(self.events);
        Ok(Loaded { notes: self.notes, bad_spans: table.bad_spans(), ..table.into() })
    }
}
