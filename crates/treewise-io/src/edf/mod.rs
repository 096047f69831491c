//! EDF, EDF+ (Kemp and Olivan 2003) and their 24-bit form, BDF.

mod annotating;
pub(crate) mod header;
pub(crate) mod original;
pub(crate) mod read;
pub(crate) mod records;
pub(crate) mod write;
