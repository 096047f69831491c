//! A density's marginals against the data.

use treewise::hme::Mixture;
use treewise::prepare::Encoded;
use treewise::{Matrix, Model, ModelFile, inputs_of};

use crate::ReportError;
use crate::html::{Page, captioned, colour, figure, legend, only, percent, row, short, table};
use crate::plot::{Plot, span};
use crate::subsample::subsample;

const MOST_COLUMNS: usize = 200;
const MOST_DRAWS: usize = 200_000;
const MOST_DRAWN_VALUES: usize = 10_000_000;
const BINS: usize = 40;
const BARS: &str = "#c5cbd4";

fn draws(model: &Model, rows: &Encoded) -> Result<Matrix, ReportError> {
    let count = MOST_DRAWS.min(MOST_DRAWN_VALUES / rows.targets().columns());
    Ok(match model {
        Model::Mixture(mixture) => mixture.sample(count, 0)?,
        Model::Density(density) => density.sample(count, 0)?,
        Model::Table { model, .. } => model.sample(count / 4, 0)?,
        Model::Experts { model, .. } => {
            let repeated = rows.select((0..rows.table_rows().len()).cycle().take(count));
            model.predict(inputs_of(&repeated))?.sample(0)
        }
        _ => Matrix::zeros(0, rows.targets().columns()),
    })
}

/// The density of weighted `values` in each of so many `bins` over `range`.
fn histogram(
    values: impl Iterator<Item = (f64, f64)>,
    [low, high]: [f64; 2],
    bins: usize,
) -> Vec<f64> {
    let (mut sums, mut total, width) = (vec![0.0; bins], 0.0, (high - low) / bins as f64);
    for (value, weight) in values.filter(|(value, _)| !value.is_nan()) {
        total += weight;
        if (low..high).contains(&value) {
            sums[(((value - low) / width) as usize).min(bins - 1)] += weight;
        }
    }
    sums.iter().map(|sum| sum / (total * width).max(f64::MIN_POSITIVE)).collect()
}

pub(crate) fn draw(page: &mut Page, file: &ModelFile, rows: &Encoded) -> Result<(), ReportError> {
    let design = file.design();
    let (names, draws, y) = (design.targets(), draws(file.model(), rows)?, rows.targets());
    let plots = names.iter().enumerate().take(MOST_COLUMNS).map(|(j, name)| {
        let (mut range, mut bins) = (span(y.column(j), 0.003), BINS.min(10 + y.rows() / 10));
        let is_whole =
            subsample(y.rows(), 1000).all(|i| y.get(i, j).is_nan() || y.get(i, j).fract() == 0.0);
        if is_whole {
            // Bins that held unequal numbers of whole values would look like a comb.
            let (low, length) = (range[0].round() - 0.5, range[1].round() - range[0].round() + 1.0);
            let width = (length / bins as f64).ceil();
            bins = ((length / width).ceil() as usize).clamp(1, BINS);
            range = [low, low + width * bins as f64];
        }
        let weight = |i: usize| rows.weights().map_or(1.0, |weights| weights[i]);
        let seen = histogram((0..y.rows()).map(|i| (y.get(i, j), weight(i))), range, bins);
        let steps = if is_whole { bins } else { 2 * BINS };
        let expected = histogram(draws.samples().column(j).map(|value| (value, 1.0)), range, steps);
        let top = 1.06 * seen.iter().chain(&expected).copied().fold(f64::MIN_POSITIVE, f64::max);
        let middle = |k: usize| range[0] + (k as f64 + 0.5) / steps as f64 * (range[1] - range[0]);
        let curve = expected.iter().enumerate().map(|(k, &height)| [middle(k), height]);
        let plot = Plot::new([260.0, 160.0], [range, [0.0, top]], [Some(""), None]);
        let levels = design.classes_of(j).join(", ");
        let caption = if levels.is_empty() {
            short(name, 32)
        } else {
            short(&format!("{name}: {levels}"), 40)
        };
        captioned(&caption, &plot.bars(&seen, BARS).line(curve, colour(0), 1.8).finish())
    });
    let words = format!(
        "Each column's histogram, under the density of {} draws from the model.{}",
        draws.rows(),
        only(MOST_COLUMNS, names.len(), "columns")
    );
    page.section(
        "Marginals",
        &words,
        &(legend([(BARS, "data".into()), (colour(0), "model".into())]) + &row(plots)),
    );
    Ok(())
}

/// Each Gaussian's weight, and its mean and deviation in each column.
pub(crate) fn gaussians(page: &mut Page, file: &ModelFile, mixture: &Mixture) {
    let (weights, means, covariances) = (mixture.weights(), mixture.means(), mixture.covariances());
    let line = |head: &str, cell: &dyn Fn(usize) -> String| {
        [short(head, 32)].into_iter().chain((0..weights.len()).map(cell)).collect()
    };
    let mut rows =
        vec![line("Gaussian", &|k| k.to_string()), line("Weight", &|k| percent(weights[k]))];
    for (j, name) in file.columns().iter().enumerate().take(MOST_COLUMNS) {
        let deviation = |k: usize| figure(covariances[k][(j, j)].sqrt());
        rows.push(line(name, &|k| format!("{} ± {}", figure(means[(k, j)]), deviation(k))));
    }
    let words = format!(
        "Each Gaussian's mean and standard deviation in each column.{}",
        only(MOST_COLUMNS, file.columns().len(), "columns")
    );
    page.section("Gaussians", &words, &table(&rows, 1));
}
