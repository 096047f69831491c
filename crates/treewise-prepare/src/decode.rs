//! From the numbers of a design's targets back to the cells of a table.

use std::collections::HashSet;

use crate::calendar::spell;
use crate::inputs::Coding;
use crate::levels::{Matcher, labels};
use crate::spelling::Spelling;
use crate::{Column, Design, Table};

/// The `classes` that have these `numbers`. It is a column of numbers if all the classes are numbers.
fn class_column(classes: &[String], numbers: impl Iterator<Item = usize>) -> Column {
    let value = |class: &String| class.parse().ok().filter(|value: &f64| value.is_finite());
    let Some(values) = classes.iter().map(value).collect::<Option<Vec<_>>>() else {
        return Column::Categories(numbers.map(|k| classes.get(k).cloned()).collect());
    };
    let (mut column, mut spelling) = (Vec::new(), Spelling::default());
    for (row, k) in numbers.enumerate() {
        column.push(values.get(k).copied().unwrap_or(f64::NAN));
        spelling.add_exception(row, classes.get(k).map_or("", String::as_str));
    }
    Column::Spelled(column, Box::new(spelling))
}

impl Column {
    /// A column of `values`, which are written without a point if all are whole.
    #[doc(hidden)]
    pub fn of_counts(values: Vec<f64>) -> Self {
        match values.iter().all(|value| value.is_nan() || value.fract() == 0.0) {
            true => Self::Spelled(values, Box::new(Spelling::without_points())),
            false => Self::Numbers(values),
        }
    }
}

impl Design {
    /// Whether it is the design of a density that takes categories and dates.
    #[doc(hidden)]
    pub fn takes_any_column(&self) -> bool {
        self.targets.iter().any(|target| target.coding == Coding::Codes)
    }

    /// Whether the numbers of a `target` stand for classes or for dates.
    #[doc(hidden)]
    pub fn is_coded(&self, target: usize) -> bool {
        !self.classes_of(target).is_empty() || self.targets[target].calendar.is_some()
    }

    /// The column of a `target` that has these `values`. Classes are spelt as in the fit, and a number that
    /// is no class's gives a gap.
    #[doc(hidden)]
    pub fn decode(&self, target: usize, values: Vec<f64>) -> Column {
        if self.targets[target].calendar.is_some() {
            let has_time = values.iter().any(|days| (days - days.round()).abs() > 1e-6);
            let date = |days: f64| days.is_finite().then(|| spell(days, has_time));
            return Column::Categories(values.into_iter().map(date).collect());
        }
        let number = |value: f64| if value.is_finite() { value as usize } else { usize::MAX };
        match self.classes_of(target) {
            [] if self.targets[target].coding == Coding::Codes => Column::of_counts(values),
            [] => Column::Numbers(values),
            classes => class_column(classes, values.into_iter().map(number)),
        }
    }

    /// The same design, whose targets also have each class of `table` that they lacked, after their own.
    #[must_use]
    #[doc(hidden)]
    pub fn with_classes_of(mut self, table: &Table) -> Self {
        for target in &mut self.targets {
            let (Some(levels), Ok(column)) = (&mut target.levels, table.find(&target.name)) else {
                continue;
            };
            let (matcher, mut seen) = (Matcher::new(levels, target.keeps_spelling), HashSet::new());
            let cells = labels(table, column, levels).into_iter().flatten();
            let new =
                cells.filter(|label| matcher.level(label).is_none() && seen.insert(label.clone()));
            let new = Vec::from_iter(new.map(String::from));
            levels.extend(new);
        }
        self
    }
}
