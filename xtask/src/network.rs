//! The baseline of the arm experiment: one layer of tanh units, with gradients by backpropagation.

use rand::RngExt;
use treewise::Matrix;
use treewise_core::internal::random_stream;
use treewise_linalg::internal::{
    Isa, Lbfgs, Objective, add_scaled, dispatch, dot, exp, ordered_sum,
};

const HIDDEN: usize = 60;
const BLOCK: usize = 250;
const RATE: f64 = 0.2;
const MOMENTUM: f64 = 0.95;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Training {
    /// Gradient descent with momentum, as in the paper.
    Momentum,
    /// L-BFGS, which converges further than descent does.
    Lbfgs,
}

/// The centre and the deviation of each column.
struct Scales(Vec<(f64, f64)>);

impl Scales {
    fn of(x: &Matrix) -> Self {
        let scale = |j: usize| {
            let mean = x.samples().column(j).sum::<f64>() / x.rows() as f64;
            let squares: f64 = x.samples().column(j).map(|value| (value - mean).powi(2)).sum();
            (mean, (squares / x.rows() as f64).sqrt())
        };
        Self((0..x.columns()).map(scale).collect())
    }

    /// Standardised rows, with `ones` columns of ones after them.
    fn apply(&self, x: &Matrix, rows: std::ops::Range<usize>, ones: usize) -> Matrix {
        Matrix::from_fn(rows.len(), x.columns() + ones, |i, j| {
            self.0.get(j).map_or(1.0, |(mean, scale)| (x[(rows.start + i, j)] - mean) / scale)
        })
    }
}

pub(crate) struct Network {
    scales: [Scales; 2],
    blocks: Vec<[Matrix; 2]>,
    /// Each layer's weights. A last hidden unit is held at one, as the outputs' bias.
    layers: [Matrix; 2],
    probed: [Matrix; 2],
    pub(crate) epochs: usize,
}

/// The hidden units and the outputs.
fn forward(layers: &[Matrix; 2], x: &Matrix) -> (Matrix, Matrix) {
    let mut hidden = x * &layers[0];
    dispatch!(Isa::best(), _simd => for unit in hidden.as_mut_slice() {
        *unit = 1.0 - 2.0 / (1.0 + exp(2.0 * *unit));
    });
    (0..x.rows()).for_each(|i| hidden[(i, HIDDEN)] = 1.0);
    let outputs = &hidden * &layers[1];
    (hidden, outputs)
}

/// Half the squared error, and then its gradient.
fn backward(layers: &[Matrix; 2], [x, y]: &[Matrix; 2]) -> Vec<f64> {
    let (hidden, mut errors) = forward(layers, x);
    add_scaled(errors.as_mut_slice(), -1.0, y.as_slice());
    let mut blame = &errors * &layers[1].transpose();
    let units = blame.as_mut_slice().iter_mut().zip(hidden.as_slice());
    units.for_each(|(blame, unit)| *blame *= 1.0 - unit * unit);
    let (first, second) = (&x.transpose() * &blame, (&errors.transpose() * &hidden).transpose());
    [&[0.5 * dot(errors.as_slice(), errors.as_slice())], first.as_slice(), second.as_slice()]
        .concat()
}

impl Objective for Network {
    fn probe(&mut self, direction: &[f64], length: f64, gradient: &mut [f64]) -> f64 {
        self.probed = self.layers.clone();
        let weights = self.probed.iter_mut().flat_map(Matrix::as_mut_slice);
        weights.zip(direction).for_each(|(weight, step)| *weight += length * step);
        let sums = ordered_sum(
            self.blocks.len(),
            1,
            |blocks| backward(&self.probed, &self.blocks[blocks.start]),
            |sum, more| add_scaled(sum, 1.0, &more),
        );
        self.epochs += 1;
        let rows = (self.blocks.len() * BLOCK) as f64;
        gradient.iter_mut().zip(&sums[1..]).for_each(|(entry, sum)| *entry = sum / rows);
        sums[0] / rows
    }

    fn accept(&mut self) {
        self.layers = self.probed.clone();
    }

    fn precondition(&self, _: &mut [f64]) {}
}

impl Network {
    pub(crate) fn new(x: &Matrix, y: &Matrix) -> Self {
        let (scales, mut rng) = ([x, y].map(Scales::of), random_stream(0, 0));
        let block = |first: usize| {
            let rows = first..x.rows().min(first + BLOCK);
            [scales[0].apply(x, rows.clone(), 1), scales[1].apply(y, rows, 0)]
        };
        let blocks = (0..x.rows()).step_by(BLOCK).map(block).collect();
        let layers =
            [(x.columns() + 1, HIDDEN + 1), (HIDDEN + 1, y.columns())].map(|(from, to)| {
                Matrix::from_fn(from, to, |_, _| rng.random_range(-1.0..1.0) / (from as f64).sqrt())
            });
        Self { scales, blocks, probed: layers.clone(), layers, epochs: 0 }
    }

    /// Trains on all the rows at once. `visit` sees the network after each step.
    pub(crate) fn train(
        &mut self,
        training: Training,
        epochs: usize,
        mut visit: impl FnMut(&Self),
    ) {
        let size = self.layers.iter().map(|layer| layer.as_slice().len()).sum();
        if training == Training::Lbfgs {
            let mut descent = Lbfgs::new(self, size, 1.0);
            while self.epochs < epochs && descent.step(self).is_ok() {
                visit(self);
            }
            return;
        }
        let (mut step, mut gradient) = (vec![0.0; size], vec![0.0; size]);
        while self.epochs < epochs {
            self.probe(&step, 1.0, &mut gradient);
            self.accept();
            step.iter_mut()
                .zip(&gradient)
                .for_each(|(step, slope)| *step = MOMENTUM * *step - RATE * slope);
            visit(self);
        }
    }

    pub(crate) fn predict(&self, x: &Matrix) -> Matrix {
        let (_, outputs) = forward(&self.layers, &self.scales[0].apply(x, 0..x.rows(), 1));
        Matrix::from_fn(x.rows(), outputs.columns(), |i, j| {
            self.scales[1].0[j].0 + self.scales[1].0[j].1 * outputs[(i, j)]
        })
    }
}
