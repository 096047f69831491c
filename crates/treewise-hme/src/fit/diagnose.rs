//! The warnings of a fit.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, Strip, add_scaled, add_weighted_gram, map_indices};

use crate::data::observations::Observations;
use crate::data::scaling::Scaling;
use crate::data::warning::Warning;
use crate::engine::em::Em;
use crate::engine::tree::Tree;
use crate::family::Family;
use crate::family::description::Support;
use crate::fit::collinear::hidden_difference;
use crate::search::task::Task;

/// The rows that a class must be expected to have, for its absence to be more than chance.
const NOTABLE_ABSENCE: f64 = 3.0;

/// The family of two classes or of counts, if a single real target looks like either.
pub(super) fn suited_family(scaling: &Scaling, data: &Observations<'_>) -> Option<Family> {
    let is_real = scaling.description(0).support == Support::Real
        && scaling.kinds.custom.is_none()
        && !scaling.structure.is_censored;
    let values = || {
        (0..data.rows()).filter(|&row| data.weight(row) > 0.0).map(|row| data.targets.get(row, 0))
    };
    let all_in = |support: Support| values().all(|value| support.holds(value, 2));
    let support = match scaling.targets[..] {
        [_] if is_real && all_in(Support::TwoClasses) => Support::TwoClasses,
        [axis] if is_real && all_in(Support::Counts) => {
            // Prices and ages are whole numbers too. Counts reach down to zero, or vary as
            // Poisson's do.
            let dispersion = axis.scale * axis.scale / axis.centre;
            let are_counts = values().any(|value| value <= 1.0) || (0.7..1.5).contains(&dispersion);
            are_counts.then_some(Support::Counts)?
        }
        _ => return None,
    };
    Family::ALL.iter().copied().find(|family| family.description().support == support)
}

/// The warnings of columns that are constant, and of inputs with wild values.
pub(super) fn column_warnings(scaling: &Scaling) -> Vec<Warning> {
    let axes = scaling.inputs.iter().enumerate().chain(scaling.targets.iter().enumerate());
    let constant = axes.filter(|(_, axis)| axis.scale == 0.0);
    let limited = scaling.inputs.iter().enumerate().filter(|(_, axis)| axis.is_limited());
    let warnings = constant.map(|(column, _)| Warning::ConstantColumn { column });
    warnings.chain(limited.map(|(column, _)| Warning::WildInput { column })).collect()
}

impl Task<'_> {
    /// The warnings about the rows, of which `tree` is a fit.
    pub(super) fn data_warnings(&self, tree: &Tree) -> Vec<Warning> {
        let mut warnings = column_warnings(&self.scaling);
        warnings.extend(self.notes.iter().cloned());
        let (range, mut scratch) = (self.nodes.layout.expert.clone(), [Strip::ZERO; 3]);
        let mut gram = Matrix::zeros(range.len(), range.len());
        for block in 0..self.data.block_count() {
            let (rows, out) = (self.data.block(block), gram.as_mut_slice());
            let weights = &self.weights.fitted(block)[..rows.length()];
            add_weighted_gram(
                rows.isa,
                &rows.strips[range.clone()],
                weights,
                &mut scratch,
                out,
                range.len(),
            );
        }
        let (factor, columns) = (Semidefinite::new(gram), range.len() - 1);
        let is_independent = |&j: &usize| factor.lower()[(j, j)] > 1e-5 * factor.lower()[(0, 0)];
        let rank = (1..=columns).filter(is_independent).count();
        warnings.extend(
            hidden_difference(self, tree, &factor)
                .map(|column| Warning::HiddenDifference { column }),
        );
        warnings.extend((rank < columns).then_some(Warning::ReducedRank { rank, columns }));
        warnings.extend(
            (self.weights.total < 0.5 * self.rows() as f64).then_some(Warning::SmallWeights),
        );
        warnings
    }

    /// The warnings about the rows, and about one tree.
    pub(crate) fn warnings(&self, em: &Em<'_>) -> Vec<Warning> {
        let mut warnings = self.data_warnings(&em.tree);
        warnings.extend(em.collapsed().into_iter().map(|node| Warning::AtFloor { node }));
        let (weights, width) = (em.weights(), self.nodes.layout.expert.len());
        let starved = em.tree.experts().filter(|&at| weights[at] < width as f64);
        warnings.extend(starved.map(|node| Warning::Starved { node }));
        if self.scaling.kinds.is_plain() {
            warnings.extend(self.separated(em).into_iter().map(|node| Warning::Separated { node }));
        }
        if !warnings.iter().any(|warning| matches!(warning, Warning::Separated { .. })) {
            warnings.extend(self.separated_by_category(&em.tree));
        }
        warnings.extend(self.is_approximate(&em.tree).then_some(Warning::MeanField));
        warnings.extend(Warning::of_stop(self.stop(em)));
        warnings
    }

    /// A warning on the first expert, if some class never occurs at one value of an input that has
    /// two. Under a ridge it takes more such absence than chance would give.
    pub(super) fn separated_by_category(&self, tree: &Tree) -> Option<Warning> {
        let (classes, inputs) = (self.scaling.classes, self.nodes.layout.expert.clone());
        // A row that lacks inputs is several draws, which come first and are not categories.
        let rows = || {
            (self.data.draws.log_weights.len()..self.data.rows())
                .filter(|&row| self.weights.get(row) > 0.0)
        };
        // For each class, the rows that it would have had by chance where it is absent.
        let absences = |column: usize| {
            let (mut values, mut counts) = (Vec::new(), [vec![0.0; classes], vec![0.0; classes]]);
            for row in rows() {
                let value = self.data.get(row, column);
                values.extend((!values.contains(&value)).then_some(value));
                let side = values.iter().position(|&seen| seen == value)?;
                counts.get_mut(side)?[self.data.get(row, inputs.end) as usize] += 1.0;
            }
            let sizes = counts.each_ref().map(|counts| counts.iter().sum::<f64>());
            let missed = |class: usize| {
                let empty = (0..2).filter(|&side| counts[side][class] == 0.0);
                let share = empty.map(|side| sizes[side]).sum::<f64>() / (sizes[0] + sizes[1]);
                share * (counts[0][class] + counts[1][class])
            };
            Some((0..classes).map(missed).collect::<Vec<f64>>())
        };
        // Ordered classes share their slopes, so one class's absence frees none.
        let columns = if classes > 0 && self.nodes.classes != Some(Support::OrderedClasses) {
            inputs.len() - 1
        } else {
            0
        };
        let mut missed = vec![0.0; classes];
        for more in map_indices(columns, 1, |j| absences(1 + j)).into_iter().flatten() {
            add_scaled(&mut missed, 1.0, &more);
        }
        let least = if self.is_unshrunk { 0.0 } else { NOTABLE_ABSENCE };
        let node = tree.experts().next().filter(|_| missed.iter().any(|&rows| rows > least))?;
        Some(Warning::Separated { node })
    }

    /// The gates that leave no row in doubt, and the classifiers that make no error or, without a
    /// ridge, are certain of some row.
    fn separated(&self, em: &Em<'_>) -> Vec<usize> {
        let (statistics, tree) = (em.statistics.of_nodes(&self.nodes, &em.tree), &em.tree);
        let members = self.nodes.classes.is_some().then(|| em.problem.members(tree, 0.5));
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
