//! Channels that hold triggers or events, and no measurement.

use crate::Table;

/// Whether `name` is a usual one for a channel of events, such as `STI 014`, `TRIG` or `Marker`.
pub fn is_event_name(name: &str) -> bool {
    const WORDS: [&str; 13] = [
        "sti",
        "stim",
        "stimchannel",
        "trig",
        "trg",
        "mark",
        "mrk",
        "mkr",
        "evt",
        "ttl",
        "din",
        "sync",
        "uppt",
    ];
    const STEMS: [&str; 6] = ["status", "trigger", "marker", "event", "stimul", "annotation"];
    let is_event =
        |word: &str| WORDS.contains(&word) || STEMS.iter().any(|stem| word.starts_with(stem));
    name.to_lowercase().split(|letter: char| !letter.is_alphabetic()).any(is_event)
}

impl Table {
    /// Whether column number `column` is no signal: a recording says so, or it has the name of a
    /// channel of events and holds whole codes that mostly repeat from row to row.
    #[doc(hidden)]
    pub fn holds_events(&self, column: usize) -> bool {
        let holds_codes = |values| {
            let (mut before, mut changes) = (f64::NAN, 0);
            for value in values {
                let value: f64 = value;
                if value.fract().abs() > 0.0 {
                    return false;
                }
                changes += usize::from(value.total_cmp(&before).is_ne());
                before = value;
            }
            2 * changes <= self.rows()
        };
        self.channels[column].is_auxiliary
            || (is_event_name(&self.names()[column])
                && self.numbers(column).is_some_and(holds_codes))
    }
}
