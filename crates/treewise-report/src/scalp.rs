//! Scalp maps: a thin-plate spline through the electrodes' weights.

use treewise::Matrix;
use treewise_linalg::internal::{SortByNumber, dot, inverse};
use treewise_scalp::internal::{self as head, Montage, electrode, seen_from_above};

use crate::html::INK;
use crate::plot::{Point, filled, rectangle, stroked, svg, text};

/// The cells across the map, and the colours on each side of zero.
const CELLS: usize = 70;
const LEVELS: i32 = 8;
const SIZE: [f64; 2] = [190.0, 154.0];
const CENTRE: Point = [95.0, 80.0];
const RADIUS: f64 = 70.0;
/// The head's edge, in the units of [`seen_from_above`].
const REACH: f64 = 1.05;
/// The strongest electrodes that are named.
const NAMED: usize = 3;

#[derive(Clone)]
struct Electrode {
    column: usize,
    name: String,
    place: Point,
}

#[derive(Clone)]
pub(crate) struct Scalp {
    electrodes: Vec<Electrode>,
    /// The linear map from the electrodes' values to the cells' values, row by row.
    spline: Matrix,
}

fn shade(level: i32) -> String {
    let (hue, share) =
        (if level > 0 { 6 } else { 212 }, f64::from(level.abs()) / f64::from(LEVELS));
    format!("hsl({hue},72%,{:.0}%)", 99.0 - 58.0 * share)
}

fn on_page([x, y]: Point) -> Point {
    [CENTRE[0] + x * RADIUS / REACH, CENTRE[1] - y * RADIUS / REACH].map(f64::round)
}

impl Scalp {
    /// For a `montage` of these `columns`.
    pub(crate) fn new(montage: &Montage, columns: &[String]) -> Option<Self> {
        let placed = |&head::Electrode { column, direction }: &head::Electrode| {
            // An electrode on the cheek is drawn at the head's edge.
            let [x, y] = seen_from_above(direction);
            let place = [x, y].map(|along| along * (REACH / x.hypot(y)).min(1.0));
            Electrode { column, name: electrode(&columns[column]).into(), place }
        };
        let electrodes = Vec::from_iter(montage.electrodes().iter().map(placed));
        let count = electrodes.len();
        let basis = |[x, y]: Point, k: usize| match electrodes.get(k) {
            Some(&Electrode { place: [u, v], .. }) => {
                let square = (x - u).powi(2) + (y - v).powi(2);
                square * square.max(1e-12).ln()
            }
            None => [1.0, x, y][k - count],
        };
        // A little smoothing lets two names share one place.
        let system = Matrix::from_fn(count + 3, count + 3, |i, j| match i.min(j) < count {
            true => basis(electrodes[i.min(j)].place, i.max(j)) + 1e-3 * f64::from(i == j),
            false => 0.0,
        });
        let along = |k: usize| REACH * ((2 * k + 1) as f64 / CELLS as f64 - 1.0);
        let cells = Matrix::from_fn(CELLS * CELLS, count + 3, |cell, k| {
            basis([along(cell % CELLS), -along(cell / CELLS)], k)
        });
        let spline = &cells * &inverse(&system)?.0;
        Some(Self { electrodes, spline })
    }

    /// The map of these `weights`, one for each column. With an `id`, [`copy_of`] can repeat it.
    pub(crate) fn map(&self, weights: &[f64], id: Option<&str>) -> String {
        let values: Vec<f64> =
            self.electrodes.iter().map(|electrode| weights[electrode.column]).collect();
        let widest = values.iter().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
        let level = |cell: usize| {
            let value = dot(&self.spline.row(cell)[..values.len()], &values) / widest;
            ((value * f64::from(LEVELS)).round() as i32).clamp(-LEVELS, LEVELS)
        };
        let (mut paths, size) =
            (vec![String::new(); 2 * LEVELS as usize + 1], 2.0 * RADIUS / CELLS as f64);
        let ([x, y], levels) = (CENTRE, (0..CELLS * CELLS).map(level).collect::<Vec<_>>());
        for (i, row) in levels.chunks_exact(CELLS).enumerate() {
            let mut left = x - RADIUS;
            for run in row.chunk_by(i32::eq) {
                let width = run.len() as f64 * size;
                paths[(run[0] + LEVELS) as usize] +=
                    &rectangle([left, y - RADIUS + i as f64 * size], [width, size]);
                left += width;
            }
        }
        let colours = paths.iter().zip(-LEVELS..).filter(|(steps, _)| !steps.is_empty());
        let colours: String = colours.map(|(steps, level)| filled(steps, &shade(level))).collect();
        let mut body = format!(
            "<g shape-rendering=crispEdges style=\"clip-path:circle(50%) fill-box\">{colours}</g>\
             <circle cx={x} cy={y} r={RADIUS} fill=none stroke=\"{INK}\"/>"
        );
        let dots: String = self
            .electrodes
            .iter()
            .map(|electrode| on_page(electrode.place))
            .map(|[x, y]| format!("M{x} {y}h1"))
            .collect();
        body += &stroked(&format!("M{} {}l8 -9l8 9{dots}", x - 8.0, y - RADIUS + 0.5), INK, 1.2);

        let (mut order, mut named): (Vec<usize>, Vec<Point>) =
            ((0..values.len()).collect(), Vec::new());
        order.sort_falling(|&k| values[k].abs());
        for Electrode { name, place, .. } in order.iter().take(NAMED).map(|&k| &self.electrodes[k])
        {
            let [x, y] = on_page(*place);
            if named.iter().all(|other| (other[0] - x).abs() > 24.0 || (other[1] - y).abs() > 12.0)
            {
                body += &text([x, y], "middle", "halo", name);
                named.push([x, y]);
            }
        }
        svg(SIZE, &id.map(|id| format!("<g id={id}>{body}</g>")).unwrap_or(body))
    }
}

/// The map that the page already has under this `id`.
pub(crate) fn copy_of(id: &str) -> String {
    svg(SIZE, &format!("<use href=\"#{id}\"/>"))
}
