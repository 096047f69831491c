//! One scale a frame: the spherical Laplace model of AuxIVA (Ono 2011).

use treewise_linalg::internal::Isa;

use super::{VarianceModel, mean_cost};
use crate::powers::Powers;
use crate::simd::{dot, vectorised};

pub(crate) struct FrameScale<'a> {
    /// Each bin's share in the scale. Empty bins hold only noise, and get little.
    pub(crate) shares: &'a [f32],
}

impl VarianceModel for FrameScale<'_> {
    fn weigh(&mut self, isa: Isa, powers: &mut Powers) -> f64 {
        mean_cost(&powers.map_rows(
            || (),
            |(), _, row| {
                let scale = vectorised!(isa, simd => dot(simd, row, self.shares)).sqrt();
                row.fill(scale.recip());
                2.0 * f64::from(scale)
            },
        ))
    }
}
