//! Chores, run as `cargo xtask`.

mod paper;
mod sample;
mod search_gap;
mod tables;

use clap::{Parser, ValueEnum};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Table {
    /// Recovering a tree
    #[value(name = "1")]
    Trees,
    /// Finding clusters
    #[value(name = "3")]
    Clusters,
}

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Print the tables of Bach and Jordan (2003), with our mean and standard error beside theirs
    ReproduceExperiments {
        /// Only this table
        #[arg(long)]
        table: Option<Table>,
        /// Only the first rows of each table, with a few replications
        #[arg(long)]
        quick: bool,
    },
    /// Count the problems on which the search does as well as a descent from the truth
    SearchGap {
        /// Problems of each size
        #[arg(long, default_value_t = 20)]
        problems: u64,
    },
    /// Print the generated sample that the README separates
    Sample,
}

fn main() -> Outcome {
    match Task::parse() {
        Task::ReproduceExperiments { table, quick } => {
            let (rows, replications) = if quick { (2, 4) } else { (usize::MAX, 20) };
            if table != Some(Table::Clusters) {
                tables::trees(rows, replications)?;
            }
            if table != Some(Table::Trees) {
                tables::clusters(rows, replications)?;
            }
            Ok(())
        }
        Task::SearchGap { problems } => search_gap::print(problems),
        Task::Sample => sample::print(),
    }
}
