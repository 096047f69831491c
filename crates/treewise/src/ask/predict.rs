//! Each row's distribution, and what follows once its targets are seen.

use treewise_hme::{HmeError, Predictive};
use treewise_linalg::Matrix;
use treewise_prepare::{Design, Encoded, Gaps, Part, PrepareError, Table};

use super::answer::{Block, Content};
use super::question::Output;
use crate::error::{Error, require_room};
use crate::model::{Model, ModelFile, observations_of};
use crate::warning::{Warning, WarningKind};

impl Output {
    /// Whether the output needs the targets, and not the inputs alone.
    pub(super) fn needs_targets(&self) -> bool {
        match self {
            Self::Prediction | Self::Variance | Self::Quantiles(_) | Self::Interval(_) => false,
            Self::Priors | Self::Draw(_) => false,
            Self::Imputed | Self::LogDensity | Self::Cdf | Self::Posteriors => true,
            Self::Smoothed | Self::Path | Self::Survival | Self::Residuals => true,
        }
    }

    /// Refuses an output that `model` does not have.
    pub(super) fn check(&self, model: &Model) -> Result<(), Error> {
        let (is_tree, is_mixture) = (model.tree().is_some(), matches!(model, Model::Mixture(_)));
        let (is_given, refusal) = match self {
            Self::LogDensity => return Ok(()),
            Self::Smoothed | Self::Path => {
                (model.is_markov(), "smoothing and the likeliest path need a Markov tree")
            }
            Self::Imputed => (!is_tree, "only a density imputes gaps"),
            Self::Posteriors => (is_tree || is_mixture, "this density has no posteriors"),
            _ => (is_tree, "a density gives only its log, its posteriors and imputed gaps"),
        };
        if is_given { Ok(()) } else { Err(Error::Unsupported(refusal)) }
    }
}

/// Each of `names` for each target in turn. With several targets, the targets' names are added.
pub(super) fn for_targets(design: &Design, names: &[impl AsRef<str>]) -> Vec<String> {
    let targets = design.targets();
    let suffix =
        |target: &String| if targets.len() > 1 { format!("_{target}") } else { String::new() };
    let each = |suffix: String| names.iter().map(move |name| format!("{}{suffix}", name.as_ref()));
    targets.iter().map(suffix).flat_map(each).collect()
}

/// The probability of each class of each target that has classes, among all the `means`.
pub(super) fn probabilities(design: &Design, means: &Matrix) -> Option<Block> {
    let (targets, mut first) = (design.targets(), 0);
    let (mut names, mut columns) = (Vec::new(), Vec::new());
    for (j, target) in targets.iter().enumerate() {
        let (classes, of) = (
            design.classes_of(j),
            if targets.len() > 1 { format!("{target}_") } else { String::new() },
        );
        names.extend(classes.iter().map(|class| format!("p_{of}{class}")));
        columns.extend(first..first + classes.len());
        first += classes.len().max(1);
    }
    let values = Matrix::from_fn(means.rows(), columns.len(), |i, k| means[(i, columns[k])]);
    (!names.is_empty()).then(|| Block::new(names, values))
}

/// An output that follows from the inputs alone.
pub(super) fn expected(
    output: &Output,
    design: &Design,
    predictive: &Predictive<'_>,
) -> Result<Vec<Block>, HmeError> {
    let block = |names: &[&str], values| Block::new(for_targets(design, names), values);
    let has_classes = (0..design.targets().len()).any(|j| !design.classes_of(j).is_empty());
    Ok(vec![match output {
        Output::Prediction if has_classes => {
            let likeliest = block(&["prediction"], predictive.point()).of_classes(design);
            return Ok([likeliest]
                .into_iter()
                .chain(probabilities(design, &predictive.mean()))
                .collect());
        }
        Output::Variance => block(&["variance"], predictive.variance()?),
        Output::Quantiles(levels) => {
            let names: Vec<_> = levels.iter().map(|level| format!("q{level}")).collect();
            Block::new(for_targets(design, &names), predictive.quantiles(levels)?)
                .of_classes(design)
        }
        Output::Interval(coverage) => {
            block(&["lower", "upper"], predictive.intervals(*coverage)?).of_classes(design)
        }
        Output::Priors => Block::numbered("prior", predictive.priors()),
        Output::Draw(seed) => block(&["draw"], predictive.sample(*seed)).of_classes(design),
        _ => block(&["prediction"], predictive.mean()),
    }])
}

/// An output that needs the targets too.
fn observed(
    output: &Output,
    design: &Design,
    model: &Model,
    rows: &Encoded,
) -> Result<Block, HmeError> {
    let data = observations_of(rows);
    Ok(match (output, model) {
        (Output::Imputed, Model::Mixture(mixture)) => {
            Block::new(design.targets(), mixture.impute(rows.targets())?)
        }
        (Output::Cdf, _) => {
            Block::new(for_targets(design, &["cdf"]), model.predict(rows)?.cdf(rows.targets())?)
        }
        (Output::Survival, _) => {
            let mut chances = model.predict(rows)?.cdf(rows.targets())?;
            chances.as_mut_slice().iter_mut().for_each(|chance| *chance = 1.0 - *chance);
            Block::new(for_targets(design, &["survival"]), chances)
        }
        (Output::Residuals, _) => {
            Block::new(for_targets(design, &["residual"]), model.predict(rows)?.residuals(data, 0)?)
        }
        (Output::Posteriors, Model::Experts { model, .. }) => {
            Block::numbered("posterior", model.posteriors(data)?)
        }
        (Output::Posteriors, Model::Markov { model, .. }) => {
            Block::numbered("posterior", model.filter(data, &rows.lengths())?.posteriors)
        }
        (Output::Posteriors, Model::Mixture(mixture)) => {
            Block::numbered("posterior", mixture.posteriors(rows.targets())?)
        }
        (Output::Smoothed, Model::Markov { model, .. }) => {
            Block::numbered("smoothed", model.smooth(data, &rows.lengths())?)
        }
        (Output::Path, Model::Markov { model, .. }) => {
            let path = model.likeliest_path(data, &rows.lengths())?;
            Block::column("expert", path.into_iter().map(|node| node as f64))
        }
        _ => {
            let logs = model.log_density(rows)?.into_iter().enumerate();
            let logs = logs.map(|(row, log)| if rows.is_blank(row) { f64::NAN } else { log });
            Block::column("log_density", logs)
        }
    })
}

/// How much some outputs need the targets.
#[derive(Clone, Copy, PartialEq)]
enum Targets {
    Unused,
    IfPresent,
    Required,
}

/// The rows of a table, as far as some outputs need them.
struct Rows {
    /// Every row that gets an answer.
    all: Encoded,
    /// The rows that have their targets, where those are wanted and `all` does not serve.
    known: Option<Encoded>,
    has_targets: bool,
    gaps: Gaps,
}

impl Rows {
    fn new(
        file: &ModelFile,
        table: &Table,
        drop_missing: bool,
        targets: Targets,
    ) -> Result<Self, PrepareError> {
        let (design, model) = (file.design(), file.model());
        let gaps = model.gaps_unless(drop_missing);
        let whole = |all| Self { all, known: None, has_targets: true, gaps };
        let inputs = || design.encode(table, Part::Inputs, gaps);
        if model.tree().is_none() {
            return design.encode(table, Part::Targets, gaps).map(whole);
        }
        if targets == Targets::Unused && !model.looks_back() {
            return Ok(Self { all: inputs()?, known: None, has_targets: false, gaps });
        }
        // A row without its target is still worth a prediction.
        let lenient = if model.looks_back() { gaps } else { gaps.dropping(true) };
        match design.encode(table, Part::Targets, lenient) {
            Err(PrepareError::Unknown { .. } | PrepareError::Empty(_))
                if targets != Targets::Required =>
            {
                Ok(Self { all: inputs()?, known: None, has_targets: false, gaps })
            }
            Ok(known) if known.table_rows().len() < table.rows() && !model.looks_back() => {
                Ok(Self { all: inputs()?, known: Some(known), has_targets: true, gaps })
            }
            known => known.map(whole),
        }
    }
}

/// The columns of names and dates, which are carried through beside `blocks` to tell the rows apart.
pub(super) fn spare_text(design: &Design, table: &Table, blocks: &[Block]) -> Vec<usize> {
    let mut taken = [design.input_columns(), design.targets()].concat();
    taken.retain(|name| !design.has_dates_in(name));
    taken.extend(blocks.iter().flat_map(|block| block.names.iter().cloned()));
    let is_spare = |&j: &usize| table.text(j).is_some() && !taken.contains(&table.names()[j]);
    (0..table.names().len()).filter(is_spare).collect()
}

/// Refuses to impute the gaps of rows that are dropped for them.
pub(super) fn require_gaps(outputs: &[Output], drop_missing: bool) -> Result<(), Error> {
    match drop_missing && outputs.contains(&Output::Imputed) {
        true => {
            Err(Error::Unsupported("dropped rows have no gaps to impute; choose one of the two"))
        }
        false => Ok(()),
    }
}

/// The `outputs` in their order, less any that need targets which the table lacks.
fn answer(
    file: &ModelFile,
    outputs: &[&Output],
    table: &Table,
    rows: &Rows,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    let (design, model) = (file.design(), file.model());
    let is_by_node = |output: &&Output| matches!(output, Output::Priors | Output::Posteriors);
    if let Some((_, tree)) = model.tree()
        && (model.is_markov() || outputs.iter().any(is_by_node))
    {
        require_room(tree.nodes().len() * table.rows(), "probabilities of nodes")?;
    }
    warnings.extend(rows.all.notes().iter().map(Warning::from));

    let (mut predictive, mut blocks) = (None, Vec::new());
    let (all, known) = (&rows.all, rows.known.as_ref().unwrap_or(&rows.all));
    for &output in outputs.iter().filter(|output| rows.has_targets || !output.needs_targets()) {
        if output.needs_targets() {
            let block = observed(output, &design, model, known);
            let block = block.map_err(Error::placed(table, known))?;
            blocks.push(block.stretched(known.table_rows(), all.table_rows()));
            continue;
        }
        let distribution = match predictive.take() {
            Some(distribution) => distribution,
            None => model.predict(all).map_err(Error::placed(table, all))?,
        };
        let more = expected(output, &design, predictive.insert(distribution))?;
        if matches!(output, Output::Interval(_)) && more[0].values.row(0)[1].is_infinite() {
            let message = "the calibration cannot vouch for so wide an interval, so it is infinite; ask for less coverage, or calibrate on more rows";
            warnings.push(Warning::new(WarningKind::InfiniteInterval, message));
        }
        blocks.extend(more);
    }

    // The rows that only serve as lags keep their places, with gaps.
    let answered = match design.lags() {
        0 => all.table_rows().to_vec(),
        _ => design.taken_rows(table, Part::Inputs, rows.gaps)?.0,
    };
    let blocks = Vec::from_iter(
        blocks.into_iter().map(|block| block.stretched(all.table_rows(), &answered)),
    );
    Ok(Content::Rows { rows: answered, carried: spare_text(&design, table, &blocks), blocks })
}

/// A tree's prediction and any log density, with `more` outputs before and after that density.
pub(super) fn usual(
    file: &ModelFile,
    more: &[Output],
    table: &Table,
    drop_missing: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    more.iter().try_for_each(|output| output.check(file.model()))?;
    require_gaps(more, drop_missing)?;
    let is_extra = |output: &&Output| !matches!(output, Output::Prediction | Output::LogDensity);
    let is_early = |output: &&Output| !output.needs_targets() || **output == Output::Imputed;
    let (early, mut late): (Vec<_>, Vec<_>) = more.iter().filter(is_extra).partition(is_early);
    let is_censored = file.model().tree().is_some_and(|(_, tree)| tree.is_censored());
    if is_censored && more.contains(&Output::Cdf) && !more.contains(&Output::Survival) {
        late.push(&Output::Survival);
    }
    let prediction = Vec::from_iter(file.model().tree().map(|_| &Output::Prediction));
    let outputs = [prediction, early, vec![&Output::LogDensity], late].concat();
    let is_required = more.iter().any(Output::needs_targets);
    let targets = if is_required { Targets::Required } else { Targets::IfPresent };
    answer(file, &outputs, table, &Rows::new(file, table, drop_missing, targets)?, warnings)
}

pub(super) fn only(
    file: &ModelFile,
    output: &Output,
    table: &Table,
    drop_missing: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    output.check(file.model())?;
    let targets = if output.needs_targets() { Targets::Required } else { Targets::Unused };
    answer(file, &[output], table, &Rows::new(file, table, drop_missing, targets)?, warnings)
}
