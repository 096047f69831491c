//! The time and the errors of the default fit, on problems far larger than the paper's.

use std::time::Instant;

use treewise::Matrix;
use treewise::tca::{Kgv, Separation, Structure, TcaConfig};
use treewise_synthetic::{ClusterProblem, Errors, TreeProblem};

use crate::Outcome;

fn row(
    label: &str,
    x: &Matrix,
    config: TcaConfig,
    errors: impl Fn(&Separation) -> Errors,
) -> Outcome {
    let start = Instant::now();
    let model = config.fit(x.samples())?;
    let (seconds, Errors { unmixing, structure, .. }) =
        (start.elapsed().as_secs_f64(), errors(&model));
    println!("| {label} | {} | {seconds:.1} | {unmixing:.1} | {structure:.1} |", x.rows());
    Ok(())
}

pub(crate) fn print() -> Outcome {
    println!("| Sources | Samples | Seconds | e_W | e_T or e_C |\n|{}", " --- |".repeat(5));
    for (sources, samples) in [(8, 1000), (16, 1000), (32, 2000), (64, 100_000)] {
        let problem = TreeProblem::generate(sources, samples, 0);
        let errors = |model: &Separation| problem.errors(model.unmixing(), model.forest());
        row(
            &format!("A tree of {sources}"),
            problem.data(),
            TcaConfig::default().structure(Structure::Tree),
            errors,
        )?;
    }
    let (usual, kgv) = (TcaConfig::default(), TcaConfig::default().contrast(Kgv::default()));
    for (pairs, samples, config, contrast) in
        [(8, 20_000, &kgv, ", by KGV"), (32, 100_000, &usual, ""), (128, 50_000, &usual, "")]
    {
        let problem = ClusterProblem::generate(&vec![2; pairs], samples, 0);
        let errors = |model: &Separation| problem.errors(model.unmixing(), model.forest());
        row(&format!("{pairs} pairs{contrast}"), problem.data(), config.clone(), errors)?;
    }
    Ok(())
}
