//! Boosting on all the folds in step, until their held-out rows stop gaining.

use rand::RngExt;
use treewise_core::RunError;
use treewise_core::internal::{Rng, Run, map_items};

use super::bins::Column;
use super::effects::{Effects, EffectsFit, MANY_LEVELS};
use super::grow::{Binned, Grower, Residuals, TreeSettings};
use super::tree::{Partition, Tree};
use crate::folds::Fold;
use crate::loss::{Derivatives, Targets, dot};

/// Rounds between two looks at the held-out rows.
const STAGE: usize = 5;
/// The stages over which the held-out loss must fall, and the share that it must fall by.
const PATIENCE: usize = 6;
const LEAST_GAIN: f64 = 1e-3;
/// A long fit has little noise to fear, so the rate grows by its first value in so many rounds.
const RATE_ROUNDS: f32 = 400.0;
const MOST_RATE: f32 = 0.3;

/// A sum of trees for each output.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Forest {
    #[cfg_attr(feature = "serde", serde(with = "crate::packed"))]
    start: Vec<f32>,
    /// Round by round, and within a round output by output.
    trees: Vec<Tree>,
    effects: Vec<Effects>,
}

impl Forest {
    pub(crate) fn parameter_count(&self) -> usize {
        let effects = self.effects.iter().map(|effects| effects.values.len() - 1);
        self.trees.iter().map(|tree| tree.values.len()).chain(effects).sum()
    }

    /// Whether it gives so many `outputs` from columns with these numbers of `levels`.
    pub(crate) fn is_sound(&self, levels: &[usize], outputs: usize) -> bool {
        let suits = |Effects { column, output, values }: &Effects| {
            levels.get(*column).is_some_and(|&levels| levels + 1 == values.len())
                && *output < outputs
                && crate::are_moderate(values)
        };
        self.start.len() == outputs
            && crate::are_moderate(&self.start)
            && self.trees.iter().all(|tree| tree.is_sound(levels.len()))
            && self.effects.iter().all(suits)
    }

    /// Sets `scores`, output by output, for all the `rows` of `columns`.
    pub(crate) fn predict(&self, columns: &[&Column], rows: usize, scores: &mut [f32]) {
        let stride = scores.len() / self.start.len();
        let (mut order, mut partition) = (Vec::from_iter(0..rows as u32), Partition::default());
        for (output, scores) in scores.chunks_exact_mut(stride).enumerate() {
            scores.fill(self.start[output]);
            for tree in self.trees.iter().skip(output).step_by(self.start.len()) {
                tree.add_to(columns, &mut order, scores, &mut partition);
            }
            for effects in self.effects.iter().filter(|effects| effects.output == output) {
                let rows = scores.iter_mut().zip(&columns[effects.column].codes);
                rows.for_each(|(score, &code)| *score += effects.values[code as usize]);
            }
        }
    }
}

/// One fold's forest as it grows.
struct FoldFit<'a> {
    fold: &'a Fold,
    forest: Forest,
    effects: Vec<EffectsFit>,
    scores: Vec<f32>,
    derivatives: Derivatives,
    grower: Grower,
    /// The rows that the present tree sees, and all the others that need scores.
    seen: Vec<u32>,
    unseen: Vec<u32>,
    rng: Rng,
}

impl<'a> FoldFit<'a> {
    fn new(data: &Binned<'_>, targets: &Targets, fold: &'a Fold, grower: Grower, rng: Rng) -> Self {
        let start = targets.best_constant(&fold.fit_weights);
        let (scores, mut derivatives) = (targets.repeated(&start), targets.derivatives());
        targets.evaluate(&scores, &mut derivatives);
        let many = data.columns.iter().enumerate().filter(|(_, c)| c.levels >= MANY_LEVELS);
        let effects = many
            .flat_map(|(j, c)| (0..start.len()).map(move |k| EffectsFit::new(j, k, c.levels)))
            .collect();
        let forest = Forest { start, trees: Vec::new(), effects: Vec::new() };
        let (seen, unseen) = (Vec::new(), Vec::new());
        Self { fold, forest, effects, scores, derivatives, grower, seen, unseen, rng }
    }

    fn draw_rows(&mut self, share: f32) {
        let fitted = &self.fold.fitted;
        self.seen.resize(fitted.len(), 0);
        self.unseen.resize(fitted.len(), 0);
        let (mut seen, limit) = (0, (share * 256.0) as u16);
        // Each row takes one byte of a draw, and is written to both lists to spare a branch.
        for (block, rows) in fitted.chunks(8).enumerate() {
            let draws = if share < 1.0 { self.rng.random::<u64>() } else { 0 }.to_le_bytes();
            for (k, (&row, draw)) in rows.iter().zip(draws).enumerate() {
                (self.seen[seen], self.unseen[8 * block + k - seen]) = (row, row);
                seen += usize::from(u16::from(draw) < limit);
            }
        }
        self.seen.truncate(seen);
        self.unseen.truncate(fitted.len() - seen);
        self.unseen.extend(&self.fold.held_out);
    }

    /// Runs the `rounds`, and returns the held-out loss.
    fn advance(
        &mut self,
        data: &Binned<'_>,
        targets: &Targets,
        settings: &TreeSettings,
        rounds: std::ops::Range<usize>,
    ) -> f64 {
        let (stride, weights) = (targets.stride(), &self.fold.fit_weights[..]);
        let rate = settings.rate * (1.0 + rounds.start as f32 / RATE_ROUNDS);
        let rate = rate.min(MOST_RATE.max(settings.rate));
        for effects in &mut self.effects {
            let Effects { column, output, .. } = effects.effects;
            let share = f64::from(rate * rounds.len() as f32).min(0.5);
            let (residuals, scores) =
                (self.derivatives.of(output, weights), &mut self.scores[output * stride..]);
            let gain = effects.step(data.columns[column], residuals, share, scores);
            self.grower.gains[column] += gain * rounds.len() as f64;
            if output + 1 == targets.loss.outputs() {
                targets.evaluate(&self.scores, &mut self.derivatives);
            }
        }
        for _ in rounds {
            for output in 0..targets.loss.outputs() {
                self.draw_rows(settings.row_share);
                let scores = &mut self.scores[output * stride..][..stride];
                let (residuals, rng) = (self.derivatives.of(output, weights), &mut self.rng);
                let tree = self.grower.grow(data, residuals, &mut self.seen, scores, rate, rng);
                tree.add_to(&data.columns, &mut self.unseen, scores, &mut self.grower.partition);
                self.forest.trees.push(tree);
            }
            targets.evaluate(&self.scores, &mut self.derivatives);
        }
        dot(&self.derivatives.losses, &self.fold.score_weights)
    }
}

impl Derivatives {
    fn of<'a>(&'a self, output: usize, weights: &'a [f32]) -> Residuals<'a> {
        let rows = output * weights.len()..(output + 1) * weights.len();
        let (gradients, curvatures) = (&self.gradients[rows.clone()], &self.curvatures[rows]);
        Residuals { gradients, curvatures, weights }
    }
}

/// The forests of all the folds.
pub(crate) struct Boosted {
    pub(crate) forests: Vec<Forest>,
    /// Each row's scores from the fold that held it out.
    pub(crate) held_out: Vec<f32>,
    /// The fall in the loss that each column gave.
    pub(crate) gains: Vec<f64>,
    pub(crate) rounds: usize,
    /// Whether the held-out rows still gained in the last round allowed.
    pub(crate) is_cut_short: bool,
}

/// Boosts a forest for each fold, whose random streams follow `stream`.
pub(crate) fn boost(
    run: Run<'_>,
    data: &Binned<'_>,
    targets: &Targets,
    folds: &[Fold],
    settings: TreeSettings,
    stream: u64,
) -> Result<Boosted, RunError> {
    let width = data.columns.len();
    let new = |(k, fold)| {
        FoldFit::new(data, targets, fold, Grower::new(settings, width), run.rng(stream + k as u64))
    };
    let mut fits: Vec<FoldFit<'_>> = map_items(folds.iter().enumerate(), 1, new);
    let mut held_out = targets.repeated(&fits[0].forest.start);
    let first = fits.iter().map(|fit| dot(&fit.derivatives.losses, &fit.fold.score_weights));
    let (mut least, mut rounds, mut done) = (vec![first.sum::<f64>()], 0, 0);
    let is_cut_short = loop {
        let best = least[least.len() - 1];
        if least.len() > PATIENCE && best >= (1.0 - LEAST_GAIN) * least[least.len() - 1 - PATIENCE]
        {
            break false;
        }
        if done == settings.most_rounds {
            break rounds == done;
        }
        let stage = done..settings.most_rounds.min(done + STAGE);
        let advance = |fit: &mut FoldFit<'_>| fit.advance(data, targets, &settings, stage.clone());
        let losses: Vec<f64> = map_items(&mut fits, 1, advance);
        let loss: f64 = losses.iter().sum();
        done = stage.end;
        run.tick("boosting trees", done, loss)?;
        least.push(loss.min(best));
        if loss < best {
            rounds = done;
            for fit in &mut fits {
                fit.fold.copy_held_out(&fit.scores, &mut held_out, targets.stride());
                fit.forest.effects = fit.effects.iter().map(|fit| fit.effects.clone()).collect();
            }
        }
    };
    let gains = (0..width).map(|j| fits.iter().map(|fit| fit.grower.gains[j]).sum()).collect();
    let mut forests: Vec<Forest> = fits.into_iter().map(|fit| fit.forest).collect();
    forests.iter_mut().for_each(|forest| forest.trees.truncate(rounds * targets.loss.outputs()));
    Ok(Boosted { forests, held_out, gains, rounds, is_cut_short })
}
