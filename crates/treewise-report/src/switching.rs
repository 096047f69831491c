//! A separation with states: which holds when, and each one's components.

use treewise::prepare::Table;
use treewise::tca::States;
use treewise::{Matrix, ModelFile};

use crate::components::Components;
use crate::html::{Page, colour, legend, percent, table};
use crate::states::stacked_shares;
use crate::{ReportError, forest};

pub(crate) fn transitions(page: &mut Page, file: &ModelFile, model: &States) {
    let count = model.shares().len();
    let (rate, unit) = file.rate().map_or((1.0, "rows"), |rate| (rate, "s"));
    let mut lines = vec![vec!["state".into(), "share".into(), format!("lasts ({unit})")]];
    lines[0].extend((0..count).map(|k| format!("then to {k}")));
    for j in (0..count).filter(|_| count > 1) {
        let chances = model.transitions().row(j);
        let leaving = 1.0 - chances[j];
        let mut line = vec![
            j.to_string(),
            percent(model.shares()[j]),
            format!("{:.1}", 1.0 / (leaving * rate)),
        ];
        line.extend(
            (0..count).map(|k| if j == k { String::new() } else { percent(chances[k] / leaving) }),
        );
        lines.push(line);
    }
    page.fact("States", count);
    page.section(
        "Transitions",
        "How long each state lasts, and which follows it.",
        &table(&lines, 1),
    );
}

fn probabilities(page: &mut Page, smoothed: &Matrix, times: &[f64], unit: &str) {
    let states = Vec::from_iter(0..smoothed.columns());
    let key = legend(states.iter().map(|&k| (colour(k), format!("state {k}"))));
    let step = (times[times.len() - 1] - times[0]) / times.len() as f64;
    let plot = stacked_shares(smoothed, &states, |i| times[i], 0.5 * step.max(1e-9), unit);
    page.section(
        "States",
        "Each state's probability, given the whole recording.",
        &(key + &plot.finish()),
    );
}

pub(crate) fn draw(
    page: &mut Page,
    file: &ModelFile,
    model: &States,
    table: &Table,
    drop_missing: bool,
) -> Result<(), ReportError> {
    let prepared = Components::rows(page, file, table, drop_missing)?;
    let (x, lengths) = file.as_fitted(table, &prepared)?;
    let path = model.likeliest_path(x.samples(), &lengths)?;
    let values = model.transform(x.samples(), &path)?;
    let all = Components::of_values(
        page,
        file,
        &model.separations()[0],
        table,
        &prepared,
        values,
        lengths,
    );
    probabilities(page, &model.smooth(x.samples(), &all.lengths)?, &all.times, all.time_unit());
    transitions(page, file, model);
    for (state, separation) in model.separations().iter().enumerate() {
        page.state = Some(state);
        forest::draw(page, separation);
        // The likeness to any reference is that of the first state's groups.
        let own = file.of_state(state).filter(|_| state > 0);
        let rows = Vec::from_iter((0..path.len()).filter(|&i| path[i] == state));
        if !rows.is_empty() {
            all.among(&rows, own.as_ref().unwrap_or(file), separation).draw(page);
        }
        forest::dependence(page, separation);
    }
    page.state = None;
    Ok(())
}
