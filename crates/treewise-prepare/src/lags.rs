//! Inputs that are the targets of earlier rows.

use crate::variable::Variable;
use crate::{Design, Encoded, PrepareError};

/// One of a model's inputs that repeats a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaggedInput {
    /// Its place among the model's inputs.
    pub input: usize,
    /// The target's place among the targets.
    pub target: usize,
    /// How many rows later it repeats the target.
    pub delay: usize,
    /// The class that it indicates, if the target has classes.
    pub class: Option<usize>,
}

impl Design {
    /// How many earlier rows' targets are inputs. They come last, as `NAME_lag1` and so on.
    pub fn lags(&self) -> usize {
        self.lags
    }

    /// Each delay, with each target's place.
    fn delayed_targets(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        (1..=self.lags).flat_map(|delay| (0..self.targets.len()).map(move |target| (delay, target)))
    }

    pub(crate) fn lag_variables(&self) -> impl Iterator<Item = Variable> + '_ {
        self.delayed_targets().map(|(delay, target)| {
            let target = &self.targets[target];
            Variable { name: format!("{}_lag{delay}", target.name), ..target.clone() }
        })
    }

    /// The model's inputs that are lags.
    #[doc(hidden)]
    pub fn lagged_inputs(&self) -> Vec<LaggedInput> {
        let (first, mut all) = (self.inputs.iter().map(Variable::width).sum::<usize>(), Vec::new());
        for (delay, target) in self.delayed_targets() {
            let variable = &self.targets[target];
            for k in 0..variable.width() {
                let class = variable.levels.as_ref().map(|_| k + 1);
                all.push(LaggedInput { input: first + all.len(), target, delay, class });
            }
        }
        all
    }

    /// Adds the lags to the inputs of `rows`, and drops the first rows of each sequence, which only
    /// serve as lags.
    pub(crate) fn with_lags(&self, mut rows: Encoded) -> Result<Encoded, PrepareError> {
        if self.lags == 0 {
            return Ok(rows);
        }
        let places: Vec<usize> = rows.lengths().into_iter().flat_map(|length| 0..length).collect();
        let count = places.len();
        if places.iter().all(|&place| place < self.lags) {
            return Err(PrepareError::Empty("row after the lags of its sequence"));
        }
        for LaggedInput { target, delay, class, .. } in self.lagged_inputs() {
            let earlier =
                (0..count).map(|row| rows.targets[target * count + row.saturating_sub(delay)]);
            rows.inputs.extend(earlier.map(|value| match class {
                Some(class) if !value.is_nan() => f64::from(value == class as f64),
                _ => value,
            }));
            rows.input_count += 1;
        }
        rows.starts = places.iter().map(|&place| place == self.lags).collect();
        Ok(rows.select((0..count).filter(|&row| places[row] >= self.lags)))
    }
}
