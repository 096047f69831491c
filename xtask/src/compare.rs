//! Installs the other tools, and runs `benches/compare`.

use std::process::Command;
use std::time::Instant;

use treewise_boost::{TreeSettings, boost_one_forest};
use treewise_core::Control;
use treewise_core::internal::Run;
use treewise_io::ReadOptions;

use crate::Outcome;
use crate::python::{Environment, root, run};

fn install_flexmix() -> Outcome {
    let found = Command::new("Rscript").args(["-e", "library(flexmix)"]).output();
    if found.is_ok_and(|output| output.status.success()) {
        return Ok(());
    }
    let install = ["install", "--yes", "--no-install-recommends", "r-cran-flexmix"];
    run(Command::new("apt-get").arg("update"))
        .and_then(|()| run(Command::new("apt-get").args(install)))
        .map_err(|error| format!("{error}; install R and its package flexmix yourself").into())
}

pub(crate) fn run_tasks(tasks: &[String]) -> Outcome {
    let environment = Environment::new("compare")?;
    run(environment.install().args(["--requirement", "benches/compare/requirements.txt"]))?;
    environment.install_treewise()?;
    let linfa = ["--manifest-path", "benches/compare/linfa/Cargo.toml", "--target-dir"];
    run(Command::new(env!("CARGO")).args(["build", "--release"]).args(linfa).arg("target/linfa"))?;
    let mut compare = environment.python();
    compare.env("TREEWISE_XTASK", std::env::current_exe()?);
    if let Some(folder) = std::env::var_os("TREEWISE_DATA") {
        compare.env("TREEWISE_DATA", std::path::absolute(folder)?);
        if tasks.is_empty()
            || tasks.iter().any(|task| task.starts_with("flex") || "flex".starts_with(task))
        {
            install_flexmix()?;
        }
    }
    run(compare.arg(root().join("benches/compare/compare.py")).args(tasks))
}

/// Our contender in the task `trees`, which Python cannot reach. It has LightGBM's default settings.
pub(crate) fn boost_trees() -> Outcome {
    let [x, y] = ["x.npy", "y.npy"].map(|name| ReadOptions::default().read(name));
    let (x, y) = (x?.table, Vec::from_iter(y?.table.block()?.column(0)));
    let settings = TreeSettings {
        leaves: 31,
        least_rows: 20.0,
        ridge: 0.0,
        rate: 0.1,
        row_share: 1.0,
        column_share: 1.0,
        is_random: false,
        most_rounds: 100,
    };
    let (x, start) = (x.block()?, Instant::now());
    let (rounds, error) =
        Run::start(&Control::default(), |run| boost_one_forest(run, x, &y, settings))?;
    if rounds < settings.most_rounds {
        return Err("boosting stopped early, so its time is not that of all the trees".into());
    }
    println!("{} {error}", start.elapsed().as_secs_f64());
    Ok(())
}
