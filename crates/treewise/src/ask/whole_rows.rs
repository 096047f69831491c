//! What a density says of rows with gaps, and of odd rows.

use std::borrow::Cow;

use treewise_joint::{Inferred, TableDensity};
use treewise_prepare::{Column, Design, Encoded, Gaps, Note, Part, Table};

use super::answer::{Block, Content};
use super::components::rows_with_text;
use super::predict::{require_gaps, spare_text};
use super::question::{Output, Question, Topic};
use super::sample::require_some;
use crate::error::{Error, first_few, require_room};
use crate::model::{Model, ModelFile};
use crate::warning::{Warning, WarningKind};

/// A density, with the rows that it is asked about.
struct Asked<'a> {
    model: Cow<'a, TableDensity>,
    /// It has every category of the table, so that none is lost from an answer.
    design: Design,
    table: &'a Table,
    rows: Encoded,
}

impl<'a> Asked<'a> {
    /// `None` for a model of another kind.
    fn new(
        file: &'a ModelFile,
        table: &'a Table,
        gaps: Gaps,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<Self>, Error> {
        let model = match file.model() {
            Model::Table { model, .. } => Cow::Borrowed(model),
            Model::Density(density) => Cow::Owned(TableDensity::of_components(density)?),
            _ => return Ok(None),
        };
        let mut design = file.design();
        let mut rows = design.encode(table, Part::Targets, gaps)?;
        warnings.extend(rows.notes().iter().map(Warning::from));
        if rows.notes().iter().any(|note| matches!(note, Note::Unseen(_))) {
            design = design.with_classes_of(table);
            rows = design.encode(table, Part::Targets, gaps)?;
        }
        Ok(Some(Self { model, design, table, rows }))
    }

    /// The values of an `answer`. Its rough rows get a warning, unless they have one.
    fn warned<T>(&self, answer: Inferred<T>, warnings: &mut Vec<Warning>) -> T {
        let rows = Vec::from_iter(answer.rough.iter().map(|&row| self.rows.table_rows()[row]));
        if !rows.is_empty()
            && !warnings.iter().any(|warning| matches!(warning.kind, WarningKind::Rough(_)))
        {
            let places = first_few(&Vec::from_iter(rows.iter().map(|&row| self.table.place(row))));
            let message = format!(
                "few draws of the gaps suited the known values of {places}, so the answers there are rough; check those values"
            );
            warnings.push(Warning::new(WarningKind::Rough(rows), message));
        }
        answer.values
    }

    fn predict(&self, outputs: &[Output], warnings: &mut Vec<Warning>) -> Result<Content, Error> {
        let (x, mut blocks) = (self.rows.targets(), Vec::new());
        if outputs.contains(&Output::Imputed) {
            let filled = self.warned(self.model.impute(x)?, warnings);
            blocks.push(Block::new(self.design.targets(), filled).of_classes(&self.design));
        }
        if outputs.contains(&Output::LogDensity) {
            let logs = self.warned(self.model.log_density(x)?, warnings).into_iter().enumerate();
            let logs = logs.map(|(row, log)| if self.rows.is_blank(row) { f64::NAN } else { log });
            blocks.push(Block::column("log_density", logs));
        }
        Ok(rows_with_text(self.table, self.rows.table_rows().to_vec(), blocks))
    }

    fn sample(
        &self,
        count: usize,
        seed: u64,
        warnings: &mut Vec<Warning>,
    ) -> Result<Content, Error> {
        let x = self.rows.targets();
        require_some(count)?;
        require_room(count.saturating_mul(x.rows() * x.columns()), "draws")?;
        // The gaps are what was asked about.
        warnings.retain(|warning| !matches!(warning.kind, WarningKind::Table(Note::Kept(_))));
        let drawn = self.warned(self.model.sample_given(x, count, seed)?, warnings);
        let rows = self.rows.table_rows().iter().flat_map(|&row| std::iter::repeat_n(row, count));
        let blocks = vec![Block::new(self.design.targets(), drawn).of_classes(&self.design)];
        Ok(rows_with_text(self.table, rows.collect(), blocks))
    }

    /// A `value` of target `j`, as a table would write it.
    fn spelt(&self, j: usize, value: f64) -> Result<String, Error> {
        let mut cell = String::new();
        Table::from_columns(vec![("value".into(), self.design.decode(j, vec![value]))])?
            .write_cell(0, 0, &mut cell);
        Ok(cell)
    }

    fn outliers(&self, count: usize) -> Result<Content, Error> {
        let (x, names) = (self.rows.targets(), self.design.targets());
        let found = self.model.outliers(x, count)?;
        let rows = Vec::from_iter(found.iter().map(|outlier| self.rows.table_rows()[outlier.row]));
        let values = found
            .iter()
            .map(|outlier| self.spelt(outlier.column, x.get(outlier.row, outlier.column)));
        let expected = found.iter().map(|outlier| self.spelt(outlier.column, outlier.expected));
        let own = [
            ("row", Column::of_counts(rows.iter().map(|&row| self.table.position(row)).collect())),
            ("surprise", Column::Numbers(found.iter().map(|outlier| outlier.surprise).collect())),
            (
                "column",
                Column::Text(found.iter().map(|outlier| names[outlier.column].clone()).collect()),
            ),
            ("value", Column::Text(values.collect::<Result<_, _>>()?)),
            ("expected", Column::Text(expected.collect::<Result<_, _>>()?)),
            ("explains", Column::Numbers(found.iter().map(|outlier| outlier.explained).collect())),
        ];
        let spare = spare_text(&self.design, self.table, &[])
            .into_iter()
            .map(|j| (&self.table.names()[j], j));
        let spare = spare.filter(|(name, _)| own.iter().all(|column| column.0 != *name));
        let mut columns = Vec::from_iter(
            spare.filter_map(|(name, j)| Some((name.clone(), self.table.cells_in(j, &rows)?))),
        );
        columns.extend(own.into_iter().map(|(name, column)| (name.into(), column)));
        Ok(Content::Table(Table::from_columns(columns)?))
    }
}

fn gaps_unless(drop_missing: bool) -> Gaps {
    Gaps::default().dropping(drop_missing).keeping_targets(!drop_missing)
}

pub(super) fn outliers(
    file: &ModelFile,
    count: usize,
    table: &Table,
    drop_missing: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    if count == 0 {
        return Err(Error::Unsupported("ask for one outlier or more"));
    }
    let refusal = "this model cannot say which column makes a row odd; fit the default density";
    Asked::new(file, table, gaps_unless(drop_missing), warnings)?
        .ok_or(Error::Unsupported(refusal))?
        .outliers(count)
}

/// The answer to a `question` that a table's density takes in its own way, or that asks a density on
/// components about gaps. There is none for any other.
pub(super) fn content(
    file: &ModelFile,
    question: &Question,
    table: &Table,
    warnings: &mut Vec<Warning>,
) -> Result<Option<Content>, Error> {
    let gaps = gaps_unless(question.drop_missing);
    let outputs = match &question.topic {
        Topic::Predict(more) => [more, &[Output::LogDensity][..]].concat(),
        Topic::Only(output) => vec![output.clone()],
        &Topic::Sample { count, seed } => {
            let asked = Asked::new(file, table, gaps.lacking_targets(), warnings)?;
            return asked.map(|asked| asked.sample(count, seed, warnings)).transpose();
        }
        _ => return Ok(None),
    };
    match file.model() {
        Model::Table { .. } => {}
        Model::Density(_) if outputs.contains(&Output::Imputed) => {}
        _ => return Ok(None),
    }
    outputs.iter().try_for_each(|output| output.check(file.model()))?;
    require_gaps(&outputs, question.drop_missing)?;
    Asked::new(file, table, gaps, warnings)?
        .map(|asked| asked.predict(&outputs, warnings))
        .transpose()
}
