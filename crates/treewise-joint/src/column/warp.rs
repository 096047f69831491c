//! A smooth change of a column's scale, under which its ties to the others are nearly linear.

use treewise_core::internal::SortByNumber;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, add_scaled, dot, map_indices};

/// The other columns that a warp is judged against.
const REGRESSORS: usize = 10;
const SWEEPS: usize = 2;
/// The nats that a curve must gain over a straight line.
const CURVE_COST: f64 = 4.0;
/// No standard value passes this.
const FARTHEST: f64 = 1e9;

/// The sum of asinh((x - centre) / width) over up to two centres, standardised.
///
/// Far from a centre that is a logarithm, and between two a logit, but it is defined for every x.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Warp {
    centres: Vec<f64>,
    width: f64,
    mean: f64,
    deviation: f64,
}

impl Warp {
    /// The warp about some `centres` that standardises `values`.
    fn new(centres: Vec<f64>, width: f64, values: &[f64]) -> Self {
        let (plain, count) =
            (Self { centres, width, mean: 0.0, deviation: 1.0 }, values.len() as f64);
        let warped = Vec::from_iter(values.iter().map(|&x| plain.curve(x)));
        let mean = warped.iter().map(|y| y / count).sum::<f64>();
        let spread = warped.iter().fold(0.0, |sum: f64, y| sum.hypot(y - mean)) / count.sqrt();
        Self { mean, deviation: if spread > 0.0 { spread } else { 1.0 }, ..plain }
    }

    /// The straight line that standardises `values`.
    pub(crate) fn straight(values: &[f64]) -> Self {
        Self::new(Vec::new(), 1.0, values)
    }

    fn curve(&self, x: f64) -> f64 {
        let terms = self
            .centres
            .iter()
            .map(|centre| ((x - centre) / self.width).clamp(-1e300, 1e300).asinh());
        terms.reduce(|a, b| a + b).unwrap_or(x)
    }

    pub(crate) fn apply(&self, x: f64) -> f64 {
        ((self.curve(x) - self.mean) / self.deviation).clamp(-FARTHEST, FARTHEST)
    }

    pub(crate) fn slope(&self, x: f64) -> f64 {
        let terms = self.centres.iter().map(|centre| 1.0 / (x - centre).hypot(self.width));
        (terms.reduce(|a, b| a + b).unwrap_or(1.0) / self.deviation).max(f64::MIN_POSITIVE)
    }

    pub(crate) fn invert(&self, standard: f64) -> f64 {
        let y = standard * self.deviation + self.mean;
        match self.centres[..] {
            [] => y,
            [centre] => centre + self.width * y.sinh(),
            [low, high, ..] => {
                let first =
                    0.5 * y + ((high - low) / (2.0 * self.width * (0.5 * y).cosh())).asinh();
                low + self.width * first.sinh()
            }
        }
    }

    #[cfg(feature = "serde")]
    pub(super) fn is_sound(&self) -> bool {
        self.centres.len() <= 2 && self.width > 0.0 && self.deviation > 0.0
    }

    /// The warps that are tried on some `values`, the straight one first.
    fn candidates(values: &[f64]) -> Vec<Self> {
        let mut sorted = values.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let at = |share: f64| sorted[((sorted.len() - 1) as f64 * share) as usize];
        let (low, high, spread) = (at(0.0), at(1.0), at(0.84) - at(0.16));
        let mut shapes = vec![(Vec::new(), 1.0)];
        if spread > 0.0 && values.len() >= 20 {
            for (end, near, inner) in [(low, at(0.01), at(0.3)), (high, at(0.99), at(0.7))] {
                // The width keeps a stray value at the end from lying far off.
                let beyond = |share: f64| near - share * (inner - near);
                let is_apart = inner != near;
                let logarithms = [0.1, 0.3, 1.0, 3.0, 10.0]
                    .map(|share| (vec![beyond(share)], 0.5 * share * (inner - near).abs()));
                shapes.extend(logarithms.into_iter().filter(|_| is_apart));
                let edges = [0.003, 0.03].map(|share| (vec![end], share * (inner - near).abs()));
                shapes.extend(edges.into_iter().filter(|_| is_apart));
            }
            shapes.extend((low >= 0.0 && at(0.01) > 0.0).then(|| (vec![0.0], 0.2 * at(0.01))));
            shapes.extend([0.3, 1.0].map(|share| (vec![at(0.5)], share * spread)));
            shapes.extend([0.001, 0.01, 0.05].map(|share| (vec![low, high], share * (high - low))));
        }
        shapes.into_iter().map(|(centres, width)| Self::new(centres, width, values)).collect()
    }
}

/// A column under one warp, with 0 for each gap.
struct Warped {
    warp: Warp,
    standard: Vec<f64>,
    log_jacobian: f64,
}

/// The best of a column's `options` given some `regressors`, and its residuals' mean size. The residuals
/// count as Laplace's, so that a few wild rows do not choose.
fn best_given(values: &[f64], options: &[Warped], regressors: &[&[f64]]) -> (usize, f64) {
    let known = Vec::from_iter((0..values.len()).filter(|&i| !values[i].is_nan()));
    let pick = |column: &[f64]| Vec::from_iter(known.iter().map(|&i| column[i]));
    let mut inputs =
        Vec::from_iter(regressors.iter().take(known.len() / 10).map(|column| pick(column)));
    inputs.push(vec![1.0; known.len()]);
    let product = |j: usize, k: usize| dot(&inputs[j], &inputs[k]) + 1e-3 * f64::from(j == k);
    let root = Semidefinite::new(Matrix::from_fn(inputs.len(), inputs.len(), product));
    let judged = options.iter().enumerate().map(|(k, option)| {
        let mut residuals = pick(&option.standard);
        let mut slopes = Vec::from_iter(inputs.iter().map(|input| dot(input, &residuals)));
        root.solve(&mut slopes);
        inputs
            .iter()
            .zip(slopes)
            .for_each(|(input, slope)| add_scaled(&mut residuals, -slope, input));
        let size = (residuals.iter().map(|r| r.abs()).sum::<f64>() / known.len() as f64).max(1e-4);
        let cost = if k == 0 { 0.0 } else { CURVE_COST };
        (k, size, option.log_jacobian - known.len() as f64 * size.ln() - cost)
    });
    judged.max_by(|a, b| a.2.total_cmp(&b.2)).map_or((0, 1.0), |(k, size, _)| (k, size))
}

/// A warp for each of the `columns`, and the size of its residuals given the others. A gap is NaN, and
/// each column has some value.
///
/// Each warp is first the best for its column alone, and then for its regression on the others.
pub(crate) fn choose(columns: &[Vec<f64>]) -> Vec<(Warp, f64)> {
    let options = map_indices(columns.len(), 1, |j| {
        let known = Vec::from_iter(columns[j].iter().copied().filter(|x| !x.is_nan()));
        let warped = |warp: Warp| Warped {
            standard: columns[j]
                .iter()
                .map(|&x| if x.is_nan() { 0.0 } else { warp.apply(x) })
                .collect(),
            log_jacobian: known.iter().map(|&x| warp.slope(x).ln()).sum(),
            warp,
        };
        Vec::from_iter(Warp::candidates(&known).into_iter().map(warped))
    });
    let mut chosen = map_indices(columns.len(), 1, |j| best_given(&columns[j], &options[j], &[]));
    for j in (0..SWEEPS).flat_map(|_| 0..columns.len()) {
        let standard = |k: usize| &options[k][chosen[k].0].standard[..];
        let others = (0..columns.len()).filter(|&k| k != j);
        let mut others =
            Vec::from_iter(others.map(|k| (dot(standard(j), standard(k)).abs(), standard(k))));
        others.sort_falling(|entry| entry.0);
        let regressors =
            Vec::from_iter(others.into_iter().take(REGRESSORS).map(|(_, column)| column));
        chosen[j] = best_given(&columns[j], &options[j], &regressors);
    }
    options
        .into_iter()
        .zip(chosen)
        .map(|(mut all, (k, size))| (all.swap_remove(k).warp, size))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_warp_has_its_inverse_and_its_slope() {
        let values = Vec::from_iter((0..200).map(|i| f64::from(i * i).sin().exp()));
        for (warp, x) in Warp::candidates(&values)
            .iter()
            .flat_map(|warp| [-3.0, 0.4, 1.0, 9.0].map(|x| (warp, x)))
        {
            assert!((warp.invert(warp.apply(x)) - x).abs() < 1e-7, "{warp:?} {x}");
            let slope = (warp.apply(x + 1e-6) - warp.apply(x - 1e-6)) / 2e-6;
            assert!((slope / warp.slope(x) - 1.0).abs() < 1e-4, "{warp:?} {x}");
        }
    }
}
