//! Fitting each factor by EM, sized by description length, and choosing where each tree is rooted.

use std::sync::atomic::{AtomicUsize, Ordering};

use treewise_core::internal::{Run, SortByNumber};
use treewise_hme::{HmeConfig, HmeError, MixtureConfig, Observations, Shape};
use treewise_linalg::internal::{Signals, map_indices};

use super::factor::{Factor, MOST_EXPERTS};
use crate::iterations::Iterations;
use crate::{Control, Forest, Matrix, TcaError};

/// EM stops after so many steps or at this tolerance, and the joint descent goes on from there.
const STEPS: usize = 40;
const TOLERANCE: f64 = 2e-4;
/// Sizes in a row that must be no better before the search ends.
const PATIENCE: usize = 2;
/// The rows and the experts with which the two directions of each edge are compared.
const TRIAL_ROWS: usize = 2048;
const TRIAL_EXPERTS: usize = 3;

/// Fits factors to some `rows` of the components.
#[derive(Clone, Copy)]
struct Sizer<'a> {
    run: Run<'a>,
    components: &'a Signals,
    rows: &'a [usize],
    /// The steps that each run of EM may take.
    steps: usize,
    /// The most steps that any run has taken.
    longest: &'a AtomicUsize,
}

/// The factors of `forest` on some `rows` of the `components`, with parents before their children.
///
/// A tree of up to `joint` components gets one Gaussian mixture. Any other gets a mixture at its
/// root and a mixture of experts on each edge. The `skipped` components, which have no edges, get
/// none. The runs of EM count as the longest of them, and
/// `iterations` must allow at least one step.
pub(super) fn sized_factors(
    components: &Signals,
    rows: &[usize],
    forest: &Forest,
    joint: usize,
    skipped: &[usize],
    iterations: &mut Iterations<'_>,
) -> Result<Vec<Factor>, TcaError> {
    let (run, steps, longest) =
        (iterations.run, STEPS.min(iterations.remaining()), AtomicUsize::new(0));
    let factors = Sizer { run, components, rows, steps, longest: &longest }
        .factors(forest, joint, skipped)?;
    iterations.stage = "fitting densities";
    iterations.count(longest.into_inner().min(steps), 0.0);
    Ok(factors)
}

/// At most about `most` of `rows`, spread over all of them.
fn thinned(rows: &[usize], most: usize) -> Vec<usize> {
    let count = most.min(rows.len());
    // The offsets follow the golden ratio, so that no rhythm is aliased.
    let pick =
        |k: usize| (k as f64 + (k as f64 * 0.618_034).fract()) * rows.len() as f64 / count as f64;
    if count == rows.len() {
        rows.to_vec()
    } else {
        (0..count).map(|k| rows[pick(k) as usize]).collect()
    }
}

impl Sizer<'_> {
    fn table(&self, components: &[usize]) -> Matrix {
        Matrix::from_fn(self.rows.len(), components.len(), |i, j| {
            f64::from(self.components.get(components[j])[self.rows[i]])
        })
    }

    /// A factor of so many experts, and its description length.
    fn fit(
        &self,
        parent: Option<usize>,
        targets: &[usize],
        experts: usize,
    ) -> Result<(Factor, f64), HmeError> {
        self.run.check()?;
        let (y, control) = (self.table(targets), Control::default().seed(self.run.seed()));
        let Some(parent) = parent else {
            let config = MixtureConfig::default().components(experts).starts(if experts == 1 {
                1
            } else {
                1 + targets.len()
            });
            let mixture = config
                .max_iterations(self.steps)
                .tolerance(TOLERANCE)
                .control(control)
                .fit(y.samples())?;
            self.longest.fetch_max(mixture.report().iterations, Ordering::Relaxed);
            return Ok((Factor::of_mixture(targets, &mixture), mixture.summary().score.bic()));
        };
        let config =
            HmeConfig::default().size(Shape::experts(experts)).standard_errors(false).starts(1);
        let config = config.max_iterations(self.steps).tolerance(TOLERANCE).control(control);
        let model = config.fit(Observations::new(self.table(&[parent]).samples(), y.samples()))?;
        self.longest.fetch_max(model.report().iterations, Ordering::Relaxed);
        Ok((Factor::of_experts(parent, targets[0], &model), model.summary().score.bic()))
    }

    fn sized(&self, parent: Option<usize>, targets: &[usize]) -> Result<Factor, HmeError> {
        let mut best = self.fit(parent, targets, 1)?;
        for experts in 2..=MOST_EXPERTS.min(self.rows.len() / 10) {
            if experts > best.0.experts() + PATIENCE {
                break;
            }
            let next = self.fit(parent, targets, experts)?;
            best = if next.1 < best.1 { next } else { best };
        }
        Ok(best.0)
    }

    /// For each of the trees that hold `nodes`, the root from which it is described most briefly.
    fn roots(&self, forest: &Forest, nodes: &[usize]) -> Result<Vec<usize>, TcaError> {
        let (rows, rooted, groups) =
            (thinned(self.rows, TRIAL_ROWS), forest.rooted(&[])?, forest.groups());
        let cost = |parent, node: usize| {
            let fitted =
                Sizer { rows: &rows, ..*self }.fit(parent, &[node], TRIAL_EXPERTS.min(rows.len()));
            fitted.map(|(_, cost)| cost)
        };
        // Each node's cost alone, and the cost of turning the edge above it round.
        let costs = map_indices(nodes.len(), 1, |k| {
            let turn = |parent: usize| {
                Ok::<_, HmeError>(cost(Some(nodes[k]), parent)? - cost(Some(parent), nodes[k])?)
            };
            Ok((cost(None, nodes[k])?, rooted.parents()[nodes[k]].map_or(Ok(0.0), turn)?))
        });
        // A root's cost is its cost alone, plus that of turning round each edge on the path to it.
        let (mut alone, mut turned) = (vec![0.0; forest.nodes()], vec![0.0; forest.nodes()]);
        for (&node, cost) in nodes.iter().zip(costs) {
            (alone[node], turned[node]) = cost.map_err(failure)?;
        }
        for &node in rooted.order() {
            turned[node] += rooted.parents()[node].map_or(0.0, |parent| turned[parent]);
        }
        let (mut ranked, as_root) = (nodes.to_vec(), |node: usize| alone[node] + turned[node]);
        ranked.sort_rising(|&u| as_root(u));
        ranked.sort_rising(|&u| groups[u] as f64);
        ranked.dedup_by_key(|node| groups[*node]);
        Ok(ranked)
    }

    fn factors(
        &self,
        forest: &Forest,
        joint: usize,
        skipped: &[usize],
    ) -> Result<Vec<Factor>, TcaError> {
        let groups = forest.groups();
        let members =
            |u: usize| (0..groups.len()).filter(|&v| groups[v] == groups[u]).collect::<Vec<_>>();
        let large: Vec<usize> = (0..groups.len()).filter(|&u| members(u).len() > joint).collect();
        let rooted = forest.rooted(&self.roots(forest, &large)?)?;
        let wanted = rooted.order().iter().filter_map(|&u| {
            match (rooted.parents()[u], large.contains(&u)) {
                (parent, true) => Some((parent, vec![u])),
                (None, false) if !skipped.contains(&u) => Some((None, members(u))),
                _ => None,
            }
        });
        let (wanted, rows) =
            (wanted.collect::<Vec<_>>(), thinned(self.rows, (200_000 / groups.len()).max(3000)));
        let sized = map_indices(wanted.len(), 1, |k| {
            self.run.tick("sizing densities", k, 0.0)?;
            Sizer { rows: &rows, ..*self }.sized(wanted[k].0, &wanted[k].1)
        });
        sized.into_iter().collect::<Result<_, _>>().map_err(failure)
    }
}

fn failure(error: HmeError) -> TcaError {
    match error {
        HmeError::Run(error) => error.into(),
        _ => TcaError::NoDensity("a component hardly varies, but in a few rows"),
    }
}
