//! Whether what a tree calls likely happens as often as it says.

use treewise::Matrix;
use treewise::hme::{Hme, HmeError, Predictive};
use treewise::prepare::{Design, Encoded};

use crate::html::{GREY, Page, captioned, colour, percent, row, table};
use crate::plot::{Plot, Point};
use crate::subsample::golden_fraction;

/// The most targets that get plots of their predictions and their calibration.
pub(crate) const MOST_TARGETS: usize = 12;
const COVERAGES: [f64; 4] = [0.5, 0.8, 0.9, 0.95];
const BINS: usize = 10;
const CAUTION: &str = "Judge by new rows, since the training rows flatter a model.";

fn weight(rows: &Encoded, row: usize) -> f64 {
    rows.weights().map_or(1.0, |weights| weights[row])
}

fn against_diagonal(points: &[Point], labels: [&str; 2]) -> String {
    Plot::new([340.0, 310.0], [[-0.02, 1.02]; 2], labels.map(Some))
        .line([[0.0; 2], [1.0; 2]], GREY, 1.0)
        .line(points.iter().copied(), colour(0), 1.8)
        .dots(points.iter().copied(), colour(0), 6.0)
        .finish()
}

pub(crate) fn of_numbers(
    page: &mut Page,
    design: &Design,
    tree: &Hme,
    rows: &Encoded,
    predictive: &Predictive<'_>,
) -> Result<(), HmeError> {
    let (y, mut places) = (rows.targets(), predictive.cdf(rows.targets())?);
    let has_counts = tree.family().has_counts();
    if has_counts {
        // A count covers a step of the CDF, so its quantile is spread over that step.
        let below = Matrix::from_fn(y.rows(), 1, |i, _| (y.get(i, 0) - 1.0).max(0.0));
        let floors = predictive.cdf(below.samples())?;
        for i in 0..y.rows() {
            let floor = if y.get(i, 0) > 0.0 { floors[(i, 0)] } else { 0.0 };
            places[(i, 0)] -= golden_fraction(i) * (places[(i, 0)] - floor);
        }
    }
    let ends = COVERAGES
        .iter()
        .map(|&coverage| predictive.intervals(coverage))
        .collect::<Result<Vec<_>, _>>()?;
    let figures = design.targets().into_iter().enumerate().take(MOST_TARGETS).map(|(j, target)| {
        let known = || (0..y.rows()).filter(move |&i| !y.get(i, j).is_nan());
        let total: f64 = known().map(|i| weight(rows, i)).sum();
        let share = |holds: &dyn Fn(usize) -> bool| {
            known().filter(|&i| holds(i)).map(|i| weight(rows, i) / total).sum::<f64>()
        };
        let levels = (1..20).map(|k| f64::from(k) / 20.0);
        let curve: Vec<Point> =
            levels.map(|level| [level, share(&|i| places[(i, j)] <= level)]).collect();
        let mut lines = vec![vec!["interval".into(), "rows inside".into()]];
        lines.extend(COVERAGES.iter().zip(&ends).map(|(coverage, ends)| {
            let inside =
                share(&|i| (ends[(i, 2 * j)]..=ends[(i, 2 * j + 1)]).contains(&y.get(i, j)));
            vec![format!("{:.0}%", 100.0 * coverage), percent(inside)]
        }));
        captioned(
            &target,
            &row([
                against_diagonal(&curve, ["predicted quantile", "share of rows below it"]),
                table(&lines, 0),
            ]),
        )
    });
    let remark = if has_counts {
        " Intervals of counts hold more than their share, since they end on whole numbers."
    } else {
        ""
    };
    let words = format!(
        "The curve lies on the diagonal if the predicted distributions are right.{remark} {CAUTION}"
    );
    page.section("Calibration", &words, &row(figures));
    Ok(())
}

pub(crate) fn of_classes(page: &mut Page, rows: &Encoded, predictive: &Predictive<'_>) {
    let (chances, mut bins) = (predictive.mean(), [[0.0; 3]; BINS]);
    for i in (0..chances.rows()).filter(|&i| !rows.is_blank(i)) {
        // Of two classes, the first only mirrors the second.
        for (k, &chance) in
            chances.row(i).iter().enumerate().skip(usize::from(chances.columns() == 2))
        {
            let adds = [1.0, chance, f64::from(rows.targets().get(i, 0) == k as f64)];
            let bin = &mut bins[((chance * BINS as f64) as usize).min(BINS - 1)];
            bin.iter_mut().zip(adds).for_each(|(sum, add)| *sum += weight(rows, i) * add);
        }
    }
    let filled = bins.iter().filter(|bin| bin[0] > 0.0);
    let curve: Vec<Point> = filled.clone().map(|bin| [bin[1] / bin[0], bin[2] / bin[0]]).collect();
    let mut lines = vec![["predicted", "observed", "cases"].map(String::from).into()];
    lines.extend(
        curve.iter().zip(filled).map(|(point, bin)| {
            vec![percent(point[0]), percent(point[1]), format!("{:.0}", bin[0])]
        }),
    );
    let plot = against_diagonal(
        &curve,
        ["predicted probability of a class", "share of rows in that class"],
    );
    let words = format!("The curve lies on the diagonal if the probabilities are right. {CAUTION}");
    page.section("Calibration", &words, &row([plot, table(&lines, 0)]));
}
