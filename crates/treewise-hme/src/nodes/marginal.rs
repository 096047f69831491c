//! What one expert says of one target in one row.

/// The most parameters that a family has beside its linear predictor.
pub(crate) const MOST_NOISE_PARAMETERS: usize = 2;

/// One member of a family of distributions, in standardised units.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Marginal {
    /// The mean, or the centre of a symmetric distribution.
    pub(crate) mean: f64,
    /// The family's other parameters, such as a deviation or a shape, in the family's order.
    pub(crate) noise: [f64; MOST_NOISE_PARAMETERS],
}

impl Marginal {
    /// A distribution with this mean, and these first values of `noise`.
    pub(crate) fn new(mean: f64, noise: &[f64]) -> Self {
        Self { mean, noise: std::array::from_fn(|k| noise.get(k).copied().unwrap_or(0.0)) }
    }
}
