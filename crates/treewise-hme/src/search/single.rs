//! Fitting one tree, in each of the ways of Jordan (1994), section 6.

use std::sync::Arc;

use treewise_core::internal::SortByNumber;
use treewise_linalg::internal::map_indices;

use crate::data::error::HmeError;
use crate::data::scaling::MOST_COEFFICIENTS;
use crate::engine::em::{Em, History, Start, maximised};
use crate::engine::problem::Problem;
use crate::engine::tree::{Tree, Vertex};
use crate::nodes::kinds::Gates;
use crate::search::config::HmeConfig;
use crate::search::enrich::enriched;
use crate::search::grow::{from_cart, scattered, single_expert, splits, to_shape, without};
use crate::search::select::{Chosen, best_start, least_description};
use crate::search::shape::{Shape, Size};
use crate::search::shrinkage::{Shrinkage, USUAL_RIDGE, gate_prior};
use crate::search::split::Splitter;
use crate::search::stopping::HeldOutFolds;
use crate::search::task::Task;

const MOST_GROWN_EXPERTS: usize = 128;
/// The most experts that are tried for richer nodes, unless a size is given.
const MOST_RICH_EXPERTS: usize = 12;
/// Steps of EM on a tree that CART made, or that has just lost an expert.
const TRIAL_STEPS: usize = 3;

/// One expert, and the ridge of the trees that grow from it.
struct TreeSearch<'a> {
    task: &'a Task<'a>,
    root: Em<'a>,
    ridge: f64,
}

impl<'a> TreeSearch<'a> {
    fn new(task: &'a Task<'a>, problem: Problem<'a>, config: &HmeConfig) -> Self {
        let ridge = config.ridge.unwrap_or(USUAL_RIDGE);
        let steps = task.limits().for_start(problem.nodes.expert.start_steps(), 0);
        Self { task, root: single_expert(problem, ridge).advanced(steps), ridge }
    }

    /// Shrinkage towards the pooled spread of the experts of `tree`.
    fn shrinkage_from(&self, tree: &Tree) -> Shrinkage {
        let (nodes, statistics, mut loose) =
            (&self.task.nodes, self.root.problem.pass(tree), tree.clone());
        // The experts' present spreads lean towards the root's, which includes the distance between
        // the experts.
        loose.0.iter_mut().for_each(|vertex| Arc::make_mut(&mut vertex.prior).spread = 0.0);
        let mut pooled =
            if tree.0.len() > 1 { maximised(nodes, &loose, &statistics) } else { loose };
        let weights = statistics.weights(nodes, tree);
        let experts = pooled.0.iter_mut().zip(weights).filter(|(vertex, _)| vertex.is_expert());
        let mut experts: Vec<_> =
            experts.map(|(vertex, weight)| (&mut vertex.parameters[..], weight)).collect();
        nodes.expert.pool(&mut experts);
        let (size, root) = (nodes.coefficient_count(), &self.root.tree.0[0]);
        Shrinkage::common(
            nodes,
            self.ridge,
            [&root.prior.centre[..size], &experts[0].0[size..]].concat(),
        )
    }

    fn splitter<'b>(&self, shrinkage: &'b Shrinkage, tries_few: bool) -> Splitter<'b> {
        Splitter { shrinkage, tries_few, most_steps: self.task.limits().iterations }
    }

    /// Gives the experts of `start` the prior of `shrinkage`.
    fn shrunk(&self, mut start: Start, shrinkage: &Shrinkage) -> Start {
        let prior = match start.tree.0.len() {
            1 => self.root.tree.0[0].prior.clone(),
            _ => shrinkage.below(self.root.problem, &[]).1,
        };
        let experts = start.tree.0.iter_mut().filter(|vertex| vertex.is_expert());
        experts.for_each(|expert| expert.prior = prior.clone());
        start
    }

    /// Start number `start` of this shape, or else from CART.
    fn start(&self, shape: Option<&Shape>, start: usize) -> Result<Start, HmeError> {
        let (shrinkage, rng) =
            (&self.shrinkage_from(&self.root.tree), &mut self.task.run.rng(start as u64));
        match shape {
            Some(shape) if shape.expert_count() == 1 => Ok(self.root.clone().into_start()),
            Some(shape) if start % 3 == 2 => Ok(Start {
                tree: scattered(shrinkage, &self.root, shape, rng),
                history: self.root.history(),
            }),
            Some(shape) => Ok(to_shape(
                self.task,
                self.splitter(shrinkage, start > 0),
                &self.root,
                shape,
                rng,
            )?),
            None => {
                let (tree, history) =
                    (from_cart(self.task, shrinkage, &self.root, rng), self.root.history());
                let steps = self.task.limits().for_start(TRIAL_STEPS, history.steps);
                Ok(Em::resume(self.root.problem, Start { tree, history })
                    .advanced(steps)
                    .into_start())
            }
        }
    }

    /// A start that shares its prior with no other.
    fn independent_start(&self, shape: Option<&Shape>, start: usize) -> Result<Start, HmeError> {
        let start = self.start(shape, start)?;
        let shrinkage = self.shrinkage_from(&start.tree);
        Ok(self.shrunk(start, &shrinkage))
    }

    /// The best of several starts. All starts share one prior, or their objectives would not
    /// compare.
    fn fit(
        &self,
        shape: Option<&Shape>,
        finish: &(impl Fn(Start, Option<&Shape>, usize) -> Result<Em<'a>, HmeError> + Sync),
    ) -> Result<Chosen<'a>, HmeError> {
        let starts = self.task.tree_starts(shape.map_or(1, Shape::expert_count));
        let first = self.start(shape, 0)?;
        let shrinkage = self.shrinkage_from(&first.tree);
        best_start(self.task, starts, |number| {
            let start = if number == 0 { first.clone() } else { self.start(shape, number)? };
            finish(self.shrunk(start, &shrinkage), shape, number)
        })
    }

    /// Runs EM on one size of a tree, of whose limit `start` has used so many steps.
    fn converge(&self, start: Start, used: usize) -> Result<Em<'a>, HmeError> {
        Ok(Em::resume(self.root.problem, start)
            .run(self.task.run, self.task.limits().after(used))?)
    }

    /// Makes the splits that repay their parameters, or else the best one.
    fn enlarge(&self, smaller: &Em<'_>, tries_few: bool, stream: u64) -> Result<Em<'a>, HmeError> {
        let (tree, history) = (&smaller.tree, smaller.finished_history());
        let (problem, shrinkage) = (self.root.problem, &self.shrinkage_from(tree));
        let (splitter, rng) = (self.splitter(shrinkage, tries_few), &mut self.task.run.rng(stream));
        let wanted: Vec<_> = tree.experts().map(|at| (at, 2)).collect();
        let mut found: Vec<_> =
            splits(splitter, problem, tree, &wanted, rng).into_iter().zip(wanted).collect();
        found.sort_falling(|entry| entry.0.gain);
        let added = self.task.nodes.expert.parameter_count() + self.task.nodes.layout.gate.len();
        let price = 0.5 * added as f64 * problem.weights.total.ln();
        let mut tree = tree.clone();
        for (rank, (split, (at, _))) in found.into_iter().enumerate() {
            if rank == 0 || split.gain > price {
                tree.graft(at, split.branch);
            }
        }
        self.converge(self.shrunk(Start { tree, history }, shrinkage), 0)
    }

    /// The best tree on the way from one expert to too many.
    fn grow(&self, start: usize) -> Result<Chosen<'a>, HmeError> {
        let most = MOST_GROWN_EXPERTS.min(self.task.rows() / 2);
        let larger = |last: &Result<Em<'a>, HmeError>| {
            let last = last.as_ref().ok().filter(|em| em.tree.experts().count() < most)?;
            let stream = ((start as u64) << 32) + last.tree.0.len() as u64;
            Some(self.enlarge(last, start > 0, stream))
        };
        let first = self.converge(self.root.clone().into_start(), self.root.all_steps());
        let fits = std::iter::successors(Some(first), larger);
        let best = least_description(self.task, fits.map(|em| em.map(Chosen::from)), 2)?;
        Ok(best.limited_to(MOST_GROWN_EXPERTS))
    }

    /// Removes experts, one at a time, while the BIC falls.
    fn prune(&self, mut chosen: Chosen<'a>) -> Result<Chosen<'a>, HmeError> {
        loop {
            let (tree, problem) = (&chosen.em.tree, self.root.problem);
            let experts: Vec<usize> = tree.experts().collect();
            let (history, steps) =
                (chosen.em.finished_history(), self.task.limits().for_start(TRIAL_STEPS, 0));
            let trial = |k: usize| {
                let tree = without(problem.nodes, tree, experts[k])?;
                Some(Em::resume(problem, Start { tree, history }).advanced(steps))
            };
            let trials = map_indices(experts.len(), 1, trial).into_iter().flatten();
            let Some(best) = trials.max_by(|a, b| a.merit().total_cmp(&b.merit())) else {
                return Ok(chosen);
            };
            let shrinkage = self.shrinkage_from(&best.tree);
            let used = best.iterations();
            let smaller = self.converge(self.shrunk(best.into_start(), &shrinkage), used)?;
            let (before, after) =
                (self.task.full_score(&chosen.em), self.task.full_score(&smaller));
            chosen
                .sizes
                .extend(chosen.sizes.is_empty().then_some(before).into_iter().chain([after]));
            if after.bic() >= before.bic() {
                return Ok(chosen);
            }
            chosen = Chosen { em: smaller, optima: Vec::new(), ..chosen };
        }
    }
}

/// The tree that EM starts from.
pub(crate) fn first_start(
    task: &Task<'_>,
    config: &HmeConfig,
    shape: &Shape,
) -> Result<Start, HmeError> {
    TreeSearch::new(task, task.problem(), config).independent_start(Some(shape), 0)
}

/// A tree of `shape` with the nodes of `task`, whose parameters are yet to be given.
pub(crate) fn template(task: &Task<'_>, config: &HmeConfig, shape: &Shape) -> Tree {
    let plain = task.plain();
    let search = TreeSearch::new(&plain, plain.problem(), config);
    let mut tree = scattered(
        &search.shrinkage_from(&search.root.tree),
        &search.root,
        shape,
        &mut task.run.rng(0),
    );
    for vertex in &mut tree.0 {
        vertex.parameters = vec![0.0; vertex.node(&task.nodes).parameter_count()];
    }
    tree.ordered(&task.nodes, &vec![0.0; tree.0.len()])
}

/// Runs EM from a given `tree`, under the priors that a search would give it.
pub(crate) fn with_continued<T>(
    task: &Task<'_>,
    config: &HmeConfig,
    mut tree: Tree,
    job: impl FnOnce(Chosen<'_>) -> Result<T, HmeError>,
) -> Result<T, HmeError> {
    let plain = task.plain();
    let search = TreeSearch::new(&plain, plain.problem(), config);
    // Every richer expert begins with a plain one's parameters, which say enough of the noise.
    let (mut stand_in, count) = (tree.clone(), plain.nodes.expert.parameter_count());
    let (ridge, _) = search.shrinkage_from(&search.root.tree).below(plain.problem(), &[]);
    for (vertex, stand_in) in tree.0.iter_mut().zip(&mut stand_in.0) {
        match vertex.children.len() {
            0 => {
                task.nodes.expert.apply_floor(&mut vertex.parameters);
                *stand_in = Vertex::expert(
                    vertex.parameters[..count].into(),
                    search.root.tree.0[0].prior.clone(),
                );
            }
            children => {
                let width = if task.scaling.kinds.gates == Gates::Bayes { 1 } else { ridge.len() };
                vertex.prior = gate_prior(&ridge[..width], children);
                stand_in.prior = gate_prior(&ridge, children);
                let is_alike =
                    task.scaling.kinds.gates == Gates::Linear && !task.scaling.kinds.is_markov;
                stand_in.parameters = if is_alike {
                    vertex.parameters.clone()
                } else {
                    stand_in.prior.centre.clone()
                };
            }
        }
    }
    plain.nodes.sharing.tie(&mut stand_in);
    let start = search
        .shrunk(Start { tree, history: History::default() }, &search.shrinkage_from(&stand_in));
    let chosen = Em::resume(task.problem(), start).run(task.run, task.limits())?.into();
    match config.prune {
        true => job(TreeSearch::new(task, task.problem(), config).prune(chosen)?),
        false => job(chosen),
    }
}

/// The best tree of richer nodes. Each start is made from the start of a plain tree.
fn choose_rich<'a>(
    rich: &'a Task<'_>,
    plain: &'a Task<'_>,
    config: &HmeConfig,
) -> Result<Chosen<'a>, HmeError> {
    let search = TreeSearch::new(plain, plain.problem(), config);
    let finish = |plain_start, _: Option<&Shape>, number| {
        let start = enriched(rich, plain.problem(), plain_start, number);
        let limits = rich.limits().after(start.history.steps);
        Ok(Em::resume(rich.problem(), start).run(rich.run, limits)?)
    };
    let fit = |shape: &Shape| search.fit(Some(shape), &finish);
    if let Size::Among(shapes) = &config.size {
        return least_description(rich, shapes.iter().map(fit), usize::MAX);
    }
    let widest = 1 + MOST_COEFFICIENTS / rich.scaling.gate_step_width();
    let most = MOST_RICH_EXPERTS.min(widest);
    let fits = (1..=most.min(rich.rows() / 10).max(1)).map(|count| fit(&Shape::experts(count)));
    let patience = if config.kinds.has_network() { 1 } else { 2 };
    Ok(least_description(rich, fits, patience)?.limited_to(most))
}

/// Hands the tree that `config` chooses to `job`.
pub(crate) fn with_chosen<T>(
    task: &Task<'_>,
    config: &HmeConfig,
    job: impl FnOnce(Chosen<'_>) -> Result<T, HmeError>,
) -> Result<T, HmeError> {
    if !task.scaling.kinds.is_plain() {
        return job(choose_rich(task, &task.plain(), config)?);
    }
    let plan = config.early_stopping.map(|rule| HeldOutFolds::new(task, rule)).transpose()?;
    let search = TreeSearch::new(
        task,
        plan.as_ref().map_or(task.problem(), |plan| plan.problem(task)),
        config,
    );
    let finish = |start: Start, shape: Option<&Shape>, number| match &plan {
        Some(plan) => plan.finish(task, start, |problem| {
            TreeSearch::new(task, problem, config).independent_start(shape, number)
        }),
        None => {
            let used = start.history.steps;
            search.converge(start, used)
        }
    };
    let mut chosen = match &config.size {
        Size::Among(shapes) => least_description(
            task,
            shapes.iter().map(|shape| search.fit(Some(shape), &finish)),
            usize::MAX,
        )?,
        Size::Cart => search.fit(None, &finish)?,
        _ => {
            let starts = 0..task.effort.starts.unwrap_or(1);
            let grown = starts.map(|start| search.prune(search.grow(start)?));
            let grown = grown.collect::<Result<Vec<_>, _>>()?.into_iter();
            let bic = |chosen: &Chosen<'_>| task.score(&chosen.em).bic();
            grown.min_by(|a, b| bic(a).total_cmp(&bic(b))).ok_or(HmeError::Overflow)?
        }
    };
    if config.prune {
        chosen = search.prune(chosen)?;
    }
    job(chosen)
}
