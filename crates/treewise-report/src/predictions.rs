//! A tree's predictions against what was observed.

use treewise::Model;
use treewise::hme::{Family, HmeError, Predictive};
use treewise::prepare::{Design, Encoded};
use treewise_linalg::internal::SortByNumber;

use crate::calibration::{self, MOST_TARGETS};
use crate::html::{INK, Page, colour, legend, only, row, table};
use crate::plot::{Plot, span};
use crate::subsample::subsample;
use crate::{residuals, survival};

const MOST_POINTS: usize = 500;
const COVERAGE: f64 = 0.9;
const MOST_CLASSES: usize = 30;

fn of_numbers(
    page: &mut Page,
    design: &Design,
    rows: &Encoded,
    is_ordered: bool,
    predictive: &Predictive<'_>,
) -> Result<(), HmeError> {
    let (means, ends) = (predictive.point(), predictive.intervals(COVERAGE)?);
    let (x, y, inputs, targets) =
        (rows.inputs(), rows.targets(), design.input_names(), design.targets());
    let has_one_input = design.input_levels() == [0]
        && inputs == design.input_columns()
        && design.offset().is_none();
    let plots = calibration::numeric_targets(design).map(|(j, target)| {
        let mut order: Vec<usize> = match is_ordered {
            true => (0..y.rows().min(MOST_POINTS)).collect(),
            false => subsample(y.rows(), MOST_POINTS).collect(),
        };
        let (label, places): (&str, Vec<f64>) = if is_ordered {
            ("row", order.iter().map(|&i| rows.table_rows()[i] as f64).collect())
        } else if has_one_input {
            order.retain(|&i| !x.get(i, 0).is_nan());
            order.sort_rising(|&k| x.get(k, 0));
            (&inputs[0], order.iter().map(|&i| x.get(i, 0)).collect())
        } else {
            order.sort_rising(|&k| means[(k, j)]);
            ("rows, in order of their prediction", (0..order.len()).map(|k| k as f64).collect())
        };
        let each = || order.iter().copied().zip(places.iter().copied());
        let band: Vec<_> =
            each().map(|(i, at)| (at, [ends[(i, 2 * j)], ends[(i, 2 * j + 1)]])).collect();
        let heights =
            band.iter().flat_map(|&(_, ends)| ends).chain(order.iter().map(|&i| y.get(i, j)));
        let ranges = [span(places.iter().copied(), 0.0), span(heights, 0.0)];
        Plot::new(
            if targets.len() > 1 { [540.0, 280.0] } else { [1100.0, 360.0] },
            ranges,
            [Some(label), Some(&target)],
        )
        .band(&band, colour(0), 0.22)
        .line(each().map(|(i, at)| [at, means[(i, j)]]), colour(0), 1.6)
        .dots(each().map(|(i, at)| [at, y.get(i, j)]), INK, 3.5)
        .finish()
    });
    let keys = legend(
        [(INK, "observed"), (colour(0), "mean"), ("#c7e0ee", "90% interval")]
            .map(|(fill, name)| (fill, name.into())),
    );
    let basis = if is_ordered { "its inputs and the earlier rows" } else { "its inputs" };
    let words = format!(
        "What the model expects of each row from {basis}, for up to {MOST_POINTS} rows.{}",
        only(MOST_TARGETS, targets.len(), "targets")
    );
    page.section("Predictions", &words, &(keys + &row(plots)));
    Ok(())
}

fn of_classes(
    page: &mut Page,
    classes: &[String],
    rows: &Encoded,
    predictive: &Predictive<'_>,
) -> Result<(), HmeError> {
    let (shown, mut counts) =
        (classes.len().min(MOST_CLASSES), vec![vec![0; classes.len()]; classes.len()]);
    for (i, likeliest) in
        predictive.likeliest_classes()?.into_iter().enumerate().filter(|&(i, _)| !rows.is_blank(i))
    {
        counts[rows.targets().get(i, 0) as usize][likeliest] += 1;
    }
    let line = |head: String, cells: Vec<String>| [vec![head], cells].concat();
    let mut lines = vec![line(
        "observed".into(),
        classes[..shown].iter().map(|class| format!("as {class}")).collect(),
    )];
    lines.extend((0..shown).map(|k| {
        line(classes[k].clone(), counts[k][..shown].iter().map(i32::to_string).collect())
    }));
    let words = format!(
        "How {} rows were classed, by the likeliest class of each.{}",
        counts.concat().iter().sum::<i32>(),
        only(shown, classes.len(), "classes")
    );
    page.section("Predictions", &words, &table(&lines, 1));
    Ok(())
}

pub(crate) fn draw(page: &mut Page, model: &Model, rows: &Encoded) -> Result<(), HmeError> {
    let (Some((design, tree)), predictive) = (model.tree(), model.predict(rows)?) else {
        return Ok(());
    };
    let has_numbers = calibration::numeric_targets(design).next().is_some();
    if tree.is_censored() {
        // A lower bound is no value to set beside a prediction or an interval.
        survival::draw(page, model, rows)?;
    } else if has_numbers {
        of_numbers(page, design, rows, model.is_ordered(), &predictive)?;
        calibration::of_numbers(page, design, tree, rows, &predictive)?;
    } else {
        if tree.classes() > 0 {
            of_classes(page, design.classes(), rows, &predictive)?;
        }
        calibration::of_classes(page, tree, rows, &predictive);
    }
    if has_numbers || tree.families().contains(&Family::Ordinal) {
        residuals::draw(page, design, rows, &predictive)?;
    }
    Ok(())
}
