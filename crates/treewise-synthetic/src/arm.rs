//! The forward dynamics of a robot arm, after Jordan (1994), section 5.

use std::array::from_fn;

use rand::RngExt;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, dot};

use crate::draw::stream;

const JOINTS: usize = 4;
const GRAVITY: f64 = 9.81;
/// Each joint's axis in the frame of the link before it: a waist, a shoulder, an elbow and a wrist.
const AXES: [Vector; JOINTS] = [[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
/// Each link, in metres in its own frame. Its mass, in kilograms, is at its far end.
const LINKS: [Vector; JOINTS] =
    [[0.0, 0.0, 0.4], [0.4, 0.0, 0.0], [0.3, 0.0, 0.0], [0.2, 0.0, 0.0]];
const MASSES: [f64; JOINTS] = [4.0, 3.0, 2.0, 1.0];
/// The inertia of each joint's motor.
const ROTORS: [f64; JOINTS] = [0.3, 0.3, 0.1, 0.03];
/// The largest angle, speed and torques, set so that least squares has a relative error of 0.31.
const ANGLE: f64 = 1.47;
const SPEED: f64 = 2.0;
const TORQUES: [f64; JOINTS] = [20.0, 20.0, 6.0, 1.5];

type Vector = [f64; 3];

fn cross(a: Vector, b: Vector) -> Vector {
    from_fn(|k| a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3])
}

/// `a` plus `factor` times `b`.
fn plus(a: Vector, factor: f64, b: Vector) -> Vector {
    from_fn(|k| a[k] + factor * b[k])
}

/// The axis of each joint and the link after it, in the frame of the floor.
fn pose(angles: &[f64]) -> [(Vector, Vector); JOINTS] {
    let turned = |v: Vector, k: usize| {
        let (across, (sin, cos)) = (cross(AXES[k], v), angles[k].sin_cos());
        plus(plus(v, sin, across), 1.0 - cos, cross(AXES[k], across))
    };
    from_fn(|k| ((0..k).rev().fold(AXES[k], turned), (0..=k).rev().fold(LINKS[k], turned)))
}

/// Solves M(q) a = torques - (gravity and the Coriolis and centrifugal forces).
fn accelerations(angles: &[f64], speeds: &[f64], torques: &[f64]) -> Vec<f64> {
    let (pose, mut forces) = (pose(angles), torques.to_vec());
    let mut inertia = Matrix::from_fn(JOINTS, JOINTS, |i, j| f64::from(i == j) * ROTORS[i]);
    // A link's spin, its rate, and its end's acceleration when no joint speeds up.
    let (mut spin, mut rate, mut drift) = ([0.0; 3], [0.0; 3], [0.0, 0.0, GRAVITY]);
    let mut levers = [[0.0; 3]; JOINTS];
    for (k, &(axis, link)) in pose.iter().enumerate() {
        rate = plus(rate, speeds[k], cross(spin, axis));
        spin = plus(spin, speeds[k], axis);
        drift = plus(plus(drift, 1.0, cross(rate, link)), 1.0, cross(spin, cross(spin, link)));
        for i in 0..=k {
            levers[i] = plus(levers[i], 1.0, cross(pose[i].0, link));
            forces[i] -= MASSES[k] * dot(&levers[i], &drift);
            (0..=i).for_each(|j| inertia[(i, j)] += MASSES[k] * dot(&levers[i], &levers[j]));
        }
    }
    Semidefinite::new(inertia).solve(&mut forces);
    forces
}

/// States of a rigid arm of four joints in three dimensions, drawn uniformly, and what follows.
#[derive(Clone, Debug)]
pub struct ArmProblem {
    inputs: Matrix,
    accelerations: Matrix,
}

impl ArmProblem {
    /// Draws this many states.
    pub fn generate(rows: usize, seed: u64) -> Self {
        let mut rng = stream(seed, [JOINTS, rows]);
        let limits = [[ANGLE; JOINTS], [SPEED; JOINTS], TORQUES].concat();
        let inputs =
            Matrix::from_fn(rows, 3 * JOINTS, |_, j| rng.random_range(-limits[j]..limits[j]));
        let mut out = Matrix::zeros(rows, JOINTS);
        for i in 0..rows {
            let [angles, speeds, torques] = from_fn(|k| &inputs.row(i)[k * JOINTS..][..JOINTS]);
            out.row_mut(i).copy_from_slice(&accelerations(angles, speeds, torques));
        }
        Self { inputs, accelerations: out }
    }

    /// The joints' four angles, four speeds and four torques.
    pub fn inputs(&self) -> &Matrix {
        &self.inputs
    }

    /// The joints' four accelerations.
    pub fn accelerations(&self) -> &Matrix {
        &self.accelerations
    }

    /// The mean squared error over the variance, averaged over the joints. It is infinite for
    /// predictions of another shape.
    pub fn relative_error(&self, predicted: &Matrix) -> f64 {
        let truth = self.accelerations.samples();
        if (predicted.rows(), predicted.columns()) != (truth.rows(), JOINTS) {
            return f64::INFINITY;
        }
        let ratio = |j: usize| {
            let mean = truth.column(j).sum::<f64>() / truth.rows() as f64;
            let errors = truth.column(j).zip(predicted.samples().column(j));
            errors.map(|(y, guess)| (y - guess).powi(2)).sum::<f64>()
                / truth.column(j).map(|y| (y - mean).powi(2)).sum::<f64>()
        };
        (0..JOINTS).map(ratio).sum::<f64>() / JOINTS as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: f64 = 1e-4;

    /// Kinetic less potential energy, from the positions of the masses alone.
    fn lagrangian(angles: [f64; JOINTS], speeds: [f64; JOINTS]) -> f64 {
        let end = |time: f64, k: usize| {
            let pose = pose(&from_fn::<_, JOINTS, _>(|j| angles[j] + time * speeds[j]));
            pose[..=k].iter().fold([0.0; 3], |at, (_, link)| plus(at, 1.0, *link))
        };
        let of_link = |k: usize| {
            let velocity = plus(end(STEP, k), -1.0, end(-STEP, k)).map(|d| d / (2.0 * STEP));
            MASSES[k] * (0.5 * dot(&velocity, &velocity) - GRAVITY * end(0.0, k)[2])
                + 0.5 * ROTORS[k] * speeds[k].powi(2)
        };
        (0..JOINTS).map(of_link).sum()
    }

    #[test]
    fn the_arm_obeys_lagranges_equations() {
        let problem = ArmProblem::generate(20, 0);
        for (i, k) in (0..20).flat_map(|i| (0..JOINTS).map(move |k| (i, k))) {
            let (row, rates) = (problem.inputs.row(i), problem.accelerations.row(i));
            let at = |time: f64, turn: f64, extra_speed: f64| {
                lagrangian(
                    from_fn(|j| row[j] + time * row[JOINTS + j] + f64::from(j == k) * turn),
                    from_fn(|j| {
                        row[JOINTS + j] + time * rates[j] + f64::from(j == k) * extra_speed
                    }),
                )
            };
            let momentum = |time: f64| (at(time, 0.0, 0.1) - at(time, 0.0, -0.1)) / 0.2;
            let change =
                momentum(STEP) - momentum(-STEP) - at(0.0, STEP, 0.0) + at(0.0, -STEP, 0.0);
            assert!((change / (2.0 * STEP) - row[2 * JOINTS + k]).abs() < 1e-3);
        }
    }
}
