//! The options whose value is one of a few names.

use serde::{Deserialize, Serialize};
use treewise_hme::{Criterion, Family};
use treewise_prepare::Change;
use treewise_scalp::Kind;

/// A value that front ends list and ask for by name.
pub trait Choice: Copy + Send + Sync + 'static {
    /// Every value.
    const ALL: &[Self];
    /// Its name in options and in files.
    fn name(self) -> &'static str;
    /// What it is for, as a line of help.
    fn purpose(self) -> &'static str;
}

macro_rules! choices {
    ($(
        $(#[doc = $doc:literal])+
        $choice:ident { $($variant:ident = $name:literal: $purpose:literal,)+ }
    )+) => {$(
        $(#[doc = $doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $choice {
            $(#[doc = concat!($purpose, ".")] #[serde(rename = $name)] $variant,)+
        }

        impl Choice for $choice {
            const ALL: &[Self] = &[$(Self::$variant),+];

            fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            fn purpose(self) -> &'static str {
                match self { $(Self::$variant => $purpose,)+ }
            }
        }
    )+};
}

choices! {
    /// What a model is for.
    Task {
        Separation = "separation": "Unmixing signals into components",
        Density = "density": "The density of whole rows",
        Prediction = "prediction": "The distribution of some columns, given the others",
    }

    /// How signals are separated.
    Method {
        Tca = "tca": "Tree-dependent component analysis",
        FastIca = "fastica": "ICA by fixed-point iteration",
        Jade = "jade": "ICA from fourth cumulants",
        Picard = "picard": "ICA by preconditioned quasi-Newton steps",
        Infomax = "infomax": "Extended Infomax by the same steps: the components may correlate",
        Amica = "amica": "AMICA's model: they may correlate, and each has a density of its own",
        Sobi = "sobi": "Independent time series, from their covariances at many lags",
        Tdsep = "tdsep": "The same at a few lags",
        Pham = "pham": "Independent time series, from their spectra",
    }

    /// What ties the components of TCA.
    Structure {
        Clusters = "clusters": "Uncorrelated components, with edges only where they are dependent",
        Tree = "tree": "Components that may correlate, on one tree",
    }

    /// How TCA measures dependence.
    Contrast {
        Kde = "kde": "Kernel density estimates: the most accurate",
        Kgv = "kgv": "The kernel generalised variance",
        Cumulant = "cumulant": "Third and fourth cumulants: the quickest",
        Spectral = "spectral": "Spectra: for time series, even Gaussian ones",
    }

    /// How TCA's search leaves local minima.
    Search {
        Moves = "moves": "Gradient descent, and moves out of local minima",
        Rehang = "rehang": "Gradient descent, and one round of re-hanging nodes",
        Descent = "descent": "Gradient descent alone",
        Grow = "grow": "Gradient descent, adding one edge at a time",
        Subtrees = "subtrees": "Gradient descent, and moves within the subtrees that stand most apart",
        Sweep = "sweep": "Grid searches over pairs of components: slow",
    }

    /// Where TCA's search begins.
    Start {
        Picard = "picard": "At the result of Picard's ICA",
        FastIca = "fastica": "At the result of FastICA",
        Jade = "jade": "At the result of JADE",
        Cumulant = "cumulant": "At the result of TCA with cumulants",
        Kde = "kde": "At the result of TCA with kernel density estimates",
        Sobi = "sobi": "At the result of SOBI",
        Tdsep = "tdsep": "At the result of TDSEP",
        Pham = "pham": "At the result of Pham's method",
        Random = "random": "At a random rotation",
    }

    /// The kind of density.
    DensityKind {
        Tca = "tca": "Components on a tree, with a mixture of experts on each edge",
        Gaussian = "gaussian": "One Gaussian",
        Mixture = "mixture": "A mixture of Gaussians",
        Independent = "independent": "Independent columns, each a mixture",
        ChowLiu = "chow-liu": "The columns on a tree, with a mixture of experts on each edge",
        Ica = "ica": "Independent components, each a mixture",
        Loudness = "loudness": "Components that grow loud together: for recordings",
        Graph = "graph": "Components with any number of parents each",
        Columns = "columns": "The columns themselves, with any number of parents each: for any table",
    }

    /// The form of the Gaussians' covariance matrices.
    Covariance {
        Full = "full": "Each Gaussian has its own",
        Diagonal = "diagonal": "Each has its own variances, and no correlations",
        Tied = "tied": "All share one",
        Spherical = "spherical": "Each has one variance for all the columns",
        Principal = "principal": "Probabilistic principal components: some factors, and one variance of noise",
        Canonical = "canonical": "Canonical correlation: factors that a first set of columns shares with the others",
    }

    /// How gates choose among their children.
    Gates {
        Linear = "linear": "A softmax of linear scores",
        Bayes = "bayes": "Bayes' rule on a Gaussian density of the inputs at each expert",
    }
}

impl Choice for Family {
    const ALL: &[Self] = Self::ALL;

    fn name(self) -> &'static str {
        Self::name(self)
    }

    fn purpose(self) -> &'static str {
        Self::purpose(self)
    }
}

impl Choice for Criterion {
    const ALL: &[Self] = &[Self::Bic, Self::Aic, Self::Icl];

    fn name(self) -> &'static str {
        match self {
            Self::Aic => "aic",
            Self::Icl => "icl",
            _ => "bic",
        }
    }

    fn purpose(self) -> &'static str {
        match self {
            Self::Aic => "Akaike's criterion, which favours larger models",
            Self::Icl => {
                "BIC plus the entropy of the posteriors, which favours experts that stand apart"
            }
            _ => "Schwarz's criterion: the description length",
        }
    }
}

impl Choice for Kind {
    const ALL: &[Self] = Self::ALL;

    fn name(self) -> &'static str {
        self.name()
    }

    fn purpose(self) -> &'static str {
        match self {
            Self::Eye => "Blinks, and movements of the eyes",
            Self::Heart => "Heartbeats",
            Self::Muscle => "Tense muscles",
            Self::Line => "The hum of the mains",
            Self::Channel => "The noise of single electrodes",
            Self::Brain => "The brain's own sources",
            _ => "Whatever fits no rule",
        }
    }
}

impl Choice for Change {
    const ALL: &[Self] = &[Self::Plain, Self::Log];

    fn name(self) -> &'static str {
        if self == Self::Log { "log" } else { "plain" }
    }

    fn purpose(self) -> &'static str {
        match self {
            Self::Log => "The change of each value's logarithm, which makes prices into returns",
            _ => "Each value less the one before",
        }
    }
}
