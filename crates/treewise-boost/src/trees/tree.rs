//! One decision tree, and the partition of rows among its leaves.

use std::ops::Range;

use super::bins::Column;

/// The bins that a split of categories sends to the left, as bits.
pub(crate) type BinSet = [u64; 4];

/// Which bins of a column go to the left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rule {
    /// Those up to this one, and gaps.
    GapsLeft(u8),
    /// Those up to this one, but no gaps.
    GapsRight(u8),
    Set(BinSet),
}

/// A split as it is kept: the leaf that it parts, the column, and a code for the rule.
type Split = [u16; 3];

const GAPS_RIGHT: u16 = 1 << 8;
const SET: u16 = 2 << 8;

/// A tree as the list of its splits. A split's left child keeps the number of the leaf that it
/// parts, and its right child gets the next free number.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Tree {
    #[cfg_attr(feature = "serde", serde(with = "crate::packed"))]
    splits: Vec<Split>,
    /// The sets of the splits of categories, in their order.
    #[cfg_attr(feature = "serde", serde(with = "crate::packed"))]
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Vec::is_empty"))]
    sets: Vec<BinSet>,
    #[cfg_attr(feature = "serde", serde(with = "crate::packed"))]
    pub(crate) values: Vec<f32>,
}

/// Room to partition rows in.
#[derive(Default)]
pub(crate) struct Partition {
    spare: Vec<u32>,
    leaves: Vec<Range<usize>>,
}

impl Partition {
    /// Moves the `rows` that go left to the front, and counts them. Each side keeps its order.
    pub(crate) fn apply(&mut self, rule: Rule, bins: &[u8], rows: &mut [u32]) -> usize {
        if self.spare.len() < rows.len() {
            self.spare.resize(rows.len(), 0);
        }
        let spare = &mut self.spare[..rows.len()];
        match rule {
            Rule::GapsLeft(last) => part(rows, spare, bins, |bin| bin <= last),
            Rule::GapsRight(last) => part(rows, spare, bins, |bin| bin.wrapping_sub(1) < last),
            Rule::Set(set) => {
                part(rows, spare, bins, |bin| set[usize::from(bin >> 6)] >> (bin & 63) & 1 == 1)
            }
        }
    }
}

/// Each row is written to both sides, so that no branch depends on the data.
#[inline(always)]
fn part(rows: &mut [u32], spare: &mut [u32], bins: &[u8], is_left: impl Fn(u8) -> bool) -> usize {
    let mut left = 0;
    for at in 0..rows.len() {
        let row = rows[at];
        (rows[left], spare[at - left]) = (row, row);
        left += usize::from(is_left(bins[row as usize]));
    }
    let right = rows.len() - left;
    rows[left..].copy_from_slice(&spare[..right]);
    left
}

impl Tree {
    pub(crate) fn push(&mut self, leaf: usize, column: usize, rule: Rule) {
        let code = match rule {
            Rule::GapsLeft(last) => last.into(),
            Rule::GapsRight(last) => GAPS_RIGHT | u16::from(last),
            Rule::Set(set) => {
                self.sets.push(set);
                SET
            }
        };
        self.splits.push([leaf as u16, column as u16, code]);
    }

    /// Whether it is a tree over so many `columns`.
    pub(crate) fn is_sound(&self, columns: usize) -> bool {
        let is_known = |(at, &[leaf, column, _]): (usize, &Split)| {
            usize::from(leaf) <= at && usize::from(column) < columns
        };
        self.splits.iter().enumerate().all(is_known)
            && self.splits.iter().filter(|split| split[2] >= SET).count() == self.sets.len()
            && self.values.len() == self.splits.len() + 1
            && crate::are_moderate(&self.values)
    }

    /// Adds its leaves' values to the scores of `rows`, which it reorders.
    pub(crate) fn add_to(
        &self,
        columns: &[&Column],
        rows: &mut [u32],
        scores: &mut [f32],
        partition: &mut Partition,
    ) {
        partition.leaves.clear();
        partition.leaves.push(0..rows.len());
        let mut sets = 0;
        for &[leaf, column, code] in &self.splits {
            let rule = match code {
                SET.. => {
                    sets += 1;
                    Rule::Set(self.sets[sets - 1])
                }
                GAPS_RIGHT.. => Rule::GapsRight(code as u8),
                _ => Rule::GapsLeft(code as u8),
            };
            let Range { start, end } = partition.leaves[usize::from(leaf)];
            let bins = &columns[usize::from(column)].bins;
            let middle = start + partition.apply(rule, bins, &mut rows[start..end]);
            partition.leaves[usize::from(leaf)].end = middle;
            partition.leaves.push(middle..end);
        }
        for (leaf, value) in partition.leaves.iter().zip(&self.values) {
            rows[leaf.clone()].iter().for_each(|&row| scores[row as usize] += value);
        }
    }
}
