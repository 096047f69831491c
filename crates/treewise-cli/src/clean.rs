//! `treewise clean`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;

use crate::Console;
use crate::failure::{Failure, require_under};
use crate::files::{Signals, read_separation};
use crate::output::write_derived;
use crate::summary::print_table;

#[derive(Args)]
pub(crate) struct Clean {
    /// A model that `separate` saved
    model: PathBuf,
    /// The components to remove, counted from 0
    #[arg(long, value_name = "COMPONENTS", value_delimiter = ',')]
    drop: Vec<usize>,
    /// Remove all the components of these groups
    #[arg(long, value_name = "GROUPS", value_delimiter = ',')]
    drop_group: Vec<usize>,
    /// Write to this .csv, .tsv, .npy, .wav, .edf or .bdf file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    signals: Signals,
}

fn describe(
    components: &[usize],
    names: &[String],
    changes: &[f64],
    out: &mut dyn Write,
) -> io::Result<()> {
    if components.is_empty() {
        return writeln!(
            out,
            "Removed nothing. To choose components, give --drop or --drop-group."
        );
    }
    let listed: Vec<_> = components.iter().map(usize::to_string).collect();
    let plural = if listed.len() > 1 { "s" } else { "" };
    writeln!(
        out,
        "Removed component{plural} {}. Each change is a share of the column's deviation.",
        listed.join(", ")
    )?;
    let mut changes: Vec<_> = names.iter().zip(changes).collect();
    changes.sort_by(|a, b| b.1.total_cmp(a.1));
    let mut rows = vec![vec!["column".into(), "change".into()]];
    rows.extend(
        changes.iter().map(|&(name, change)| vec![name.clone(), format!("{:.1}%", 100.0 * change)]),
    );
    print_table(&rows, 1, out)
}

impl Clean {
    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        self.signals.check_output(self.output.as_deref(), &self.model)?;
        let (file, model) = read_separation(&self.model)?;
        let (groups, mut components) = (model.members(), self.drop.clone());
        require_under("--drop", &components, model.components())?;
        require_under("--drop-group", &self.drop_group, groups.len())?;
        components.extend(self.drop_group.iter().flat_map(|&group| &groups[group]));
        components.sort_unstable();
        components.dedup();

        let loaded = self.signals.read_for(&file)?;
        let cleaned = file.clean(&loaded.table, &components, self.signals.drop_missing);
        let cleaned = cleaned.map_err(Failure::at(self.signals.path()))?;
        console.warn(&loaded.notes);
        console.warn(&cleaned.notes);
        if file.high_pass().is_some() && cleaned.changes.iter().any(|&change| change > 1.2) {
            console.warn(&["a column changed by more than its own deviation, so the components may carry drift from below the fit's filter; high-pass the result too"]);
        }
        write_derived(&cleaned.table, Some(&loaded), self.output.as_deref(), console)?;
        let out = if self.output.is_some() { &mut *console.out } else { &mut *console.err };
        Ok(describe(&components, file.columns(), &cleaned.changes, out)?)
    }
}
