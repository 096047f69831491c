//! From the end of EM to a model with its summary and its warnings.

use std::sync::Arc;

use rayon::prelude::*;
use treewise_core::internal::new_report;
use treewise_linalg::internal::{Semidefinite, Strip, add_weighted_gram};

use super::{Chosen, Task};
use crate::em::Em;
use crate::information::standard_errors;
use crate::markov::MOST_EXACT_STATES;
use crate::model::Member;
use crate::node::factors::constraints;
use crate::problem::Problem;
use crate::tree::Tree;
use crate::{FitReport, Hme, HmeError, Matrix, NoErrors, Score, Stop, Summary, Warning};

impl Task<'_> {
    /// A log-likelihood of all the standardised rows, in the user's units.
    pub(crate) fn in_user_units(&self, total: f64) -> f64 {
        total + self.log_jacobian
    }

    pub(crate) fn score(&self, em: &Em<'_>) -> Score {
        let experts = em.tree.experts().count();
        let (kind, size) = (self.scaling.modelled_covariance(), self.floors.len());
        let shared = match self.nodes.is_tied {
            true => (experts - 1) * size * (size + 1) / 2,
            false => experts * constraints(kind, size),
        };
        Score {
            experts,
            parameters: em.tree.parameter_count() - shared,
            log_likelihood: self.in_user_units(em.problem.conditional(&em.tree, &em.statistics)),
            rows: self.weights.total,
        }
    }

    fn assemble(&self, members: Vec<Member>, score: Score, report: FitReport<Warning>) -> Hme {
        let summary =
            Summary { score, effective_parameters: None, sizes: Vec::new(), optima: Vec::new() };
        let (scaling, errors) = (self.scaling.clone(), Err(NoErrors::NotAsked));
        Hme {
            scaling,
            filler: self.filler.clone(),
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
        let report = new_report(em.stop, em.iterations(), trace.collect());
        self.assemble(vec![member(1.0, em.tree.clone(), em.weights())], self.score(em), report)
    }

    /// The model of one tree.
    pub(crate) fn model(&self, chosen: Chosen<'_>, wants_errors: bool) -> Result<Hme, HmeError> {
        let mut em =
            Em::new(self.problem(), chosen.em.tree.ordered(&self.nodes, &chosen.em.weights()));
        if !em.objective().is_finite() {
            return Err(HmeError::Overflow);
        }
        (em.trace, em.stop) = (chosen.em.trace, chosen.em.stop);
        let mut model = self.bare_model(&em);
        model.report.starts =
            chosen.optima.iter().map(|optimum| optimum.starts).sum::<usize>().max(1);
        model.report.agreeing_starts = chosen.optima.first().map_or(1, |best| best.starts);
        model.report.warnings = self.warnings(&em);
        (model.summary.sizes, model.summary.optima) = (chosen.sizes, chosen.optima);
        if !self.scaling.covariance.is_constrained() {
            let statistics = em.statistics.of_nodes(&self.nodes, &em.tree);
            let each = em.tree.0.iter().zip(statistics).map(|(vertex, own)| {
                vertex.node(&self.nodes).degrees_of_freedom(own, &vertex.prior, &vertex.parameters)
            });
            model.summary.effective_parameters =
                Some(each.sum::<f64>()).filter(|sum| sum.is_finite());
        }
        if wants_errors {
            model.errors = standard_errors(self, &em);
        }
        self.run.check()?;
        Ok(model)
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
            member(weight / total, tree, weights)
        };
        let mut members: Vec<Member> = trees.into_par_iter().map(finish).collect();
        members.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let each = crate::predict::log_densities(&self.nodes, &members, &self.data);
        let score = Score {
            experts: members.iter().map(|member| member.tree.experts().count()).sum(),
            parameters: members.iter().map(|member| member.tree.parameter_count()).sum(),
            log_likelihood: self
                .in_user_units(self.weights.mean(each.into_iter()) * self.weights.total),
            rows: self.weights.total,
        };
        if !score.log_likelihood.is_finite() {
            return Err(HmeError::Overflow);
        }
        report.warnings = self.data_warnings();
        report.warnings.retain(|warning| matches!(warning, Warning::ConstantColumn { .. }));
        report
            .warnings
            .extend((report.stop == Stop::IterationLimit).then_some(Warning::IterationLimit));
        let model = self.assemble(members, score, report);
        let is_at_floor = |vertex: &crate::tree::Vertex| {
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

    fn data_warnings(&self) -> Vec<Warning> {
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
        let is_own = |&j: &usize| factor.lower()[(j, j)] > 1e-5 * factor.lower()[(0, 0)];
        let rank = (1..=columns).filter(is_own).count();
        warnings.extend((rank < columns).then_some(Warning::ReducedRank { rank, columns }));
        warnings.extend(
            (self.weights.total < 0.5 * self.rows() as f64).then_some(Warning::SmallWeights),
        );
        warnings
    }

    /// Whether it is a Markov tree that is too large for exact inference.
    pub(crate) fn is_approximate(&self, tree: &Tree) -> bool {
        let sizes = tree.gates().map(|at| tree.0[at].children.len());
        self.sequences.is_some() && sizes.fold(1, usize::saturating_mul) > MOST_EXACT_STATES
    }

    /// Those on the rows, and on one tree.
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
        warnings.extend((em.stop == Stop::IterationLimit).then_some(Warning::IterationLimit));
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
                let mut own = members[at].iter().map(|&(row, _)| each[row]);
                own.clone().all(|log| log > -std::f64::consts::LN_2)
                    || (self.is_unshrunk && own.any(|log| log > -1e-8))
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

/// A tree without its priors, which only a fit needs.
pub(crate) fn member(weight: f64, mut tree: Tree, weights: Vec<f64>) -> Member {
    tree.0.iter_mut().for_each(|vertex| vertex.prior = Arc::default());
    Member { weight, tree, shares: weights.iter().map(|own| own / weights[0]).collect() }
}
