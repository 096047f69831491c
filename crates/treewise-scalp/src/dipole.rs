//! One current dipole in a head of three concentric shells: brain, skull and scalp.

use treewise_linalg::internal::{add_scaled, dot, map_indices, normalise};

use crate::montage::{Montage, Vector};
use crate::statistics::share;

/// The outer radii of the brain and of the skull, and the skull's conductivity over the others'.
const BRAIN: f64 = 0.87;
const SKULL: f64 = 0.92;
const SKULL_CONDUCTIVITY: f64 = 0.04;
/// The terms of the Legendre series. Only a dipole at the brain's very surface would gain from more.
const TERMS: usize = 40;
/// The spacing of the places that the search begins at, and the step at which it ends.
const GRID: f64 = 0.2;
const LAST_STEP: f64 = 0.005;

/// The one current dipole that best explains a map of the scalp.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Dipole {
    /// Where it lies, in radii of the head from its centre: to the right, to the nose and up.
    pub position: [f64; 3],
    /// Where it points, as a unit vector.
    pub orientation: [f64; 3],
    /// The share of the average-referenced map's variance that it leaves unexplained.
    pub residual_variance: f64,
}

/// The weight of each order of the series, from 1, for a skull of this relative `conductivity`.
fn series(conductivity: f64) -> [f64; TERMS] {
    std::array::from_fn(|k| {
        let (n, contrast) = (k as f64 + 1.0, 1.0 - conductivity);
        let [brain, skull] = [BRAIN, SKULL].map(|radius| radius.powf(2.0 * n + 1.0));
        let layers = ((n + 1.0) * conductivity + n)
            * (n * conductivity / (n + 1.0) + 1.0 + contrast * (brain - skull))
            - n * contrast * contrast * brain / skull;
        conductivity * (2.0 * n + 1.0).powi(3) / (n * (n + 1.0) * layers)
    })
}

/// The potential at an `electrode` of a unit dipole along each axis, at `position`.
fn lead(series: &[f64; TERMS], position: Vector, electrode: Vector) -> Vector {
    let radius = dot(&position, &position).sqrt();
    let outward = if radius > 0.0 { position.map(|x| x / radius) } else { [0.0, 0.0, 1.0] };
    let cosine = dot(&outward, &electrode);
    let (mut before, mut legendre, mut slope, mut power) = (1.0, cosine, 1.0, 1.0);
    let (mut radial, mut tangential) = (0.0, 0.0);
    for (k, weight) in series.iter().enumerate() {
        let n = k as f64 + 1.0;
        radial += weight * power * n * legendre;
        tangential += weight * power * slope;
        slope = (n + 1.0) * legendre + cosine * slope;
        let next = ((2.0 * n + 1.0) * cosine * legendre - n * before) * (n + 1.0).recip();
        (before, legendre, power) = (legendre, next, power * radius);
    }
    [0, 1, 2].map(|k| radial * outward[k] + tangential * (electrode[k] - cosine * outward[k]))
}

fn centred(mut values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    values
}

/// The maps that a dipole at one position can make.
struct LeadField {
    position: Vector,
    /// An orthonormal basis of them, each with the moment that makes it.
    basis: Vec<(Vec<f64>, Vector)>,
}

impl LeadField {
    fn explained(&self, map: &[f64]) -> f64 {
        self.basis.iter().map(|(pattern, _)| dot(pattern, map).powi(2)).sum()
    }
}

/// Fits dipoles to the maps of one montage.
pub(crate) struct Head<'a> {
    montage: &'a Montage,
    series: [f64; TERMS],
    grid: Vec<LeadField>,
}

impl<'a> Head<'a> {
    pub(crate) fn new(montage: &'a Montage) -> Self {
        let head = Self { montage, series: series(SKULL_CONDUCTIVITY), grid: Vec::new() };
        let along = |k: usize| GRID * ((k % 9) as f64 - 4.0);
        let places = (0..9 * 9 * 9).map(|k| [along(k), along(k / 9), along(k / 81)]);
        let places = Vec::from_iter(places.filter(|place| dot(place, place) < BRAIN * BRAIN));
        Self { grid: map_indices(places.len(), 16, |k| head.lead_field(places[k])), ..head }
    }

    fn lead_field(&self, position: Vector) -> LeadField {
        let electrodes = self.montage.electrodes().iter();
        let leads = Vec::from_iter(electrodes.map(|at| lead(&self.series, position, at.direction)));
        let mut basis = Vec::<(Vec<f64>, Vector)>::new();
        for axis in 0..3 {
            let mut pattern = centred(leads.iter().map(|lead| lead[axis]).collect());
            let mut moment = [0, 1, 2].map(|k| f64::from(k == axis));
            for (earlier, its_moment) in &basis {
                let overlap = dot(earlier, &pattern);
                add_scaled(&mut pattern, -overlap, earlier);
                add_scaled(&mut moment, -overlap, its_moment);
            }
            let length = dot(&pattern, &pattern).sqrt();
            if length > 1e-9 {
                pattern.iter_mut().chain(&mut moment).for_each(|x| *x /= length);
                basis.push((pattern, moment));
            }
        }
        LeadField { position, basis }
    }

    /// The best dipole for a `map`, which has a value for each electrode. A flat map has none.
    pub(crate) fn fit(&self, map: &[f64]) -> Option<Dipole> {
        let map = centred(map.into());
        let total = Some(dot(&map, &map)).filter(|total| total.is_normal())?;
        let scored = self.grid.iter().map(|field| (field.explained(&map), field.position));
        let (mut best, mut position) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
        // Hooke and Jeeves's search: a step along each axis, and then on along their sum.
        let (mut step, mut heading) = (0.5 * GRID, [0.0; 3]);
        let scored = |trial: Vector| {
            // A trial outside the brain slides along its surface.
            let inward = (BRAIN / dot(&trial, &trial).sqrt()).min(1.0);
            let field = self.lead_field(trial.map(|x| inward * x));
            (field.explained(&map), field.position)
        };
        while step > LAST_STEP {
            let mut found = scored([0, 1, 2].map(|k| position[k] + heading[k]));
            for (axis, sign) in (0..3).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
                let mut trial = found.1;
                trial[axis] += sign * step;
                let tried = scored(trial);
                found = if tried.0 > found.0 { tried } else { found };
            }
            if found.0 > best + 1e-3 * (total - best).max(1e-9 * total) {
                heading = [0, 1, 2].map(|k| found.1[k] - position[k]);
                (best, position) = found;
            } else if std::mem::take(&mut heading) == [0.0; 3] {
                step *= 0.5;
            }
        }
        let mut orientation = [0.0; 3];
        for (pattern, moment) in &self.lead_field(position).basis {
            add_scaled(&mut orientation, dot(pattern, &map) / total.sqrt(), moment);
        }
        normalise(&mut orientation);
        let residual_variance = share(total - best, total).clamp(0.0, 1.0);
        (best > 0.0).then_some(Dipole { position, orientation, residual_variance })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::montage::tests::usual;

    #[test]
    fn without_a_skull_the_series_sums_to_the_closed_form_of_a_uniform_sphere() {
        let position = [0.3, -0.2, 0.4];
        for electrode in usual().electrodes().iter().map(|one| one.direction) {
            let offset = [0, 1, 2].map(|k| electrode[k] - position[k]);
            let distance = dot(&offset, &offset).sqrt();
            let spread = distance * (distance + dot(&electrode, &offset));
            let found = lead(&series(1.0), position, electrode);
            for k in 0..3 {
                let want = 2.0 * offset[k] / distance.powi(3)
                    + (distance * electrode[k] + offset[k]) / spread;
                assert!((found[k] - want).abs() < 1e-6, "{found:?} {want}");
            }
        }
    }

    #[test]
    fn a_dipole_is_found_from_its_map_under_any_reference() {
        let (montage, moment) = (usual(), [0.6, 0.0, -0.8]);
        let head = Head::new(&montage);
        for position in [[0.05, 0.0, 0.1], [0.33, -0.52, 0.41], [-0.7, 0.3, 0.2]] {
            let potential = |at| 7.0 + dot(&lead(&head.series, position, at), &moment);
            let map = Vec::from_iter(montage.electrodes().iter().map(|e| potential(e.direction)));
            let found = head.fit(&map).unwrap();
            assert!((0..3).all(|k| (found.position[k] - position[k]).abs() < 0.03), "{found:?}");
            assert!(found.residual_variance < 1e-3 && dot(&found.orientation, &moment) > 0.99);
        }
        let checkered = Vec::from_iter((0..28).map(|k| f64::from(k % 2)));
        assert!(head.fit(&checkered).unwrap().residual_variance > 0.8);
        assert_eq!(head.fit(&[3.0; 28]), None);
    }
}
