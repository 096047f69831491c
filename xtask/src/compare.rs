//! Installs the other tools, and runs `benches/compare`.

use std::process::Command;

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
