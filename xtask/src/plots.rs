//! The experiments' figures, as SVG.

use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::Outcome;

const FONT: (&str, i32) = ("sans-serif", 16);
/// Okabe and Ito's, which stay distinct to the colour-blind.
const COLOURS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(0, 0, 0),
    RGBColor(86, 180, 233),
    RGBColor(130, 130, 130),
];

/// Draws the curves, with a column on the right for their names.
fn figure(
    path: &Path,
    names: &[&str],
    draw: impl FnOnce(&DrawingArea<SVGBackend<'_>, Shift>) -> Outcome,
) -> Outcome {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let area = SVGBackend::new(path, (900, 420)).into_drawing_area();
    area.fill(&WHITE)?;
    let (chart, legend) = area.split_horizontally(700);
    draw(&chart)?;
    for (k, (name, colour)) in (0..).zip(names.iter().zip(COLOURS)) {
        let y = 30 + 24 * k;
        legend.draw(&PathElement::new([(0, y), (20, y)], colour.stroke_width(2)))?;
        legend.draw(&Text::new(*name, (28, y - 6), FONT))?;
    }
    area.present()?;
    eprintln!("drew {}", path.display());
    Ok(())
}

/// Errors against epochs.
pub(crate) fn learning_curves(path: &Path, curves: &[(&str, &[(f64, f64)])]) -> Outcome {
    figure(path, &curves.iter().map(|curve| curve.0).collect::<Vec<_>>(), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(20)
            .set_left_and_bottom_label_area_size(50)
            .build_cartesian_2d((1.0..1e4).log_scale(), 0.0..1.2)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .label_style(FONT)
            .x_label_formatter(&|epochs| format!("{epochs:.0}"))
            .x_desc("Epochs")
            .y_desc("Relative error on the test rows")
            .draw()?;
        for ((_, curve), colour) in curves.iter().zip(COLOURS) {
            chart.draw_series(LineSeries::new(curve.iter().copied(), colour.stroke_width(2)))?;
        }
        Ok(())
    })
}

/// Each method's figure against the paper's, on logarithmic axes. Ours are better below the diagonal.
pub(crate) fn against_paper(
    path: &Path,
    measure: &str,
    methods: &[&str],
    points: &[Vec<(f64, f64)>],
) -> Outcome {
    let values = points.iter().flatten().flat_map(|&(theirs, ours)| [theirs, ours]);
    let most = 1.3 * values.clone().fold(1.0, f64::max);
    // Smaller figures, such as no error at all, sit on the axes.
    let least = (0.7 * values.fold(1.0, f64::min)).max(most / 400.0);
    figure(path, methods, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(20)
            .set_left_and_bottom_label_area_size(50)
            .build_cartesian_2d((least..most).log_scale(), (least..most).log_scale())?;
        // A label on every line would run into the next.
        let rounded = |value: &f64| {
            let label = ((value * 100.0).round() / 100.0).to_string();
            if label.contains(['1', '2', '5']) { label } else { String::new() }
        };
        chart
            .configure_mesh()
            .max_light_lines(0)
            .label_style(FONT)
            .x_label_formatter(&rounded)
            .y_label_formatter(&rounded)
            .x_desc(format!("The paper's {measure}"))
            .y_desc("Ours")
            .draw()?;
        chart.draw_series(LineSeries::new([(least, least), (most, most)], BLACK))?;
        for (points, colour) in points.iter().zip(COLOURS) {
            let dot = |&(x, y): &(f64, f64)| {
                Circle::new((x.max(least), y.max(least)), 4, colour.filled())
            };
            chart.draw_series(points.iter().map(dot))?;
        }
        Ok(())
    })
}
