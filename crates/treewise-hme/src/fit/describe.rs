//! From the end of EM to a model with its summary and its warnings.

use treewise_core::FitReport;
use treewise_core::internal::{SortByNumber, map_items, new_report};

use crate::base::probability::log_sum;
use crate::base::summary::{NoErrors, Score, Summary};
use crate::data::error::HmeError;
use crate::data::warning::{Warning, note_size_limit};
use crate::engine::em::Em;
use crate::engine::problem::Problem;
use crate::engine::tree::{Tree, Vertex};
use crate::predict::information::standard_errors;
use crate::predict::model::{Hme, Member};
use crate::predict::rows::log_densities;
use crate::search::select::Chosen;
use crate::search::task::Task;

impl Task<'_> {
    fn assemble(&self, members: Vec<Member>, score: Score, report: FitReport<Warning>) -> Hme {
        let summary = Summary::of(score);
        let (scaling, errors) = (self.scaling.clone(), Err(NoErrors::NotAsked));
        Hme {
            scaling,
            input_mixture: self.input_mixture.clone(),
            members,
            summary,
            errors,
            calibration: Vec::new(),
            report,
        }
    }

    /// The tree as it stands, without warnings or standard errors.
    pub(crate) fn bare_model(&self, em: &Em<'_>) -> Hme {
        let trace = em
            .trace
            .iter()
            .filter(|value| value.is_finite())
            .map(|&value| self.in_user_units(value));
        let report = new_report(self.stop(em), em.all_steps(), trace.collect());
        self.assemble(vec![Member::new(1.0, em.tree.clone(), em.weights())], self.score(em), report)
    }

    /// The model of one tree.
    pub(crate) fn model(&self, chosen: Chosen<'_>, wants_errors: bool) -> Result<Hme, HmeError> {
        let ordered = chosen.em.tree.ordered(&self.nodes, &chosen.em.weights());
        let em = chosen.em.restated(self.problem(), ordered);
        if !em.objective().is_finite() {
            return Err(HmeError::Overflow);
        }

        let mut model = self.bare_model(&em);
        model.summary.score = self.full_score(&em);
        model.report.starts =
            chosen.optima.iter().map(|optimum| optimum.starts).sum::<usize>().max(1);
        model.report.agreeing_starts = chosen.optima.first().map_or(1, |best| best.starts);
        model.report.warnings = self.warnings(&em);
        if chosen.is_at_size_limit {
            note_size_limit(&mut model.report);
        }
        (model.summary.sizes, model.summary.optima) = (chosen.sizes, chosen.optima);
        let is_sharing = !self.nodes.sharing.is_empty() && em.tree.0.len() > 1;
        if !self.scaling.covariance.is_constrained() && !is_sharing {
            let statistics = em.statistics.of_nodes(&self.nodes, &em.tree);
            let each = em.tree.0.iter().zip(statistics).map(|(vertex, sums)| {
                vertex.node(&self.nodes).degrees_of_freedom(sums, &vertex.prior, &vertex.parameters)
            });
            model.summary.effective_parameters =
                Some(each.sum::<f64>()).filter(|sum| sum.is_finite());
        }
        if wants_errors {
            model.errors = standard_errors(self, &em);
        }
        let warning = self.not_identified(&em, &model.report.warnings, model.why_no_errors());
        model.report.warnings.extend(warning);
        self.run.check()?;
        Ok(model)
    }

    /// The log-likelihood of the standardised rows under an average of trees.
    fn log_likelihood_of(&self, members: &[Member]) -> f64 {
        let Some(subjects) = &self.data.subjects else {
            let each = log_densities(&self.nodes, members, &self.data);
            return self.weights.mean(each.into_iter()) * self.weights.total;
        };
        let of_tree = |member: &Member| {
            self.problem().subject_posteriors(subjects, &member.tree).log_likelihoods
        };
        let logs: Vec<Vec<f64>> = members.iter().map(of_tree).collect();
        let of_subject = |k: usize| {
            log_sum(members.iter().zip(&logs).map(|(member, logs)| member.weight.ln() + logs[k]))
        };
        (0..subjects.totals.len()).map(of_subject).sum()
    }

    /// The model that averages `trees`, each with a weight.
    pub(super) fn average(
        &self,
        trees: Vec<(f64, Tree)>,
        mut report: FitReport<Warning>,
    ) -> Result<Hme, HmeError> {
        let (problem, total) = (self.problem(), trees.iter().map(|tree| tree.0).sum::<f64>());
        let weights =
            |tree: &Tree| Problem { cutoff: 1e-4, ..problem }.pass(tree).weights(&self.nodes, tree);
        let finish = |(weight, tree): (f64, Tree)| {
            let tree = tree.ordered(&self.nodes, &weights(&tree));
            let weights = weights(&tree);
            Member::new(weight / total, tree, weights)
        };
        let mut members: Vec<Member> = map_items(trees, 1, finish);
        members.sort_falling(|member| member.weight);

        let score = Score {
            experts: members.iter().map(|member| member.tree.experts().count()).sum(),
            parameters: members.iter().map(|member| member.tree.parameter_count()).sum(),
            log_likelihood: self.in_user_units(self.log_likelihood_of(&members)),
            entropy: None,
            rows: self.weights.total,
        };
        if !score.log_likelihood.is_finite() {
            return Err(HmeError::Overflow);
        }
        // The priors of an average cope with repeated inputs, and count rows whatever their
        // weights.
        let applies = |warning: &Warning| {
            !matches!(warning, Warning::ReducedRank { .. } | Warning::SmallWeights)
        };
        report
            .warnings
            .splice(0..0, self.data_warnings(&members[0].tree).into_iter().filter(applies));
        report.warnings.extend(self.separated_by_category(&members[0].tree));
        let model = self.assemble(members, score, report);
        let is_at_floor = |vertex: &Vertex| {
            vertex.is_expert() && self.nodes.expert.apply_floor(&mut vertex.parameters.clone())
        };
        let vertices = model
            .members
            .iter()
            .flat_map(|m| m.tree.0.iter().zip(&m.shares).map(|(v, s)| (v, s * m.weight)));
        let floored: Vec<_> =
            vertices.enumerate().filter(|(_, (vertex, _))| is_at_floor(vertex)).collect();
        let is_notable = floored.iter().map(|(_, (_, share))| share).sum::<f64>() > 0.05;
        let warning =
            floored.first().filter(|_| is_notable).map(|&(node, _)| Warning::AtFloor { node });
        let mut model = Hme { errors: Err(NoErrors::Average), ..model };
        model.report.warnings.extend(warning);
        Ok(model)
    }
}
