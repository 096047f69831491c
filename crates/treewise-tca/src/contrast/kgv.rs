//! The contrast of the kernel generalised variance (Bach and Jordan 2003, section 5.3.2).

use treewise_density::internal::{FeatureMap, GeneralisedVariance, feature_map};
use treewise_density::{DensityError, Kgv};
use treewise_linalg::internal::{Isa, Signals, add_inner_products, combine};

use super::Contrast;
use super::null::calibrated_penalty;
use crate::Matrix;

pub(crate) struct KgvContrast<'a> {
    isa: Isa,
    white: &'a Signals,
    map: FeatureMap,
}

#[derive(Clone)]
pub(crate) struct KgvState {
    signals: Signals,
    variance: GeneralisedVariance,
}

impl<'a> KgvContrast<'a> {
    pub(crate) fn new(kgv: Kgv, white: &'a Signals) -> Result<Self, DensityError> {
        let isa = Isa::best();
        Ok(Self { isa, white, map: feature_map(kgv, isa)? })
    }
}

impl Contrast for KgvContrast<'_> {
    type State = KgvState;

    fn state(&self, w: &Matrix) -> KgvState {
        let mut signals = Signals::zeros(w.rows(), self.white.samples());
        combine(self.isa, w, &(0..w.rows()).collect::<Vec<_>>(), self.white, &mut signals);
        KgvState { variance: GeneralisedVariance::new(self.map, &signals), signals }
    }

    fn update(&self, state: &mut KgvState, w: &Matrix, rows: &[usize]) {
        combine(self.isa, w, rows, self.white, &mut state.signals);
        state.variance.update(&state.signals, rows);
    }

    fn total(&self, state: &KgvState) -> f64 {
        state.variance.information(&(0..state.signals.count()).collect::<Vec<_>>())
    }

    fn pair(&self, state: &KgvState, u: usize, v: usize) -> f64 {
        state.variance.information(&[u, v])
    }

    fn update_with_gradient(
        &self,
        state: &mut KgvState,
        w: &Matrix,
        rows: &[usize],
        edges: &[(usize, usize)],
        gradient: &mut Matrix,
    ) -> f64 {
        self.update(state, w, rows);
        let (value, scores) = state.variance.scores(&state.signals, edges, rows);
        add_inner_products(self.isa, scores.all(), self.white.all(), gradient.as_mut_slice());
        value
    }

    fn edge_penalty(&self, state: &KgvState, seed: u64) -> f64 {
        calibrated_penalty(&state.signals, seed, |pair| {
            GeneralisedVariance::new(self.map, pair).information(&[0, 1])
        })
    }
}
