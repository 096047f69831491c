//! The numbers that a design takes from a table.

use std::ops::Range;
use std::sync::Arc;

use treewise_core::Samples;

use crate::Note;

/// Inputs, targets and the columns of other roles, with the same rows. A gap that was kept is NaN.
#[derive(Clone, Debug)]
pub struct Encoded {
    pub(crate) rows: Vec<usize>,
    /// Whether each row begins a sequence.
    pub(crate) starts: Vec<bool>,
    pub(crate) input_count: usize,
    pub(crate) target_count: usize,
    /// The inputs, and then the targets, lie column by column.
    pub(crate) inputs: Vec<f64>,
    pub(crate) targets: Vec<f64>,
    pub(crate) weights: Option<Vec<f64>>,
    pub(crate) offsets: Option<Vec<f64>>,
    pub(crate) trials: Option<Vec<f64>>,
    pub(crate) censored: Option<Vec<f64>>,
    pub(crate) subjects: Option<Vec<usize>>,
    pub(crate) input_names: Arc<[String]>,
    pub(crate) notes: Vec<Note>,
}

impl Encoded {
    fn view<'a>(&self, values: &'a [f64], width: usize) -> Samples<'a> {
        Samples::column_major(values, self.rows.len(), width).expect("each row has every value")
    }

    /// The inputs.
    pub fn inputs(&self) -> Samples<'_> {
        self.view(&self.inputs, self.input_count)
    }

    /// The targets. They are all NaN unless they were asked for.
    pub fn targets(&self) -> Samples<'_> {
        self.view(&self.targets, self.target_count)
    }

    /// The weights.
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// The offsets.
    pub fn offsets(&self) -> Option<&[f64]> {
        self.offsets.as_deref()
    }

    /// The numbers of trials.
    pub fn trials(&self) -> Option<&[f64]> {
        self.trials.as_deref()
    }

    /// The flags that are 1 where the target is only a lower bound.
    pub fn censored(&self) -> Option<&[f64]> {
        self.censored.as_deref()
    }

    /// Each row's subject. They are numbered from 0, in the order in which the table has them.
    pub fn subjects(&self) -> Option<&[usize]> {
        self.subjects.as_deref()
    }

    /// The name of each input.
    #[doc(hidden)]
    pub fn input_names(&self) -> &[String] {
        &self.input_names
    }

    /// These rows, and so many `more` that go on from the last, and whose targets are missing.
    pub(crate) fn extended(&self, more: usize) -> Self {
        let count = self.rows.len();
        let mut all = self.select((0..count + more).map(|row| row.min(count - 1)));
        all.starts[count..].fill(false);
        all.targets
            .chunks_exact_mut(count + more)
            .for_each(|column| column[count..].fill(f64::NAN));
        all
    }

    /// The same rows, each of which takes its values of some `inputs` from its `donor` among the rows
    /// of `source`.
    #[must_use]
    #[doc(hidden)]
    pub fn with_inputs_of(
        &self,
        source: &Self,
        inputs: Range<usize>,
        donor: impl Fn(usize) -> usize,
    ) -> Self {
        let (mut changed, count, given) = (self.clone(), self.rows.len(), source.inputs());
        for input in inputs {
            for (row, value) in changed.inputs[input * count..][..count].iter_mut().enumerate() {
                *value = given.get(donor(row), input);
            }
        }
        changed
    }

    /// The row of the table that each row came from.
    pub fn table_rows(&self) -> &[usize] {
        &self.rows
    }

    /// The rows of each sequence. A sequence ends at a dropped row, and where the design's column changes.
    pub fn lengths(&self) -> Vec<usize> {
        self.starts.chunk_by(|_, &starts| !starts).map(<[_]>::len).collect()
    }

    /// Whether all the targets of `row` are missing.
    #[doc(hidden)]
    pub fn is_blank(&self, row: usize) -> bool {
        (0..self.target_count).all(|j| self.targets().get(row, j).is_nan())
    }

    /// What was left out.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Only these `rows`, in this order. Numbers past the last row are skipped.
    #[must_use]
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<usize> = rows.into_iter().filter(|&row| row < self.rows.len()).collect();
        let pick = |values: &Vec<f64>| {
            let columns = values.chunks_exact(self.rows.len().max(1));
            columns.flat_map(|column| rows.iter().map(|&row| column[row])).collect()
        };
        Self {
            rows: rows.iter().map(|&row| self.rows[row]).collect(),
            starts: rows.iter().map(|&row| self.starts[row]).collect(),
            input_count: self.input_count,
            target_count: self.target_count,
            inputs: pick(&self.inputs),
            targets: pick(&self.targets),
            weights: self.weights.as_ref().map(pick),
            offsets: self.offsets.as_ref().map(pick),
            trials: self.trials.as_ref().map(pick),
            censored: self.censored.as_ref().map(pick),
            subjects: self.subjects.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect()),
            input_names: self.input_names.clone(),
            notes: self.notes.clone(),
        }
    }
}
