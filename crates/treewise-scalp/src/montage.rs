//! The electrodes of a recording, on a spherical head of radius 1.
//!
//! The axes point to the right, to the nose and up. The ring through Fpz, T7 and Oz is the equator.

use std::f64::consts::FRAC_PI_2;

use treewise_linalg::Matrix;
use treewise_linalg::internal::{dot, inverse, normalise};

use crate::names;

pub(crate) type Vector = [f64; 3];

/// The angle from the vertex to the nasion, which is 1 in the view from above.
const TO_NASION: f64 = FRAC_PI_2 / 0.8;
const LEAST_ELECTRODES: usize = 8;
const MOST_ELECTRODES: usize = 512;

/// A column whose place on the head is known.
#[derive(Clone, Copy, Debug)]
pub struct Electrode {
    /// Its number among the columns.
    pub column: usize,
    /// Its place on the unit sphere.
    pub direction: Vector,
}

/// Enough electrodes to make a map of the scalp.
#[derive(Clone, Debug)]
pub struct Montage {
    electrodes: Vec<Electrode>,
}

/// Where a `direction` lies in the view from above, whose distances are angles from the vertex.
pub fn seen_from_above([x, y, z]: Vector) -> [f64; 2] {
    let radius = x.hypot(y).atan2(z) / TO_NASION;
    let (forward, right) = y.atan2(x).sin_cos();
    [radius * right, radius * forward]
}

fn direction_of_name(name: &str) -> Option<Vector> {
    let [x, y] = names::position(name)?;
    let ((out, up), (forward, right)) = ((TO_NASION * x.hypot(y)).sin_cos(), y.atan2(x).sin_cos());
    Some([out * right, out * forward, up])
}

/// The centre of the sphere that passes nearest to some `points`, from |p|² = 2 c·p + k.
fn centre(points: &[Vector]) -> Option<Vector> {
    let terms = Matrix::from_fn(points.len(), 4, |i, j| points[i].get(j).map_or(1.0, |x| 2.0 * x));
    let squares = Matrix::from_fn(points.len(), 1, |i, _| dot(&points[i], &points[i]));
    let across = terms.transpose();
    let solution = &inverse(&(&across * &terms))?.0 * &(&across * &squares);
    Some([0, 1, 2].map(|axis| solution[(axis, 0)]))
}

impl Montage {
    /// From each column's name and any position, or nothing for a column to leave out. Positions
    /// serve if they make a map, and otherwise the names of the 10-10 system do.
    ///
    /// There is no map unless most of the columns are electrodes, and the electrodes cover the head.
    pub fn new(columns: &[Option<(&str, Option<Vector>)>]) -> Option<Self> {
        let used = || columns.iter().enumerate().filter_map(|(j, column)| Some((j, (*column)?)));
        let covering = |electrodes: Vec<Electrode>| {
            let reaches = |side: f64| electrodes.iter().any(|one| side * one.direction[1] > 0.29);
            let is_map = (LEAST_ELECTRODES..=MOST_ELECTRODES).contains(&electrodes.len())
                && 5 * electrodes.len() >= 3 * used().count()
                && reaches(1.0)
                && reaches(-1.0);
            is_map.then_some(Self { electrodes })
        };
        let by_position = || {
            let centre = centre(&Vec::from_iter(used().filter_map(|(_, (_, position))| position)))?;
            let placed = used().filter_map(|(column, (_, position))| {
                let mut direction = position.map(|at| [0, 1, 2].map(|k| at[k] - centre[k]))?;
                normalise(&mut direction);
                direction.iter().all(|x| x.is_finite()).then_some(Electrode { column, direction })
            });
            covering(placed.collect())
        };
        let named = used().filter_map(|(column, (name, _))| {
            Some(Electrode { column, direction: direction_of_name(name)? })
        });
        by_position().or_else(|| covering(named.collect()))
    }

    /// The electrodes, in the order of their columns.
    pub fn electrodes(&self) -> &[Electrode] {
        &self.electrodes
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    const NAMES: &str = "Fp1 Fp2 F7 F3 Fz F4 F8 FC5 FC1 FC2 FC6 T7 C3 Cz C4 T8 CP5 CP1 CP2 CP6 P7 P3 Pz P4 P8 O1 Oz O2";

    pub(crate) fn usual() -> Montage {
        Montage::new(&Vec::from_iter(NAMES.split(' ').map(|name| Some((name, None))))).unwrap()
    }

    #[test]
    fn positions_in_metres_about_another_origin_give_the_same_directions() {
        let named = usual();
        let moved = |one: &Electrode| {
            let [x, y, z] = one.direction.map(|x| 0.09 * x);
            Some(("E", Some([x, y + 0.01, z + 0.04])))
        };
        let placed = Montage::new(&Vec::from_iter(named.electrodes().iter().map(moved))).unwrap();
        for (a, b) in named.electrodes().iter().zip(placed.electrodes()) {
            assert!(dot(&a.direction, &b.direction) > 1.0 - 1e-9);
        }
        let [x, y] = seen_from_above(named.electrodes()[11].direction);
        assert!((x + 0.8).hypot(y) < 1e-9, "T7 is at the left end of the equator");
    }

    #[test]
    fn a_patch_of_the_head_makes_no_map() {
        let frontal = NAMES.split(' ').take(11).map(|name| Some((name, None)));
        assert!(Montage::new(&Vec::from_iter(frontal)).is_none());
    }
}
