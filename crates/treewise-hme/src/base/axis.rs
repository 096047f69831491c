//! The units of one column.

/// Standardised values are held within this, so that no square overflows.
pub(crate) const FARTHEST: f64 = 1e30;

/// A column's centre and scale. The scale of a constant column is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Axis {
    pub(crate) centre: f64,
    pub(crate) scale: f64,
    /// Standardised values are held from `least` to `most`.
    pub(crate) least: f64,
    pub(crate) most: f64,
}

impl Axis {
    pub(crate) const PLAIN: Self = Self::new(0.0, 1.0);

    pub(crate) const fn new(centre: f64, scale: f64) -> Self {
        Self { centre, scale, least: -FARTHEST, most: FARTHEST }
    }

    /// Whether it holds values within a range that was chosen for its column.
    pub(crate) fn is_limited(self) -> bool {
        self.least > -FARTHEST || self.most < FARTHEST
    }

    pub(crate) fn standardise(self, value: f64) -> f64 {
        ((value - self.centre) / self.scale).clamp(self.least, self.most)
    }

    pub(crate) fn restore(self, value: f64) -> f64 {
        self.centre + self.scale * value
    }
}
