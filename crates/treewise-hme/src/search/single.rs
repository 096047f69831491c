//! Fitting one tree, in each of the ways of Jordan (1994), section 6.

use std::sync::Arc;

use treewise_linalg::internal::map_indices;

use crate::data::error::{HmeError, at_most};
use crate::data::scaling::MOST_COEFFICIENTS;
use crate::engine::em::{Em, maximised};
use crate::engine::problem::Problem;
use crate::engine::tree::Tree;
use crate::nodes::network::step_width;
use crate::search::config::HmeConfig;
use crate::search::enrich::enriched;
use crate::search::grow::{from_cart, single_expert, splits, to_shape, without};
use crate::search::select::{Chosen, best_start, least_description};
use crate::search::shape::{Shape, Size};
use crate::search::shrinkage::{Shrinkage, USUAL_RIDGE};
use crate::search::split::Splitter;
use crate::search::stopping::HeldOutFolds;
use crate::search::task::Task;

const MOST_GROWN_EXPERTS: usize = 128;
/// The most experts that are tried for richer nodes, unless a size is given.
const MOST_RICH_EXPERTS: usize = 12;

/// One expert, and the ridge of the trees that grow from it.
struct TreeSearch<'a> {
    task: &'a Task<'a>,
    root: Em<'a>,
    ridge: f64,
}

impl<'a> TreeSearch<'a> {
    fn new(task: &'a Task<'a>, problem: Problem<'a>, config: &HmeConfig) -> Self {
        let ridge = config.ridge.unwrap_or(USUAL_RIDGE);
        Self {
            task,
            root: single_expert(problem, ridge).advanced(problem.nodes.expert.start_steps()),
            ridge,
        }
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

    fn shrunk(&self, mut tree: Tree, shrinkage: &Shrinkage) -> Tree {
        if tree.0.len() == 1 {
            tree.0[0].prior = self.root.tree.0[0].prior.clone();
            return tree;
        }
        let prior = shrinkage.below(self.root.problem, &[]).1;
        tree.0.iter_mut().filter(|vertex| vertex.is_expert()).for_each(|v| v.prior = prior.clone());
        tree
    }

    /// A start of this shape, or else from CART, and the passes that it took.
    fn start(&self, shape: Option<&Shape>, start: usize) -> Result<(Tree, usize), HmeError> {
        let (run, shrinkage) = (self.task.run, &self.shrinkage_from(&self.root.tree));
        let (splitter, rng) =
            (Splitter { shrinkage, tries_few: start > 0 }, &mut run.rng(start as u64));
        match shape {
            Some(shape) if shape.expert_count() == 1 => {
                Ok((self.root.tree.clone(), self.root.passes))
            }
            Some(shape) => Ok(to_shape(run, splitter, &self.root, shape, rng)?),
            None => {
                let tree = from_cart(self.task, shrinkage, &self.root, rng);
                let em = Em::new(self.root.problem, tree).advanced(3);
                Ok((em.tree, em.passes))
            }
        }
    }

    /// A start that shares its prior with no other, and the passes that it took.
    fn independent_start(
        &self,
        shape: Option<&Shape>,
        start: usize,
    ) -> Result<(Tree, f64), HmeError> {
        let (tree, passes) = self.start(shape, start)?;
        let shrinkage = self.shrinkage_from(&tree);
        Ok((self.shrunk(tree, &shrinkage), passes as f64))
    }

    /// The best of several starts. All starts share one prior, or their objectives would not
    /// compare.
    fn fit(
        &self,
        shape: Option<&Shape>,
        finish: &(impl Fn(Tree, Option<&Shape>, usize) -> Result<Em<'a>, HmeError> + Sync),
    ) -> Result<Chosen<'a>, HmeError> {
        let gate_size =
            shape.map_or(1, Shape::widest).saturating_sub(1) * self.task.nodes.layout.gate.len();
        at_most("coefficients in a node", gate_size, MOST_COEFFICIENTS)?;
        let starts = self.task.starts(shape.map_or(1, Shape::expert_count))?;
        let (first, _) = self.start(shape, 0)?;
        let shrinkage = self.shrinkage_from(&first);
        best_start(self.task, starts, |start| {
            let tree = if start == 0 { first.clone() } else { self.start(shape, start)?.0 };
            finish(self.shrunk(tree, &shrinkage), shape, start)
        })
    }

    fn converge(&self, tree: Tree) -> Result<Em<'a>, HmeError> {
        Ok(Em::new(self.root.problem, tree).run(self.task.run, self.task.limits())?)
    }

    /// Makes the splits that repay their parameters, or else the best one.
    fn enlarge(&self, tree: &Tree, tries_few: bool, stream: u64) -> Result<Em<'a>, HmeError> {
        let (problem, shrinkage) = (self.root.problem, &self.shrinkage_from(tree));
        let (splitter, rng) = (Splitter { shrinkage, tries_few }, &mut self.task.run.rng(stream));
        let wanted: Vec<_> = tree.experts().map(|at| (at, 2)).collect();
        let mut found: Vec<_> =
            splits(splitter, problem, tree, &wanted, rng).into_iter().zip(wanted).collect();
        found.sort_by(|a, b| b.0.gain.total_cmp(&a.0.gain));
        let added = self.task.nodes.expert.parameter_count() + self.task.nodes.layout.gate.len();
        let price = 0.5 * added as f64 * problem.weights.total.ln();
        let mut tree = tree.clone();
        for (rank, (split, (at, _))) in found.into_iter().enumerate() {
            if rank == 0 || split.gain > price {
                tree.graft(at, split.branch);
            }
        }
        self.converge(self.shrunk(tree, shrinkage))
    }

    /// The best tree on the way from one expert to too many.
    fn grow(&self, start: usize) -> Result<Chosen<'a>, HmeError> {
        let most = MOST_GROWN_EXPERTS.min(self.task.rows() / 2);
        let larger = |last: &Result<Em<'a>, HmeError>| {
            let tree = &last.as_ref().ok().filter(|em| em.tree.experts().count() < most)?.tree;
            Some(self.enlarge(tree, start > 0, ((start as u64) << 32) + tree.0.len() as u64))
        };
        let fits = std::iter::successors(Some(self.converge(self.root.tree.clone())), larger);
        least_description(self.task, fits.map(|em| em.map(Chosen::from)), 2)
    }

    /// Removes experts, one at a time, while the BIC falls.
    fn prune(&self, mut chosen: Chosen<'a>) -> Result<Chosen<'a>, HmeError> {
        loop {
            let (tree, problem) = (&chosen.em.tree, self.root.problem);
            let experts: Vec<usize> = tree.experts().collect();
            let trial = |k: usize| {
                Some(Em::new(problem, without(problem.nodes, tree, experts[k])?).advanced(3))
            };
            let trials = map_indices(experts.len(), 1, trial).into_iter().flatten();
            let Some(best) = trials.max_by(|a, b| a.merit().total_cmp(&b.merit())) else {
                return Ok(chosen);
            };
            let shrinkage = self.shrinkage_from(&best.tree);
            let smaller = self.converge(self.shrunk(best.tree, &shrinkage))?;
            let (before, after) = (self.task.score(&chosen.em), self.task.score(&smaller));
            chosen
                .sizes
                .extend(chosen.sizes.is_empty().then_some(before).into_iter().chain([after]));
            if after.bic() >= before.bic() {
                return Ok(chosen);
            }
            chosen = Chosen { sizes: chosen.sizes, ..smaller.into() };
        }
    }
}

/// The tree that EM starts from, and the passes over the rows that it took.
pub(crate) fn first_start(
    task: &Task<'_>,
    config: &HmeConfig,
    shape: &Shape,
) -> Result<(Tree, f64), HmeError> {
    TreeSearch::new(task, task.problem(), config).independent_start(Some(shape), 0)
}

/// The best tree of richer nodes. Each start is made from the start of a plain tree.
fn choose_rich<'a>(
    rich: &'a Task<'_>,
    plain: &'a Task<'_>,
    config: &HmeConfig,
) -> Result<Chosen<'a>, HmeError> {
    let search = TreeSearch::new(plain, plain.problem(), config);
    let finish = |tree, _: Option<&Shape>, start| {
        let tree = enriched(rich, plain.problem(), tree, start);
        Ok(Em::new(rich.problem(), tree).run(rich.run, rich.limits())?)
    };
    let (shapes, patience) = match &config.size {
        Size::Among(shapes) => (shapes.clone(), usize::MAX),
        _ => {
            let counts = 1..=MOST_RICH_EXPERTS.min(rich.rows() / 10).max(1);
            (counts.map(Shape::experts).collect(), if config.kinds.has_network() { 1 } else { 2 })
        }
    };
    for widest in shapes.iter().map(Shape::widest) {
        let width = config.kinds.units()[0]
            .map_or(0, |units| step_width(rich.nodes.layout.gate.len(), units));
        at_most("coefficients in a node", widest.saturating_sub(1) * width, MOST_COEFFICIENTS)?;
    }
    least_description(rich, shapes.iter().map(|shape| search.fit(Some(shape), &finish)), patience)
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
    let finish = |tree, shape: Option<&Shape>, start| match &plan {
        Some(plan) => plan.finish(task, tree, |problem| {
            Ok(TreeSearch::new(task, problem, config).independent_start(shape, start)?.0)
        }),
        None => search.converge(tree),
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
