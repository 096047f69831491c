//! Joint diagonalisation of symmetric matrices by Jacobi rotations (Cardoso and Souloumiac 1996).

use pulp::Simd;

use crate::lanes::{Isa, Lanes, lanes_mut};
use crate::pairs::pairs;
use crate::signals::Signals;
use crate::{Matrix, dispatch};

/// A set of symmetric matrices on its way to being diagonal.
#[derive(Debug)]
pub struct JointDiagonal {
    /// A signal for each entry on or above the diagonal, running over the matrices.
    entries: Signals,
    basis: Matrix,
}

/// Starts to diagonalise `count` matrices of `size` rows, where `entry(k, i, j)` is entry (i, j)
/// of matrix k, for i ≤ j.
pub fn joint_diagonalise(
    size: usize,
    count: usize,
    entry: impl Fn(usize, usize, usize) -> f64,
) -> JointDiagonal {
    let places: Vec<_> = (0..size).flat_map(|j| (0..=j).map(move |i| (i, j))).collect();
    let entries =
        Signals::from_fn(places.len(), count, |at, k| entry(k, places[at].0, places[at].1) as f32);
    JointDiagonal { entries, basis: Matrix::identity(size) }
}

#[inline(always)]
fn place(i: usize, j: usize) -> usize {
    i.max(j) * (i.max(j) + 1) / 2 + i.min(j)
}

impl JointDiagonal {
    /// The orthogonal V that makes each V A Vᵀ nearly diagonal.
    pub fn basis(&self) -> &Matrix {
        &self.basis
    }

    /// The sum of squares off the diagonals, as a share of the whole.
    pub fn residual(&self) -> f64 {
        let squares = |at| self.entries.get(at).iter().map(|&v| f64::from(v * v)).sum::<f64>();
        let diagonal: f64 = (0..self.basis.rows()).map(|i| squares(place(i, i))).sum();
        let off = 2.0 * ((0..self.entries.count()).map(squares).sum::<f64>() - diagonal);
        off / (off + diagonal).max(f64::MIN_POSITIVE)
    }

    /// Rotates each pair of rows that wants more than `least_angle`. Returns how many did.
    pub fn sweep(&mut self, isa: Isa, least_angle: f64) -> usize {
        let (size, mut rotations) = (self.basis.rows(), 0);
        let mut entries: Vec<&mut [f32]> = self.entries.iter_mut().collect();
        for (p, q) in pairs(size) {
            let angle = dispatch!(isa, simd => best_angle(simd, &entries, p, q));
            if angle.abs() > least_angle {
                let (sin, cos) = angle.sin_cos();
                dispatch!(isa, simd => rotate(simd, &mut entries, size, [p, q], sin as f32, cos as f32));
                for j in 0..size {
                    let (a, b) = (self.basis[(p, j)], self.basis[(q, j)]);
                    (self.basis[(p, j)], self.basis[(q, j)]) =
                        (cos * a + sin * b, cos * b - sin * a);
                }
                rotations += 1;
            }
        }
        rotations
    }
}

#[inline(always)]
fn best_angle<S: Simd>(simd: S, entries: &[&mut [f32]], p: usize, q: usize) -> f64 {
    let [mut on, mut off, mut whole] = [Lanes::splat(simd, 0.0); 3];
    for at in (0..entries[0].len()).step_by(Lanes::<S>::WIDTH) {
        let gap = Lanes::load(simd, entries[place(p, p)], at)
            - Lanes::load(simd, entries[place(q, q)], at);
        let cross = Lanes::load(simd, entries[place(p, q)], at) * 2.0;
        on += gap * gap - cross * cross;
        off = gap.mul_add(cross * 2.0, off);
        whole += gap * gap + cross * cross;
    }
    // Where every angle is as good, rounding alone would choose one, anew in each sweep.
    if on.sum().hypot(off.sum()) <= 1e-5 * whole.sum() {
        0.0
    } else {
        0.25 * off.sum().atan2(on.sum())
    }
}

#[inline(always)]
fn rotate<S: Simd>(
    simd: S,
    entries: &mut [&mut [f32]],
    size: usize,
    [p, q]: [usize; 2],
    sin: f32,
    cos: f32,
) {
    for k in (0..size).filter(|&k| k != p && k != q) {
        let [a, b] = entries.get_disjoint_mut([place(p, k), place(q, k)]).expect("p is not q");
        for (a, b) in lanes_mut(simd, a).zip(lanes_mut(simd, b)) {
            let (x, y) = (Lanes::new(simd, *a), Lanes::new(simd, *b));
            (*a, *b) = (x.mul_add(cos, y * sin).raw, y.mul_add(cos, x * -sin).raw);
        }
    }
    let corner = [place(p, p), place(q, q), place(p, q)];
    let [pp, qq, pq] = entries.get_disjoint_mut(corner).expect("p is not q");
    let (sin2, cos2) = (2.0 * sin * cos, cos * cos - sin * sin);
    for ((pp, qq), pq) in pp.iter_mut().zip(qq.iter_mut()).zip(pq.iter_mut()) {
        let (middle, half_gap) = (0.5 * (*pp + *qq), 0.5 * (*pp - *qq));
        let turned = cos2 * half_gap + sin2 * *pq;
        (*pp, *qq, *pq) = (middle + turned, middle - turned, cos2 * *pq - sin2 * half_gap);
    }
}

#[cfg(test)]
mod tests {
    use treewise_core::internal::random_stream;

    use super::*;
    use crate::decompose::random_orthogonal;

    #[test]
    fn it_finds_a_shared_basis() {
        let q = random_orthogonal(6, &mut random_stream(0, 0));
        let entry = |k: usize, i, j| {
            (0..6).map(|l| ((k * k + l * l * 3 + k * l) as f64).sin() * q[(l, i)] * q[(l, j)]).sum()
        };
        for isa in Isa::supported() {
            let mut set = joint_diagonalise(6, 19, entry);
            assert!((0..20).any(|_| set.sweep(isa, 1e-6) == 0));
            assert!(set.residual() < 1e-9);
            let overlap = set.basis() * &q.transpose();
            assert_eq!(overlap.as_slice().iter().filter(|v| v.abs() > 1.0 - 1e-8).count(), 6);
        }
    }
}
