//! Each component's trace, spectrum and weights, group by group.

use treewise::prepare::{Prepared, Selection, Table};
use treewise::spectral::{Periodogram, Series};
use treewise::tca::Separation;
use treewise::{Matrix, ModelFile, Samples};
use treewise_linalg::internal::{SortByNumber, dot, map_indices};

use crate::choosing::label;
use crate::events::Marks;
use crate::html::{GREY, Page, escape, key, only, percent, short};
use crate::plot::{Plot, Point, filled, outline, rectangle, span, stroked, svg, text};
use crate::scalp::{Scalp, copy_of};
use crate::{ReportError, dipoles, forest};

const MOST_COMPONENTS: usize = 128;
const MOST_BARS: usize = 10;
/// The rows of the close view.
const EXCERPT: usize = 1250;

pub(crate) struct Components<'a> {
    pub(crate) file: &'a ModelFile,
    pub(crate) model: &'a Separation,
    pub(crate) values: Matrix,
    /// The time of each row: in seconds if there is a rate, or else in rows.
    pub(crate) times: Vec<f64>,
    pub(crate) rate: Option<f64>,
    pub(crate) lengths: Vec<usize>,
    scalp: Option<Scalp>,
    marks: Marks,
    /// Whether the page has drawn the maps already.
    pub(crate) has_grid: bool,
}

impl<'a> Components<'a> {
    /// The model's columns of `table`, without padding.
    pub(crate) fn rows<'t>(
        page: &mut Page,
        file: &ModelFile,
        table: &'t Table,
        drop_missing: bool,
    ) -> Result<Prepared<'t>, ReportError> {
        let selection = Selection::default().columns(file.columns()).drop_padding(true);
        let prepared = selection.drop_missing(drop_missing).apply(table)?;
        page.notes.extend(prepared.notes().iter().map(ToString::to_string));
        Ok(prepared)
    }

    /// The components as the fit saw them: under its filter, and without padding. The signals that
    /// they were taken from come second.
    pub(crate) fn new(
        page: &mut Page,
        file: &'a ModelFile,
        model: &'a Separation,
        table: &Table,
        drop_missing: bool,
    ) -> Result<(Self, Matrix), ReportError> {
        let prepared = Self::rows(page, file, table, drop_missing)?;
        let (x, lengths) = file.as_fitted(table, &prepared)?;
        let values = model.transform(x.samples())?;
        page.fact("Groups", model.members().len());
        page.fact("Edges", model.forest().edges().len());
        Ok((Self::of_values(page, file, model, table, &prepared, values, lengths), x))
    }

    /// The components `values` of the `prepared` rows, which are in segments of these `lengths`.
    pub(crate) fn of_values(
        page: &mut Page,
        file: &'a ModelFile,
        model: &'a Separation,
        table: &Table,
        prepared: &Prepared<'_>,
        values: Matrix,
        lengths: Vec<usize>,
    ) -> Self {
        let rate = table.rate().or(file.rate());
        let time = |row| table.position(prepared.table_row(row)) / rate.unwrap_or(1.0);
        let times = (0..values.rows()).map(time).collect();
        page.fact("Rows here", values.rows());
        if lengths.len() > 1 {
            page.fact("Segments", lengths.len());
        }
        rate.inspect(|rate| page.fact("Rate", format!("{} Hz", *rate as f32)));
        page.fact("Columns", file.columns().len());
        page.fact("Components", model.components());
        let scalp =
            file.montage(Some(table)).and_then(|montage| Scalp::new(&montage, file.columns()));
        let marks = Marks::new(table.events());
        Self { file, model, values, times, rate, lengths, scalp, marks, has_grid: false }
    }

    /// Only these `rows`, as components of another `model`.
    pub(crate) fn among<'b>(
        &self,
        rows: &[usize],
        file: &'b ModelFile,
        model: &'b Separation,
    ) -> Components<'b> {
        Components {
            file,
            model,
            values: self.values.select_rows(rows),
            times: rows.iter().map(|&row| self.times[row]).collect(),
            rate: self.rate,
            lengths: rows.chunk_by(|a, b| a + 1 == *b).map(<[_]>::len).collect(),
            scalp: self.scalp.clone(),
            marks: self.marks.clone(),
            has_grid: false,
        }
    }

    pub(crate) fn time_unit(&self) -> &'static str {
        if self.rate.is_some() { "seconds" } else { "rows" }
    }

    /// A close view of the first rows, above a small view of all the rows.
    fn trace(&self, values: &[f64], colour: &str) -> String {
        let points: Vec<Point> =
            self.times.iter().zip(values).map(|(&time, &y)| [time, y]).collect();
        let view = |points: &[Point], height, colour, stretches| {
            let kept = outline(points, stretches);
            let last = points[points.len() - 1][0].max(points[0][0] + 1e-9);
            let ranges = [[points[0][0], last], span(kept.iter().map(|point| point[1]), 0.0)];
            let plot = Plot::new([590.0, height], ranges, [Some(""), None]).line(kept, colour, 0.9);
            self.marks.draw(plot, ranges).finish()
        };
        let views = match points.len() > 3 * EXCERPT / 2 {
            true => view(&points[..EXCERPT], 84.0, colour, 420) + &view(&points, 76.0, GREY, 290),
            false => view(&points, 130.0, colour, 580),
        };
        format!("<div>{views}</div>")
    }

    fn spectrum(&self, values: &[f64], colour: &str) -> Option<String> {
        let x = Samples::row_major(values, values.len(), 1).ok()?;
        let spectrum = Periodogram::default()
            .frequencies(257)
            .estimate(Series::segments(x, &self.lengths))
            .ok()?;
        let (rate, powers) = (self.rate.unwrap_or(1.0), spectrum.power(0).ok()?);
        let peak = powers.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let level =
            |(at, power): (f64, f64)| [at * rate, (10.0 * (power / peak).log10()).max(-70.0)];
        let mut points: Vec<Point> =
            spectrum.frequencies().into_iter().zip(powers).map(level).collect();
        // Below the filter's cutoff there is only the filter to see.
        points.retain(|point| point[0] >= self.file.high_pass().unwrap_or(0.0));
        let unit = if self.rate.is_some() { "Hz" } else { "cycles a row" };
        let ranges =
            [[0.0, rate / 2.0], span(points.iter().map(|point| point[1]).chain([-15.0]), 0.0)];
        Some(
            Plot::new([220.0, 146.0], ranges, [Some(unit), Some("dB")])
                .line(points, colour, 1.3)
                .finish(),
        )
    }

    /// The largest weights, each over the size of its column, which takes the units out.
    fn bars(&self, u: usize, colour: &str) -> String {
        let weight = |j: usize| {
            let all = self.model.mixing().row(j);
            (j, all[u] / dot(all, all).sqrt().max(f64::MIN_POSITIVE))
        };
        let mut weights: Vec<(usize, f64)> = (0..self.file.columns().len()).map(weight).collect();
        if weights.len() > MOST_BARS {
            weights.sort_falling(|entry| entry.1.abs());
            weights.truncate(MOST_BARS);
        }
        let (zero, height) = (136.0, 14.0 * weights.len() as f64 + 4.0);
        let widest =
            weights.iter().fold(f64::MIN_POSITIVE, |most, (_, weight)| weight.abs().max(most));
        let bar = |(k, &(j, weight)): (usize, &(usize, f64))| {
            let top = 3.0 + 14.0 * k as f64;
            text([80.0, top + 5.0], "end", "", &short(&self.file.columns()[j], 12))
                + &filled(&rectangle([zero, top], [52.0 * weight / widest, 10.0]), colour)
        };
        let bars: String = weights.iter().enumerate().map(bar).collect();
        svg([190.0, height], &(bars + &stroked(&format!("M{zero} 0v{height}"), GREY, 1.0)))
    }

    /// The number of components that the page has room for.
    pub(crate) fn shown(&self) -> usize {
        self.model.components().min(MOST_COMPONENTS)
    }

    /// The weights of component `u`, as a map or as bars. A map `is_in_grid` once, and copied after.
    pub(crate) fn weights(&self, u: usize, colour: &str, is_in_grid: bool) -> String {
        let (id, weights) = (format!("map-{u}"), self.model.mixing().samples().column(u));
        match &self.scalp {
            Some(_) if self.has_grid && !is_in_grid => copy_of(&id),
            Some(scalp) => scalp.map(&Vec::from_iter(weights), is_in_grid.then_some(&id)),
            None => self.bars(u, colour),
        }
    }

    fn panel(&self, u: usize, anchor: &str, colour: &str) -> String {
        let values: Vec<f64> = self.values.samples().column(u).collect();
        let mut facts = vec![format!("{} of variance", percent(self.model.variance_shares()[u]))];
        facts.extend(
            self.file
                .reference()
                .map(|(_, likeness)| format!("likeness {:.2}", likeness.components[u])),
        );
        facts.extend(
            self.model
                .stability()
                .map(|stability| format!("stability {:.2}", stability.components[u])),
        );
        let facts: String = facts.iter().map(|fact| format!("<small>{fact}</small>")).collect();
        let verdict = self.file.kinds_in(0).get(u);
        let (kind, reason) = verdict
            .map(|one| {
                (
                    format!("<div>{}</div>", label(one)),
                    format!("<small class=reason>{}</small>", escape(&one.reason)),
                )
            })
            .unwrap_or_default();
        let dipole = verdict.and_then(|one| Some(dipoles::draw(one.dipole.as_ref()?, colour)));
        let class = if dipole.is_some() { "\"component fitted\"" } else { "component" };
        let weights = self.weights(u, colour, false) + &dipole.unwrap_or_default();
        let spectrum = self
            .spectrum(&values, colour)
            .unwrap_or_else(|| "<small>Too short for a spectrum</small>".into());
        format!(
            "\n<div class={class} id={anchor}-{u}><div><b>Component {u}</b>{kind}{facts}</div>{}{spectrum}{weights}{reason}</div>",
            self.trace(&values, colour)
        )
    }

    pub(crate) fn draw(&self, page: &mut Page) {
        let (colours, count) = (forest::colours(self.model), self.model.components());
        let ink = |u: usize| if colours[u] == GREY { "#465162" } else { colours[u] };
        let anchor = page.anchor("component");
        let rows = map_indices(self.shown(), 1, |u| self.panel(u, &anchor, ink(u)));
        let (mut html, kinds) = (self.marks.legend(), self.file.group_kinds());
        for (group, members) in
            self.model.members().iter().enumerate().filter(|(_, members)| members[0] < rows.len())
        {
            let likeness = self.file.reference().filter(|_| members.len() > 1);
            let likeness = likeness.map_or(String::new(), |(_, likeness)| {
                format!(", likeness {:.2}", likeness.groups[group])
            });
            let confidence = self.model.group_confidence().filter(|_| members.len() > 1);
            let sure =
                confidence.map_or(String::new(), |scores| format!(", sure {:.2}", scores[group]));
            let kind = kinds.get(group).filter(|_| members.len() > 1);
            let kind = kind.map_or(String::new(), |verdict| format!(": {}", verdict.kind));
            html += &format!(
                "<h3>{}Group {group}{sure}{likeness}{kind}</h3>",
                key(colours[members[0]])
            );
            html.extend(members.iter().filter_map(|&u| rows.get(u)).map(String::as_str));
        }
        let mut words = format!(
            "Each component's trace against {}, its spectrum, and {}. A long trace shows its start above the whole.",
            self.time_unit(),
            match self.scalp {
                Some(_) =>
                    "its weights on the scalp, seen from above with the nose at the top: red is positive and blue negative",
                None => "its largest weights in the standardised columns",
            }
        );
        if self.file.kinds_in(0).iter().any(|verdict| verdict.dipole.is_some()) {
            words += " Last is the one dipole that best explains the map, from above and from the right.";
        }
        let filters = self.file.filters_in_words();
        words.extend(
            (!filters.is_empty())
                .then(|| format!(" All are {}, as in the fit.", filters.join(", "))),
        );
        if let Some((columns, likeness)) = self.file.reference() {
            let best = (0..count)
                .max_by(|&a, &b| likeness.components[a].total_cmp(&likeness.components[b]));
            words += &format!(" Likeness is the highest correlation with {}.", columns.join(", "));
            best.inspect(|u| page.fact("Most like the reference", format!("component {u}")));
        }
        page.section("Components", &(words + &only(rows.len(), count, "components")), &html);
    }
}
