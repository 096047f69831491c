//! Quantile residuals, against the normal distribution and against the predictions.

use statrs::distribution::{ContinuousCDF, Normal};
use treewise::hme::{HmeError, Predictive};
use treewise::observations_of;
use treewise::prepare::{Design, Encoded};
use treewise_linalg::internal::SortByNumber;

use crate::calibration::{MOST_TARGETS, weight};
use crate::html::{GREY, Page, captioned, colour, row};
use crate::plot::{Plot, Point, span};
use crate::subsample::subsample;

const MOST_POINTS: usize = 600;
/// So many of the lowest and of the highest residuals are all drawn.
const TAIL_POINTS: usize = 30;

/// Each of some weighted `residuals`, in rising order, beside the normal quantile at its rank.
fn against_normal(mut residuals: Vec<(f64, f64)>) -> Vec<Point> {
    residuals.sort_rising(|entry| entry.0);
    let (total, mut below) = (residuals.iter().map(|(_, weight)| weight).sum::<f64>(), 0.0);
    let (count, step) = (residuals.len(), residuals.len().div_ceil(MOST_POINTS));
    let point = |(rank, (residual, weight)): (usize, (f64, f64))| {
        let level = ((below + 0.5 * weight) / total).clamp(1e-12, 1.0 - 1e-12);
        below += weight;
        let is_drawn = rank % step == 0 || rank.min(count - rank) <= TAIL_POINTS;
        is_drawn.then(|| [Normal::standard().inverse_cdf(level), residual])
    };
    residuals.into_iter().enumerate().filter_map(point).collect()
}

pub(crate) fn draw(
    page: &mut Page,
    design: &Design,
    rows: &Encoded,
    predictive: &Predictive<'_>,
) -> Result<(), HmeError> {
    let (residuals, points) = (predictive.residuals(observations_of(rows), 0)?, predictive.point());
    let figures = design.targets().into_iter().enumerate().filter_map(|(j, target)| {
        let is_known = |&i: &usize| !residuals[(i, j)].is_nan() && weight(rows, i) > 0.0;
        let known: Vec<usize> = (0..residuals.rows()).filter(is_known).collect();
        known.first()?;
        let quantiles =
            against_normal(known.iter().map(|&i| (residuals[(i, j)], weight(rows, i))).collect());
        let range = span(quantiles.iter().flatten().copied(), 0.0);
        let normal =
            Plot::new([340.0, 310.0], [range; 2], [Some("normal quantile"), Some("residual")])
                .line(range.map(|end| [end; 2]), GREY, 1.0)
                .dots(quantiles, colour(0), 3.5);
        let pairs: Vec<Point> = subsample(known.len(), MOST_POINTS)
            .map(|k| [points[(known[k], j)], residuals[(known[k], j)]])
            .collect();
        let across = span(pairs.iter().map(|pair| pair[0]), 0.0);
        let trend =
            Plot::new([340.0, 310.0], [across, range], [Some("prediction"), Some("residual")])
                .line(across.map(|end| [end, 0.0]), GREY, 1.0)
                .dots(pairs, colour(0), 3.5);
        Some(captioned(&target, &row([normal.finish(), trend.finish()])))
    });
    let words = "If the model is right, these are standard normal: they lie on the diagonal, and show no pattern against the prediction. Those of counts, classes and censored rows are randomised.";
    page.section("Quantile residuals", words, &row(figures.take(MOST_TARGETS)));
    Ok(())
}
