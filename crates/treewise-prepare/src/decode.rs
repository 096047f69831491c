//! From the numbers of a design's targets back to the cells of a table.

use std::collections::HashSet;

use crate::calendar::spell;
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

impl Design {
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
