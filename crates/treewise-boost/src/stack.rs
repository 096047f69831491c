//! Boosted trees, a linear model and a network, blended out of fold for each of some responses.

use std::ops::{Range, RangeInclusive};

use treewise_core::internal::{Run, SortByNumber, map_items, thread_count};
use treewise_core::{RunError, Samples};
use treewise_linalg::Matrix;
use treewise_linalg::internal::map_indices;

use crate::folds::Folds;
use crate::gaps::{DRAWS, GapModel};
use crate::loss::Loss;
use crate::predictor::{Learner, Predictor, Prepared};
use crate::smooth::features::Feature;
use crate::training::Training;
use crate::trees::bins::{Binning, binned};
use crate::trees::grow::Binned;

/// The rows that go through the trees together: enough to repay each split, and few enough to stay
/// in the cache.
const BLOCK: usize = 4096;
/// The most rows that features are measured on.
const MEASURED_ROWS: usize = 50_000;

/// What one column of the inputs holds. NaN is a gap.
#[derive(Clone, Debug)]
pub struct Input {
    /// The number of its categories, which it holds as 0, 1, 2 and so on. Any other number is a
    /// category that is unknown. A column of numbers has none.
    pub levels: usize,
    /// The smooth learners hold its numbers within these.
    pub limits: RangeInclusive<f64>,
}

/// Something to predict of each row.
#[derive(Clone, Debug)]
pub struct Response {
    /// How its scores are fitted.
    pub loss: Loss,
    /// Its values. Only those with weight are read.
    pub values: Vec<f64>,
    /// The weight of each row.
    pub weights: Vec<f64>,
    /// What a loss with a link adds to each score.
    pub offsets: Option<Vec<f64>>,
    /// Whether each value is only a lower bound, for [`Loss::Robust`].
    pub is_bound: Option<Vec<bool>>,
    /// Whether to predict the size of the errors too.
    pub wants_spread: bool,
}

/// How hard to work.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// About the time to take, where the usual is 1.
    pub effort: f64,
    /// The most rounds of boosting.
    pub most_rounds: usize,
}

/// The fitted learners of all the responses.
///
/// For each response in turn it gives the score, or the log odds of each class against the first,
/// and then the logarithm of the relative size of the error if that varies.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Stack {
    folds: usize,
    binnings: Vec<Binning>,
    features: Vec<Feature>,
    gaps: GapModel,
    predictors: Vec<Predictor>,
}

/// A stack, and what its fit found.
#[derive(Debug)]
pub struct StackFit {
    /// The stack.
    pub stack: Stack,
    /// Its columns for each row, from the fold that held the row out.
    pub held_out: Matrix,
    /// The share of the trees' gain that each input gave.
    pub gains: Vec<f64>,
    /// The held-out loss of the linear model alone over that of the blend, in the worst response.
    pub linear_ratio: f64,
    /// The most rounds of boosting that were kept.
    pub rounds: usize,
    /// Whether trees that matter still gained in the last round allowed.
    pub is_cut_short: bool,
}

/// A stack's columns for some rows.
#[derive(Debug)]
pub struct Scores {
    /// One row for each row of the inputs, and then [`DRAWS`] more for each of those `drawn`.
    pub values: Matrix,
    /// The rows, in order, with a gap where the fit met too few to learn from.
    pub drawn: Vec<usize>,
}

impl Stack {
    /// Fits the `responses` to the rows of `x`, whose columns are these `inputs`.
    pub fn fit(
        run: Run<'_>,
        x: Samples<'_>,
        inputs: &[Input],
        responses: &[Response],
        folds: &Folds,
        budget: Budget,
    ) -> Result<StackFit, RunError> {
        let (rows, width, value) = (x.rows(), x.columns(), |row, column| x.get(row, column));
        let counts = |&row: &usize| responses.iter().any(|response| response.weights[row] > 0.0);
        let counted: Vec<usize> = (0..rows).filter(counts).collect();
        let binnings = map_indices(width, 1, |j| {
            Binning::new(counted.iter().map(|&row| x.get(row, j)), inputs[j].levels)
        });
        let columns = binned(&binnings, rows, value);
        let (mut trainings, mut gains) = (Vec::new(), vec![0.0; width]);
        let grouped = Binned::new(columns.iter().collect());
        for (number, response) in (1..).zip(responses) {
            let mut training = Training::new(run, response, folds, budget, number << 40);
            training.add_trees(&grouped)?;
            gains.iter_mut().zip(&training.gains).for_each(|(sum, gain)| *sum += gain);
            trainings.push(training);
        }
        drop(grouped);

        let mut order = Vec::from_iter(0..width);
        order.sort_falling(|&k| gains[k]);
        let sample =
            Vec::from_iter(counted.iter().copied().step_by(counted.len().div_ceil(MEASURED_ROWS)));
        let features = Feature::choose(x, &sample, inputs, &order);
        let values = map_indices(features.len(), 1, |k| features[k].values(rows, value));
        let data = Prepared { rows, columns, features: values };
        let rounds = trainings.iter().map(|training| training.rounds).max().unwrap_or(0);
        let finish = |(training, response): (Training<'_>, &Response)| {
            training.finish(&data, folds, response.wants_spread)
        };
        let learnt: Vec<_> =
            trainings.into_iter().zip(responses).map(finish).collect::<Result<_, _>>()?;

        let all: Vec<&Vec<f64>> = learnt.iter().flat_map(|learnt| &learnt.held_out).collect();
        Ok(StackFit {
            held_out: Matrix::from_fn(rows, all.len(), |row, k| all[k][row]),
            linear_ratio: learnt.iter().map(|learnt| learnt.linear_ratio).fold(0.0, f64::max),
            is_cut_short: learnt.iter().any(|learnt| learnt.is_cut_short),
            stack: Self {
                folds: folds.used(),
                binnings,
                features,
                gaps: GapModel::new(x, &sample, inputs, &order),
                predictors: learnt.into_iter().map(|learnt| learnt.predictor).collect(),
            },
            gains,
            rounds,
        })
    }

    /// The number of columns that it takes.
    pub fn inputs(&self) -> usize {
        self.binnings.len()
    }

    /// The number of columns that it gives for each response, and whether the last is a spread.
    pub fn outputs(&self) -> Vec<(usize, bool)> {
        self.predictors.iter().map(|one| (one.width(), one.spread.is_some())).collect()
    }

    /// The number of columns that it gives.
    pub fn width(&self) -> usize {
        self.predictors.iter().map(Predictor::width).sum()
    }

    /// The number of its leaves, effects and weights.
    pub fn parameter_count(&self) -> usize {
        let of_predictor = |predictor: &Predictor| {
            let forests = predictor.spread.iter().flat_map(|spread| &spread.forests);
            let members = predictor.members.iter().map(|member| member.learner.parameter_count());
            members.chain(forests.map(|forest| forest.parameter_count())).sum::<usize>()
        };
        self.predictors.iter().map(of_predictor).sum()
    }

    /// The shares of the blend that go to trees, to linear models and to networks.
    pub fn shares(&self) -> [f64; 3] {
        let mut shares = [0.0; 3];
        for member in self.predictors.iter().flat_map(|predictor| &predictor.members) {
            shares[match member.learner {
                Learner::Trees(_) => 0,
                Learner::Linear(_) => 1,
                Learner::Network(_) => 2,
            }] += member.weight;
        }
        shares.map(|share| share / shares.iter().sum::<f64>().max(1e-300))
    }

    /// Whether its parts agree, which those of a damaged file may not.
    pub fn is_sound(&self) -> bool {
        let levels: Vec<usize> = self.binnings.iter().map(Binning::levels).collect();
        (1..=usize::from(u8::MAX)).contains(&self.folds)
            && self.binnings.iter().all(Binning::is_sound)
            && self.features.iter().all(|feature| feature.is_sound(levels.len()))
            && self.gaps.is_sound(levels.len())
            && !self.predictors.is_empty()
            && self
                .predictors
                .iter()
                .all(|one| one.is_sound(self.folds, &levels, self.features.len()))
    }

    /// Fills `out` with the columns for a table whose cells `value` gives.
    fn fill(
        &self,
        value: impl Fn(usize, usize) -> f64 + Sync,
        folds: &Range<usize>,
        out: &mut [f64],
    ) {
        let (width, rows) = (self.width(), out.len() / self.width());
        let features = self.features.iter().map(|feature| feature.values(rows, &value)).collect();
        let data = Prepared { rows, columns: binned(&self.binnings, rows, value), features };
        let columns = self.predictors.iter().flat_map(|predictor| predictor.predict(&data, folds));
        for (k, column) in columns.enumerate() {
            out.chunks_exact_mut(width).zip(column).for_each(|(row, score)| row[k] = score);
        }
    }

    /// Its columns for the rows of `x`: from the models of one `fold`, or else from all of them.
    pub fn predict(&self, x: Samples<'_>, fold: Option<usize>) -> Scores {
        let (folds, width) = (fold.map_or(0..self.folds, |fold| fold..fold + 1), self.width());
        let drawn: Vec<usize> = (0..x.rows()).filter(|&row| self.gaps.has_gaps(x, row)).collect();
        let mut values = Matrix::zeros(x.rows() + DRAWS * drawn.len(), width);
        let (whole, draws) = values.as_mut_slice().split_at_mut(x.rows() * width);
        // No row's answer depends on its block, so the blocks may follow the threads.
        let block = x.rows().div_ceil(thread_count()).clamp(256, BLOCK);
        map_items(whole.chunks_mut(block * width).enumerate(), 1, |(k, out)| {
            self.fill(|row, column| x.get(k * block + row, column), &folds, out);
        });
        let blocks = draws.chunks_mut(BLOCK * width).zip(drawn.chunks(BLOCK / DRAWS));
        map_items(blocks, 1, |(out, rows)| {
            let mut filled =
                Matrix::from_fn(DRAWS * rows.len(), x.columns(), |i, j| x.get(rows[i / DRAWS], j));
            let copies = filled.as_mut_slice().chunks_exact_mut(DRAWS * x.columns());
            copies.for_each(|copies| self.gaps.draw(copies));
            self.fill(|row, column| filled[(row, column)], &folds, out);
        });
        Scores { values, drawn }
    }
}
