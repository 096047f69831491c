//! Text that a spreadsheet would run as a formula. It is written behind an apostrophe, which the
//! reader takes off again.

use std::borrow::Cow;

/// Whether a spreadsheet would take a column's name for a formula.
pub(crate) fn is_formula(name: &str) -> bool {
    name.starts_with(['=', '+', '-', '@']) && name.parse::<f64>().is_err()
}

/// Whether a cell is a formula that computes or calls something. A cell such as `+ve`, `-` or a
/// telephone number is harmless, and stays as it is.
pub(crate) fn is_active_formula(cell: &str) -> bool {
    let has_call = || cell.contains('(') && cell.contains(char::is_alphabetic);
    let has_operator = || {
        let rest = cell[1..].trim_matches('+');
        rest.contains(['|', '!', '*', '+', '&', '^', '='])
    };
    is_formula(cell) && (cell.starts_with('=') || has_call() || has_operator())
}

/// `text`, behind an apostrophe if it `needs_guard`.
pub(crate) fn guarded(text: &str, needs_guard: fn(&str) -> bool) -> Cow<'_, str> {
    if needs_guard(text) { format!("'{text}").into() } else { text.into() }
}

/// The inverse of [`guarded`].
pub(crate) fn unguarded(text: &str, needs_guard: fn(&str) -> bool) -> &str {
    text.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(text)
}
