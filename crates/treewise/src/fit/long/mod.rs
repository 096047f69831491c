//! The separation of a recording that is too long to hold: a search on a sample, and then exact passes.

mod fit;
mod reader;
mod sample;
mod summing;

pub(super) use self::fit::{fit_partitions, fit_pieces, fit_segments, suits_partitions};
pub(super) use self::reader::usable_rows;
