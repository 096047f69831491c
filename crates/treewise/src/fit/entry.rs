//! The one road from a table to a model file.

use treewise_core::Control;
use treewise_core::internal::Run;
use treewise_prepare::PrepareError;
use treewise_prepare::internal::Coding;

use super::data::{Data, Form};
use super::subsample::USUAL_SUBSAMPLE;
use super::training::Training;
use super::{auto_family, default, density, em, long, online, separation, subsample};
use crate::error::Error;
use crate::model::ModelFile;
use crate::source::Source;
use crate::spec::{Setting, Spec, SpecError, Task};

/// Fits the model that `spec` describes to a table, on every core.
///
/// ```
/// use treewise::prepare::{Column, Table};
/// use treewise::{Spec, WarningKind, fit};
///
/// let wave = |speed: f64| (0..2000).map(move |i| (speed * f64::from(i)).sin());
/// let mix = |weight: f64| wave(1.0).zip(wave(2.7)).map(|(a, b)| a + weight * b).collect();
/// let table = Table::from_columns(vec![
///     ("left".into(), Column::Numbers(mix(0.5))),
///     ("right".into(), Column::Numbers(mix(-2.0))),
///     ("spare".into(), Column::Numbers(vec![0.0; 2000])),
/// ])?;
///
/// let file = fit(&Spec::separation(), &table)?;
/// assert_eq!(file.model().separation().unwrap().components(), 2);
/// let warning = &file.typed_warnings()[0];
/// assert!(matches!(warning.kind, WarningKind::Separation(_)));
/// assert_eq!(warning.message, "column \"spare\" is constant, and was left out");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn fit<'a>(spec: &Spec, data: impl Into<Data<'a>>) -> Result<ModelFile, Error> {
    fit_with(spec, data, &Control::default())
}

/// As [`fit`], with the threads, the progress and the cancellation of `control`. The seed is the
/// specification's, so that the model file can repeat the fit.
pub fn fit_with<'a>(
    spec: &Spec,
    data: impl Into<Data<'a>>,
    control: &Control,
) -> Result<ModelFile, Error> {
    fit_form(&spec.continued(), data.into().0, &spec.seeded(control))
}

fn fit_form(spec: &Spec, form: Form<'_>, control: &Control) -> Result<ModelFile, Error> {
    spec.check()?;
    let is_separation = spec.task == Task::Separation;
    let is_in_passes = is_separation && (spec.online || spec.subsample.is_some());
    let mut file = match form {
        // The preparation keeps to the threads that were asked for too.
        Form::Segments(segments) => Run::start(control, |_| {
            let control = &control.clone().threads(0);
            match is_in_passes {
                true => long::fit_segments(spec, &segments, control),
                false => fit_segments(spec, segments, control),
            }
        }),
        Form::Pieces(mut open) if is_in_passes => long::fit_pieces(spec, &mut open, control),
        Form::Partitions(partitions) if is_separation && long::suits_partitions(spec) => {
            long::fit_partitions(spec, partitions, control)
        }

        Form::Pieces(open) => online::fit(spec, open, control),
        Form::Partitions(partitions) => {
            let size = spec.subsample.unwrap_or(USUAL_SUBSAMPLE);
            if spec.can_be_partitioned() && partitions.rows() > size {
                spec.clone().subsample(size).check()?;
                subsample::fit_partitions(spec, partitions, size, control)
            } else {
                fit_form(spec, Form::Segments(vec![partitions.take(None)?.into()]), control)
            }
        }
    }?;
    // Asking for standard errors is the default, except that it can be refused.
    let standard_errors = spec.standard_errors.filter(|&is_wanted| !is_wanted);
    file.specification = Some(Spec { standard_errors, ..spec.clone() });
    Ok(file)
}

pub(super) fn with_rate<'a>(spec: &Spec, source: Source<'a>) -> Result<Source<'a>, Error> {
    if let (Some(given), Some(known)) = (spec.rate, source.table.rate())
        && (given / known - 1.0).abs() > 1e-4
    {
        return Err(SpecError::invalid(Setting::Rate, format!("the table's own, {known}")).into());
    }
    Ok(source.default_rate(spec.rate)?)
}

fn fit_segments(
    spec: &Spec,
    segments: Vec<Source<'_>>,
    control: &Control,
) -> Result<ModelFile, Error> {
    let segments = segments.into_iter().map(|source| with_rate(spec, source));
    let mut segments = segments.collect::<Result<Vec<_>, _>>()?;
    let blame = segments.first().ok_or(PrepareError::Empty("table"))?.blame();
    let (names, units) =
        (segments[0].table.names().to_vec(), segments[0].table.units_of(segments[0].table.names()));
    for segment in &mut segments[1..] {
        segment.adapt(|table| table.in_units(&names, &units))?;
    }
    let mut file = match spec.task {
        Task::Separation => separation::fit(spec, segments, control),
        _ if segments.len() == 1 => fit_table(spec, segments.remove(0), control),
        _ => Err(Error::Unsupported("only a separation takes several tables; join them first")),
    }
    .map_err(blame)?;
    file.keep_units(&names, &units);
    Ok(file)
}

fn fit_table(spec: &Spec, source: Source<'_>, control: &Control) -> Result<ModelFile, Error> {
    if spec.online {
        return online::fit_whole(spec, source, control);
    }
    if spec.auto_family {
        return auto_family::fit(spec, source, control);
    }
    if let Some(size) = spec.subsample.filter(|&size| source.table.rows() > size) {
        return subsample::fit_table(spec, source, size, control);
    }
    if spec.is_default_prediction() {
        return default::fit(spec, &Training::coded(spec, source, Coding::Codes)?, control);
    }
    let coding = if spec.takes_any_table() { Coding::Codes } else { Coding::Strict };
    let training = Training::coded(spec, source, coding)?;
    match spec.task {
        Task::Density => density::fit(spec, training, control),
        _ => em::fit(spec, &training, control),
    }
}
