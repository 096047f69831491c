//! The rows that a search works on.

use std::sync::Arc;

use rand::seq::SliceRandom;
use treewise_core::Stop;
use treewise_core::internal::{Rng, Run};

use crate::base::blocks::{Blocks, Weights};
use crate::base::subjects::Subjects;
use crate::base::summary::{Criterion, Score};
use crate::data::error::HmeError;
use crate::data::input_mixture::InputMixture;
use crate::data::observations::{Observations, Query};
use crate::data::plan::Plan;
use crate::data::scaling::Scaling;
use crate::data::warning::Warning;
use crate::engine::em::{Em, Limits};
use crate::engine::node_set::Nodes;
use crate::engine::problem::{EStep, Problem};
use crate::engine::tree::Tree;
use crate::nodes::factors::constraints;
use crate::nodes::kinds::Kinds;
use crate::nodes::traits::TINY_FLOOR;
use crate::search::effort::Effort;
use crate::sequences::inference::{MOST_EXACT_STATES, Sequences};
use crate::sequences::weighted::WeightedSequences;

/// Checked and standardised rows, and how hard to work on them.
pub(crate) struct Task<'a> {
    pub(crate) run: Run<'a>,
    pub(crate) effort: &'a Effort,
    pub(crate) scaling: Scaling,
    pub(crate) nodes: Nodes,
    /// The least deviation of each standardised target.
    pub(crate) floors: Vec<f64>,
    pub(crate) data: Arc<Blocks>,
    pub(crate) weights: Arc<Weights>,
    pub(crate) input_mixture: Option<InputMixture>,
    /// Why the mixture that fills these rows' gaps did not converge, if it did not.
    pub(crate) input_failure: Option<Stop>,
    /// What was noticed in the user's rows before they were standardised.
    pub(crate) notes: Vec<Warning>,
    sequences: Option<Sequences>,
    /// The same sequences, if their rows have weights.
    weighted_sequences: Option<WeightedSequences>,
    /// What chooses among sizes. A task without one scores no entropy.
    pub(crate) criterion: Option<Criterion>,
    /// What turns a log-likelihood of the standardised rows into one in the user's units.
    log_jacobian: f64,
    /// Whether this is plain maximum likelihood.
    pub(crate) is_unshrunk: bool,
}

/// What all the starts of a fit may cost in a step, as rows times experts times statistics.
const START_WORK: usize = 10_000_000;

/// The draws for each of so many rows that lack inputs.
fn draws_for(rows: usize) -> usize {
    match rows {
        ..20_000 => 16,
        20_000..200_000 => 8,
        _ => 4,
    }
}

impl<'a> Task<'a> {
    pub(crate) fn new(
        run: Run<'a>,
        effort: &'a Effort,
        scaling: Scaling,
        input_mixture: Option<InputMixture>,
        data: &Observations<'_>,
        is_unshrunk: bool,
    ) -> Result<Self, HmeError> {
        let (rows, given) = (0..data.rows(), Query::from(*data));
        let mut plan = Plan::plain(rows.clone());
        if scaling.takes_gaps {
            let incomplete = scaling.incomplete_rows(data.inputs, rows.clone()).0.len();
            if incomplete > 0 && !(scaling.kinds.is_markov && input_mixture.is_some()) {
                let input_mixture = input_mixture.as_ref().ok_or(HmeError::Option(
                    "missing inputs need a model of all the inputs, which takes up to 512; use fewer, or drop those rows",
                ))?;
                plan = input_mixture.plan(
                    &scaling,
                    &input_mixture.precisions(),
                    given,
                    rows.clone(),
                    draws_for(incomplete),
                    Some(run.seed()),
                );
            }
        }
        let floors = match is_unshrunk {
            true => vec![TINY_FLOOR; scaling.modelled().len()],
            false => scaling.floors_for_rounded(data.targets),
        };
        let weights = plan.weights(data);
        let mut blocks = match scaling.kinds.is_markov {
            true => scaling.sequence_blocks(input_mixture.as_ref(), given, rows.clone()),
            false => scaling.blocks(given, &plan),
        };
        blocks.subjects = data.inputs.subjects.map(|labels| {
            let counts = (0..blocks.rows()).map(|row| weights.get(row)).collect();
            Subjects::new(&blocks, plan.origins.iter().map(|&row| labels[row]), counts).into()
        });
        let log_jacobian = scaling.log_jacobian_of(data, rows);
        Ok(Self {
            run,
            effort,
            nodes: Nodes::new(&scaling, &floors),
            floors,
            weights: Arc::new(weights),
            data: Arc::new(blocks),
            criterion: None,
            scaling,
            input_mixture,
            input_failure: None,
            notes: Vec::new(),
            sequences: None,
            weighted_sequences: None,
            log_jacobian,
            is_unshrunk,
        })
    }

    /// A task of the same rows, taken as independent and under linear nodes.
    pub(super) fn plain(&self) -> Self {
        let scaling = Scaling { kinds: Kinds::default(), ..self.scaling.clone() };
        let (nodes, floors) = (Nodes::new(&scaling, &self.floors), self.floors.clone());
        let (data, weights) = (self.data.clone(), self.weights.clone());
        Self {
            scaling,
            nodes,
            floors,
            data,
            weights,
            input_mixture: None,
            notes: Vec::new(),
            sequences: None,
            weighted_sequences: None,
            ..*self
        }
    }

    /// Takes the rows, which are those of `data`, as these `sequences`.
    pub(crate) fn set_sequences(&mut self, sequences: Sequences, data: &Observations<'_>) {
        let is_weighted = (0..data.rows()).any(|row| ![0.0, 1.0].contains(&data.weight(row)));
        self.weighted_sequences =
            is_weighted.then(|| WeightedSequences::new(&sequences, data, &self.data));
        self.sequences = Some(sequences);
    }

    fn entropy(&self, tree: &Tree) -> f64 {
        match (&self.weighted_sequences, &self.sequences) {
            _ if tree.0.len() == 1 => 0.0,
            (Some(sequences), _) => sequences.entropy(self.problem(), tree),
            (_, Some(sequences)) => sequences.entropy(self.problem(), tree),
            _ => self.problem().entropy(tree),
        }
    }

    pub(crate) fn problem(&self) -> Problem<'_> {
        let weighted = self.weighted_sequences.as_ref().map(|sequences| sequences as &dyn EStep);
        Problem {
            e_step: weighted.or(self.sequences.as_ref().map(|sequences| sequences as &dyn EStep)),
            ..Problem::new(&self.nodes, &self.data, &self.weights)
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        // A network gains a little for ever.
        let tolerance = if self.scaling.kinds.has_network() { 5e-5 } else { 1e-7 };
        Limits {
            iterations: self.effort.iteration_limit() / if self.effort.is_start { 2 } else { 1 },
            tolerance: self.effort.tolerance.unwrap_or(tolerance),
        }
    }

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
            parameters: em.tree.parameter_count()
                - shared
                - (experts - 1) * self.nodes.sharing.count(),
            entropy: None,
            log_likelihood: self.in_user_units(em.problem.conditional(&em.tree, &em.statistics)),
            rows: self.weights.total,
        }
    }

    /// The score with its entropy, which takes a pass over the rows.
    pub(crate) fn full_score(&self, em: &Em<'_>) -> Score {
        let entropy = self.criterion.map(|_| self.entropy(&em.tree)).filter(|sum| sum.is_finite());
        Score { entropy, ..self.score(em) }
    }

    /// Whether `tree` is a Markov tree that is too large for exact inference.
    pub(crate) fn is_approximate(&self, tree: &Tree) -> bool {
        let sizes = tree.gates().map(|at| tree.0[at].children.len());
        self.sequences.is_some() && sizes.fold(1, usize::saturating_mul) > MOST_EXACT_STATES
    }

    /// The user's rows that have weight, each by its first draw.
    fn first_draws(&self) -> impl Iterator<Item = usize> {
        (0..self.data.rows())
            .filter(|&row| self.weights.get(row) > 0.0 && self.data.first_draw(row) == row)
    }

    pub(crate) fn rows(&self) -> usize {
        self.first_draws().count()
    }

    /// The number of subjects that have weight, or else of rows.
    pub(crate) fn independent_units(&self) -> usize {
        let count =
            |subjects: &Arc<Subjects>| subjects.totals.iter().filter(|&&total| total > 0.0).count();
        self.data.subjects.as_ref().map_or_else(|| self.rows(), count)
    }

    /// Why the fit that ends with `em` stopped: the last failure of any stage, or else convergence.
    pub(crate) fn stop(&self, em: &Em<'_>) -> Stop {
        em.finished_history().failure.or(self.input_failure).unwrap_or(Stop::Converged)
    }

    /// So many starts as a `budget` of work allows for this many `experts`, up to the `most`.
    fn starts_within(&self, experts: usize, budget: usize, most: usize) -> usize {
        let work = self.data.rows() * experts * (self.nodes.expert.statistic_count() + 50);
        self.effort.starts.unwrap_or(if experts == 1 { 1 } else { (budget / work).clamp(1, most) })
    }

    /// The starts for a mixture of this many Gaussians.
    pub(crate) fn starts(&self, components: usize) -> usize {
        self.starts_within(components, START_WORK, 10)
    }

    /// The starts for a tree of this many experts. Its maxima differ most where the experts are few.
    pub(crate) fn tree_starts(&self, experts: usize) -> usize {
        self.starts_within(experts, if experts > 8 { START_WORK } else { 4 * START_WORK }, 20)
    }

    /// Each row's place in a random order, as a share. A subject's rows have one place, and rows
    /// without weight get 1.
    pub(super) fn places(&self, rng: &mut Rng) -> Vec<f64> {
        let subjects = self.data.subjects.as_deref();
        let mut order: Vec<usize> = match subjects {
            Some(Subjects { totals, .. }) => {
                (0..totals.len()).filter(|&k| totals[k] > 0.0).collect()
            }
            None => self.first_draws().collect(),
        };
        order.shuffle(rng);
        let mut places = vec![1.0; self.data.rows()];
        order
            .iter()
            .zip(0..)
            .for_each(|(&unit, k)| places[unit] = (f64::from(k) + 0.5) / order.len() as f64);
        let unit =
            |row| subjects.map_or(self.data.first_draw(row), |subjects| subjects.owners[row]);
        (0..places.len()).map(|row| places[unit(row)]).collect()
    }
}
