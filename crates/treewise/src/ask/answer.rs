//! What a model says of a table.

use std::borrow::Cow;

use treewise_linalg::Matrix;
use treewise_prepare::{Column, Design, PrepareError, Table};

use crate::error::Error;
use crate::model::{BandLoss, Removal, Scores};
use crate::warning::Warning;

/// Some columns of an answer.
#[derive(Clone, Debug)]
pub(super) struct Block {
    pub(super) names: Vec<String>,
    pub(super) values: Matrix,
    /// The design whose classes or dates the values stand for, if they do.
    classes: Option<Design>,
}

impl Block {
    pub(super) fn new(names: Vec<String>, values: Matrix) -> Self {
        Self { names, values, classes: None }
    }

    pub(super) fn column(name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<f64> = values.into_iter().collect();
        let rows = values.len();
        Self::new(vec![name.into()], Matrix::from_vec(values, rows, 1).expect("one value a row"))
    }

    /// Columns that are named `prefix_0`, `prefix_1` and so on.
    pub(super) fn numbered(prefix: &str, values: Matrix) -> Self {
        Self::new((0..values.columns()).map(|k| format!("{prefix}_{k}")).collect(), values)
    }

    /// Takes the values for each target of `design` that has classes as their numbers. Each target has
    /// as many columns as the others.
    pub(super) fn of_classes(self, design: &Design) -> Self {
        let has_classes = (0..design.targets().len()).any(|j| design.is_coded(j));
        Self { classes: (has_classes || design.takes_any_column()).then(|| design.clone()), ..self }
    }

    /// The block with a row for each of `all`. Its own rows are `some` of those, and the others get gaps.
    pub(super) fn stretched(self, some: &[usize], all: &[usize]) -> Self {
        if some == all {
            return self;
        }
        let values = Matrix::from_fn(all.len(), self.names.len(), |i, j| {
            some.binary_search(&all[i]).map_or(f64::NAN, |at| self.values[(at, j)])
        });
        Self { values, ..self }
    }

    fn cells(&self, j: usize) -> Column {
        let values = self.values.samples().column(j).collect();
        match &self.classes {
            Some(design) => design.decode(j * design.targets().len() / self.names.len(), values),
            None => Column::Numbers(values),
        }
    }
}

/// What an answer holds, apart from the table that it is about.
#[derive(Clone, Debug)]
pub(super) enum Content {
    /// A row for each of these rows of the table, whose `carried` columns stand first.
    Rows {
        rows: Vec<usize>,
        carried: Vec<usize>,
        blocks: Vec<Block>,
    },
    /// The table, less these components.
    Cleaned {
        removal: Removal,
        components: Vec<usize>,
    },
    /// Columns whose rows are none of the table's.
    Free(Vec<Block>),
    /// The same, after a column of this `name` that says what each row is about.
    Labelled {
        name: String,
        labels: Column,
        blocks: Vec<Block>,
    },
    /// A table of its own, with text among its columns.
    Table(Table),
    Scores(Scores),
}

/// What a model says of a table.
#[derive(Clone, Debug)]
pub struct Answer<'a> {
    pub(super) source: Cow<'a, Table>,
    pub(super) content: Content,
    pub(super) warnings: Vec<Warning>,
    /// Whether a row of empty cells in the table keeps its place in the answer.
    pub(super) keeps_blank_rows: bool,
}

fn columns_of(blocks: &[Block]) -> impl Iterator<Item = (String, Column)> {
    blocks.iter().flat_map(|block| {
        block.names.iter().enumerate().map(|(j, name)| (name.clone(), block.cells(j)))
    })
}

impl Answer<'_> {
    /// The answer's columns. Where its rows follow the table's, the table's spare text, such as
    /// names and dates, comes first. Scores have no columns.
    pub fn table(&self) -> Result<Table, Error> {
        let source = &*self.source;
        let table = match &self.content {
            Content::Rows { rows, carried, blocks } => {
                let cells =
                    |&j: &usize| Some((source.names()[j].clone(), source.cells_in(j, rows)?));
                let columns = carried.iter().filter_map(cells).chain(columns_of(blocks));
                source.derive(rows, columns.collect())?
            }
            Content::Cleaned { removal, .. } => removal.within(source)?,
            Content::Free(blocks) => Table::from_columns(columns_of(blocks).collect())?,
            Content::Labelled { name, labels, blocks } => {
                let first = [(name.clone(), labels.clone())];
                Table::from_columns(first.into_iter().chain(columns_of(blocks)).collect())?
            }
            Content::Table(table) => table.clone(),
            Content::Scores(_) => return Err(PrepareError::Empty("column").into()),
        };
        Ok(self.finished(table))
    }

    fn finished(&self, table: Table) -> Table {
        if self.keeps_blank_rows { table } else { table.without_blank_rows() }
    }

    /// As [`Self::table`], without a copy of the numbers where they are all of it.
    #[doc(hidden)]
    pub fn into_table(mut self) -> Result<Table, Error> {
        let (rows, names, values) = match &mut self.content {
            Content::Rows { rows, carried, blocks } if carried.is_empty() => {
                match &mut blocks[..] {
                    [Block { names, values, classes: None }] => (rows, names, values),
                    _ => return self.table(),
                }
            }
            Content::Cleaned { removal, .. } if removal.names == self.source.names() => {
                (&mut removal.rows, &mut removal.names, &mut removal.values)
            }
            _ => return self.table(),
        };
        let columns = names.drain(..).map(|name| (name, None)).collect();
        let table = Table::around_rows(std::mem::take(values).into_vec(), rows.len(), columns)?;
        let table = self.source.adopt(rows, table)?;
        Ok(self.finished(table))
    }

    /// The model's own columns of [`Self::table`], without any that are carried over. A class is
    /// its number among the design's classes.
    pub fn into_numbers(self) -> Matrix {
        let mut blocks = match self.content {
            Content::Rows { blocks, .. }
            | Content::Labelled { blocks, .. }
            | Content::Free(blocks) => blocks,
            Content::Cleaned { removal, .. } => return removal.values,
            Content::Table(table) => {
                let Ok(x) = table.block() else { return Matrix::default() };
                return Matrix::from_fn(x.rows(), x.columns(), |i, j| x.get(i, j));
            }
            Content::Scores(_) => return Matrix::default(),
        };
        if blocks.len() == 1 {
            return blocks.remove(0).values;
        }
        let rows = blocks.first().map_or(0, |block| block.values.rows());
        let width = blocks.iter().map(|block| block.names.len()).sum();
        let row = |i| blocks.iter().flat_map(move |block| block.values.row(i)).copied();
        Matrix::from_vec((0..rows).flat_map(row).collect(), rows, width).expect("blocks are alike")
    }

    /// Scales each of the model's columns that exceeds 1 in size down to a peak of 1, as for audio.
    #[must_use]
    #[doc(hidden)]
    pub fn within_full_scale(mut self) -> Self {
        if let Content::Rows { blocks, .. } = &mut self.content {
            for Block { values, .. } in blocks {
                let peak =
                    |j| values.samples().column(j).fold(1.0, |peak, x: f64| x.abs().max(peak));
                let peaks: Vec<f64> = (0..values.columns()).map(peak).collect();
                let cells = values.as_mut_slice().iter_mut();
                cells.zip(peaks.iter().cycle()).for_each(|(value, peak)| *value /= peak);
            }
        }
        self
    }

    /// The scores, if those were asked for.
    pub fn scores(&self) -> Option<&Scores> {
        if let Content::Scores(scores) = &self.content { Some(scores) } else { None }
    }

    /// After cleaning: the components that were removed, and for each of the model's columns the
    /// root mean square of its change, over its deviation.
    pub fn removed(&self) -> Option<(&[usize], &[f64])> {
        match &self.content {
            Content::Cleaned { removal, components } => Some((components, &removal.changes)),
            _ => None,
        }
    }

    /// After cleaning: the power that each band lost, if the rate is known and the rows span a few
    /// seconds.
    pub fn band_losses(&self) -> &[BandLoss] {
        if let Content::Cleaned { removal, .. } = &self.content { &removal.bands } else { &[] }
    }

    /// What was left out, and what to know before trusting the answer.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
