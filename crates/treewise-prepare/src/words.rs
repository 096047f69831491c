//! Text from a file, made fit for a message.

use std::borrow::Cow;

/// The first few of `items`, and a count of the rest.
pub(crate) fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 12;
    let more = items.len().saturating_sub(SHOWN);
    let shown = items.take(SHOWN).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}

/// The first few of `names` in quotation marks, with control characters escaped.
pub fn quoted(names: &[String]) -> String {
    some_of(names.iter().map(|name| format!("{name:?}")))
}

/// `text` with its control characters escaped, so that a terminal obeys none of them.
pub fn printable(text: &str) -> Cow<'_, str> {
    let escaped = |letter: char| match letter.is_control() {
        true => letter.escape_debug().to_string(),
        false => letter.to_string(),
    };
    if text.contains(char::is_control) { text.chars().map(escaped).collect() } else { text.into() }
}
