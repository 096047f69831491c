//! The fitted learners of one response, and their predictions.

use std::cell::OnceCell;
use std::ops::Range;

use crate::blend::blended;
use crate::loss::PAD;
use crate::smooth::linear::Linear;
use crate::smooth::network::{Network, NetworkRows};
use crate::trees::bins::{Binning, Column};
use crate::trees::boosting::Forest;

/// Some rows, in the forms that the learners read.
pub(crate) struct Prepared {
    pub(crate) rows: usize,
    pub(crate) columns: Vec<Column>,
    pub(crate) features: Vec<Vec<f32>>,
}

/// One kind of model, fitted to each fold.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(crate) enum Learner {
    Trees(Vec<Forest>),
    Linear(Vec<Linear>),
    Network(Vec<Network>),
}

/// A learner with its place in the blend.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Member {
    pub(crate) weight: f64,
    /// Set if the learner's score is the logarithm of the target over its mean.
    pub(crate) logarithm: Option<Logarithm>,
    pub(crate) learner: Learner,
}

/// How the logarithm of a target over its mean becomes a standardised target.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Logarithm {
    /// The target's mean over its deviation.
    pub(crate) unit: f32,
    /// The logarithm is held under this, since an error in it grows exponentially.
    pub(crate) most: f32,
}

impl Logarithm {
    pub(crate) fn undo(self, scores: &mut [f32]) {
        scores.iter_mut().for_each(|score| *score = self.unit * score.min(self.most).exp_m1());
    }
}

/// Forests of the logarithm of the size of a row's error. They read the row's score too.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Spread {
    pub(crate) score_bins: Binning,
    pub(crate) forests: Vec<Forest>,
}

/// The blend of learners for one response.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Predictor {
    /// The best constant score of each output.
    #[cfg_attr(feature = "serde", serde(with = "crate::packed"))]
    pub(crate) constant: Vec<f32>,
    /// The centre and the scale that the scores are standardised by.
    pub(crate) units: (f64, f64),
    pub(crate) members: Vec<Member>,
    pub(crate) spread: Option<Spread>,
}

/// The mean over `folds` of the `length` scores that `predict` sets.
fn fold_mean(folds: &Range<usize>, length: usize, predict: impl Fn(usize, &mut [f32])) -> Vec<f32> {
    let (mut means, mut scores) = (vec![0.0; length], vec![0.0; length]);
    for fold in folds.clone() {
        predict(fold, &mut scores);
        means.iter_mut().zip(&scores).for_each(|(mean, s)| *mean += s / folds.len() as f32);
    }
    means
}

impl Learner {
    pub(crate) fn parameter_count(&self) -> usize {
        match self {
            Self::Trees(all) => all.iter().map(Forest::parameter_count).sum(),
            Self::Linear(all) => all.iter().map(Linear::parameter_count).sum(),
            Self::Network(all) => all.iter().map(Network::parameter_count).sum(),
        }
    }
}

impl Predictor {
    /// The number of columns that it gives: its scores, and any spread.
    pub(crate) fn width(&self) -> usize {
        self.constant.len().saturating_sub(1).max(1) + usize::from(self.spread.is_some())
    }

    /// Whether it has so many `folds`, over columns of these `levels` and so many `features`.
    pub(crate) fn is_sound(&self, folds: usize, levels: &[usize], features: usize) -> bool {
        fn each<T>(all: &[T], folds: usize, is_sound: impl Fn(&T) -> bool) -> bool {
            all.len() == folds && all.iter().all(is_sound)
        }
        let outputs = self.constant.len();
        let is_member_sound = |member: &Member| match &member.learner {
            Learner::Trees(all) => each(all, folds, |forest| forest.is_sound(levels, outputs)),
            Learner::Linear(all) => each(all, folds, |model| model.is_sound(features, outputs)),
            Learner::Network(all) => each(all, folds, |model| model.is_sound(features, outputs)),
        };
        let is_spread_sound = |Spread { score_bins, forests }: &Spread| {
            let levels = [levels, &[0]].concat();
            score_bins.is_sound()
                && score_bins.levels() == 0
                && each(forests, folds, |forest| forest.is_sound(&levels, 1))
        };
        (1..=crate::MOST_CLASSES).contains(&outputs)
            && crate::are_moderate(&self.constant)
            && self.members.iter().all(is_member_sound)
            && self.spread.as_ref().is_none_or(is_spread_sound)
    }

    /// The columns that standardised `scores` and any `spreads` stand for. Classes are measured
    /// against the first.
    pub(crate) fn restored(&self, scores: &[f32], spreads: Option<&[f32]>) -> Vec<Vec<f64>> {
        let outputs: Vec<&[f32]> =
            scores.chunks_exact(scores.len() / self.constant.len()).collect();
        let (centre, scale) = self.units;
        let mut all: Vec<Vec<f64>> = match outputs[..] {
            [only] => vec![only.iter().map(|&score| centre + scale * f64::from(score)).collect()],
            _ => {
                let odds = |class: &&[f32]| {
                    class.iter().zip(outputs[0]).map(|(a, b)| f64::from(a - b)).collect()
                };
                outputs[1..].iter().map(odds).collect()
            }
        };
        all.extend(spreads.map(|spreads| spreads.iter().map(|&s| s.into()).collect()));
        all
    }

    /// Its columns for some rows, from the mean of the models of these `folds`.
    pub(crate) fn predict(&self, data: &Prepared, folds: &Range<usize>) -> Vec<Vec<f64>> {
        let (stride, rows) = (data.rows.next_multiple_of(PAD), data.rows);
        let (mut columns, network_rows) = (Vec::from_iter(&data.columns), OnceCell::new());
        let of_member = |member: &Member| {
            fold_mean(folds, stride * self.constant.len(), |fold, scores| {
                match &member.learner {
                    Learner::Trees(all) => all[fold].predict(&columns, rows, scores),
                    Learner::Linear(all) => all[fold].predict(&data.features, scores),
                    Learner::Network(all) => {
                        let inputs =
                            network_rows.get_or_init(|| NetworkRows::new(&data.features, rows));
                        all[fold].predict(inputs, &Vec::from_iter(0..rows as u32), scores, stride);
                    }
                }
                member.logarithm.inspect(|logarithm| logarithm.undo(scores));
            })
        };
        let each: Vec<Vec<f32>> = self.members.iter().map(of_member).collect();
        let centre =
            Vec::from_iter(self.constant.iter().flat_map(|&c| std::iter::repeat_n(c, stride)));
        let weights = Vec::from_iter(self.members.iter().map(|member| member.weight));
        let scores = blended(&centre, &Vec::from_iter(each.iter().map(Vec::as_slice)), &weights);
        let Some(Spread { score_bins, forests }) = &self.spread else {
            return self.restored(&scores, None);
        };
        let own = score_bins.apply(scores[..rows].iter().map(|&score| score.into()));
        columns.push(&own);
        let spreads =
            fold_mean(folds, stride, |fold, out| forests[fold].predict(&columns, rows, out));
        self.restored(&scores, Some(&spreads))
    }
}
