//! The `treewise` binary.

use std::io::{BufWriter, stderr, stdout};
use std::process::ExitCode;

fn main() -> ExitCode {
    treewise_cli::run(std::env::args_os(), &mut BufWriter::new(stdout()), &mut stderr()).into()
}
