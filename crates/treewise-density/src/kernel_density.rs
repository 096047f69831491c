//! A kernel density estimate on a grid, by linear binning and convolution (Silverman 1986).

use treewise_linalg::internal::{FourierPlanner, add_scaled};

use crate::error::check_setting;
use crate::standardised::mean_and_deviation;
use crate::{DensityError, Matrix, Samples};

/// The kernel is cut, and the grid ends, this many bandwidths out.
const REACH: f64 = 5.0;
/// Cells to a bandwidth, at the least. Coarser binning would show in the density.
const CELLS_PER_BANDWIDTH: f64 = 4.0;
/// From this many taps on, the FFT is quicker than a direct sum.
const FFT_TAPS: usize = 64;

/// Settings for a Gaussian kernel density estimate of one or two variables.
///
/// ```
/// use treewise_density::{KernelDensity, Matrix};
///
/// let x = Matrix::from_fn(1000, 1, |i, _| i as f64 / 250.0);
/// let density = KernelDensity::default().fit(x.samples())?;
/// let at = Matrix::from_vec(vec![2.0, 40.0], 2, 1)?;
/// let values = density.evaluate(at.samples())?;
/// assert!((values[0] - 0.25).abs() < 1e-3 && values[1] == 0.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KernelDensity {
    bandwidth: Option<f64>,
    cells: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Axis {
    start: f64,
    spacing: f64,
    cells: usize,
    bandwidth: f64,
}

impl Axis {
    /// The second axis of a density of one variable.
    const FLAT: Self = Self { start: 0.0, spacing: 1.0, cells: 1, bandwidth: 0.0 };

    /// The cells on either side of `value` with their shares of it, if it is on the grid.
    fn shares(&self, value: f64) -> Option<[(usize, f64); 2]> {
        let (position, last) = ((value - self.start) / self.spacing, self.cells - 1);
        let (cell, beyond) = (position as usize, position.fract());
        (0.0..=last as f64)
            .contains(&position)
            .then_some([(cell, 1.0 - beyond), ((cell + 1).min(last), beyond)])
    }

    /// Half of the kernel, in density per sample, with the variance of binning taken out.
    fn taps(&self) -> Vec<f64> {
        let width = ((self.bandwidth / self.spacing).powi(2) - 1.0 / 6.0).sqrt();
        let taps: Vec<f64> = (0..=(REACH * width) as usize)
            .map(|k| (-0.5 * (k as f64 / width).powi(2)).exp())
            .collect();
        let mass = (2.0 * taps.iter().sum::<f64>() - 1.0) * self.spacing;
        taps.iter().map(|tap| tap / mass).collect()
    }
}

impl KernelDensity {
    /// Sets the bandwidth, in standard deviations of each column. The default is Scott's rule,
    /// N^(-1/(d + 4)) for N samples of d columns.
    #[must_use]
    pub fn bandwidth(self, bandwidth: f64) -> Self {
        Self { bandwidth: Some(bandwidth), ..self }
    }

    /// Sets the number of cells along each axis. There must be four to a bandwidth, and at most
    /// 2²² in all. The default is 1,024 for one column and 256 for two, or more if they are needed.
    #[must_use]
    pub fn cells(self, cells: usize) -> Self {
        Self { cells: Some(cells), ..self }
    }

    /// Estimates the density of the one or two columns of `x`.
    pub fn fit(&self, x: Samples<'_>) -> Result<DensityGrid, DensityError> {
        x.check_finite()?;
        if x.columns() > 2 {
            return Err(DensityError::Columns { columns: x.columns(), takes: "one or two" });
        }
        let axes = [self.axis(x, 0)?, if x.columns() == 2 { self.axis(x, 1)? } else { Axis::FLAT }];
        let mut grid = DensityGrid { axes, values: Matrix::zeros(axes[0].cells, axes[1].cells) };
        for i in 0..x.rows() {
            for (cell, share) in corners(axes, x, i) {
                grid.values[cell] += share / x.rows() as f64;
            }
        }
        for axis in axes.iter().rev() {
            if axis.cells > 1 {
                convolve_rows(&mut grid.values, &axis.taps());
            }
            grid.values = grid.values.transpose();
        }
        Ok(grid)
    }

    fn axis(&self, x: Samples<'_>, column: usize) -> Result<Axis, DensityError> {
        let (usual, most) = if x.columns() == 1 { (1024.0, 4_194_304.0) } else { (256.0, 2048.0) };
        let (_, deviation) = mean_and_deviation(x, column)?;
        let widen = |(low, high): (f64, f64), value| (low.min(value), high.max(value));
        let (low, high) = x.column(column).fold((f64::INFINITY, f64::NEG_INFINITY), widen);
        let narrowest =
            (high - low) / deviation / ((most - 2.0) / CELLS_PER_BANDWIDTH - 2.0 * REACH);
        let scott = (x.rows() as f64).powf(-1.0 / (x.columns() + 4) as f64).max(narrowest);
        let bandwidth = deviation
            * check_setting("bandwidth", self.bandwidth.unwrap_or(scott), narrowest..=100.0)?;
        let span = high - low + 2.0 * REACH * bandwidth;
        let least = (CELLS_PER_BANDWIDTH * span / bandwidth).ceil() + 1.0;
        let cells = self.cells.map_or(least.max(usual), |cells| cells as f64);
        let cells = check_setting("number of cells", cells, least..=most)?;
        Ok(Axis {
            start: low - REACH * bandwidth,
            spacing: span / (cells - 1.0),
            cells: cells as usize,
            bandwidth,
        })
    }
}

/// The cells around row `i` of `x` with their shares of it, or none if it is off the grid.
fn corners(
    axes: [Axis; 2],
    x: Samples<'_>,
    i: usize,
) -> impl Iterator<Item = ((usize, usize), f64)> {
    let shares = |j: usize| axes[j].shares(if j < x.columns() { x.get(i, j) } else { 0.0 });
    let both = shares(0).zip(shares(1)).into_iter();
    both.flat_map(|(down, across)| {
        down.into_iter().flat_map(move |(u, a)| across.map(|(v, b)| ((u, v), a * b)))
    })
}

/// Convolves each row with the symmetric kernel whose right half is `taps`.
fn convolve_rows(values: &mut Matrix, taps: &[f64]) {
    let cells = values.columns();
    let rows = values.as_mut_slice().chunks_exact_mut(cells);
    if 2 * taps.len() < FFT_TAPS {
        let mut copy = vec![0.0; cells];
        for row in rows {
            copy.copy_from_slice(row);
            row.iter_mut().for_each(|value| *value *= taps[0]);
            for (k, &tap) in taps.iter().enumerate().skip(1) {
                add_scaled(&mut row[k..], tap, &copy[..cells - k]);
                add_scaled(&mut row[..cells - k], tap, &copy[k..]);
            }
        }
        return;
    }
    // The grid's empty margins are as wide as the kernel, so nothing wraps around.
    const SIZES: &str = "the buffers are the plan's own";
    let (length, mut planner) = (cells.next_power_of_two(), FourierPlanner::default());
    let (forward, backward) = (planner.forward(length), planner.inverse(length));
    let (mut kernel, mut spectrum) = (forward.make_output_vec(), forward.make_output_vec());
    let tap = |k: usize| taps.get(k.min(length - k)).map_or(0.0, |tap| tap / length as f64);
    let mut line: Vec<f64> = (0..length).map(tap).collect();
    forward.process(&mut line, &mut kernel).expect(SIZES);
    for row in rows {
        line[..cells].copy_from_slice(row);
        line[cells..].fill(0.0);
        forward.process(&mut line, &mut spectrum).expect(SIZES);
        spectrum.iter_mut().zip(&kernel).for_each(|(bin, gain)| *bin *= gain.re);
        backward.process(&mut spectrum, &mut line).expect(SIZES);
        row.iter_mut().zip(&line).for_each(|(value, smooth)| *value = smooth.max(0.0));
    }
}

/// A density of one or two variables, on a regular grid that covers the data.
#[derive(Clone, Debug, PartialEq)]
pub struct DensityGrid {
    axes: [Axis; 2],
    values: Matrix,
}

impl DensityGrid {
    fn variables(&self) -> &[Axis] {
        &self.axes[..if self.axes[1].cells > 1 { 2 } else { 1 }]
    }

    /// The grid's points along each variable.
    pub fn points(&self) -> Vec<Vec<f64>> {
        let points =
            |axis: &Axis| (0..axis.cells).map(|k| axis.start + k as f64 * axis.spacing).collect();
        self.variables().iter().map(points).collect()
    }

    /// The bandwidth of each variable, in its own units.
    pub fn bandwidths(&self) -> Vec<f64> {
        self.variables().iter().map(|axis| axis.bandwidth).collect()
    }

    /// The density, with a row for each point of the first variable and a column for each of the
    /// second, if there is one.
    pub fn values(&self) -> &Matrix {
        &self.values
    }

    /// The density at each row of `x`, interpolated. The density is 0 off the grid.
    pub fn evaluate(&self, x: Samples<'_>) -> Result<Vec<f64>, DensityError> {
        x.check_width(self.variables().len())?;
        x.check_finite()?;
        let at = |i| {
            corners(self.axes, x, i).fold(0.0, |sum, (cell, share)| sum + share * self.values[cell])
        };
        Ok((0..x.rows()).map(at).collect())
    }
}
