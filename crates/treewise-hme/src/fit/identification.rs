//! Whether the rows can tell a tree's parameters apart.

use std::collections::HashSet;

use crate::base::summary::NoErrors;
use crate::data::warning::Warning;
use crate::engine::em::Em;
use crate::family::description::Support;
use crate::search::task::Task;

impl Task<'_> {
    /// The free probabilities in the table of targets with finitely many values, if there are
    /// fewer than `most`. Each distinct row of inputs has a table of its own.
    fn free_cells(&self, most: usize) -> Option<usize> {
        let (scaling, layout) = (&self.scaling, &self.nodes.layout);
        let (mut patterns, mut total) = (HashSet::new(), 0.0);
        for row in (0..self.data.rows()).filter(|&row| self.weights.get(row) > 0.0) {
            let values = |j: usize| match scaling.description(j).support {
                Support::Successes => {
                    1.0 + self.data.get(row, layout.expert.end + j * layout.stride + 3)
                }
                _ if scaling.classes_of(j) > 0 => scaling.classes_of(j) as f64,
                _ => f64::INFINITY,
            };
            let cells: f64 = (0..scaling.targets.len()).map(values).product();
            let columns =
                layout.expert.clone().chain(layout.gate.clone()).chain([layout.expert.end + 1]);
            if cells.is_infinite() {
                return None;
            }
            let pattern = columns.map(|column| self.data.get(row, column)).chain([cells]);
            total += if patterns.insert(Vec::from_iter(pattern.map(f64::to_bits))) {
                cells - 1.0
            } else {
                0.0
            };
            if total >= most as f64 {
                return None;
            }
        }
        Some(total as usize)
    }

    /// The warning for a mixture that is not identified. `others` are its other warnings, and
    /// `errors` says why it has no standard errors.
    pub(super) fn not_identified(
        &self,
        em: &Em<'_>,
        others: &[Warning],
        errors: Option<NoErrors>,
    ) -> Option<Warning> {
        let kinds = &self.scaling.kinds;
        // The order of a sequence's rows, and their subjects, tell more than one table does.
        let are_independent = !kinds.is_markov && !self.scaling.structure.has_subjects;
        let is_mixture = em.tree.0.len() > 1 && kinds.custom.is_none();
        if is_mixture
            && are_independent
            && self.nodes.of_inputs.is_none()
            && let Some(cells) = self.free_cells(self.score(em).parameters)
        {
            return Some(Warning::NotIdentified { cells: Some(cells) });
        }
        // A chain is flat in a transition that never happens, which is no fault.
        let explains = |warning: &Warning| {
            matches!(
                warning,
                Warning::ReducedRank { .. } | Warning::Separated { .. } | Warning::Starved { .. }
            )
        };
        let is_flat =
            errors == Some(NoErrors::Singular) && !kinds.is_markov && !others.iter().any(explains);
        (is_mixture && is_flat).then_some(Warning::NotIdentified { cells: None })
    }
}
