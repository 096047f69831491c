//! Draws of rows that depend on each other: through a chain, a subject, or inputs that are lags.

use rand::RngExt;
use treewise_core::internal::{Rng, SortByNumber, random_stream};
use treewise_linalg::Matrix;
use treewise_linalg::internal::STRIP;

use crate::base::blocks::Weights;
use crate::base::lag::Lag;
use crate::base::probability::choose;
use crate::data::error::{HmeError, require};
use crate::data::observations::{Inputs, Observations};
use crate::engine::problem::Problem;
use crate::predict::filter::Filter;
use crate::predict::markov_tree::MarkovTree;
use crate::predict::model::Hme;
use crate::predict::predictive::Predictive;
use crate::sequences::inference::Sequences;
use crate::sequences::lattice::Lattice;
use crate::sequences::pass::{SequencePass, Workspace};

/// The most and the fewest paths of a forecast.
const MOST_PATHS: usize = 16_384;
const LEAST_PATHS: usize = 512;
/// A forecast has fewer paths if a step would mix more distributions than this, or if all the steps
/// would keep more numbers than that.
const MOST_PARTS: usize = 1 << 17;
const MOST_NUMBERS: usize = 1 << 25;

/// Inputs that a simulation owns.
#[derive(Clone, Debug)]
pub(crate) struct OwnedInputs {
    x: Matrix,
    offsets: Option<Vec<f64>>,
    trials: Option<Vec<f64>>,
}

impl OwnedInputs {
    /// A copy of these `rows`.
    fn of(inputs: Inputs<'_>, rows: &[usize]) -> Self {
        let picked = |values: &[f64]| rows.iter().map(|&row| values[row]).collect();
        let x = Matrix::from_fn(rows.len(), inputs.x.columns(), |i, j| inputs.x.get(rows[i], j));
        Self { x, offsets: inputs.offsets.map(picked), trials: inputs.trials.map(picked) }
    }

    pub(crate) fn view(&self) -> Inputs<'_> {
        Inputs {
            offsets: self.offsets.as_deref(),
            trials: self.trials.as_deref(),
            ..self.x.samples().into()
        }
    }
}

/// The rows of a simulation. The inputs that are lags hold the targets that were drawn.
pub(crate) struct Simulated {
    pub(crate) inputs: Matrix,
    pub(crate) targets: Matrix,
    /// In a Markov tree, the probability of each node, given the choices in the row before.
    chances: Option<Matrix>,
    /// In a Markov tree, the expert that was drawn.
    experts: Vec<usize>,
}

/// Sequences to simulate side by side, a step at a time.
struct Paths<'a> {
    /// The rows of each path at each step.
    rows: Vec<Vec<usize>>,
    /// Each gate's last choice on each path, if the paths go on from earlier rows.
    choices: Option<Vec<Vec<usize>>>,
    /// The probability of each node in each row, if the gates do not give it.
    chances: Option<Matrix>,
    lags: &'a [Lag],
}

impl Hme {
    /// Moves each path's chains on by one step, whose `inputs` have a row for each path. Returns
    /// each node's probability, and each path's new expert.
    fn step_chains(
        &self,
        inputs: Inputs<'_>,
        is_first: bool,
        choices: &mut [Vec<usize>],
        rng: &mut Rng,
    ) -> (Matrix, Vec<usize>) {
        let (tree, rows, nodes) = (&self.members[0].tree, inputs.x.rows(), self.scaling.nodes());
        let data =
            self.scaling.sequence_blocks(self.input_mixture.as_ref(), inputs.into(), 0..rows);
        let (weights, starts) = (Weights::from_fn(rows, |_| 0.0), vec![is_first; rows]);
        let (lattice, mut workspace) = (Lattice::new(tree, tree.gates(), 0), Workspace::default());
        let pass =
            SequencePass::new(Problem::new(&nodes, &data, &weights), &starts, tree, &lattice);
        let (mut chances, mut experts) = (Matrix::zeros(rows, tree.0.len()), Vec::new());
        for (row, choices) in choices.iter_mut().enumerate().take(rows) {
            if row.is_multiple_of(STRIP) {
                pass.load(row / STRIP, &mut workspace);
            }
            let (table, reach) =
                (lattice.table(&workspace.steps, row % STRIP), chances.row_mut(row));
            reach[0] = 1.0;
            for chain in &lattice.chains {
                let next = &table[chain.offset + choices[chain.gate] * chain.size..][..chain.size];
                tree.0[chain.gate]
                    .children
                    .clone()
                    .zip(next)
                    .for_each(|(child, chance)| reach[child] = reach[chain.gate] * chance);
                choices[chain.gate] = choose(next.iter().copied(), rng.random());
            }
            experts.push(tree.expert_chosen_by(choices));
        }
        (chances, experts)
    }

    /// Draws the targets of every row of `inputs`. No path is longer than one before it.
    fn run_paths(&self, inputs: Inputs<'_>, paths: Paths<'_>, seed: u64) -> Simulated {
        let (count, width, is_markov) =
            (inputs.x.rows(), self.node_count(), self.scaling.kinds.is_markov);
        let mut all = Simulated {
            inputs: Matrix::from_fn(count, self.inputs(), |i, j| inputs.x.get(i, j)),
            targets: Matrix::zeros(count, self.targets()),
            chances: is_markov.then(|| Matrix::zeros(count, width)),
            experts: vec![0; count],
        };
        let (is_new, rng) = (paths.choices.is_none(), &mut random_stream(seed, u64::MAX - 1));
        let mut choices = paths
            .choices
            .unwrap_or(vec![vec![0; if is_markov { width } else { 0 }]; paths.rows[0].len()]);
        for (step, rows) in paths.rows.iter().enumerate() {
            for lag in paths.lags.iter().filter(|lag| lag.delay <= step) {
                for (&row, &earlier) in rows.iter().zip(&paths.rows[step - lag.delay]) {
                    // An explosive model must not overflow the next step's inputs.
                    all.inputs[(row, lag.input)] =
                        lag.input_from(all.targets[(earlier, lag.target)]).clamp(-1e300, 1e300);
                }
            }
            let now = OwnedInputs::of(Inputs { x: all.inputs.samples(), ..inputs }, rows);
            let mut given = paths.chances.as_ref().map(|chances| chances.select_rows(rows));
            if let Some(kept) = &mut all.chances {
                let (chances, experts) =
                    self.step_chains(now.view(), is_new && step == 0, &mut choices, rng);
                for (k, &row) in rows.iter().enumerate() {
                    kept.row_mut(row).copy_from_slice(chances.row(k));
                    all.experts[row] = experts[k];
                }
                given =
                    Some(Matrix::from_fn(rows.len(), width, |k, at| f64::from(experts[k] == at)));
            }
            let drawn = Predictive::new(self, now.view(), given).sample(rng.random());
            rows.iter()
                .enumerate()
                .for_each(|(k, &row)| all.targets.row_mut(row).copy_from_slice(drawn.row(k)));
        }
        all
    }

    fn check_lags(&self, lags: &[Lag]) -> Result<(), HmeError> {
        let is_sound =
            |lag: &Lag| lag.input < self.inputs() && lag.target < self.targets() && lag.delay > 0;
        require(
            lags.iter().all(is_sound),
            "a lag must join one of the inputs to one of the targets",
        )
    }

    /// Draws the targets of sequences of these `lengths`, in which some inputs may be `lags`. Each
    /// subject keeps to one expert.
    pub(crate) fn simulate(
        &self,
        inputs: Inputs<'_>,
        lengths: &[usize],
        lags: &[Lag],
        seed: u64,
    ) -> Result<Simulated, HmeError> {
        self.check_lags(lags)?;
        self.check_future(inputs)?;
        let (starts, chances) =
            (Sequences::new(lengths, inputs.x.rows())?.starts, self.draw_experts(inputs, seed)?);
        if lags.is_empty() {
            let (targets, experts) = match self.scaling.kinds.is_markov {
                true => MarkovTree(self.clone()).sample(inputs, lengths, seed)?,
                false => (Predictive::new(self, inputs, chances).sample(seed), Vec::new()),
            };
            let inputs = Matrix::from_fn(targets.rows(), self.inputs(), |i, j| inputs.x.get(i, j));
            return Ok(Simulated { inputs, targets, chances: None, experts });
        }
        let firsts = (0..starts.len()).filter(|&row| starts[row]);
        let mut sequences: Vec<_> =
            firsts.zip(lengths.iter().copied().filter(|&length| length > 0)).collect();
        sequences.sort_falling(|&(_, length)| length as f64);
        let at_step = |step| {
            sequences
                .iter()
                .take_while(|&&(_, length)| step < length)
                .map(|&(first, _)| first + step)
                .collect()
        };
        let rows = (0..sequences[0].1).map(at_step).collect();
        Ok(self.run_paths(inputs, Paths { rows, choices: None, chances, lags }, seed))
    }

    /// Draws the targets of sequences of these `lengths`, and a Markov tree's experts. Each subject
    /// keeps to one expert, and each draw goes on into the inputs that are `lags`.
    #[doc(hidden)]
    pub fn sample_sequences(
        &self,
        inputs: Inputs<'_>,
        lengths: &[usize],
        lags: &[Lag],
        seed: u64,
    ) -> Result<(Matrix, Vec<usize>), HmeError> {
        self.simulate(inputs, lengths, lags, seed).map(|drawn| (drawn.targets, drawn.experts))
    }

    /// The distribution of the targets at each of the rows that follow one sequence's `history`, and
    /// have the `future` inputs. Paths that are simulated fill the inputs that are `lags` of those
    /// rows, and each row's distribution is the mixture of its distributions on all the paths.
    #[doc(hidden)]
    pub fn forecast_with_lags<'a>(
        &'a self,
        history: Option<Observations<'_>>,
        future: Inputs<'a>,
        lags: &[Lag],
        seed: u64,
    ) -> Result<Predictive<'a>, HmeError> {
        self.check_lags(lags)?;
        self.check_future(future)?;
        require(
            !self.has_subjects(),
            "a model of subjects has no forecast; append the subject's rows with empty targets, and predict",
        )?;
        let mut filter = self.scaling.kinds.is_markov.then(|| Filter::new(self));
        if let (Some(filter), Some(history)) = (&mut filter, history) {
            filter.push(history)?;
        }
        if lags.is_empty() {
            return filter.map_or_else(|| self.predict(future), |filter| filter.forecast(future));
        }
        let (steps, nodes) = (future.x.rows(), self.node_count());
        let numbers = steps.saturating_mul(
            3 * self.inputs() + self.targets() + 4 + filter.as_ref().map_or(0, |_| nodes),
        );
        let paths = (MOST_PARTS / nodes).clamp(LEAST_PATHS, MOST_PATHS).min(MOST_NUMBERS / numbers);
        if paths < LEAST_PATHS {
            return Err(HmeError::Memory { rows: steps });
        }
        let mut all =
            OwnedInputs::of(future, &Vec::from_iter((0..steps * paths).map(|row| row / paths)));
        let rows = (0..steps).map(|step| (step * paths..(step + 1) * paths).collect()).collect();
        let choices = filter
            .filter(|_| history.is_some())
            .map(|filter| filter.last_choices(paths, &mut random_stream(seed, u64::MAX)));
        let drawn = self.run_paths(all.view(), Paths { rows, choices, chances: None, lags }, seed);
        all.x = drawn.inputs;
        Ok(Predictive::new(self, future, drawn.chances).over_paths(all))
    }
}
