//! How long a signal remembers its past.

/// An autocorrelation under this has faded.
const FADED: f64 = 0.1;
/// The samples that each autocorrelation reads.
const SAMPLES: usize = 1 << 15;

/// The first lag of 1, 2, 4 and so on from which the autocorrelation of a centred `signal` has
/// faded, up to a fortieth of its length. Independent samples give 1.
pub(super) fn memory(signal: &[f32]) -> usize {
    let (length, mut lag) = (signal.len(), 1);
    let count = (length - length / 10).min(SAMPLES);
    // Long signals are read in their middle, since they often begin in silence.
    let signal = &signal[(length - length / 10 - count) / 2..];
    let product = |lag: usize| {
        let pairs = signal[..count].iter().zip(&signal[lag..]);
        pairs.map(|(a, b)| f64::from(a * b)).sum::<f64>()
    };
    let (power, chance) = (product(0), 9.0 / count as f64);
    while 40 * lag <= length {
        // An oscillation passes through zero, so four lags of each octave are tried.
        let squares = (4..8).map(|quarter| (product(lag * quarter / 4) / power).powi(2));
        if squares.sum::<f64>() / 4.0 < FADED * FADED + chance {
            break;
        }
        lag *= 2;
    }
    lag
}

/// The memory that so many `quarters` of some signals do not pass. It is 1 if there are none.
pub(super) fn quartile(mut memories: Vec<usize>, quarters: usize) -> usize {
    memories.sort_unstable();
    memories.get(quarters * memories.len() / 4).copied().unwrap_or(1)
}

/// The memory that three quarters of the `signals` do not pass.
#[cfg(feature = "refine")]
pub(crate) fn memory_of(signals: &treewise_linalg::internal::Signals) -> usize {
    let of_signal = |u| memory(&signals.get(u)[..signals.samples()]);
    quartile(treewise_linalg::internal::map_indices(signals.count(), 4, of_signal), 3)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use treewise_core::internal::random_stream;

    use super::*;

    #[test]
    fn an_autoregression_is_remembered_until_its_powers_fade() {
        for (factor, lag) in [(0.0, 1), (0.7, 8), (0.95, 64), (1.0, 1024)] {
            let mut rng = random_stream(1, 0);
            let step = |last: &mut f32, _| {
                *last = factor * *last + rng.random_range(-1.0..1.0);
                Some(*last)
            };
            let found = memory(&(0..40_000).scan(0.0, step).collect::<Vec<f32>>());
            assert!(found == lag || 2 * found == lag && lag > 8, "{factor}: {found}");
        }
    }
}
