//! The edge penalty, from the scores of pairs that are independent by construction.

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_linalg::internal::{Signals, map_indices};

const DRAWS: usize = 48;
/// Deviations above chance that make an edge. Fewer let very skewed sources show false edges, and
/// more miss the weak edges of real clusters.
const MARGIN: f64 = 4.0;
/// Stretches that are shifted again. One shift would leave two periodic signals locked in phase.
const RESHIFTS: usize = 12;
/// Keeps these draws apart from the search's own random streams.
const FIRST_TASK: u64 = 1 << 62;

/// A penalty that `information` stays under for independent components like `signals`: the mean
/// of its scores by chance, plus a margin.
///
/// Shifting one of a pair in a circle breaks their dependence. Unlike a shuffle, a shift keeps each
/// signal's autocorrelation, which is what makes recordings look dependent by chance.
pub(super) fn calibrated_penalty(
    signals: &Signals,
    seed: u64,
    information: impl Fn(&Signals) -> f64 + Sync,
) -> f64 {
    let (count, samples) = (signals.count(), signals.samples());
    let scores = map_indices(DRAWS, 4, |draw| {
        let mut rng = random_stream(seed, FIRST_TASK + draw as u64);
        let u = rng.random_range(0..count);
        let v = (u + rng.random_range(1..count.max(2))) % count;
        let shift = rng.random_range(samples / 8..=samples - 1 - samples / 8);
        let mut pair = Signals::zeros(2, samples);
        pair.get_mut(0).copy_from_slice(signals.get(u));
        pair.get_mut(1).copy_from_slice(signals.get(v));
        pair.get_mut(1)[..samples].rotate_left(shift);
        for _ in 0..RESHIFTS {
            let [a, b, c] = [(); 3].map(|()| rng.random_range(0..samples));
            let stretch = &mut pair.get_mut(1)[a.min(b)..=a.max(b)];
            stretch.rotate_left(c % stretch.len());
        }
        information(&pair)
    });
    let mean = scores.iter().sum::<f64>() / DRAWS as f64;
    let spread =
        (scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / DRAWS as f64).sqrt();
    // The search can turn a pair in any of its directions to make it look more dependent.
    let inflation = count as f64 / samples as f64;
    mean.max(0.0) + MARGIN * spread + inflation
}
