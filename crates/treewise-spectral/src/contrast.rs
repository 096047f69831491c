//! The STAT contrast (Bach and Jordan 2003, equation 12), with its exact gradient.

use std::sync::Arc;

use treewise_core::internal::map_items;
use treewise_linalg::internal::{Determinant, Isa, add_scaled, dispatch, larger, ln, map_indices};
use treewise_tca::Contrast;

use crate::Matrix;
use crate::bins::{Bins, FLOOR};
use crate::null::calibrated_penalty;
use crate::window::{LEAST_INCOHERENCE, Window, information_bias};

/// Bands come in whole registers.
const LANES: usize = 8;
const MOST_BANDS: usize = 128;
/// Multiplications that repay a task of their own.
const TASK_WORK: usize = 1 << 20;

/// The spectrum of white data in a few bands. Nothing in it depends on the number of samples.
pub(crate) struct Stationary<'a> {
    pub(crate) bins: &'a Bins,
    sampler: [Matrix; 2],
    pub(crate) ordinates: f64,
    bands: usize,
    isa: Isa,
    /// Row i holds, for each j in turn, entry (i, j) in every band and then entry (j, i).
    table: Matrix,
}

/// What is known of one component.
struct Component {
    row: Vec<f64>,
    /// The row times the table.
    half: Vec<f64>,
    power: Vec<f64>,
    entropy: f64,
}

#[derive(Clone)]
pub(crate) struct State {
    components: Vec<Arc<Component>>,
    determinant: Determinant,
}

impl State {
    pub(crate) fn row(&self, u: usize) -> &[f64] {
        &self.components[u].row
    }
}

/// A number for each band and then one for its transpose, on the stack.
type BandPair = [f64; 2 * MOST_BANDS];

impl<'a> Stationary<'a> {
    pub(crate) fn new(bins: &'a Bins, window: Window) -> Self {
        let size = bins.channels;
        // Two deviations apart, the windows weigh all frequencies about alike.
        let wanted = (0.5 * bins.steps() as f64 / window.0).ceil() as usize;
        let bands = wanted.min(MOST_BANDS).min((1 << 22) / (size * size)).next_multiple_of(LANES);
        let sampler = window.sampler(bins, bands);
        let [direct, mirrored] = sampler.each_ref().map(|side| &bins.sums * side);
        let table = Matrix::from_fn(size, 2 * size * bands, |i, at| {
            let (j, band) = (at / (2 * bands), at % bands);
            let (u, v) = if at % (2 * bands) < bands { (i, j) } else { (j, i) };
            direct[(u * size + v, band)]
                + mirrored[(v * size + u, band)]
                + f64::from(u == v) * FLOOR
        });
        Self { bins, sampler, ordinates: window.ordinates(bins), bands, isa: Isa::best(), table }
    }

    /// The samples with which a move under the KDE contrast would cost as much.
    pub(crate) fn cost(&self) -> usize {
        (2 * self.bands * self.bins.channels).max(500)
    }

    /// uᵀ M v in each band and then vᵀ M u, from `half` of u.
    fn cross(&self, half: &[f64], v: &[f64], out: &mut BandPair) {
        let length = 2 * self.bands;
        dispatch!(self.isa, _simd => for (k, out) in out[..length].as_chunks_mut::<{ 2 * LANES }>().0.iter_mut().enumerate() {
            let mut sums = [0.0; 2 * LANES];
            for (entries, &factor) in half.chunks_exact(length).zip(v) {
                add_scaled(&mut sums, factor, &entries.as_chunks::<{ 2 * LANES }>().0[k]);
            }
            *out = sums;
        });
    }

    /// Adds the gradient in v of the sum of `factors` times [`Self::cross`].
    fn add_gradient(&self, half: &[f64], factors: &BandPair, out: &mut [f64]) {
        let factors = factors[..2 * self.bands].as_chunks::<LANES>().0;
        dispatch!(self.isa, _simd => for (out, entries) in out.iter_mut().zip(half.chunks_exact(2 * self.bands)) {
            let mut sums = [0.0; LANES];
            for (entries, factors) in entries.as_chunks::<LANES>().0.iter().zip(factors) {
                sums = std::array::from_fn(|k| sums[k] + entries[k] * factors[k]);
            }
            *out += sums.iter().sum::<f64>();
        });
    }

    /// Half the mean logarithm of a number for each band.
    fn half_mean_log(&self, values: &[f64]) -> f64 {
        let mut sums = [0.0; LANES];
        dispatch!(self.isa, _simd => for values in values[..self.bands].as_chunks::<LANES>().0 {
            for (sum, &value) in sums.iter_mut().zip(values) {
                *sum += ln(value);
            }
        });
        0.5 * sums.iter().sum::<f64>() / self.bands as f64
    }

    fn components(&self, w: &Matrix, rows: &[usize]) -> Vec<Arc<Component>> {
        let batch = |rows: &[usize]| {
            let (halves, mut both) = (&w.select_rows(rows) * &self.table, [0.0; 2 * MOST_BANDS]);
            let component = |(k, &u): (usize, &usize)| {
                self.cross(halves.row(k), w.row(u), &mut both);
                let power: Vec<f64> =
                    both[..self.bands].iter().map(|&power| larger(power, 1e-100)).collect();
                let (row, half) = (w.row(u).to_vec(), halves.row(k).to_vec());
                Arc::new(Component { row, half, entropy: self.half_mean_log(&power), power })
            };
            rows.iter().enumerate().map(component).collect::<Vec<_>>()
        };
        match TASK_WORK.div_ceil(self.table.as_slice().len()).max(16) {
            grain if rows.len() > grain => map_items(rows.chunks(grain), 1, batch).concat(),
            _ => batch(rows),
        }
    }

    /// The pair term. The cross-spectrum is written to `cross`, and 1 - coherence² to `incoherence`.
    fn information(
        &self,
        [a, b]: [&Component; 2],
        cross: &mut BandPair,
        incoherence: &mut [f64; MOST_BANDS],
    ) -> f64 {
        self.cross(&a.half, &b.row, cross);
        let (p, q) = cross[..2 * self.bands].split_at(self.bands);
        let powers = a.power.iter().zip(&b.power);
        dispatch!(self.isa, _simd => for ((incoherence, (f, g)), (p, q)) in incoherence.iter_mut().zip(powers).zip(p.iter().zip(q)) {
            *incoherence = larger(1.0 - 0.5 * (p * p + q * q) / (f * g), LEAST_INCOHERENCE);
        });
        -self.half_mean_log(incoherence) - information_bias(self.ordinates)
    }

    /// The mean of one component's power over another's.
    pub(crate) fn power_ratio(&self, state: &State, u: usize, v: usize) -> f64 {
        let ratios = state.components[u].power.iter().zip(&state.components[v].power);
        ratios.map(|(f, g)| f / g).sum::<f64>() / self.bands as f64
    }
}

impl Contrast for Stationary<'_> {
    type State = State;

    fn state(&self, w: &Matrix) -> State {
        let components = self.components(w, &(0..w.rows()).collect::<Vec<_>>());
        State { components, determinant: Determinant::new(w) }
    }

    fn update(&self, state: &mut State, w: &Matrix, rows: &[usize]) {
        rows.iter().zip(self.components(w, rows)).for_each(|(&u, new)| state.components[u] = new);
        state.determinant.update(w, rows);
    }

    fn total(&self, state: &State) -> f64 {
        state.components.iter().map(|component| component.entropy).sum::<f64>()
            - state.determinant.log_abs()
    }

    fn pair(&self, state: &State, u: usize, v: usize) -> f64 {
        let pair = [u, v].map(|u| &*state.components[u]);
        self.information(pair, &mut [0.0; 2 * MOST_BANDS], &mut [0.0; MOST_BANDS])
    }

    fn update_with_gradient(
        &self,
        state: &mut State,
        w: &Matrix,
        rows: &[usize],
        edges: &[(usize, usize)],
        gradient: &mut Matrix,
    ) -> f64 {
        self.update(state, w, rows);
        let (bands, share) = (self.bands, 0.5 / self.bands as f64);
        let (mut cross, mut incoherence) = ([0.0; 2 * MOST_BANDS], [0.0; MOST_BANDS]);
        // How many times each moving row's own log power counts, in each band.
        let (mut counts, mut value) = (vec![1.0; rows.len() * bands], self.total(state));
        for &(u, v) in edges {
            let [a, b] = [u, v].map(|u| &*state.components[u]);
            value -= self.information([a, b], &mut cross, &mut incoherence);
            for (k, factor) in cross[..2 * bands].iter_mut().enumerate() {
                let band = if k < bands { k } else { k - bands };
                *factor *= -share / (incoherence[band] * a.power[band] * b.power[band]);
            }
            for (end, other) in [(v, a), (u, b)] {
                if let Some(k) = rows.iter().position(|&row| row == end) {
                    self.add_gradient(&other.half, &cross, gradient.row_mut(k));
                    let of_row = counts[k * bands..][..bands].iter_mut().zip(&incoherence);
                    of_row.for_each(|(count, incoherence)| *count += 1.0 / incoherence - 1.0);
                }
                cross[..2 * bands].rotate_left(bands);
            }
        }
        for (k, component) in rows.iter().map(|&u| &state.components[u]).enumerate() {
            for (band, (count, power)) in
                counts[k * bands..].iter().zip(&component.power).enumerate()
            {
                cross[band] = share * count / power;
            }
            cross.copy_within(..bands, bands);
            self.add_gradient(&component.half, &cross, gradient.row_mut(k));
        }
        state.determinant.add_gradient(w, rows, -1.0, gradient);
        value
    }

    fn edge_penalty(&self, state: &State, seed: u64) -> f64 {
        let rows = map_indices(self.bins.channels, 1, |u| {
            let weights = state.row(u);
            let products = Matrix::from_fn(1, weights.len().pow(2), |_, at| {
                weights[at / weights.len()] * weights[at % weights.len()]
            });
            (&products * &self.bins.sums).into_vec()
        });
        calibrated_penalty(self.bins, &self.sampler, self.ordinates, &rows, seed)
    }

    fn curvature(&self, state: &State, u: usize, v: usize) -> f64 {
        self.power_ratio(state, u, v) + self.power_ratio(state, v, u) - 2.0
    }
}

#[cfg(test)]
mod tests {
    use treewise_synthetic::ClusterProblem;

    use super::*;

    #[test]
    fn the_gradient_matches_finite_differences() {
        let problem = ClusterProblem::stationary(&[3, 2], 700, 0);
        let bins =
            Bins::new(5, std::slice::from_ref(&(0..700)), 256, |t, j| problem.data()[(t, j)]);
        let contrast = Stationary::new(&bins, Window(9.0));
        let w = Matrix::from_fn(5, 5, |i, j| {
            ((i * i + 3 * j * i + j) as f64).sin() + f64::from(i == j)
        });
        let (rows, edges, mut gradient) = ([3, 1], [(0, 1), (1, 3), (3, 4)], Matrix::zeros(2, 5));
        let value = |w: &Matrix| {
            let state = contrast.state(w);
            contrast.total(&state)
                - edges.iter().map(|&(u, v)| contrast.pair(&state, u, v)).sum::<f64>()
        };
        let found = contrast.update_with_gradient(
            &mut contrast.state(&w),
            &w,
            &rows,
            &edges,
            &mut gradient,
        );
        assert!((found - value(&w)).abs() < 1e-12);
        for (k, j) in (0..2).flat_map(|k| (0..5).map(move |j| (k, j))) {
            let [above, below] = [1e-5, -1e-5].map(|step| {
                let mut moved = w.clone();
                moved[(rows[k], j)] += step;
                value(&moved)
            });
            assert!((gradient[(k, j)] - (above - below) / 2e-5).abs() < 1e-6);
        }
    }
}
