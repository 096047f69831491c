//! What to know before trusting a fit.

use std::fmt;

use treewise_core::{FitReport, Stop};

use crate::family::Family;

/// What to know before trusting a fit. Columns and nodes count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Warning {
    /// An input, or a column of a mixture, does not vary and was left out.
    ConstantColumn {
        /// The column.
        column: usize,
    },
    /// Some inputs are combinations of the others, so that their coefficients mean little.
    ReducedRank {
        /// The rank of the inputs.
        rank: usize,
        /// The number of inputs that vary.
        columns: usize,
    },
    /// An expert or a component has a variance at its floor.
    AtFloor {
        /// The node, or the component of a mixture.
        node: usize,
    },
    /// A node tells its classes or its children apart without error.
    Separated {
        /// The node.
        node: usize,
    },
    /// An expert or a component has fewer rows than coefficients.
    Starved {
        /// The node, or the component of a mixture.
        node: usize,
    },
    /// The weights average well under one, though they count as numbers of rows.
    SmallWeights,
    /// A Markov tree has too many joint states for exact inference.
    MeanField,
    /// An on-line model suits its latest rows much better than the earlier ones.
    Drift,
    /// The fit stopped at its iteration limit.
    IterationLimit,
    /// EM could go no further, although it had not reached a maximum.
    Stalled {
        /// What stopped it.
        stop: Stop,
    },
    /// The search for a size ended at the largest that it tries, while larger models still gained.
    SizeLimit,
    /// Some rows were left out, because each holds a value very far from the rest of its column.
    WildRows {
        /// The first of them.
        first: usize,
        /// How many there are.
        count: usize,
    },
    /// A few values of an input lie very far from the rest. The model holds that input within the
    /// edge of the rest, in predictions too.
    WildInput {
        /// The column.
        column: usize,
    },
    /// An input nearly repeats earlier ones, and the ridge hides what their difference says of the
    /// target.
    HiddenDifference {
        /// The column.
        column: usize,
    },
    /// The target looks like one for another family.
    OtherFamily {
        /// The family that suits it.
        family: Family,
    },
    /// A zero-inflated model met no zero.
    NoZeros,
    /// Different parameters give the same distribution, so the estimates are one choice of many.
    NotIdentified {
        /// The free probabilities in the table of the data, if the parameters outnumber those.
        cells: Option<usize>,
    },
}

impl Warning {
    /// The warning that a reason to stop deserves, if any.
    pub(crate) fn of_stop(stop: Stop) -> Option<Self> {
        match stop {
            Stop::Converged | Stop::HeldOut | Stop::EndOfData => None,
            Stop::IterationLimit => Some(Self::IterationLimit),
            Stop::SizeLimit => Some(Self::SizeLimit),
            stop => Some(Self::Stalled { stop }),
        }
    }

    /// The warning's text, with any column called by its name among `names`.
    pub fn message(&self, names: &[String]) -> String {
        fmt::from_fn(|f| self.write(names, f)).to_string()
    }

    fn write(&self, names: &[String], f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let called = |column: &usize| match names.get(*column) {
            Some(name) => format!("column {name:?}"),
            None => format!("column {column}"),
        };
        match self {
            Self::ConstantColumn { column } => write!(f, "{} is constant, and was left out", called(column)),
            Self::ReducedRank { rank, columns } => write!(
                f,
                "the {columns} inputs that vary have rank {rank}, so their separate coefficients mean little; leave out those that repeat others"
            ),
            Self::AtFloor { node } => write!(
                f,
                "expert or component {node} has a variance at its floor, and so does its density; look for repeated, rounded or dependent values"
            ),
            Self::Separated { node } => write!(
                f,
                "node {node} separates some rows perfectly, so only the ridge or the stopping rule keeps its coefficients finite; do not rely on their size"
            ),
            Self::Starved { node } => {
                write!(f, "expert or component {node} has fewer rows than coefficients; use fewer of them")
            }
            Self::SmallWeights => f.write_str(
                "the weights count as numbers of rows, and average under one half; scale them up unless that is meant",
            ),
            Self::MeanField => f.write_str("the tree has over 512 joint states, so inference is approximate and the log-likelihood is a lower bound; use fewer gates for an exact one"),
            Self::Drift => f.write_str("the model suits the last rows much better than the earlier ones; if they are sorted, shuffle them, and if they drift, set the memory"),
            Self::IterationLimit => f.write_str("the fit stopped at its iteration limit, with its best model so far; raise the limit"),
            Self::Stalled { stop } => write!(f, "EM stopped short of a maximum ({stop}), with its best model so far; try a ridge, more starts or a smaller model"),
            Self::SizeLimit => f.write_str("the search stopped at the largest size that it tries, while larger models still gained; this model is the best of those tried, and a size that you give may be larger"),
            Self::WildRows { count, .. } => write!(f, "{count} of the rows hold a value very far from the rest of its column, and were left out; if such values are real, set the ridge to 0, or use a family with heavy tails"),
            Self::WildInput { column } => write!(f, "{} has values very far from the rest, which the model holds at the edge of the rest; blank them if they stand for missing values, and take logarithms or set the ridge to 0 if they are real", called(column)),
            Self::HiddenDifference { column } => write!(f, "{} nearly repeats other inputs, and the ridge hides what their small difference says of the target; give that difference as an input, or set the ridge to 0", called(column)),
            Self::NoZeros => f.write_str("the target is never zero, so the gate of excess zeros has nothing to learn; fit without zero inflation"),
            Self::NotIdentified { cells: Some(cells) } => write!(f, "the model is not identified: it has more parameters than the {cells} free probabilities that such rows can tell, so other estimates fit as well; use fewer experts, or more targets, inputs or trials"),
            Self::NotIdentified { cells: None } => f.write_str("the model is not identified at this fit: the likelihood is flat in some direction, so other estimates fit as well; use fewer experts or inputs"),
            Self::OtherFamily { family } => write!(f, "the target holds only {}, which the {family} family suits; consider that family", family.range()),
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(&[], f)
    }
}

/// Records that a search ended at its largest size, which is a limit and not convergence.
pub(crate) fn note_size_limit(report: &mut FitReport<Warning>) {
    report.warnings.push(Warning::SizeLimit);
    if matches!(report.stop, Stop::Converged | Stop::HeldOut) {
        report.stop = Stop::SizeLimit;
    }
}
