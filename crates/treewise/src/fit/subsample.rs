//! A fit that chooses its size and its start on a sample, and then runs EM on all the rows.

use std::collections::BTreeSet;

use treewise_core::Control;
use treewise_core::internal::random_stream;
use treewise_hme::Sums;
use treewise_prepare::{Design, Encoded, Part, PrepareError, Table};

use super::em::{Config, Extent, described, in_classes};
use super::partitions::{Job, Known, Partitions, Reply, Request, Treatment, cells, sums_of};
use super::tally::{Tally, of_sample};
use super::training::Training;
use crate::error::Error;
use crate::model::{Model, ModelFile, observations_of};
use crate::source::Source;
use crate::spec::Spec;

/// The size of the sample of a table in partitions, unless one is set.
pub(super) const USUAL_SUBSAMPLE: usize = 32_768;
/// The random stream of the sample. The fit's own tasks count from 0.
const SAMPLE_STREAM: u64 = u64::MAX;

/// So many of the `rows` at random, in rising order.
fn draw(spec: &Spec, rows: usize, size: usize) -> Vec<usize> {
    let mut rng = random_stream(spec.seed.unwrap_or(0), SAMPLE_STREAM);
    let mut drawn = rand::seq::index::sample(&mut rng, rows, size.min(rows)).into_vec();
    drawn.sort_unstable();
    drawn
}

/// The request for rows that show a category or a variation that the `sample` lacks.
fn survey(spec: &Spec, sample: &Table) -> Result<Request, Error> {
    let categories = spec.categories().map(|name| sample.find(name));
    let categories = categories.collect::<Result<Vec<_>, _>>()?;
    let weights = spec.weights.as_ref().map(|name| sample.find(name)).transpose()?;
    let known = |column: usize| {
        let is_category = sample.text(column).is_some() || categories.contains(&column);
        let values = BTreeSet::from_iter(cells(sample, column, weights).map(|(_, cell)| cell));
        (is_category || values.len() < 2).then_some(Known { column, values, is_category })
    };
    let known = (0..sample.names().len()).filter_map(known).collect();
    Ok(Request(Job::Survey { known, weights }))
}

/// The `drawn` rows, with the wild rows and the first row of each novelty in the `replies` to a survey.
fn completed(drawn: &[usize], replies: Vec<Reply>) -> Vec<usize> {
    let mut seen = BTreeSet::new();
    // Wild values must stay rare in the sample, or its fit would take them as real.
    let wild = replies.iter().flat_map(|reply| &reply.wild_rows).copied();
    let wild = Vec::from_iter(wild.take((drawn.len() / 200).max(2)));
    let novelties = replies.into_iter().flat_map(|reply| reply.novelties);
    let firsts = novelties.filter(|found| seen.insert((found.column, found.value.clone())));
    let rows = firsts.map(|found| found.row).chain(wild).chain(drawn.iter().copied());
    BTreeSet::from_iter(rows).into_iter().collect()
}

/// A ridge of 0 is plain maximum likelihood, which takes every value as it is.
fn treatment(spec: &Spec) -> Treatment {
    Treatment { drop_missing: spec.drop_missing, drop_wild: spec.ridge != Some(0.0) }
}

/// Fits the `sample`, and goes on by EM with the `sums` of all the rows.
fn fit_from(
    spec: &Spec,
    design: &Design,
    sample: &Encoded,
    control: &Control,
    mut sums: impl FnMut(Model) -> Result<Sums, Error> + Send,
) -> Result<Model, Error> {
    let experts = |model| Model::Experts { design: design.clone(), model };
    match Config::new(spec, design, control)? {
        Config::Tree(config) => config
            .fit_partitioned(observations_of(sample), |model| sums(experts(model.clone())))
            .map(experts),
        Config::Mixture(config) => config
            .fit_partitioned(sample.targets(), sample.weights(), |mixture| {
                sums(Model::Mixture(mixture.clone()))
            })
            .map(Model::Mixture),
    }
    .map_err(in_classes(design))
}

/// Puts an error of the fit of a `sample` in terms of the `table` that its rows came from.
fn placed(table: &Table, sample: &Encoded) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Experts(error) => Error::placed(table, sample)(error),
        _ => error,
    }
}

/// Fits a table that is held whole. It gives what its partitions would, to rounding.
pub(super) fn fit_table(
    spec: &Spec,
    source: Source<'_>,
    size: usize,
    control: &Control,
) -> Result<ModelFile, Error> {
    let Training { table, design, rows, warnings, .. } = &Training::new(spec, source)?;
    let drawn = draw(spec, table.rows(), size);
    let column = |(j, name): (usize, &String)| Some((name.clone(), table.cells_in(j, &drawn)?));
    let columns = table.names().iter().enumerate().filter_map(column).collect();
    let replies = vec![survey(spec, &table.derive(&drawn, columns)?)?.reply(table, 0)?];
    let encoded_row = |row: usize| rows.table_rows().binary_search(&row).ok();
    let sample = rows.select(completed(&drawn, replies).into_iter().filter_map(encoded_row));
    let mut tally = Tally::default();
    let sums = |model| {
        sums_of(&model, rows, treatment(spec), &mut tally).map_err(Error::placed(table, rows))
    };
    let model = fit_from(spec, design, &sample, control, sums).map_err(placed(table, &sample))?;
    let extent = Extent { rows: rows.table_rows().len(), sequences: 1 };
    described(spec, design, model, extent, [warnings.clone(), tally.warnings()].concat())
}

/// Fits a table in partitions. Only the sample and the sums travel.
pub(super) fn fit_partitions(
    spec: &Spec,
    partitions: &mut dyn Partitions,
    size: usize,
    control: &Control,
) -> Result<ModelFile, Error> {
    let drawn = draw(spec, partitions.rows(), size);
    let mut table = partitions.take(Some(&drawn))?;
    let chosen = completed(&drawn, partitions.ask(&survey(spec, &table)?)?);
    if chosen.len() > drawn.len() {
        table = partitions.take(Some(&chosen))?;
    }
    let table = table.at_rows(&chosen);
    let (design, notes) = spec.design(&table, None, Default::default())?;
    let sample = design.encode(&table, Part::Weights, spec.gaps())?;

    // Every pass meets the same rows, so only the first is tallied.
    let (mut tally, mut passes) = (Tally::default(), 0);
    let sums = |model| {
        passes += 1;
        let (design, model, is_first) = (design.clone(), Box::new(model), passes == 1);
        let request = Request(Job::Sums { design, model, treatment: treatment(spec), is_first });
        let mut total = None::<Sums>;
        for reply in partitions.ask(&request)? {
            if is_first {
                tally.merge(reply.tally);
            }
            total = match (total, reply.sums) {
                (Some(total), Some(sums)) => Some(total.merge(&sums)?),
                (total, sums) => total.or(sums),
            };
        }
        total.ok_or(PrepareError::Empty("complete row").into())
    };
    let model = fit_from(spec, &design, &sample, control, sums).map_err(placed(&table, &sample))?;
    let warnings = [of_sample(&notes), tally.warnings()].concat();
    described(spec, &design, model, Extent { rows: tally.rows, sequences: 1 }, warnings)
}
