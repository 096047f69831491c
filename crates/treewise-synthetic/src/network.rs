//! Sources that each depend on a few earlier ones: the problems of Table 2, and the draws behind
//! those of Table 1.

use std::f64::consts::TAU;

use rand::RngExt;
use rand::seq::SliceRandom;
use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::inverse;

use crate::draw::{choose, normal, normal_matrix, stream};

/// Mixed sources on a random graph of a given treewidth, with their true density.
#[derive(Clone, Debug)]
pub struct DensityProblem {
    pub(crate) data: Matrix,
    pub(crate) unmixing: Matrix,
    pub(crate) edges: Vec<(usize, usize)>,
    log_density: Vec<f64>,
}

impl DensityProblem {
    /// Draws each source from three linear experts, given a clique of `treewidth` earlier ones.
    ///
    /// # Panics
    /// With no source, a treewidth of zero, or under two samples.
    pub fn generate(sources: usize, treewidth: usize, samples: usize, seed: u64) -> Self {
        Self::draw(sources, treewidth, samples, &mut stream(seed, [2, sources, treewidth]))
    }

    pub(crate) fn draw(sources: usize, treewidth: usize, samples: usize, rng: &mut Rng) -> Self {
        assert!(
            sources >= 1 && treewidth >= 1 && samples >= 2,
            "a problem needs a source, a treewidth and two samples"
        );
        let (mut s, mut log_density) = (Matrix::zeros(sources, samples), vec![0.0; samples]);
        let (mut cliques, mut edges) = (vec![(0..treewidth).collect::<Vec<_>>()], Vec::new());
        for child in 0..sources {
            let mut parents: Vec<usize> = (0..child).collect();
            if child >= treewidth {
                parents = cliques[rng.random_range(0..cliques.len())].clone();
                let replacing = |&old: &usize| {
                    parents.iter().copied().filter(|&u| u != old).chain([child]).collect()
                };
                cliques.extend(parents.iter().map(replacing));
            }
            edges.extend(parents.iter().map(|&parent| (parent, child)));
            let values = experts(&s.select_rows(&parents), &mut log_density, rng);
            s.row_mut(child).copy_from_slice(&values);
        }
        let mixing = normal_matrix(sources, sources, 1.0, rng);
        let (unmixing, log_det) = inverse(&mixing).expect("a Gaussian matrix is invertible");
        log_density.iter_mut().for_each(|log| *log -= log_det);
        Self { data: (&mixing * &s).transpose(), unmixing, edges, log_density }
    }

    /// The mixed signals, a row a sample.
    pub fn data(&self) -> &Matrix {
        &self.data
    }

    /// The true log density of each row.
    pub fn log_density(&self) -> &[f64] {
        &self.log_density
    }
}

/// A standardised draw from three random linear experts. Its log density is added to `logs`.
fn experts(parents: &Matrix, logs: &mut [f64], rng: &mut Rng) -> Vec<f64> {
    let inputs = parents.rows().max(1);
    let slopes = |rng: &mut Rng, draw: fn(&mut Rng) -> f64| -> Vec<f64> {
        (0..inputs).map(|_| draw(rng) / (inputs as f64).sqrt()).collect()
    };
    let gates = [(); 3].map(|()| (slopes(rng, |rng| 2.0 * normal(rng)), 0.5 * normal(rng)));
    let mut offsets = [-1.0, 0.0, 1.0];
    offsets.shuffle(rng);
    let experts = offsets.map(|offset| {
        let line = (slopes(rng, |rng| rng.random_range(-1.0..1.0)), offset + 0.2 * normal(rng));
        (line, rng.random_range(0.18..0.48))
    });
    let draw = |(i, log): (usize, &mut f64)| {
        let at = |(slopes, offset): &(Vec<f64>, f64)| {
            (0..parents.rows()).map(|j| slopes[j] * parents[(j, i)]).sum::<f64>() + offset
        };
        let weights = gates.each_ref().map(|gate| at(gate).exp());
        let (line, deviation) = &experts[choose(weights, rng)];
        let y = at(line) + deviation * normal(rng);
        let heights = experts.iter().zip(weights).map(|((line, deviation), weight)| {
            weight * (-0.5 * ((y - at(line)) / deviation).powi(2)).exp() / deviation
        });
        *log += (heights.sum::<f64>() / (weights.iter().sum::<f64>() * TAU.sqrt())).ln();
        y
    };
    let mut values: Vec<f64> = logs.iter_mut().enumerate().map(draw).collect();
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let deviation = (values.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / count).sqrt();
    values.iter_mut().for_each(|y| *y = (*y - mean) / deviation);
    logs.iter_mut().for_each(|log| *log += deviation.ln());
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_density_is_that_of_the_samples() {
        // For any density q, q / p has a mean of one under p. Here q is a narrow normal in the sources.
        let problem = DensityProblem::generate(3, 2, 400_000, 1);
        let sources = &problem.data * &problem.unmixing.transpose();
        let (_, log_det) = inverse(&problem.unmixing).unwrap();
        let ratio = |(i, log): (usize, &f64)| {
            let squares: f64 =
                sources.row(i).iter().zip(sources.row(0)).map(|(s, c)| (s - c).powi(2)).sum();
            (log_det - squares / 0.02 - 1.5 * (0.01 * TAU).ln() - log).exp()
        };
        let mean = problem.log_density.iter().enumerate().map(ratio).sum::<f64>() / 4e5;
        assert!((mean - 1.0).abs() < 0.1, "{mean}");
    }
}
