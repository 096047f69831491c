//! Why a specification is refused.

use std::fmt;

use super::choices::{Choice, Task};
use super::settings::Setting;
use super::wording::{Mention, RustWording, Wording, alternatives};

/// An option that is out of range, or could not take effect.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpecError {
    /// A value is out of range.
    Invalid {
        /// Its option.
        setting: Setting,
        /// What the option takes.
        wanted: String,
    },
    /// An option belongs to another task.
    OtherTask {
        /// The option.
        option: Mention,
        /// The task that was asked for.
        task: Task,
    },
    /// An option has no effect without another.
    Idle {
        /// The option.
        option: Mention,
        /// Any of these would give it one.
        needs: Vec<Mention>,
    },
    /// An option is incomplete without another.
    Missing {
        /// The option.
        option: Mention,
        /// The other.
        needs: Setting,
    },
    /// Two options cannot both take effect.
    Conflict {
        /// The options.
        options: [Mention; 2],
        /// Why not.
        reason: &'static str,
    },
}

impl SpecError {
    pub(crate) fn invalid(setting: Setting, wanted: impl Into<String>) -> Self {
        Self::Invalid { setting, wanted: wanted.into() }
    }

    /// Its message, with a front end's words for the options.
    #[doc(hidden)]
    pub fn worded(&self, wording: &dyn Wording) -> String {
        let name = |setting: &Setting| Mention::from(*setting).worded(wording);
        match self {
            Self::Invalid { setting, wanted } => format!("{} must be {wanted}", name(setting)),
            Self::OtherTask { option, task } => {
                format!("{} does not apply to a {}", option.worded(wording), task.name())
            }
            Self::Idle { option, needs } => {
                let needs = alternatives(needs, wording).unwrap_or("other models".into());
                format!("{} applies only to {needs}", option.worded(wording))
            }
            Self::Missing { option, needs } => {
                format!("{} needs {}", option.worded(wording), name(needs))
            }
            Self::Conflict { options, reason } => {
                let [first, second] = options.each_ref().map(|option| option.worded(wording));
                format!("{first} cannot be used with {second}: {reason}")
            }
        }
    }
}

impl fmt::Display for SpecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(&RustWording))
    }
}

impl std::error::Error for SpecError {}
