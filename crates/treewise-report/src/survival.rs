//! A model's survival curve, beside the estimate of Kaplan and Meier (1958).

use treewise::hme::HmeError;
use treewise::prepare::Encoded;
use treewise::{Matrix, Model};
use treewise_linalg::internal::SortByNumber;

use crate::calibration::weight;
use crate::html::{INK, Page, colour, legend};
use crate::plot::{Plot, Point, outline, span};
use crate::subsample::subsample;

/// The times at which the model's curve is found.
const TIMES: usize = 40;
/// The most rows for the curve of an average of trees, which has hundreds of experts in each row.
const AVERAGE_ROWS: usize = 400;

#[derive(Clone, Copy)]
struct Lifetime {
    time: f64,
    weight: f64,
    is_censored: bool,
}

/// The corners of the product-limit estimate, for lifetimes in rising order. A row that is censored
/// at the time of an event is still at risk then.
fn kaplan_meier(lifetimes: &[Lifetime]) -> Vec<Point> {
    let mut at_risk: f64 = lifetimes.iter().map(|life| life.weight).sum();
    let (mut survival, mut corners) = (1.0, Vec::new());
    for tied in lifetimes.chunk_by(|a, b| a.time == b.time) {
        let events: f64 =
            tied.iter().filter(|life| !life.is_censored).map(|life| life.weight).sum();
        corners.push([tied[0].time, survival]);
        survival *= (1.0 - events / at_risk).max(0.0);
        corners.push([tied[0].time, survival]);
        at_risk -= tied.iter().map(|life| life.weight).sum::<f64>();
    }
    corners
}

/// The rows that have weight, and a value of this `target`.
fn known_rows(rows: &Encoded, target: usize) -> Vec<usize> {
    let y = rows.targets();
    (0..y.rows()).filter(|&i| !y.get(i, target).is_nan() && weight(rows, i) > 0.0).collect()
}

/// The mean over `rows` of the model's probability that `target` exceeds each time in a range.
fn mean_survival(
    model: &Model,
    rows: &Encoded,
    target: usize,
    [first, last]: [f64; 2],
) -> Result<Vec<Point>, HmeError> {
    let (y, known, predictive) = (rows.targets(), known_rows(rows, target), model.predict(rows)?);
    let total: f64 = known.iter().map(|&i| weight(rows, i)).sum();
    let point = |step: usize| {
        // The steps are shorter early on, where a curve is steepest.
        let time = (first + (last - first) * (step as f64 / TIMES as f64).powi(2)).min(last);
        let value = |i, j| if j == target { time } else { y.get(i, j) };
        let cdf = predictive.cdf(Matrix::from_fn(y.rows(), y.columns(), value).samples())?;
        Ok([time, known.iter().map(|&i| weight(rows, i) / total * (1.0 - cdf[(i, target)])).sum()])
    };
    (0..=TIMES).map(point).collect()
}

pub(crate) fn draw(page: &mut Page, model: &Model, rows: &Encoded) -> Result<(), HmeError> {
    let Some((design, tree)) = model.tree() else { return Ok(()) };
    let target = tree.families().iter().position(|family| family.is_continuous());
    let (Some(j), Some(flags)) = (target, rows.censored()) else { return Ok(()) };
    let known = known_rows(rows, j);
    let lifetime = |&i: &usize| Lifetime {
        time: rows.targets().get(i, j),
        weight: weight(rows, i),
        is_censored: flags[i] == 1.0,
    };
    let mut lifetimes: Vec<Lifetime> = known.iter().map(lifetime).collect();
    lifetimes.sort_rising(|lifetime| lifetime.time);
    let (Some(first), Some(last)) = (lifetimes.first(), lifetimes.last()) else { return Ok(()) };
    let some = (!tree.is_one_tree())
        .then(|| rows.select(subsample(known.len(), AVERAGE_ROWS).map(|k| known[k])));
    let curve = mean_survival(model, some.as_ref().unwrap_or(rows), j, [first.time, last.time])?;
    let (name, ranges) =
        (design.targets().swap_remove(j), [span([first.time, last.time], 0.0), [-0.02, 1.02]]);
    let plot = Plot::new([700.0, 360.0], ranges, [Some(&name), Some("share that survives")])
        .line(outline(&kaplan_meier(&lifetimes), 700), INK, 1.2)
        .line(curve, colour(0), 2.0);
    let keys = legend([(INK, "Kaplan-Meier".into()), (colour(0), "the model".into())]);
    let censored = lifetimes.iter().filter(|life| life.is_censored).count();
    let words = format!(
        "The model's probability of a larger value, averaged over the rows, beside the Kaplan-Meier estimate. {censored} of {} rows are censored.",
        lifetimes.len()
    );
    page.section("Survival", &words, &(keys + &plot.finish()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_censored_row_leaves_the_risk_set_without_a_step() {
        let rows = [(1.0, false), (2.0, true), (3.0, false), (3.0, true), (5.0, false)];
        let corners = kaplan_meier(&rows.map(|(time, is_censored)| Lifetime {
            time,
            weight: 1.0,
            is_censored,
        }));
        for (corner, want) in
            corners.iter().skip(1).step_by(2).zip([0.8, 0.8, 0.8 * 2.0 / 3.0, 0.0])
        {
            assert!((corner[1] - want).abs() < 1e-12);
        }
    }
}
