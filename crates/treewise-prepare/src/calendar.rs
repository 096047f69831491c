//! A column of dates as inputs: the time itself, and its season, weekday and hour.

use std::borrow::Cow;

use crate::dates::{MONTHS, ORDERS};

/// The share of a column's cells that must be dates, for it to be a column of dates.
const LEAST_SHARE: f64 = 0.9;
/// The most cells that decide how a column's dates are written.
const SAMPLED_CELLS: usize = 5000;
const YEAR: f64 = 365.2425;

/// One number that a date gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(crate) enum DatePart {
    /// Days since the start of 1970.
    Days,
    /// Days since the start of its year.
    Season,
    /// From 0 for Monday.
    Weekday,
    Hour,
}

impl DatePart {
    pub(crate) fn of(self, days: f64) -> f64 {
        match self {
            Self::Days => days,
            Self::Season => days.floor() - days_to(year_of(days), 1, 1),
            Self::Weekday => (days.floor() + 3.0).rem_euclid(7.0),
            Self::Hour => ((days - days.floor()) * 86_400.0).round() / 3600.0,
        }
    }

    /// Its name as an input, for a `column`.
    pub(crate) fn name(self, column: &str) -> String {
        match self {
            Self::Days => column.into(),
            Self::Season => format!("{column} (day of year)"),
            Self::Weekday => format!("{column} (weekday)"),
            Self::Hour => format!("{column} (hour)"),
        }
    }
}

/// How a column's dates are written, and what is taken from them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Calendar {
    /// Whether `03/04/2020` is in April.
    is_day_first: bool,
    pub(crate) parts: Vec<DatePart>,
}

/// Days from the start of 1970 to that of a day of the Gregorian calendar.
fn days_to(year: i64, month: i64, day: i64) -> f64 {
    // Years that begin in March have their leap day at the end.
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    let leaps = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    (365 * year + leaps + (153 * month + 2) / 5 + day - 719_469) as f64
}

fn year_of(days: f64) -> i64 {
    let guess = 1970 + (days / YEAR).floor() as i64;
    (guess - 1..=guess + 1).rfind(|&year| days_to(year, 1, 1) <= days).unwrap_or(guess)
}

/// The share of a day that a time such as `9:30`, `09:30:15.2+01:00` or `9:30 PM` stands for. A zone
/// is ignored, since the hour and the weekday that matter are the local ones.
fn time_of_day(text: &str) -> Option<f64> {
    let end =
        text.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(text.len());
    let (clock, rest) = (&text[..end], text[end..].trim());
    let mut seconds = 0.0;
    let mut fields = clock.split(':');
    for (unit, limit) in [(3600.0, 24.0), (60.0, 59.0), (1.0, 61.0)] {
        let Some(field) = fields.next() else { break };
        seconds += unit * field.parse().ok().filter(|&value: &f64| value <= limit)?;
    }
    match rest.get(..2).map(str::to_ascii_lowercase).as_deref() {
        Some("am") => seconds %= 43_200.0,
        Some("pm") => seconds = seconds % 43_200.0 + 43_200.0,
        _ if rest.len() > 9 => return None,
        _ => {}
    }
    fields.next().is_none().then_some(seconds / 86_400.0)
}

/// The days since the start of 1970 that `cell` stands for, if it is a date.
fn parse(cell: &str, is_day_first: bool) -> Option<f64> {
    let (date, time) = match cell.find(':') {
        Some(colon) => {
            cell.split_at(cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len())
        }
        None => (cell, ""),
    };
    let date = date.trim().trim_end_matches('T');
    let (mut fields, mut count, mut named) = ([(1, 0); 3], 0, None);
    for word in date.split(['-', '/', '.', ' ', ',']).filter(|word| !word.is_empty()) {
        let is_month = |month: &&str| word.get(..3).is_some_and(|w| w.eq_ignore_ascii_case(month));
        let month = MONTHS.iter().position(is_month).filter(|_| word.len() <= 9);
        named = month.map(|_| count).or(named);
        let number = month.map(|month| month as u16 + 1).or_else(|| word.parse().ok())?;
        *fields.get_mut(count)? = (i64::from(number), if month.is_some() { 0 } else { word.len() });
        count += 1;
    }
    let order = match (count, fields[0].1 == 4, named) {
        // A month without a day stands for its first. `2020.5` is a number.
        (2, true, _) if !date.contains('.') => ORDERS[0],
        (2, false, _) if !date.contains('.') && fields[1].1 == 4 => [1, 0, 2],
        (3, true, _) => ORDERS[0],
        (3, _, Some(place)) => ORDERS[if place == 0 { 2 } else { 1 }],
        (3, ..) => ORDERS[if is_day_first { 1 } else { 2 }],
        _ => return None,
    };
    let [(year, digits), (month, _), (day, _)] = order.map(|at| fields[at]);
    let year = match digits {
        4 if (1600..2400).contains(&year) => year,
        // Three short numbers with other marks may be a version or a code.
        2 if named.is_some() || date.contains('/') => year + if year < 69 { 2000 } else { 1900 },
        _ => return None,
    };
    let days = days_to(year, month, day);
    let next_month = days_to(year + month / 12, month % 12 + 1, 1);
    let is_valid = (1..=12).contains(&month) && day >= 1 && days < next_month;
    is_valid.then_some(days + if time.is_empty() { 0.0 } else { time_of_day(time)? })
}

/// The time that is so many `days` after the start of 1970, as ISO 8601 writes it, to the day or to the
/// second.
pub(crate) fn spell(days: f64, has_time: bool) -> String {
    let seconds =
        (days.clamp(days_to(1600, 1, 1), days_to(2399, 12, 31)) * 86_400.0).round() as i64;
    let (whole, second) = (seconds.div_euclid(86_400) as f64, seconds.rem_euclid(86_400));
    let year = year_of(whole);
    let month = (1..=12).rfind(|&month| days_to(year, month, 1) <= whole).unwrap_or(1);
    let date = format!("{year}-{month:02}-{:02}", whole - days_to(year, month, 1) + 1.0);
    match has_time {
        true => format!("{date} {:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60),
        false => date,
    }
}

impl Calendar {
    /// The calendar of a column with these `cells`, if they are dates. It takes the parts that the
    /// dates repeat, since the others say nothing that the time itself does not.
    pub(crate) fn learn(cells: &[Option<Cow<'_, str>>]) -> Option<Self> {
        let present: Vec<&str> = cells.iter().flatten().map(AsRef::as_ref).collect();
        let sample = || present.iter().step_by(present.len().div_ceil(SAMPLED_CELLS).max(1));
        let read =
            |is_day_first| Vec::from_iter(sample().filter_map(|cell| parse(cell, is_day_first)));
        let [month_first, day_first] = [false, true].map(read);
        // Where both orders fit, slashes are taken as American.
        let is_day_first = day_first.len() > month_first.len()
            || (day_first.len() == month_first.len() && !present.first()?.contains('/'));
        let days = if is_day_first { day_first } else { month_first };
        if days.len() as f64 <= LEAST_SHARE * sample().count() as f64 {
            return None;
        }
        let [first, last] = [f64::min, f64::max].map(|end| days.iter().copied().fold(days[0], end));
        let repeats = |&(part, period): &(DatePart, f64)| {
            last - first > 1.1 * period && days.iter().any(|&day| part.of(day) != part.of(first))
        };
        let is_monthly =
            days.iter().all(|&day| (1..=12).any(|month| days_to(year_of(day), month, 1) == day));
        let cycles = [(DatePart::Season, YEAR), (DatePart::Weekday, 7.0), (DatePart::Hour, 1.0)];
        let cycles = cycles.into_iter().take(if is_monthly { 1 } else { 3 }).filter(repeats);
        let parts = [DatePart::Days].into_iter().chain(cycles.map(|(part, _)| part)).collect();
        Some(Self { is_day_first, parts })
    }

    /// The same calendar, which takes only the time itself.
    pub(crate) fn of_days(self) -> Self {
        Self { parts: vec![DatePart::Days], ..self }
    }

    /// Whether the dates among `cells` only rise or only fall.
    pub(crate) fn is_in_order(&self, cells: &[Option<Cow<'_, str>>]) -> bool {
        let days = Vec::from_iter(cells.iter().flatten().filter_map(|cell| self.days(cell)));
        days.is_sorted() || days.iter().rev().is_sorted()
    }

    /// The days since the start of 1970 that `cell` stands for, if it is a date.
    pub(crate) fn days(&self, cell: &str) -> Option<f64> {
        parse(cell, self.is_day_first)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn usual_spellings_give_the_day_that_unix_time_does() {
        // 1,583,020,800 s after the start of 1970 was Sunday 1 March 2020, the 61st day of its year.
        let day = 1_583_020_800.0 / 86_400.0;
        let dates =
            ["2020-03-01", "2020/3/1", "1.3.2020", "01/03/20", "1 March 2020", "Mar 1, 2020"];
        for cell in dates.into_iter().chain(["01-MAR-20", "2020-03", "Mar-2020"]) {
            assert_eq!(parse(cell, true), Some(day), "{cell}");
        }
        for cell in ["2020-03-01T18:00:00Z", "3/1/2020 6:00 PM", "2020-03-01 18:00:00.0-05:00"] {
            assert_eq!(parse(cell, false), Some(day + 0.75), "{cell}");
        }
        let parts = [DatePart::Season, DatePart::Weekday, DatePart::Hour];
        assert_eq!(parts.map(|part| part.of(day + 0.75)), [60.0, 6.0, 18.0]);
        for cell in ["1.2.10", "2021-02-29", "2020.5", "12:30", "May", "555-12-3456", "3-4", ""] {
            assert_eq!(parse(cell, true), None, "{cell}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_text_panics(cell in "([0-9]{1,5}|[-/.:, T+é]|Mar|pm){0,12}") {
            prop_assert!(parse(&cell, true).is_none_or(|days| days.abs() < 2e5));
        }

        #[test]
        fn a_time_that_is_spelt_reads_back(seconds in -4_000_000_000..4_000_000_000_i64) {
            let read = parse(&spell(seconds as f64 / 86_400.0, true), true).unwrap();
            prop_assert_eq!((read * 86_400.0).round() as i64, seconds);
        }

        #[test]
        fn a_column_is_read_in_the_order_that_its_cells_show(year in 1900..2100_i64, by_day: bool) {
            let spell = |day| if by_day { format!("{day}/2/{year}") } else { format!("2/{day}/{year}") };
            let cells: Vec<_> = (1..=28).map(|day| Some(Cow::Owned(spell(day)))).collect();
            let calendar = Calendar::learn(&cells).unwrap();
            let days = calendar.days(&spell(3)).unwrap();
            prop_assert_eq!((year_of(days), DatePart::Season.of(days)), (year, 33.0));
            prop_assert_eq!(calendar.parts, [DatePart::Days, DatePart::Weekday]);
        }
    }
}
