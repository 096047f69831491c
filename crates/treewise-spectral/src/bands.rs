//! Each channel's power in a few wide bands, by Welch's method.

use std::f64::consts::PI;

use treewise_linalg::internal::{FourierPlanner, map_indices};

use crate::Samples;

/// The most windows that are read. They are spread over all the rows.
const MOST_WINDOWS: usize = 512;
/// The cycles of the lowest frequency in a window, which keep drift out of the lowest band.
const CYCLES: f64 = 4.0;

/// For each column of `x`, its variance between each two of the rising `edges`, which are in cycles
/// a sample. It is `None` if `x` is shorter than one window.
pub fn band_powers(x: Samples<'_>, edges: &[f64]) -> Option<Vec<Vec<f64>>> {
    let length = (CYCLES / edges.first()?).ceil() as usize;
    let length = length.checked_next_power_of_two().filter(|&length| length <= x.rows())?;
    let spare = x.rows() - length;
    let windows = (1 + 2 * spare / length).min(MOST_WINDOWS);
    let taper = Vec::from_iter((0..length).map(|t| (PI * t as f64 / length as f64).sin().powi(2)));
    let scale = 2.0 / (0.375 * (length * length * windows) as f64);
    let plan = FourierPlanner::default().forward(length);
    let of_column = |j: usize| {
        let (mut signal, mut transform) = (plan.make_input_vec(), plan.make_output_vec());
        let mut powers = vec![0.0; edges.len() - 1];
        for first in (0..windows).map(|k| k * spare / (windows - 1).max(1)) {
            signal
                .iter_mut()
                .enumerate()
                .for_each(|(t, value)| *value = x.get(first + t, j) - x.get(first, j));
            let mean = signal.iter().sum::<f64>() / length as f64;
            signal
                .iter_mut()
                .zip(&taper)
                .for_each(|(value, weight)| *value = (*value - mean) * weight);
            plan.process(&mut signal, &mut transform).expect("the plan is for this length");
            for (power, band) in powers.iter_mut().zip(edges.windows(2)) {
                let bin = |edge: f64| ((edge * length as f64).ceil() as usize).min(transform.len());
                *power += scale
                    * transform[bin(band[0])..bin(band[1])]
                        .iter()
                        .map(|z| z.norm_sqr())
                        .sum::<f64>();
            }
        }
        powers
    };
    Some(map_indices(x.columns(), 1, of_column))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;

    #[test]
    fn a_sine_has_half_its_squared_height_in_its_own_band() {
        let sine = |t: usize, frequency: f64| (2.0 * PI * frequency * t as f64).sin();
        let x =
            Matrix::from_fn(5000, 2, |t, j| 7.0 + 2.0 * sine(t, 0.03) + j as f64 * sine(t, 0.2));
        let powers = band_powers(x.samples(), &[0.01, 0.05, 0.1, 0.5]).unwrap().concat();
        for (found, true_power) in powers.iter().zip([2.0, 0.0, 0.0, 2.0, 0.0, 0.5]) {
            assert!((found - true_power).abs() < 1e-3, "{powers:?}");
        }
        assert_eq!(band_powers(x.samples(), &[1e-4, 0.5]), None);
    }
}
