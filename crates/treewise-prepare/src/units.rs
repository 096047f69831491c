//! Physical units, and conversion between them.

use std::borrow::Cow;

use crate::column::Cells;
use crate::{Note, PrepareError, Table};

/// The symbols that may follow a prefix, each with the symbol of its dimension.
const SYMBOLS: [(&str, &str); 20] = [
    ("V", "V"),
    ("v", "V"),
    ("volt", "V"),
    ("T", "T"),
    ("tesla", "T"),
    ("A", "A"),
    ("S", "S"),
    ("Ohm", "Ω"),
    ("ohm", "Ω"),
    ("Ω", "Ω"),
    ("Pa", "Pa"),
    ("Hz", "Hz"),
    ("W", "W"),
    ("N", "N"),
    ("M", "M"),
    ("m", "m"),
    ("s", "s"),
    ("g", "g"),
    ("L", "L"),
    ("l", "L"),
];
/// Each prefix, with its power of ten.
const PREFIXES: [(&str, i32); 18] = [
    ("", 0),
    ("f", -15),
    ("p", -12),
    ("n", -9),
    ("u", -6),
    ("µ", -6),
    ("μ", -6),
    ("m", -3),
    ("c", -2),
    ("h", 2),
    ("k", 3),
    ("M", 6),
    ("femto", -15),
    ("pico", -12),
    ("nano", -9),
    ("micro", -6),
    ("milli", -3),
    ("kilo", 3),
];

/// A power of ten times the unit of a dimension, or times a ratio of two such units.
#[derive(Clone, Copy, PartialEq)]
struct Unit {
    dimension: [&'static str; 2],
    power: i32,
}

impl Unit {
    fn simple(text: &str) -> Option<Self> {
        let text = match text.trim() {
            // Recorders that write only capitals mean no megavolts.
            capitals @ ("UV" | "MV" | "NV" | "Uv") => capitals.to_lowercase(),
            word if word.len() >= 4 && word.is_ascii() && !word.ends_with("hm") => {
                word.to_lowercase().trim_end_matches('s').into()
            }
            symbol => symbol.into(),
        };
        SYMBOLS.iter().find_map(|&(symbol, dimension)| {
            let prefix = text.strip_suffix(symbol)?;
            let &(_, power) = PREFIXES.iter().find(|(known, _)| *known == prefix)?;
            Some(Self { dimension: [dimension, ""], power })
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let Some((above, below)) = text.split_once('/') else { return Self::simple(text) };
        let (above, below) = (Self::simple(above)?, Self::simple(below)?);
        let dimension = [above.dimension[0], below.dimension[0]];
        Some(Self { dimension, power: above.power - below.power })
    }
}

/// Whether `text` is a unit that can be converted, such as `uV` or `fT/cm`.
pub fn is_unit(text: &str) -> bool {
    Unit::parse(text).is_some()
}

/// `value` times ten to this `power`, in one rounding.
fn shifted(value: f64, power: i32) -> f64 {
    let factor = 10f64.powi(power.abs());
    if power < 0 { value / factor } else { value * factor }
}

/// What turns a value in the unit `from` into the unit `to`, if both are known and of one dimension.
pub fn unit_factor(from: &str, to: &str) -> Option<f64> {
    let (from, to) = (Unit::parse(from)?, Unit::parse(to)?);
    (from.dimension == to.dimension).then(|| shifted(1.0, from.power - to.power))
}

impl Table {
    /// The unit of each of the columns `names`. It is empty where the unit or the column is unknown.
    pub fn units_of(&self, names: &[String]) -> Vec<String> {
        let unit = |name: &String| self.names.position(name).map_or("", |column| self.unit(column));
        names.iter().map(unit).map(String::from).collect()
    }

    /// The table with the columns `names` converted to `units`, and notes on what differed.
    ///
    /// Units are SI symbols with any prefix, or ratios of two, such as `uV` and `fT/cm`. A column
    /// stays as it is if either of its units is empty or unknown, and a name that the table lacks is
    /// passed over. A unit of another dimension is an error.
    ///
    /// ```
    /// use treewise_prepare::Table;
    ///
    /// let table = Table::row_major(vec![0.25], 1, 1)?.with_units(vec!["mV".into()]);
    /// let (converted, _) = table.in_units(table.names(), &["µV".into()])?;
    /// assert!(converted.numbers(0).unwrap().eq([250.0]));
    /// assert_eq!(*converted.in_units_of(&table)?.0, table);
    /// # Ok::<(), treewise_prepare::PrepareError>(())
    /// ```
    pub fn in_units(
        &self,
        names: &[String],
        units: &[String],
    ) -> Result<(Cow<'_, Self>, Vec<Note>), PrepareError> {
        let (mut table, mut converted, mut unknown) = (Cow::Borrowed(self), Vec::new(), Vec::new());
        for (name, wanted) in names.iter().zip(units) {
            let Some(column) = self.names.position(name) else { continue };
            let Cells::Numbers { at, .. } = self.cells[column] else { continue };
            let found = table.unit(column);
            if found.is_empty() || wanted.is_empty() || found == wanted {
                continue;
            }
            let mismatch = [self.names()[column].clone(), found.into(), wanted.clone()];
            match Unit::parse(found).zip(Unit::parse(wanted)) {
                None if found.eq_ignore_ascii_case(wanted) => {}
                None => unknown.push(mismatch),
                Some((from, to)) if from == to => {}
                Some((from, to)) if from.dimension == to.dimension => {
                    let (table, convert) = (table.to_mut(), |x| shifted(x, from.power - to.power));
                    table.map_values(at, convert);
                    table.cells[column] = Cells::Numbers { at, spelling: None };
                    let channel = &mut table.channels[column];
                    channel.unit.clone_from(wanted);
                    channel.resolution = convert(channel.resolution);
                    channel.digital_zero = convert(channel.digital_zero);
                    converted.push(mismatch);
                }
                Some(_) => {
                    let [column, found, wanted] = mismatch;
                    return Err(PrepareError::Unit { column, found, wanted });
                }
            }
        }
        let notes =
            by_units(converted).map(|(columns, from, to)| Note::Converted { columns, from, to });
        let doubts = by_units(unknown).map(|(columns, found, wanted)| Note::Units {
            columns,
            found,
            wanted,
        });
        Ok((table, notes.chain(doubts).collect()))
    }

    /// As [`Self::in_units`], to the units that the columns of the same names have in `other`.
    pub fn in_units_of(&self, other: &Self) -> Result<(Cow<'_, Self>, Vec<Note>), PrepareError> {
        self.in_units(self.names(), &other.units_of(self.names()))
    }
}

/// Groups `mismatches`, each a column with its unit and the unit wanted, by their two units.
fn by_units(
    mut mismatches: Vec<[String; 3]>,
) -> impl Iterator<Item = (Vec<String>, String, String)> {
    mismatches.sort_by(|a, b| a[1..].cmp(&b[1..]));
    let group = |same: &[[String; 3]]| {
        let [_, found, wanted] = same[0].clone();
        (same.iter().map(|[column, ..]| column.clone()).collect(), found, wanted)
    };
    mismatches.chunk_by(|a, b| a[1..] == b[1..]).map(group).collect::<Vec<_>>().into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_and_ratios_convert_within_one_dimension() {
        for (from, to, factor) in [
            ("mV", "µV", 1e3),
            ("uV", "V", 1e-6),
            ("Millivolts", "UV", 1e3),
            ("fT/cm", "T/m", 1e-13),
            ("pT", "fT", 1e3),
            ("kOhm", "Ω", 1e3),
            ("mm", "m", 1e-3),
            ("uS", "mS", 1e-3),
        ] {
            assert_eq!(unit_factor(from, to), Some(factor), "{from}");
        }
        for (from, to) in [("uV", "fT"), ("T/m", "T"), ("ms", "mS"), ("", "V"), ("a.u.", "a.u.")] {
            assert_eq!(unit_factor(from, to), None, "{from}");
        }
    }
}
