//! The importances that a model file keeps for its summary.

use treewise_core::Control;
use treewise_core::internal::Run;
use treewise_prepare::Encoded;

use crate::error::Error;
use crate::explain::{Explainer, Importance};
use crate::model::Model;

/// All the shuffles together predict about so many times the fitted rows, which a fit passes over
/// hundreds of times.
const PASSES: usize = 4;
const LEAST_ROWS: usize = 128;
const MOST_ROWS: usize = 1024;

/// The importances of a `model`, on a sample of the `rows` that it was fitted to.
pub(super) fn of_fit(
    model: &Model,
    rows: &Encoded,
    control: &Control,
) -> Result<Vec<Importance>, Error> {
    let inputs = model.tree().map_or(0, |(design, _)| design.input_columns().len() + design.lags());
    let Some(sample) = (PASSES * rows.table_rows().len()).checked_div(inputs) else {
        return Ok(Vec::new());
    };
    Run::start(control, |run| {
        let explainer =
            Explainer::new(model, rows, true, sample.clamp(LEAST_ROWS, MOST_ROWS), run.seed());
        // A model is not lost for want of a line in its summary.
        Ok(explainer.and_then(|explainer| explainer.importances()).unwrap_or_default())
    })
}
