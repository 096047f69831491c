//! What becomes of missing values.

/// What becomes of missing values. By default they are refused.
///
/// An infinite value, and a missing weight or offset, is never kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gaps {
    pub(crate) drops: bool,
    pub(crate) lacks_targets: bool,
    pub(crate) keeps_inputs: bool,
    pub(crate) keeps_targets: bool,
}

impl Gaps {
    /// Sets whether a row with a gap that is not kept is dropped, instead of refused.
    #[must_use]
    pub fn dropping(self, drops: bool) -> Self {
        Self { drops, ..self }
    }

    /// Sets whether a missing input is kept, as NaN.
    #[must_use]
    pub fn keeping_inputs(self, keeps_inputs: bool) -> Self {
        Self { keeps_inputs, ..self }
    }

    /// Sets whether a missing target is kept, as NaN.
    #[must_use]
    pub fn keeping_targets(self, keeps_targets: bool) -> Self {
        Self { keeps_targets, ..self }
    }

    /// Takes a target that the table lacks as all gaps.
    #[must_use]
    #[doc(hidden)]
    pub fn lacking_targets(self) -> Self {
        Self { lacks_targets: true, ..self }
    }
}
