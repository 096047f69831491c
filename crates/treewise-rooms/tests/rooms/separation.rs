//! What a fit finds, and what its options do.

use treewise_core::internal::random_stream;
use treewise_core::{Cancel, RunError};
use treewise_rooms::{
    Control, Matrix, Recording, RoomConfig, RoomError, RoomModel, RoomWarning, Stop, spectrogram,
};

use crate::scene::{Scene, assert_above, decibels, normal};

fn separate(config: RoomConfig, x: &Matrix) -> (RoomModel, Matrix) {
    let model = config.fit(x.samples()).unwrap();
    let sources = model.transform(x.samples()).unwrap();
    (model, sources)
}

#[test]
fn sources_come_as_the_first_microphone_heard_them_loudest_first() {
    for sources in [2, 3] {
        let scene = Scene::new(sources, sources, 60_000, 100, 0);
        let (model, found) = separate(RoomConfig::default(), &scene.x);
        assert_above(scene.worst(&found), 12.0);
        assert!(model.variance_shares().is_sorted_by(|a, b| a >= b));
        for i in 0..found.rows() {
            let sum = found.row(i).iter().sum::<f64>() + model.mean()[0];
            assert!((sum - scene.x[(i, 0)]).abs() < 1e-5);
        }
        let report = model.report();
        assert_eq!((report.stop, &report.warnings[..]), (Stop::Converged, &[][..]));
        assert!(report.trace.len() > 1 && report.trace.is_sorted_by(|a, b| a + 1e-6 >= *b));
    }
}

#[test]
fn the_delays_are_those_of_the_direct_paths() {
    let model = RoomConfig::default().fit(Scene::new(3, 3, 30_000, 100, 1).x.samples()).unwrap();
    let want = [0.0, 3.0, 6.0, 0.0, -2.0, -4.0, 0.0, 1.0, 2.0];
    let found = model.delays().into_vec();
    assert!(found.iter().zip(want).all(|(found, want)| (found - want).abs() < 0.3), "{found:?}");
}

#[test]
fn there_may_be_more_microphones_than_sources() {
    let mut scene = Scene::new(2, 4, 60_000, 100, 1);
    let mut rng = random_stream(0, 9);
    scene.x.as_mut_slice().iter_mut().for_each(|value| *value += 0.01 * normal(&mut rng));
    assert_above(scene.worst(&separate(RoomConfig::default().sources(2), &scene.x).1), 15.0);
}

#[test]
fn an_instantaneous_mixture_separates_too() {
    let mut scene = Scene::new(2, 2, 40_000, 0, 2);
    let [first, second] = &scene.images[..] else { unreachable!() };
    scene.x = Matrix::from_fn(40_000, 2, |i, j| {
        [1.0, 0.5][j] * first[(i, 0)] + [1.0, 1.4][j] * second[(i, 0)]
    });
    assert_above(scene.worst(&separate(RoomConfig::default(), &scene.x).1), 20.0);
}

#[test]
fn longer_echoes_get_a_longer_window_which_beats_a_short_one() {
    let [dry, wet] = [10, 1000].map(|echo| Scene::new(2, 2, 100_000, echo, 3));
    let (model, found) = separate(RoomConfig::default(), &wet.x);
    assert!(model.window() > separate(RoomConfig::default(), &dry.x).0.window());
    let (given, short) = separate(RoomConfig::default().window(300), &wet.x);
    assert_eq!(given.window(), 300);
    assert_above(wet.worst(&found), wet.worst(&short) + 4.0);
}

#[test]
fn a_model_cleans_a_later_recording_on_every_channel() {
    let model = RoomConfig::default().fit(Scene::new(2, 2, 60_000, 100, 0).x.samples()).unwrap();
    let later = Scene::new(2, 2, 33_333, 100, 4);
    let x = later.x.samples();
    assert_above(later.worst(&model.transform(x).unwrap()), 12.0);
    let cleaned = model.remove(x, &[0]).unwrap();
    (0..2).for_each(|j| assert_above(decibels(&cleaned, j, &later.images[1], j), 12.0));
    assert_eq!(model.remove(x, &[0, 0]).unwrap(), cleaned);
    assert_eq!(model.remove(x, &[]).unwrap(), later.x);
    assert_eq!(model.remove(x, &[2]), Err(RoomError::NoSuchSource { index: 2, count: 2 }));

    let joined = model.transform(Recording::segments(x, &[1, 33_332])).unwrap();
    let rest = later.x.select_rows(&(1..33_333).collect::<Vec<_>>());
    assert_eq!(&joined.as_slice()[2..], model.transform(rest.samples()).unwrap().as_slice());
}

#[test]
fn threads_and_memory_order_change_no_bit() {
    let x = Scene::new(3, 3, 20_000, 50, 5).x;
    let on = |threads| RoomConfig::default().control(Control::default().threads(threads));
    let by_column = x.transpose();
    let by_column = treewise_rooms::Samples::column_major(by_column.as_slice(), 20_000, 3).unwrap();
    assert!(on(1).fit(x.samples()).unwrap() == on(3).fit(by_column).unwrap());
}

#[test]
fn the_iteration_limit_binds_every_stage_and_is_reported() {
    let x = Scene::new(2, 2, 20_000, 50, 6).x;
    let needed = RoomConfig::default().starts(1).fit(x.samples()).unwrap().report().iterations;
    for limit in [1, 30, 45, needed - 1] {
        let (model, _) = separate(RoomConfig::default().starts(1).max_iterations(limit), &x);
        let report = model.report();
        assert_eq!((report.stop, report.iterations), (Stop::IterationLimit, limit));
        assert!(report.warnings.contains(&RoomWarning::IterationLimit));
    }
    let tight = RoomConfig::default().starts(1).tolerance(1e-6).fit(x.samples()).unwrap();
    assert!(tight.report().iterations > needed);
}

#[test]
fn a_fit_can_be_cancelled() {
    let cancel = Cancel::default();
    let control =
        Control::default().cancel_with(cancel.clone()).on_progress(move |_| cancel.cancel());
    let result =
        RoomConfig::default().control(control).fit(Scene::new(2, 2, 9000, 0, 0).x.samples());
    assert_eq!(result.err(), Some(RoomError::Run(RunError::Cancelled)));
}

#[test]
fn steady_noises_get_a_warning() {
    let mut rng = random_stream(7, 0);
    for rows in [10_000, 60_000] {
        let (model, _) =
            separate(RoomConfig::default(), &Matrix::from_fn(rows, 2, |_, _| normal(&mut rng)));
        assert!(model.report().warnings.contains(&RoomWarning::SteadySources(vec![0, 1])));
    }
}

#[test]
fn a_spectrogram_holds_the_mean_square_at_its_time_and_frequency() {
    let tone = |i: usize| (std::f64::consts::TAU * [0.1, 0.4][i / 8000] * i as f64).sin();
    let x = Matrix::from_fn(16_000, 1, |i, _| 5.0 + 3.0 * tone(i));
    let decibels = spectrogram(x.samples(), 0, 8, 32).unwrap();
    for (time, band) in [(0, 6), (3, 6), (4, 25), (7, 25)] {
        let total: f64 =
            (band - 1..=band + 1).map(|j| 10_f64.powf(decibels[(time, j)] / 10.0)).sum();
        assert!((total / 4.5 - 1.0).abs() < 0.03, "{total}");
    }
    assert!(decibels[(1, 25)] < -60.0);
    let silence = spectrogram(Matrix::zeros(3, 1).samples(), 0, 50, 1).unwrap();
    assert!(silence.as_slice().iter().all(|cell| cell.is_finite()));
}
