//! What a component is.

use std::fmt;

use crate::Dipole;

/// The confidence from which a verdict is acted on.
const SURE: f64 = 0.8;

/// Where a component of a recording comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Kind {
    /// Blinks, or movements of the eyes.
    Eye,
    /// A heartbeat.
    Heart,
    /// A tense muscle.
    Muscle,
    /// The hum of the mains.
    Line,
    /// The noise of one electrode.
    Channel,
    /// The brain.
    Brain,
    /// None of these, or a mixture.
    Other,
}

impl Kind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::Eye,
        Self::Heart,
        Self::Muscle,
        Self::Line,
        Self::Channel,
        Self::Brain,
        Self::Other,
    ];

    /// Its name in options and in files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Eye => "eye",
            Self::Heart => "heart",
            Self::Muscle => "muscle",
            Self::Line => "line",
            Self::Channel => "channel",
            Self::Brain => "brain",
            Self::Other => "other",
        }
    }

    /// Whether it is known to be no part of the brain's signal.
    pub fn is_artefact(self) -> bool {
        !matches!(self, Self::Brain | Self::Other)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The kind of a component or of a group, and why.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Verdict {
    /// What it is.
    pub kind: Kind,
    /// How well it meets the rule for that kind, from 0 to 1. It is a score, and no probability.
    pub confidence: f64,
    /// The evidence, in words.
    pub reason: String,
    /// The best dipole for a component's map, if the electrodes' places are known.
    pub dipole: Option<Dipole>,
}

impl Verdict {
    /// Whether the confidence is 0.8 or more, so that cleaning by kind acts on it.
    pub fn is_sure(&self) -> bool {
        self.confidence >= SURE
    }
}
