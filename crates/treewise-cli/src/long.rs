//! Files that are too long to hold, which commands go through piece by piece.

use std::mem::discriminant;
use std::path::{Path, PathBuf};

use clap::Args;
use treewise::{ModelFile, Question, Source, Warning, WarningKind, ask};
use treewise_io::{IoError, Loaded, ReadOptions, Survey, Table, TableFormat};

use crate::console::Console;
use crate::failure::Failure;
use crate::files::{Reading, at_rate_of, source};
use crate::interrupt::save;
use crate::output::check_table_output;

/// A file of over so many bytes is not held whole, where that can be helped.
const LONG: u64 = 100_000_000;
/// An excerpt has at most so many pieces, and at least half as many.
const EXCERPT_PIECES: usize = 8;
const READ_WHOLE: &str =
    "this kind of file is read whole; to spare memory, save it as .npy, .edf or text";

pub(crate) fn in_file(path: &Path) -> impl Fn(IoError) -> IoError {
    move |error| IoError::InFile(path.display().to_string(), Box::new(error))
}

pub(crate) fn is_mono(options: &ReadOptions, path: &Path) -> bool {
    let first = || options.read_in_pieces(path).ok()?.next()?.ok();
    TableFormat::of(path).is_ok_and(|format| format == TableFormat::Wav)
        && first().is_some_and(|piece| piece.table.names().len() == 1)
}

/// The pieces of each file in turn, with a break between two files.
pub(crate) fn sources<'a>(
    options: ReadOptions,
    paths: &'a [PathBuf],
) -> impl Iterator<Item = Result<Source<'a>, IoError>> {
    paths.iter().enumerate().flat_map(move |(file, path)| {
        let (pieces, failure) = options
            .read_in_pieces(path)
            .map_or_else(|error| (None, Some(Err(error))), |pieces| (Some(pieces), None));
        let is_held =
            pieces.as_ref().is_some_and(|pieces| pieces.is_whole()) && size_of_file(path) > LONG;
        pieces.into_iter().flatten().chain(failure).enumerate().map(move |(k, piece)| {
            let mut piece = piece.map_err(in_file(path))?;
            if file > 0 && k == 0 {
                piece.table = piece.table.beginning_anew();
            }
            piece.notes.extend(is_held.then(|| READ_WHOLE.into()));
            Ok(source(piece, path))
        })
    })
}

fn size_of_file(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

#[derive(Args)]
pub(crate) struct Piecewise {
    /// Go through the file piece by piece, without holding it [default: for a file of over 100 MB, where the
    /// model and the output allow]
    #[arg(long, help_heading = "Reading")]
    online: bool,
}

/// A model, and a long file to ask it about.
pub(crate) struct LongFile<'a> {
    file: &'a ModelFile,
    path: &'a Path,
    options: ReadOptions,
    drop_missing: bool,
    survey: Survey,
    output: Option<&'a Path>,
    companions: Vec<PathBuf>,
}

impl Piecewise {
    /// The `data`, if it is to be read in pieces for a table in `output`. A command says if it `is_able`.
    pub(crate) fn open<'a>(
        &self,
        file: &'a ModelFile,
        data: &'a [PathBuf],
        reading: &Reading,
        output: Option<&'a Path>,
        is_able: bool,
    ) -> Result<Option<LongFile<'a>>, Failure> {
        let unable = |reason: &str| match self.online {
            true => Err(Failure::Usage(format!("--online {reason}; leave it out"))),
            false => Ok(None),
        };
        let ([path], true) = (data, is_able && file.takes_rows_alone()) else {
            return unable("takes one file, and a model and options that need no row's neighbours");
        };
        let has_companions = path.extension().is_some_and(|own| {
            ["vhdr", "set", "hea"].iter().any(|header| own.eq_ignore_ascii_case(header))
        });
        if !(self.online || has_companions || size_of_file(path) > LONG) {
            return Ok(None);
        }
        let options = reading.options_for(file);
        let mut pieces = options.read_in_pieces(path).map_err(in_file(path))?;
        if !self.online
            && size_of_file(path)
                + pieces.companions().iter().map(|path| size_of_file(path)).sum::<u64>()
                <= LONG
        {
            return Ok(None);
        }
        if pieces.is_whole() {
            return unable("cannot read this kind of file in pieces");
        }
        check_table_output(output, pieces.companions())?;
        let companions = pieces.companions().to_vec();
        let first = pieces.next().unwrap_or(Err(IoError::NoRows)).map_err(in_file(path))?;
        let Some(survey) =
            Survey::new(output.map_or(Ok(TableFormat::Csv), TableFormat::of)?, &first)
        else {
            return unable("writes text, .npy or .wav, or .edf or .bdf from either");
        };
        Ok(Some(LongFile {
            file,
            path,
            options,
            drop_missing: reading.drop_missing,
            survey,
            output,
            companions,
        }))
    }
}

/// The first warning of each kind, with the rows that it is about and the number of pieces that had one.
#[derive(Default)]
struct Warnings(Vec<(Warning, usize, usize)>);

impl Warnings {
    fn add(&mut self, warning: &Warning, rows: usize) {
        let is_alike = |other: &Warning| match (&warning.kind, &other.kind) {
            (WarningKind::Table(a), WarningKind::Table(b)) => discriminant(a) == discriminant(b),
            (WarningKind::Other, _) => warning == other,
            (a, b) => discriminant(a) == discriminant(b),
        };
        match self.0.iter_mut().find(|(other, ..)| is_alike(other)) {
            Some((.., count)) => *count += 1,
            None => self.0.push((warning.clone(), rows, 1)),
        }
    }

    fn into_list(self, pieces: usize) -> Vec<Warning> {
        let placed = |(mut warning, rows, count): (Warning, usize, usize)| {
            if matches!(warning.kind, WarningKind::Table(_) | WarningKind::Rough(_)) && pieces > 1 {
                warning.message = format!(
                    "in {count} of the file's {pieces} pieces, such as the one from row {rows} on: {}",
                    warning.message
                );
            }
            warning
        };
        self.0.into_iter().map(placed).collect()
    }
}

/// Pieces that are spread evenly over those so far.
#[derive(Default)]
pub(crate) struct Excerpt {
    pieces: Vec<Loaded>,
    /// The pieces that it has been offered, and their rows.
    offered: usize,
    rows: usize,
    /// It holds every piece whose number is a multiple of two to this power.
    doublings: u32,
}

impl Excerpt {
    pub(crate) fn add(&mut self, piece: Loaded) {
        let is_due = self.offered.trailing_zeros() >= self.doublings;
        (self.offered, self.rows) = (self.offered + 1, self.rows + piece.table.rows());
        self.pieces.extend(is_due.then_some(piece));
        if self.pieces.len() > EXCERPT_PIECES {
            self.pieces = std::mem::take(&mut self.pieces).into_iter().step_by(2).collect();
            self.doublings += 1;
        }
    }

    /// Its pieces end to end, and the rows of the whole file.
    pub(crate) fn joined(self) -> Result<(Loaded, usize), Failure> {
        Ok((Loaded::joined(self.pieces)?, self.rows))
    }
}

impl LongFile<'_> {
    fn pieces(&self) -> Result<impl Iterator<Item = Result<Loaded, Failure>>, Failure> {
        let pieces = self.options.read_in_pieces(self.path).map_err(in_file(self.path))?;
        Ok(pieces.map(|piece| at_rate_of(self.file, piece.map_err(in_file(self.path))?)))
    }

    /// The answer for one `piece`, and its warnings. There is no answer if all its rows are dropped.
    fn answer(
        &self,
        question: &Question,
        piece: &Loaded,
    ) -> Result<(Option<Table>, Vec<Warning>), Failure> {
        let source = Source::from(&piece.table)
            .named(self.path.display().to_string())
            .notes(piece.notes.clone());
        match ask(self.file, &question.clone().drop_missing(self.drop_missing), source) {
            Err(error) if self.drop_missing && error.is_for_want_of_rows() => Ok((
                None,
                vec![String::from("dropped whole pieces of the file for missing values").into()],
            )),
            answer => {
                let answer = answer?;
                let warnings = answer.warnings().to_vec();
                Ok((Some(answer.into_table()?), warnings))
            }
        }
    }

    /// Some pieces from all over the file, end to end, and the rows of the whole.
    pub(crate) fn excerpt(&self) -> Result<(Loaded, usize), Failure> {
        let mut excerpt = Excerpt::default();
        self.pieces()?.try_for_each(|piece| piece.map(|piece| excerpt.add(piece)))?;
        let (mut joined, rows) = excerpt.joined()?;
        joined.companions.clone_from(&self.companions);
        Ok((joined, rows))
    }

    /// Writes the answer to a `question`. A first pass finds any fault before anything is written, and
    /// gives the warnings that are `wanted`. It also hands each piece to `keep`.
    pub(crate) fn write(
        &self,
        question: &Question,
        is_wanted: fn(&Warning) -> bool,
        keep: &mut dyn FnMut(Loaded),
        console: &mut Console<'_>,
    ) -> Result<(), Failure> {
        let (mut survey, mut warnings, mut rows, mut count) =
            (self.survey.clone(), Warnings::default(), 0, 0);
        for piece in self.pieces()? {
            let piece = piece?;
            let (table, found) = self.answer(question, &piece)?;
            table.iter().for_each(|table| survey.add(table, &piece));
            found
                .iter()
                .filter(|warning| is_wanted(warning))
                .for_each(|warning| warnings.add(warning, rows));
            (rows, count) = (rows + piece.table.rows(), count + 1);
            keep(piece);
        }
        console.warn(&warnings.into_list(count));
        let answered = |piece: Result<Loaded, Failure>| {
            piece
                .and_then(|piece| Ok(self.answer(question, &piece)?.0.map(|table| (table, piece))))
                .transpose()
        };
        let pieces = self.pieces()?.filter_map(answered);
        let notes = match self.output {
            Some(path) => save(path, |out| survey.write(pieces, out))?,
            None => survey.write(pieces, console.out)?,
        };
        console.note(notes);
        Ok(())
    }
}
