//! Table densities against distributions whose truth is known.

use rand::RngExt;
use rand_distr::{Exp1, Poisson, StandardNormal, StudentT};
use treewise_core::Cancel;
use treewise_core::internal::{Rng, random_stream};
use treewise_joint::{Control, Family, Matrix, Rotate, TableConfig, TableDensity};
use treewise_synthetic::TreeProblem;

const GAP: f64 = f64::NAN;

fn table<const N: usize>(rows: usize, seed: u64, row: impl Fn(&mut Rng) -> [f64; N]) -> Matrix {
    let mut rng = random_stream(seed, 0);
    Matrix::from_vec((0..rows).flat_map(|_| row(&mut rng)).collect(), rows, N).unwrap()
}

fn rows_of<const N: usize>(rows: impl IntoIterator<Item = [f64; N]>) -> Matrix {
    let values = Vec::from_iter(rows.into_iter().flatten());
    Matrix::from_vec(values.clone(), values.len() / N, N).unwrap()
}

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn logs(density: &TableDensity, x: &Matrix) -> Vec<f64> {
    density.log_density(x.samples()).unwrap().values
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

fn quick() -> TableConfig {
    TableConfig::default().starts(2)
}

/// A category, a count that follows it, and an amount that is often zero.
fn claim(rng: &mut Rng) -> [f64; 3] {
    let level = f64::from(rng.random_range(0..3));
    let count: f64 = rng.sample(Poisson::new(2.0 + 2.0 * level).unwrap());
    let amount = (1.0 + count) * rng.sample::<f64, _>(Exp1);
    [level, count, if rng.random_bool(0.3) { 0.0 } else { amount }]
}

/// Three columns, each the one before it plus noise.
fn chain(rng: &mut Rng) -> [f64; 3] {
    let first = normal(rng);
    let second = first + 0.5 * normal(rng);
    [first, second, second + 0.5 * normal(rng)]
}

#[test]
fn the_density_of_categories_counts_and_a_pile_sums_to_one() {
    let density = quick().levels([3, 0, 0]).fit(table(1500, 0, claim).samples()).unwrap();
    let columns = density.columns();
    assert_eq!(
        (columns[0].family, columns[1].step, &columns[2].piles[..]),
        (Family::Categories, Some(1.0), &[0.0][..])
    );
    // The amounts are at sinh t, for even steps of t. Zero is a point of its own.
    let step = 0.02;
    let amounts = (-400..700)
        .map(|k| (f64::from(k) + 0.5) * step)
        .map(|t| (0.01 * t.sinh(), 0.01 * t.cosh() * step));
    let amounts = Vec::from_iter(amounts.chain([(0.0, 1.0)]));
    let cells = (0..3).flat_map(|level| (-3..30).map(move |count| [level, count].map(f64::from)));
    let x = rows_of(
        cells.flat_map(|[level, count]| amounts.iter().map(move |amount| [level, count, amount.0])),
    );
    let total: f64 = logs(&density, &x)
        .iter()
        .zip(amounts.iter().cycle())
        .map(|(log, amount)| log.exp() * amount.1)
        .sum();
    assert!((total - 1.0).abs() < 2e-3, "{total}");
}

#[test]
fn heaps_are_drawn_as_often_as_they_were_seen_and_keep_the_sum_at_one() {
    let age = |rng: &mut Rng| {
        let (age, unit) =
            (45.0 + 12.0 * normal(rng), if rng.random_bool(0.5) { 10.0 } else { 1.0 });
        [(age / unit).round() * unit]
    };
    let density = quick().fit(table(3000, 0, age).samples()).unwrap();
    let total: f64 = logs(&density, &rows_of((-100..250).map(|age| [f64::from(age)])))
        .into_iter()
        .map(f64::exp)
        .sum();
    let round = mean(
        density.sample(5000, 0).unwrap().as_slice().iter().map(|age| f64::from(age % 10.0 == 0.0)),
    );
    assert!((total - 1.0).abs() < 1e-3 && (round - 0.55).abs() < 0.04, "{total} {round}");
}

#[test]
fn repeated_values_and_rows_make_no_spike() {
    let x = table(200, 0, |rng| {
        [normal(rng), normal(rng), [0.001, 0.0025, 0.007][rng.random_range(0..3)]]
    });
    let repeated = x.select_rows(&Vec::from_iter((0..2000).map(|i| i % 200)));
    let truth = -(std::f64::consts::TAU * std::f64::consts::E).ln() - 3f64.ln();
    let found = mean(logs(&quick().fit(repeated.samples()).unwrap(), &x).into_iter());
    assert!((found - truth).abs() < 0.2, "{found} {truth}");

    // The difference of two close and rounded columns takes only a few values.
    let close = |rng: &mut Rng| {
        let size = 100.0 * normal(rng);
        [size.round(), (size + 2.0 * normal(rng)).round()]
    };
    let x = table(2000, 0, close);
    let truth = -(std::f64::consts::TAU * std::f64::consts::E * 200.0).ln();
    let found =
        mean(logs(&quick().rotate(Rotate::Always).fit(x.samples()).unwrap(), &x).into_iter());
    assert!((found - truth).abs() < 0.1, "{found} {truth}");
}

#[test]
fn drawn_rows_keep_the_bounds_the_piles_and_the_ties_between_columns() {
    let density = quick().levels([3, 0, 0]).fit(table(2000, 0, claim).samples()).unwrap();
    let drawn = density.sample(6000, 1).unwrap();
    assert!(drawn.as_slice().iter().all(|&value| value >= 0.0));
    assert!(drawn.samples().column(1).all(|count| count.fract() == 0.0));
    assert!(
        (mean(drawn.samples().column(2).map(|amount| f64::from(amount == 0.0))) - 0.3).abs() < 0.03
    );
    let given = density.sample_given(rows_of([[2.0, GAP, GAP]]).samples(), 3000, 0).unwrap().values;
    assert!(given.samples().column(0).all(|level| level == 2.0));
    assert!((mean(given.samples().column(1)) - 6.0).abs() < 0.3);
}

#[test]
fn gaps_get_the_conditionals_and_the_marginals_of_a_gaussian() {
    let x = table(3000, 0, chain);
    for rotate in [Rotate::Never, Rotate::Always] {
        let density = quick().rotate(rotate).fit(x.samples()).unwrap();
        let row = rows_of([[1.0, GAP, 2.0]]);
        let drawn = density.sample_given(row.samples(), 4000, 0).unwrap().values;
        let variance = mean(drawn.samples().column(1).map(|value| (value - 1.5).powi(2)));
        assert!((variance - 0.125).abs() < 0.02, "{rotate:?} {variance}");
        assert!(
            (density.impute(row.samples()).unwrap().values[(0, 1)] - 1.5).abs() < 0.1,
            "{rotate:?}"
        );

        let each = logs(&density, &rows_of([[1.0, GAP, GAP], [GAP, 1.0, GAP], [GAP, GAP, 1.0]]));
        for (log, variance) in each.into_iter().zip([1.0, 1.25, 1.5]) {
            let truth = -0.5 * (1.0 / variance + (std::f64::consts::TAU * variance).ln());
            assert!((log - truth).abs() < 0.25, "{rotate:?} {log} {truth}");
        }
    }
}

#[test]
fn gaps_that_follow_another_column_do_not_bias_the_fit_and_are_drawn_again() {
    let censored = |rng: &mut Rng| {
        let [first, second, third] = chain(rng);
        [if second > 0.0 && rng.random_bool(0.7) { GAP } else { first }, second, third]
    };
    let density = quick().fit(table(3000, 0, censored).samples()).unwrap();
    // The known values of the first column have a mean of -0.38.
    let whole = density.sample_given(rows_of([[GAP; 3]]).samples(), 4000, 0).unwrap().values;
    assert!(mean(whole.samples().column(0)).abs() < 0.08);
    let drawn = density.sample(4000, 0).unwrap();
    let share = |side: f64| {
        mean(
            (0..4000)
                .filter(|&i| drawn[(i, 1)] * side > 0.5)
                .map(|i| f64::from(drawn[(i, 0)].is_nan())),
        )
    };
    assert!((share(1.0) - 0.7).abs() < 0.08 && share(-1.0) < 0.05);
}

#[test]
fn an_outlier_is_blamed_on_the_column_that_was_changed() {
    let density = quick().fit(table(1500, 0, chain).samples()).unwrap();
    let mut x = table(300, 1, chain);
    // Each value is a usual one for its column.
    x.row_mut(17).copy_from_slice(&[1.0, -1.8, 1.2]);
    x[(40, 0)] = GAP;
    let worst = &density.outliers(x.samples(), 3).unwrap()[0];
    assert_eq!((worst.row, worst.column), (17, 1));
    assert!((worst.expected - 1.1).abs() < 0.2 && worst.explained > 5.0, "{worst:?}");
}

#[test]
fn a_tree_is_found_where_the_truth_is_one() {
    let density =
        TableConfig::default().fit(TreeProblem::generate(5, 1500, 0).data().samples()).unwrap();
    assert_eq!(density.tree().unwrap().separation().forest().edges().len(), 4);
}

#[test]
fn a_component_gets_two_parents_where_it_has_them() {
    let mixed = |rng: &mut Rng| {
        let [a, b] = [(); 2].map(|()| rng.random_range(-2.0..2.0_f64));
        let c = (a + b).abs() - (a - b).abs() + 0.2 * normal(rng);
        [a + b - c, a - 2.0 * b + c, b + c]
    };
    let (x, unseen) = (table(2000, 0, mixed), table(2000, 1, mixed));
    let density = TableConfig::default().fit(x.samples()).unwrap();
    // The mixing's determinant is 5 in size.
    let truth = -(16.0 * 5.0 * 0.2 * (std::f64::consts::TAU * std::f64::consts::E).sqrt()).ln();
    let found = mean(logs(&density, &unseen).into_iter());
    assert!(density.components().iter().any(|component| component.parents.len() == 2));
    assert!(found > truth - 0.3 && found < truth + 0.05, "{found} {truth}");
}

#[test]
fn a_shared_scale_comes_close_to_a_multivariate_student_t() {
    let student = |rng: &mut Rng| {
        let scale =
            (4.0 / (2.0 * (rng.sample::<f64, _>(Exp1) + rng.sample::<f64, _>(Exp1)))).sqrt();
        [(); 8].map(|()| scale * normal(rng))
    };
    let (x, unseen) = (table(2000, 0, student), table(3000, 1, student));
    let peak = 120f64.ln() - 4.0 * (4.0 * std::f64::consts::PI).ln();
    let truth =
        mean((0..3000).map(|i| {
            peak - 6.0 * (unseen.row(i).iter().map(|x| x * x).sum::<f64>() / 4.0).ln_1p()
        }));
    let found = mean(logs(&quick().fit(x.samples()).unwrap(), &unseen).into_iter());
    assert!(found > truth - 0.1 && found < truth + 0.01, "{found} {truth}");
}

#[test]
fn a_wide_gaussian_table_is_not_overfitted_by_its_rotation() {
    let mixing = table(24, 2, |rng| [(); 24].map(|()| normal(rng)));
    let [sources, unseen] =
        [0, 1].map(|seed| table(400, seed, |rng| [(); 24].map(|()| normal(rng))));
    let score = |mixing: &Matrix| {
        let density = TableConfig::default()
            .rotate(Rotate::Always)
            .fit((&sources * mixing).samples())
            .unwrap();
        mean(logs(&density, &(&unseen * mixing)).into_iter())
            + treewise_linalg::internal::inverse(mixing).unwrap().1
    };
    // A fitted Gaussian loses about half a nat for each of its 324 parameters, over the 400 rows.
    let truth = -12.0 * (std::f64::consts::TAU * std::f64::consts::E).ln();
    assert!(score(&mixing) > truth - 0.8);
}

#[test]
fn units_threads_and_layout_change_nothing() {
    let x = table(500, 0, |rng| {
        [
            rng.sample(StudentT::new(3.0).unwrap()),
            claim(rng)[2],
            if rng.random_bool(0.1) { GAP } else { normal(rng) },
        ]
    });
    let on = |threads| quick().control(Control::default().seed(3).threads(threads));
    let density = on(1).fit(x.samples()).unwrap();
    let by_column = x.transpose();
    let by_column = treewise_joint::Samples::column_major(by_column.as_slice(), 500, 3).unwrap();
    assert!(on(3).fit(by_column).unwrap() == density);
    let scaled = Matrix::from_fn(500, 3, |i, j| x[(i, j)] * [1e-15, 1.0, 1.0][j]);
    let gain =
        (on(2).fit(scaled.samples()).unwrap().log_likelihood() - density.log_likelihood()) / 500.0;
    assert!((gain - 1e15f64.ln()).abs() < 0.02, "{gain}");
}

#[test]
fn bad_input_and_cancelling_give_errors() {
    let x = table(100, 0, claim);
    let refusal =
        |config: TableConfig, x: &Matrix| config.fit(x.samples()).unwrap_err().to_string();
    assert!(refusal(quick().levels([2, 0, 0]), &x).contains("whole number under 2"));
    assert!(refusal(quick().levels([3]), &x).contains("every column"));
    assert!(refusal(quick(), &Matrix::zeros(0, 3)).contains("empty"));
    assert!(refusal(quick(), &Matrix::zeros(9, 3)).contains("no column varies"));
    assert!(refusal(quick(), &rows_of([[1.0], [f64::INFINITY]])).contains("row 1"));
    let cancel = Cancel::default();
    let control =
        Control::default().cancel_with(cancel.clone()).on_progress(move |_| cancel.cancel());
    assert!(refusal(quick().control(control), &x).contains("cancelled"));
    let density = quick().fit(x.samples()).unwrap();
    assert!(
        density.log_density(Matrix::zeros(2, 5).samples()).is_err()
            && density.sample(usize::MAX, 0).is_err()
    );
    let far = rows_of([[1e300, -1e300, 1e300], [GAP, 1e300, GAP], [-1e300, GAP, 1e-300]]);
    assert!(logs(&density, &far).iter().all(|log| log.is_finite()));
    assert!(
        density
            .impute(far.samples())
            .unwrap()
            .values
            .as_slice()
            .iter()
            .all(|value| value.is_finite())
    );
}
