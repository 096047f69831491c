//! From the pieces or the partitions of a long recording to the file of its separation.

use std::sync::Arc;

use treewise_core::Control;
use treewise_linalg::Matrix;
use treewise_prepare::{PrepareError, Table};
use treewise_tca::internal::{Aim, PassRequest, PassSums, finish_on_all_rows};
use treewise_tca::{Separation, Structure as Shape};

use super::reader::{Columns, Reader, Rows};
use super::sample::{Plan, Sample};
use super::summing::Summing;
use crate::error::Error;
use crate::fit::bad_data::span_warning;
use crate::fit::data::Pieces;
use crate::fit::partitions::{Job, Partitions, Request};
use crate::fit::recording::{Recording, filter_of};
use crate::fit::separation::{self, Fitted};
use crate::fit::separator::Separator;
use crate::model::{Model, ModelFile};
use crate::source::Source;
use crate::spec::{Method, Spec, Structure};
use crate::warning::WarningKind;

/// The most steps on all the rows, unless the passes are set.
const USUAL_STEPS: usize = 100;

type Pass<'a> = &'a mut dyn FnMut(&PassRequest) -> Result<PassSums, Error>;

fn aim_of(spec: &Spec) -> Aim {
    match (spec.chosen_method(), spec.chosen_structure()) {
        (Method::Tca, Structure::Tree) => Aim::Tca(Shape::Tree),
        (Method::Tca, Structure::Clusters) => Aim::Tca(Shape::Clusters),
        (Method::Infomax, _) => Aim::Infomax,
        (Method::Amica, _) => Aim::Amica,
        _ => Aim::Rotation,
    }
}

/// The sample of a recording, as the usual fit takes it.
struct Sampled<'a> {
    spec: &'a Spec,
    control: &'a Control,
    columns: Arc<Columns>,
    /// The same options, but for those that have been applied, or that wait for the passes.
    plain: Spec,
    recording: Recording<'static>,
    /// Whether the sample holds every usable row.
    is_all: bool,
}

impl<'a> Sampled<'a> {
    fn new(
        spec: &'a Spec,
        control: &'a Control,
        reader: &Reader<'_>,
        sample: Sample,
    ) -> Result<Self, Error> {
        let (columns, seen) =
            (reader.columns.clone().ok_or(PrepareError::Empty("row"))?, sample.seen);
        let table = sample.into_table(&columns)?;
        let chosen = Some(columns.names[..columns.fitted].to_vec());
        let plain =
            Spec { columns: chosen, ignore: None, sequence: None, groups: None, ..spec.clone() };
        let rows = table.rows();
        let mut recording = Recording::new(&plain, vec![table.into()], &[rows], false)?;
        recording.warnings.splice(0..0, reader.warnings());
        Ok(Self { spec, control, columns, plain, recording, is_all: rows == seen })
    }

    fn separator(&self) -> Separator<'_> {
        Separator {
            spec: &self.plain,
            control: self.control,
            resolutions: &self.recording.resolutions,
        }
    }

    fn search(&self) -> Result<Separation, Error> {
        let rows = Vec::from_iter(0..self.recording.rows());
        separation::separate(
            &self.separator(),
            &self.recording,
            self.recording.samples(0..rows.len()),
            &rows,
        )
    }

    /// Finishes the sample's `model` by each `pass` that it needs.
    fn finish(&self, model: Separation, pass: Pass<'_>) -> Result<ModelFile, Error> {
        let (spec, recording, sampled) = (self.spec, &self.recording, self.recording.rows());
        let (x, steps) = (recording.samples(0..sampled), spec.passes.unwrap_or(USUAL_STEPS));
        let (model, rows) = match self.is_all {
            true => (model, sampled),
            false => finish_on_all_rows(model, x, aim_of(spec), steps, self.control, pass)?,
        };
        let model = spec.groups.into_iter().try_fold(model, Separation::regroup)?;
        let mut description = separation::description(&self.separator(), recording, rows);
        description.extend((!self.is_all).then(|| format!(", from a search on {sampled}")));
        let found = Fitted {
            warnings: separation::warnings(&model, recording, &Vec::from_iter(0..sampled)),
            likeness: recording
                .references(0..sampled)
                .map(|channels| model.likeness(x, channels))
                .transpose()?,
            scores: None,
            model: Model::Separation(model),
        };
        let mut file = separation::file_of(spec, recording, found, description, sampled)?;
        file.keep_units(&self.columns.names, &self.columns.units());
        Ok(file)
    }

    /// Looks through all the `pieces` for loud stretches, by the sizes that are usual in the sample.
    /// Returns their first and last rows.
    fn screen(&mut self, pieces: Pieces<'_>) -> Result<Vec<[usize; 2]>, Error> {
        let (recording, mut spans, mut all) = (&mut self.recording, Vec::<[usize; 2]>::new(), 0);
        let (Some(rate), Some(findings)) = (recording.rate, &mut recording.findings) else {
            return Ok(spans);
        };
        Reader::new(self.spec, Some(self.columns.clone())).read(pieces, &mut |columns, rows| {
            let fitted = Matrix::from_fn(rows.x.rows(), columns.fitted, |i, j| rows.x.get(i, j));
            for row in recording
                .bad_data
                .stretches_in(fitted.samples(), &rows.lengths, rate)
                .into_iter()
                .flatten()
            {
                match (spans.last_mut(), rows.numbers[row]) {
                    (Some([_, last]), number) if *last + 1 == number => *last = number,
                    (_, number) => spans.push([number; 2]),
                }
            }
            all += rows.numbers.len();
            Ok(())
        })?;
        let share =
            spans.iter().map(|[first, last]| last + 1 - first).sum::<usize>() as f64 / all as f64;
        recording.warnings.retain(|warning| !matches!(warning.kind, WarningKind::BadSpans { .. }));
        recording.warnings.extend(span_warning(&spans, share, self.spec.reject));
        findings.bad_spans.clone_from(&spans);
        Ok(spans)
    }
}

/// Fits a recording that comes piece by piece. Each call of `open` begins another pass.
pub(in crate::fit) fn fit_pieces<'p>(
    spec: &Spec,
    open: &mut dyn FnMut() -> Result<Pieces<'p>, Error>,
    control: &Control,
) -> Result<ModelFile, Error> {
    let (mut reader, mut sample) = (Reader::new(spec, None), Sample::default());
    reader.read(open()?, &mut |columns, rows| {
        Plan::new(spec, columns).map(|plan| sample.add(plan, &rows))
    })?;
    let mut sampled = Sampled::new(spec, control, &reader, sample)?;
    let model = sampled.search()?;
    let loud = if sampled.is_all { Vec::new() } else { sampled.screen(open()?)? };
    let (columns, rejected) = (&sampled.columns, if spec.reject { &loud[..] } else { &[] });
    let (filter, offsets) =
        (filter_of(spec, columns.rate)?, spec.high_pass.map(|_| model.mean().to_vec()));
    sampled.finish(model, &mut |request| {
        let mut summing = Summing::new(request, control, columns.fitted, rejected)
            .filtered(&filter, offsets.as_deref());
        Reader::new(spec, Some(columns.clone()))
            .read(open()?, &mut |_, rows| Ok(summing.add(&rows)?))?;
        Ok(summing.finish()?)
    })
}

/// The same for tables that are held whole.
pub(in crate::fit) fn fit_segments(
    spec: &Spec,
    segments: &[Source<'_>],
    control: &Control,
) -> Result<ModelFile, Error> {
    let anew = |(k, segment): (usize, &Source<'_>)| {
        (k > 0).then(|| Table::clone(&segment.table).beginning_anew())
    };
    let later = Vec::from_iter(segments.iter().enumerate().map(anew));
    let pieces = || {
        segments.iter().zip(&later).map(|(segment, table)| {
            let mut piece = segment.borrowed();
            table.iter().for_each(|table| piece.table = std::borrow::Cow::Borrowed(table));
            Ok(piece)
        })
    };
    fit_pieces(spec, &mut || Ok(Box::new(pieces())), control)
}

/// Whether the separation can be finished from the sums of partitions. Filters and the search for bad
/// stretches would need rows of the partitions beside each.
pub(in crate::fit) fn suits_partitions(spec: &Spec) -> bool {
    let needs_neighbours = spec.rate.is_some() || spec.sequence.is_some() || spec.exclude.is_some();
    !needs_neighbours && spec.clone().online(true).check().is_ok()
}

/// Fits a table in partitions. Only the sample and the sums travel.
pub(in crate::fit) fn fit_partitions(
    spec: &Spec,
    partitions: &mut dyn Partitions,
    control: &Control,
) -> Result<ModelFile, Error> {
    let (all, mut first) = (partitions.rows(), Reader::new(spec, None));
    let leading = partitions.take(Some(&Vec::from_iter(0..all.min(1))))?;
    first.read([Ok(leading.into())].into_iter(), &mut |_, _| Ok(()))?;
    let plan = Plan::new(spec, first.columns.as_ref().ok_or(PrepareError::Empty("row"))?)?;

    let (chosen, mut reader, mut sample) =
        (plan.among(all), Reader::new(spec, None), Sample::default());
    let table = partitions.take(Some(&chosen))?.at_rows(&chosen);
    reader.read([Ok(table.into())].into_iter(), &mut |_, rows| {
        sample.add(
            plan,
            &Rows { numbers: rows.numbers.iter().map(|&row| chosen[row]).collect(), ..rows },
        );
        Ok(())
    })?;
    sample.seen += all - chosen.len();
    let sampled = Sampled::new(spec, control, &reader, sample)?;
    let names = &sampled.columns.names[..sampled.columns.fitted];
    sampled.finish(sampled.search()?, &mut |request| {
        let job = Job::Separation {
            names: names.into(),
            drop_missing: spec.drop_missing,
            request: request.clone(),
        };
        let mut sums = PassSums::default();
        partitions.ask(&Request(job))?.iter().for_each(|reply| sums.merge(&reply.pass));
        Ok(sums)
    })
}
