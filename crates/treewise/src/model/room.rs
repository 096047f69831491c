//! A table as the recording that a convolutive separation takes.

use treewise_prepare::{PrepareError, Prepared, Table};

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
}
