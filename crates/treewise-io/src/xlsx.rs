//! Excel workbooks. A sheet becomes text with a line for each row, so that titles, headers and bad
//! cells are found as in any table.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor};

use calamine::{DataRef, Reader, Xlsx, XlsxError};
use zip::ZipArchive;
use zip::result::ZipResult;

use crate::{IoError, Loaded, ReadOptions, text};

pub(crate) const MAGIC: &[u8] = b"PK\x03\x04";
/// Excel's own limit.
const MOST_ROWS: u32 = 1 << 20;
/// The most empty cells that a sheet's stray entries may add to its table.
const MOST_EMPTY: usize = 1 << 24;

/// The cells that hold something, by row and column.
type Cells = BTreeMap<(u32, u32), String>;

fn spelled(value: &DataRef<'_>) -> String {
    let quoted =
        |text: &str| format!("\"{}\"", text.replace(char::is_control, " ").replace('"', "\"\""));
    match value {
        DataRef::Int(value) => value.to_string(),
        DataRef::Float(value) => value.to_string(),
        DataRef::Bool(value) => value.to_string().to_uppercase(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            quoted(text)
        }
        DataRef::SharedString(text) => quoted(text),
        DataRef::DateTime(time) if (0.0..3e6).contains(&time.as_f64()) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let clock = format!("{hour:02}:{minute:02}:{second:02}");
            match time.as_f64() {
                ..1.0 => clock,
                days if days.fract() == 0.0 => format!("{year}-{month:02}-{day:02}"),
                _ => format!("{year}-{month:02}-{day:02} {clock}"),
            }
        }
        DataRef::DateTime(time) => time.as_f64().to_string(),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

fn cells(book: &mut Xlsx<Cursor<&[u8]>>, sheet: &str) -> Result<Cells, XlsxError> {
    let (mut reader, mut cells) = (book.worksheet_cells_reader(sheet)?, Cells::new());
    while let Some(cell) = reader.next_cell()? {
        let text = spelled(cell.get_value());
        if !["", "\"\""].contains(&text.as_str()) {
            cells.insert(cell.get_position(), text);
        }
    }
    Ok(cells)
}

fn as_text(cells: &Cells) -> Result<String, IoError> {
    let (rows, columns): (BTreeSet<u32>, BTreeSet<u32>) = cells.keys().copied().unzip();
    if rows.len() * columns.len() > cells.len() + MOST_EMPTY || rows.last() >= Some(&MOST_ROWS) {
        return Err(IoError::Workbook("its cells lie too far apart to be one table".into()));
    }
    let (mut text, mut line) = (String::new(), 0);
    for row in rows {
        text.extend((line..row).map(|_| '\n'));
        let each = columns.iter().map(|&column| cells.get(&(row, column)).map_or("", |cell| cell));
        text += &each.collect::<Vec<_>>().join("\t");
        line = row;
    }
    Ok(text)
}

/// Reads each part to its checksum. The sheet's reader stops short of that, and would take damaged
/// digits for sound ones.
fn verify(file: &[u8]) -> ZipResult<()> {
    let mut archive = ZipArchive::new(Cursor::new(file))?;
    for part in 0..archive.len() {
        io::copy(&mut archive.by_index(part)?, &mut io::sink())?;
    }
    Ok(())
}

/// Reads the sheet that `options` name, or else the first that holds anything.
pub(crate) fn read(file: &[u8], options: &ReadOptions) -> Result<Loaded, IoError> {
    let damaged = |error: XlsxError| IoError::Workbook(error.to_string());
    let mut book = Xlsx::new(Cursor::new(file)).map_err(damaged)?;
    verify(file).map_err(|error| IoError::Workbook(error.to_string()))?;
    let sheets = book.sheet_names();
    if let Some(name) = options.sheet.as_ref().filter(|name| !sheets.contains(name)) {
        return Err(IoError::Sheet { name: name.clone(), known: sheets });
    }
    for sheet in sheets.iter().filter(|&own| options.sheet.as_ref().is_none_or(|name| name == own))
    {
        let cells = match cells(&mut book, sheet) {
            Err(XlsxError::NotAWorksheet(_)) => continue,
            cells => cells.map_err(damaged)?,
        };
        if !cells.is_empty() {
            let mut loaded =
                text::read(Cursor::new(as_text(&cells)?), &options.clone().separator('\t'))?;
            if options.sheet.is_none() && sheets.len() > 1 {
                loaded.notes.push(format!(
                    "read sheet {sheet:?} of {sheets:?}; name a sheet to read another"
                ));
            }
            return Ok(loaded);
        }
    }
    Err(IoError::NoRows)
}
