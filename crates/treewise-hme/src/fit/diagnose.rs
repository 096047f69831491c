//! The warnings of a fit.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, Strip, add_weighted_gram};

use crate::data::warning::Warning;
use crate::engine::em::Em;
use crate::engine::tree::Tree;
use crate::search::task::Task;

impl Task<'_> {
    pub(super) fn data_warnings(&self) -> Vec<Warning> {
        let axes =
            self.scaling.inputs.iter().enumerate().chain(self.scaling.targets.iter().enumerate());
        let constant = axes.filter(|(_, axis)| axis.scale == 0.0);
        let mut warnings: Vec<_> =
            constant.map(|(column, _)| Warning::ConstantColumn { column }).collect();
        let (range, mut scratch) = (self.nodes.layout.expert.clone(), [Strip::ZERO; 3]);
        let mut gram = Matrix::zeros(range.len(), range.len());
        for block in 0..self.data.block_count() {
            let (rows, out) = (self.data.block(block), (gram.as_mut_slice(), range.len()));
            let weights = &self.weights.fitted(block)[..rows.length()];
            add_weighted_gram(rows.isa, &rows.strips[range.clone()], weights, &mut scratch, out);
        }
        let (factor, columns) = (Semidefinite::new(gram), range.len() - 1);
        let is_independent = |&j: &usize| factor.lower()[(j, j)] > 1e-5 * factor.lower()[(0, 0)];
        let rank = (1..=columns).filter(is_independent).count();
        warnings.extend((rank < columns).then_some(Warning::ReducedRank { rank, columns }));
        warnings.extend(
            (self.weights.total < 0.5 * self.rows() as f64).then_some(Warning::SmallWeights),
        );
        warnings
    }

    /// The warnings about the rows, and about one tree.
    pub(crate) fn warnings(&self, em: &Em<'_>) -> Vec<Warning> {
        let mut warnings = self.data_warnings();
        warnings.extend(em.collapsed().into_iter().map(|node| Warning::AtFloor { node }));
        let (weights, width) = (em.weights(), self.nodes.layout.expert.len());
        let starved = em.tree.experts().filter(|&at| weights[at] < width as f64);
        warnings.extend(starved.map(|node| Warning::Starved { node }));
        if self.scaling.kinds.is_plain() {
            warnings.extend(self.separated(em).into_iter().map(|node| Warning::Separated { node }));
        }
        warnings.extend(self.is_approximate(&em.tree).then_some(Warning::MeanField));
        warnings.extend(Warning::of_stop(self.stop(em)));
        warnings
    }

    /// The gates that leave no row in doubt, and the classifiers that make no error or, without a
    /// ridge, are certain of some row.
    fn separated(&self, em: &Em<'_>) -> Vec<usize> {
        let (statistics, tree) = (em.statistics.of_nodes(&self.nodes, &em.tree), &em.tree);
        let members = self.nodes.family.has_classes().then(|| em.problem.members(tree, 0.5));
        let is_separated = |&at: &usize| match (&tree.0[at], &members) {
            (expert, Some(members)) if expert.is_expert() => {
                let each = em.problem.log_densities(&Tree(vec![expert.clone()]));
                let mut logs = members[at].iter().map(|&(row, _)| each[row]);
                logs.clone().all(|log| log > -std::f64::consts::LN_2)
                    || (self.is_unshrunk && logs.any(|log| log > -1e-8))
            }
            (gate, _) => {
                // The curvature of its first intercept is the sum of p (1 - p).
                let doubt = || statistics[at][1 + gate.parameters.len()];
                !gate.is_expert() && self.nodes.layout.gate.len() > 1 && doubt() < 1e-2
            }
        };
        (0..tree.0.len()).filter(is_separated).collect()
    }
}
