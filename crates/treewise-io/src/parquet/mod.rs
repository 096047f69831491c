//! Parquet files. Each column keeps its type, and only its own nulls are gaps.

mod calendar;
mod pages;
mod read;
mod values;
mod write;

pub(crate) use self::read::read;
pub(crate) use self::write::write;

pub(crate) const MAGIC: &[u8] = b"PAR1";
