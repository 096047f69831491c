//! The generalised variance of several signals' features, kept up to date as a few of them change.

use std::sync::Arc;

use treewise_linalg::Matrix;
use treewise_linalg::internal::{
    Signals, add_combinations, add_inner_products, cholesky_inverse, cholesky_log_det, map_indices,
};

use super::features::{FeatureMap, Features};

/// The features of some signals and their cross products. Clones share what has not changed.
///
/// The mutual information of a set of signals is -½ ln det of the matrix with identities on its
/// diagonal and their cross products elsewhere.
#[derive(Clone, Debug)]
pub struct GeneralisedVariance {
    map: FeatureMap,
    features: Vec<Arc<Features>>,
    /// `cross[v][u]` for u < v has a row for each feature of u.
    cross: Vec<Vec<Arc<Matrix>>>,
}

impl GeneralisedVariance {
    /// Maps each of `signals`.
    pub fn new(map: FeatureMap, signals: &Signals) -> Self {
        let all: Vec<usize> = (0..signals.count()).collect();
        let cross = all.iter().map(|&v| vec![Arc::default(); v]).collect();
        let mut state = Self { map, features: features_of(map, signals, &all), cross };
        state.correlate(&all);
        state
    }

    /// Follows a change in the listed `signals`.
    pub fn update(&mut self, signals: &Signals, changed: &[usize]) {
        for (&u, features) in changed.iter().zip(features_of(self.map, signals, changed)) {
            self.features[u] = features;
        }
        self.correlate(changed);
    }

    fn correlate(&mut self, changed: &[usize]) {
        let all = (0..self.features.len()).flat_map(|v| (0..v).map(move |u| (u, v)));
        let pairs: Vec<_> =
            all.filter(|(u, v)| changed.contains(u) || changed.contains(v)).collect();
        let products = map_indices(pairs.len(), 16, |k| {
            let (a, b) = (&self.features[pairs[k].0].values, &self.features[pairs[k].1].values);
            let mut product = Matrix::zeros(a.count(), b.count());
            add_inner_products(self.map.isa, a.all(), b.all(), product.as_mut_slice());
            Arc::new(product)
        });
        for ((u, v), product) in pairs.into_iter().zip(products) {
            self.cross[v][u] = product;
        }
    }

    /// The matrix of ascending `nodes`, and where each starts in it.
    fn assemble(&self, nodes: &[usize]) -> (Matrix, Vec<usize>) {
        let mut starts = vec![0];
        for (k, &u) in nodes.iter().enumerate() {
            starts.push(starts[k] + self.features[u].values.count());
        }
        let mut matrix = Matrix::identity(starts[nodes.len()]);
        for (a, b) in (0..nodes.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
            let block = &self.cross[nodes[b]][nodes[a]];
            for i in 0..block.rows() {
                for (j, &entry) in block.row(i).iter().enumerate() {
                    matrix[(starts[a] + i, starts[b] + j)] = entry;
                    matrix[(starts[b] + j, starts[a] + i)] = entry;
                }
            }
        }
        (matrix, starts)
    }

    /// The mutual information of ascending `nodes`.
    pub fn information(&self, nodes: &[usize]) -> f64 {
        cholesky_log_det(&self.assemble(nodes).0).map_or(f64::INFINITY, |log_det| -0.5 * log_det)
    }

    /// The mutual information of all the signals, less that of each of `edges`, and its derivative
    /// in each sample of the `wanted` signals.
    pub fn scores(
        &self,
        signals: &Signals,
        edges: &[(usize, usize)],
        wanted: &[usize],
    ) -> (f64, Signals) {
        let all: Vec<usize> = (0..self.features.len()).collect();
        let mut scores = Signals::zeros(wanted.len(), signals.samples());
        let (matrix, starts) = self.assemble(&all);
        let Some((mut precision, log_det)) = cholesky_inverse(&matrix) else {
            return (f64::INFINITY, scores);
        };
        let mut value = -0.5 * log_det;
        // `precision` becomes the sum over the determinants of their inverse less the identity.
        (0..precision.rows()).for_each(|i| precision[(i, i)] -= 1.0);
        for &(u, v) in edges {
            let nodes = [u.min(v), u.max(v)];
            let Some((inverse, log_det)) = cholesky_inverse(&self.assemble(&nodes).0) else {
                return (f64::INFINITY, scores);
            };
            value += 0.5 * log_det;
            let places: Vec<usize> = nodes.iter().flat_map(|&u| starts[u]..starts[u + 1]).collect();
            for (i, &row) in places.iter().enumerate() {
                for (j, &column) in places.iter().enumerate() {
                    precision[(row, column)] -= inverse[(i, j)] - f64::from(i == j);
                }
            }
        }
        let each =
            map_indices(wanted.len(), 1, |k| self.score(signals, wanted[k], &precision, &starts));
        scores.iter_mut().zip(each).for_each(|(out, score)| out.copy_from_slice(&score));
        (value, scores)
    }

    fn score(&self, signals: &Signals, u: usize, precision: &Matrix, starts: &[usize]) -> Vec<f32> {
        let features = &self.features[u];
        let mut feature_scores = Signals::zeros(features.values.count(), signals.samples());
        let mut rows: Vec<&mut [f32]> = feature_scores.iter_mut().collect();
        let mut weights = Vec::new();
        for (v, other) in self.features.iter().enumerate() {
            weights.clear();
            for (i, damping) in features.damping.iter().enumerate() {
                // A signal's own features also move through their regularised variances.
                let share =
                    |j: usize| if v == u { damping * features.damping[j] - 1.0 } else { -1.0 };
                let entries =
                    precision.row(starts[u] + i)[starts[v]..starts[v + 1]].iter().enumerate();
                weights.extend(entries.map(|(j, entry)| (entry * share(j)) as f32));
            }
            add_combinations(self.map.isa, &weights, other.values.all(), &mut rows);
        }
        let (slopes, mut score) =
            (self.map.slopes(features, signals.get(u)), vec![0.0; signals.padded()]);
        for (k, row) in rows.iter().enumerate() {
            for ((score, feature_score), slope) in
                score.iter_mut().zip(row.iter()).zip(slopes.get(k))
            {
                *score += feature_score * slope;
            }
        }
        score
    }
}

fn features_of(map: FeatureMap, signals: &Signals, listed: &[usize]) -> Vec<Arc<Features>> {
    map_indices(listed.len(), 1, |k| {
        Arc::new(map.features(signals.get(listed[k]), signals.samples()))
    })
}
