//! Dates and times as ISO 8601 text.

pub(super) const SECOND: i128 = 1_000_000_000;
pub(super) const DAY: i128 = 86_400 * SECOND;

/// The Gregorian date of an instant, in `nanoseconds` since 1970 began.
pub(super) fn date(nanoseconds: i128) -> String {
    // Years that begin in March end in their leap day, and repeat every 146,097 days.
    let days = nanoseconds.div_euclid(DAY) + 719_468;
    let (cycle, mut day) = (days.div_euclid(146_097), days.rem_euclid(146_097));
    let mut year = 400 * cycle;
    for (years, length, most) in [(100, 36_524, 3), (4, 1461, 24), (1, 365, 3)] {
        let count = (day / length).min(most);
        (year, day) = (year + count * years, day - count * length);
    }
    let mut month = 3;
    for length in [31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31] {
        if day < length {
            break;
        }
        (month, day) = (month + 1, day - length);
    }
    let (year, month) = if month > 12 { (year + 1, month - 12) } else { (year, month) };
    format!("{year:04}-{month:02}-{:02}", day + 1)
}

/// The time of day of such an instant, with any fraction of a second.
pub(super) fn time(nanoseconds: i128) -> String {
    let of_day = nanoseconds.rem_euclid(DAY);
    let (seconds, fraction) = (of_day / SECOND, format!(".{:09}", of_day % SECOND));
    let fraction = fraction.trim_end_matches("000").trim_end_matches('.');
    format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instants_match_known_dates() {
        for (days, want) in [
            (0, "1970-01-01"),
            (-1, "1969-12-31"),
            (11_016, "2000-02-29"),
            (11_017, "2000-03-01"),
            (19_782, "2024-02-29"),
            (-25_509, "1900-02-28"),
            (-25_508, "1900-03-01"),
            (-719_162, "0001-01-01"),
        ] {
            assert_eq!(date(days * DAY + SECOND), want);
        }
        assert_eq!(time(-SECOND / 2), "23:59:59.500");
        assert_eq!(time(1_000_000_000 * SECOND), "01:46:40");
    }
}
