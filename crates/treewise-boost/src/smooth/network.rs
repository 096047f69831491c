//! A network of two layers of tanh units, trained by Adam.

use rand::RngExt;
use rand::seq::SliceRandom;
use treewise_core::RunError;
use treewise_core::internal::{Rng, Run};
use treewise_linalg::internal::{Isa, Simd, dispatch};

use super::kernels::{self, Adam, Left, Row, TILE, UNITS, activate, multiply, through_tanh};
use super::whitening::Whitening;
use crate::folds::Fold;
use crate::loss::{Derivatives, Targets};

pub(crate) const BATCH: usize = 64;
/// The scale of the learning rate, which rises briefly and then falls to zero.
const RATE: f32 = 0.007;
/// Features are held within this, so that one far value saturates no layer.
const FARTHEST: f32 = 5.0;

/// The rows of a table as the first layer reads them: the features, a 1, and zeros to fill a tile.
pub(crate) struct NetworkRows {
    values: Vec<f32>,
    width: usize,
}

fn padded_width(features: usize) -> usize {
    (features + 1).next_multiple_of(TILE)
}

impl NetworkRows {
    pub(crate) fn new(features: &[Vec<f32>], rows: usize) -> Self {
        let width = padded_width(features.len());
        let mut values = vec![0.0; rows * width];
        for (i, row) in values.chunks_exact_mut(width).enumerate() {
            for (value, feature) in row.iter_mut().zip(features) {
                *value = feature[i].clamp(-FARTHEST, FARTHEST);
            }
            row[features.len()] = 1.0;
        }
        Self { values, width }
    }

    /// Whitens the first `count` columns in the directions whose variance is above `least`.
    pub(crate) fn whiten(&mut self, count: usize, least: f64) -> Option<Whitening> {
        let whitening = Whitening::new(&self.values, self.width, count, least)?;
        whitening.map_rows(&mut self.values, self.width);
        Some(whitening)
    }

    /// The cost of a step, where that with few features is 1.
    pub(crate) fn cost(&self) -> f64 {
        1.0 + self.width as f64 / 128.0
    }
}

/// How long a network trains, and how fast its weights decay beside the learning rate.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub(crate) steps: usize,
    pub(crate) decay: f32,
}

/// The weights, as rows of 64: the first layer, the second, the second's biases, the outputs' biases,
/// and a row for each output, with zeros to fill a tile.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Network(#[cfg_attr(feature = "serde", serde(with = "crate::packed"))] Vec<f32>);

/// The places of the second layer, its biases, the outputs' biases and the outputs, among the rows.
fn places(width: usize) -> [usize; 4] {
    [width, width + UNITS, width + UNITS + 1, width + UNITS + 2]
}

fn weight_count(width: usize, outputs: usize) -> usize {
    (places(width)[3] + outputs.next_multiple_of(TILE)) * UNITS
}

/// One batch on its way through the layers.
struct Pass {
    width: usize,
    inputs: Vec<f32>,
    units: [Vec<Row>; 2],
    errors: [Vec<Row>; 2],
    transposed: Vec<Row>,
    /// Output by output.
    scores: Vec<f32>,
}

impl Pass {
    fn new(width: usize, outputs: usize) -> Self {
        let layer = |rows: usize| vec![[0.0; UNITS]; rows];
        Self {
            width,
            inputs: vec![0.0; BATCH * width],
            units: [layer(BATCH), layer(BATCH)],
            errors: [layer(BATCH), layer(BATCH)],
            transposed: layer(UNITS),
            scores: vec![0.0; BATCH * outputs],
        }
    }

    fn load(&mut self, all: &NetworkRows, rows: &[u32]) {
        for (out, &row) in self.inputs.chunks_exact_mut(self.width).zip(rows) {
            out.copy_from_slice(&all.values[row as usize * self.width..][..self.width]);
        }
    }

    #[inline(always)]
    fn forward<S: Simd>(&mut self, simd: S, weights: &[Row]) {
        let ([second, bias, shifts, last], [lower, upper]) = (places(self.width), &mut self.units);
        multiply(simd, Left::rows(&self.inputs, self.width), &weights[..second], lower);
        activate(simd, lower, &[0.0; UNITS]);
        multiply(simd, Left::rows(lower.as_flattened(), UNITS), &weights[second..bias], upper);
        activate(simd, upper, &weights[bias]);
        for (k, scores) in self.scores.chunks_exact_mut(BATCH).enumerate() {
            for (score, units) in scores.iter_mut().zip(upper.iter()) {
                *score = weights[shifts][k] + kernels::dot(simd, units, &weights[last + k]);
            }
        }
    }

    /// Sets `gradient`, from the `slopes` of the loss in the scores, which fill whole tiles.
    #[inline(always)]
    fn backward<S: Simd>(
        &mut self,
        simd: S,
        weights: &[Row],
        slopes: &[f32],
        gradient: &mut [Row],
    ) {
        let ([second, bias, shifts, last], outputs) =
            (places(self.width), self.scores.len() / BATCH);
        let ([lower, upper], [lower_errors, upper_errors]) = (&self.units, &mut self.errors);
        let by_output = Left::rows(slopes, BATCH);
        multiply(simd, by_output, upper, &mut gradient[last..]);
        for (sum, slopes) in gradient[shifts].iter_mut().zip(slopes.chunks_exact(BATCH)) {
            *sum = slopes.iter().sum();
        }
        multiply(simd, by_output.transposed(), &weights[last..last + outputs], upper_errors);
        through_tanh(upper_errors, upper);
        let mut sums = [0.0; UNITS];
        for errors in upper_errors.iter() {
            sums.iter_mut().zip(errors).for_each(|(sum, error)| *sum += error);
        }
        gradient[bias] = sums;
        let by_unit = Left::rows(lower.as_flattened(), UNITS).transposed();
        multiply(simd, by_unit, upper_errors, &mut gradient[second..bias]);
        for (i, row) in weights[second..][..UNITS].iter().enumerate() {
            self.transposed.iter_mut().zip(row).for_each(|(column, &weight)| column[i] = weight);
        }
        multiply(
            simd,
            Left::rows(upper_errors.as_flattened(), UNITS),
            &self.transposed,
            lower_errors,
        );
        through_tanh(lower_errors, lower);
        let by_input = Left::rows(&self.inputs, self.width).transposed();
        multiply(simd, by_input, lower_errors, &mut gradient[..second]);
    }
}

/// A network's gradient on one batch after another.
struct Trainer {
    pass: Pass,
    batch: Targets,
    derivatives: Derivatives,
    slopes: Vec<f32>,
    gradient: Vec<f32>,
}

impl Trainer {
    fn new(width: usize, targets: &Targets) -> Self {
        let (outputs, batch) = (targets.loss.outputs(), targets.select(&[0; BATCH]));
        Self {
            pass: Pass::new(width, outputs),
            derivatives: batch.derivatives(),
            batch,
            slopes: vec![0.0; BATCH * outputs.next_multiple_of(TILE)],
            gradient: vec![0.0; weight_count(width, outputs)],
        }
    }

    /// Sets the gradient of the sum of the losses of the batch, whose rows have these `weights`.
    fn differentiate(&mut self, isa: Isa, network: &Network, weights: &[f32; BATCH]) {
        let layers = network.0.as_chunks().0;
        dispatch!(isa, simd => self.pass.forward(simd, layers));
        self.batch.evaluate(&self.pass.scores, &mut self.derivatives);
        let rows = self.derivatives.gradients.iter().zip(weights.iter().cycle());
        self.slopes.iter_mut().zip(rows).for_each(|(slope, (g, weight))| *slope = g * weight);
        let gradient = self.gradient.as_chunks_mut().0;
        dispatch!(isa, simd => self.pass.backward(simd, layers, &self.slopes, gradient));
    }
}

impl Network {
    fn random(width: usize, start: &[f32], rng: &mut Rng) -> Self {
        let [second, bias, shifts, last] = places(width);
        let size = |row: usize| match row {
            _ if row < second => 1.0 / (width as f32).sqrt(),
            _ if row < bias => 0.2,
            _ if (last..last + start.len()).contains(&row) => 0.05,
            _ => 0.0,
        };
        let draw = |at: usize| size(at / UNITS) * rng.random_range(-1.0..1.0);
        let mut weights: Vec<f32> = (0..weight_count(width, start.len())).map(draw).collect();
        weights[shifts * UNITS..][..start.len()].copy_from_slice(start);
        Self(weights)
    }

    /// Trains a network on a fold, at a rate that falls to zero.
    pub(crate) fn train(
        run: Run<'_>,
        rows: &NetworkRows,
        targets: &Targets,
        fold: &Fold,
        Schedule { steps, decay }: Schedule,
        rng: &mut Rng,
    ) -> Result<Self, RunError> {
        let mut network = Self::random(rows.width, &targets.best_constant(&fold.fit_weights), rng);
        let (mut trainer, mut adam) =
            (Trainer::new(rows.width, targets), Adam::new(network.0.len()));
        let (isa, mut order, mut next) = (Isa::best(), fold.fitted.clone(), usize::MAX);
        let (mut batch, mut weights) = ([0; BATCH], [0.0; BATCH]);
        for step in 0..if order.is_empty() { 0 } else { steps } {
            for (k, row) in batch.iter_mut().enumerate() {
                if next >= order.len() {
                    order.shuffle(rng);
                    next = 0;
                }
                (*row, next) = (order[next], next + 1);
                let (at, batch) = (*row as usize, &mut trainer.batch);
                (batch.values[k], batch.exact[k]) = (targets.values[at], targets.exact[at]);
                (batch.offsets[k], weights[k]) = (targets.offsets[at], fold.fit_weights[at]);
            }
            trainer.pass.load(rows, &batch);
            trainer.differentiate(isa, &network, &weights);
            let done = (step as f32 + 0.5) / steps as f32;
            let rate = RATE * (20.0 * done).min(1.0 - done) * (1.0 - done);
            dispatch!(isa, simd => adam.step(simd, &mut network.0, &trainer.gradient, rate, decay));
            run.check()?;
        }
        Ok(network)
    }

    /// Makes a network that was trained on whitened rows read them as they come.
    pub(crate) fn absorb(&mut self, whitening: &Whitening) {
        whitening.absorb_into(&mut self.0, UNITS);
    }

    pub(crate) fn parameter_count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_sound(&self, features: usize, outputs: usize) -> bool {
        outputs <= UNITS
            && self.0.len() == weight_count(padded_width(features), outputs)
            && crate::are_moderate(&self.0)
    }

    /// Sets the scores of some `rows`, among `scores` that lie output by output.
    pub(crate) fn predict(
        &self,
        all: &NetworkRows,
        rows: &[u32],
        scores: &mut [f32],
        stride: usize,
    ) {
        let mut pass = Pass::new(all.width, scores.len() / stride);
        for rows in rows.chunks(BATCH) {
            pass.load(all, rows);
            dispatch!(Isa::best(), simd => pass.forward(simd, self.0.as_chunks().0));
            for (out, found) in scores.chunks_exact_mut(stride).zip(pass.scores.chunks(BATCH)) {
                rows.iter().zip(found).for_each(|(&row, &score)| out[row as usize] = score);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use treewise_core::internal::random_stream;

    use super::*;
    use crate::loss::Loss;

    #[test]
    fn the_gradient_matches_finite_differences_on_every_instruction_set() {
        let column = |j: usize| (0..BATCH).map(|i| ((i * (j + 2)) as f32).sin()).collect();
        let rows = NetworkRows::new(&(0..5).map(column).collect::<Vec<_>>(), BATCH);
        let targets = Targets {
            loss: Loss::Softmax(3),
            values: (0..BATCH).map(|i| (i % 3) as f32).collect(),
            exact: vec![1.0; BATCH],
            offsets: vec![0.0; BATCH],
        };
        let weights: [f32; BATCH] = std::array::from_fn(|i| 1.0 + (i % 2) as f32);
        let network = Network::random(rows.width, &[0.1, 0.0, -0.2], &mut random_stream(0, 0));
        for isa in Isa::supported() {
            let mut trainer = Trainer::new(rows.width, &targets);
            trainer.batch = targets.clone();
            trainer.pass.load(&rows, &Vec::from_iter(0..BATCH as u32));
            trainer.differentiate(isa, &network, &weights);
            let gradient = trainer.gradient.clone();
            for at in (0..network.0.len() / UNITS).map(|row| row * UNITS + row % 3) {
                let mut loss = |step: f32| {
                    let mut moved = network.clone();
                    moved.0[at] += step;
                    trainer.differentiate(isa, &moved, &weights);
                    crate::loss::dot(&trainer.derivatives.losses, &weights) as f32
                };
                let slope = (loss(0.02) - loss(-0.02)) / 0.04;
                assert!((slope - gradient[at]).abs() < 3e-3, "{at}: {slope}, {}", gradient[at]);
            }
        }
    }
}
