//! A model's survival curve, beside the estimate of Kaplan and Meier (1958).

use treewise::Matrix;
use treewise::hme::{Hme, HmeError, Predictive};
use treewise::prepare::{Design, Encoded};

use crate::calibration::weight;
use crate::html::{INK, Page, colour, legend};
use crate::plot::{Plot, Point, outline, span};

/// The times at which the model's curve is found.
const TIMES: usize = 40;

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

pub(crate) fn draw(
    page: &mut Page,
    design: &Design,
    tree: &Hme,
    rows: &Encoded,
    predictive: &Predictive<'_>,
) -> Result<(), HmeError> {
    let (y, target) =
        (rows.targets(), tree.families().iter().position(|family| family.is_continuous()));
    let (Some(j), Some(flags)) = (target, rows.censored()) else { return Ok(()) };
    let known: Vec<usize> =
        (0..y.rows()).filter(|&i| !y.get(i, j).is_nan() && weight(rows, i) > 0.0).collect();
    let lifetime = |&i: &usize| Lifetime {
        time: y.get(i, j),
        weight: weight(rows, i),
        is_censored: flags[i] == 1.0,
    };
    let mut lifetimes: Vec<Lifetime> = known.iter().map(lifetime).collect();
    lifetimes.sort_by(|a, b| a.time.total_cmp(&b.time));
    let (Some(first), Some(last)) = (lifetimes.first(), lifetimes.last()) else { return Ok(()) };
    let (total, mut curve) = (lifetimes.iter().map(|life| life.weight).sum::<f64>(), Vec::new());
    for step in 0..=TIMES {
        // The steps are shorter early on, where a curve is steepest.
        let time = (first.time + (last.time - first.time) * (step as f64 / TIMES as f64).powi(2))
            .min(last.time);
        let times =
            Matrix::from_fn(y.rows(), y.columns(), |i, k| if k == j { time } else { y.get(i, k) });
        let cdf = predictive.cdf(times.samples())?;
        curve.push([
            time,
            known.iter().map(|&i| weight(rows, i) / total * (1.0 - cdf[(i, j)])).sum(),
        ]);
    }
    let (name, ranges) =
        (design.targets().swap_remove(j), [span([first.time, last.time], 0.0), [-0.02, 1.02]]);
    let plot = Plot::new([700.0, 360.0], ranges, [Some(&name), Some("share that survives")])
        .line(outline(&kaplan_meier(&lifetimes), 700), INK, 1.2)
        .line(curve, colour(0), 2.0);
    let keys = legend([(INK, "Kaplan-Meier".into()), (colour(0), "the model".into())]);
    let censored = lifetimes.iter().filter(|life| life.is_censored).count();
    let words = format!(
        "The model's probability of a larger value, averaged over {} rows, beside the Kaplan-Meier estimate. {censored} of the rows are censored.",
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
