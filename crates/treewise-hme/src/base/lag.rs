//! Inputs that are earlier values of a target.

/// One such input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lag {
    /// Its column among the inputs.
    pub input: usize,
    /// The target that it repeats.
    pub target: usize,
    /// How many rows later it does so: 1 or more.
    pub delay: usize,
    /// The class that it indicates, if the target has classes.
    pub class: Option<usize>,
}

impl Lag {
    /// The input that follows from this `value` of the target.
    pub(crate) fn input_from(self, value: f64) -> f64 {
        self.class.map_or(value, |class| f64::from(value == class as f64))
    }
}
