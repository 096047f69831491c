//! Fitting the learners of one response, and blending them on the rows that they held out.

use treewise_core::RunError;
use treewise_core::internal::{Run, join, map_items};

use crate::blend::{blend, blended};
use crate::folds::{Fold, Folds};
use crate::loss::{Loss, Targets, dot, padded};
use crate::predictor::{Learner, Logarithm, Member, Predictor, Prepared, Spread};
use crate::smooth::features::moments;
use crate::smooth::linear::{self, Gram};
use crate::stack::{Budget, Response};
use crate::trees::bins::Binning;
use crate::trees::boosting::boost;
use crate::trees::grow::{Binned, TreeSettings};

mod networks;

/// A member with less weight than this is not worth its time in predictions.
const LEAST_WEIGHT: f64 = 0.03;
/// A positive target this skewed is also learnt on the scale of its logarithm.
const SKEWED: f64 = 0.8;
/// An error's size is this power of its squared loss. Under a half, one large error counts for less.
const SIZE_POWER: f32 = 0.35;
/// The most cells of histograms that one tree may hold.
const MOST_CELLS: usize = 1 << 23;

/// The random streams of a response's learners. Each fold adds its number.
const DEEP: u64 = 0;
const SHALLOW: u64 = 1 << 8;
const NETWORK: u64 = 2 << 8;
const SPREAD: u64 = 3 << 8;

/// A learner with its standardised scores of the rows that it held out.
struct Candidate {
    member: Member,
    held_out: Vec<f32>,
    is_cut_short: bool,
}

/// One response as it is being learnt.
pub(crate) struct Training<'a> {
    run: Run<'a>,
    budget: Budget,
    /// The first of its random streams.
    stream: u64,
    rows: usize,
    targets: Targets,
    units: (f64, f64),
    /// The same rows under a log link, if they are positive and skewed.
    logged: Option<(Targets, Logarithm)>,
    folds: Vec<Fold>,
    /// The weights of the rows that some fold holds out.
    scored: Vec<f32>,
    constant: Vec<f32>,
    candidates: Vec<Candidate>,
    /// The share of the trees' gain that each column gave.
    pub(crate) gains: Vec<f64>,
    pub(crate) rounds: usize,
}

/// A response that has been learnt.
pub(crate) struct Learnt {
    pub(crate) predictor: Predictor,
    pub(crate) held_out: Vec<Vec<f64>>,
    /// The held-out loss of the linear model alone, over that of the blend.
    pub(crate) linear_ratio: f64,
    pub(crate) is_cut_short: bool,
}

impl<'a> Training<'a> {
    pub(crate) fn new(
        run: Run<'a>,
        response: &Response,
        folds: &Folds,
        budget: Budget,
        stream: u64,
    ) -> Self {
        let (rows, loss) = (response.values.len(), response.loss);
        let counts = |row: &usize| response.weights[*row] > 0.0;
        let known = || (0..rows).filter(counts).map(|row| response.values[row]);
        let [mean, deviation, skewness] = moments(known());
        let units = match loss {
            Loss::Squared | Loss::Robust if deviation > 0.0 => (mean, deviation),
            _ => (0.0, 1.0),
        };
        let column = |value: &dyn Fn(usize) -> f64, otherwise: f32| {
            padded((0..rows).map(|i| if counts(&i) { value(i) as f32 } else { otherwise }), rows)
        };
        let targets = Targets {
            loss,
            values: column(&|row| (response.values[row] - units.0) / units.1, 0.0),
            exact: column(&|row| response.is_bound.as_ref().is_none_or(|is| !is[row]).into(), 1.0),
            offsets: column(
                &|row| response.offsets.as_ref().map_or(0.0, |all| all[row].clamp(-30.0, 30.0)),
                0.0,
            ),
        };
        let is_logged = loss == Loss::Squared && skewness > SKEWED && known().all(|y| y > 0.0);
        let logged = is_logged.then(|| {
            let values = column(&|row| response.values[row] / mean, 1.0);
            let most = values.iter().copied().fold(1.0, f32::max).ln();
            let logarithm = Logarithm { unit: (mean / deviation) as f32, most };
            (Targets { loss: Loss::Gamma, values, ..targets.clone() }, logarithm)
        });
        // Weights average one, so that a leaf's ridge counts in rows.
        let unit = response.weights.iter().sum::<f64>() / known().count().max(1) as f64;
        let weights = column(&|row| response.weights[row] / unit, 0.0);
        Self {
            run,
            budget,
            stream,
            rows,
            units,
            logged,
            folds: folds.split(&weights),
            scored: folds.scored(&weights),
            constant: targets.best_constant(&weights),
            targets,
            candidates: Vec::new(),
            gains: Vec::new(),
            rounds: 0,
        }
    }

    /// The targets under the log link if they have one, and otherwise as they are.
    fn preferred(&self) -> (&Targets, Option<Logarithm>) {
        self.logged.as_ref().map_or((&self.targets, None), |(targets, way)| (targets, Some(*way)))
    }

    fn push(&mut self, learner: Learner, logarithm: Option<Logarithm>, mut held_out: Vec<f32>) {
        logarithm.inspect(|logarithm| logarithm.undo(&mut held_out));
        let member = Member { weight: 0.0, logarithm, learner };
        self.candidates.push(Candidate { member, held_out, is_cut_short: false });
    }

    /// Deep trees with random thresholds, and shallow greedy ones, for so many `columns`.
    fn tree_settings(&self, columns: usize) -> [TreeSettings; 2] {
        let (rows, effort) = (self.folds[0].fitted.len() as f64, self.budget.effort);
        let leaves = (0.8 * rows.sqrt()) as usize;
        let deep = TreeSettings {
            leaves: leaves.min(MOST_CELLS / 256 / columns.max(1)).clamp(8, 255),
            least_rows: 3.0,
            ridge: 2.0,
            rate: (0.08 / effort).min(0.5) as f32,
            row_share: 1.0,
            column_share: 0.75,
            is_random: true,
            most_rounds: self.budget.most_rounds,
        };
        let shallow = TreeSettings {
            leaves: ((0.12 * rows.sqrt()) as usize).clamp(4, 31),
            least_rows: 8.0,
            ridge: 2.0,
            rate: (0.1 / effort).min(0.5) as f32,
            row_share: 0.7,
            column_share: 0.7,
            is_random: false,
            ..deep
        };
        [deep, shallow]
    }

    pub(crate) fn add_trees(&mut self, data: &Binned<'_>) -> Result<(), RunError> {
        let [deep, shallow] = self.tree_settings(data.columns.len());
        let (preferred, logarithm) = self.preferred();
        let fit = |targets, settings, stream| {
            boost(self.run, data, targets, &self.folds, settings, self.stream + stream)
        };
        let found = join(|| fit(&self.targets, deep, DEEP), || fit(preferred, shallow, SHALLOW));
        self.gains = vec![0.0; data.columns.len()];
        for (boosted, logarithm) in [(found.0?, None), (found.1?, logarithm)] {
            let total = boosted.gains.iter().sum::<f64>().max(1e-300);
            self.gains.iter_mut().zip(&boosted.gains).for_each(|(sum, gain)| *sum += gain / total);
            self.rounds = self.rounds.max(boosted.rounds);
            self.push(Learner::Trees(boosted.forests), logarithm, boosted.held_out);
            self.candidates.last_mut().expect("it was pushed").is_cut_short = boosted.is_cut_short;
        }
        Ok(())
    }

    /// Adds the linear models, and returns the held-out loss and the ridge of the plain one.
    fn add_linear(&mut self, features: &[Vec<f32>]) -> (f64, f64) {
        let grams: Vec<Gram> = map_items(&self.folds, 1, |fold| Gram::new(features, fold));
        let (models, held_out, ridge) = linear::fit(features, &self.targets, &self.folds, &grams);
        let loss = self.targets.total(&held_out, &self.scored);
        self.push(Learner::Linear(models), None, held_out);
        if let Some((targets, logarithm)) = &self.logged {
            let (models, held_out, _) = linear::fit(features, targets, &self.folds, &grams);
            self.push(Learner::Linear(models), Some(*logarithm), held_out);
        }
        (loss, ridge)
    }

    fn blend(&self, row_weights: &[f32], more: Option<&[f32]>) -> (Vec<f64>, f64) {
        let members = Vec::from_iter(self.candidates.iter().map(|c| &c.held_out[..]).chain(more));
        blend(&self.targets, row_weights, &self.targets.repeated(&self.constant), &members)
    }

    /// Forests of the size of the errors that these held-out `scores` make, with their own held-out
    /// scores. There are none if one size suits all the rows.
    fn spread(
        &self,
        data: &Prepared,
        scores: &[f32],
        folds: &Folds,
    ) -> Result<Option<(Spread, Vec<f32>)>, RunError> {
        let mut found = self.targets.derivatives();
        self.targets.evaluate(scores, &mut found);
        let mut sizes: Vec<f32> =
            found.losses.iter().map(|loss| loss.max(0.0).powf(SIZE_POWER)).collect();
        let total = self.scored.iter().map(|&weight| f64::from(weight)).sum::<f64>();
        let mean = (dot(&sizes, &self.scored) / total).max(1e-30) as f32;
        sizes.iter_mut().for_each(|size| *size = (*size / mean).min(1e4) + 1e-3);
        let offsets = vec![0.0; sizes.len()];
        let targets = Targets { loss: Loss::Gamma, values: sizes, offsets, ..self.targets.clone() };

        let values = || scores[..self.rows].iter().map(|&score| f64::from(score));
        let counted = values().zip(&self.scored).map(|(s, &w)| if w > 0.0 { s } else { f64::NAN });
        let score_bins = Binning::new(counted, 0);
        let own = score_bins.apply(values());
        let binned = Binned::new(data.columns.iter().chain([&own]).collect());
        let settings = TreeSettings {
            leaves: ((0.4 * total.sqrt()) as usize).clamp(4, 31),
            least_rows: 10.0,
            ridge: 10.0,
            rate: (0.08 / self.budget.effort).min(0.5) as f32,
            row_share: 1.0,
            column_share: 0.6,
            is_random: true,
            most_rounds: self.budget.most_rounds,
        };
        let folds = folds.split(&self.scored);
        let boosted = boost(self.run, &binned, &targets, &folds, settings, self.stream + SPREAD)?;
        let level = targets.repeated(&targets.best_constant(&self.scored));
        let gain =
            targets.total(&level, &self.scored) - targets.total(&boosted.held_out, &self.scored);
        // Stopping at the best round gains a nat or so by chance.
        Ok((gain > 1.5)
            .then_some((Spread { score_bins, forests: boosted.forests }, boosted.held_out)))
    }

    /// Adds the smooth learners, blends all of them, and learns the spread if that is wanted.
    pub(crate) fn finish(
        mut self,
        data: &Prepared,
        folds: &Folds,
        wants_spread: bool,
    ) -> Result<Learnt, RunError> {
        let (linear_loss, ridge) = self.add_linear(&data.features);
        self.add_networks(&data.features, ridge)?;
        let (weights, _) = self.blend(&self.scored, None);
        let mut is_kept = weights.iter().map(|&weight| weight >= LEAST_WEIGHT);
        self.candidates.retain(|_| is_kept.next() == Some(true));
        let (weights, loss) = self.blend(&self.scored, None);
        let members = Vec::from_iter(self.candidates.iter().map(|c| &c.held_out[..]));
        let scores = blended(&self.targets.repeated(&self.constant), &members, &weights);
        let spread = if wants_spread { self.spread(data, &scores, folds)? } else { None };
        let (spread, spreads) = spread.unzip();

        let kept = self.candidates.into_iter().zip(weights).filter(|(_, weight)| *weight > 0.0);
        let kept: Vec<(Candidate, f64)> = kept.collect();
        let is_cut_short = kept.iter().any(|(kept, weight)| kept.is_cut_short && *weight > 0.25);
        let members =
            kept.into_iter().map(|(kept, weight)| Member { weight, ..kept.member }).collect();
        let predictor = Predictor { constant: self.constant, units: self.units, members, spread };
        let held_out = predictor.restored(&scores, spreads.as_deref());
        Ok(Learnt {
            predictor,
            held_out,
            linear_ratio: linear_loss / loss.max(1e-300),
            is_cut_short,
        })
    }
}
