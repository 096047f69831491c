//! The fit from start to end.

use treewise_core::internal::{Run, SortByNumber, new_report};
use treewise_core::{Samples, Stop};
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, map_indices, normalise};
use treewise_tca::TcaError;

use super::columns::graph_of;
use super::gaps::filled_at_random;
use crate::column::{Column, Learnt, spread_rows};
use crate::density::Joint;
use crate::describe::Separated;
use crate::factor::{LEAST_SCALE, LONE_COST_SHARE, Limits, MOST_EXPERTS};
use crate::search::{Effort, Network};
use crate::{JointError, Rotate, TableConfig, TableDensity, Warning};

const USUAL_STEPS: usize = 200;
const USUAL_TOLERANCE: f64 = 3e-5;
/// A table gets as many graphs as have about so many values in all, up to the most.
const GRAPH_VALUES: usize = 200_000;
const MOST_GRAPHS: usize = 8;
/// The share of its cost that a factor is charged among many graphs, whose mean undoes what each overfits.
const AVERAGED_COST_SHARE: f64 = 0.5;
/// The rows that compare the columns with their rotation.
const JUDGING_ROWS: usize = 20_000;
/// The nats for each column that a rotation must gain. Averaging graphs on the columns gains about that.
const ROTATION_GAIN: f64 = 0.03;
/// A rotation needs so many rows for each of its columns.
const ROWS_A_COMPONENT: usize = 10;
const FEW_ROWS: usize = 30;

/// A table, as it is fitted.
pub(super) struct Table<'a> {
    pub(super) config: &'a TableConfig,
    pub(super) x: Samples<'a>,
    pub(super) learnt: Learnt,
    /// The rows with their gaps drawn, and how often that has been done.
    pub(super) filled: Matrix,
    pub(super) draws: u64,
    pub(super) effort: Effort<'a>,
}

/// A density, with the network of the columns that are not mixed.
struct Choice {
    joint: Joint,
    network: Network,
    /// The description length for each row.
    length: f64,
}

impl Table<'_> {
    fn distinct_rows(&self) -> f64 {
        self.x.rows() as f64 * self.learnt.weight
    }

    /// The mean log density of some of the rows, with their gaps drawn.
    fn mean_log_density(&self, joint: &Joint) -> f64 {
        let rows =
            self.learnt.jittered(self.filled.samples(), &spread_rows(self.x.rows(), JUDGING_ROWS));
        joint.log_densities(rows.samples()).values.iter().map(|log| log / rows.rows() as f64).sum()
    }

    /// For each row, the nats that describe the `network` and the heaps of the columns that are not `mixed`.
    fn cost(&self, network: &Network, mixed: &[usize]) -> f64 {
        let heaps = self.learnt.costs.iter().enumerate().filter(|(j, _)| !mixed.contains(j));
        (network.cost() + heaps.map(|(_, cost)| cost).sum::<f64>()) / self.distinct_rows()
    }

    /// `joint`, whose rotation takes so many nats to describe.
    fn judged(&self, joint: Joint, network: Network, cost: f64) -> Choice {
        let cost = cost / self.distinct_rows() + self.cost(&network, joint.mixed());
        Choice { length: cost - self.mean_log_density(&joint), joint, network }
    }

    fn keeping_columns(&mut self) -> Choice {
        let mut network = self.ordered(&[], 0);
        self.grow(&mut network, &[]);
        if !self.with_gaps().is_empty() {
            self.redraw(&self.joint_of(&network));
            self.refit(&mut network, &[]);
        }
        self.judged(self.joint_of(&network), network, 0.0)
    }

    /// The description length of these `columns` alone, as they stand. The search begins at the `kept` network.
    fn length_alone(&self, columns: &[usize], kept: &Choice) -> f64 {
        let others = Vec::from_iter((0..self.x.columns()).filter(|j| !columns.contains(j)));
        if others.iter().all(|&j| kept.network.nodes[j].is_empty()) {
            return kept.length;
        }
        let mut network = kept.network.clone();
        network.order.sort_rising(|j| f64::from(others.contains(j)));
        self.grow(&mut network, &others);
        let joint = Joint::new(
            self.learnt.columns.clone(),
            None,
            vec![graph_of(&network, &others)],
            Vec::new(),
        );
        self.cost(&network, &others) - self.mean_log_density(&joint)
    }

    /// The density that mixes these `columns`, if they are then described in under a `rival` length.
    fn mixing(&self, columns: &[usize], rival: f64) -> Result<Option<Choice>, TcaError> {
        let Some((rotation, cost)) = self.rotation(columns, rival)? else { return Ok(None) };
        let mut network = self.ordered(columns, 0);
        self.grow(&mut network, columns);
        let graphs = vec![graph_of(&network, columns)];
        Ok(Some(self.judged(
            Joint::new(self.learnt.columns.clone(), Some(rotation), graphs, Vec::new()),
            network,
            cost,
        )))
    }

    fn choose(&mut self) -> Result<Choice, JointError> {
        let columns = &self.learnt.columns;
        if self.config.rotate == Rotate::Always {
            let numbers =
                Vec::from_iter((0..columns.len()).filter(|&j| columns[j].numbers().is_some()));
            return Ok(self.mixing(&numbers, f64::INFINITY)?.ok_or(TcaError::Degenerate)?);
        }
        let kept = self.keeping_columns();
        let smooth = &self.learnt.smooth;
        let has_rows = self.distinct_rows() >= (ROWS_A_COMPONENT * smooth.len()).max(100) as f64;
        if self.config.rotate == Rotate::Never || smooth.len() < 2 || !has_rows {
            return Ok(kept);
        }
        match self
            .mixing(smooth, self.length_alone(smooth, &kept) - ROTATION_GAIN * smooth.len() as f64)
        {
            Ok(Some(mixed)) if mixed.length < kept.length => Ok(mixed),
            Err(TcaError::Run(error)) => Err(error.into()),
            _ => Ok(kept),
        }
    }

    /// The columns off any grid that are linear combinations of earlier ones.
    fn determined(&self) -> Vec<usize> {
        let is_continuous = |&j: &usize| {
            self.learnt.columns[j]
                .numbers()
                .is_some_and(|numbers| numbers.grid.is_none() && !numbers.is_list)
        };
        let columns = Vec::from_iter((0..self.x.columns()).filter(is_continuous));
        let mut rows = spread_rows(self.x.rows(), JUDGING_ROWS);
        rows.retain(|&i| columns.iter().all(|&j| !self.x.get(i, j).is_nan()));
        let mut centred =
            Matrix::from_fn(columns.len(), rows.len(), |k, i| self.x.get(rows[i], columns[k]));
        if rows.len() < FEW_ROWS + columns.len() {
            return Vec::new();
        }
        for values in centred.as_mut_slice().chunks_exact_mut(rows.len()) {
            let mean = values.iter().map(|value| value / rows.len() as f64).sum::<f64>();
            values.iter_mut().for_each(|value| *value -= mean);
            normalise(values);
        }
        let root = Semidefinite::new(&centred * &centred.transpose());
        (0..columns.len())
            .filter(|&k| root.lower()[(k, k)] < 0.1 * LEAST_SCALE)
            .map(|k| columns[k])
            .collect()
    }

    fn warnings(&self, joint: &Joint, stop: Stop) -> Vec<Warning> {
        let constant =
            (0..joint.columns.len()).filter(|&j| matches!(joint.columns[j], Column::Constant(_)));
        let mut all = Vec::from_iter(constant.map(|column| Warning::ConstantColumn { column }));
        all.extend(self.determined().into_iter().map(|column| Warning::Determined { column }));
        let rows = self.distinct_rows().round() as usize;
        all.extend((rows < FEW_ROWS).then_some(Warning::FewRows { rows }));
        all.extend((stop == Stop::IterationLimit).then_some(Warning::IterationLimit));
        all
    }
}

/// Fits the density of `x`, whose columns have so many `levels`.
pub(crate) fn fit(
    config: &TableConfig,
    run: Run<'_>,
    x: Samples<'_>,
    levels: &[usize],
) -> Result<TableDensity, JointError> {
    let learnt = Learnt::new(x, levels);
    if learnt.columns.iter().all(|column| matches!(column, Column::Constant(_))) {
        return Err(JointError::NothingVaries);
    }
    let common = &config.common;
    let graphs =
        common.starts.unwrap_or((GRAPH_VALUES / (x.rows() * x.columns())).clamp(1, MOST_GRAPHS));
    let limits = Limits {
        steps: common.max_iterations.unwrap_or(USUAL_STEPS),
        tolerance: common.tolerance.unwrap_or(USUAL_TOLERANCE),
        cost_share: AVERAGED_COST_SHARE + (LONE_COST_SHARE - AVERAGED_COST_SHARE) / graphs as f64,
    };
    let effort = Effort { run, limits, most_experts: MOST_EXPERTS, rounds: 3 };
    let mut table = Table { config, x, learnt, filled: filled_at_random(x, run), draws: 0, effort };
    table.settle_gaps();
    let Choice { joint, network, .. } = table.choose()?;

    let mixed = joint.mixed();
    let networks = table.with_others(network, mixed, graphs)?;
    let graphs = map_indices(networks.len(), 1, |k| graph_of(&networks[k], mixed));
    let joint =
        Joint::new(joint.columns.clone(), joint.rotation.clone(), graphs, table.gap_nodes());
    run.check()?;

    let estimates = || networks.iter().flat_map(|network| network.nodes.iter().flatten());
    let tree = joint.rotation.as_ref().and_then(|rotation| rotation.report());
    let steps = estimates()
        .map(|estimate| estimate.steps)
        .chain(tree.map(|report| report.iterations))
        .max()
        .unwrap_or(0);
    // The usual limit only keeps the search moving, and is no reason to doubt its end.
    let is_cut = common.max_iterations.is_some()
        && estimates().any(|estimate| !estimate.has_converged)
        || tree.is_some_and(|report| report.stop == Stop::IterationLimit);
    let stop = if is_cut { Stop::IterationLimit } else { Stop::Converged };
    let log_likelihood: f64 = joint.log_densities(x).values.iter().sum();
    let usual = if table.draws > 0 {
        table.mean_log_density(&joint)
    } else {
        log_likelihood / x.rows() as f64
    };
    let mut report = new_report(stop, steps, vec![log_likelihood / x.rows() as f64]);
    (report.starts, report.warnings) = (networks.len(), table.warnings(&joint, stop));
    let numbers = (0..x.columns()).filter(|&j| levels[j] == 0).collect();
    let separated = Separated::new(&joint, numbers, table.filled.samples(), steps);
    Ok(TableDensity { joint, separated, rows: x.rows(), log_likelihood, usual, report })
}
