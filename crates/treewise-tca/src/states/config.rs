//! The options of a separation with states, and its fit.

use std::ops::RangeInclusive;

use treewise_core::internal::Run;
use treewise_linalg::internal::map_rows;

use super::chain::spans;
use super::matching::matched;
use super::model::{States, check_lengths};
use super::segmentation::{LEAST_ROWS, Rows, rows_in};
use crate::common::Common;
use crate::groups::memory_of;
use crate::score::log_volume;
use crate::white::{MOST_COMPONENTS, White};
use crate::{Control, Matrix, Samples, Separation, TcaError};

pub(super) const MOST_STATES: usize = 16;
/// To choose a count, the rows are cut into so many stretches, and every fifth is held out. The
/// last rows alone might all be of one state.
const STRETCHES: usize = 40;
const HELD_OUT_EVERY: usize = 5;

/// Settings for [`States`]: several separations, and a Markov chain between them.
///
/// ```
/// use treewise_tca::{IcaConfig, Matrix, StatesConfig};
///
/// // Two sources, which are mixed in another way from row 3,000 on.
/// let x = Matrix::from_fn(5000, 2, |i, j| {
///     let [a, b] = [0.618_034, 0.414_214].map(|step| (step * (i * i) as f64).fract() - 0.5);
///     [[a + 0.8 * b, b], [a, b - 0.8 * a]][usize::from(i >= 3000)][j]
/// });
/// let model = StatesConfig::new(2..=2).fit(x.samples(), &[5000], |x, _| IcaConfig::default().fit(x))?;
/// let path = model.likeliest_path(x.samples(), &[5000])?;
/// assert!(path[..2990].iter().all(|&state| state == 0) && path[3010..].iter().all(|&state| state == 1));
/// # Ok::<(), treewise_tca::TcaError>(())
/// ```
#[derive(Clone, Debug)]
pub struct StatesConfig {
    counts: RangeInclusive<usize>,
    common: Common,
}

impl StatesConfig {
    /// Sets the number of states, up to 16. Of several, the fewest are chosen whose held-out
    /// likelihood is within a standard error of the best.
    pub fn new(counts: RangeInclusive<usize>) -> Self {
        Self { counts, common: Common::default() }
    }

    /// Tells the states apart by the leading principal components alone. The default is the rank.
    #[must_use]
    pub fn components(mut self, components: usize) -> Self {
        self.common.components = Some(components);
        self
    }

    /// As [`TcaConfig::resolution`](crate::TcaConfig::resolution).
    #[must_use]
    pub fn resolution(mut self, steps: Vec<f64>) -> Self {
        self.common.resolution = Some(steps);
        self
    }

    /// Sets the seed, the threads, progress and cancellation.
    #[must_use]
    pub fn control(mut self, control: Control) -> Self {
        self.common.control = control;
        self
    }

    /// Finds the states of `x`, whose rows are in order of time and in segments of these `lengths`.
    /// Then `separate` gets each state's rows, and their numbers.
    pub fn fit<E: From<TcaError>>(
        &self,
        x: Samples<'_>,
        lengths: &[usize],
        mut separate: impl FnMut(Samples<'_>, &[usize]) -> Result<Separation, E>,
    ) -> Result<States, E> {
        let (mut model, path) = self.find_states(x, lengths)?;
        for state in 0..model.segmentation.emissions.len() {
            let rows = rows_in(&path, state);
            let own = Matrix::from_fn(rows.len(), x.columns(), |i, j| x.get(rows[i], j));
            let mut separation = separate(own.samples(), &rows)?;
            x.check_width(separation.mean().len()).map_err(TcaError::from)?;
            if let Some(first) = model.separations.first() {
                separation = matched(separation, first)?;
            }
            model.separations.push(separation);
        }
        Ok(model)
    }

    /// The model without its separations, and its path.
    fn find_states(
        &self,
        x: Samples<'_>,
        lengths: &[usize],
    ) -> Result<(States, Vec<usize>), TcaError> {
        let (fewest, most) = (*self.counts.start(), *self.counts.end());
        if fewest == 0 || fewest > most || most > MOST_STATES {
            return Err(TcaError::Option("ask for 1 to 16 states"));
        }
        self.common.check()?;
        check_lengths(x, lengths)?;
        Run::start(&self.common.control, |run| {
            let white = White::new(x, &self.common, "a model with states", MOST_COMPONENTS)?;
            let (rows, least) = (x.rows() / fewest, LEAST_ROWS * white.size());
            if white.size() < 2 {
                return Err(TcaError::Option("states need two components or more"));
            } else if rows < least {
                return Err(TcaError::SmallState { states: fewest, rows, least });
            }
            let (forward, memory) = (white.standardised_forward(), memory_of(&white.signals));
            let White { whitening, .. } = white;
            let (white, log_volume) = (
                map_rows(x, whitening.mean(), whitening.forward()),
                log_volume(whitening.backward())?,
            );
            let rows = Rows { white: &white, lengths, memory, forward: &forward };
            let (states, mut candidates) =
                if fewest < most { self.choose(&rows, run)? } else { (most, Vec::new()) };
            candidates.iter_mut().for_each(|candidate| candidate.1 -= log_volume);
            let (segmentation, path) = rows.segment(states, run)?;
            let model = States {
                are_clear: rows.are_clear(&segmentation, &path),
                mean: whitening.mean().to_vec(),
                whitening: whitening.forward().clone(),
                log_volume,
                segmentation,
                separations: Vec::new(),
                candidates,
            };
            Ok((model, path))
        })
    }

    /// The count to fit, and each count's mean log density of held-out white rows.
    fn choose(&self, all: &Rows<'_>, run: Run<'_>) -> Result<(usize, Vec<(usize, f64)>), TcaError> {
        let stretch = |i: usize| i * STRETCHES / all.white.rows();
        let part = |is_held_out: bool| {
            let is_in =
                |i: &usize| (stretch(*i) % HELD_OUT_EVERY == HELD_OUT_EVERY / 2) == is_held_out;
            let segments =
                Vec::from_iter(spans(all.lengths).map(|span| Vec::from_iter(span.filter(is_in))));
            let runs = segments.iter().flat_map(|rows| rows.chunk_by(|a, b| a + 1 == *b));
            (all.white.select_rows(&segments.concat()), Vec::from_iter(runs.map(<[_]>::len)))
        };
        let ((fitted, lengths), (held_out, held_out_lengths)) = (part(false), part(true));
        let (rows, mut tried) = (Rows { white: &fitted, lengths: &lengths, ..*all }, Vec::new());
        for states in self.counts.clone() {
            let model = match rows.segment(states, run) {
                Err(TcaError::SmallState { .. } | TcaError::StateRank) if !tried.is_empty() => {
                    continue;
                }
                fit => fit?.0,
            };
            let logs = model.chain.filter(&model.log_densities(&held_out), &held_out_lengths).1;
            tried.push((states, logs));
        }

        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let best =
            tried.iter().max_by(|a, b| mean(&a.1).total_cmp(&mean(&b.1))).unwrap_or(&tried[0]);
        let is_near_best = |logs: &[f64]| {
            let length = logs.len().div_ceil(STRETCHES / HELD_OUT_EVERY);
            let parts = best.1.chunks(length).zip(logs.chunks(length));
            let losses = Vec::from_iter(parts.map(|(best, own)| mean(best) - mean(own)));
            let squares: f64 = losses.iter().map(|loss| (loss - mean(&losses)).powi(2)).sum();
            mean(&losses) <= squares.sqrt() / losses.len() as f64
        };
        let chosen = tried.iter().find(|(_, logs)| is_near_best(logs)).unwrap_or(best).0;
        Ok((chosen, tried.iter().map(|(states, logs)| (*states, mean(logs))).collect()))
    }
}
