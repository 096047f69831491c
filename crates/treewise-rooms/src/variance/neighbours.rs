//! A scale for every short run of adjacent bins.
//!
//! The cost is the mean over the runs of the logarithm of their mean power. A bin's weight is the
//! derivative of that cost: the mean reciprocal power of the runs that hold it. The logarithm is
//! concave, so an update of W under these weights never raises the objective.

use treewise_linalg::internal::{Isa, Lanes, Simd};

use super::{VarianceModel, mean_cost};
use crate::powers::Powers;
use crate::simd::{mean_ln, vectorised};

/// Bins on either side of the middle of a run.
const REACH: usize = 5;

pub(crate) struct Neighbours;

/// Replaces each value by the mean of the run around it, with the row mirrored at its ends.
#[inline(always)]
fn smooth<S: Simd>(simd: S, row: &mut [f32], padded: &mut [f32]) {
    let width = row.len();
    padded[REACH..][..width].copy_from_slice(row);
    for k in 0..REACH {
        (padded[REACH - 1 - k], padded[REACH + width + k]) = (row[k], row[width - 1 - k]);
    }
    for at in (0..width).step_by(S::F32_LANES) {
        let run = &padded[at..][..2 * REACH + S::F32_LANES];
        let mut sum = Lanes::load(simd, run, 0);
        for k in 1..=2 * REACH {
            sum += Lanes::load(simd, run, k);
        }
        (sum * (1.0 / (2 * REACH + 1) as f32)).store(row, at);
    }
}

impl VarianceModel for Neighbours {
    fn weigh(&mut self, isa: Isa, powers: &mut Powers) -> f64 {
        let length = powers.width + 2 * REACH;
        let buffer = || vec![0.0; length];
        mean_cost(&powers.map_rows(buffer, |padded, _, row| {
            vectorised!(isa, simd => {
                smooth(simd, row, padded);
                let cost = mean_ln(simd, row);
                for value in row.iter_mut() {
                    *value = value.recip();
                }
                smooth(simd, row, padded);
                cost
            })
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_the_derivatives_of_the_cost() {
        let mut powers = Powers::zeros(1, 1, 32);
        powers.values = (0..32).map(|bin| 1.2 + (bin as f32 * 1.7).sin()).collect();
        for isa in Isa::supported() {
            let mut weights = powers.clone();
            Neighbours.weigh(isa, &mut weights);
            for bin in 0..32 {
                let [up, down] = [0.05, -0.05].map(|step| {
                    let mut moved = powers.clone();
                    moved.values[bin] += step;
                    32.0 * Neighbours.weigh(isa, &mut moved)
                });
                let slope = (up - down) / 0.1;
                assert!((slope - f64::from(weights.values[bin])).abs() < 1e-3, "bin {bin}");
            }
        }
    }
}
