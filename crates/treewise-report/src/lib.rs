//! A model drawn against some data, as one HTML page. Its plots are inline SVG, and it has no script
//! and no use for a network.
//!
//! ```
//! use treewise::hme::MixtureConfig;
//! use treewise::prepare::Table;
//! use treewise::{Model, ModelFile, Samples};
//! use treewise_report::Report;
//!
//! let values: Vec<f64> = (0..500).map(|i| f64::from(i * i).sin()).collect();
//! let mixture = MixtureConfig::default().fit(Samples::row_major(&values, 500, 1)?)?;
//! let file = ModelFile::new(vec!["1".into()], Model::Mixture(mixture))?;
//!
//! let html = Report::default().title("Readings").html(&file, &Table::row_major(values, 500, 1)?)?;
//! assert!(html.contains("<h1>Readings</h1>") && html.contains("<svg"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod before_after;
mod calibration;
mod choosing;
mod components;
mod convergence;
mod diagram;
mod dipoles;
mod effects;
mod error;
mod events;
mod experts;
mod forest;
mod html;
mod marginals;
mod plot;
mod predictions;
mod residuals;
mod scalp;
mod spectrograms;
mod states;
mod subsample;
mod survival;
mod switching;

use treewise::hme::Hme;
use treewise::prepare::{Gaps, Part, Table};
use treewise::{Matrix, Model, ModelFile};

use crate::choosing::Command;
use crate::components::Components;
pub use crate::error::ReportError;
use crate::html::{Page, figure};
use crate::subsample::{affordable, subsample};

/// The most rows that a model of independent rows is drawn against.
const MOST_ROWS: usize = 5000;

/// Whether a tree gives every row one distribution of numbers, which its rows are a sample of.
fn is_density(tree: &Hme) -> bool {
    let has_roles = tree.has_trials() || tree.is_censored() || tree.has_subjects();
    tree.inputs() == 0 && !has_roles && tree.class_counts().iter().all(|&classes| classes == 0)
}

/// Settings for a report.
#[derive(Clone, Debug, Default)]
pub struct Report {
    title: Option<String>,
    notes: Vec<String>,
    drop_missing: bool,
    command: Command,
}

impl Report {
    /// Sets the page's heading, such as the name of the data.
    #[must_use]
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Adds notes on the data, which stand beside the model's warnings.
    #[must_use]
    pub fn notes(self, notes: Vec<String>) -> Self {
        Self { notes, ..self }
    }

    /// Drops the rows that have a missing value, instead of using or refusing them.
    #[must_use]
    pub fn drop_missing(self, drop_missing: bool) -> Self {
        Self { drop_missing, ..self }
    }

    /// Fills in the command that ends the report of a recording: its `inputs`, which are the model
    /// and the data, and its `output`.
    #[must_use]
    pub fn command(self, inputs: &str, output: &str) -> Self {
        Self { command: Command::clean(inputs, output), ..self }
    }

    /// Makes that command a call in Python.
    #[must_use]
    #[doc(hidden)]
    pub fn for_python(self) -> Self {
        let (start, end) = ("model.remove(X, [".into(), "])".into());
        Self { command: Command { start, around: ["", ", "], end }, ..self }
    }

    /// The page that a recording's components are chosen by.
    fn of_recording(
        &self,
        mut page: Page,
        components: &Components<'_>,
        signals: &Matrix,
    ) -> String {
        let (file, model) = (components.file, components.model);
        choosing::grid(&mut page, components);
        components.draw(&mut page);
        forest::draw(&mut page, model);
        forest::dependence(&mut page, model);
        forest::edges(&mut page, model, &components.values);
        convergence::draw(&mut page, file.model());
        before_after::draw(&mut page, components, signals, &choosing::proposed(file.kinds()));
        choosing::command(&mut page, &self.command, file.kinds(), components.shown());
        self.headed(page, file)
    }

    fn draw_density(
        &self,
        page: &mut Page,
        file: &ModelFile,
        table: &Table,
    ) -> Result<(), ReportError> {
        let (model, design) = (file.model(), file.design());
        let gaps = if self.drop_missing { Gaps::default().dropping(true) } else { model.gaps() };
        let all = design.encode(table, Part::Weights, gaps)?;
        page.notes.extend(all.notes().iter().map(ToString::to_string));
        let scores = model.score(&all)?;
        page.fact("Rows here", scores.rows);
        page.fact("Mean log density", figure(scores.log_density));
        if let [rmse] = scores.rmse[..] {
            page.fact("RMSE", figure(rmse));
        }
        scores.accuracy.inspect(|&share| page.fact("Accuracy", html::percent(share)));
        file.held_out()
            .inspect(|scores| page.fact("Held-out log density", figure(scores.log_density)));

        match model {
            Model::Markov { model: chains, .. } => {
                states::draw(page, chains, &design, &all)?;
                experts::draw(page, file, chains.tree());
                states::transitions(page, chains);
                predictions::draw(page, model, &all.select(0..20 * MOST_ROWS))?;
                effects::draw(page, model, table, &all)?;
            }
            Model::Experts { model: tree, .. } if !is_density(tree) => {
                // A subject's later rows are predicted from its earlier ones, so a few whole ones serve best.
                let most = affordable(&all, MOST_ROWS);
                let some = match tree.has_subjects() || model.is_ordered() {
                    true => all.select(0..most),
                    false => all.select(subsample(all.table_rows().len(), most)),
                };
                predictions::draw(page, model, &some)?;
                effects::draw(page, model, table, &all)?;
                experts::draw(page, file, tree);
            }
            Model::Experts { model: tree, .. } => {
                marginals::draw(page, file, &all)?;
                let some = all.select(subsample(all.table_rows().len(), MOST_ROWS));
                residuals::draw(page, &design, &some, &model.predict(&some)?)?;
                experts::draw(page, file, tree);
            }
            _ => {
                marginals::draw(page, file, &all)?;
                let numbers = file.of_numbers();
                let separation = numbers.as_ref().map_or(model, ModelFile::model).separation();
                separation.inspect(|separation| forest::draw(page, separation));
                if let Model::Mixture(mixture) = model {
                    marginals::gaussians(page, file, mixture);
                }
            }
        }
        Ok(())
    }

    /// The page for the model in `file`, on the rows of `table`. The table is put in the model's units
    /// here, and any difference that the model takes is taken.
    pub fn html(&self, file: &ModelFile, table: &Table) -> Result<String, ReportError> {
        let (table, notes) = file.in_fitted_units(table)?;
        let table =
            if file.model().is_ordered() { &table.with_blank_rows_as_gaps()? } else { &table };
        let changes = file.difference().map(|difference| difference.apply(table)).transpose()?;
        let (table, mut page) = (changes.as_ref().unwrap_or(table), Page::default());
        page.notes.extend(self.notes.iter().cloned().chain(notes.iter().map(ToString::to_string)));
        match file.model() {
            Model::Separation(model) => {
                let (mut components, signals) =
                    Components::new(&mut page, file, model, table, self.drop_missing)?;
                // A model of changes cannot clean.
                if !file.kinds().is_empty() && file.difference().is_none() {
                    components.has_grid = true;
                    return Ok(self.of_recording(page, &components, &signals));
                }
                forest::draw(&mut page, model);
                components.draw(&mut page);
                forest::dependence(&mut page, model);
                forest::edges(&mut page, model, &components.values);
            }
            Model::States(model) => {
                switching::draw(&mut page, file, model, table, self.drop_missing)?
            }
            Model::Room(model) => {
                spectrograms::sources(&mut page, file, model);
                spectrograms::draw(&mut page, file, model, table, self.drop_missing)?;
            }
            _ => self.draw_density(&mut page, file, table)?,
        }
        Ok(self.finish(page, file))
    }

    /// The parts of the page that need no rows: the forest or the tree, and how the fit went.
    pub fn overview(&self, file: &ModelFile) -> String {
        let mut page = Page::default();
        if let Some(model) = file.model().separation() {
            page.fact("Components", model.components());
            forest::draw(&mut page, model);
            forest::dependence(&mut page, model);
        }
        effects::importances(&mut page, file.importances(), "the fit's rows");
        file.model().tree().inspect(|(_, tree)| experts::draw(&mut page, file, tree));
        match file.model() {
            Model::Markov { model, .. } => states::transitions(&mut page, model),
            Model::States(model) => switching::transitions(&mut page, file, model),
            Model::Mixture(mixture) => marginals::gaussians(&mut page, file, mixture),
            Model::Room(model) => spectrograms::sources(&mut page, file, model),
            _ => {}
        }
        self.finish(page, file)
    }

    fn finish(&self, mut page: Page, file: &ModelFile) -> String {
        convergence::draw(&mut page, file.model());
        self.headed(page, file)
    }

    fn headed(&self, page: Page, file: &ModelFile) -> String {
        let changes = file.difference().map_or("", |_| ", of the changes from row to row");
        let title = self.title.as_deref().unwrap_or("treewise report");
        page.finish(title, &format!("{}{changes}", file.description()), file.warnings())
    }
}
