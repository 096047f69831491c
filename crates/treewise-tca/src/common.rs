//! The options that every method of separation has.

use crate::{Control, TcaError};

const MOST_STARTS: usize = 10_000;

/// The options that every method has. `None` stands for the method's default.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the configs' methods of the same names say what they are")]
pub struct Common {
    pub components: Option<usize>,
    pub starts: Option<usize>,
    pub max_iterations: Option<usize>,
    pub tolerance: Option<f64>,
    pub resolution: Option<Vec<f64>>,
    pub control: Control,
}

impl Common {
    /// Refuses options that are out of range.
    pub fn check(&self) -> Result<(), TcaError> {
        if self.starts == Some(0) || self.max_iterations == Some(0) {
            return Err(TcaError::Option("the starts and the iteration limit must be at least 1"));
        }
        if self.starts > Some(MOST_STARTS) {
            return Err(TcaError::Option("there can be at most 10000 starts; ask for fewer"));
        }
        if self.tolerance.is_some_and(|tolerance| !(0.0..f64::INFINITY).contains(&tolerance)) {
            return Err(TcaError::Option("the tolerance must be finite, and 0 or more"));
        }
        if self.resolution.iter().flatten().any(|step| !(0.0..f64::INFINITY).contains(step)) {
            return Err(TcaError::Option(
                "each step of the resolution must be finite, and 0 or more",
            ));
        }
        Ok(())
    }
}
