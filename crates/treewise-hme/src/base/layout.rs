//! The order of the columns that nodes read.

use std::ops::Range;

/// The most patterns of answers that a group of items has.
pub(crate) const PATTERNS: usize = 256;

/// Where things are among the columns of a block.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// A column of ones and the experts' inputs. The targets come next. In a family without a
    /// covariance, each target is followed by the offset and by a term that only depends on the
    /// target. Then comes any column of trials, or of 1 for the rows that are not censored. Last,
    /// each of several such targets has a column that is 1 where it is known.
    pub(crate) expert: Range<usize>,
    /// How many columns follow so.
    pub(crate) targets: usize,
    /// How many of those each target has.
    pub(crate) stride: usize,
    /// A column of ones and the gates' inputs.
    pub(crate) gate: Range<usize>,
    /// In a latent class model, the pattern of each group of items. It has a digit for each item,
    /// the lowest for the first: 0 for a gap, and otherwise 1 more than the class.
    pub(crate) patterns: Range<usize>,
    /// For a user's own expert, the inputs and the target as they were given.
    pub(crate) raw: Range<usize>,
    pub(crate) width: usize,
}
