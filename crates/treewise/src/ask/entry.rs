//! The one road from a model and a table to an answer.

use std::borrow::Cow;

use treewise_prepare::{Part, Table};

use super::answer::{Answer, Content};
use super::explaining::{self, EffectOf};
use super::forecast::{self, Horizon};
use super::question::{Question, Topic};
use super::{cleaning, components, predict, room, sample, states, whole_rows};
use crate::error::Error;
use crate::model::{Model, ModelFile};
use crate::source::Source;
use crate::warning::Warning;

/// Answers a `question` about the rows of a table, whose columns are matched by name. The table is
/// prepared as the model's own was. The work runs on the current rayon pool.
///
/// The crate's front page has an example.
pub fn ask<'a>(
    file: &ModelFile,
    question: &Question,
    table: impl Into<Source<'a>>,
) -> Result<Answer<'a>, Error> {
    let needs_density = matches!(
        question.topic,
        Topic::Predict(_)
            | Topic::Only(_)
            | Topic::Score
            | Topic::Sample { .. }
            | Topic::Outliers(_)
    );
    if needs_density && matches!(file.model(), Model::Separation(_)) {
        return Err(Error::NoDensity);
    }
    let is_of_components = matches!(
        question.topic,
        Topic::Transform(_)
            | Topic::Invert
            | Topic::Clean { .. }
            | Topic::BandLosses(_)
            | Topic::Likeness(_)
    );
    let numbers = is_of_components.then(|| file.of_numbers()).flatten();
    let file = numbers.as_ref().unwrap_or(file);
    cleaning::check(file, question)?;
    let mut source: Source<'a> = table.into();
    if !matches!(question.topic, Topic::Invert | Topic::Clean { .. } | Topic::BandLosses(_)) {
        source.adapt(|table| file.in_fitted_units(table))?;
        if file.model().is_ordered() {
            source.keep_blank_rows()?;
        }
        source.take_changes(file.difference(), file.model().is_ordered())?;
    }
    let blame = source.blame();
    let Source { table, mut warnings, .. } = source;
    let content = content(file, question, &table, &mut warnings).map_err(blame)?;
    let is_sample = matches!(question.topic, Topic::Sample { .. });
    let keeps_blank_rows = !is_sample && !question.drop_missing;
    Ok(Answer { source: table, content, warnings, keeps_blank_rows })
}

fn content(
    file: &ModelFile,
    question: &Question,
    table: &Table,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    let (drops, manner) = (question.drop_missing, question.manner());
    match &question.topic {
        &Topic::Importances { seed } => explaining::importances(file, seed, table, drops, warnings),
        &Topic::Effect { ref input, ref levels, seed } => {
            let asked = EffectOf { input, levels: levels.as_deref(), seed };
            explaining::effect(file, asked, table, drops, warnings)
        }
        &Topic::Outliers(count) => whole_rows::outliers(file, count, table, drops, warnings),
        _ if let Some(content) = whole_rows::content(file, question, table, warnings)? => {
            Ok(content)
        }
        _ if let Some(model) = file.model().room() => {
            room::content(file, model, question, table, warnings)
        }
        Topic::Clean { components, groups, in_states } => {
            let choice =
                cleaning::Choice { components, groups, in_states, kinds: &question.drop_kinds };
            let (removal, components) = cleaning::clean(file, &choice, table, manner, warnings)?;
            Ok(Content::Cleaned { removal, components })
        }
        Topic::BandLosses(components) => {
            let choice = cleaning::Choice { components, groups: &[], in_states: &[], kinds: &[] };
            cleaning::losses(
                file,
                &cleaning::clean(file, &choice, table, manner, &mut Vec::new())?.0.bands,
            )
        }
        _ if let Some(model) = file.model().states() => {
            states::content(file, model, question, table, warnings)
        }
        Topic::Predict(more) => predict::usual(file, more, table, drops, warnings),
        Topic::Only(output) => predict::only(file, output, table, drops, warnings),
        &Topic::Forecast { steps, ref outputs, seed, are_given } => forecast::ahead(
            file,
            Horizon { steps, outputs, seed, are_given },
            table,
            drops,
            warnings,
        ),
        Topic::Score => {
            let rows =
                file.design().encode(table, Part::Weights, file.model().gaps_unless(drops))?;
            warnings.extend(rows.notes().iter().map(Warning::from));
            file.model().score(&rows).map(Content::Scores).map_err(Error::placed(table, &rows))
        }
        Topic::Sample { count, seed } => {
            let rows = sample::inputs(file, table, drops)?;
            warnings.extend(rows.notes().iter().map(Warning::from));
            sample::given(file, table, &rows, *count, *seed)
        }
        Topic::Transform(keep) => {
            components::transform(file, keep.as_deref(), table, drops, warnings)
        }
        Topic::Invert => components::invert(file, table),
        Topic::Likeness(references) => components::likeness(file, references, table, drops),
    }
}

/// Draws so many rows from a model that has no inputs. A Markov tree draws one sequence, and adds
/// the column `expert`.
pub fn draw(file: &ModelFile, count: usize, seed: u64) -> Result<Answer<'static>, Error> {
    let content = sample::free(file, count, seed)?;
    let source = Cow::Owned(Table::from_columns(Vec::new())?);
    Ok(Answer { source, content, warnings: Vec::new(), keeps_blank_rows: false })
}
