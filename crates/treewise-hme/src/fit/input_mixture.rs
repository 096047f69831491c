//! Fitting the Gaussian mixture that missing inputs are drawn from.

use rand::seq::SliceRandom;
use treewise_core::internal::Run;
use treewise_core::{Control, Stop};
use treewise_linalg::Matrix;

use crate::data::error::HmeError;
use crate::data::input_mixture::InputMixture;
use crate::data::observations::Observations;
use crate::data::scaling::Scaling;
use crate::fit::mixture::MixtureConfig;
use crate::predict::mixture::Mixture;
use crate::search::effort::Effort;

/// The most variables of the mixture: where the fit has gaps, and where it is only kept in reserve.
const MOST_VARIABLES: usize = 512;

const MOST_RESERVE_VARIABLES: usize = 128;

const MOST_COMPONENTS: usize = 8;
const RESERVE_STEPS: usize = 20;

/// The mixture of the inputs, if the model takes gaps and has inputs, but not too many. If the
/// mixture fills gaps of these rows and did not converge, also the reason.
pub(super) fn fit_input_mixture(
    run: Run<'_>,
    effort: &Effort,
    scaling: &Scaling,
    data: &Observations<'_>,
) -> Result<(Option<InputMixture>, Option<Stop>), HmeError> {
    if !scaling.takes_gaps {
        return Ok((None, None));
    }
    let has_gaps = !scaling.incomplete_rows(data.inputs, 0..data.rows()).0.is_empty();
    let columns = scaling.filled_columns();
    let width = columns.inputs.len() + columns.targets.len();
    if columns.inputs.is_empty()
        || width > (if has_gaps { MOST_VARIABLES } else { MOST_RESERVE_VARIABLES })
    {
        return Ok((None, None));
    }
    let (limit, (most_rows, tolerance)) =
        (effort.iteration_limit(), if has_gaps { (8192, 2e-5) } else { (2048, 2e-3) });
    // A mixture that is only kept in reserve has no part in the fit, and can be rough.
    let steps = if has_gaps { limit } else { limit.min(RESERVE_STEPS) };
    let mut rows: Vec<usize> =
        (0..data.rows()).filter(|&row| data.given_weight(row) > 0.0).collect();
    rows = rows.partial_shuffle(&mut run.rng(u64::MAX - 1), most_rows).0.to_vec();
    let values = rows.iter().flat_map(|&row| scaling.filled_row(&columns, (*data).into(), row));
    let x = Matrix::from_vec(values.collect(), rows.len(), width)?;
    let total: f64 = rows.iter().map(|&row| data.given_weight(row)).sum();
    let weights: Vec<f64> =
        rows.iter().map(|&row| data.given_weight(row) / total * rows.len() as f64).collect();

    let config = MixtureConfig::default().missing_values(true).starts(1).max_iterations(steps);
    let config = config.tolerance(tolerance).control(Control::default().seed(run.seed()));
    let mut best: Option<Mixture> = None;
    for count in 1..=(rows.len() / (8 * width)).clamp(1, MOST_COMPONENTS) {
        run.tick("modelling the inputs", count, 0.0)?;
        let Ok(next) = config.clone().components(count).fit_weighted(x.samples(), &weights) else {
            break;
        };
        if best
            .as_ref()
            .is_some_and(|best| best.summary().score.bic() <= next.summary().score.bic())
        {
            break;
        }
        best = Some(next);
    }
    let stop = best.as_ref().map(|best| best.report().stop);
    let input_mixture = best.map(|mixture| {
        let mut covariances = mixture.covariances();
        // A little variance keeps a column that repeats others, or that these rows leave constant,
        // invertible.
        for covariance in &mut covariances {
            (0..width).for_each(|j| covariance[(j, j)] += 1e-6);
        }
        InputMixture { weights: mixture.weights(), means: mixture.means(), covariances }
    });
    Ok((input_mixture, stop.filter(|&stop| has_gaps && stop != Stop::Converged)))
}
