//! A fitted model of any family.

use serde::{Deserialize, Serialize};
use treewise_hme::{Hme, MarkovTree, Mixture};
use treewise_prepare::Design;
use treewise_rooms::RoomModel;
use treewise_tca::{Separation, TcaDensity};

/// A fitted model of any family.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Model {
    /// From TCA or ICA.
    Separation(Separation),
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
}

impl Model {
    /// The components of a separation, or of a density on them.
    pub fn separation(&self) -> Option<&Separation> {
        match self {
            Self::Separation(separation) => Some(separation),
            Self::Density(density) => Some(density.separation()),
            _ => None,
        }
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

    pub(crate) fn is_markov(&self) -> bool {
        matches!(self, Self::Markov { .. })
    }
}
