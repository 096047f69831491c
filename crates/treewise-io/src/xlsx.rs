//! Excel workbooks. A sheet becomes text with a line for each row, so that titles, headers and bad
//! cells are found as in any table.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor};

use calamine::{DataRef, ExcelDateTime, Reader, Xlsx, XlsxError};
use treewise_prepare::internal::quoted;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::text::cell::decimal_mark;
use crate::{DecimalMark, IoError, Loaded, ReadOptions, text};

pub(crate) const MAGIC: &[u8] = b"PK\x03\x04";
/// Excel's own limit.
const MOST_ROWS: u32 = 1 << 20;
/// The most empty cells that a sheet's stray entries may add to its table.
const MOST_EMPTY: usize = 1 << 24;
/// The most bytes that a workbook may unpack to.
const MOST_BYTES: u128 = 1 << 32;
const MOST_COVER_LINES: usize = 20;
const DAY_IN_MILLISECONDS: f64 = 86_400_000.0;

enum Cell {
    Number(String),
    Text(String),
}

/// The cells that hold something, by row and column.
type Cells = BTreeMap<(u32, u32), Cell>;

/// Hours, minutes, seconds and any milliseconds. The hours may pass 24.
fn clock(milliseconds: u64) -> String {
    let (seconds, rest) = (milliseconds / 1000, milliseconds % 1000);
    let fraction = if rest > 0 { format!(".{rest:03}") } else { String::new() };
    format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// A date, a time or a duration, to the millisecond.
fn of_time(time: &ExcelDateTime) -> Cell {
    let days = time.as_f64();
    let milliseconds = (days.abs() * DAY_IN_MILLISECONDS).round() as u64;
    Cell::Text(match days {
        -3e6..0.0 if time.is_duration() => format!("-{}", clock(milliseconds)),
        0.0..3e6 if time.is_duration() || days < 1.0 => clock(milliseconds),
        0.0..3e6 => {
            let (year, month, day, hour, minute, second, rest) = time.to_ymd_hms_milli();
            let seconds = 3600 * u64::from(hour) + 60 * u64::from(minute) + u64::from(second);
            match 1000 * seconds + u64::from(rest) {
                0 => format!("{year}-{month:02}-{day:02}"),
                of_day => format!("{year}-{month:02}-{day:02} {}", clock(of_day)),
            }
        }
        _ => return Cell::Number(days.to_string()),
    })
}

fn cell_of(value: &DataRef<'_>) -> Option<Cell> {
    let text =
        |text: &str| (!text.is_empty()).then(|| Cell::Text(text.replace(char::is_control, " ")));
    match value {
        DataRef::Int(value) => Some(Cell::Number(value.to_string())),
        DataRef::Float(value) => Some(Cell::Number(value.to_string())),
        DataRef::Bool(value) => text(if *value { "TRUE" } else { "FALSE" }),
        DataRef::String(cell) | DataRef::DateTimeIso(cell) | DataRef::DurationIso(cell) => {
            text(cell)
        }
        DataRef::SharedString(cell) => text(cell),
        DataRef::DateTime(time) => Some(of_time(time)),
        DataRef::Error(error) => text(&error.to_string()),
        DataRef::Empty => None,
    }
}

fn cells(book: &mut Xlsx<Cursor<&[u8]>>, sheet: &str) -> Result<Cells, XlsxError> {
    let (mut reader, mut cells) = (book.worksheet_cells_reader(sheet)?, Cells::new());
    while let Some(cell) = reader.next_cell()? {
        cells.extend(cell_of(cell.get_value()).map(|content| (cell.get_position(), content)));
    }
    Ok(cells)
}

/// Tab-separated text, in which typed numbers have the decimal `mark` that the text cells use.
fn as_text(cells: &Cells, mark: DecimalMark) -> Result<String, IoError> {
    let (rows, columns): (BTreeSet<u32>, BTreeSet<u32>) = cells.keys().copied().unzip();
    let fits = |rows: usize| rows.saturating_mul(columns.len()) <= cells.len() + MOST_EMPTY;
    let end = rows.last().map_or(0, |last| last.saturating_add(1));
    if !fits(rows.len()) || end > MOST_ROWS {
        return Err(IoError::Workbook("its cells lie too far apart to be one table".into()));
    }
    let blank_row = "\t".repeat(if fits(end as usize) { columns.len() - 1 } else { 0 });
    let spelled = |row: u32, column: u32| match cells.get(&(row, column)) {
        Some(Cell::Number(number)) if mark == DecimalMark::Comma => number.replace('.', ","),
        Some(Cell::Number(number)) => number.clone(),
        Some(Cell::Text(text)) => format!("\"{}\"", text.replace('"', "\"\"")),
        None => String::new(),
    };
    let mut text = String::new();
    for row in 0..end {
        if rows.contains(&row) {
            text +=
                &columns.iter().map(|&column| spelled(row, column)).collect::<Vec<_>>().join("\t");
        } else if rows.first().is_some_and(|&first| first < row) {
            text += &blank_row;
        }
        text.push('\n');
    }
    Ok(text)
}

/// Refuses an archive that is no workbook or is too large, and reads each part to its checksum. The
/// sheet's reader stops short of the checksum, and would take damaged digits for sound ones.
fn verify(file: &[u8]) -> Result<(), IoError> {
    let damaged = |error: ZipError| IoError::Workbook(error.to_string());
    let mut archive = ZipArchive::new(Cursor::new(file)).map_err(damaged)?;
    let has_part = |ending: &str| archive.file_names().flatten().any(|name| name.ends_with(ending));
    let foreign = |format, cure| Err(IoError::Foreign { format, cure });
    if has_part("workbook.bin") {
        return foreign("an .xlsb workbook", "save it as .xlsx or as CSV");
    } else if has_part(".npy") {
        return foreign("a NumPy .npz archive", "save one array of it with `numpy.save`");
    } else if !has_part(".rels") {
        return foreign("a zip archive", "unpack it first");
    } else if archive.decompressed_size().is_some_and(|size| size > MOST_BYTES) {
        return Err(IoError::Workbook("it unpacks to more than 4 GB".into()));
    }
    for part in 0..archive.len() {
        let copied = io::copy(&mut archive.by_index(part).map_err(damaged)?, &mut io::sink());
        copied.map_err(|error| damaged(error.into()))?;
    }
    Ok(())
}

fn table_of(cells: &Cells, options: &ReadOptions) -> Result<Loaded, IoError> {
    let text_cells = cells.values().filter_map(|cell| match cell {
        Cell::Text(text) => Some(text.trim()),
        Cell::Number(_) => None,
    });
    let stated = options.decimal_mark.map(Some);
    let mark = stated.map_or_else(|| decimal_mark(text_cells), Ok)?.unwrap_or(DecimalMark::Point);
    let options = options.clone().separator('\t').decimal_mark(mark);
    text::read(Cursor::new(as_text(cells, mark)?), &options)
}

/// Whether a sheet holds at most a few lines of text in one column, as a cover does.
fn is_cover(cells: &Cells) -> bool {
    let columns: BTreeSet<u32> = cells.keys().map(|&(_, column)| column).collect();
    let is_text = |cell: &Cell| matches!(cell, Cell::Text(_));
    cells.len() <= MOST_COVER_LINES && columns.len() <= 1 && cells.values().all(is_text)
}

/// Reads the sheet that `options` name, or else the first that is neither empty nor a cover.
pub(crate) fn read(file: &[u8], options: &ReadOptions) -> Result<Loaded, IoError> {
    verify(file)?;
    let damaged = |error: XlsxError| IoError::Workbook(error.to_string());
    let mut book = Xlsx::new(Cursor::new(file)).map_err(damaged)?;
    let sheets = book.sheet_names();
    if let Some(name) = options.sheet.as_ref().filter(|name| !sheets.contains(name)) {
        return Err(IoError::Sheet { name: name.clone(), known: sheets });
    }
    let is_wanted = |sheet: &&String| options.sheet.as_ref().is_none_or(|name| name == *sheet);
    let mut chosen = None;
    for sheet in sheets.iter().filter(is_wanted) {
        let cells = match cells(&mut book, sheet) {
            Err(XlsxError::NotAWorksheet(_)) => continue,
            cells => cells.map_err(damaged)?,
        };
        if !is_cover(&cells) {
            chosen = Some((sheet, cells));
            break;
        } else if !cells.is_empty() {
            chosen.get_or_insert((sheet, cells));
        }
    }
    let (sheet, cells) = chosen.ok_or(IoError::NoRows)?;
    let mut loaded = table_of(&cells, options)?;
    if options.sheet.is_none() && sheets.len() > 1 {
        let all = quoted(&sheets);
        loaded.notes.push(format!("read sheet {sheet:?} of {all}; name a sheet to read another"));
    }
    Ok(loaded)
}
