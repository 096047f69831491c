//! Where results and messages go, and how they name options.

use std::io::{self, Write};

use treewise::internal::{Stated, Wording};
use treewise::spec::Setting;
use treewise::{ModelFile, Warning};

/// The options as flags.
pub(crate) struct Flags;

impl Wording for Flags {
    fn option(&self, setting: Setting, value: &Stated) -> Option<String> {
        let flag = match setting {
            Setting::Families => "family".into(),
            Setting::AutoFamily => "family auto".into(),
            Setting::StartModel => "start".into(),
            _ => setting.name().replace('_', "-"),
        };
        Some(match value {
            Stated::Switch(false) if setting == Setting::StandardErrors => "--no-errors".into(),
            Stated::Switch(false) => format!("--no-{flag}"),
            Stated::Any | Stated::Switch(true) => format!("--{flag}"),
            Stated::Names(names) if names.is_empty() => format!("--{flag} none"),
            Stated::Names(names) => format!("--{flag} {}", names.join(",")),
            Stated::Name(word) | Stated::Figures(word) => format!("--{flag} {word}"),
        })
    }

    fn estimates(&self) -> &str {
        "run `treewise show MODEL --coefficients`"
    }
}

pub(crate) struct Console<'a> {
    pub(crate) out: &'a mut dyn Write,
    pub(crate) err: &'a mut dyn Write,
}

impl Console<'_> {
    pub(crate) fn note(&mut self, messages: impl IntoIterator<Item = String>) {
        // With nowhere to say it, a warning is still in the summary and the model file.
        messages.into_iter().for_each(|message| drop(writeln!(self.err, "warning: {message}")));
    }

    pub(crate) fn warn(&mut self, warnings: &[Warning]) {
        self.note(warnings.iter().map(|warning| warning.worded(&Flags)));
    }

    pub(crate) fn summarise(&mut self, file: &ModelFile, as_json: bool) -> io::Result<()> {
        let summary = file.summary().worded(&Flags);
        match as_json {
            true => writeln!(self.out, "{}", serde_json::json!(summary)),
            false => write!(self.out, "{summary}"),
        }
    }
}
