//! The text of headers and markers: lines of `key=value`, under the names of sections.

use std::collections::HashMap;

use crate::lab::encoding::{latin_text, lines, text};

/// The keys and values of each section, in order. Names and keys are in lower case.
pub(super) struct Sections(HashMap<String, Vec<(String, String)>>);

impl Sections {
    /// A file states its code page, which is ANSI unless it says UTF-8.
    pub(super) fn parse(bytes: &[u8]) -> Self {
        let as_ansi = Self::of_text(&latin_text(bytes));
        match as_ansi.get("common infos", "Codepage") {
            Some(page) if page.eq_ignore_ascii_case("UTF-8") => Self::of_text(&text(bytes)),
            _ => as_ansi,
        }
    }

    fn of_text(text: &str) -> Self {
        let (mut sections, mut name) = (HashMap::<_, Vec<_>>::new(), String::new());
        for line in lines(text).map(str::trim).filter(|line| !line.starts_with(';')) {
            if let Some(inside) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                name = inside.to_lowercase();
            } else if let Some((key, value)) = line.split_once('=') {
                let entry = (key.trim().to_lowercase(), value.trim().into());
                sections.entry(name.clone()).or_default().push(entry);
            }
        }
        Self(sections)
    }

    pub(super) fn entries(&self, section: &str) -> &[(String, String)] {
        self.0.get(section).map_or(&[], Vec::as_slice)
    }

    pub(super) fn get(&self, section: &str, key: &str) -> Option<&str> {
        let found = self.entries(section).iter().find(|entry| entry.0.eq_ignore_ascii_case(key));
        found.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    /// The values of a section whose keys are `Ch1`, `Ch2` and so on, by their numbers from 0.
    pub(super) fn by_channel(&self, section: &str) -> HashMap<usize, &str> {
        let number = |key: &str| key.strip_prefix("ch")?.parse::<usize>().ok()?.checked_sub(1);
        let entries = self.entries(section).iter();
        entries.filter_map(|(key, value)| Some((number(key)?, value.as_str()))).collect()
    }
}

/// The first few fields of a `value`. Those that it lacks are empty.
pub(super) fn fields<const N: usize>(value: &str) -> [String; N] {
    let mut fields = value.split(',');
    [(); N].map(|()| fields.next().unwrap_or_default().replace("\\1", ","))
}

/// `text` as one field.
pub(super) fn as_field(text: &str) -> String {
    text.replace(',', "\\1").replace(char::is_control, " ")
}
