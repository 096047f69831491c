//! What a fitted tree says of new rows.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{STRIP, Strip};

use crate::base::blocks::{Blocks, Rows};
use crate::data::error::{HmeError, require};
use crate::data::observations::{Inputs, Observations};
use crate::engine::node_set::Nodes;
use crate::engine::sweep::Sweep;
use crate::predict::model::{Hme, Member};
use crate::predict::predictive::Predictive;

/// The log density of each standardised row of a block, under an average of trees.
fn block_log_densities(
    nodes: &Nodes,
    members: &[Member],
    rows: Rows<'_>,
    sweep: &mut Sweep,
) -> Strip {
    let mut sums = Strip::ZERO;
    for (k, Member { weight, tree, .. }) in members.iter().enumerate() {
        let (logs, log_weight) = (sweep.conditional(nodes, tree, rows), weight.ln());
        for (sum, log) in sums[..rows.count].iter_mut().zip(logs.iter()) {
            let log = log + log_weight;
            *sum = if k == 0 { log } else { sum.max(log) + (-(*sum - log).abs()).exp().ln_1p() };
        }
    }
    sums
}

/// The log density of each row of all the blocks. Each draw of missing inputs gets the log density
/// of its whole row.
pub(crate) fn log_densities(nodes: &Nodes, members: &[Member], data: &Blocks) -> Vec<f64> {
    let blocks = treewise_linalg::internal::map_indices(data.block_count(), 1, |block| {
        let rows = data.block(block);
        let mut logs = Sweep::with(|sweep| block_log_densities(nodes, members, rows, sweep));
        data.integrate(block, &mut logs, &mut Strip::ZERO.clone());
        logs[..rows.count].to_vec()
    });
    blocks.concat()
}

impl Hme {
    pub(super) fn check_independent(&self) -> Result<(), HmeError> {
        require(
            !self.scaling.kinds.is_markov,
            "a Markov tree's rows depend on each other; ask the `MarkovTree` itself",
        )
    }

    /// The distribution of each row's targets, given its inputs and the earlier rows of its subject.
    /// Without subjects this is [`Self::predict`].
    pub fn predict_in_turn<'a>(
        &'a self,
        data: Observations<'a>,
    ) -> Result<Predictive<'a>, HmeError> {
        match self.of_subjects(data)? {
            Some(found) => Ok(Predictive::new(self, data.inputs, Some(found.priors))),
            None => self.predict(data.inputs),
        }
    }

    /// The distribution of the targets of each row of `inputs`, as for a subject that is new.
    pub fn predict<'a>(
        &'a self,
        inputs: impl Into<Inputs<'a>>,
    ) -> Result<Predictive<'a>, HmeError> {
        let inputs = inputs.into();
        self.check_independent()?;
        inputs.check_room(self.scaling.outcomes().len())?;
        self.check_inputs(inputs).map(|()| Predictive::new(self, inputs, None))
    }

    /// [`Predictive::mean`].
    pub fn mean<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Matrix, HmeError> {
        Ok(self.predict(inputs.into())?.mean())
    }

    /// [`Predictive::quantiles`].
    pub fn quantiles<'a>(
        &self,
        inputs: impl Into<Inputs<'a>>,
        levels: &[f64],
    ) -> Result<Matrix, HmeError> {
        self.predict(inputs.into())?.quantiles(levels)
    }

    /// [`Predictive::priors`].
    pub fn priors<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Matrix, HmeError> {
        Ok(self.predict(inputs.into())?.priors())
    }

    /// The logarithm of the density, or of the probability, of each row's targets. Targets that are
    /// missing are integrated out, and a censored one has the probability of any larger value. A
    /// subject's row is given its earlier rows, so the values sum to the subject's log-likelihood.
    pub fn log_density(&self, data: Observations<'_>) -> Result<Vec<f64>, HmeError> {
        if let Some(found) = self.of_subjects(data)? {
            return Ok(found.log_densities);
        }
        self.check_independent()?;
        self.check(data)?;
        let (nodes, scaling) = (self.scaling.nodes(), &self.scaling);
        let (modelled, jacobian) = (scaling.modelled(), scaling.log_jacobian());
        let unmeasured = |row: usize| {
            let missing = modelled
                .iter()
                .filter(|&&j| scaling.takes_gaps && data.targets.get(row, j).is_nan());
            missing.map(|&j| scaling.targets[j].scale.ln()).sum::<f64>()
        };
        let all = self.map_pieces(data.into(), 1, |piece, sweep, out| {
            for (block, rows, owners) in piece.blocks() {
                let mut logs = block_log_densities(&nodes, &self.members, rows, sweep);
                piece.data.integrate(block, &mut logs, &mut Strip::ZERO.clone());
                owners.iter().zip(logs.iter()).for_each(|(&i, log)| out[i] = log + jacobian);
            }
            for (row, log) in (piece.first..).zip(out) {
                *log = if data.is_blank(row) { 0.0 } else { *log + unmeasured(row) };
            }
        });
        Ok(all.into_vec())
    }

    /// The probability of each of [`Self::nodes`], given the inputs and the targets: those of all the
    /// rows of the subject, if there are subjects.
    pub fn posteriors(&self, data: Observations<'_>) -> Result<Matrix, HmeError> {
        if let Some(found) = self.of_subjects(data)? {
            return Ok(found.posteriors);
        }
        self.check_independent()?;
        self.check(data)?;
        let (nodes, width) = (self.scaling.nodes(), self.node_count());
        let mut all = self.map_pieces(data.into(), width, |piece, sweep, out| {
            for (block, rows, owners) in piece.blocks() {
                let mut totals = block_log_densities(&nodes, &self.members, rows, sweep);
                piece.data.integrate(block, &mut totals, &mut Strip::ZERO.clone());
                let mut column = 0;
                for Member { weight, tree, .. } in &self.members {
                    let mut shares = sweep.conditional(&nodes, tree, rows);
                    for (i, share) in shares[..rows.count].iter_mut().enumerate() {
                        *share = weight
                            * (*share - totals[i] + piece.data.log_share(block * STRIP + i)).exp();
                    }
                    sweep.credit(tree, rows, &shares);
                    for at in 0..tree.0.len() {
                        let cells = owners.iter().zip(sweep.weights(at));
                        cells.for_each(|(&i, share)| out[i * width + column + at] += share);
                    }
                    column += tree.0.len();
                }
            }
        });
        if (0..data.rows()).any(|row| data.is_blank(row)) {
            let priors = self.priors(data.inputs)?;
            let blank = (0..data.rows()).filter(|&row| data.is_blank(row));
            blank.for_each(|row| all.row_mut(row).copy_from_slice(priors.row(row)));
        }
        Ok(all)
    }
}
