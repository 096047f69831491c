//! Values that are far commoner than their neighbours, as round prices and ages are.
//!
//! The experts describe a smooth number. Each heap takes a stretch of that number as wide as its rows
//! need, and its neighbours make room. So a heap draws its rows from near by, whatever the parents.

const BINS: usize = 2048;
/// The least share of the rows that a heap has. Rarer repeats are not worth a peak of their own.
const HEAP_SHARE: f64 = 0.003;
/// The rows that the stretch between two heaps gets, beyond its own.
const SPARE_ROWS: f64 = 0.3;

/// One point of a grid: the ends of its cell, in standard units, and its rows.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub(super) ends: [f64; 2],
    pub(super) rows: f64,
}

/// A rising, piecewise linear map. Beyond its knots its slope is 1.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(transparent))]
pub(crate) struct Stretch(Vec<[f64; 2]>);

impl Stretch {
    fn through(&self, x: f64, from: usize) -> f64 {
        let (knots, to) = (&self.0, 1 - from);
        let next = knots.partition_point(|knot| knot[from] <= x);
        match (next.checked_sub(1).map(|last| knots[last]), knots.get(next).copied()) {
            (Some(a), Some(b)) => a[to] + (x - a[from]) / (b[from] - a[from]) * (b[to] - a[to]),
            (Some(end), None) | (None, Some(end)) => x + end[to] - end[from],
            (None, None) => x,
        }
    }

    pub(super) fn apply(&self, x: f64) -> f64 {
        self.through(x, 0)
    }

    pub(super) fn invert(&self, y: f64) -> f64 {
        self.through(y, 1)
    }

    pub(super) fn knots(&self) -> usize {
        self.0.len()
    }

    #[cfg(feature = "serde")]
    pub(super) fn is_sound(&self) -> bool {
        self.0.windows(2).all(|pair| pair[0][0] < pair[1][0] && pair[0][1] < pair[1][1])
    }

    /// The rows up to each value, once the `cells` are blurred by about this `bandwidth`.
    fn smooth_count(cells: &[Cell], bandwidth: f64) -> Self {
        let (low, high) = (cells[0].ends[0], cells[cells.len() - 1].ends[1]);
        let (first, width) = (low - 4.0 * bandwidth, (high - low + 8.0 * bandwidth) / BINS as f64);
        let mut bins = vec![1e-6; BINS];
        for cell in cells {
            let middle = cell.ends[0].midpoint(cell.ends[1]);
            bins[(((middle - first) / width) as usize).min(BINS - 1)] += cell.rows;
        }
        // Three means over a window are nearly one Gaussian blur.
        let reach = ((bandwidth / width) as usize).max(1);
        for _ in 0..3 {
            let window = |at: usize| &bins[at.saturating_sub(reach)..BINS.min(at + reach + 1)];
            bins = (0..BINS)
                .map(|at| window(at).iter().sum::<f64>() / (2 * reach + 1) as f64)
                .collect();
        }
        let mut total = 0.0;
        let knot = |(at, rows): (usize, f64)| {
            total += rows;
            [first + (at + 1) as f64 * width, total]
        };
        Self(bins.into_iter().enumerate().map(knot).collect())
    }

    /// The map that smooths away the heaps among some rising `cells`, by moving rows about a
    /// `bandwidth`. With it come the number of heaps, and the nats that describe them.
    pub(super) fn of_heaps(cells: &[Cell], bandwidth: f64) -> (Self, usize, f64) {
        let mut widths = Vec::from_iter(cells.iter().map(|cell| cell.ends[1] - cell.ends[0]));
        let bandwidth =
            bandwidth.max(1.5 * *widths.select_nth_unstable_by(cells.len() / 2, f64::total_cmp).1);
        let smooth = Self::smooth_count(cells, bandwidth);
        let cost = (cells.len() as f64).ln().max(3.0);
        let fewest = (HEAP_SHARE * smooth.0[BINS - 1][1]).max(3.0);
        let gain = |cell: &Cell| {
            let expected = (smooth.apply(cell.ends[1]) - smooth.apply(cell.ends[0])).max(1e-9);
            let is_heap = cell.rows >= fewest
                && cell.rows > expected
                && cell.ends[1] - cell.ends[0] < bandwidth;
            if is_heap {
                (cell.rows - 1.0) * (cell.rows / expected).ln() - cell.rows + expected
            } else {
                0.0
            }
        };

        let (mut knots, mut below, mut heaps) = (Vec::<[f64; 2]>::new(), 0.0, 0);
        for cell in cells {
            if gain(cell) > cost {
                if knots.last().is_none_or(|last| {
                    cell.ends[0] - last[0] > 0.01 * (cell.ends[1] - cell.ends[0])
                }) {
                    below += SPARE_ROWS;
                    knots.push([cell.ends[0], below]);
                }
                knots.push([cell.ends[1], below + cell.rows]);
                heaps += 1;
            }
            below += cell.rows;
        }
        let share = smooth.0[BINS - 1][1] / (below + SPARE_ROWS);
        knots.iter_mut().for_each(|knot| knot[1] = smooth.invert(knot[1] * share));
        knots.dedup_by(|knot, last| !(knot[0] > last[0] && knot[1] > last[1]));
        (Self(knots), heaps, heaps as f64 * cost)
    }
}
