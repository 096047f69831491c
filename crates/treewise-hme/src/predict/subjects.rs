//! What a model says of subjects, each of which keeps to one expert.

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_linalg::Matrix;
use treewise_linalg::internal::Strip;

use crate::base::probability::{choose, log_sum};
use crate::base::subjects::numbered;
use crate::data::error::{HmeError, require};
use crate::data::observations::{Inputs, Observations};
use crate::engine::tree::Vertex;
use crate::predict::model::Hme;

/// The most probabilities of nodes that are held for all the rows, which fill 2 GiB.
const MOST_CHANCES: usize = 1 << 28;

/// A row for each of the rows of some subjects.
pub(super) struct SubjectRows {
    /// The probability of each node, given the subject's earlier rows.
    pub(super) priors: Matrix,
    /// The same, given all of the subject's rows.
    pub(super) posteriors: Matrix,
    /// The log density of the row's targets, given the earlier rows.
    pub(super) log_densities: Vec<f64>,
}

impl Hme {
    /// Each expert, with its number among all the nodes.
    fn numbered_experts(&self) -> Vec<(usize, &Vertex)> {
        let vertices = self.members.iter().flat_map(|member| &member.tree.0).enumerate();
        vertices.filter(|(_, vertex)| vertex.is_expert()).collect()
    }

    /// Sets each gate's entry in a row of `chances` to the sum of its experts'.
    fn sum_upwards(&self, mut chances: &mut [f64]) {
        for member in &self.members {
            let of_tree;
            (of_tree, chances) = chances.split_at_mut(member.tree.0.len());
            member.tree.sum_upwards(of_tree);
        }
    }

    /// Each expert's log density of each row's targets, in the user's units.
    fn expert_logs(&self, data: Observations<'_>) -> Matrix {
        let (scaling, nodes, experts) =
            (&self.scaling, self.scaling.nodes(), self.numbered_experts());
        self.map_pieces(data.into(), experts.len(), |piece, sweep, out| {
            for (block, rows, owners) in piece.blocks() {
                for (k, (_, expert)) in experts.iter().enumerate() {
                    let mut logs = *sweep.evaluate_alone(&nodes, expert, rows);
                    piece.data.integrate(block, &mut logs, &mut Strip::ZERO.clone());
                    owners
                        .iter()
                        .zip(logs.iter())
                        .for_each(|(&i, log)| out[i * experts.len() + k] = log.max(-1e100));
                }
            }
            for (row, logs) in (piece.first..).zip(out.chunks_exact_mut(experts.len())) {
                let known = (0..self.targets()).filter(|&j| !data.targets.get(row, j).is_nan());
                let unit = known.map(|j| scaling.targets[j].scale.ln()).reduce(|a, b| a + b);
                logs.iter_mut().for_each(|log| *log = unit.map_or(0.0, |unit| *log - unit));
            }
        })
    }

    /// Takes each subject's rows in turn, if the model has subjects.
    pub(super) fn of_subjects(
        &self,
        data: Observations<'_>,
    ) -> Result<Option<SubjectRows>, HmeError> {
        if !self.has_subjects() {
            return Ok(None);
        }
        self.check(data)?;
        require(
            data.inputs.subjects.is_some(),
            "the model was fitted with subjects; give each row's",
        )?;
        let (rows, experts) = (data.rows(), self.numbered_experts());
        if rows.saturating_mul(self.node_count()) > MOST_CHANCES {
            return Err(HmeError::Memory { rows });
        }
        let (owners, firsts) = numbered(data.inputs.subjects.into_iter().flatten().copied());
        let (mut priors, logs) = (self.priors(data.inputs)?, self.expert_logs(data));
        let mut beliefs = Matrix::from_fn(firsts.len(), experts.len(), |subject, k| {
            priors[(firsts[subject], experts[k].0)].max(1e-300).ln()
        });
        let write = |belief: &[f64], out: &mut [f64]| {
            experts.iter().zip(belief).for_each(|(&(node, _), log)| out[node] = log.exp());
            self.sum_upwards(out);
        };
        let mut log_densities = Vec::with_capacity(rows);
        for (row, &owner) in owners.iter().enumerate() {
            let belief = beliefs.row_mut(owner);
            write(belief, priors.row_mut(row));
            log_densities
                .push(log_sum(belief.iter().zip(logs.row(row)).map(|(prior, log)| prior + log)));
            // A row that counts several times tells so much more of its subject.
            belief
                .iter_mut()
                .zip(logs.row(row))
                .for_each(|(prior, log)| *prior += data.given_weight(row) * log);
            let total = log_sum(belief.iter().copied());
            belief.iter_mut().for_each(|log| *log -= total);
        }
        let mut posteriors = Matrix::zeros(rows, priors.columns());
        owners
            .iter()
            .enumerate()
            .for_each(|(row, &owner)| write(beliefs.row(owner), posteriors.row_mut(row)));
        Ok(Some(SubjectRows { priors, posteriors, log_densities }))
    }

    /// Draws an expert for each subject of `inputs`, if those have subjects. Each row gets a 1 for
    /// the nodes on the way to its expert.
    pub(super) fn draw_experts(
        &self,
        inputs: Inputs<'_>,
        seed: u64,
    ) -> Result<Option<Matrix>, HmeError> {
        let Some(labels) = inputs.subjects else { return Ok(None) };
        let ((owners, firsts), experts) =
            (numbered(labels.iter().copied()), self.numbered_experts());
        let (mut chances, mut rng) = (self.priors(inputs)?, random_stream(seed, u64::MAX));
        let draw = |&row: &usize| {
            experts[choose(experts.iter().map(|&(node, _)| chances[(row, node)]), rng.random())].0
        };
        let drawn: Vec<usize> = firsts.iter().map(draw).collect();
        for (row, &owner) in owners.iter().enumerate() {
            chances.row_mut(row).fill(0.0);
            chances[(row, drawn[owner])] = 1.0;
            self.sum_upwards(chances.row_mut(row));
        }
        Ok(Some(chances))
    }
}
