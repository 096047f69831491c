//! The Gaussian window that smooths the bins, and the choice of its width.

use treewise_core::internal::map_items_with;
use treewise_graph::internal::greedy_forest;
use treewise_linalg::internal::{Isa, add_scaled, dispatch, dot, larger, ln, map_indices, pairs};

use crate::bins::{Bins, TAPER_VARIANCE};
use crate::error::require;
use crate::{EdgePrior, Matrix, SpectralError};

/// The widest window, in cycles a sample. So wide a window is nearly flat.
const WIDEST: f64 = 0.25;
/// The narrowest window, in bins, which leaves the bins nearly as they are.
const NARROWEST: f64 = 0.5;
/// The window ends this many deviations out.
const REACH: f64 = 4.0;
/// A squared coherence is held this far under 1.
pub(crate) const LEAST_INCOHERENCE: f64 = 1e-12;

pub(crate) fn check_width(width: Option<f64>) -> Result<(), SpectralError> {
    require(
        width.is_none_or(|width| width > 0.0 && width <= WIDEST),
        "the window's width must be above 0 and at most 0.25 cycles a sample",
    )
}

/// A standard deviation, in bins.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window(pub(crate) f64);

/// The bin at `place` on the circle, and whether it is a mirror image there.
fn folded(place: isize, steps: usize) -> (usize, bool) {
    let place = place.rem_euclid(2 * steps as isize) as usize;
    if place <= steps { (place, false) } else { (2 * steps - place, true) }
}

impl Window {
    /// The window of this `width` in cycles a sample, or else the one that suits `bins` best.
    pub(crate) fn new(bins: &Bins, width: Option<f64>, floor: f64) -> Result<Self, SpectralError> {
        let (cycle, least) = (2.0 * bins.steps() as f64, Self::least(bins));
        match width {
            Some(width) if width * cycle < 0.99 * least => {
                Err(SpectralError::Narrow { least: least / cycle })
            }
            Some(width) => Ok(Self(width * cycle)),
            None => Ok(Self::choose(bins, least, floor)),
        }
    }

    /// With fewer frequencies in a window than channels, some mixture of them would have no power.
    fn least(bins: &Bins) -> f64 {
        let wanted = (2 * bins.channels).max(6) as f64;
        (wanted / Self(1.0).dense_ordinates(bins))
            .clamp(NARROWEST, 2.0 * WIDEST * bins.steps() as f64)
    }

    pub(crate) fn halved(self, bins: &Bins) -> Self {
        Self((0.5 * self.0).max(Self::least(bins)))
    }

    /// The best by cross-validation, from `least` up until wider ones keep doing worse.
    fn choose(bins: &Bins, least: f64, floor: f64) -> Self {
        const PATIENCE: usize = 3;
        let widest = WIDEST * 2.0 * bins.steps() as f64;
        let (mut best, mut failures) = ((f64::MAX, least), 0);
        for deviation in (0..).map(|k| least * 1.35f64.powi(k)).take_while(|&d| d <= widest) {
            let loss = Self(deviation).held_out_loss(bins, floor);
            (best, failures) =
                if loss < best.0 { ((loss, deviation), 0) } else { (best, failures + 1) };
            if failures == PATIENCE {
                break;
            }
        }
        Self(best.1)
    }

    /// The standard deviation in cycles a sample.
    pub(crate) fn width(self, bins: &Bins) -> f64 {
        0.5 * self.0 / bins.steps() as f64
    }

    fn reach(self) -> usize {
        (REACH * self.0).ceil() as usize
    }

    fn weight(self, distance: f64) -> f64 {
        (-0.5 * (distance / self.0).powi(2)).exp()
    }

    fn weights(self) -> Vec<f64> {
        (0..=2 * self.reach()).map(|k| self.weight(k as f64 - self.reach() as f64)).collect()
    }

    /// [`Self::ordinates`] of a window that spans many bins.
    fn dense_ordinates(self, bins: &Bins) -> f64 {
        let density = bins.counts.iter().sum::<f64>() / bins.counts.len() as f64;
        2.0 * std::f64::consts::PI.sqrt() * self.0 * density / TAPER_VARIANCE
    }

    /// The number of independent frequencies that one smoothed value is worth.
    pub(crate) fn ordinates(self, bins: &Bins) -> f64 {
        let weights = self.weights();
        let spanned = weights.iter().sum::<f64>().powi(2) / dot(&weights, &weights);
        self.dense_ordinates(bins) * spanned / (2.0 * std::f64::consts::PI.sqrt() * self.0)
    }

    /// The smoothed matrix at every bin, laid out as the bins are.
    pub(crate) fn smooth(self, bins: &Bins) -> Matrix {
        self.convolve(bins, &self.weights())
    }

    fn convolve(self, bins: &Bins, weights: &[f64]) -> Matrix {
        let (size, steps, reach) = (bins.channels, bins.steps(), self.reach() as isize);
        let places: Vec<_> =
            (-reach..=steps as isize + reach).map(|place| folded(place, steps)).collect();
        let convolve = |sides: [&[f64]; 2], circle: &mut Vec<f64>, out: &mut [f64]| {
            circle.clear();
            circle.extend(
                places.iter().map(|&(bin, is_mirrored)| sides[usize::from(is_mirrored)][bin]),
            );
            dispatch!(Isa::best(), _simd => for (first, &weight) in weights.iter().enumerate() {
                add_scaled(out, weight, &circle[first..=first + steps]);
            });
        };
        let (mut totals, mut all) =
            (vec![f64::MIN_POSITIVE; steps + 1], Matrix::zeros(size * size, steps + 1));
        convolve([&bins.counts; 2], &mut Vec::new(), &mut totals);
        let entries = all.as_mut_slice().chunks_mut(steps + 1).enumerate();
        map_items_with(entries, 1, Vec::new, |circle, (entry, out)| {
            let (u, v) = (entry / size, entry % size);
            convolve([bins.entry(u, v), bins.entry(v, u)], circle, out);
            out.iter_mut().zip(&totals).for_each(|(out, total)| *out /= total);
        });
        all
    }

    /// Whittle's loss of each bin under the smoothing of the others, for the best forest of the
    /// channels. The channels' own spectra would not do: two flat ones can hide a long delay.
    fn held_out_loss(self, bins: &Bins, floor: f64) -> f64 {
        let mut weights = self.weights();
        weights[self.reach()] = 0.0;
        let (smooth, size, counts) =
            (self.convolve(bins, &weights), bins.channels, &bins.counts[..]);
        let both = |u: usize, v: usize| {
            (&smooth.row(u * size + v)[..counts.len()], &bins.entry(u, v)[..counts.len()])
        };
        let alone = map_indices(size, 8, |u| {
            let (f, sum) = both(u, u);
            let term = |b: usize| {
                counts[b] * (f[b] + floor).ln() + (sum[b] + floor * counts[b]) / (f[b] + floor)
            };
            (0..counts.len()).map(term).sum::<f64>()
        });
        let gain = |terms: &mut Vec<f64>, (u, v): (usize, usize)| {
            let [(f, a), (g, b), (p, c), (q, d)] = [both(u, u), both(v, v), both(u, v), both(v, u)];
            dispatch!(Isa::best(), _simd => for (k, term) in terms[..counts.len()].iter_mut().enumerate() {
                let (f, g, noise) = (f[k] + floor, g[k] + floor, floor * counts[k]);
                let det = larger(f * g - 0.5 * (p[k] * p[k] + q[k] * q[k]), LEAST_INCOHERENCE * f * g);
                *term = counts[k] * ln(det) + (g * (a[k] + noise) + f * (b[k] + noise) - p[k] * c[k] - q[k] * d[k]) / det;
            });
            (u, v, alone[u] + alone[v] - terms.iter().sum::<f64>())
        };
        let all: Vec<_> = pairs(size).collect();
        let gains = map_items_with(all.iter().copied(), 1, || vec![0.0; counts.len()], gain);
        let forest =
            greedy_forest(size, gains.iter().copied(), &EdgePrior::constant(0.0), usize::MAX);
        let of_edge = |edge| all.binary_search(edge).map_or(0.0, |at| gains[at].2);
        alone.iter().sum::<f64>() - forest.edges().iter().map(of_edge).sum::<f64>()
    }

    /// What takes bins to the smoothed matrix in the middle of each of `bands` equal bands: the
    /// weights of an entry's own bins and those of its transpose's, each with a row a bin.
    pub(crate) fn sampler(self, bins: &Bins, bands: usize) -> [Matrix; 2] {
        let (steps, mut sides) =
            (bins.steps(), [(); 2].map(|()| Matrix::zeros(bins.counts.len(), bands)));
        for band in 0..bands {
            let middle = (band as f64 + 0.5) * steps as f64 / bands as f64;
            let (nearest, reach) = (middle.round() as isize, self.reach() as isize);
            let near = (nearest - reach..=nearest + reach)
                .map(|place| (folded(place, steps), self.weight(place as f64 - middle)));
            let total: f64 = near.clone().map(|((bin, _), weight)| weight * bins.counts[bin]).sum();
            for ((bin, is_mirrored), weight) in near {
                sides[usize::from(is_mirrored)][(bin, band)] += weight / total;
            }
        }
        sides
    }
}

/// What smoothing over so many `ordinates` takes off the entropy rate of `size` series, on average:
/// half the mean log-determinant of a complex Wishart matrix, with ψ(x) ≈ ln(x - ½).
pub(crate) fn entropy_bias(size: usize, ordinates: f64) -> f64 {
    -0.5 * (0..size).map(|k| ((ordinates - k as f64 - 0.5).max(0.5) / ordinates).ln()).sum::<f64>()
}

/// What smoothing over so many `ordinates` adds to the mutual information of two series.
pub(crate) fn information_bias(ordinates: f64) -> f64 {
    entropy_bias(2, ordinates) - 2.0 * entropy_bias(1, ordinates)
}
