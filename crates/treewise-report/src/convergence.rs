//! How the fit went.

use treewise::{FitReport, Model};

use crate::html::{Page, colour};
use crate::plot::{Plot, Point, outline, span};

fn of_report<W>(page: &mut Page, report: &FitReport<W>, axis_labels: [&str; 2], remark: &str) {
    let plural = if report.iterations == 1 { "" } else { "s" };
    let mut words =
        format!("Stop: {}, after {} iteration{plural}.", report.stop, report.iterations);
    if report.starts > 1 {
        words += &format!(" {} of {} starts agreed.", report.agreeing_starts, report.starts);
    }
    page.fact("Stop", report.stop);
    let points: Vec<Point> =
        report.trace.iter().enumerate().map(|(k, &value)| [k as f64, value]).collect();
    if points.len() < 2 {
        return page.section("Convergence", &words, "");
    }
    let ranges = [[0.0, points.len() as f64 - 1.0], span(report.trace.iter().copied(), 0.0)];
    // A narrow plot of a few steps has no ticks between them.
    let plot = Plot::new(
        [(60.0 + 60.0 * points.len() as f64).min(560.0), 230.0],
        ranges,
        axis_labels.map(Some),
    );
    page.section(
        "Convergence",
        &(words + remark),
        &plot.line(outline(&points, 500), colour(0), 1.8).finish(),
    );
}

pub(crate) fn draw(page: &mut Page, model: &Model) {
    const EM: [&str; 2] = ["step of EM", "log-likelihood plus log prior"];
    match (model, model.tree(), model.separation()) {
        (Model::Mixture(mixture), ..) => of_report(page, mixture.report(), EM, ""),
        (Model::Table { model, .. }, ..) => {
            let words =
                format!("Stop: {}. Each factor had a descent of its own.", model.report().stop);
            page.section("Convergence", &words, "");
        }
        (Model::Room(model), ..) => {
            let remark = " Lower is better. The curve is the last descent, at the chosen window.";
            of_report(page, model.report(), ["step", "nats a bin"], remark);
        }
        (_, Some((_, tree)), _) if !tree.is_one_tree() => {
            of_report(
                page,
                tree.report(),
                ["depth", "held-out log density"],
                " The curve is that of cross-validation.",
            );
        }
        (_, Some((_, tree)), _) => of_report(page, tree.report(), EM, ""),
        (.., Some(separation)) => {
            let remark = " Lower is better. On long data the search runs on a subsample, so the curve steps where it takes in all the rows.";
            of_report(page, separation.report(), ["round", "contrast"], remark);
        }
        _ => {}
    }
}
