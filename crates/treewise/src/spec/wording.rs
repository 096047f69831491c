//! How messages name options. Each front end has its own words for them.

use super::settings::{Setting, Spec};
use super::values::Stated;

/// An option, perhaps with one of its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention {
    pub(crate) setting: Setting,
    pub(crate) value: Stated,
}

impl Mention {
    /// The option.
    pub fn setting(&self) -> Setting {
        self.setting
    }

    /// Its name in `wording`, or in Rust's if that has no such option.
    pub(crate) fn worded(&self, wording: &dyn Wording) -> String {
        let worded = wording.option(self.setting, &self.value);
        worded.or_else(|| RustWording.option(self.setting, &self.value)).unwrap_or_default()
    }
}

impl From<Setting> for Mention {
    fn from(setting: Setting) -> Self {
        Self { setting, value: Stated::Any }
    }
}

/// A front end's words for the options.
pub trait Wording {
    /// The option with this value, as the user would write it. `None` if there is no such option.
    fn option(&self, setting: Setting, value: &Stated) -> Option<String>;

    /// How to get a model's table of estimates, in words that follow "For the estimates,".
    fn estimates(&self) -> &str {
        "call `estimates`"
    }
}

/// The names of [`Spec`]'s methods.
pub(crate) struct RustWording;

impl Wording for RustWording {
    fn option(&self, setting: Setting, value: &Stated) -> Option<String> {
        let name = setting.name();
        Some(match value {
            Stated::Any | Stated::Switch(true) => format!("`{name}`"),
            Stated::Switch(false) => format!("`{name}(false)`"),
            Stated::Name(words) | Stated::Figures(words) => format!("`{name}({words})`"),
            Stated::Names(names) => format!("`{name}({})`", names.join(", ")),
        })
    }
}

/// The `options` that `wording` has, as "a, b or c".
pub(crate) fn alternatives(options: &[Mention], wording: &dyn Wording) -> Option<String> {
    let worded = options.iter().filter_map(|option| wording.option(option.setting, &option.value));
    let mut worded: Vec<String> = worded.collect();
    let last = worded.pop()?;
    Some(if worded.is_empty() { last } else { format!("{} or {last}", worded.join(", ")) })
}

/// The `message`, and in brackets the options that answer it, followed by their `effect`.
pub(crate) fn with_cures(
    message: String,
    cures: &[Mention],
    effect: &str,
    wording: &dyn Wording,
) -> String {
    match alternatives(cures, wording) {
        Some(options) if effect.is_empty() => format!("{message} ({options})"),
        Some(options) => format!("{message} ({options} {effect})"),
        None => message,
    }
}

impl Spec {
    /// The options that are set, with their values.
    pub(crate) fn mentions(&self) -> impl Iterator<Item = Mention> {
        let mention = |&setting| Some(Mention { setting, value: self.stated(setting)? });
        Setting::ALL.iter().filter_map(mention)
    }
}
