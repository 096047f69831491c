//! Whether networks join the blend, and how long they train.

use treewise_core::RunError;
use treewise_core::internal::map_items;

use super::{NETWORK, Training};
use crate::predictor::Learner;
use crate::smooth::network::{BATCH, Network, NetworkRows, Schedule};

/// The folds that trials are judged on.
const TRIAL_FOLDS: usize = 2;
/// Each trial's share of the most steps, and how many times its rivals' loss it may have and go on.
const TRIALS: [(usize, f64); 4] = [(27, 3.0), (9, 2.0), (3, 1.5), (1, 0.0)];
/// The share of the blend's loss that a trial must remove, beyond what a shorter one did.
const LEAST_GAIN: f64 = 0.006;
/// The passes over the rows, and the range of the steps, of the longest trial at the usual effort.
const EPOCHS: f64 = 140.0;
const STEPS: (f64, f64) = (8e3, 3e4);
/// The strength of the prior on the weights, and the most decay that it may ask for.
const DECAY: (f64, f64) = (1500.0, 3.0);

impl Training<'_> {
    /// Under Adam, a fixed prior on the weights is a decay that goes as the noise over the rows.
    fn decay(&self) -> f32 {
        let scored = self.scored.iter().map(|&weight| f64::from(weight)).sum::<f64>();
        let noise = (2.0 * self.blend(&self.scored, None).1 / scored).max(0.0).sqrt().min(1.0);
        (DECAY.0 * noise / self.folds[0].fitted.len() as f64).min(DECAY.1) as f32
    }

    /// The networks of some `folds`, which also set the `scores` of the rows that they hold out.
    fn train(
        &self,
        inputs: &NetworkRows,
        folds: std::ops::Range<usize>,
        schedule: Schedule,
        scores: &mut [f32],
    ) -> Result<Vec<Network>, RunError> {
        let train = |number: usize| {
            let rng = &mut self.run.rng(self.stream + NETWORK + number as u64);
            Network::train(self.run, inputs, self.preferred().0, &self.folds[number], schedule, rng)
        };
        let networks: Vec<_> =
            map_items(folds.clone(), 1, train).into_iter().collect::<Result<_, _>>()?;
        for (network, fold) in networks.iter().zip(&self.folds[folds]) {
            network.predict(inputs, &fold.held_out, scores, self.targets.stride());
        }
        Ok(networks)
    }

    /// Adds networks, if ever longer trials show that they help. The linear model's `ridge` says how
    /// weak a direction of the `features` is still worth learning from.
    pub(super) fn add_networks(
        &mut self,
        features: &[Vec<f32>],
        ridge: f64,
    ) -> Result<(), RunError> {
        let (rows, tried) = (self.folds[0].fitted.len() as f64, TRIAL_FOLDS.min(self.folds.len()));
        if features.is_empty() {
            return Ok(());
        }
        let mut inputs = NetworkRows::new(features, self.rows);
        let least = (10.0 * ridge / rows).clamp(1e-3, 1.0);
        let whitening = inputs.whiten(features.len(), least);
        let usual = (EPOCHS * rows / BATCH as f64).clamp(STEPS.0, STEPS.1);
        let (most, decay) = ((usual * self.budget.effort / inputs.cost()) as usize, self.decay());

        let weight =
            |row: usize| self.folds[..tried].iter().map(|fold| fold.score_weights[row]).sum();
        let judged: Vec<f32> = (0..self.targets.stride()).map(weight).collect();
        let (shares, without) = self.blend(&judged, None);
        let others = self.candidates.iter().zip(&shares).filter(|(_, share)| **share > 0.0);
        let others = others.map(|(other, _)| self.targets.total(&other.held_out, &judged));
        let rival = others.fold(without * 1.2, f64::min).max(without);
        let (mut chosen, mut least, mut best_gain) = (None, f64::MAX, 0.0);
        let logarithm = self.preferred().1;
        for (divisor, slack) in TRIALS {
            let schedule = Schedule { steps: most / divisor, decay };
            self.run.tick("training a network", schedule.steps, least.min(without))?;
            let mut scores = self.preferred().0.repeated(&self.constant);
            let networks = self.train(&inputs, 0..tried, schedule, &mut scores)?;
            let mut standardised = scores.clone();
            logarithm.inspect(|logarithm| logarithm.undo(&mut standardised));
            let loss = self.targets.total(&standardised, &judged);
            if loss.is_nan() || loss > 0.99 * least {
                break;
            }
            let gain = 1.0 - self.blend(&judged, Some(&standardised)).1 / without;
            let is_promising = loss < 0.6 * least || (chosen.is_none() && loss < slack * rival);
            least = loss;
            if gain > best_gain + LEAST_GAIN {
                (chosen, best_gain) = (Some((schedule, networks, scores)), gain);
            } else if !is_promising {
                break;
            }
        }
        let Some((schedule, mut networks, mut scores)) = chosen else { return Ok(()) };
        networks.extend(self.train(&inputs, tried..self.folds.len(), schedule, &mut scores)?);
        if let Some(whitening) = whitening {
            networks.iter_mut().for_each(|network| network.absorb(&whitening));
        }
        if scores.iter().all(|score| score.is_finite()) {
            self.push(Learner::Network(networks), logarithm, scores);
        }
        Ok(())
    }
}
