//! Trees of experts that give the distribution around a stack's held-out scores.

use treewise_core::Stop;
use treewise_core::internal::{Run, new_report};
use treewise_linalg::Matrix;

use super::rows::Copied;
use crate::base::summary::NoErrors;
use crate::data::error::HmeError;
use crate::data::observations::Observations;
use crate::data::scaling::{ColumnOptions, Scaling};
use crate::data::warning::Warning;
use crate::engine::tree::{Tree, Vertex};
use crate::family::description::Support;
use crate::predict::model::Hme;
use crate::search::average::grow_around;
use crate::search::config::HmeConfig;
use crate::search::task::Task;

impl Hme {
    /// Adds the first `count` inputs to the experts' linear predictors, one to each.
    fn add_scores(&mut self, count: usize) {
        let scaling = &self.scaling;
        let unit = scaling.description(0).link.axis(scaling.targets[0]).scale;
        let vertices = self.members.iter_mut().flat_map(|member| &mut member.tree.0);
        for expert in vertices.filter(|vertex| vertex.is_expert()) {
            let rows = expert.parameters.chunks_mut(1 + scaling.expert_inputs.len());
            for (input, row) in rows.take(count).enumerate() {
                row[0] += scaling.inputs[input].centre / unit;
                if let Some(place) = scaling.expert_inputs.iter().position(|&j| j == input) {
                    row[1 + place] += scaling.inputs[input].scale / unit;
                }
            }
        }
    }
}

/// Whether the scores of a stack are the whole distribution: the log odds of one target's classes.
pub(super) fn are_distribution(scaling: &Scaling) -> bool {
    scaling.targets.len() == 1 && scaling.description(0).support == Support::Classes
}

impl HmeConfig {
    /// Scores are never wild, and nor is a row that they predict badly.
    fn measure_scores(&self, data: &Observations<'_>) -> Result<Scaling, HmeError> {
        let options = ColumnOptions { is_unshrunk: true, ..self.column_options() };
        Ok(Scaling::measure(data, options)?.scaling)
    }

    /// The model whose inputs are the columns of `x`, for these `rows` of `data`, whose columns
    /// `given` describes.
    ///
    /// One target's score is fitted as an offset, so that the experts' priors pull towards the stack.
    pub(super) fn fit_around(
        &self,
        run: Run<'_>,
        given: &Scaling,
        data: &Observations<'_>,
        rows: &[usize],
        x: &Matrix,
        depth: usize,
    ) -> Result<Hme, HmeError> {
        let (mut copied, is_whole) = (Copied::new(data, rows), are_distribution(given));
        let is_offset = given.targets.len() == 1
            && !matches!(given.description(0).support, Support::Classes | Support::OrderedClasses);
        if is_offset {
            let offset = |(i, &row): (usize, &usize)| x[(i, 0)] + data.inputs.offset(row);
            copied.offsets = Some(rows.iter().enumerate().map(offset).collect());
        }
        let around = copied.with(x);
        let mut scaling = self.measure_scores(&around)?;
        // These rows may lack the last of the classes.
        (scaling.classes, scaling.structure) = (given.classes, given.structure.clone());
        if is_offset && given.description(0).is_additive() {
            scaling.allow_for_rounding(around.targets, given.targets[0].scale);
        }
        let mut task = Task::new(run, &self.effort, scaling, None, &around, false)?;
        let mut model = if is_whole {
            let zeros = vec![0.0; task.nodes.expert.parameter_count()];
            let tree = Tree(vec![Vertex::expert(zeros, Default::default())]);
            let mut model = Hme::unfitted(task.scaling, tree);
            model.add_scores(given.classes - 1);
            let score = copied.mean(&model.log_density(around)?);
            model.summary.score.experts = 1;
            Hme {
                report: new_report(Stop::HeldOut, 0, vec![score]),
                errors: Err(NoErrors::Average),
                ..model
            }
        } else {
            let (trees, report) = grow_around(&mut task, depth)?;
            task.average(trees, report)?
        };
        model.add_scores(usize::from(is_offset));
        model.scaling.has_offsets = given.has_offsets;
        // The others speak of the scores as if they were the user's inputs.
        model.report.warnings.retain(|warning| {
            matches!(
                warning,
                Warning::AtFloor { .. } | Warning::IterationLimit | Warning::Stalled { .. }
            )
        });
        Ok(model)
    }
}
