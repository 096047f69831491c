//! The `treewise` binary.

use std::io::{BufWriter, stderr, stdout};
use std::process::ExitCode;

fn main() -> ExitCode {
    // Without the handler Ctrl-C or SIGTERM still ends the program, but may leave a temporary file.
    drop(ctrlc::set_handler(treewise_cli::interrupt));
    treewise_cli::run(std::env::args_os(), &mut BufWriter::new(stdout()), &mut stderr()).into()
}
