//! Plots as compact SVG: a series is one path, whatever its length.

use std::fmt::Write;

use treewise_linalg::internal::SortByNumber;

use crate::html::escape;

pub(crate) type Point = [f64; 2];

pub(crate) fn svg([width, height]: [f64; 2], body: &str) -> String {
    format!(
        "<svg width={width:.0} height={height:.0} viewBox=\"0 0 {width:.0} {height:.0}\">{body}</svg>"
    )
}

/// Text whose `anchor` is "start", "middle" or "end", with its middle at the height given.
pub(crate) fn text([x, y]: Point, anchor: &str, class: &str, words: &str) -> String {
    format!(
        "<text x={x:.1} y={:.1} text-anchor={anchor} class=\"{class}\">{}</text>",
        y + 4.0,
        escape(words)
    )
}

/// A path's steps that cover a rectangle.
pub(crate) fn rectangle([x, y]: Point, [width, height]: [f64; 2]) -> String {
    let [x, y, width, height] = [x, y, width, height].map(|length| (length * 10.0).round() / 10.0);
    format!("M{x} {y}h{width}v{height}H{x}z")
}

pub(crate) fn filled(steps: &str, colour: &str) -> String {
    format!("<path d=\"{steps}\" fill=\"{colour}\"/>")
}

pub(crate) fn stroked(steps: &str, colour: &str, width: f64) -> String {
    format!(
        "<path d=\"{steps}\" fill=none stroke=\"{colour}\" stroke-width={width:.1} stroke-linejoin=\"round\"/>"
    )
}

/// The span of the finite `values` but for a `tail` share at each end, with a small margin.
pub(crate) fn span(values: impl IntoIterator<Item = f64>, tail: f64) -> [f64; 2] {
    let mut values: Vec<f64> = values.into_iter().filter(|value| value.abs() < 1e300).collect();
    let (last, cut) = (values.len().saturating_sub(1), (tail * values.len() as f64) as usize);
    if values.is_empty() {
        return [0.0, 1.0];
    }
    let [low, high] =
        [cut, last - cut].map(|k| *values.select_nth_unstable_by(k, f64::total_cmp).1);
    let room = if high - low > 1e-13 * high.abs() {
        0.04 * (high - low)
    } else {
        (0.1 * high.abs()).max(0.5)
    };
    [low - room, high + room]
}

/// Round values in `range`, about `count` of them, each with its label.
fn ticks([low, high]: [f64; 2], count: f64) -> Vec<(f64, String)> {
    let rough = (high - low) / count.max(2.0);
    let power = 10f64.powf(rough.log10().floor());
    let step = power
        * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power * 1.3 >= rough).unwrap_or(10.0);
    let (last_digit, widest) = ((step * 1.01).log10().floor(), low.abs().max(high.abs()));
    let label = |value: f64| match value {
        0.0 => "0".into(),
        _ if (1e-3..1e7).contains(&widest) => format!("{value:.*}", -last_digit.min(0.0) as usize),
        _ => {
            format!("{value:.*e}", (widest.log10().floor() - last_digit).clamp(0.0, 15.0) as usize)
        }
    };
    let values = (0..30).map(|k| ((low / step).ceil() + f64::from(k)) * step);
    values
        .take_while(|&value| value <= high)
        .map(|value| (value, label(value).replace('-', "−")))
        .collect()
}

/// Axes on which to draw. What lies outside their ranges is cut off.
pub(crate) struct Plot {
    size: [f64; 2],
    /// The top left corner of the plotting area, and the size of that area.
    corner: Point,
    inside: [f64; 2],
    ranges: [[f64; 2]; 2],
    axes: String,
    body: String,
}

impl Plot {
    /// An axis whose label is `None` is not drawn, and gets no margin.
    pub(crate) fn new(size: [f64; 2], ranges: [[f64; 2]; 2], labels: [Option<&str>; 2]) -> Self {
        let marks = [(0, 62.0), (1, 42.0)].map(|(k, room)| ticks(ranges[k], size[k] / room));
        let longest = marks[1].iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0);
        let room = |k: usize, marks: f64| {
            labels[k].map_or(14.0, |label| marks + if label.is_empty() { 0.0 } else { 17.0 })
        };
        let corner = [room(1, 6.5 * longest.max(4) as f64 + 8.0), 6.0];
        let inside = [size[0] - corner[0] - 14.0, size[1] - corner[1] - room(0, 18.0)];
        let mut plot =
            Self { size, corner, inside, ranges, axes: String::new(), body: String::new() };
        let ([left, top], [width, height], mut grid, mut words) =
            (corner, inside, String::new(), String::new());
        if let Some(label) = labels[0] {
            for (value, name) in &marks[0] {
                let x = left + plot.at([*value, 0.0])[0];
                grid += &format!("M{x:.1} {top}v{height}");
                words += &text([x, top + height + 10.0], "middle", "", name);
            }
            words += &text([left + width / 2.0, size[1] - 8.0], "middle", "", label);
        }
        if let Some(label) = labels[1] {
            for (value, name) in &marks[1] {
                let y = top + plot.at([0.0, *value])[1];
                grid += &format!("M{left} {y:.1}h{width}");
                words += &text([left - 5.0, y], "end", "", name);
            }
            words += &format!(
                "<g transform=rotate(-90)>{}</g>",
                text([-top - height / 2.0, 8.0], "middle", "", label)
            );
        }
        plot.axes = stroked(&grid, "#eceef2", 1.0)
            + &stroked(&rectangle(corner, inside), "#c5cbd4", 1.0)
            + &words;
        plot
    }

    /// Where a point lies, measured from the top left corner of the plotting area.
    fn at(&self, point: Point) -> Point {
        let [x, y] = [0, 1]
            .map(|k| (point[k] - self.ranges[k][0]) / (self.ranges[k][1] - self.ranges[k][0]));
        [x * self.inside[0], (1.0 - y) * self.inside[1]]
            .map(|coordinate| (coordinate.clamp(-1e4, 1e4) * 10.0).round() / 10.0)
    }

    /// A path through `points`, which breaks at any that is not a number.
    fn steps(&self, points: impl IntoIterator<Item = Point>) -> String {
        let (mut steps, mut lead) = (String::new(), 'M');
        for [x, y] in points.into_iter().map(|point| self.at(point)) {
            if (x + y).is_nan() {
                lead = 'M';
            } else {
                write!(steps, "{}{x} {y}", std::mem::replace(&mut lead, ' '))
                    .expect("a string takes any text");
            }
        }
        steps
    }

    pub(crate) fn line(
        mut self,
        points: impl IntoIterator<Item = Point>,
        colour: &str,
        width: f64,
    ) -> Self {
        self.body += &stroked(&self.steps(points), colour, width);
        self
    }

    /// Fills between a low and a high value at each place.
    pub(crate) fn band(mut self, edges: &[(f64, [f64; 2])], colour: &str, opacity: f64) -> Self {
        let edge = |k: usize| {
            edges.iter().map(move |(x, ends)| [*x, ends[k]]).filter(|point| !point[1].is_nan())
        };
        let steps = self.steps(edge(0).chain(edge(1).rev()));
        self.body += &format!("<g opacity={opacity}>{}</g>", filled(&steps, colour));
        self
    }

    pub(crate) fn dots(
        mut self,
        points: impl IntoIterator<Item = Point>,
        colour: &str,
        size: f64,
    ) -> Self {
        let points =
            points.into_iter().map(|point| self.at(point)).filter(|[x, y]| !(x + y).is_nan());
        let steps: String = points.map(|[x, y]| format!("M{x} {y}h0")).collect();
        self.body +=
            &format!("<g opacity=.7 stroke-linecap=round>{}</g>", stroked(&steps, colour, size));
        self
    }

    /// Bars of these `heights`, side by side over the whole range.
    pub(crate) fn bars(mut self, heights: &[f64], colour: &str) -> Self {
        let (width, floor) = (self.inside[0] / heights.len() as f64, self.at([0.0; 2])[1]);
        let bar = |(k, &height): (usize, &f64)| {
            let top = self.at([0.0, height])[1];
            rectangle([k as f64 * width + 0.4, top], [width - 0.8, floor - top])
        };
        self.body += &filled(&heights.iter().enumerate().map(bar).collect::<String>(), colour);
        self
    }

    /// Stretches a `picture` of this `size` over the whole plotting area.
    pub(crate) fn picture(mut self, size: [usize; 2], picture: &str) -> Self {
        let [x, y] = [0, 1].map(|k| self.inside[k] / size[k] as f64);
        self.body += &format!(
            "<g shape-rendering=crispEdges transform=\"scale({x:.4} {y:.4})\">{picture}</g>"
        );
        self
    }

    pub(crate) fn finish(self) -> String {
        let Self { size, corner: [x, y], inside: [width, height], axes, body, .. } = self;
        svg(size, &format!("{axes}<svg x={x} y={y} width={width} height={height}>{body}</svg>"))
    }
}

/// A line through many `points` that keeps only the least and the most of each of so many stretches.
pub(crate) fn outline(points: &[Point], stretches: usize) -> Vec<Point> {
    let extremes = |stretch: &[Point]| {
        let known = stretch.iter().copied().filter(|point| !point[1].is_nan());
        let mut ends = [
            known.clone().min_by(|a, b| a[1].total_cmp(&b[1])),
            known.max_by(|a, b| a[1].total_cmp(&b[1])),
        ]
        .map(|end| end.unwrap_or(stretch[0]));
        ends.sort_rising(|entry| entry[0]);
        ends
    };
    match points.len().div_ceil(stretches) {
        ..=2 => points.into(),
        size => points.chunks(size).flat_map(extremes).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_differ_at_any_scale() {
        let labels =
            |range| ticks(range, 4.0).into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(" ");
        assert_eq!(labels([-0.31, 0.52]), "−0.2 0 0.2 0.4");
        assert_eq!(labels([0.9e-15, 4.2e-15]), "1e−15 2e−15 3e−15 4e−15");
        assert_eq!(labels([1e8 - 1.5, 1e8 + 1.9]), "9.99999990e7 1.00000000e8 1.00000001e8");
    }

    #[test]
    fn an_outline_keeps_a_lone_spike() {
        let points: Vec<Point> =
            (0..10_000).map(|i| [f64::from(i), f64::from(i == 4321)]).collect();
        let kept = outline(&points, 50);
        assert!(kept.len() == 100 && kept.contains(&[4321.0, 1.0]));
    }
}
