//! The rows that `fit` and `density` learn from, and their messages in the user's terms.

use std::ops::RangeInclusive;

use clap::Args;
use treewise::hme::{HmeError, Warning};
use treewise::prepare::{Design, Difference, Encoded, Gaps, Note, Part, Roles, Table};
use treewise::{Model, ModelFile};
use treewise_io::IoError;

use crate::failure::Failure;
use crate::files::{Input, exclude, gaps, take};
use crate::fitting::Fitting;
use crate::online::Streaming;
use crate::output::check_output;

/// A number between 0 and 1.
pub(crate) fn fraction(word: &str) -> Result<f64, &'static str> {
    word.parse().ok().filter(|&x| x > 0.0 && x < 1.0).ok_or("give a number between 0 and 1")
}

/// A count, or a range such as `1..4` with both ends in it.
pub(crate) fn counts(word: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = word.split_once("..").unwrap_or((word, word));
    match [first, last].map(str::parse::<usize>) {
        [Ok(first), Ok(last)] if first <= last && last <= 1024 => Ok(first..=last),
        _ => Err("give a count up to 1024, or a rising range such as 1..4"),
    }
}

#[derive(Args)]
pub(crate) struct Training {
    #[command(flatten)]
    pub(crate) input: Input,
    /// The column that says how many rows each row counts as
    #[arg(long, value_name = "COL")]
    pub(crate) weights: Option<String>,
    #[command(flatten)]
    pub(crate) fitting: Fitting,
    #[command(flatten)]
    pub(crate) streaming: Streaming,
}

/// A table's rows as numbers, or on-line those of its first piece.
pub(crate) struct Rows {
    pub(crate) table: Table,
    pub(crate) design: Design,
    pub(crate) training: Encoded,
    pub(crate) gaps: Gaps,
    /// All the rows, if the last ones are held out.
    whole: Option<Encoded>,
    difference: Option<Difference>,
    pub(crate) warnings: Vec<String>,
}

impl Training {
    /// A difference is also taken of the `targets`, never of those `spared`, and never across a
    /// change in any column of `sequences`. The model may take the rows as ordered in time.
    pub(crate) fn read(
        &self,
        (roles, usable): (Roles, Gaps),
        [targets, spared]: [&[String]; 2],
        (is_ordered, sequences): (bool, Option<&String>),
    ) -> Result<Rows, Failure> {
        let (path, drop_missing) = (&self.input.data, self.input.drop_missing);
        check_output(self.fitting.output.as_deref(), &[path])?;
        let first_piece = || Ok(self.input.pieces()?.next().unwrap_or(Err(IoError::NoRows))?);
        let mut loaded = match self.streaming.online {
            true => first_piece().map_err(Failure::at::<Failure>(path))?,
            false => self.fitting.on_threads(|| self.input.read())?,
        };
        exclude(&self.fitting.exclude, std::slice::from_mut(&mut loaded))
            .map_err(Failure::at(path))?;
        let gaps = gaps(drop_missing, usable);
        let spared = [spared, self.weights.as_slice()].concat();
        let difference =
            self.fitting.difference(&loaded.table, targets, &spared).map_err(Failure::at(path))?;
        let difference = difference.map(|own| sequences.into_iter().fold(own, Difference::within));
        take(difference.as_ref(), is_ordered || self.fitting.holdout.is_some(), &mut loaded, path)?;
        let (table, mut warnings) = (loaded.table, loaded.notes);
        let mut roles = roles.selection(self.fitting.selection_without(&None, drop_missing));
        roles = self.weights.iter().fold(roles, Roles::weights);
        let encode = |roles: &Roles| {
            let (design, notes) = roles.learn(&table)?;
            design.encode(&table, Part::Weights, gaps).map(|rows| (design, notes, rows))
        };
        let (mut design, notes, mut training) = encode(&roles).map_err(Failure::at(path))?;
        warnings.extend(notes.iter().chain(training.notes()).map(hinted));
        if self.streaming.online {
            // What the reader passed over, and the gaps, are told of the whole file instead.
            warnings = notes.iter().map(hinted).collect();
        }

        let mut whole = None;
        if let Some(kept) = self.fitting.kept(training.table_rows().len())? {
            // A category that only the held-out rows have is one that the model cannot know.
            let roles = roles.training_rows(training.table_rows()[kept]);
            let (known, _, all) = encode(&roles).map_err(Failure::at(path))?;
            (design, training, whole) = (known, all.select(0..kept), Some(all));
        }
        Ok(Rows { table, design, training, gaps, whole, difference, warnings })
    }
}

impl Rows {
    /// The file of a fitted model, with the `warnings` of its fit.
    pub(crate) fn file(
        &self,
        (columns, model): (Vec<String>, Model),
        description: String,
        warnings: impl IntoIterator<Item = String>,
    ) -> Result<ModelFile, Failure> {
        let score = |rows: &Encoded| {
            model
                .score_from(rows, self.training.table_rows().len())
                .map_err(placed(&self.table, rows))
        };
        let scores = self.whole.as_ref().map(score).transpose()?;
        let file = ModelFile::new(columns, model)?
            .annotated(description, self.warnings.iter().cloned().chain(warnings).collect());
        let file = self.difference.iter().cloned().fold(file, ModelFile::with_difference);
        Ok(scores.into_iter().fold(file, ModelFile::with_held_out))
    }
}

/// Messages for `warnings` that count columns among `names`.
pub(crate) fn messages(warnings: &[Warning], names: &[String]) -> Vec<String> {
    let message = |warning: &Warning| match warning {
        Warning::Drift => format!("{warning} (--memory)"),
        Warning::IterationLimit => format!("{warning} (--max-iterations)"),
        _ => warning.message(names),
    };
    warnings.iter().map(message).collect()
}

/// A note with the option that answers it.
pub(crate) fn hinted(note: &Note) -> String {
    match note {
        Note::Labels(_) => format!("{note} (--categorical keeps it)"),
        Note::Kept(_) => format!("{note} (--drop-missing drops their rows instead)"),
        Note::Counts(_) => format!("{note} (--ignore)"),
        Note::Wander(_) => format!("{note} (--difference, or in `separate` --high-pass)"),
        _ => note.to_string(),
    }
}

/// Names the line of `table` that an error's row of `rows` came from.
pub(crate) fn placed(table: &Table, rows: &Encoded) -> impl Fn(HmeError) -> Failure {
    move |error| match error {
        HmeError::Target { row, .. } | HmeError::Weight { row, .. } => {
            let place = table.place(rows.table_rows()[row]).to_string();
            Failure::Data(error.to_string().replacen(&format!("row {row}"), &place, 1))
        }
        _ => error.into(),
    }
}
