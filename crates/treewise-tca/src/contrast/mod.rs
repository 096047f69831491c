//! What the search minimises.

mod definition;
mod entropy;
mod kgv;
mod null;
mod screen;
#[cfg(test)]
mod tests;

pub use definition::Contrast;
pub(crate) use entropy::EntropyContrast;
pub(crate) use kgv::KgvContrast;
