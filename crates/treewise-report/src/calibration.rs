//! Whether what a tree calls likely happens as often as it says.

use treewise::hme::{Hme, HmeError, Predictive};
use treewise::observations_of;
use treewise::prepare::{Design, Encoded};

use crate::html::{GREY, Page, captioned, colour, percent, row, table};
use crate::plot::{Plot, Point};

/// The most targets that get plots of their predictions and their calibration.
pub(crate) const MOST_TARGETS: usize = 12;
const COVERAGES: [f64; 4] = [0.5, 0.8, 0.9, 0.95];
const BINS: usize = 10;
const CAUTION: &str = "Judge by new rows, since the training rows flatter a model.";

/// The place and the name of each of the first targets that hold numbers.
pub(crate) fn numeric_targets(design: &Design) -> impl Iterator<Item = (usize, String)> {
    let targets = design.targets().into_iter().enumerate();
    targets.filter(|&(j, _)| design.classes_of(j).is_empty()).take(MOST_TARGETS)
}

pub(crate) fn weight(rows: &Encoded, row: usize) -> f64 {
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
    let (y, places) = (rows.targets(), predictive.levels(observations_of(rows), 0)?);
    let has_counts = tree.has_trials() || tree.families().iter().any(|family| family.has_counts());
    let ends = COVERAGES
        .iter()
        .map(|&coverage| predictive.intervals(coverage))
        .collect::<Result<Vec<_>, _>>()?;
    let figures = numeric_targets(design).map(|(j, target)| {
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

/// Pools the classes of all the targets, none of which holds numbers.
pub(crate) fn of_classes(page: &mut Page, tree: &Hme, rows: &Encoded, predictive: &Predictive<'_>) {
    let (chances, y, mut bins, mut first) =
        (predictive.mean(), rows.targets(), [[0.0; 3]; BINS], 0);
    for (j, classes) in tree.class_counts().into_iter().enumerate() {
        for i in (0..y.rows()).filter(|&i| !y.get(i, j).is_nan()) {
            // Of two classes, the first only mirrors the second.
            for k in usize::from(classes == 2)..classes {
                let chance = chances[(i, first + k)];
                let adds = [1.0, chance, f64::from(y.get(i, j) == k as f64)];
                let bin = &mut bins[((chance * BINS as f64) as usize).min(BINS - 1)];
                bin.iter_mut().zip(adds).for_each(|(sum, add)| *sum += weight(rows, i) * add);
            }
        }
        first += classes;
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
