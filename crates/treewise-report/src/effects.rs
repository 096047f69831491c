//! The inputs that matter, and their effects.

use treewise::hme::HmeError;
use treewise::internal::{Effect, Explainer, Grid, USUAL_LEVELS};
use treewise::prepare::{Column, Design, Encoded, Table};
use treewise::{Importance, Model};

use crate::error::ReportError;
use crate::html::{Page, captioned, colour, figure, legend, only, row, short};
use crate::plot::{Plot, filled, rectangle, span, stroked, svg, text};
use crate::subsample::{affordable, has_gap};

const MOST_BARS: usize = 20;
const MOST_EFFECTS: usize = 6;
const MOST_CLASSES: usize = 10;
/// The rows that importances are measured on, and that effects are averaged over.
const IMPORTANCE_ROWS: usize = 1000;
const EFFECT_ROWS: usize = 128;
/// A chart with a line for each name: the height of a line, the room for the names, and its width.
const LINE: f64 = 20.0;
const NAMES: f64 = 150.0;
const WIDTH: f64 = 350.0;

/// A bar for each of the first `inputs`. `basis` names the rows that they were measured on.
pub(crate) fn importances(page: &mut Page, inputs: &[Importance], basis: &str) {
    let Some(greatest) = inputs.first().map(|input| input.importance.max(0.1)) else { return };
    let shown = &inputs[..inputs.len().min(MOST_BARS)];
    let bar = |(k, input): (usize, &Importance)| {
        let (y, length) = (LINE * (k as f64 + 0.5), WIDTH * input.importance.max(0.0) / greatest);
        text([NAMES - 8.0, y], "end", "", &short(&input.input, 22))
            + &filled(&rectangle([NAMES, y - 7.0], [length, 14.0]), colour(0))
            + &text([NAMES + length + 6.0, y], "start", "", &figure(input.importance))
    };
    let bars: String = shown.iter().enumerate().map(bar).collect();
    let words = format!(
        "How far the mean log density of {basis} falls when one input is shuffled among them.{}",
        only(shown.len(), inputs.len(), "inputs")
    );
    let size = [NAMES + WIDTH + 80.0, LINE * shown.len() as f64];
    page.section("Importances", &words, &svg(size, &bars));
}

/// What is drawn of an effect on the first target: its mean and its band, or some probabilities.
struct Curves {
    lines: Vec<Vec<f64>>,
    band: Vec<[f64; 2]>,
}

impl Curves {
    fn of(design: &Design, Effect { means, quantiles }: &Effect) -> Self {
        let classes = design.classes_of(0).len();
        let line = |j: usize| means.samples().column(j).collect();
        let ends = |i: usize| [quantiles[(i, 0)], quantiles[(i, 1)]];
        let band = (0..means.rows()).filter(|_| classes == 0).map(ends).collect();
        Self { lines: (0..classes.clamp(1, MOST_CLASSES)).map(line).collect(), band }
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.lines.iter().flatten().chain(self.band.iter().flatten()).copied()
    }

    fn along_numbers(&self, places: &[f64], range: [f64; 2], labels: [&str; 2]) -> String {
        let band = Vec::from_iter(places.iter().copied().zip(self.band.iter().copied()));
        let across = span(places.iter().copied(), 0.0);
        let mut plot = Plot::new([WIDTH, 260.0], [across, range], labels.map(Some)).band(
            &band,
            colour(0),
            0.22,
        );
        for (k, line) in self.lines.iter().enumerate() {
            let points = || places.iter().zip(line).map(|(&place, &value)| [place, value]);
            plot = plot.line(points(), colour(k), 1.8).dots(points(), colour(k), 4.0);
        }
        plot.finish()
    }

    fn by_category(&self, names: &[String], [low, high]: [f64; 2]) -> String {
        let left = 0.7 * NAMES;
        let place = |value: f64| left + (WIDTH - left) * (value - low) / (high - low);
        let mut body = String::new();
        for (i, name) in names.iter().enumerate() {
            let y = LINE * (i as f64 + 0.5);
            body += &text([left - 8.0, y], "end", "", &short(name, 16));
            body += &stroked(&format!("M{left} {y}H{WIDTH}"), "#eceef2", 1.0);
            if let Some([from, to]) = self.band.get(i).map(|ends| ends.map(place)) {
                body += &filled(&rectangle([from, y - 6.0], [to - from, 12.0]), "#c7e0ee");
            }
            for (k, line) in self.lines.iter().enumerate() {
                body +=
                    &filled(&rectangle([place(line[i]) - 2.0, y - 6.0], [4.0, 12.0]), colour(k));
            }
        }
        let foot = LINE * (names.len() as f64 + 0.5);
        body += &text([left, foot], "start", "", &figure(low));
        body += &text([WIDTH, foot], "end", "", &figure(high));
        svg([WIDTH, foot + LINE], &body)
    }
}

fn effects(
    page: &mut Page,
    design: &Design,
    found: &[(Grid, Curves)],
    that_matter: usize,
    basis: &str,
) {
    let (targets, classes) = (design.targets(), design.classes_of(0));
    let range = span(found.iter().flat_map(|(_, curves)| curves.values()), 0.0);
    let height = if classes.is_empty() { &targets[0] } else { "probability" };
    let plot = |(Grid { name, values, .. }, curves): &(Grid, Curves)| {
        let plot = match values {
            Column::Numbers(places) | Column::Spelled(places, _) => {
                curves.along_numbers(places, range, ["", height])
            }
            Column::Text(names) => curves.by_category(names, range),
            Column::Categories(names) => {
                curves.by_category(&Vec::from_iter(names.iter().flatten().cloned()), range)
            }
            _ => String::new(),
        };
        captioned(name, &plot)
    };
    let keys = match classes {
        [] => legend([(colour(0), "mean".into()), ("#c7e0ee", "5% to 95% quantiles".into())]),
        _ => legend((0..).map(colour).zip(classes.iter().take(MOST_CLASSES).cloned())),
    };
    let words = format!(
        "The prediction of {}, on average over {basis}, once one input is set to each value in all of them. It shows what the model does, and not what causes what.{}{}",
        targets[0],
        only(found.len(), that_matter, "inputs that matter"),
        only(MOST_CLASSES, classes.len(), "classes"),
    );
    page.section("Effects", &words, &(keys + &row(found.iter().map(plot))));
}

/// The `rows` with weight and no gaps, if some have gaps and the rest can stand for them all. An
/// effect predicts each of its rows many times, and a gap multiplies that work.
fn complete_rows(model: &Model, rows: &Encoded) -> Option<Encoded> {
    let has_weight = |&row: &usize| rows.weights().is_none_or(|weights| weights[row] > 0.0);
    let (incomplete, complete): (Vec<_>, Vec<_>) =
        (0..rows.table_rows().len()).filter(has_weight).partition(|&row| has_gap(rows, row));
    let are_enough = complete.len() >= EFFECT_ROWS.max(incomplete.len());
    (are_enough && !incomplete.is_empty() && !matches!(model, Model::Markov { .. }))
        .then(|| rows.select(complete))
}

/// The importances on these `rows` of `table`, and the effects of the inputs that matter most.
pub(crate) fn draw(
    page: &mut Page,
    model: &Model,
    table: &Table,
    rows: &Encoded,
) -> Result<(), ReportError> {
    let Some((design, _)) = model.tree() else { return Ok(()) };
    let explainer = |rows: &Encoded, needs_targets, most| -> Result<_, HmeError> {
        Explainer::new(model, rows, needs_targets, affordable(rows, most), 0)
    };
    let inputs = explainer(rows, true, IMPORTANCE_ROWS)?.importances()?;
    importances(page, &inputs, "these rows");
    let that_matter = inputs.iter().take_while(|input| input.matters()).count();
    let complete = complete_rows(model, rows);
    let basis = if complete.is_some() { "the rows without gaps" } else { "these rows" };
    let (explainer, mut found) =
        (explainer(complete.as_ref().unwrap_or(rows), false, EFFECT_ROWS)?, Vec::new());
    for Importance { input, .. } in &inputs[..that_matter.min(MOST_EFFECTS)] {
        let grid = Grid::new(design, input, table, rows)?;
        let curves = Curves::of(design, &explainer.effect(&grid, &USUAL_LEVELS)?);
        found.push((grid, curves));
    }
    if !found.is_empty() {
        effects(page, design, &found, that_matter, basis);
    }
    Ok(())
}
