//! A fitted factor, a row at a time and in full precision.

use std::ops::Range;

use rand::RngExt;
use treewise_core::internal::Rng;

use super::expert::{Expert, LEAST_SCALE, LEAST_TAIL, LOG_REACH, log_sum};
use super::features::{CONSTANT, Layout, SHARED};

pub(crate) const MOST_EXPERTS: usize = 64;
pub(crate) const MOST_CLASSES: usize = 48;

/// What a factor gives the probability of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(crate) enum Head {
    Classes(usize),
    /// A number, by so many experts.
    Experts(usize),
}

/// How a factor's coefficients lie.
///
/// Each class has a score in all the features. Experts have first their gate's scores and then their
/// means, in the `linear` features. One log scale in all the features follows, then each expert's
/// offset to it, and last the log tail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) head: Head,
    pub(crate) linear: usize,
    pub(crate) features: usize,
}

impl Shape {
    /// The experts, or 0 for classes.
    #[inline(always)]
    pub(crate) fn experts(self) -> usize {
        if let Head::Experts(count) = self.head { count } else { 0 }
    }

    /// The outputs that see only the linear features.
    #[inline(always)]
    pub(crate) fn narrow(self) -> usize {
        2 * self.experts()
    }

    pub(crate) fn outputs(self) -> usize {
        if let Head::Classes(count) = self.head { count } else { self.narrow() + 1 }
    }

    /// The coefficients of an `output`.
    pub(crate) fn row(self, output: usize) -> Range<usize> {
        let narrow = output.min(self.narrow());
        let first = narrow * self.linear + (output - narrow) * self.features;
        first..first + if output < self.narrow() { self.linear } else { self.features }
    }

    pub(crate) fn rows(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.outputs()).map(move |output| self.row(output))
    }

    /// Where the experts' offsets begin.
    pub(crate) fn offsets(self) -> usize {
        self.row(self.outputs()).start
    }

    pub(crate) fn coefficients(self) -> usize {
        self.offsets() + self.experts() + usize::from(self.experts() > 0)
    }
}

/// The distribution of a class or of a number, given some features.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Factor {
    pub(crate) head: Head,
    /// The features that it sees, of which so many are `linear`.
    pub(crate) features: Vec<usize>,
    pub(crate) linear: usize,
    pub(crate) coefficients: Vec<f64>,
}

/// Picks one of some outcomes whose probabilities have these `logs`.
pub(crate) fn pick(logs: impl Iterator<Item = f64>, rng: &mut Rng) -> usize {
    let (mut left, mut last) = (rng.random::<f64>(), 0);
    for (k, log) in logs.enumerate() {
        left -= log.exp();
        last = if log > -30.0 { k } else { last };
        if left < 0.0 {
            break;
        }
    }
    last
}

impl Factor {
    /// Even classes or standard experts, without parents.
    pub(crate) fn plain(head: Head) -> Self {
        let shape = Shape { head, linear: 1, features: 1 };
        let mut coefficients = vec![0.0; shape.coefficients()];
        if shape.experts() > 0 {
            coefficients[shape.coefficients() - 1] = super::prior::USUAL_LOG_TAIL;
        }
        Self { head, features: vec![CONSTANT], linear: 1, coefficients }
    }

    pub(crate) fn shape(&self) -> Shape {
        Shape { head: self.head, linear: self.linear, features: self.features.len() }
    }

    pub(crate) fn parents(&self, layout: &Layout) -> Vec<usize> {
        let linear = self.features[..self.linear].iter();
        let mut parents = Vec::from_iter(linear.filter_map(|&feature| layout.owner(feature)));
        parents.dedup();
        parents
    }

    pub(crate) fn shares_scale(&self) -> bool {
        self.features.contains(&SHARED)
    }

    /// Scores only count by their differences, and one offset is the scale's own.
    pub(crate) fn free_parameters(&self) -> usize {
        self.coefficients.len()
            - self.shape().row(0).len()
            - usize::from(self.shape().experts() > 0)
    }

    fn output(&self, output: usize, row: &[f64]) -> f64 {
        let weights = &self.coefficients[self.shape().row(output)];
        weights.iter().zip(&self.features).map(|(weight, &feature)| weight * row[feature]).sum()
    }

    /// Writes the log probability of each class, for a `row` of all the features.
    pub(crate) fn classes(&self, row: &[f64], out: &mut Vec<f64>) {
        out.clear();
        out.extend((0..self.shape().outputs()).map(|class| self.output(class, row)));
        let total = log_sum(out.iter().copied());
        out.iter_mut().for_each(|log| *log -= total);
    }

    /// Writes the experts, for a `row` of all the features.
    pub(crate) fn experts(&self, row: &[f64], out: &mut Vec<Expert>) {
        let (shape, held) = (self.shape(), |log: f64| log.clamp(-LOG_REACH, LOG_REACH).exp());
        let (count, extras) = (shape.experts(), &self.coefficients[shape.offsets()..]);
        let (scale, tail) = (held(self.output(2 * count, row)), LEAST_TAIL + held(extras[count]));
        out.clear();
        out.extend((0..count).map(|k| Expert {
            log_weight: self.output(k, row),
            mean: self.output(count + k, row),
            scale: LEAST_SCALE + scale * held(extras[k]),
            tail,
        }));
        let total = log_sum(out.iter().map(|expert| expert.log_weight));
        out.iter_mut().for_each(|expert| expert.log_weight -= total);
    }

    /// Whether its parts suit each other, and it sees only the features that `is_known`.
    #[cfg(feature = "serde")]
    pub(crate) fn is_sound(&self, is_known: impl Fn(usize) -> bool) -> bool {
        let is_sized = match self.head {
            Head::Classes(count) => (1..=MOST_CLASSES).contains(&count),
            Head::Experts(count) => (1..=MOST_EXPERTS).contains(&count),
        };
        is_sized
            && (1..=self.features.len()).contains(&self.linear)
            && self.coefficients.len() == self.shape().coefficients()
            && self.coefficients.iter().all(|value| value.abs() < 1e9)
            && self.features.iter().all(|&feature| feature <= SHARED || is_known(feature))
    }
}
