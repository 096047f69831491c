//! Preconditioned L-BFGS, one step at a time, on whatever space the objective moves in.

use std::collections::VecDeque;

use treewise_core::Stop;

use crate::dispatch;
use crate::lanes::Isa;
use crate::matrix::{add_scaled, dot};

const MEMORY: usize = 10;
const BACKTRACKS: usize = 6;
/// The share of the promised decrease that a step must deliver.
const SUFFICIENT_DECREASE: f64 = 1e-4;

/// A function with a current point, and coordinates around that point.
pub trait Objective {
    /// The value and gradient at `length` times `direction` from the current point.
    fn probe(&mut self, direction: &[f64], length: f64, gradient: &mut [f64]) -> f64;

    /// Makes the last probe the current point.
    fn accept(&mut self);

    /// Multiplies `vector` by an approximate inverse Hessian.
    fn precondition(&self, vector: &mut [f64]);
}

/// One step taken, the change in the gradient over it, and their inner product.
#[derive(Debug)]
struct Secant {
    step: Vec<f64>,
    change: Vec<f64>,
    product: f64,
}

/// Adds `factor` times `x` to `sum`, and returns its inner product with `next`. No other thread has
/// work while this runs, so the two share one loop.
fn add_then_dot(isa: Isa, sum: &mut [f64], factor: f64, x: &[f64], next: &[f64]) -> f64 {
    let ((sum, sum_tail), (x, x_tail)) = (sum.as_chunks_mut::<4>(), x.as_chunks::<4>());
    let (next, next_tail) = next.as_chunks::<4>();
    let products = dispatch!(isa, _simd => {
        let mut products = [0.0; 4];
        for ((sum, &x), &next) in sum.iter_mut().zip(x).zip(next) {
            let mut added = *sum;
            for k in 0..4 {
                added[k] += factor * x[k];
                products[k] += added[k] * next[k];
            }
            *sum = added;
        }
        products
    });
    add_scaled(sum_tail, factor, x_tail);
    sum_tail.iter().zip(next_tail).map(|(a, b)| a * b).chain(products).sum()
}

/// A line search that found no lower point.
#[derive(Clone, Copy, Debug)]
pub struct NoProgress {
    /// The most that the line could gain, by the parabola through its slope and its first probe.
    promised: f64,
}

impl NoProgress {
    /// Why the descent stopped. The descent has converged if the line promised only a `negligible` gain:
    /// one under the tolerance, or under the objective's rounding error.
    pub fn stop(self, negligible: f64) -> Stop {
        if self.promised <= negligible { Stop::Converged } else { Stop::LineSearchFailed }
    }
}

/// The state of a descent.
#[derive(Debug)]
pub struct Lbfgs {
    value: f64,
    gradient: Vec<f64>,
    history: VecDeque<Secant>,
    spare: Secant,
    max_step: f64,
}

impl Lbfgs {
    /// Starts at the objective's current point. No coordinate will move more than `max_step` at once.
    pub fn new(objective: &mut impl Objective, size: usize, max_step: f64) -> Self {
        let mut gradient = vec![0.0; size];
        let value = objective.probe(&vec![0.0; size], 0.0, &mut gradient);
        objective.accept();
        let spare = Secant { step: vec![0.0; size], change: vec![0.0; size], product: 0.0 };
        Self { value, gradient, history: VecDeque::with_capacity(MEMORY), spare, max_step }
    }

    /// The value at the current point.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// The gradient at the current point.
    pub fn gradient(&self) -> &[f64] {
        &self.gradient
    }

    /// Takes a step and returns the decrease. After an error no step lowers the objective, and the
    /// objective's last probe is not its current point.
    pub fn step(&mut self, objective: &mut impl Objective) -> Result<f64, NoProgress> {
        loop {
            self.choose_direction(objective);
            let outcome = self.search_line(objective);
            if outcome.is_ok() || self.history.is_empty() {
                return outcome;
            }
            self.history.clear();
        }
    }

    fn choose_direction(&mut self, objective: &impl Objective) {
        let direction = &mut self.spare.step;
        direction.iter_mut().zip(&self.gradient).for_each(|(d, g)| *d = -g);
        let (history, isa, mut shares) = (&self.history, Isa::best(), [0.0; MEMORY]);
        let Some(last) = history.back() else { return objective.precondition(direction) };
        let mut overlap = dot(&last.step, direction);
        for (k, secant) in history.iter().enumerate().rev() {
            shares[k] = overlap / secant.product;
            let next = &history[k.saturating_sub(1)].step;
            overlap = add_then_dot(isa, direction, -shares[k], &secant.change, next);
        }
        objective.precondition(direction);
        // The preconditioner need only have the right shape: the last step gives the scale.
        self.spare.change.copy_from_slice(&last.change);
        objective.precondition(&mut self.spare.change);
        let scale = last.product / dot(&last.change, &self.spare.change);
        direction.iter_mut().for_each(|d| *d *= scale);
        overlap = dot(&history[0].change, direction);
        for (k, secant) in history.iter().enumerate() {
            let next = &history.get(k + 1).unwrap_or(last).change;
            let factor = shares[k] - overlap / secant.product;
            overlap = add_then_dot(isa, direction, factor, &secant.step, next);
        }
    }

    fn search_line(&mut self, objective: &mut impl Objective) -> Result<f64, NoProgress> {
        let Secant { step: direction, change: gradient, .. } = &mut self.spare;
        let slope = dot(direction, &self.gradient);
        if !(slope < 0.0 && slope.is_finite()) {
            return Err(NoProgress { promised: slope.abs() });
        }
        let longest = direction.iter().fold(0.0, |most: f64, d| most.max(d.abs()));
        let mut length = (self.max_step / longest).min(1.0);
        let mut promised = None;
        for _ in 0..BACKTRACKS {
            let value = objective.probe(direction, length, gradient);
            let rise = value - self.value;
            if value.is_finite() && rise <= SUFFICIENT_DECREASE * length * slope {
                objective.accept();
                self.value = value;
                self.remember(length);
                return Ok(-rise);
            }
            // The lowest point of the parabola through what is known, kept within bounds.
            let shrink = -0.5 * slope * length / (rise - slope * length);
            if value.is_finite() {
                promised.get_or_insert(-0.5 * slope * length * shrink);
            }
            length *= if shrink.is_finite() { shrink.clamp(0.1, 0.5) } else { 0.1 };
        }
        Err(NoProgress { promised: promised.unwrap_or(-0.5 * slope) })
    }

    /// Adds the step just taken to the history. `spare` holds its direction and the new gradient.
    fn remember(&mut self, length: f64) {
        let Secant { step, change, product } = &mut self.spare;
        step.iter_mut().for_each(|d| *d *= length);
        for (change, gradient) in change.iter_mut().zip(&mut self.gradient) {
            (*change, *gradient) = (*change - *gradient, *change);
        }
        *product = dot(step, change);
        if *product > 1e-10 * (dot(step, step) * dot(change, change)).sqrt() {
            let recycled =
                if self.history.len() == MEMORY { self.history.pop_front() } else { None };
            let fresh = || Secant { step: step.clone(), change: change.clone(), product: 0.0 };
            let next = recycled.unwrap_or_else(fresh);
            self.history.push_back(std::mem::replace(&mut self.spare, next));
        } else {
            // Where the objective curves down, old steps would keep the next ones needlessly short.
            self.history.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Rosenbrock {
        point: [f64; 2],
        probed: [f64; 2],
    }

    impl Objective for Rosenbrock {
        fn probe(&mut self, direction: &[f64], length: f64, gradient: &mut [f64]) -> f64 {
            self.probed = [0, 1].map(|k| self.point[k] + length * direction[k]);
            let [x, y] = self.probed;
            gradient[0] = 2.0 * (x - 1.0) - 400.0 * x * (y - x * x);
            gradient[1] = 200.0 * (y - x * x);
            (1.0 - x).powi(2) + 100.0 * (y - x * x).powi(2)
        }

        fn accept(&mut self) {
            self.point = self.probed;
        }

        fn precondition(&self, _: &mut [f64]) {}
    }

    #[test]
    fn it_follows_a_curved_valley_to_its_minimum() {
        let mut valley = Rosenbrock { point: [-1.2, 1.0], probed: [0.0; 2] };
        let mut descent = Lbfgs::new(&mut valley, 2, 0.5);
        for _ in 0..80 {
            let before = descent.value();
            match descent.step(&mut valley) {
                Ok(decrease) => assert!(decrease >= 0.0 && decrease == before - descent.value()),
                Err(failure) => assert_eq!(failure.stop(1e-20), Stop::Converged),
            }
        }
        assert!(valley.point.iter().all(|x| (x - 1.0).abs() < 1e-6), "{:?}", valley.point);
    }

    /// A function of one variable, whose value and slope need not agree. The point never moves.
    struct Line(f64, fn(f64) -> (f64, f64));

    impl Objective for Line {
        fn probe(&mut self, direction: &[f64], length: f64, gradient: &mut [f64]) -> f64 {
            let (value, slope) = self.1(self.0 + length * direction[0]);
            gradient[0] = slope;
            value
        }

        fn accept(&mut self) {}

        fn precondition(&self, _: &mut [f64]) {}
    }

    #[test]
    fn a_failed_line_search_is_convergence_only_where_little_was_promised() {
        let stop =
            |mut line: Line| Lbfgs::new(&mut line, 1, 0.5).step(&mut line).unwrap_err().stop(1e-6);
        let rounded = |x: f64| (f64::from((1.0 + x * x) as f32), 2.0 * x);
        assert_eq!(stop(Line(1e-5, rounded)), Stop::Converged);
        assert_eq!(stop(Line(0.0, |x| (x * x, 2.0 * x))), Stop::Converged);
        assert_eq!(stop(Line(1.0, |x| (x * x, -2.0 * x))), Stop::LineSearchFailed);
        assert_eq!(stop(Line(1.0, |x| (x * x, f64::NAN))), Stop::LineSearchFailed);
        let cliff = |x: f64| (if x < 1.0 { f64::INFINITY } else { x }, 1.0);
        assert_eq!(stop(Line(1.0, cliff)), Stop::LineSearchFailed);
    }
}
