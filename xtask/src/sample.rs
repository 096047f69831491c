//! The sample in `examples/mixed.csv`.

use std::io::{BufWriter, Write, stdout};

use treewise_synthetic::ClusterProblem;

use crate::Outcome;

/// Prints six channels that mix clusters of three, two and one sources.
pub(crate) fn print() -> Outcome {
    let (problem, mut out) =
        (ClusterProblem::generate(&[3, 2, 1], 1000, 0), BufWriter::new(stdout()));
    writeln!(out, "a,b,c,d,e,f")?;
    for i in 0..problem.data().rows() {
        let cells: Vec<String> =
            problem.data().row(i).iter().map(|value| format!("{value:.3}")).collect();
        writeln!(out, "{}", cells.join(","))?;
    }
    Ok(out.flush()?)
}
