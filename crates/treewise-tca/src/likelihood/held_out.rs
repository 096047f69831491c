//! The likelihood of rows that a separation did not see.

use treewise_core::internal::Run;
use treewise_linalg::internal::map_to_signals;

use super::conditionals::{Conditionals, may_suit_a_tree};
use super::shared::LoudnessFit;
use crate::config::{USUAL_ITERATIONS, USUAL_TOLERANCE};
use crate::groups::memory_of;
use crate::iterations::Iterations;
use crate::score::log_volume;
use crate::{Control, Matrix, Samples, Separation, TcaError};

impl Separation {
    /// The mean log density of the rows `held_out`, under densities that are fitted to the components
    /// of the rows `fitted` while W stays.
    ///
    /// The densities follow the forest, as in a [`TcaDensity`](crate::TcaDensity). The components of
    /// a recording share their loudness instead, where that has the lower BIC. With fewer components
    /// than columns, the figure compares only models of the same subspace.
    pub fn held_out_log_density(
        &self,
        fitted: Samples<'_>,
        held_out: Samples<'_>,
        control: &Control,
    ) -> Result<f64, TcaError> {
        Run::start(control, |run| {
            let (seen, unseen) = (self.transform(fitted)?, self.transform(held_out)?);
            let components = map_to_signals(fitted, self.mean(), self.unmixing());
            let (mut iterations, mut rivals) = (Iterations::new(run, USUAL_ITERATIONS), Vec::new());
            let is_recording = memory_of(&components) > 1;
            if !is_recording || may_suit_a_tree(self) {
                let forest = self.forest();
                match Conditionals::along(forest, &components, USUAL_TOLERANCE, &mut iterations) {
                    Err(TcaError::NoDensity(_)) => {}
                    along => rivals.push(along?),
                }
            }
            if is_recording || rivals.is_empty() {
                let fit = LoudnessFit::of_components(&components, Matrix::identity(seen.columns()));
                let density = fit.descend(USUAL_TOLERANCE, &mut iterations)?.density()?;
                rivals.push(Conditionals::Loudness(vec![density]));
            }
            let bic = |rival: &Conditionals| {
                rival.free_parameters() as f64 * (seen.rows() as f64).ln()
                    - 2.0 * rival.log_densities(seen.clone()).iter().sum::<f64>()
            };
            let best = usize::from(rivals.len() > 1 && bic(&rivals[1]) < bic(&rivals[0]));
            let total: f64 = rivals[best].log_densities(unseen).iter().sum();
            Ok(total / held_out.rows() as f64 - log_volume(self.mixing())?)
        })
    }
}
