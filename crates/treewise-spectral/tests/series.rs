//! Spectra against the closed forms of autoregressive processes, and separation of known sources.

use std::f64::consts::{E, TAU};

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::Stop;
use treewise_core::internal::random_stream;
use treewise_spectral::{
    EdgePrior, Matrix, Periodogram, SecondOrder, SecondOrderConfig, Separation, Series,
    SpectralConfig, SpectralError, Structure, TcaConfig, Warning,
};
use treewise_synthetic::ClusterProblem;

const WHITE: [f64; 2] = [0.0; 2];

/// The coefficients of a resonance at `cycles` a sample, with poles of this `radius`.
fn resonance(radius: f64, cycles: f64) -> [f64; 2] {
    [2.0 * radius * (TAU * cycles).cos(), -radius * radius]
}

/// Each column is an autoregression of unit noise, plus its parent's value `lag` samples before.
fn process(rows: usize, nodes: &[([f64; 2], Option<usize>)], lag: usize) -> Matrix {
    const WARM_UP: usize = 3000;
    let (mut rng, mut x) =
        (random_stream(rows as u64, 0), Matrix::zeros(rows + WARM_UP, nodes.len()));
    for (j, &([a, b], parent)) in nodes.iter().enumerate() {
        let mut recent = [0.0; 2];
        for t in lag..x.rows() {
            recent =
                [a * recent[0] + b * recent[1] + rng.sample::<f64, _>(StandardNormal), recent[0]];
            x[(t, j)] = recent[0] + parent.map_or(0.0, |parent| x[(t - lag, parent)]);
        }
    }
    x.select_rows(&(WARM_UP..x.rows()).collect::<Vec<_>>())
}

fn density([a, b]: [f64; 2], cycles: f64) -> f64 {
    let (one, two) = ((TAU * cycles).sin_cos(), (2.0 * TAU * cycles).sin_cos());
    1.0 / TAU / ((1.0 - a * one.1 - b * two.1).powi(2) + (a * one.0 + b * two.0).powi(2))
}

#[track_caller]
fn assert_near(found: f64, want: f64, bound: f64) {
    assert!((found - want).abs() <= bound, "{found} is not within {bound} of {want}");
}

#[test]
fn autoregressions_have_their_spectra_and_entropy_rates_however_sharp() {
    // The second length is a prime.
    for (model, rows) in [
        (WHITE, 50_000),
        ([0.9, 0.0], 50_021),
        (resonance(0.95, 0.2), 65_536),
        (resonance(0.995, 0.05), 100_000),
    ] {
        let spectrum =
            Periodogram::default().estimate(process(rows, &[(model, None)], 0).samples()).unwrap();
        let (power, frequencies) = (spectrum.power(0).unwrap(), spectrum.frequencies());
        let errors =
            power.iter().zip(&frequencies).map(|(f, &at)| (f / density(model, at)).ln().abs());
        assert!(errors.clone().sum::<f64>() / (power.len() as f64) < 0.12, "{model:?}");
        assert!(errors.fold(0.0, f64::max) < 0.7, "{model:?}");
        assert_near(spectrum.entropy_rate(&[0]).unwrap(), 0.5 * (TAU * E).ln(), 0.012);
    }
}

#[test]
fn the_entropy_rate_of_many_short_series_has_little_bias() {
    let x = process(2000, &[([0.5, 0.0], None); 12], 0);
    let spectrum = Periodogram::default().width(0.005).estimate(x.samples()).unwrap();
    assert_near(
        spectrum.entropy_rate(&(0..12).collect::<Vec<_>>()).unwrap(),
        6.0 * (TAU * E).ln(),
        0.2,
    );
}

#[test]
fn a_chain_of_delays_has_its_coherences_phases_and_informations() {
    // All three are white, with variances 1, 2 and 3.
    let x = process(60_000, &[(WHITE, None), (WHITE, Some(0)), (WHITE, Some(1))], 7);
    let spectrum = Periodogram::default().width(0.0015).estimate(x.samples()).unwrap();
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
    assert_near(mean(spectrum.coherence(0, 2).unwrap()), 1.0 / 3.0, 0.02);
    let partial = spectrum.partial_coherences().unwrap();
    assert_near(mean(partial.iter().map(|at| at[(0, 2)]).collect()), 0.0, 0.005);
    assert_near(mean(partial.iter().map(|at| at[(0, 1)]).collect()), 0.25, 0.02);
    for ([real, imaginary], at) in
        spectrum.cross_spectrum(0, 1).unwrap().into_iter().zip(spectrum.frequencies())
    {
        let (sin, cos) = (7.0 * TAU * at).sin_cos();
        assert!((TAU * real - cos).hypot(TAU * imaginary - sin) < 0.25);
    }
    let spectrum = Periodogram::default().estimate(x.samples()).unwrap();
    let information = spectrum.mutual_information_matrix();
    assert_near(information[(1, 2)], 0.5 * 3f64.ln(), 0.012);
    assert_near(spectrum.mutual_information(&[1], &[2]).unwrap(), information[(1, 2)], 1e-9);
    assert_near(spectrum.mutual_information(&[0], &[1, 2]).unwrap(), 0.5 * 2f64.ln(), 0.02);
    assert_eq!(spectrum.chow_liu(&EdgePrior::spanning()).unwrap().edges(), [(0, 1), (1, 2)]);
}

/// `x` in segments of uneven lengths, last first and each with an offset of its own.
fn shuffled_trials(x: &Matrix) -> (Matrix, Vec<usize>, Vec<usize>) {
    let lengths: Vec<usize> = (0..x.rows() / 500).flat_map(|_| [173, 327]).collect();
    let (mut rows, mut end) = (Vec::new(), x.rows());
    for (trial, &length) in lengths.iter().rev().enumerate() {
        rows.extend((end - length..end).map(|row| (row, trial)));
        end -= length;
    }
    let moved = Matrix::from_fn(x.rows(), x.columns(), |i, j| {
        x[(rows[i].0, j)] + 50.0 * ((rows[i].1 * (j + 1)) as f64).sin()
    });
    (moved, lengths.iter().rev().copied().collect(), lengths)
}

#[test]
fn nothing_reaches_across_a_cut() {
    let x = ClusterProblem::stationary(&[1, 1, 1], 5000, 0).data().clone();
    let (moved, reversed, lengths) = shuffled_trials(&x);
    let both =
        [Series::segments(x.samples(), &lengths), Series::segments(moved.samples(), &reversed)];
    let [a, b] =
        both.map(|series| Periodogram::default().estimate(series).unwrap().power(1).unwrap());
    a.iter().zip(b).for_each(|(a, b)| assert_near(*a, b, 1e-9));
    let [a, b] = both
        .map(|series| SecondOrderConfig::default().method(SecondOrder::Sobi).fit(series).unwrap());
    a.unmixing()
        .as_slice()
        .iter()
        .zip(b.unmixing().as_slice())
        .for_each(|(a, b)| assert_near(*a, *b, 1e-3));
}

fn mixing(size: usize) -> Matrix {
    Matrix::from_fn(size, size, |i, j| {
        ((i * i + 3 * i * j + 2 * j) as f64).sin() + f64::from(i == j)
    })
}

/// The source that each component is most like, and the least of those correlations.
fn matches(model: &Separation, sources: &Matrix) -> (Vec<usize>, f64) {
    let components = model.transform((sources * &mixing(sources.columns())).samples()).unwrap();
    let (products, scatter) = (&components.transpose() * sources, &sources.transpose() * sources);
    let best = |u: usize| {
        let each = (0..scatter.rows()).map(|j| {
            (j, products[(u, j)].abs() / (scatter[(j, j)] * sources.rows() as f64).sqrt())
        });
        each.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
    };
    let (found, correlations): (Vec<_>, Vec<_>) = (0..scatter.rows()).map(best).unzip();
    (found, correlations.into_iter().fold(1.0, f64::min))
}

#[test]
fn every_method_separates_independent_gaussian_series() {
    let models = [[0.8, 0.0], [-0.6, 0.0], resonance(0.9, 0.1), resonance(0.8, 0.3)];
    let sources = process(5000, &models.map(|model| (model, None)), 0);
    let x = &sources * &mixing(4);
    for method in [SecondOrder::Sobi, SecondOrder::Tdsep, SecondOrder::Pham] {
        let independent = SecondOrderConfig::default().method(method).fit(x.samples());
        for model in [independent, SpectralConfig::default().start(method).fit(x.samples())]
            .map(Result::unwrap)
        {
            assert!(matches(&model, &sources).1 > 0.995, "{method:?}");
            assert!(
                model.forest().edges().is_empty() && model.report().warnings.is_empty(),
                "{method:?}"
            );
        }
    }
}

#[test]
fn a_known_tree_of_series_comes_out_of_their_mixture() {
    let parents = [None, Some(0), Some(0), Some(1), Some(1), Some(2)];
    let nodes: Vec<_> = (0..)
        .zip(parents)
        .map(|(k, parent)| (resonance(0.6, 0.04 + 0.08 * f64::from(k)), parent))
        .collect();
    let sources = process(20_000, &nodes, 3);
    let config = SpectralConfig::from(TcaConfig::default().structure(Structure::Tree));
    let model = config.fit((&sources * &mixing(6)).samples()).unwrap();
    let (source, worst) = matches(&model, &sources);
    assert!(worst > 0.9, "{worst}");
    let is_true = |&(u, v): &(usize, usize)| {
        parents[source[u].max(source[v])] == Some(source[u].min(source[v]))
    };
    assert_eq!(model.forest().edges().iter().filter(|edge| is_true(edge)).count(), 5);
}

#[test]
fn series_of_one_spectrum_are_named() {
    let sources = process(4000, &[([0.7, 0.0], None), ([0.7, 0.0], None), ([-0.7, 0.0], None)], 0);
    let x = &sources * &mixing(3);
    for model in
        [SpectralConfig::default().fit(x.samples()), SecondOrderConfig::default().fit(x.samples())]
            .map(Result::unwrap)
    {
        let source = matches(&model, &sources).0;
        let components = (0..3).filter(|&u| source[u] < 2).collect();
        assert_eq!(model.report().warnings, [Warning::AlikeSpectra { components }]);
    }
}

#[test]
fn the_limit_binds_every_stage_and_the_count_covers_them() {
    let problem = ClusterProblem::stationary(&[2, 1, 1], 2000, 0);
    let x = problem.data().samples();
    let check = |fit: &dyn Fn(usize) -> Separation| {
        let whole = fit(1000);
        let needed = whole.report().iterations;
        assert_eq!(whole.report().stop, Stop::Converged);
        assert_eq!(fit(needed), whole);
        for limit in [1, needed / 2, needed - 1] {
            let report = fit(limit).report().clone();
            assert_eq!((report.stop, report.iterations), (Stop::IterationLimit, limit));
            assert!(report.warnings.contains(&Warning::IterationLimit) && !report.trace.is_empty());
        }
    };
    for method in [SecondOrder::Sobi, SecondOrder::Tdsep, SecondOrder::Pham] {
        check(&|limit| {
            SecondOrderConfig::default().method(method).max_iterations(limit).fit(x).unwrap()
        });
        check(&|limit| {
            SpectralConfig::from(TcaConfig::default().max_iterations(limit))
                .start(method)
                .fit(x)
                .unwrap()
        });
    }
}

#[test]
fn the_width_changes_only_the_dependence_that_sobi_reports() {
    let problem = ClusterProblem::stationary(&[3, 1], 2000, 0);
    let sobi = SecondOrderConfig::default().method(SecondOrder::Sobi);
    let [narrow, wide] =
        [0.01, 0.2].map(|width| sobi.clone().width(width).fit(problem.data().samples()).unwrap());
    assert_eq!(narrow.unmixing(), wide.unmixing());
    assert_ne!(narrow.dependence(), wide.dependence());
}

#[test]
fn rounding_at_a_stated_resolution_is_no_component() {
    const STEP: f64 = 0.031_415_926_535;
    let s = process(2000, &[([0.8, 0.0], None), ([-0.6, 0.0], None)], 0);
    let x = Matrix::from_fn(2000, 3, |t, j| {
        ([s[(t, 0)], s[(t, 1)], s[(t, 0)] - s[(t, 1)]][j] / STEP).round() * STEP
    });
    assert_eq!(SecondOrderConfig::default().fit(x.samples()).unwrap().rank(), 3);
    assert_eq!(
        SecondOrderConfig::default().resolution(vec![STEP; 3]).fit(x.samples()).unwrap().rank(),
        2
    );
    assert_eq!(
        SpectralConfig::default().resolution(vec![STEP; 3]).fit(x.samples()).unwrap().rank(),
        2
    );
}

#[test]
fn bad_series_are_refused() {
    let x = process(60, &[(WHITE, None); 10], 0);
    let short = SpectralError::TooShort { channels: 10, samples: 60, least: 80 };
    assert_eq!(SpectralConfig::default().fit(x.samples()).unwrap_err(), short);
    let estimate = |series| Periodogram::default().estimate(series);
    assert_eq!(estimate(x.samples().into()).unwrap_err(), short);
    assert_eq!(
        estimate(Series::segments(x.samples(), &[usize::MAX, 61])).unwrap_err(),
        SpectralError::Segments { rows: 60 }
    );

    let x = process(500, &[(WHITE, None); 2], 0);
    let narrow = Periodogram::default().width(1e-4).estimate(x.samples());
    assert!(matches!(narrow, Err(SpectralError::Narrow { .. })));
    let flat = Matrix::from_fn(500, 2, |t, j| [x[(t, 0)], 3.0][j]);
    assert_eq!(estimate(flat.samples().into()).unwrap_err(), SpectralError::Constant(1));
    let summed = Matrix::from_fn(500, 3, |t, j| [x[(t, 0)], x[(t, 1)], x[(t, 0)] + x[(t, 1)]][j]);
    let spectrum = estimate(summed.samples().into()).unwrap();
    assert_eq!(spectrum.entropy_rate(&[0, 1, 2]), Err(SpectralError::Singular));
    assert_eq!(spectrum.partial_coherences(), Err(SpectralError::Singular));
    assert_eq!(spectrum.power(3), Err(SpectralError::Channel { channel: 3, channels: 3 }));
}

#[test]
fn independent_series_with_sharp_peaks_side_by_side_seldom_get_an_edge() {
    // Resonances so near each other correlate much by chance.
    let nodes = [0.08, 0.085, 0.32, 0.325].map(|cycles| (resonance(0.99, cycles), None));
    let sources = process(24_001, &nodes, 0);
    let edges_in = |first: usize| {
        let coloured = |t: usize, j: usize| {
            sources[(first + t + 1, j)] + [-0.9, 0.9][j % 2] * sources[(first + t, j)]
        };
        let x = &Matrix::from_fn(2000, 4, coloured) * &mixing(4);
        SpectralConfig::default().fit(x.samples()).unwrap().forest().edges().len()
    };
    assert!((0..24_000).step_by(2000).map(edges_in).sum::<usize>() <= 1);
}
