//! A column of categories.

use rand::RngExt;
use treewise_core::internal::{Rng, SortByNumber};

use crate::factor::MOST_CLASSES;

/// Where several levels have fewer rows than this, they share one class.
const RARE_ROWS: usize = 3;

/// The common levels are each a class, and the others share the last.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Levels {
    /// Each level's class, and its share of that class. One that no row had has a share of 0.
    levels: Vec<(usize, f64)>,
    /// The probability of all the levels that no row had.
    pub(crate) unseen: f64,
}

impl Levels {
    /// From the `codes` of some rows, which are under `count` or NaN.
    pub(super) fn learn(codes: impl Iterator<Item = f64>, count: usize) -> Self {
        let mut rows = vec![0; count];
        codes.filter(|code| !code.is_nan()).for_each(|code| rows[code as usize] += 1);
        let mut ranked = Vec::from_iter(0..count);
        ranked.sort_falling(|&level| rows[level] as f64);
        let last = rows.iter().filter(|&&rows| rows >= RARE_ROWS).count().min(MOST_CLASSES - 1);
        let last = last.min(rows.iter().filter(|&&rows| rows > 0).count().saturating_sub(1));
        let (pooled, mut levels) =
            (ranked[last..].iter().map(|&level| rows[level]).sum::<usize>(), vec![(0, 1.0); count]);
        for (rank, level) in ranked.into_iter().enumerate() {
            levels[level] = if rank < last {
                (rank, 1.0)
            } else {
                (last, rows[level] as f64 / pooled.max(1) as f64)
            };
        }
        // Good and Turing: new levels are about as likely as those that were seen once.
        let once = rows.iter().filter(|&&rows| rows == 1).count() as f64;
        let unseen = ((once + 0.1) / (rows.iter().sum::<usize>() + 1) as f64).min(0.5);
        Self { levels, unseen }
    }

    pub(crate) fn count(&self) -> usize {
        self.levels.len()
    }

    pub(super) fn classes(&self) -> usize {
        self.levels.iter().map(|(class, _)| class + 1).max().unwrap_or(1)
    }

    /// The class of `code`, and its log probability within that, unless the fit never saw it.
    pub(super) fn class_of(&self, code: f64) -> Option<(usize, f64)> {
        let &(class, share) = self.levels.get(code as usize).filter(|_| code >= 0.0)?;
        (share > 0.0).then(|| (class, (share * (1.0 - self.unseen)).ln()))
    }

    pub(super) fn draw(&self, class: usize, rng: &mut Rng) -> f64 {
        let (mut left, mut drawn) = (rng.random::<f64>(), 0);
        for (level, &(_, share)) in
            self.levels.iter().enumerate().filter(|(_, of)| of.0 == class && of.1 > 0.0)
        {
            (left, drawn) = (left - share, level);
            if left < 0.0 {
                break;
            }
        }
        drawn as f64
    }

    #[cfg(feature = "serde")]
    pub(super) fn is_sound(&self) -> bool {
        let is_level =
            |&(class, share): &(usize, f64)| class < MOST_CLASSES && (0.0..=1.0).contains(&share);
        self.unseen > 0.0
            && self.unseen < 1.0
            && !self.levels.is_empty()
            && self.levels.iter().all(is_level)
    }
}
