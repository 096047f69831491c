//! The two fixed densities of extended Infomax (Lee, Girolami and Sejnowski 1999).

use treewise_linalg::internal::{Isa, Lanes, Simd, dispatch};

use super::curvature::InverseHessian;
use super::objective::{Pass, SourceModel};

/// Independent components, with log densities of -s²/2 ∓ ln cosh s up to a constant.
pub(crate) struct Extended {
    /// 1 for each component with heavy tails, and -1 for each with light ones.
    pub(crate) signs: Vec<f32>,
}

#[inline(always)]
fn add_signal<S: Simd>(simd: S, sign: f32, u: usize, pass: &mut Pass<'_>) {
    let (values, scores) = (pass.components.get(u), pass.scores.get_mut(u));
    for at in (0..values.len()).step_by(Lanes::<S>::WIDTH) {
        let value = Lanes::load(simd, values, at);
        let tanh = crate::ica::tanh(simd, value);
        let log_cosh = value.abs() - (tanh.abs() + 1.0).ln();
        let loss = log_cosh.mul_add(sign, value * value * 0.5);
        (Lanes::load(simd, pass.logs, at) - loss).store(pass.logs, at);
        (tanh.mul_add(sign, value) * Lanes::load(simd, pass.weights, at) * -1.0).store(scores, at);
    }
}

impl SourceModel for Extended {
    fn add_block(&self, _: &[f64], mut pass: Pass<'_>) {
        for (u, &sign) in self.signs.iter().enumerate() {
            dispatch!(Isa::best(), simd => add_signal(simd, sign, u, &mut pass));
        }
    }

    fn penalty(&self, _: &[f64], _: f64, _: &mut [f64]) -> f64 {
        0.0
    }

    fn inverse_hessian(&self, _: &[f64]) -> Vec<InverseHessian> {
        Vec::new()
    }

    fn has_scale(&self, _: usize) -> bool {
        false
    }
}
