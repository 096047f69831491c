//! One column's values, as its factors see them.

use rand::RngExt;
use treewise_core::internal::Rng;

use super::levels::Levels;
use super::numbers::Numbers;
use crate::factor::{Expert, Slot, pick};

/// The draws out of bounds that are made again, before one is moved to the bound.
const REDRAWS: usize = 20;

/// What the experts must give, for a column to have some value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Latent {
    Point(f64),
    Cell { low: f64, high: f64 },
}

impl Latent {
    pub(crate) fn log_density(self, expert: &Expert) -> f64 {
        match self {
            Self::Point(y) => expert.log_density(y),
            Self::Cell { low, high } => expert.log_mass(low, high),
        }
    }

    /// One of its points at random. The density there, times [`Self::width`], estimates its own.
    pub(crate) fn point(self, rng: &mut Rng) -> f64 {
        match self {
            Self::Point(y) => y,
            Self::Cell { low, high } => low + (high - low) * rng.random::<f64>(),
        }
    }

    pub(crate) fn width(self) -> f64 {
        if let Self::Cell { low, high } = self { (high - low).max(1e-300) } else { 1.0 }
    }
}

/// The ways in which a value can come about: as a class of its own, or as class 0 and then from the
/// experts. Its density is the sum of those, times a share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Coded {
    pub(crate) class: Option<usize>,
    pub(crate) latent: Option<Latent>,
    pub(crate) log_share: f64,
}

/// How one column is described.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(crate) enum Column {
    /// It has this value, or only gaps, and takes no part in the density.
    Constant(Option<f64>),
    Levels(Levels),
    Numbers(Numbers),
}

impl Column {
    pub(crate) fn numbers(&self) -> Option<&Numbers> {
        if let Self::Numbers(numbers) = self { Some(numbers) } else { None }
    }

    /// Numbers that may have any value.
    pub(crate) fn unbounded() -> Self {
        Self::Numbers(Numbers::unbounded())
    }

    /// The nearest value to `value` that the column could have been recorded with.
    pub(crate) fn recorded(&self, value: f64) -> f64 {
        self.numbers().map_or(value, |numbers| numbers.within_bounds(numbers.recorded(value)))
    }

    pub(crate) fn classes(&self) -> usize {
        match self {
            Self::Constant(_) => 1,
            Self::Levels(levels) => levels.classes(),
            Self::Numbers(numbers) => numbers.piles.len() + 1,
        }
    }

    /// Whether it has a number among its features, and how many indicators.
    pub(crate) fn features(&self) -> (bool, usize) {
        match self.numbers() {
            // Two values need one indicator, and their number would say no more.
            Some(numbers) if numbers.is_list && numbers.piles.len() == 2 => (false, 1),
            Some(numbers) if numbers.is_list => (true, numbers.piles.len() - 2),
            numbers => (numbers.is_some(), self.classes() - 1),
        }
    }

    /// `None` for a gap, and for a level that the fit never saw.
    pub(crate) fn code(&self, value: f64) -> Option<Coded> {
        let of_class = |(class, log_share)| Coded { class: Some(class), latent: None, log_share };
        match self {
            Self::Constant(_) => Some(of_class((0, 0.0))),
            _ if value.is_nan() => None,
            Self::Levels(levels) => levels.class_of(value).map(of_class),
            Self::Numbers(numbers) => Some(numbers.code(value)),
        }
    }

    /// Whether `value` tells nothing of the other columns, as a gap and an unseen level do.
    pub(crate) fn is_unknown(&self, value: f64) -> bool {
        match self {
            Self::Constant(_) => false,
            Self::Levels(levels) => value.is_nan() || levels.class_of(value).is_none(),
            Self::Numbers(_) => value.is_nan(),
        }
    }

    /// Writes the features of `value` into its `slot`, and returns the square of any standard number.
    pub(crate) fn write(&self, value: f64, slot: Slot, set: impl FnMut(usize, f64)) -> f64 {
        let (number, class) = match self {
            Self::Constant(_) => (0.0, 0),
            Self::Levels(levels) => (0.0, levels.class_of(value).map_or(0, |(class, _)| class)),
            Self::Numbers(numbers) => (numbers.standard(value), numbers.class_of(value)),
        };
        slot.write(number, class, set);
        if slot.is_number { number * number } else { 0.0 }
    }

    /// Draws a value, from the log probabilities of the `classes` and from the `experts`.
    pub(crate) fn draw(&self, classes: &[f64], experts: &[Expert], rng: &mut Rng) -> f64 {
        let numbers = match self {
            Self::Constant(value) => return value.unwrap_or(f64::NAN),
            Self::Levels(levels) => return levels.draw(pick(classes.iter().copied(), rng), rng),
            Self::Numbers(numbers) => numbers,
        };
        if numbers.is_list {
            let listed = crate::factor::log_sum(classes[1..].iter().copied());
            return numbers.piles[pick(classes[1..].iter().map(|log| log - listed), rng)];
        }
        if let Some(pile) = pick(classes.iter().copied(), rng).checked_sub(1) {
            return numbers.piles[pile];
        }
        let mut value = f64::NAN;
        for _ in 0..REDRAWS {
            let expert = experts[pick(experts.iter().map(|expert| expert.log_weight), rng)];
            value = numbers.value_at(expert.draw(rng));
            if numbers.allows(value) {
                break;
            }
        }
        numbers.within_bounds(value)
    }

    #[cfg(feature = "serde")]
    pub(crate) fn is_sound(&self) -> bool {
        match self {
            Self::Constant(_) => true,
            Self::Levels(levels) => levels.is_sound(),
            Self::Numbers(numbers) => numbers.is_sound(),
        }
    }
}
