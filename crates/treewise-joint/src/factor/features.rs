//! The numbers that a factor sees of the variables before it.

use std::ops::Range;

/// The usual value of ln(1 + u²) for a standard number u.
pub(crate) const USUAL_SIZE: f64 = 0.5;
/// The shared scale counts so many more variables, each of the usual size.
pub(crate) const SCALE_PRIOR: f64 = 2.0;

/// The features of one variable: any number, then its indicators, and last the number's size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slot {
    pub(crate) first: usize,
    pub(crate) is_number: bool,
    pub(crate) indicators: usize,
}

impl Slot {
    /// The features that gates and means are linear in.
    pub(crate) fn values(self) -> Range<usize> {
        self.first..self.first + usize::from(self.is_number) + self.indicators
    }

    pub(crate) fn size(self) -> Option<usize> {
        self.is_number.then(|| self.values().end)
    }

    pub(crate) fn all(self) -> Range<usize> {
        self.first..self.values().end + usize::from(self.is_number)
    }

    /// Writes the features of a variable that has this standard `number` and this `class`.
    pub(crate) fn write(self, number: f64, class: usize, mut set: impl FnMut(usize, f64)) {
        if let Some(size) = self.size() {
            set(self.first, number);
            set(size, (1.0 + number * number).ln() - USUAL_SIZE);
        }
        let first = self.first + usize::from(self.is_number);
        (0..self.indicators).for_each(|k| set(first + k, f64::from(class == k + 1)));
    }
}

/// The feature that is always 1.
pub(crate) const CONSTANT: usize = 0;
/// The feature that holds the shared scale of all the numbers before a factor's own.
pub(crate) const SHARED: usize = 1;

/// The logarithm of the mean square of `count` numbers. In a Student t, half of it is the log
/// scale of the next.
pub(crate) fn shared_scale(squares: f64, count: usize) -> f64 {
    ((SCALE_PRIOR + squares) / (SCALE_PRIOR + count as f64)).ln()
}

/// Where each variable has its features.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Layout {
    pub(crate) slots: Vec<Slot>,
    /// The variable of each feature after the first two.
    owners: Vec<usize>,
}

impl Layout {
    /// For variables that each may be a number, and have so many indicators.
    pub(crate) fn new(variables: impl IntoIterator<Item = (bool, usize)>) -> Self {
        let mut layout = Self::default();
        for (variable, (is_number, indicators)) in variables.into_iter().enumerate() {
            let slot = Slot { first: layout.features(), is_number, indicators };
            layout.owners.extend(slot.all().map(|_| variable));
            layout.slots.push(slot);
        }
        layout
    }

    pub(crate) fn of_numbers(count: usize) -> Self {
        Self::new((0..count).map(|_| (true, 0)))
    }

    pub(crate) fn features(&self) -> usize {
        SHARED + 1 + self.owners.len()
    }

    pub(crate) fn owner(&self, feature: usize) -> Option<usize> {
        self.owners.get(feature.checked_sub(SHARED + 1)?).copied()
    }

    /// Whether `feature` is a variable's standard number.
    pub(crate) fn is_number(&self, feature: usize) -> bool {
        let slot = self.owner(feature).map(|variable| self.slots[variable]);
        slot.is_some_and(|slot| slot.is_number && slot.first == feature)
    }

    /// The features of some `parents`, and how many of them lead as the linear ones.
    pub(crate) fn of_parents(&self, parents: &[usize], shares_scale: bool) -> (Vec<usize>, usize) {
        let slots = || parents.iter().map(|&parent| self.slots[parent]);
        let mut features =
            Vec::from_iter([CONSTANT].into_iter().chain(slots().flat_map(Slot::values)));
        let linear = features.len();
        features.extend(shares_scale.then_some(SHARED));
        features.extend(slots().filter_map(Slot::size));
        (features, linear)
    }
}
