//! The `treewise` command line: arguments and printing. The binary only calls [`run`], and
//! [`interrupt()`] on Ctrl-C.
//!
//! ```
//! let (mut out, mut err) = (Vec::new(), Vec::new());
//! assert_eq!(treewise_cli::run(["treewise", "--help"], &mut out, &mut err), 0);
//! assert!(String::from_utf8_lossy(&out).contains("separate"));
//! ```

mod asking;
mod batch;
mod console;
mod failure;
mod files;
mod fitting;
mod flags;
mod interrupt;
mod long;
mod matching;
mod output;
mod showing;
mod split;

use std::ffi::OsString;
use std::io::Write;

use clap::{Parser, Subcommand};

use crate::console::Console;
use crate::failure::Failure;
pub use crate::interrupt::interrupt;

/// Unmix signals whose sources depend on each other, and predict whole distributions with trees
/// of experts.
#[derive(Parser)]
#[command(name = "treewise", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Find the components of a table of mixed signals, and the forest that ties them
    #[command(
        after_help = "Example: treewise separate ecg.csv --ignore time --groups 4 -o model.json"
    )]
    Separate(fitting::Separate),
    /// Write the components of each row of a table
    #[command(after_help = "Example: treewise transform model.json ecg.csv -o components.csv")]
    Transform(asking::Transform),
    /// Write a recording without some of its components
    #[command(
        after_help = "Example: treewise clean model.json eeg.edf --drop-kind eye -o cleaned.edf"
    )]
    Clean(asking::Clean),
    /// Separate and clean each subject's recording on its own, and list what was done
    #[command(after_help = "Example: treewise batch study --high-pass 1 --reject -o cleaned")]
    Batch(Box<batch::Batch>),
    /// Pair the components of several separations, by their maps
    #[command(after_help = "Example: treewise match first.json second.json third.json")]
    Match(matching::Match),
    /// Fit a mixture of experts that predicts some columns from the others
    #[command(after_help = "Example: treewise fit homes.csv --target price -o model.json")]
    Fit(Box<fitting::Fit>),
    /// Fit a density to the rows of a table
    #[command(after_help = "Example: treewise density homes.csv --holdout 0.2 -o model.json")]
    Density(fitting::Density),
    /// Write each row's prediction and log density
    #[command(after_help = "Example: treewise predict model.json new.csv --quantiles 0.05,0.95")]
    Predict(asking::Predict),
    /// Write the distribution of the next rows of a sequence, a row for each step
    #[command(
        after_help = "Example: treewise forecast model.json sales.csv --steps 12 --quantiles 0.1,0.9"
    )]
    Forecast(asking::Forecast),
    /// Print the mean log density of a table's rows, and the RMSE or the accuracy
    #[command(after_help = "Example: treewise score model.json test.csv")]
    Score(asking::Score),
    /// Write how much each input matters to a model, or the effect of one
    #[command(after_help = "Example: treewise explain model.json test.csv --effect age")]
    Explain(asking::Explain),
    /// Draw rows from a model, or draw the gaps of a table's rows
    #[command(after_help = "Example: treewise sample model.json new.csv -n 100")]
    Sample(asking::Sample),
    /// List the least likely rows of a table, with the column that makes each one odd
    #[command(after_help = "Example: treewise outliers model.json new.csv -n 10")]
    Outliers(asking::Outliers),
    /// Print a saved model's summary again, or its estimates
    #[command(after_help = "Example: treewise show model.json --coefficients")]
    Show(showing::Show),
    /// Draw a model against some data, in one HTML file
    #[command(after_help = "Example: treewise report model.json eeg.edf -o report.html")]
    Report(showing::Report),
}

/// Runs a command line, whose first word is the program's name. Results go to `out` and messages
/// to `err`. Returns the exit status: 0 for success, 1 for bad data and 2 for bad usage.
pub fn run(
    arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    out: &mut dyn Write,
    err: &mut dyn Write,
) -> u8 {
    let command = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command,
        Err(error) if error.use_stderr() => {
            return write!(err, "{}", error.render()).map_or(2, |()| 2);
        }
        Err(help) => return write!(out, "{}", help.render()).map_or(0, |()| 0),
    };
    let mut console = Console { out, err };
    let result = match command {
        Command::Separate(command) => command.run(&mut console),
        Command::Transform(command) => command.run(&mut console),
        Command::Clean(command) => command.run(&mut console),
        Command::Batch(command) => command.run(&mut console),
        Command::Match(command) => command.run(&mut console),
        Command::Report(command) => command.run(&mut console),
        Command::Fit(command) => command.run(&mut console),
        Command::Density(command) => command.run(&mut console),
        Command::Predict(command) => command.run(&mut console),
        Command::Forecast(command) => command.run(&mut console),
        Command::Score(command) => command.run(&mut console),
        Command::Explain(command) => command.run(&mut console),
        Command::Sample(command) => command.run(&mut console),
        Command::Outliers(command) => command.run(&mut console),
        Command::Show(command) => command.run(&mut console),
    };
    let (status, message) = match result.and_then(|()| Ok(console.out.flush()?)) {
        Ok(()) | Err(Failure::ClosedPipe) => return 0,
        Err(Failure::Data(message)) => (1, message),
        Err(Failure::Usage(message)) => (2, message),
    };
    drop(writeln!(console.err, "error: {message}"));
    status
}
