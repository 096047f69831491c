//! Groups of components that belong to one source.
//!
//! The forest says which components depend on each other beyond chance. In real data much of that is
//! shared loudness, which chains them all into one tree. So each tree is cut by coupling.

mod count;
mod coupling;
mod instant;
mod levels;
mod memory;
mod spectral;

pub(crate) use self::count::{best_count, cut};
pub(crate) use self::instant::instant_coupling;
#[cfg(feature = "refine")]
pub(crate) use self::memory::memory_of;
pub(crate) use self::spectral::{is_lump, spectral_coupling};

/// The kind of dependence that a contrast sees.
#[derive(Clone, Copy, Debug)]
pub enum Measure {
    /// Between values at the same instant.
    Instant,
    /// Coherence, at any lag.
    Spectral,
}

/// The same groups, with labels that count from 0 in order of first appearance.
pub(crate) fn in_order(labels: &[usize]) -> Vec<usize> {
    let mut seen = Vec::new();
    let place = |label: &usize| {
        seen.iter().position(|known| known == label).unwrap_or_else(|| {
            seen.push(*label);
            seen.len() - 1
        })
    };
    labels.iter().map(place).collect()
}

/// The components that have each of the `labels`.
pub(crate) fn members_of(labels: &[usize]) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); labels.iter().max().map_or(0, |last| last + 1)];
    labels.iter().enumerate().for_each(|(u, &label)| members[label].push(u));
    members
}
