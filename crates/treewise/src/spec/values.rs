//! The types of the options' values, and how messages state them.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use treewise_hme::Family;
use treewise_prepare::Span;

use super::choices::Choice;
use super::start_model::StartModel;

/// No option takes a longer list, so a longer range is cut here and then refused.
pub(super) const MOST_COUNTS: usize = 1025;

/// One count or several, such as the sizes to compare. A number, a range or a list converts into it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "OneOrSeveral")]
pub struct Counts(pub(crate) Vec<usize>);

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrSeveral {
    One(usize),
    Several(Vec<usize>),
}

impl From<OneOrSeveral> for Counts {
    fn from(counts: OneOrSeveral) -> Self {
        match counts {
            OneOrSeveral::One(count) => count.into(),
            OneOrSeveral::Several(counts) => counts.into(),
        }
    }
}

impl From<usize> for Counts {
    fn from(count: usize) -> Self {
        Self(vec![count])
    }
}

impl From<Vec<usize>> for Counts {
    fn from(counts: Vec<usize>) -> Self {
        Self(counts)
    }
}

impl From<RangeInclusive<usize>> for Counts {
    fn from(counts: RangeInclusive<usize>) -> Self {
        Self(counts.take(MOST_COUNTS + 1).collect())
    }
}

impl Counts {
    /// The counts as a range, if they rise in steps of one.
    pub(crate) fn as_range(&self) -> Option<RangeInclusive<usize>> {
        let range = *self.0.first()?..=*self.0.last()?;
        self.0.iter().copied().eq(range.clone()).then_some(range)
    }
}

/// How to stop EM before it fits the noise. In a file it is the number alone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum EarlyStopping {
    /// Choose the number of steps by cross-validation with this many folds, then fit all the rows.
    Folds(usize),
    /// Hold out this share of the rows at random, and keep the step that suits them best.
    HeldOut(f64),
}

/// An option's value, as a message or a summary states it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stated {
    /// The option is named without a value.
    Any,
    /// On or off.
    Switch(bool),
    /// The name of a choice or of a column.
    Name(String),
    /// The names of some columns.
    Names(Vec<String>),
    /// A number, or several.
    Figures(String),
}

/// The type of an option's value.
pub(super) trait Value {
    /// The values of the type, in words that follow "must be".
    fn wanted() -> String;
    fn stated(&self) -> Stated;
}

fn listed(items: &[impl fmt::Display]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

impl<T: Choice> Value for T {
    fn wanted() -> String {
        let names: Vec<_> = T::ALL.iter().map(|choice| format!("'{}'", choice.name())).collect();
        format!("one of {}", names.join(", "))
    }

    fn stated(&self) -> Stated {
        Stated::Name(self.name().into())
    }
}

macro_rules! values {
    ($($type:ty: $wanted:literal, |$value:ident| $stated:expr;)+) => {$(
        impl Value for $type {
            fn wanted() -> String {
                $wanted.into()
            }

            fn stated(&self) -> Stated {
                let $value = self;
                $stated
            }
        }
    )+};
}

values! {
    bool: "true or false", |is_on| Stated::Switch(*is_on);
    usize: "a whole number, zero or more", |count| Stated::Figures(count.to_string());
    u64: "a whole number, zero or more", |seed| Stated::Figures(seed.to_string());
    f64: "a number", |number| Stated::Figures(number.to_string());
    String: "the name of a column", |name| Stated::Name(name.clone());
    Vec<String>: "a list of the names of columns", |names| Stated::Names(names.clone());
    Vec<Span>: "a list of spans, such as 100..200", |spans| Stated::Figures(listed(spans));
    Vec<Vec<f64>>: "a matrix, with a row for each component", |rows| {
        Stated::Figures(format!("({} given rows)", rows.len()))
    };
    Counts: "a whole number or a list of them, zero or more", |counts| {
        Stated::Figures(match counts.as_range() {
            Some(range) if counts.0.len() > 1 => format!("{}..{}", range.start(), range.end()),
            _ => listed(&counts.0),
        })
    };
    Vec<Family>: "a list of the names of families", |families| {
        Stated::Names(families.iter().map(|family| family.name().into()).collect())
    };
    Vec<f64>: "a list of numbers", |numbers| Stated::Figures(listed(numbers));
    StartModel: "a fitted model", |_model| Stated::Figures("(a given model)".into());
    EarlyStopping: "a share of the rows, or a number of folds", |rule| match rule {
        EarlyStopping::Folds(folds) => folds.stated(),
        EarlyStopping::HeldOut(share) => share.stated(),
    };
}
