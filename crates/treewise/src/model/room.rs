//! A table as the recording that a convolutive separation takes.

use treewise_linalg::Matrix;
use treewise_prepare::{PrepareError, Prepared, Table};
use treewise_rooms::Recording;

use super::clean::CleanError;
use super::file::ModelFile;

impl ModelFile {
    /// The lengths of the unbroken runs of the rows that were `prepared` from `table`, for a model
    /// whose filters suit only the sample rate of its fit.
    #[doc(hidden)]
    pub fn segments_at_fitted_rate(
        &self,
        table: &Table,
        prepared: &Prepared<'_>,
    ) -> Result<Vec<usize>, PrepareError> {
        if let Some((found, fitted)) = table.rate().zip(self.rate())
            && (found / fitted - 1.0).abs() > 1e-4
        {
            return Err(PrepareError::OtherRate { found, fitted });
        }
        // A new recording need not come in trials.
        prepared.segments(table, self.sequence().filter(|name| table.find(name).is_ok()))
    }

    /// The rows that were `prepared` from `table`, less some components or sources.
    pub(super) fn subtract(
        &self,
        table: &Table,
        prepared: &Prepared<'_>,
        components: &[usize],
    ) -> Result<Matrix, CleanError> {
        let x = prepared.samples();
        if let Some(model) = self.model().room() {
            let lengths = self.segments_at_fitted_rate(table, prepared)?;
            return Ok(model.remove(Recording::segments(x, &lengths), components)?);
        }
        Ok(self.model().separation().ok_or(CleanError::NoComponents)?.remove(x, components)?)
    }
}
