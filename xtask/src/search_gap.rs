//! Tells failures of the search from those of the contrast.

use rayon::prelude::*;
use treewise::tca::{Search, Start, Structure, TcaConfig};
use treewise_synthetic::TreeProblem;

use crate::Outcome;
use crate::tables::{SAMPLES, contrasts};

/// In nats.
const SLACK: f64 = 0.005;

fn reaches_the_truth(config: &TcaConfig, problem: &TreeProblem) -> Outcome<bool> {
    let end = |config: &TcaConfig| {
        config.fit(problem.data().samples()).map(|model| model.report().trace.last().copied())
    };
    let from_truth =
        config.clone().start(Start::Unmixing(problem.unmixing().clone())).search(Search::Descent);
    Ok(end(config)? <= end(&from_truth)?.map(|value| value + SLACK))
}

pub(crate) fn print(problems: u64) -> Outcome {
    println!(
        "Problems of {problems} that end within {SLACK} of a descent from the truth, or lower\n"
    );
    println!("| Sources | Cumulant | KGV | KDE |\n| --- | --- | --- | --- |");
    for sources in [4, 6, 8] {
        print!("| {sources} |");
        for contrast in contrasts() {
            let config =
                TcaConfig::default().structure(Structure::Tree).contrast(contrast).refine(false);
            let reached = |seed| {
                reaches_the_truth(&config, &TreeProblem::generate(sources, SAMPLES, seed))
                    .map(u64::from)
            };
            print!(" {} |", (0..problems).into_par_iter().map(reached).sum::<Outcome<u64>>()?);
        }
        println!();
    }
    Ok(())
}
