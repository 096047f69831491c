//! Hidden Markov decision trees (Jordan 1994, section 7).

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_linalg::Matrix;
use treewise_linalg::internal::STRIP;

use crate::base::blocks::Weights;
use crate::base::probability::{choose, logarithms};
use crate::data::error::HmeError;
use crate::data::observations::{Inputs, Observations, Query};
use crate::engine::problem::Problem;
use crate::engine::tree::Tree;
use crate::predict::filter::{Filter, Filtered};
use crate::predict::model::Hme;
use crate::predict::predictive::Predictive;
use crate::sequences::inference::Sequences;
use crate::sequences::lattice::Lattice;
use crate::sequences::pass::{SequencePass, Workspace};

/// A fitted hidden Markov decision tree. [`HmeConfig::fit_markov`](crate::HmeConfig::fit_markov)
/// makes it.
///
/// Every gate runs a Markov chain at every row, with intercepts and slopes of its own after each
/// decision. The inputs of a row drive the step into it, and the path that the chains spell picks
/// its expert. One gate without inputs is a hidden Markov model.
///
/// Inference is exact up to 512 joint states, which are the product of the gates' children. Beyond
/// that, fitting and smoothing use a structured mean field.
///
/// Its methods take sequences end to end, with their `lengths`. A target may be NaN, and with
/// [`missing_values`](crate::HmeConfig::missing_values) so may an input. The gates see a missing
/// input at its mean, given the row's other inputs, and the experts integrate it out.
///
/// ```
/// use treewise_hme::{HmeConfig, Matrix, Observations, Shape};
///
/// // The level changes every 50 rows.
/// let y = Matrix::from_fn(1000, 1, |i, _| (i / 50 % 2) as f64 + 0.6 * ((i * i) as f64).sin());
/// let data = Observations::unconditional(y.samples());
/// let model = HmeConfig::default().size(Shape::experts(2)).fit_markov(data, &[1000])?;
/// let path = model.likeliest_path(data, &[1000])?;
/// assert_eq!(path.windows(2).filter(|pair| pair[0] != pair[1]).count(), 19);
/// # Ok::<(), treewise_hme::HmeError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct MarkovTree(pub(crate) Hme);

impl MarkovTree {
    /// The nodes, coefficients, summary and report. The returned tree refuses to predict, since it
    /// would take the rows as independent.
    pub fn tree(&self) -> &Hme {
        &self.0
    }

    /// For each of the tree's nodes, the probability that its parent chooses it at a first row.
    pub fn start_probabilities(&self) -> Vec<f64> {
        let (nodes, tree) = (self.0.scaling.nodes(), &self.0.members[0].tree);
        let mut all = vec![1.0; tree.0.len()];
        for gate in tree.gates().map(|at| &tree.0[at]) {
            let children = gate.children.len();
            let first_step = nodes.chain(children).parameters_after(children, &gate.parameters);
            gate.children
                .clone()
                .zip(logarithms(&first_step))
                .for_each(|(c, log)| all[c] = log.exp());
        }
        all
    }

    /// For each of the tree's nodes that is a gate: the probability of each child, with a row for
    /// each previous one, where the inputs are at their means. An expert's matrix is empty.
    pub fn transitions(&self) -> Vec<Matrix> {
        let scaling = &self.0.scaling;
        let means = Matrix::from_fn(1, self.0.inputs(), |_, j| scaling.inputs[j].centre);
        self.with_problem(means.samples().into(), None, |problem, tree| {
            let (lattice, mut workspace) =
                (&Lattice::new(tree, tree.gates(), 0), Workspace::default());
            SequencePass::new(problem, &[false], tree, lattice).load(0, &mut workspace);
            let mut all = vec![Matrix::default(); tree.0.len()];
            for chain in &lattice.chains {
                let table = &workspace.steps.tables[chain.offset..];
                all[chain.gate] =
                    Matrix::from_fn(chain.size, chain.size, |j, k| table[j * chain.size + k]);
            }
            all
        })
    }

    pub(super) fn with_problem<T>(
        &self,
        inputs: Inputs<'_>,
        data: Option<Observations<'_>>,
        job: impl FnOnce(Problem<'_>, &Tree) -> T,
    ) -> T {
        let (scaling, rows) = (&self.0.scaling, inputs.x.rows());
        let query = data.map_or(inputs.into(), Query::from);
        let blocks = scaling.sequence_blocks(self.0.input_mixture.as_ref(), query, 0..rows);
        let weights =
            Weights::from_fn(rows, |row| f64::from(data.is_some_and(|data| !data.is_blank(row))));
        job(Problem::new(&scaling.nodes(), &blocks, &weights), &self.0.members[0].tree)
    }

    fn sequences(&self, data: Observations<'_>, lengths: &[usize]) -> Result<Sequences, HmeError> {
        self.0.check(data)?;
        Sequences::new(lengths, data.rows())
    }

    /// A filter at the start of a sequence, for rows that come one at a time, and for forecasts.
    pub fn stream(&self) -> Filter<'_> {
        Filter::new(&self.0)
    }

    /// What the rows up to each one say of that row.
    pub fn filter(&self, data: Observations<'_>, lengths: &[usize]) -> Result<Filtered, HmeError> {
        Ok(self.stream().of_sequences(data, &self.sequences(data, lengths)?.starts))
    }

    /// The distribution of each row's targets, given its inputs and the earlier rows.
    pub fn predict<'a>(
        &'a self,
        data: Observations<'a>,
        lengths: &[usize],
    ) -> Result<Predictive<'a>, HmeError> {
        Ok(Predictive::new(&self.0, data.inputs, Some(self.filter(data, lengths)?.priors)))
    }

    /// The distribution of the targets at each of the rows that follow one sequence's `history`,
    /// and have the `future` inputs.
    pub fn forecast<'a>(
        &'a self,
        history: Observations<'_>,
        future: impl Into<Inputs<'a>>,
    ) -> Result<Predictive<'a>, HmeError> {
        let mut filter = self.stream();
        filter.push(history)?;
        filter.forecast(future)
    }

    /// The probability of each of the tree's nodes in each row, given the whole of its sequence.
    pub fn smooth(&self, data: Observations<'_>, lengths: &[usize]) -> Result<Matrix, HmeError> {
        let sequences = self.sequences(data, lengths)?;
        Ok(self.with_problem(data.inputs, Some(data), |problem, tree| {
            sequences.smoothed(problem, tree)
        }))
    }

    /// The expert at each row, as one of the tree's nodes, on the most probable path of all the
    /// chains.
    pub fn likeliest_path(
        &self,
        data: Observations<'_>,
        lengths: &[usize],
    ) -> Result<Vec<usize>, HmeError> {
        let sequences = self.sequences(data, lengths)?;
        Ok(self.with_problem(data.inputs, Some(data), |problem, tree| {
            sequences.likeliest(problem, tree)
        }))
    }

    /// Draws whole sequences: their targets, and the expert at each row.
    pub fn sample<'a>(
        &self,
        inputs: impl Into<Inputs<'a>>,
        lengths: &[usize],
        seed: u64,
    ) -> Result<(Matrix, Vec<usize>), HmeError> {
        let inputs = inputs.into();
        self.0.check_future(inputs)?;
        let starts = &Sequences::new(lengths, inputs.x.rows())?.starts;
        let path = self.with_problem(inputs, None, |problem, tree| {
            let (lattice, mut workspace) =
                (&Lattice::new(tree, tree.gates(), 0), Workspace::default());
            let pass = SequencePass::new(problem, starts, tree, lattice);
            let (mut rng, mut choices) = (random_stream(seed, u64::MAX), vec![0; tree.0.len()]);
            let step = |row: usize| {
                if row.is_multiple_of(STRIP) {
                    pass.load(row / STRIP, &mut workspace);
                }
                let table = lattice.table(&workspace.steps, row % STRIP);
                for chain in &lattice.chains {
                    let chances =
                        &table[chain.offset + choices[chain.gate] * chain.size..][..chain.size];
                    choices[chain.gate] = choose(chances.iter().copied(), rng.random());
                }
                tree.expert_chosen_by(&choices)
            };
            (0..starts.len()).map(step).collect::<Vec<_>>()
        });
        let chances =
            Matrix::from_fn(path.len(), self.0.node_count(), |row, at| f64::from(path[row] == at));
        Ok((Predictive::new(&self.0, inputs, Some(chances)).sample(seed), path))
    }
}
