//! Virtual environments, and the Python package's tests.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::outcome::Outcome;

/// The workspace's folder.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// Runs `command` in the workspace's folder, and fails if it does.
pub(crate) fn run(command: &mut Command) -> Outcome {
    let status = command.current_dir(root()).status();
    match status.map_err(|error| format!("cannot run {command:?}: {error}"))? {
        status if status.success() => Ok(()),
        status => Err(format!("{command:?} ended with {status}").into()),
    }
}

pub(crate) struct Environment(PathBuf);

impl Environment {
    /// The one in `target/python/name`, made by `PYTHON` or else `python3` unless it is there.
    pub(crate) fn new(name: &str) -> Outcome<Self> {
        let environment = Self(root().join("target/python").join(name));
        if !environment.interpreter().exists() {
            let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
            run(Command::new(python).args(["-m", "venv"]).arg(&environment.0))?;
        }
        // Dependency groups came with this version.
        run(environment.install().arg("pip>=25.1"))?;
        Ok(environment)
    }

    fn interpreter(&self) -> PathBuf {
        self.0.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" })
    }

    pub(crate) fn python(&self) -> Command {
        Command::new(self.interpreter())
    }

    pub(crate) fn install(&self) -> Command {
        let mut command = self.python();
        command.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
        command
    }

    /// Builds the wheel into `target/wheels`, and installs it over any older one.
    pub(crate) fn install_treewise(&self) -> Outcome {
        let folder = root().join("target/wheels");
        run(self.install().arg("maturin"))?;
        let build = ["-m", "maturin", "build", "--release", "--out"];
        run(self.python().args(build).arg(&folder).arg("--interpreter").arg(self.interpreter()))?;
        let wheel = ["treewise", "--force-reinstall", "--no-deps", "--no-index", "--find-links"];
        run(self.install().args(wheel).arg(&folder))?;
        // That left out what it depends on.
        run(self.install().arg("treewise"))
    }
}

/// Tests beside the latest packages, or beside the `lowest` that ours declares.
pub(crate) fn test(lowest: bool, arguments: &[String]) -> Outcome {
    let group = if lowest { "lowest" } else { "test" };
    let environment = Environment::new(group)?;
    run(environment.install().args(["--group", group]))?;
    environment.install_treewise()?;
    run(environment.python().args(["-m", "pytest"]).args(arguments))
}
