//! Estimates and standard errors, against the direct maximisation of likelihoods that are written
//! here with statrs's distributions.

use rand::RngExt;
use statrs::distribution::{
    Beta, Binomial, Continuous, ContinuousCDF, Discrete, Gamma, LogNormal, NegativeBinomial,
    Normal, Poisson, StudentsT, Weibull,
};
use treewise_core::internal::random_stream;
use treewise_hme::{Family, HmeError, Inputs, Matrix, Observations, Shape, Warning};

use crate::support::{
    Rows, assert_is_maximum, assert_near, chance, exact, linear, logistic, normal, normal_density,
    one_tree,
};

/// The density of `y` under one expert's `estimates` for the inputs `x`, or its survival.
fn density(family: Family, estimates: &[f64], x: &[f64], y: f64, is_censored: bool) -> f64 {
    let (predictor, noise) = (linear(estimates, x), &estimates[1 + x.len()..]);
    let (mean, share) = (predictor.exp(), logistic(predictor));
    macro_rules! continuous {
        ($distribution:expr) => {{
            let distribution = $distribution.unwrap();
            if is_censored { distribution.sf(y) } else { distribution.pdf(y) }
        }};
    }
    match family {
        Family::Gaussian => continuous!(Normal::new(predictor, noise[0])),
        Family::Student => continuous!(StudentsT::new(predictor, noise[0], noise[1])),
        Family::Gamma => continuous!(Gamma::new(noise[0], noise[0] / mean)),
        Family::Lognormal => continuous!(LogNormal::new(predictor, noise[0])),
        Family::Weibull => continuous!(Weibull::new(noise[0].recip(), mean)),
        Family::Beta => continuous!(Beta::new(share * noise[0], (1.0 - share) * noise[0])),
        Family::Poisson => Poisson::new(mean).unwrap().pmf(y as u64),
        Family::NegativeBinomial => {
            NegativeBinomial::new(noise[0], noise[0] / (noise[0] + mean)).unwrap().pmf(y as u64)
        }
        Family::Ordinal => {
            let (cuts, slopes) = estimates.split_at(3);
            let predictor = slopes[0] * x[0] + slopes[1] * x[1];
            let up_to = |class: usize| cuts.get(class).map_or(1.0, |cut| logistic(cut - predictor));
            up_to(y as usize) - (y as usize).checked_sub(1).map_or(0.0, up_to)
        }
        _ => {
            if y == 1.0 {
                share
            } else {
                1.0 - share
            }
        }
    }
}

/// Rows of two experts, with inputs and positive targets in units of their own.
fn sample(family: Family, count: usize) -> Rows {
    let mut rows = Rows::of_two_experts(family, count, 3);
    rows.x.as_mut_slice().iter_mut().for_each(|x| *x = 2.0 + 3.0 * *x);
    if family.is_continuous() && family != Family::Beta {
        rows.y.as_mut_slice().iter_mut().for_each(|y| *y *= 7.0);
    }
    rows
}

fn total(rows: &Rows, density: impl Fn(usize, &[f64], f64) -> f64) -> f64 {
    (0..rows.y.rows()).map(|i| density(i, rows.x.row(i), rows.y[(i, 0)]).ln()).sum()
}

/// The density under a gate over two experts, each of `width` estimates.
fn mixed(all: &[f64], width: usize, x: &[f64], density: impl Fn(&[f64]) -> f64) -> f64 {
    let second = logistic(linear(all, x));
    (1.0 - second) * density(&all[3..][..width]) + second * density(&all[3 + width..][..width])
}

const NEW: [Family; 6] = [
    Family::Student,
    Family::Lognormal,
    Family::Weibull,
    Family::NegativeBinomial,
    Family::Beta,
    Family::Ordinal,
];

#[test]
fn one_expert_of_each_family_with_weights_and_an_offset() {
    for family in NEW {
        let rows = sample(family, 400);
        let weights: Vec<f64> = (0..400).map(|i| f64::from(1 + i % 3)).collect();
        let offsets: Vec<f64> = (0..400).map(|i| 0.1 * f64::from(i % 4)).collect();
        let data =
            Observations::new(Inputs::with_offsets(rows.x.samples(), &offsets), rows.y.samples());
        let model = exact(family, 1).fit(data.weights(&weights)).unwrap();
        assert_is_maximum(&model, |estimates| {
            total(&rows, |i, x, y| {
                let mut shifted = estimates.to_vec();
                match family {
                    Family::Ordinal => shifted[..3].iter_mut().for_each(|cut| *cut -= offsets[i]),
                    _ => shifted[0] += offsets[i],
                }
                density(family, &shifted, x, y, false).powf(weights[i])
            })
        });
    }
}

#[test]
fn two_experts_that_share_a_slope_and_any_variance() {
    for family in NEW.into_iter().chain([Family::Gaussian, Family::Gamma, Family::Poisson]) {
        let rows = sample(family, 700);
        let config = exact(family, 2).shared_inputs([0]).shared_variance(family.has_noise());
        let model = config.fit(rows.all()).unwrap();
        let width = (model.coefficients().len() - 3) / 2;
        let shared = if family.has_noise() { width - 2 } else { 1 };
        assert_eq!(model.summary().score.parameters, 3 + 2 * width - shared, "{family}");
        assert_is_maximum(&model, |all| {
            total(&rows, |_, x, y| {
                mixed(all, width, x, |expert| density(family, expert, x, y, false))
            })
        });
    }
}

#[test]
fn censored_rows_of_every_continuous_family() {
    for family in Family::ALL.iter().copied().filter(|family| family.is_continuous()) {
        let (mut rows, mut flags) = (sample(family, 600), vec![0.0; 600]);
        let limits = Rows::of_two_experts(family, 600, 4).y;
        for (i, flag) in flags.iter_mut().enumerate().filter(|(i, _)| i % 3 > 0) {
            let limit = limits[(i, 0)] * if family == Family::Beta { 1.0 } else { 7.0 };
            (*flag, rows.y[(i, 0)]) =
                (f64::from(limit < rows.y[(i, 0)]), rows.y[(i, 0)].min(limit));
        }
        let model =
            exact(family, 2).shared_variance(true).fit(rows.all().censored(&flags)).unwrap();
        let width = (model.coefficients().len() - 3) / 2;
        let of_all = |all: &[f64]| {
            total(&rows, |i, x, y| {
                mixed(all, width, x, |expert| density(family, expert, x, y, flags[i] == 1.0))
            })
        };
        assert_is_maximum(&model, of_all);
        let logs = model.log_density(rows.all().censored(&flags)).unwrap();
        assert_near(logs.iter().sum(), model.summary().score.log_likelihood, 1e-8);
    }
}

#[test]
fn excess_zeros_of_counts_and_of_amounts() {
    for family in [Family::Poisson, Family::NegativeBinomial, Family::Gamma, Family::Lognormal] {
        let (mut rows, rng) = (sample(family, 2500), &mut random_stream(0, 1));
        if family == Family::NegativeBinomial {
            // Counts near zero cannot tell a size from excess zeros, and the size then has no peak.
            rows = Rows::new(2500, 3, |x, rng| {
                let log = if chance(3.0 * x[0], rng) { 3.0 + 0.5 * x[1] } else { 1.5 - 0.5 * x[1] };
                let rate = rng.sample(rand_distr::Gamma::new(3.0, log.exp() / 3.0).unwrap());
                rng.sample(rand_distr::Poisson::new(rate).unwrap())
            });
        }
        (0..2500)
            .for_each(|i| rows.y[(i, 0)] *= f64::from(chance(1.5 - 0.2 * rows.x[(i, 1)], rng)));
        let model = exact(family, 2).zero_inflated(true).fit(rows.all()).unwrap();
        let width = (model.coefficients().len() - 3) / 2;
        let inflated = |expert: &[f64], x: &[f64], y: f64| {
            let zero = logistic(linear(&expert[width - 3..], x));
            let usual = if y == 0.0 && family.is_continuous() {
                0.0
            } else {
                density(family, expert, x, y, false)
            };
            zero * f64::from(y == 0.0) + (1.0 - zero) * usual
        };
        assert_is_maximum(&model, |all| {
            total(&rows, |_, x, y| mixed(all, width, x, |expert| inflated(expert, x, y)))
        });
    }
}

#[test]
fn successes_in_trials() {
    let (mut rows, rng) = (sample(Family::Beta, 400), &mut random_stream(0, 1));
    let trials: Vec<f64> = (0..400).map(|i| f64::from(i % 25)).collect();
    for (y, &count) in rows.y.as_mut_slice().iter_mut().zip(&trials) {
        *y = rng.sample(rand_distr::Binomial::new(count as u64, *y).unwrap()) as f64;
    }
    let data = Observations::new(Inputs::from(rows.x.samples()).trials(&trials), rows.y.samples());
    let binomial = |i: usize, expert: &[f64], x: &[f64], y: f64| {
        Binomial::new(logistic(linear(expert, x)), trials[i] as u64).unwrap().pmf(y as u64)
    };
    assert_is_maximum(&exact(Family::Binomial, 2).fit(data).unwrap(), |all| {
        total(&rows, |i, x, y| mixed(all, 3, x, |expert| binomial(i, expert, x, y)))
    });
}

#[test]
fn targets_of_several_families_with_gaps() {
    let families = [Family::Gaussian, Family::Binomial, Family::Gamma, Family::Poisson];
    let (x, rng) = (Rows::new(600, 0, |_, _| 0.0).x, &mut random_stream(0, 1));
    let mut y = Matrix::zeros(600, 4);
    for i in 0..600 {
        let level = f64::from(chance(x[(i, 0)], rng)) * 1.5 + 0.2 * x[(i, 1)];
        let count = rng.sample(rand_distr::Poisson::new(level.exp()).unwrap());
        let amount = rng.sample(rand_distr::Gamma::new(4.0, level.exp()).unwrap());
        y.row_mut(i).copy_from_slice(&[
            50.0 * level + 20.0 * normal(rng),
            f64::from(chance(level - 1.0, rng)),
            amount,
            count,
        ]);
        y.row_mut(i).iter_mut().skip(i % 9).take(1).for_each(|y| *y = f64::NAN);
    }
    let config = exact(Family::Gaussian, 2).families(families).missing_values(true);
    for config in [config.clone(), config.shared_inputs([1]).shared_variance(true)] {
        let model = config.fit(Observations::new(x.samples(), y.samples())).unwrap();
        let of_row = |i: usize, expert: &[f64]| {
            let known = (0..4).filter(|&j| !y[(i, j)].is_nan());
            known
                .map(|j| {
                    density(families[j], &expert[[0, 4, 7, 11][j]..], x.row(i), y[(i, j)], false)
                })
                .product()
        };
        assert_is_maximum(&model, |all| {
            (0..600).map(|i| mixed(all, 14, x.row(i), |expert| of_row(i, expert)).ln()).sum()
        });
    }
}

/// Two covariates, and so many items of three answers, of which a tenth are missing.
fn answers(items: usize) -> (Matrix, Matrix) {
    let (x, rng) = (Rows::new(900, 0, |_, _| 0.0).x, &mut random_stream(0, 1));
    let classes: Vec<bool> = (0..900).map(|i| chance(0.5 + x[(i, 0)], rng)).collect();
    let y = Matrix::from_fn(900, items, |i, j| {
        let odds = if classes[i] { 1.0 } else { -0.8 };
        if (i + j) % 10 == 0 {
            f64::NAN
        } else {
            f64::from(chance(odds, rng)) + f64::from(chance(odds, rng))
        }
    });
    (x, y)
}

#[test]
fn latent_classes_with_covariates_and_missing_items() {
    let (x, y) = answers(4);
    let config = exact(Family::Multinomial, 2).expert_inputs([]).missing_values(true);
    let model = config.fit(Observations::new(x.samples(), y.samples())).unwrap();
    let of_row = |i: usize, expert: &[f64]| {
        let of_item = |(chances, &y): (&[f64], &f64)| match y {
            _ if y.is_nan() => 1.0,
            0.0 => 1.0 - chances[0] - chances[1],
            _ => chances[y as usize - 1],
        };
        expert.chunks(2).zip(y.row(i)).map(of_item).product()
    };
    assert_is_maximum(&model, |all| {
        (0..900).map(|i| mixed(all, 8, x.row(i), |expert| of_row(i, expert)).ln()).sum()
    });
    assert_eq!(model.report().warnings, []);
}

#[test]
fn more_parameters_than_cells_get_a_warning() {
    let (_, y) = answers(2);
    let config = one_tree(Family::Multinomial, Shape::experts(2)).missing_values(true);
    let model = config.fit(Observations::unconditional(y.samples())).unwrap();
    assert!(model.report().warnings.contains(&Warning::NotIdentified { cells: Some(8) }));
}

#[test]
fn a_shared_covariance_of_two_targets_is_the_pooled_one() {
    let noise = Rows::new(800, 0, |_, _| 0.0).x;
    let y = Matrix::from_fn(800, 2, |i, j| {
        40.0 * f64::from(i % 4 == 0) + noise[(i, j)] * f64::from(1 + i as u32 % 2)
    });
    let model = exact(Family::Gaussian, 2)
        .shared_variance(true)
        .fit(Observations::unconditional(y.samples()))
        .unwrap();
    let density = |y: &[f64], expert: &[f64]| {
        let &[first, second, a, b, correlation] = expert else { unreachable!() };
        let given = second + correlation * b / a * (y[0] - first);
        normal_density(y[0], first, a)
            * normal_density(y[1], given, b * (1.0 - correlation * correlation).sqrt())
    };
    assert_is_maximum(&model, |all| {
        let second = logistic(all[0]);
        (0..800)
            .map(|i| {
                ((1.0 - second) * density(y.row(i), &all[1..6])
                    + second * density(y.row(i), &all[6..]))
                .ln()
            })
            .sum()
    });
}

#[test]
fn values_that_a_model_cannot_take_name_their_row() {
    let (y, none) = (Matrix::from_fn(9, 1, |i, _| (i % 3) as f64), Matrix::zeros(9, 0));
    let fault = |family, data| exact(family, 1).fit(data).unwrap_err();
    let (data, ones) = (Observations::unconditional(y.samples()), [1.0; 9]);
    assert_eq!(
        fault(Family::Weibull, data),
        HmeError::Target { row: 0, value: 0.0, family: Family::Weibull }
    );
    assert!(matches!(fault(Family::Beta, data), HmeError::Target { row: 0, .. }));
    let counted = Observations::new(Inputs::from(none.samples()).trials(&ones), y.samples());
    assert_eq!(
        fault(Family::Binomial, counted),
        HmeError::Trials { row: 2, successes: 2.0, trials: 1.0 }
    );
    assert_eq!(
        fault(Family::Gaussian, data.censored(y.as_slice())),
        HmeError::Censoring { row: 2, value: 2.0 }
    );
    assert!(matches!(fault(Family::Poisson, data.censored(&ones)), HmeError::Option(_)));
}
