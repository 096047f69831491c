//! A fitted model of any family.

use serde::{Deserialize, Serialize};
use treewise_core::{FitReport, Stop};
use treewise_hme::{Hme, MarkovTree, Mixture};
use treewise_joint::TableDensity;
use treewise_prepare::Design;
use treewise_rooms::RoomModel;
use treewise_tca::{Separation, States, TcaDensity, Warning};

/// A fitted model of any family.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Model {
    /// From TCA or ICA.
    Separation(Separation),
    /// Several separations, with a Markov chain between them.
    States(States),
    /// A density on components.
    Density(TcaDensity),
    /// A Gaussian mixture.
    Mixture(Mixture),
    /// A hierarchical mixture of experts.
    Experts {
        /// How its inputs and targets come from a table.
        design: Design,
        /// The model.
        model: Hme,
    },
    /// A hidden Markov decision tree.
    Markov {
        /// How its inputs, targets and sequences come from a table.
        design: Design,
        /// The model.
        model: MarkovTree,
    },
    /// From a convolutive separation.
    Room(RoomModel),
    /// The density of a table of any columns.
    Table {
        /// How its columns come from a table. All of them are targets.
        design: Design,
        /// The model.
        model: TableDensity,
    },
}

impl Model {
    /// The components of a separation, or of a density on them. A table's density has them only if all
    /// its columns hold numbers.
    pub fn separation(&self) -> Option<&Separation> {
        match self {
            Self::Separation(separation) => Some(separation),
            Self::Density(density) => Some(density.separation()),
            Self::Table { design, model } => {
                let (columns, separation) = model.separation()?;
                (columns.len() == design.targets().len()).then_some(separation)
            }
            _ => None,
        }
    }

    /// The model, if it has states.
    pub fn states(&self) -> Option<&States> {
        if let Self::States(states) = self { Some(states) } else { None }
    }

    /// The separation of each state, or the only one, or none.
    pub(crate) fn separations(&self) -> &[Separation] {
        let only = self.separation().map(std::slice::from_ref);
        only.or(self.states().map(States::separations)).unwrap_or_default()
    }

    /// The report of the first separation that did not converge, or else of the first.
    pub(crate) fn separation_report(&self) -> Option<&FitReport<Warning>> {
        let reports = self.separations().iter().map(Separation::report);
        reports.min_by_key(|report| report.stop == Stop::Converged)
    }

    /// The filters of a convolutive separation.
    pub fn room(&self) -> Option<&RoomModel> {
        if let Self::Room(model) = self { Some(model) } else { None }
    }

    /// The design and the tree of a mixture of experts or of a Markov tree.
    pub fn tree(&self) -> Option<(&Design, &Hme)> {
        match self {
            Self::Experts { design, model } => Some((design, model)),
            Self::Markov { design, model } => Some((design, model.tree())),
            _ => None,
        }
    }

    /// Whether its rows form sequences: those of a Markov tree, or of a tree with lags.
    #[doc(hidden)]
    pub fn is_ordered(&self) -> bool {
        self.is_markov() || self.tree().is_some_and(|(design, _)| design.lags() > 0)
    }

    /// Whether a row's distribution depends on the targets of earlier rows.
    pub(crate) fn looks_back(&self) -> bool {
        self.is_ordered() || self.tree().is_some_and(|(_, tree)| tree.has_subjects())
    }

    /// The targets whose predictions get a root mean square error: those of numbers, unless censored.
    pub(crate) fn measured_targets(&self) -> Vec<usize> {
        let Some((_, tree)) = self.tree() else { return Vec::new() };
        let (families, classes) = (tree.families(), tree.class_counts());
        let is_measured =
            |&j: &usize| classes[j] == 0 && !(tree.is_censored() && families[j].is_continuous());
        (0..tree.targets()).filter(is_measured).collect()
    }

    pub(crate) fn is_markov(&self) -> bool {
        matches!(self, Self::Markov { .. })
    }
}
