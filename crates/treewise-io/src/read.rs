//! Reading a table from a file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use treewise_prepare::internal::{Channel, is_event_name};

use crate::bytes::Bytes;
use crate::kind::{Kind, foreign_by_extension};
use crate::lab::{Folder, brainvision, eeglab, fif, positions, wfdb};
use crate::options::is_same_rate;
use crate::{IoError, Loaded, ReadOptions, Table, edf, gzip, npy, parquet, text, wav, xlsx};

impl ReadOptions {
    /// The kind of a file that has this `start`. Options that the kind has no use for are refused.
    pub(crate) fn kind_of(&self, start: &[u8]) -> Result<Kind, IoError> {
        self.suits(Kind::of(start)?)
    }

    pub(crate) fn suits(&self, kind: Kind) -> Result<Kind, IoError> {
        if kind == Kind::Gzip {
            // The options are for the file inside.
            return Ok(kind);
        }
        let has_cells = matches!(kind, Kind::Text | Kind::Workbook);
        let options = [
            ("encoding", self.encoding.is_some() && kind != Kind::Text),
            ("separator", self.separator.is_some() && kind != Kind::Text),
            ("decimal mark", self.decimal_mark.is_some() && !has_cells),
            ("header", self.header.is_some() && !has_cells),
            ("sheet", self.sheet.is_some() && kind != Kind::Workbook),
        ];
        match options.iter().find(|&&(_, is_misplaced)| is_misplaced) {
            Some((option, _)) => Err(IoError::NoSuchOption(option)),
            None => Ok(kind),
        }
    }

    /// Gives the table the rate, the positions and the unit that these options state.
    pub(crate) fn complete(&self, mut loaded: Loaded) -> Result<Loaded, IoError> {
        match (self.rate, loaded.table.rate()) {
            (Some(rate), None) => loaded.table = loaded.table.with_rate(rate)?,
            (Some(rate), Some(found)) if !is_same_rate(rate, found) => {
                return Err(IoError::OtherRate(format!("samples at {found} Hz")));
            }
            _ => {}
        }
        if let Some(path) = &self.positions {
            loaded = positions::place(loaded, path)?;
        }
        let Some(stated) = &self.unit else { return Ok(loaded) };
        let table = &loaded.table;
        let unit = |(column, name): (usize, &String)| match table.unit(column) {
            "" if table.numbers(column).is_some() && !is_event_name(name) => stated.clone(),
            found => found.into(),
        };
        let units: Vec<String> = table.names().iter().enumerate().map(unit).collect();
        if !units.contains(stated) {
            return Err(IoError::NoSuchOption("unit"));
        }
        Ok(Loaded { table: loaded.table.with_units(units), ..loaded })
    }

    fn read_kind(&self, path: &Path) -> Result<(Loaded, Kind), IoError> {
        if wfdb::is_header(path) {
            let kind = self.suits(Kind::Wfdb)?;
            return Ok((self.read_as(kind, &std::fs::read(path)?, Some(path))?, kind));
        }
        let file = File::open(path)?;
        let (metadata, mut reader) = (file.metadata()?, BufReader::with_capacity(1 << 16, file));
        // A regular file is never held beside its values, but a pipe cannot be read twice.
        let (loaded, kind) =
            match metadata.is_file().then(|| self.kind_of(reader.fill_buf()?)).transpose()? {
                Some(Kind::Gzip) => return Ok((gzip::read(reader, self)?, Kind::Gzip)),
                Some(Kind::Array) => (npy::read(reader, metadata.len())?.into(), Kind::Array),
                Some(Kind::Text) => {
                    let text = text::read(reader, self).map_err(|error| named_format(error, path));
                    (text?, Kind::Text)
                }
                _ => {
                    let mut bytes = Vec::new();
                    reader.read_to_end(&mut bytes)?;
                    let kind = self.kind_of(&bytes)?;
                    return Ok((self.read_as(kind, &bytes, Some(path))?, kind));
                }
            };
        Ok((self.complete(loaded)?, kind))
    }

    /// Reads a file of any kind, which its first bytes tell. Recordings are in physical units, and
    /// audio in units of full scale. Text is parsed on the current rayon pool.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Loaded, IoError> {
        Ok(self.read_kind(path.as_ref())?.0)
    }

    /// As [`Self::read`], from a file's bytes.
    pub fn read_bytes(&self, bytes: &[u8]) -> Result<Loaded, IoError> {
        self.read_as(self.kind_of(bytes)?, bytes, None)
    }

    /// Reads the `bytes` of a file of this `kind`. Any companions lie beside its `path`.
    fn read_as(&self, kind: Kind, bytes: &[u8], path: Option<&Path>) -> Result<Loaded, IoError> {
        let mut folder = Folder::of(path);
        let loaded = match kind {
            Kind::Text => text::read(Cursor::new(bytes), self)?,
            Kind::Gzip => return gzip::read(Cursor::new(bytes), self),
            Kind::Parquet => parquet::read(bytes)?,
            Kind::Workbook => xlsx::read(bytes, self)?,
            Kind::Array => npy::read(Cursor::new(bytes), bytes.len() as u64)?.into(),
            Kind::Audio => wav::open(Bytes::Held(bytes))?.into_loaded()?,
            Kind::Edf(depth) => edf::read::read(bytes, depth, self)?,
            Kind::BrainVision => brainvision::read::open(bytes, &mut folder)?.into_loaded()?,
            Kind::Eeglab => eeglab::read::read(bytes, &mut folder)?,
            Kind::Fif => fif::open(Bytes::Held(bytes))?.into_loaded()?,
            Kind::Wfdb => wfdb::read::open(bytes, &mut folder)?.into_loaded()?,
        };
        self.complete(Loaded { companions: folder.opened, ..loaded })
    }

    /// Reads files that belong together. Mono WAV files become the channels `1`, `2` and so on of one
    /// table. Any others are segments, and get a table each, in the units of the first.
    pub fn read_together(&self, paths: &[impl AsRef<Path>]) -> Result<Vec<Loaded>, IoError> {
        let (mut all, mut are_mono) = (Vec::<Loaded>::new(), paths.len() > 1);
        for path in paths.iter().map(AsRef::as_ref) {
            let named = |error| IoError::InFile(path.display().to_string(), Box::new(error));
            let (mut loaded, kind) = self.read_kind(path).map_err(named)?;
            are_mono &= kind == Kind::Audio && loaded.table.names().len() == 1;
            let first_rate = all.iter().find_map(|earlier| earlier.table.rate());
            if let Some((first, other)) = first_rate.zip(loaded.table.rate())
                && !is_same_rate(first, other)
            {
                return Err(IoError::MixedRates(first, other));
            }
            if let Some(first) = all.iter().find(|earlier| has_units(&earlier.table)) {
                let converted = loaded.table.in_units_of(&first.table);
                let (table, notes) = converted.map_err(|error| named(error.into()))?;
                loaded.notes.extend(notes.iter().map(ToString::to_string));
                if let Cow::Owned(table) = table {
                    loaded.table = table;
                }
            }
            all.push(loaded);
        }
        if are_mono { Ok(vec![as_channels(&all)?]) } else { Ok(all) }
    }
}

fn has_units(table: &Table) -> bool {
    (0..table.names().len()).any(|column| !table.unit(column).is_empty())
}

/// Replaces an `error` about bytes that are no text, if the extension of `path` names their format.
pub(crate) fn named_format(error: IoError, path: &Path) -> IoError {
    match error {
        IoError::Encoding(_) => foreign_by_extension(path).unwrap_or(error),
        _ => error,
    }
}

/// One table with a column from each of some mono `files`.
fn as_channels(files: &[Loaded]) -> Result<Loaded, IoError> {
    let tables = files.iter().map(|file| &file.table);
    let rows = tables.clone().map(Table::rows).min().unwrap_or(0);
    let columns = tables.clone().filter_map(|table| table.numbers(0));
    let values = columns.flat_map(|column| column.take(rows)).collect();
    let channels = tables.clone().map(|table| Channel {
        unit: table.unit(0).into(),
        resolution: table.resolution(0),
        ..Channel::default()
    });
    let joined = Table::column_major(values, rows, files.len())?.with_channels(channels);
    let rate = tables.clone().find_map(Table::rate).ok_or(IoError::NoRate)?;
    let mut loaded = Loaded::from(joined.with_rate(rate)?);
    if let Some(longest) = tables.map(Table::rows).max().filter(|&longest| longest > rows) {
        loaded.notes.push(format!(
            "the files have up to {longest} samples; all were cut to the shortest's {rows}"
        ));
    }
    Ok(loaded)
}
