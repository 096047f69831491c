//! Chores, run as `cargo xtask`.

mod arm;
mod cases;
mod compare;
mod densities;
mod examples;
mod network;
mod outcome;
mod paper;
mod plots;
mod python;
mod results;
mod scale;
mod search_gap;
mod tables;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::outcome::Outcome;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Table {
    /// Recovering a tree
    #[value(name = "1")]
    Trees,
    /// Estimating densities
    #[value(name = "2")]
    Densities,
    /// Finding clusters
    #[value(name = "3")]
    Clusters,
    /// Finding clusters of time series
    #[value(name = "4")]
    Series,
    /// The robot arm
    Arm,
}

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Print and plot the papers' tables, with our figures beside theirs
    ReproduceExperiments {
        /// Only this table
        #[arg(long)]
        table: Option<Table>,
        /// Only the first rows of each table, with a few replications
        #[arg(long)]
        quick: bool,
        /// The folder for the plots
        #[arg(long, default_value = "target/plots")]
        plots: PathBuf,
    },
    /// Count the problems on which the search does as well as a descent from the truth
    SearchGap {
        /// Problems of each size
        #[arg(long, default_value_t = 20)]
        problems: u64,
    },
    /// Time the default separation on problems of up to 256 sources
    Scale,
    /// Write the generated data of the README and the tutorials into `examples`
    Examples,
    /// Install other tools, and time them beside us. TREEWISE_DATA adds the tasks on public data
    Compare {
        /// Only the tasks whose names begin so, such as `picard`, `threads` or `raw`
        tasks: Vec<String>,
    },
    /// Time our boosted trees on the arrays of a comparison
    #[command(hide = true)]
    BoostTrees,
    /// Print the model file of a case that the Python tests also fit
    #[command(hide = true)]
    FitCase { name: String, table: PathBuf },
    /// Build the Python wheel, and test it in a virtual environment of its own
    TestPython {
        /// Install the lowest versions that the package declares, instead of the latest
        #[arg(long)]
        lowest: bool,
        /// Arguments for pytest
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

fn main() -> Outcome {
    match Task::parse() {
        Task::ReproduceExperiments { table, quick, plots } => {
            let (rows, replications) = if quick { (2, 4) } else { (usize::MAX, 20) };
            for table in table.as_ref().map_or(Table::value_variants(), std::slice::from_ref) {
                match table {
                    Table::Trees => tables::trees(rows, replications, &plots)?,
                    Table::Densities => densities::table(rows, replications, &plots)?,
                    Table::Clusters => tables::clusters(rows, replications, &plots)?,
                    Table::Series => tables::series(rows, replications, &plots)?,
                    Table::Arm => arm::print(quick, &plots)?,
                }
            }
            Ok(())
        }
        Task::SearchGap { problems } => search_gap::print(problems),
        Task::Scale => scale::print(),
        Task::Examples => examples::write(),
        Task::Compare { tasks } => compare::run_tasks(&tasks),
        Task::BoostTrees => compare::boost_trees(),
        Task::FitCase { name, table } => cases::print(&name, &table),
        Task::TestPython { lowest, arguments } => python::test(lowest, &arguments),
    }
}
