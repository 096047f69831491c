//! The units of one column.

/// Standardised values are held within this, so that no square overflows.
pub(crate) const FARTHEST: f64 = 1e30;

/// A column's centre and scale. The scale of a constant column is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Axis {
    pub(crate) centre: f64,
    pub(crate) scale: f64,
}

impl Axis {
    pub(crate) const PLAIN: Self = Self { centre: 0.0, scale: 1.0 };

    pub(crate) fn standardise(self, value: f64) -> f64 {
        ((value - self.centre) / self.scale).clamp(-FARTHEST, FARTHEST)
    }

    pub(crate) fn restore(self, value: f64) -> f64 {
        self.centre + self.scale * value
    }
}
