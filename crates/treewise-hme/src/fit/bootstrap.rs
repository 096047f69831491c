//! The parametric bootstrap test of a tree's size (McLachlan 1987).
//!
//! The smaller model lies on the boundary of the larger, so the likelihood ratio has no chi-squared
//! distribution. Samples from the smaller model give its distribution instead.

use rand::RngExt;
use treewise_core::internal::Run;
use treewise_core::{Control, RunError};
use treewise_linalg::Matrix;
use treewise_linalg::internal::map_indices;

use crate::base::summary::{Criterion, SizeTest};
use crate::data::error::{HmeError, require};
use crate::data::observations::{Inputs, Observations};
use crate::predict::model::Hme;
use crate::search::config::HmeConfig;
use crate::search::shape::{Shape, Size};

/// Keeps the samples' random streams apart from those of the starts.
const TASK: u64 = 1 << 59;
/// The most rows that whole-number weights are repeated to.
const MOST_ROWS: f64 = 1e7;

/// The rows of a fit, each as often as its weight.
struct Repeated {
    x: Matrix,
    y: Matrix,
    offsets: Option<Vec<f64>>,
    trials: Option<Vec<f64>>,
    subjects: Option<Vec<usize>>,
    lengths: Option<Vec<usize>>,
}

impl Repeated {
    fn new(data: Observations<'_>, lengths: Option<&[usize]>) -> Result<Self, HmeError> {
        let weights = || (0..data.rows()).map(|row| data.given_weight(row));
        require(
            weights().all(|weight| weight.fract() == 0.0) && weights().sum::<f64>() < MOST_ROWS,
            "the bootstrap draws whole rows, so it needs weights that are whole numbers, under ten million in all",
        )?;
        // A row of a sequence that has no weight stays, as one whose target is missing.
        let is_ordered = lengths.is_some();
        require(
            !is_ordered || weights().all(|weight| weight <= 1.0),
            "the bootstrap of sequences takes weights of 0 and 1 only",
        )?;
        let copies =
            |(row, weight)| std::iter::repeat_n(row, if is_ordered { 1 } else { weight as usize });
        let rows: Vec<usize> = weights().enumerate().flat_map(copies).collect();
        let Inputs { x, offsets, trials, subjects } = data.inputs;
        let picked = |values: &[f64]| rows.iter().map(|&row| values[row]).collect();
        let target =
            |row, j| if data.given_weight(row) > 0.0 { data.targets.get(row, j) } else { f64::NAN };
        Ok(Self {
            x: Matrix::from_fn(rows.len(), x.columns(), |i, j| x.get(rows[i], j)),
            y: Matrix::from_fn(rows.len(), data.targets.columns(), |i, j| target(rows[i], j)),
            offsets: offsets.map(picked),
            trials: trials.map(picked),
            subjects: subjects.map(|labels| rows.iter().map(|&row| labels[row]).collect()),
            lengths: lengths.map(Vec::from),
        })
    }

    fn inputs<'a>(&'a self, x: &'a Matrix) -> Inputs<'a> {
        Inputs {
            x: x.samples(),
            offsets: self.offsets.as_deref(),
            trials: self.trials.as_deref(),
            subjects: self.subjects.as_deref(),
        }
    }
}

impl HmeConfig {
    /// The tests that the settings ask for. The rows are sequences of any `lengths`.
    pub(super) fn size_tests(
        &self,
        data: Observations<'_>,
        lengths: Option<&[usize]>,
    ) -> Result<Vec<SizeTest>, HmeError> {
        let (Some(samples), Size::Among(shapes)) = (self.bootstrap, &self.size) else {
            return Ok(Vec::new());
        };
        require(
            data.censored.is_none(),
            "the bootstrap cannot draw censored rows, since nothing models when they are censored",
        )?;
        let rows = Repeated::new(data, lengths.or(self.lag_lengths.as_deref()))?;
        Run::start(&self.effort.control, |run| {
            shapes
                .windows(2)
                .map(|pair| self.size_test(run, &rows, [&pair[0], &pair[1]], samples))
                .collect()
        })
    }

    fn size_test(
        &self,
        run: Run<'_>,
        rows: &Repeated,
        shapes: [&Shape; 2],
        samples: usize,
    ) -> Result<SizeTest, HmeError> {
        let mut config = self
            .clone()
            .control(Control::default().seed(run.seed()))
            .standard_errors(false)
            .criterion(Criterion::Bic);
        config.bootstrap = None;
        let fit_both = |x: &Matrix, y: &Matrix| -> Result<(Hme, f64), HmeError> {
            let data = Observations::new(rows.inputs(x), y.samples());
            let lengths = rows.lengths.as_deref().filter(|_| self.kinds.is_markov);
            let fit =
                |shape: &Shape| config.clone().size(shape.clone()).fit_one_tree(data, lengths);
            let (smaller, larger) = (fit(shapes[0])?, fit(shapes[1])?);
            let gain = larger.summary.score.log_likelihood - smaller.summary.score.log_likelihood;
            Ok((smaller, 2.0 * gain.max(0.0)))
        };
        let (smaller, statistic) = fit_both(&rows.x, &rows.y)?;
        let replicate = |sample: usize| -> Result<Option<f64>, RunError> {
            run.tick("bootstrap", sample, statistic)?;
            let seed = run.rng(TASK + sample as u64).random();
            let lengths = rows.lengths.clone().unwrap_or(vec![rows.y.rows()]);
            // A sample can lack a class, or never vary, and then has no statistic.
            let drawn = smaller.simulate(rows.inputs(&rows.x), &lengths, &self.lags, seed).ok();
            Ok(drawn.and_then(|mut drawn| {
                let cells = drawn.targets.as_mut_slice().iter_mut().zip(rows.y.as_slice());
                cells.filter(|(_, given)| given.is_nan()).for_each(|(cell, _)| *cell = f64::NAN);
                fit_both(&drawn.inputs, &drawn.targets).ok().map(|(_, statistic)| statistic)
            }))
        };
        let found =
            map_indices(samples, 1, replicate).into_iter().collect::<Result<Vec<_>, _>>()?;
        let samples = found.iter().flatten().count();
        let as_large = found.iter().flatten().filter(|&&drawn| drawn >= statistic).count();
        let [experts, against] = shapes.map(Shape::expert_count);
        Ok(SizeTest {
            experts,
            against,
            statistic,
            samples,
            p_value: (1 + as_large) as f64 / (1 + samples) as f64,
        })
    }
}
