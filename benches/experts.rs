//! The time of one step of EM, in each family, and of a default fit.

use std::time::{Duration, Instant};

use criterion::Criterion;
use treewise::Matrix;
use treewise::hme::internal::epochs;
use treewise::hme::{Family, HmeConfig, Inputs, Observations, Shape};
use treewise_synthetic::ArmProblem;

const STEPS: usize = 20;
const TRIALS: f64 = 20.0;

/// The time of `count` steps, without that of the starts.
fn steps(config: &HmeConfig, shape: &Shape, data: Observations<'_>, count: u64) -> Duration {
    let mut times = Vec::new();
    while (times.len() as u64) < count {
        let mut last: Option<Instant> = None;
        let visit = |_, _: &dyn Fn() -> _| {
            times.extend(last.replace(Instant::now()).map(|last| last.elapsed()))
        };
        epochs(config, shape, data, STEPS, visit).expect("the data is valid");
    }
    times.iter().sum::<Duration>().mul_f64(count as f64 / times.len() as f64)
}

/// The last column of kin8nm from the other eight, or without the public data an arm of that size.
fn rows() -> (&'static str, Matrix) {
    let Some(folder) = std::env::var_os("TREEWISE_DATA") else {
        let arm = ArmProblem::generate(6553, 0);
        let (x, y) = (arm.inputs(), arm.accelerations());
        return ("arm", Matrix::from_fn(6553, 9, |i, j| if j < 8 { x[(i, j)] } else { y[(i, 1)] }));
    };
    let path = std::path::Path::new(&folder).join("tables/kin8nm-train.csv");
    let text = std::fs::read_to_string(path).expect("TREEWISE_DATA holds kin8nm");
    let cells = text.lines().skip(1).flat_map(|line| line.split(','));
    let values = cells.map(|cell| cell.parse().expect("kin8nm holds numbers")).collect();
    ("kin8nm", Matrix::from_vec(values, 6553, 9).expect("kin8nm has 6553 rows of 9"))
}

/// A value of the `family`'s target that rises with a standard score.
fn in_support(family: Family, score: f64) -> f64 {
    let share = 1.0 / (1.0 + (-score).exp());
    match family {
        Family::Gamma | Family::Lognormal | Family::Weibull => (0.5 * score).exp(),
        Family::Poisson | Family::NegativeBinomial => (2.0 + score).exp().floor(),
        Family::Beta => share,
        Family::Binomial => (TRIALS * share).round(),
        Family::Ordinal | Family::Multinomial => (5.0 * share).floor(),
        _ => score,
    }
}

/// A step of four experts of each family, on the same inputs and a monotone function of `y`.
fn families(criterion: &mut Criterion, name: &str, x: &Matrix, y: &[f64]) {
    let mean = y.iter().sum::<f64>() / y.len() as f64;
    let deviation = (y.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / y.len() as f64).sqrt();
    let (trials, shape) = (vec![TRIALS; y.len()], Shape::experts(4));
    let flags = Vec::from_iter((0..y.len()).map(|i| f64::from(i % 4 == 0)));
    for &family in Family::ALL {
        let y = Matrix::from_fn(y.len(), 1, |i, _| in_support(family, (y[i] - mean) / deviation));
        let inputs = Inputs::from(x.samples());
        let inputs = if family == Family::Binomial { inputs.trials(&trials) } else { inputs };
        let (data, gated) =
            (Observations::new(inputs, y.samples()), HmeConfig::default().family(family));
        let mut cases = vec![
            ("gated", gated.clone(), data),
            ("constant weights", gated.clone().gate_inputs([]), data),
        ];
        cases.extend(family.is_continuous().then(|| ("censored", gated, data.censored(&flags))));
        for (kind, config, data) in cases {
            criterion.bench_function(&format!("family/{name}/{kind}/{}", family.name()), |b| {
                b.iter_custom(|count| steps(&config, &shape, data, count))
            });
        }
    }
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let (name, table) = rows();
    let [x, y] = [0..8, 8..9].map(|columns| {
        Matrix::from_fn(table.rows(), columns.len(), |i, j| table[(i, columns.start + j)])
    });
    let data = Observations::new(x.samples(), y.samples());
    for (kind, shape) in [("binary", Shape::balanced(4, 2)), ("flat", Shape::experts(16))] {
        criterion.bench_function(&format!("em step/{name}/16 experts/{kind}"), |b| {
            b.iter_custom(|count| steps(&HmeConfig::default(), &shape, data, count))
        });
    }
    families(&mut criterion, name, &x, y.as_slice());
    criterion.bench_function(&format!("default fit/{name}"), |b| {
        b.iter(|| HmeConfig::default().fit(data))
    });
    criterion.final_summary();
}
