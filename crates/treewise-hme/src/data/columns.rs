//! The standardised columns that nodes read, in the order of a [`Layout`].

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use treewise_linalg::Matrix;

use crate::base::axis::FARTHEST;
use crate::base::blocks::{Blocks, SideDraws};
use crate::base::layout::{Layout, PATTERNS};
use crate::data::input_mixture::InputMixture;
use crate::data::observations::Query;
use crate::data::plan::Plan;
use crate::data::scaling::Scaling;
use crate::family::description::Support;

/// The draws for a row of a sequence that lacks inputs.
const SEQUENCE_DRAWS: usize = 32;

impl Scaling {
    /// Whether one of several targets has classes whose probabilities depend on no input.
    pub(crate) fn is_item(&self, target: usize) -> bool {
        let is_unordered =
            matches!(self.description(target).support, Support::TwoClasses | Support::Classes);
        is_unordered && self.structure.is_separate() && self.expert_inputs.is_empty()
    }

    /// The targets in runs that each have few patterns of answers, if all of them are items.
    pub(crate) fn item_groups(&self) -> Vec<Range<usize>> {
        let (mut groups, mut patterns) = (Vec::<Range<usize>>::new(), 1);
        for j in 0..self.targets.len() {
            if !self.is_item(j) || self.classes_of(j) >= PATTERNS {
                return Vec::new();
            }
            patterns *= self.classes_of(j) + 1;
            match groups.last_mut().filter(|_| patterns <= PATTERNS) {
                Some(group) => group.end += 1,
                None => {
                    groups.push(j..j + 1);
                    patterns = self.classes_of(j) + 1;
                }
            }
        }
        groups
    }

    pub(crate) fn layout(&self) -> Layout {
        let (expert, structure) = (0..1 + self.expert_inputs.len(), &self.structure);
        let has_cases = structure.has_trials || structure.is_censored;
        let stride = match self.description(0).has_covariance() {
            true => 1,
            false => 3 + usize::from(has_cases) + usize::from(structure.is_separate()),
        };
        let after = expert.end + stride * self.modelled().len();
        let gate = match self.gate_inputs.len() {
            0 => 0..1,
            _ if self.gate_inputs == self.expert_inputs => expert.clone(),
            count => after..after + 1 + count,
        };
        let end = after.max(gate.end);
        let patterns = end..end + self.item_groups().len();
        let end = patterns.end;
        let raw = end..end + self.kinds.custom.as_ref().map_or(0, |_| self.inputs.len() + 1);
        Layout { width: raw.end, targets: after - expert.end, stride, expert, gate, patterns, raw }
    }

    /// The columns of [`Self::layout`] for the rows of `plan`. A row without any target gets ones,
    /// and so does each missing one of several targets that have no covariance.
    pub(crate) fn blocks(
        &self,
        Query { inputs, targets, censored }: Query<'_>,
        plan: &Plan,
    ) -> Blocks {
        let (layout, modelled, is_separate) =
            (self.layout(), self.modelled(), self.structure.is_separate());
        let families: Vec<_> = modelled.iter().map(|&j| self.description(j)).collect();
        // An offset on the target's own scale is subtracted from the target, and needs no column.
        let shift = |row| if families[0].is_additive() { inputs.offset(row) } else { 0.0 };
        let has_gaps = AtomicBool::new(false);
        let target = |row, j: usize| match targets.map(|y| (y, y.get(row, j))) {
            Some((_, value)) if !value.is_nan() => self.targets[j].standardise(value - shift(row)),
            Some((y, _)) if (0..y.columns()).any(|j| !y.get(row, j).is_nan()) => {
                has_gaps.store(true, Ordering::Relaxed);
                if is_separate { 1.0 } else { f64::NAN }
            }
            _ => 1.0,
        };
        let of_target = |row: usize, k: usize, column: usize| match column {
            0 => target(row, modelled[k]),
            1 => (inputs.offset(row) - shift(row)).clamp(-FARTHEST, FARTHEST),
            2 => (families[k].target_term)(target(row, modelled[k]), inputs.trials_in(row)),
            _ if is_separate && column + 1 == layout.stride => {
                f64::from(targets.is_some_and(|y| !y.get(row, modelled[k]).is_nan()))
            }
            _ if families[k].support == Support::Successes => inputs.trials_in(row),
            _ => f64::from(censored.is_none_or(|flags| flags[row] != 1.0)),
        };
        let groups = self.item_groups();
        let pattern = |row: usize, group: usize| {
            groups[group].clone().rev().fold(0.0, |higher, j| {
                let class = targets.map(|y| y.get(row, j)).filter(|class| !class.is_nan());
                higher * (self.classes_of(j) + 1) as f64 + class.map_or(0.0, |class| class + 1.0)
            })
        };
        let mut blocks = Blocks::from_fn(plan.origins.len(), layout.width, |place, column| {
            let row = plan.origins[place];
            let input = |row, j: usize| match place < plan.filled.rows() {
                true => plan.filled[(place, j)],
                false => self.inputs[j].standardise(inputs.x.get(row, j)),
            };
            match column.checked_sub(layout.expert.end) {
                _ if column + 1 == layout.raw.end && !layout.raw.is_empty() => {
                    targets.map_or(0.0, |y| y.get(row, 0))
                }
                _ if layout.raw.contains(&column) => inputs.x.get(row, column - layout.raw.start),
                _ if layout.patterns.contains(&column) => {
                    pattern(row, column - layout.patterns.start)
                }
                _ if column == 0 || column == layout.gate.start => 1.0,
                None => input(row, self.expert_inputs[column - 1]),
                _ if layout.gate.contains(&column) => {
                    input(row, self.gate_inputs[column - layout.gate.start - 1])
                }
                Some(k) if layout.stride == 1 => target(row, modelled[k]),
                Some(k) => of_target(row, k / layout.stride, k % layout.stride),
            }
        });
        (blocks.has_gaps, blocks.draws) = (has_gaps.into_inner(), plan.draws.clone());
        blocks
    }

    /// The columns for some `rows` of sequences. The gates see a missing input at its mean, given
    /// the row's other inputs, and the experts integrate it out by side draws.
    pub(crate) fn sequence_blocks(
        &self,
        mixture: Option<&InputMixture>,
        data: Query<'_>,
        rows: Range<usize>,
    ) -> Blocks {
        let mut plan = Plan::plain(rows.clone());
        let incomplete =
            mixture.map_or(Vec::new(), |_| self.incomplete_rows(data.inputs, rows.clone()).0);
        let Some(mixture) = mixture.filter(|_| !incomplete.is_empty()) else {
            return self.blocks(data, &plan);
        };
        let precisions = mixture.precisions();
        let draws = |data| {
            let mut plan =
                mixture.plan(self, &precisions, data, rows.clone(), SEQUENCE_DRAWS, None);
            plan.origins.truncate(plan.filled.rows());
            plan
        };
        // A gate chooses before the row's target is seen.
        let blind = draws(data.inputs.into());
        plan.filled = Matrix::from_fn(rows.len(), self.inputs.len(), |i, j| {
            let value = self.inputs[j].standardise(data.inputs.x.get(rows.start + i, j));
            if value.is_nan() { 0.0 } else { value }
        });
        for (draw, &row) in blind.origins.iter().enumerate() {
            for j in (0..self.inputs.len()).filter(|&j| data.inputs.x.get(row, j).is_nan()) {
                plan.filled[(row - rows.start, j)] +=
                    blind.draws.log_weights[draw].exp() * blind.filled[(draw, j)];
            }
        }
        let side = SideDraws {
            rows: incomplete.iter().map(|row| row - rows.start).collect(),
            data: self.blocks(data, &draws(data)),
        };
        let mut blocks = self.blocks(data, &plan);
        blocks.side_draws = Some(Arc::new(side));
        blocks
    }
}
