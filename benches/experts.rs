//! The time of one step of EM, and of a default fit.

use std::time::{Duration, Instant};

use criterion::Criterion;
use treewise::Matrix;
use treewise::hme::internal::epochs;
use treewise::hme::{HmeConfig, Observations, Shape};
use treewise_synthetic::ArmProblem;

const STEPS: usize = 20;

/// The time of `count` steps, without that of the starts.
fn steps(shape: &Shape, data: Observations<'_>, count: u64) -> Duration {
    let mut times = Vec::new();
    while (times.len() as u64) < count {
        let mut last: Option<Instant> = None;
        let visit = |_, _: &dyn Fn() -> _| {
            times.extend(last.replace(Instant::now()).map(|last| last.elapsed()))
        };
        epochs(&HmeConfig::default(), shape, data, STEPS, visit).expect("the data is valid");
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

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let (name, table) = rows();
    let [x, y] = [0..8, 8..9].map(|columns| {
        Matrix::from_fn(table.rows(), columns.len(), |i, j| table[(i, columns.start + j)])
    });
    let data = Observations::new(x.samples(), y.samples());
    for (kind, shape) in [("binary", Shape::balanced(4, 2)), ("flat", Shape::experts(16))] {
        criterion.bench_function(&format!("em step/{name}/16 experts/{kind}"), |b| {
            b.iter_custom(|count| steps(&shape, data, count))
        });
    }
    criterion.bench_function(&format!("default fit/{name}"), |b| {
        b.iter(|| HmeConfig::default().fit(data))
    });
    criterion.final_summary();
}
