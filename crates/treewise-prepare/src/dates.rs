//! Noticing dates that run backwards.

use crate::{Note, Table};

pub(crate) const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// Where the year, the month and the day may stand.
pub(crate) const ORDERS: [[usize; 3]; 3] = [[0, 1, 2], [2, 1, 0], [2, 0, 1]];
const MOST_ROWS: usize = 2000;

/// The fields of a date or a time, as they are written.
fn fields(cell: &str) -> Vec<u64> {
    let field = |word: &str| {
        let month = MONTHS.iter().position(|month| word.starts_with(month));
        word.parse().ok().or(month.map(|month| month as u64 + 1))
    };
    let cell = cell.replacen(|c| c == 'T' && cell.contains(':'), " ", 1).to_lowercase();
    cell.split(|c: char| !c.is_alphanumeric()).filter_map(field).collect()
}

fn runs_backwards(cells: &[String]) -> bool {
    let dates: Vec<Vec<u64>> = cells.iter().take(MOST_ROWS).map(|cell| fields(cell)).collect();
    let dates: Vec<&[u64]> =
        dates.iter().map(Vec::as_slice).filter(|date| date.len() >= 3).collect();
    ORDERS.iter().any(|order| {
        let key = |k: usize| (order.map(|at| dates[k][at]), &dates[k][3..]);
        let falls = (1..dates.len()).filter(|&k| key(k) < key(k - 1)).count();
        let rises = (1..dates.len()).filter(|&k| key(k) > key(k - 1)).count();
        falls >= 5 && falls > 9 * rises
    })
}

impl Table {
    /// A note if a column of dates or times has the latest first, which misleads whatever takes the
    /// rows in order.
    #[doc(hidden)]
    pub fn backward_dates(&self) -> Option<Note> {
        let column = (0..self.names().len()).find(|&j| self.text(j).is_some_and(runs_backwards))?;
        Some(Note::Backwards(self.names()[column].clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_falling_dates_are_noticed_however_they_are_written() {
        let spellings: [fn(usize, usize) -> String; 5] = [
            |month, day| format!("2020-{month:02}-{day:02}T09:30:00"),
            |month, day| format!("{day}.{month}.2020"),
            |month, day| format!("{month}/{day}/20"),
            |month, day| format!("{} {day}, 2020", MONTHS[month - 1].to_uppercase()),
            |month, day| format!("8:{month}:{day}"),
        ];
        for spell in spellings {
            let mut cells: Vec<String> = (0..100).map(|k| spell(1 + k / 28, 1 + k % 28)).collect();
            assert!(!runs_backwards(&cells), "{}", cells[0]);
            cells.reverse();
            assert!(runs_backwards(&cells), "{}", cells[0]);
        }
    }
}
