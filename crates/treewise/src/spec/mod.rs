//! What to fit: which columns play which role, how they are prepared, and every option.
//!
//! A [`Spec`] is plain data. It can be saved, compared and [checked](Spec::check) without a table.

mod choices;
mod error;
mod ranges;
mod rules;
mod settings;
mod start_model;
mod values;
mod wording;

pub(crate) use self::choices::Choice;
pub use self::choices::{
    Contrast, Covariance, DensityKind, Gates, Method, Search, Start, Structure, Task,
};
pub use self::error::SpecError;
pub use self::settings::{Setting, Spec};
pub use self::start_model::StartModel;
pub use self::values::{Counts, EarlyStopping};
pub use self::wording::Mention;
pub(crate) use self::wording::{RustWording, Wording, alternatives, with_cures};

pub(crate) mod internal {
    pub use super::choices::Choice;
    pub use super::values::Stated;
    pub use super::wording::Wording;
}
