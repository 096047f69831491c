//! The sources of a convolutive separation, and their spectrograms.

use treewise::prepare::Table;
use treewise::rooms::{Recording, RoomError, RoomModel, spectrogram};
use treewise::{Matrix, ModelFile, Samples};

use crate::ReportError;
use crate::html::{self, Page, captioned, legend, only, percent, row};
use crate::plot::{Plot, stroked};

const TIMES: usize = 240;
const BANDS: usize = 64;
/// From the quietest step of decibels to the loudest. Lightness rises all the way.
const SHADES: [&str; 10] = [
    "#0b0724", "#24104f", "#471069", "#6b1d72", "#922b6c", "#b93a5a", "#dc5140", "#f27e2c",
    "#f9b23a", "#f8ec8c",
];
const DECIBELS_A_SHADE: f64 = 6.0;
/// The rows of the close view of a long recording.
const EXCERPT: usize = 100_000;
const MOST_SOURCES: usize = 8;

/// The table of sources, which needs no rows.
pub(crate) fn sources(page: &mut Page, file: &ModelFile, model: &RoomModel) {
    let (names, first) = (file.columns(), model.first_channel());
    let (step, unit) = file.rate().map_or((1.0, "samples"), |rate| (1e3 / rate, "milliseconds"));
    page.fact("Channels", names.len());
    page.fact("Sources", model.sources());
    page.fact("Window", format!("{} samples", model.window()));
    let mut rows = vec![vec!["source".to_string(), "variance".into()]];
    rows[0].extend(names.iter().map(|name| format!("delay at {name}")));
    let delays = model.delays();
    for (source, &share) in model.variance_shares().iter().enumerate() {
        let mut cells = vec![source.to_string(), percent(share)];
        cells.extend(delays.row(source).iter().map(|delay| format!("{:.2}", step * delay)));
        rows.push(cells);
    }
    let words = format!(
        "Each source's share of the variance of channel {}, and the {unit} by which it reaches each channel after that one. Sources in different places have different delays.",
        names[first]
    );
    page.section("Sources", &words, &html::table(&rows, 0));
}

/// A path for each shade, on a grid of one unit a cell, with the lowest band at the bottom.
fn picture(decibels: &Matrix, loudest: f64) -> String {
    let shade = |time, band| {
        let steps_down = ((loudest - decibels[(time, band)]) / DECIBELS_A_SHADE) as usize;
        (SHADES.len() - 1).saturating_sub(steps_down)
    };
    let mut paths = vec![String::new(); SHADES.len()];
    for band in 0..BANDS {
        let (shades, mut left) = (Vec::from_iter((0..TIMES).map(|time| shade(time, band))), 0);
        for run in shades.chunk_by(usize::eq) {
            paths[run[0]] += &format!("M{left} {}.5h{}", BANDS - 1 - band, run.len());
            left += run.len();
        }
    }
    paths.iter().zip(SHADES).map(|(steps, colour)| stroked(steps, colour, 1.0)).collect()
}

/// One column of some rows, with its caption.
struct Signal<'a> {
    caption: String,
    x: Samples<'a>,
    column: usize,
}

/// The first so many `rows` of each signal, on one scale of colours.
fn figures(signals: &[Signal<'_>], rows: usize, rate: Option<f64>) -> Result<String, RoomError> {
    let analyse = |signal: &Signal<'_>| {
        let values = Vec::from_iter(signal.x.column(signal.column).take(rows));
        spectrogram(Samples::row_major(&values, rows, 1)?, 0, TIMES, BANDS)
    };
    let grids = signals.iter().map(analyse).collect::<Result<Vec<_>, _>>()?;
    let loudest = grids.iter().flat_map(Matrix::as_slice).copied().fold(f64::MIN, f64::max);
    let (ranges, labels) = match rate {
        Some(rate) => ([[0.0, rows as f64 / rate], [0.0, rate / 2e3]], ["seconds", "kHz"]),
        None => ([[0.0, rows as f64], [0.0, 0.5]], ["rows", "cycles a row"]),
    };
    Ok(row(signals.iter().zip(&grids).map(|(signal, grid)| {
        let plot = Plot::new([545.0, 235.0], ranges, labels.map(Some));
        captioned(&signal.caption, &plot.picture([TIMES, BANDS], &picture(grid, loudest)).finish())
    })))
}

pub(crate) fn draw(
    page: &mut Page,
    file: &ModelFile,
    model: &RoomModel,
    table: &Table,
    drop_missing: bool,
) -> Result<(), ReportError> {
    let prepared = file.prepare(table, drop_missing)?;
    page.notes.extend(prepared.notes().iter().map(ToString::to_string));
    let (x, lengths) = (prepared.samples(), file.segments_at_fitted_rate(table, &prepared)?);
    let sources = model.transform(Recording::segments(x, &lengths))?;
    let (rate, first) = (table.rate().or(file.rate()), model.first_channel());
    page.fact("Rows here", x.rows());
    rate.inspect(|rate| page.fact("Rate", format!("{} Hz", *rate as f32)));

    let shown = model.sources().min(MOST_SOURCES);
    let source = |k| Signal { caption: format!("Source {k}"), x: sources.samples(), column: k };
    let mut signals = Vec::from_iter((0..shown).map(source));
    let caption = format!("Channel {}, as recorded", file.columns()[first]);
    signals.push(Signal { caption, x, column: first });

    let level = |k: usize| format!("{}", DECIBELS_A_SHADE * (k as f64 + 1.0 - SHADES.len() as f64));
    let levels = SHADES.iter().enumerate().map(|(k, shade)| (*shade, level(k).replace('-', "−")));
    let mut html = legend(levels);
    if x.rows() > 3 * EXCERPT {
        html +=
            &format!("<h3>The start</h3>{}<h3>The whole</h3>", figures(&signals, EXCERPT, rate)?);
    }
    html += &figures(&signals, x.rows(), rate)?;
    let words = format!(
        "Each source as channel {} heard it, and that channel itself, in decibels below the loudest cell. A pattern that shows in two sources has leaked from one into the other. Any gaps in the rows are closed up.{}",
        file.columns()[first],
        only(shown, model.sources(), "sources")
    );
    page.section("Spectrograms", &words, &html);
    Ok(())
}
