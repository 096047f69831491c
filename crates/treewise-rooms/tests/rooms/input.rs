//! Bad and awkward recordings.

use treewise_core::DataError;
use treewise_rooms::{Matrix, Recording, RoomConfig, RoomError, RoomWarning};

use crate::scene::{Scene, assert_above, decibels};

#[test]
fn each_bad_input_gets_its_own_error() {
    let x = Scene::new(2, 2, 8000, 20, 0).x;
    let config = RoomConfig::default;
    let error = |config: RoomConfig, rows, columns, value: &dyn Fn(usize, usize) -> f64| {
        config.fit(Matrix::from_fn(rows, columns, value).samples()).unwrap_err()
    };
    let same = |i, j: usize| x[(i, j % 2)];
    assert_eq!(error(config(), 8000, 1, &same), RoomError::OneChannel);
    assert_eq!(error(config(), 8000, 2, &|i, j| j as f64 * x[(i, j)]), RoomError::OneChannel);
    assert_eq!(error(config(), 8000, 2, &|_, _| 0.0), RoomError::Silent);
    assert_eq!(error(config(), 100, 2, &|_, _| 0.3), RoomError::Silent);
    assert_eq!(
        error(config(), 8000, 3, &|i, j| 4.0 + (1.0 - j as f64 * 0.7) * same(i, j)),
        RoomError::IdenticalChannels { first: 0, second: 2 }
    );
    assert_eq!(
        error(config(), 8000, 3, &|i, j| x[(i, 0)] + j as f64 * x[(i, 1)]),
        RoomError::DependentChannels { rank: 2, sources: 3 }
    );
    assert_eq!(
        error(config(), 200, 2, &same),
        RoomError::TooShort { rows: 200, window: 256, least: 1024 }
    );
    assert_eq!(
        error(config().window(8192), 8000, 2, &same),
        RoomError::TooShort { rows: 8000, window: 8192, least: 32_768 }
    );
    for sources in [0, 3] {
        let want = RoomError::Sources { sources, channels: 2 };
        assert_eq!(error(config().sources(sources), 8000, 2, &same), want);
    }
    assert_eq!(
        error(config(), 10, 64, &same),
        RoomError::TooManyChannels { channels: 64, most: 32 }
    );
    assert_eq!(error(config(), 8000, 2, &|i, j| 1e200 * same(i, j)), RoomError::Scale(0));
    assert!(matches!(
        error(config(), 8000, 2, &|i, j| same(i, j) / (i as f64 - 9.0)),
        RoomError::Data(DataError::NonFinite { row: 9, .. })
    ));
    let options = [
        config().window(0),
        config().window(1023),
        config().starts(0),
        config().max_iterations(0),
        config().tolerance(f64::NAN),
    ];
    for config in options {
        assert!(matches!(error(config, 8000, 2, &same), RoomError::Option(_)));
    }
    let cut = config().fit(Recording::segments(x.samples(), &[usize::MAX, 8001]));
    assert_eq!(cut.err(), Some(RoomError::Segments { rows: 8000 }));
}

#[test]
fn rescaled_and_shifted_channels_give_the_same_answer() {
    let x = Scene::new(2, 2, 30_000, 100, 1).x;
    let moved = Matrix::from_fn(30_000, 2, |i, j| [1e-15, -1e3][j] * x[(i, j)] + [0.0, 1e8][j]);
    let [want, found] = [x, moved]
        .map(|x| RoomConfig::default().fit(x.samples()).unwrap().transform(x.samples()).unwrap());
    let found = Matrix::from_fn(30_000, 2, |i, j| 1e15 * found[(i, j)]);
    (0..2).for_each(|k| assert_above(decibels(&found, k, &want, k), 80.0));
}

#[test]
fn padding_and_a_dead_channel_are_left_out_and_left_alone() {
    let scene = Scene::new(2, 2, 40_000, 100, 2);
    let x = Matrix::from_fn(45_000, 3, |i, j| match j {
        0 => 2.0,
        _ if i < 40_000 => scene.x[(i, j - 1)],
        _ => 0.0,
    });
    let model = RoomConfig::default().fit(x.samples()).unwrap();
    let want = [RoomWarning::SilentRows(5000), RoomWarning::ConstantChannel(0)];
    assert_eq!(model.report().warnings, want);
    assert_above(scene.worst(&model.transform(x.samples()).unwrap()), 12.0);
    let cleaned = model.remove(x.samples(), &[1]).unwrap();
    assert!(cleaned.samples().column(0).all(|value| value == 2.0));
    assert_eq!(cleaned.as_slice()[120_000..], x.as_slice()[120_000..]);
    assert!(matches!(
        model.transform(scene.x.samples()),
        Err(RoomError::Data(DataError::Width { .. }))
    ));
}

#[test]
fn spikes_are_named_and_spoil_nothing() {
    let scene = Scene::new(2, 2, 40_000, 100, 2);
    let x =
        Matrix::from_fn(40_000, 2, |i, j| scene.x[(i, j)] - 1e6 * f64::from(i == 900 + 5000 * j));
    let model = RoomConfig::default().fit(x.samples()).unwrap();
    assert_eq!(model.report().warnings, [RoomWarning::Spikes { first: 900, count: 2 }]);
    assert_above(scene.worst(&model.transform(scene.x.samples()).unwrap()), 12.0);
}

#[test]
fn empty_bands_do_no_harm() {
    // Each pass averages four rows. Eight leave nothing above a fifth of the sample rate.
    let low_pass = |x: &Matrix| {
        (0..8).fold(x.clone(), |x, _| {
            Matrix::from_fn(x.rows(), 2, |i, j| (i.saturating_sub(3)..=i).map(|i| x[(i, j)]).sum())
        })
    };
    let scene = Scene::new(2, 2, 60_000, 100, 3);
    let scene =
        Scene { x: low_pass(&scene.x), images: scene.images.iter().map(low_pass).collect() };
    let model = RoomConfig::default().fit(scene.x.samples()).unwrap();
    assert_above(scene.worst(&model.transform(scene.x.samples()).unwrap()), 12.0);
}

#[test]
fn tones_clicks_and_a_lone_source_give_finite_sources_that_sum_to_the_channel() {
    let lone = Scene::new(1, 3, 6000, 0, 4).x;
    let tones =
        Matrix::from_fn(6000, 2, |i, j| (i as f64 * std::f64::consts::FRAC_PI_4 + j as f64).sin());
    let clicks = Matrix::from_fn(6000, 2, |i, j| f64::from(i % 200 == 50 * j));
    let shortest = Matrix::from_fn(1024, 2, |i, j| lone[(i, j)]);
    for x in [lone, tones, clicks, shortest] {
        let model = RoomConfig::default().fit(x.samples()).unwrap();
        let found = model.transform(x.samples()).unwrap();
        let sum =
            Matrix::from_fn(x.rows(), 1, |i, _| found.row(i).iter().sum::<f64>() + model.mean()[0]);
        assert_above(decibels(&sum, 0, &x, 0), 80.0);
        assert!(model.report().trace.iter().all(|objective| objective.is_finite()));
    }
}
