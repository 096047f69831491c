//! Independent clusters of dependent sources: the problems of Tables 3 and 4.

use rand::RngExt;
use rand_distr::Exp1;
use treewise_core::internal::Rng;
use treewise_graph::Forest;
use treewise_linalg::internal::{dot, random_orthogonal};
use treewise_linalg::{Matrix, Whitening};

use crate::assignment::cheapest_assignment;
use crate::draw::{choose, normal, normal_matrix, stream};
use crate::measures::{Errors, is_comparable};

/// Independent blocks of sources, each whitened, under a random rotation.
#[derive(Clone, Debug)]
pub struct ClusterProblem {
    data: Matrix,
    unmixing: Matrix,
    labels: Vec<usize>,
}

impl ClusterProblem {
    /// Draws a mixture of three random Gaussians for each of `sizes`, and the samples.
    ///
    /// # Panics
    /// Unless each size is at least 1, and less than `samples`.
    pub fn generate(sizes: &[usize], samples: usize, seed: u64) -> Self {
        Self::of_blocks(sizes, samples, seed, 3, three_gaussians)
    }

    /// Draws a Gaussian vector moving average of order three for each of `sizes`.
    ///
    /// # Panics
    /// Unless each size is at least 1, and less than `samples`.
    pub fn stationary(sizes: &[usize], samples: usize, seed: u64) -> Self {
        Self::of_blocks(sizes, samples, seed, 4, moving_average)
    }

    fn of_blocks(
        sizes: &[usize],
        samples: usize,
        seed: u64,
        table: usize,
        draw: fn(usize, usize, &mut Rng) -> Matrix,
    ) -> Self {
        assert!(sizes.iter().all(|size| (1..samples).contains(size)), "a cluster has no room");
        let rng = &mut stream(seed, [table].into_iter().chain(sizes.iter().copied()));
        let (mut sources, mut labels) = (Vec::new(), Vec::new());
        for (label, &size) in sizes.iter().enumerate() {
            let block = draw(size, samples, rng);
            let whitening = Whitening::fit(block.samples()).expect("a block varies");
            let white = whitening
                .transform(block.samples())
                .expect("the whitening was fitted to this block");
            sources.extend(white.transpose().into_vec());
            labels.extend(std::iter::repeat_n(label, white.columns()));
        }
        let sources = Matrix::from_vec(sources, labels.len(), samples).expect("a row a label");
        let unmixing = random_orthogonal(labels.len(), rng);
        Self { data: &sources.transpose() * &unmixing, unmixing, labels }
    }

    /// The mixed signals, a row a sample.
    pub fn data(&self) -> &Matrix {
        &self.data
    }

    /// A true unmixing matrix, a row a source.
    pub fn unmixing(&self) -> &Matrix {
        &self.unmixing
    }

    /// Each source's cluster.
    pub fn labels(&self) -> &[usize] {
        &self.labels
    }

    /// e_W and e_C of an estimate whose clusters are the trees of `forest` (section 9.3.1).
    pub fn errors(&self, unmixing: &Matrix, forest: &Forest) -> Errors {
        let size = self.labels.len();
        if !is_comparable(unmixing, forest, size) {
            return Errors::WORST;
        }
        let b = unmixing * &self.unmixing.transpose();
        let cost = Matrix::from_fn(size, size, |i, j| {
            let sizes = b.row(i).iter().map(|entry| entry.abs());
            let outside =
                sizes.clone().zip(&self.labels).filter(|(_, label)| **label != self.labels[j]);
            outside.map(|(size, _)| size).sum::<f64>() / sizes.sum::<f64>()
        });
        let (source, found) = (cheapest_assignment(&cost), forest.groups());
        let leakage: f64 = (0..size).map(|i| cost[(i, source[i])]).sum();
        let disagree = |&(u, v): &(usize, usize)| {
            (found[u] == found[v]) != (self.labels[source[u]] == self.labels[source[v]])
        };
        let pairs = (0..size).flat_map(|v| (0..v).map(move |u| (u, v)));
        let structure = pairs.clone().filter(disagree).count() as f64 / pairs.count().max(1) as f64;
        Errors { unmixing: 100.0 * leakage / size as f64, structure: 100.0 * structure }
    }
}

fn three_gaussians(size: usize, samples: usize, rng: &mut Rng) -> Matrix {
    let means = normal_matrix(3, size, 1.5, rng);
    let roots = [(); 3].map(|()| normal_matrix(size, size, (size as f64).sqrt().recip(), rng));
    // Sums of eight exponentials, in proportion, are a draw from Dirichlet(8, 8, 8).
    let weights = [(); 3].map(|()| (0..8).map(|_| rng.sample::<f64, _>(Exp1)).sum());
    let (mut block, mut noise) = (Matrix::zeros(samples, size), vec![0.0; size]);
    for i in 0..samples {
        let k = choose(weights, rng);
        noise.fill_with(|| normal(rng));
        for (j, value) in block.row_mut(i).iter_mut().enumerate() {
            *value = means[(k, j)] + dot(roots[k].row(j), &noise);
        }
    }
    block
}

fn moving_average(size: usize, samples: usize, rng: &mut Rng) -> Matrix {
    let noise = normal_matrix(samples + 3, size, 1.0, rng);
    let lags = [0, 1, 2, 3].map(|lag| &noise * &normal_matrix(size, size, 0.8f64.powi(lag), rng));
    Matrix::from_fn(samples, size, |t, j| (0..4).map(|lag| lags[lag][(t + 3 - lag, j)]).sum())
}

#[cfg(test)]
mod tests {
    use treewise_linalg::internal::rotation;

    use super::*;

    #[test]
    fn only_mixing_between_clusters_counts() {
        let problem = ClusterProblem::generate(&[2, 1], 300, 0);
        let forest = Forest::new(3, [(0, 1)]).unwrap();
        let turned = |angles: [f64; 3]| &rotation(3, &angles, 1.0).unwrap() * problem.unmixing();
        let within = problem.errors(&turned([0.8, 0.0, 0.0]), &forest);
        assert!(within.unmixing < 1e-9 && within.structure == 0.0);

        let angle = 2.0 * 0.1f64.atan();
        let across = problem.errors(&turned([0.0, 0.2, 0.0]), &Forest::empty(3));
        let leak = angle.sin() / (angle.sin() + angle.cos());
        assert!((across.unmixing - 200.0 * leak / 3.0).abs() < 1e-9);
        assert!((across.structure - 100.0 / 3.0).abs() < 1e-9);
    }
}
