//! An expert of several targets that are independent given the expert, each of its own family.

use std::borrow::Cow;
use std::ops::Range;

use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Strip, strip_dot};

use crate::base::blocks::{Blocks, Rows, Weights, for_rows};
use crate::nodes::marginal::Marginal;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior, Update};

/// One target's expert, and its places among the numbers of all.
struct Part {
    expert: Box<dyn Expert>,
    /// The column that is 1 where the target is known, and 0 where it is missing.
    known: usize,
    coefficients: Range<usize>,
    noise: Range<usize>,
    statistics: Range<usize>,
    memo: Range<usize>,
    means: Range<usize>,
}

impl Part {
    fn places(&self) -> impl Iterator<Item = usize> {
        self.coefficients.clone().chain(self.noise.clone())
    }

    fn gather<'a>(&self, all: &'a [f64]) -> Cow<'a, [f64]> {
        match self.noise.is_empty() {
            true => all[self.coefficients.clone()].into(),
            false => self.places().map(|at| all[at]).collect(),
        }
    }

    fn scatter(&self, values: &[f64], all: &mut [f64]) {
        self.places().zip(values).for_each(|(at, &value)| all[at] = value);
    }

    fn prior(&self, all: &Prior) -> Prior {
        Prior {
            centre: self.gather(&all.centre).into(),
            ridge: all.ridge.clone(),
            spread: all.spread,
        }
    }

    fn sums<'a>(&self, all: &'a [f64]) -> &'a [f64] {
        &all[self.statistics.clone()]
    }
}

/// Its parameters are every target's coefficients, and then every target's noise. Its statistics
/// and its memo have one entry of their own, and then each target's.
pub(crate) struct Separate(Vec<Part>);

impl Separate {
    /// From each target's expert on `width` columns, with the column that says where it is known.
    pub(crate) fn new(experts: Vec<(Box<dyn Expert>, usize)>, width: usize) -> Self {
        let all_coefficients = experts.iter().map(|(expert, _)| expert.outputs() * width).sum();
        let mut ends = [0, all_coefficients, 1, 1, 0];
        let part = |(expert, known): (Box<dyn Expert>, usize)| {
            let size = expert.outputs() * width;
            let counts = [
                size,
                expert.parameter_count() - size,
                expert.statistic_count(),
                expert.memo_count(),
                expert.mean_count(),
            ];
            let [coefficients, noise, statistics, memo, means] = std::array::from_fn(|k| {
                ends[k] += counts[k];
                ends[k] - counts[k]..ends[k]
            });
            Part { expert, known, coefficients, noise, statistics, memo, means }
        };
        Self(experts.into_iter().map(part).collect())
    }

    fn last(&self) -> &Part {
        &self.0[self.0.len() - 1]
    }

    /// The sum of a function of each target's expert, statistics, prior and parameters.
    fn sum(
        &self,
        statistics: &[f64],
        prior: &Prior,
        parameters: &[f64],
        term: fn(&dyn Expert, &[f64], &Prior, &[f64]) -> f64,
    ) -> f64 {
        let of_part = |part: &Part| {
            term(&*part.expert, part.sums(statistics), &part.prior(prior), &part.gather(parameters))
        };
        self.0.iter().map(of_part).sum()
    }

    /// Lets `change` work on a copy of each target's parameters.
    fn change_each(&self, parameters: &mut [f64], mut change: impl FnMut(&Part, &mut [f64])) {
        for part in &self.0 {
            let mut values = part.gather(parameters).into_owned();
            change(part, &mut values);
            part.scatter(&values, parameters);
        }
    }
}

impl Node for Separate {
    fn parameter_count(&self) -> usize {
        self.last().noise.end
    }

    fn statistic_count(&self) -> usize {
        self.last().statistics.end
    }

    fn memo_count(&self) -> usize {
        self.last().memo.end
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        memo[0][..rows.length()].fill(0.0);
        for part in &self.0 {
            let (before, memo) = memo[..part.memo.end].split_at_mut(part.memo.start);
            part.expert.evaluate(&part.gather(parameters), rows, memo);
            let (total, logs, known) = (&mut before[0], &memo[0], &rows.strips[part.known]);
            for_rows!(i in rows => total[i] += known[i] * logs[i]);
        }
    }

    fn accumulate(
        &self,
        parameters: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        memo: &[Strip],
        scratch: &mut Scratch,
        statistics: &mut [f64],
    ) {
        statistics[0] += strip_dot(rows.isa, weights, &rows.strips[0], rows.length());
        let mut present = *weights;
        for part in &self.0 {
            if rows.has_gaps {
                let known = &rows.strips[part.known];
                for_rows!(i in rows => present[i] = weights[i] * known[i]);
            }
            let (memo, sums) = (&memo[part.memo.clone()], &mut statistics[part.statistics.clone()]);
            part.expert.accumulate(&part.gather(parameters), rows, &present, memo, scratch, sums);
        }
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        self.change_each(parameters, |part, values| {
            part.expert.update(part.sums(statistics), &part.prior(prior), values)
        });
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        self.0
            .iter()
            .map(|part| part.expert.log_prior(&part.prior(prior), &part.gather(parameters)))
            .sum()
    }

    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        let mut all = parameters.to_vec();
        self.change_each(&mut all, |part, values| {
            let gradient = part.expert.gradient(part.sums(statistics), &part.prior(prior), values);
            values.copy_from_slice(&gradient);
        });
        all
    }

    fn curvature(&self, statistics: &[f64], parameters: &[f64]) -> Option<Matrix> {
        let size = self.last().coefficients.end;
        let mut all = Matrix::zeros(size, size);
        for part in &self.0 {
            let block = part.expert.curvature(part.sums(statistics), &part.gather(parameters))?;
            for (k, at) in part.coefficients.clone().enumerate() {
                all.row_mut(at)[part.coefficients.clone()].copy_from_slice(block.row(k));
            }
        }
        Some(all)
    }

    fn promised_gain(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        self.sum(statistics, prior, parameters, |expert, sums, prior, values| {
            expert.promised_gain(sums, prior, values)
        })
    }

    fn degrees_of_freedom(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        self.sum(statistics, prior, parameters, |expert, sums, prior, values| {
            expert.degrees_of_freedom(sums, prior, values)
        })
    }

    fn carry(&self, statistics: &mut [f64], from: &[f64], to: &[f64]) {
        for part in &self.0 {
            part.expert.carry(
                &mut statistics[part.statistics.clone()],
                &part.gather(from),
                &part.gather(to),
            );
        }
    }

    fn boundaries(&self, statistics: &[f64], parameters: &[f64]) -> Vec<Vec<f64>> {
        let mut all = Vec::new();
        for part in &self.0 {
            for direction in part.expert.boundaries(part.sums(statistics), &part.gather(parameters))
            {
                let mut whole = vec![0.0; parameters.len()];
                part.scatter(&direction, &mut whole);
                all.push(whole);
            }
        }
        all
    }

    fn apply_floor(&self, parameters: &mut [f64]) -> bool {
        let mut is_at_floor = false;
        self.change_each(parameters, |part, values| is_at_floor |= part.expert.apply_floor(values));
        is_at_floor
    }
}

impl Expert for Separate {
    fn outputs(&self) -> usize {
        self.0.iter().map(|part| part.expert.outputs()).sum()
    }

    fn mean_count(&self) -> usize {
        self.last().means.end
    }

    fn first(&self, data: &Blocks, weights: &Weights) -> Vec<f64> {
        let mut all = vec![0.0; self.parameter_count()];
        for part in &self.0 {
            let present =
                Weights::from_fn(data.rows(), |row| weights.get(row) * data.get(row, part.known));
            let weights = if present.total > 0.0 { &present } else { weights };
            part.scatter(&part.expert.first(data, weights), &mut all);
        }
        all
    }

    fn start_steps(&self) -> usize {
        self.0.iter().map(|part| part.expert.start_steps()).max().unwrap_or(0)
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        for part in &self.0 {
            part.expert.means(&part.gather(parameters), rows, &mut out[part.means.start..]);
        }
    }

    fn marginal(&self, parameters: &[f64], target: usize, mean: f64) -> Marginal {
        self.0[target].expert.marginal(&self.0[target].gather(parameters), 0, mean)
    }

    fn draw(&self, parameters: &[f64], values: &mut [f64], trials: f64, rng: &mut Rng) {
        for (target, part) in self.0.iter().enumerate() {
            part.expert.draw(
                &part.gather(parameters),
                &mut values[part.means.clone()],
                trials,
                rng,
            );
            values[target] = values[part.means.start];
        }
    }

    fn noise(&self, parameters: &[f64]) -> f64 {
        let logs = self.0.iter().map(|part| part.expert.noise(&part.gather(parameters)).ln());
        (logs.sum::<f64>() / self.0.len() as f64).exp()
    }

    fn noise_places(&self) -> Vec<usize> {
        let of_part = |part: &Part| {
            let places: Vec<usize> = part.places().collect();
            part.expert.noise_places().into_iter().map(move |at| places[at])
        };
        self.0.iter().flat_map(of_part).collect()
    }

    fn update_noise(&self, experts: &mut [Update<'_>], is_shared: bool) {
        for part in &self.0 {
            let copy = |expert: &Update<'_>| {
                (part.prior(expert.prior), part.gather(expert.parameters).into_owned())
            };
            let mut copies: Vec<_> = experts.iter().map(copy).collect();
            let updates = experts.iter().zip(&mut copies).map(|(expert, (prior, parameters))| {
                Update { statistics: part.sums(expert.statistics), prior, parameters }
            });
            part.expert.update_noise(&mut updates.collect::<Vec<_>>(), is_shared);
            for (expert, (_, values)) in experts.iter_mut().zip(&copies) {
                part.scatter(values, expert.parameters);
            }
        }
    }

    fn cuts(&self, parameters: &[f64], target: usize) -> Vec<f64> {
        self.0[target].expert.cuts(&self.0[target].gather(parameters), 0)
    }

    fn pool(&self, experts: &mut [(&mut [f64], f64)]) {
        for part in &self.0 {
            let mut copies: Vec<_> = experts
                .iter()
                .map(|(all, weight)| (part.gather(all).into_owned(), *weight))
                .collect();
            let weighted = copies.iter_mut().map(|(values, weight)| (&mut values[..], *weight));
            part.expert.pool(&mut weighted.collect::<Vec<_>>());
            for ((all, _), (values, _)) in experts.iter_mut().zip(&copies) {
                part.scatter(values, all);
            }
        }
    }
}
