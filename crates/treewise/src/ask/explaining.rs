//! Importances and effects, as tables.

use treewise_linalg::Matrix;
use treewise_prepare::{Column, Design, Encoded, Part, PrepareError, Table};

use super::answer::{Block, Content};
use super::predict::{for_targets, probabilities};
use crate::error::Error;
use crate::explain::{Effect, Explainer, Grid, USUAL_LEVELS};
use crate::model::{ModelFile, observations_of};
use crate::warning::Warning;

/// The most rows that importances are measured on, and that an effect is averaged over.
const IMPORTANCE_ROWS: usize = 8192;
const EFFECT_ROWS: usize = 1024;

/// The design of a model that has something to explain.
fn design_of(file: &ModelFile) -> Result<&Design, Error> {
    let tree = file.model().tree();
    let design = tree.map(|(design, _)| design);
    design
        .filter(|design| !design.input_columns().is_empty() || design.lags() > 0)
        .ok_or(Error::Unsupported("the model has no inputs to explain; fit a target to some"))
}

pub(super) fn importances(
    file: &ModelFile,
    seed: u64,
    table: &Table,
    drop_missing: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    let (design, model) = (design_of(file)?, file.model());
    let rows = design.encode(table, Part::Weights, model.gaps_unless(drop_missing))?;
    warnings.extend(rows.notes().iter().map(Warning::from));
    // A bad target is an error whether or not the sample has its row.
    let explainer = (model.tree().into_iter())
        .try_for_each(|(_, tree)| tree.check_rows(observations_of(&rows)))
        .and_then(|()| Explainer::new(model, &rows, true, IMPORTANCE_ROWS, seed))
        .map_err(Error::placed(table, &rows))?;
    let all = explainer.importances().map_err(Error::placed(table, explainer.rows()))?;
    let block = Block::column("importance", all.iter().map(|each| each.importance));
    let names = Column::Categories(all.into_iter().map(|each| Some(each.input)).collect());
    Ok(Content::Labelled { name: "input".into(), labels: names, blocks: vec![block] })
}

/// The rows with their weights and targets, or their inputs alone if the table has no targets.
fn rows_for_effect(
    file: &ModelFile,
    design: &Design,
    table: &Table,
    drop_missing: bool,
) -> Result<Encoded, PrepareError> {
    let gaps = file.model().gaps_unless(drop_missing);
    let lenient = if file.model().is_ordered() { gaps } else { gaps.keeping_targets(true) };
    match design.encode(table, Part::Weights, lenient) {
        Err(PrepareError::Unknown { .. }) => design.encode(table, Part::Inputs, gaps),
        rows => rows,
    }
}

/// The columns of an `effect`, named as those of a prediction.
fn blocks(design: &Design, Effect { means, quantiles }: Effect, levels: &[f64]) -> Vec<Block> {
    let targets = design.targets().len();
    let width = |target: usize| design.classes_of(target).len().max(1);
    let points = Matrix::from_fn(means.rows(), targets, |i, target| {
        let outcomes = &means.row(i)[(0..target).map(width).sum()..][..width(target)];
        let likeliest = (0..design.classes_of(target).len())
            .reduce(|best, k| if outcomes[k] > outcomes[best] { k } else { best });
        likeliest.map_or(outcomes[0], |class| class as f64)
    });
    let names =
        for_targets(design, &Vec::from_iter(levels.iter().map(|level| format!("q{level}"))));
    let names = names.into_iter().enumerate();
    let names = names.filter(|(k, _)| design.classes_of(k / levels.len()).is_empty());
    let prediction = Block::new(for_targets(design, &["prediction"]), points).of_classes(design);
    let quantiles = Block::new(names.map(|(_, name)| name).collect(), quantiles);
    [prediction].into_iter().chain(probabilities(design, &means)).chain([quantiles]).collect()
}

/// What [`effect`] is asked.
pub(super) struct EffectOf<'a> {
    pub(super) input: &'a str,
    pub(super) levels: Option<&'a [f64]>,
    pub(super) seed: u64,
}

pub(super) fn effect(
    file: &ModelFile,
    EffectOf { input, levels, seed }: EffectOf<'_>,
    table: &Table,
    drop_missing: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    let design = design_of(file)?;
    let has_numbers = (0..design.targets().len()).any(|j| design.classes_of(j).is_empty());
    if !has_numbers && levels.is_some_and(|levels| !levels.is_empty()) {
        return Err(Error::Unsupported(
            "an effect on classes is in their probabilities; ask for no quantiles",
        ));
    }
    let (levels, rows) =
        (levels.unwrap_or(&USUAL_LEVELS), rows_for_effect(file, design, table, drop_missing)?);
    warnings.extend(rows.notes().iter().map(Warning::from));
    let grid = Grid::new(design, input, table, &rows)?;
    let explainer = Explainer::new(file.model(), &rows, false, EFFECT_ROWS, seed)
        .map_err(Error::placed(table, &rows))?;
    let effect = explainer.effect(&grid, levels).map_err(Error::placed(table, explainer.rows()))?;
    let (blocks, mut name) = (blocks(design, effect, levels), grid.name);
    while blocks.iter().any(|block| block.names.contains(&name)) {
        name.push('_');
    }
    Ok(Content::Labelled { name, labels: grid.values, blocks })
}
