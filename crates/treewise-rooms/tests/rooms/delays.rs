//! The quick test for delays.

use treewise_core::internal::random_stream;
use treewise_rooms::{Matrix, has_delays};

use crate::scene::{Scene, babble, normal};

const ROWS: usize = 50_000;

/// Each channel hears one sound at once, and the other `delay` samples late.
fn crossed(sounds: &[Vec<f64>; 2], delay: usize, gain: f64) -> Matrix {
    Matrix::from_fn(ROWS - delay, 2, |i, j| sounds[j][i + delay] + gain * sounds[1 - j][i])
}

#[test]
fn it_finds_echoes_and_pure_delays_in_any_units() {
    for seed in 0..5 {
        let sounds = [0, 1].map(|task| babble(ROWS, 2 * seed + task));
        for x in [Scene::new(2, 3, ROWS, 1000, seed).x, crossed(&sounds, 4, 0.7)] {
            let moved = Matrix::from_fn(x.rows(), 2, |i, j| [1e-15, -1e3][j] * (x[(i, j)] + 1e5));
            assert!([&x, &moved].iter().all(|x| has_delays(x.samples(), Some(16_000.0))));
            // Without a rate, it takes pauses like those of speech to tell sound from EEG.
            let paused = Matrix::from_fn(x.rows(), 2, |i, j| x[(i, j)] * (i as f64 / 3000.0).sin());
            assert!(has_delays(paused.samples(), None));
            assert!(!has_delays(x.samples(), Some(250.0)));
        }
    }
}

#[test]
fn it_passes_instantaneous_mixtures_and_steady_series() {
    for seed in 0..10 {
        let mut rng = random_stream(seed, 0);
        let sounds = [0, 1].map(|task| babble(ROWS, 2 * seed + task));
        let cauchy =
            [(); 2].map(|()| (0..ROWS).map(|_| normal(&mut rng) / normal(&mut rng)).collect());
        let steady: [Vec<f64>; 2] = [(); 2].map(|()| (0..ROWS).map(|_| normal(&mut rng)).collect());
        let coloured = [0.99, -0.8].map(|pole| {
            let step = |value: &mut f64, _| {
                *value = pole * *value + normal(&mut rng);
                Some(*value)
            };
            (0..ROWS).scan(0.0, step).collect()
        });
        for x in [&sounds, &cauchy, &coloured].map(|sounds| crossed(sounds, 0, -0.6)) {
            assert!(!has_delays(x.samples(), None) && !has_delays(x.samples(), Some(16_000.0)));
        }
        assert!(!has_delays(crossed(&steady, 2, 0.5).samples(), None));
        // One series follows the other. Only the rate says that it is an echo.
        let lagged = Matrix::from_fn(ROWS - 4, 2, |i, j| steady[0][i + 4 * j] + steady[1][i]);
        assert!(!has_delays(lagged.samples(), None));
        assert!(has_delays(lagged.samples(), Some(16_000.0)));
    }
}

#[test]
fn it_passes_what_it_cannot_judge() {
    for (rows, columns, value) in [(0, 0, 0.0), (9, 2, 1.0), (9000, 1, 1.0), (9000, 2, f64::NAN)] {
        assert!(!has_delays(
            Matrix::from_fn(rows, columns, |i, _| value * i as f64).samples(),
            None
        ));
    }
}
