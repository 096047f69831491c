//! A model with states, as it applies to a table.

use treewise_linalg::Matrix;
use treewise_linalg::internal::add_scaled;
use treewise_prepare::{PrepareError, Prepared, Table};
use treewise_tca::States;

use super::file::ModelFile;
use super::filters::subtract_average;
use super::findings::Findings;
use super::kinds::Model;

/// Gives `rows` the mean of the fit. The filter keeps a recording's own offsets, which the states'
/// densities would take for signal.
fn move_to_mean_of(model: &States, rows: &mut Matrix) {
    let (count, mut shift) = (rows.rows(), vec![0.0; rows.columns()]);
    let states = model.separations().iter().zip(model.shares());
    states.for_each(|(state, &share)| add_scaled(&mut shift, share, state.mean()));
    (0..count).for_each(|i| add_scaled(&mut shift, -1.0 / count as f64, rows.row(i)));
    (0..count).for_each(|i| add_scaled(rows.row_mut(i), 1.0, &shift));
}

impl ModelFile {
    /// The model of one state alone, as a plain separation. It is `None` if there is no such state.
    pub fn of_state(&self, state: usize) -> Option<Self> {
        let separation = self.model.states()?.separations().get(state)?.clone();
        let mut file = Self::new(self.columns.clone(), Model::Separation(separation)).ok()?;
        file.specification =
            self.specification.clone().map(|spec| crate::Spec { states: None, ..spec });
        file.description = format!("State {state} of {}", self.description);
        (file.units, file.sampling) = (self.units.clone(), self.sampling);
        (file.difference, file.sequence) = (self.difference.clone(), self.sequence.clone());
        file.averaged.clone_from(&self.averaged);
        let verdicts = vec![self.kinds_in(state).to_vec()];
        file.findings = self.findings.clone().map(|found| Findings { verdicts, ..found });
        Some(file)
    }

    /// The `prepared` rows of `table` as the fit would see them, and the lengths of their segments.
    /// Drift would pass for a change of state, so a model with states applies its filter.
    #[doc(hidden)]
    pub fn as_fitted(
        &self,
        table: &Table,
        prepared: &Prepared<'_>,
    ) -> Result<(Matrix, Vec<usize>), PrepareError> {
        // A new recording need not come in trials.
        let (x, trials) =
            (prepared.samples(), self.sequence().filter(|name| table.find(name).is_ok()));
        let mut cuts = vec![0];
        for length in prepared.segments(table, trials)? {
            cuts.push(cuts[cuts.len() - 1] + length);
        }
        cuts.extend(prepared.padding().iter().flat_map(|rows| [rows.start, rows.end]));
        cuts.sort_unstable();
        cuts.dedup();
        let lengths = Vec::from_iter(cuts.windows(2).map(|ends| ends[1] - ends[0]));
        let mut values = vec![0.0; x.rows() * x.columns()];
        x.copy_rows(0, &mut values);
        let filter = self.cutoffs().filter(table.rate().or(self.rate()))?;
        if !filter.is_empty() {
            values = filter.apply_to_rows(values, x.columns(), &lengths)?;
        }
        subtract_average(&mut values, x.columns(), &self.averaged);
        let mut rows = Matrix::from_vec(values, x.rows(), x.columns())?;
        if let Some(model) = self.model.states().filter(|_| self.high_pass().is_some()) {
            move_to_mean_of(model, &mut rows);
        }
        Ok((rows, lengths))
    }
}
