//! Coupling at the same instant: the mutual information of two components, less what is left of it
//! after short shifts, which keep the loudness and lose the coupling.

use std::ops::Range;

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_linalg::internal::{Isa, Signals, combine, map_indices, pairs};

use super::coupling::Coupling;
use super::levels::{Counts, Edges, WORD, Word};
use super::members_of;
use super::memory::{memory, quartile};
use crate::{Forest, Matrix};

/// The stretches of the rows, each of which gives an estimate of its own, and the most words in one.
const STRETCHES: usize = 16;
const STRETCH_WORDS: usize = 64;
/// The shifted copies of each component.
const COPIES: usize = 3;
/// The shortest and the longest shift, as multiples of a component's memory.
const SHIFTS: std::ops::Range<f64> = 1.0..6.5;
/// Words that move by the same shift. One shift for all would leave periodic signals locked in phase.
const SHIFTED_TOGETHER: usize = 2;
/// Components that are made together. All at once would be another copy of the data.
const BATCH: usize = 16;
/// The least coupling that joins components, in nats. On real EEG, 0.003 to 0.012 do about as well.
const LEAST_COUPLING: f64 = 0.005;
/// The deviation of the coupling of independent signals, times the samples.
const CHANCE: f64 = 5.7;
/// The mean information of the sizes of independent signals, times the samples.
const CHANCE_OF_SIZES: f64 = 4.5;
/// If the shifts keep a share of the sizes' correlation, it comes from a loudness that changes too
/// quickly for them. Between these two shares, from none to all of it is put down to that.
const LASTING: [f64; 2] = [0.05, 0.15];
/// Keeps the shifts apart from other random streams.
const TASK: u64 = 1 << 60;

/// Calls `job` on each of the components `w` times `white` that are `wanted`, with its place among those.
fn map_components<T: Send>(
    white: &Signals,
    w: &Matrix,
    wanted: &[usize],
    job: impl Fn(usize, &[f32]) -> T + Sync,
) -> Vec<T> {
    let (mut batch, mut all) =
        (Signals::zeros(wanted.len().min(BATCH), white.samples()), Vec::new());
    for rows in wanted.chunks(BATCH) {
        combine(
            Isa::best(),
            &w.select_rows(rows),
            &Vec::from_iter(0..rows.len()),
            white,
            &mut batch,
        );
        let done = all.len();
        all.extend(map_indices(rows.len(), 1, |k| job(done + k, &batch.get(k)[..white.samples()])));
    }
    all
}

/// The rows that are compared: all of them, or equal stretches spread over all.
struct Layout {
    /// The rows of each word.
    words: Vec<Range<usize>>,
    /// The words of each stretch.
    stretches: Vec<Range<usize>>,
    /// For each copy, how many memories each word is shifted, round a circle. The first copy stays.
    shifts: Vec<Vec<f64>>,
}

impl Layout {
    fn new(samples: usize) -> Self {
        let all = samples.div_ceil(WORD);
        let (count, mut words, mut stretches) = (STRETCHES.min(all), Vec::new(), Vec::new());
        for k in 0..count {
            let (first, before) = (k * all / count, words.len());
            let kept = first..((k + 1) * all / count).min(first + STRETCH_WORDS);
            words.extend(kept.map(|word| word * WORD..samples.min((word + 1) * WORD)));
            stretches.push(before..words.len());
        }
        let (mut rng, mut shifts) = (random_stream(0, TASK), vec![vec![0.0; words.len()]]);
        for _ in 0..COPIES {
            let draw = |_| {
                let shift = rng.random_range(SHIFTS);
                [if rng.random() { shift } else { -shift }; SHIFTED_TOGETHER]
            };
            shifts.push((0..words.len().div_ceil(SHIFTED_TOGETHER)).flat_map(draw).collect());
        }
        Self { words, stretches, shifts }
    }

    fn samples(&self) -> usize {
        self.words.iter().map(Range::len).sum()
    }

    /// Each copy of a `signal` with this `memory`.
    fn copies(&self, signal: &[f32], memory: usize) -> Vec<Vec<Word>> {
        let edges =
            Edges::new(self.words.iter().flat_map(|rows| &signal[rows.clone()]).copied().collect());
        let word = |(rows, shift): (&Range<usize>, &f64)| {
            let first = rows.start as isize + (shift * memory as f64) as isize;
            let around =
                signal[first.rem_euclid(signal.len() as isize) as usize..].iter().chain(signal);
            edges.word(around.take(rows.len()).copied())
        };
        self.shifts.iter().map(|shifts| self.words.iter().zip(shifts).map(word).collect()).collect()
    }

    /// The coupling of two signals by each stretch alone, and the part of it that is only their
    /// being large together.
    fn couple(&self, a: &[Word], copies: &[Vec<Word>]) -> (Vec<f64>, f64) {
        let mut estimates = vec![0.0; self.stretches.len()];
        let (mut parts, mut sizes) =
            ([Counts::default(); STRETCHES], [Counts::default(); 1 + COPIES]);
        let parts = &mut parts[..self.stretches.len()];
        for (copy, b) in copies.iter().enumerate() {
            let stretches = parts.iter_mut().zip(&self.stretches);
            stretches.for_each(|(part, words)| *part = Counts::new(a, b, words.clone()));
            let (whole, sign) =
                (Counts::sum(parts), if copy == 0 { 1.0 } else { -1.0 / COPIES as f64 });
            let pointwise = whole.pointwise();
            for (estimate, part) in estimates.iter_mut().zip(&*parts) {
                *estimate += sign * parts.len() as f64 * part.share_of(&pointwise);
            }
            sizes[copy] = whole.of_sizes();
        }
        let [together, shifted @ ..] = sizes;
        let mean =
            |value: fn(&Counts) -> f64| shifted.iter().map(value).sum::<f64>() / COPIES as f64;
        let (correlation, removed) = (together.correlation(), mean(Counts::information));
        if !together.are_large_together() || correlation <= 0.0 {
            return (estimates, 0.0);
        }
        // The more loudness there is to subtract, the less exactly it cancels.
        let rows = self.samples() as f64;
        let error = (2.0 * (removed - CHANCE_OF_SIZES / rows).max(0.0) / rows).sqrt();
        let kept = (mean(Counts::correlation) - rows.sqrt().recip()) / correlation;
        let share = ((kept - LASTING[0]) / (LASTING[1] - LASTING[0])).clamp(0.0, 1.0);
        let explained = together.information().min(0.5 * correlation * correlation);
        let lasting = share * (explained - removed).max(0.0);
        estimates.iter_mut().for_each(|estimate| *estimate -= lasting + 2.0 * error);
        (estimates, (together.information() - removed - lasting).max(0.0))
    }
}

/// For each component, the `dependence` that it shares with two thirds of the others.
pub(super) fn shared_with_most(dependence: &Matrix) -> Vec<f64> {
    const LEAST_COMPONENTS: usize = 4;
    let size = dependence.rows();
    let of_component = |u: usize| {
        let mut others: Vec<f64> =
            (0..size).filter(|&v| v != u).map(|v| dependence[(u, v)]).collect();
        others.sort_unstable_by(f64::total_cmp);
        if size < LEAST_COMPONENTS { 0.0 } else { others[(size - 2) / 3] }
    };
    (0..size).map(of_component).collect()
}

/// The coupling of the components `w` times `white`, within each tree of `forest`.
pub(crate) fn instant_coupling(white: &Signals, w: &Matrix, forest: &Forest) -> Coupling {
    let (size, trees) = (w.rows(), forest.groups());
    let tied: Vec<usize> =
        members_of(&trees).into_iter().filter(|tree| tree.len() > 1).flatten().collect();
    let mut memories = map_components(white, w, &tied, |_, signal| memory(signal));
    let [shortest, longest] = [2, 3].map(|quarters| quartile(memories.clone(), quarters));
    memories.iter_mut().for_each(|memory| *memory = (*memory).clamp(shortest, longest));
    let layout = Layout::new(white.samples());
    let copies = map_components(white, w, &tied, |k, signal| layout.copies(signal, memories[k]));

    let within: Vec<_> =
        pairs(tied.len()).filter(|&(a, b)| trees[tied[a]] == trees[tied[b]]).collect();
    let found = map_indices(within.len(), 4, |k| {
        // Shifting the one that forgets sooner keeps more of the loudness.
        let (a, b) = within[k];
        let (still, shifted) = if memories[a] < memories[b] { (b, a) } else { (a, b) };
        layout.couple(&copies[still][0], &copies[shifted])
    });
    let within = || within.iter().map(|&(a, b)| (tied[a], tied[b])).zip(&found);
    let mut of_sizes = Matrix::zeros(size, size);
    within().for_each(|((u, v), found)| (of_sizes[(u, v)], of_sizes[(v, u)]) = (found.1, found.1));

    // No shift removes a loudness that changes from row to row, as in a multivariate t.
    let (common, samples) = (shared_with_most(&of_sizes), layout.samples() as f64);
    let mut estimates = vec![Matrix::zeros(size, size); layout.stretches.len()];
    for ((u, v), (by_stretch, of_sizes)) in within() {
        let shared = of_sizes.min(3.0 * (common[u] * common[v]).sqrt());
        for (matrix, estimate) in estimates.iter_mut().zip(by_stretch) {
            (matrix[(u, v)], matrix[(v, u)]) = (estimate - shared, estimate - shared);
        }
    }
    let sharing = common.iter().filter(|&&common| common > CHANCE_OF_SIZES / samples).count();
    let is_exact = longest == 1 && 2 * sharing <= tied.len();
    Coupling { trees, estimates, least: LEAST_COUPLING, chance: CHANCE / samples, is_exact }
}
