//! What to know before trusting a separation.

use std::fmt;

use treewise_core::Stop;

/// What to know before trusting a separation. Rows, columns and components count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Warning {
    /// A column does not vary, and has no weight in any component.
    ConstantColumn {
        /// The column.
        column: usize,
    },
    /// Some columns are combinations of the others.
    ReducedRank {
        /// The rank of the data.
        rank: usize,
        /// The number of columns that vary.
        columns: usize,
    },
    /// There are too few samples for so many components.
    FewRows {
        /// The number of samples.
        rows: usize,
        /// The number of components.
        components: usize,
    },
    /// A few samples hold much of the variance, or lie far beyond the rest of a column.
    Spikes {
        /// Those samples.
        rows: Vec<usize>,
    },
    /// Several components look Gaussian, so any rotation of them is as good.
    GaussianComponents {
        /// Those components.
        components: Vec<usize>,
    },
    /// Several series have spectra so alike that any rotation of them is as good.
    AlikeSpectra {
        /// Those components.
        components: Vec<usize>,
    },
    /// Nearly all components chain into one cluster.
    OneLump {
        /// The size of the cluster.
        components: usize,
        /// The number of groups for [`regroup`](crate::Separation::regroup) that stands out most.
        suggested_groups: usize,
    },
    /// Some rows were left out as unlikely, as was asked.
    RejectedRows {
        /// The number left out.
        rejected: usize,
        /// The number of rows.
        rows: usize,
    },
    /// The fit stopped at its iteration limit.
    IterationLimit,
    /// The steps over all the rows of a long recording ended at their limit.
    PassLimit,
    /// The fit stopped where no step lowered the objective, although its gradient promised a gain.
    LineSearchFailed,
    /// The fit stopped at a matrix that could not be factorised.
    FactorisationFailed,
    /// The search used up its fixed number of moves while moves still helped.
    MoveBudget,
}

/// The first few numbers of a list.
pub(crate) fn some_of(numbers: &[usize]) -> String {
    const SHOWN: usize = 10;
    let shown: Vec<String> = numbers.iter().take(SHOWN).map(usize::to_string).collect();
    match numbers.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

impl Warning {
    /// The warning that a fit gets for stopping in this way.
    pub(crate) fn of_stop(stop: Stop) -> Option<Self> {
        match stop {
            Stop::IterationLimit => Some(Self::IterationLimit),
            Stop::LineSearchFailed => Some(Self::LineSearchFailed),
            Stop::FactorisationFailed => Some(Self::FactorisationFailed),
            Stop::MoveBudget => Some(Self::MoveBudget),
            _ => None,
        }
    }

    /// The warning's text, with any column called by its name among `names`.
    pub fn message(&self, names: &[String]) -> String {
        match self {
            Self::ConstantColumn { column } if let Some(name) = names.get(*column) => {
                format!("column {name:?} is constant, and was left out")
            }
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ConstantColumn { column } => write!(f, "column {column} is constant, and was left out"),
            Self::ReducedRank { rank, columns } => {
                write!(f, "the {columns} columns that vary have rank {rank}: some are combinations of the others")
            }
            Self::FewRows { rows, components } => {
                write!(f, "{rows} rows are too few to trust {components} components; use more rows or fewer components")
            }
            Self::Spikes { rows } => {
                write!(f, "spikes may distort every component; check or remove rows {}", some_of(rows))
            }
            Self::GaussianComponents { components } => write!(
                f,
                "components {} look Gaussian, so they cannot be told apart; if they are time series, try the spectral contrast",
                some_of(components)
            ),
            Self::AlikeSpectra { components } => write!(
                f,
                "components {} have spectra too alike to tell them apart; if they are not Gaussian, try another contrast",
                some_of(components)
            ),
            Self::OneLump { components, suggested_groups } => write!(
                f,
                "the forest chains {components} components into one cluster; try a cut into {suggested_groups} groups"
            ),
            Self::RejectedRows { rejected, rows } => write!(f, "{rejected} of {rows} rows were left out as unlikely"),
            Self::IterationLimit => f.write_str("the fit stopped at its iteration limit, with its best model so far; raise the limit"),
            Self::PassLimit => f.write_str("the passes over all the rows ended at their limit while they still helped; raise the limit"),
            Self::MoveBudget => f.write_str(
                "the search ran out of moves while they still helped, so a better forest may exist; try more starts or fewer components",
            ),
            Self::LineSearchFailed => f.write_str(
                "the fit stopped before it converged, where no step helped; check the data for spikes, or try another seed or method",
            ),
            Self::FactorisationFailed => f.write_str(
                "the fit stopped before it converged, at a matrix that could not be factorised; ask for fewer components",
            ),
        }
    }
}
