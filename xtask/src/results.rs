//! Means over replications, as Markdown and plots beside the paper's figures.

use std::path::Path;

use rayon::prelude::*;

use crate::Outcome;
use crate::plots::against_paper;

/// One row of a table of `M` measures. Each measure has a figure for each method.
pub(crate) struct Row<const M: usize> {
    label: String,
    replications: Vec<[Vec<f64>; M]>,
    /// The paper may lack the last methods.
    paper: [Vec<f64>; M],
}

impl<const M: usize> Row<M> {
    pub(crate) fn new(
        label: String,
        count: u64,
        paper: [&[f64]; M],
        measure: impl Fn(u64) -> Outcome<[Vec<f64>; M]> + Sync,
    ) -> Outcome<Self> {
        eprintln!("fitting {label}");
        let replications = (0..count).into_par_iter().map(&measure).collect::<Outcome<_>>()?;
        Ok(Self { label, replications, paper: paper.map(<[f64]>::to_vec) })
    }

    fn mean_and_error(&self, measure: usize, method: usize) -> (f64, f64) {
        let values = self.replications.iter().map(|figures| figures[measure][method]);
        let count = self.replications.len() as f64;
        let mean = values.clone().sum::<f64>() / count;
        let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
        (mean, (variance / count).sqrt())
    }

    fn cell(&self, measure: usize, method: usize, digits: usize) -> String {
        let (mean, error) = self.mean_and_error(measure, method);
        let paper = self.paper[measure].get(method).map(|paper| format!(" ({paper:.1})"));
        format!("{mean:.digits$} ± {error:.digits$}{}", paper.unwrap_or_default())
    }
}

/// A table and a plot for each measure, which comes with its methods.
pub(crate) fn print<const M: usize>(
    table: usize,
    plots: &Path,
    heading: &str,
    measures: [(&str, &[&str]); M],
    digits: usize,
    rows: &[Row<M>],
) -> Outcome {
    for (measure, (name, methods)) in measures.iter().enumerate() {
        let count = rows[0].replications.len();
        println!("Table {table}, {name}: mean ± standard error of {count} (paper)\n");
        println!("| {heading} | {} |", methods.join(" | "));
        println!("|{}", " --- |".repeat(1 + methods.len()));
        for row in rows {
            let cells: Vec<_> = (0..methods.len()).map(|k| row.cell(measure, k, digits)).collect();
            println!("| {} | {} |", row.label, cells.join(" | "));
        }
        println!();
        // A method that the paper lacks is set against the paper's last, which it refines.
        let point = |row: &Row<M>, k: usize| {
            let paper = &row.paper[measure];
            (paper[k.min(paper.len() - 1)], row.mean_and_error(measure, k).0)
        };
        let points: Vec<Vec<_>> =
            (0..methods.len()).map(|k| rows.iter().map(|row| point(row, k)).collect()).collect();
        let path = plots.join(format!("table-{table}{}.svg", ["", "-structure"][measure]));
        against_paper(&path, name, methods, &points)?;
    }
    Ok(())
}
