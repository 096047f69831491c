//! The best graph on components, from several starts.

use treewise_core::Samples;
use treewise_linalg::{Matrix, Whitening};
use treewise_tca::{TcaConfig, TcaError};

use super::model::ComponentGraph;
use super::search::{Search, State};
use crate::column::spread_rows;
use crate::search::Effort;

/// The rows that find the graph, at least and for each component.
const SEARCH_ROWS: usize = 2000;
const ROWS_A_COMPONENT: usize = 100;
/// The most that a later start might make up, in nats for each value.
const FAR_SHORT: f64 = 0.06;
/// With fewer rows than this for each entry of W, W finds patterns in noise that its description length
/// does not pay for. One row in so many is then held out, to judge it against principal components.
const ROWS_A_WEIGHT: f64 = 4.0;
const HELD_OUT: usize = 5;

/// A fitted graph on components.
pub(crate) struct Found {
    pub(crate) graph: ComponentGraph,
    /// The nats that describe it.
    pub(crate) cost: f64,
    /// Whether its W was fitted by likelihood.
    pub(crate) is_free: bool,
}

fn rows_of(x: Samples<'_>, rows: &[usize]) -> Matrix {
    Matrix::from_fn(rows.len(), x.columns(), |i, j| x.get(rows[i], j))
}

fn whitening(x: Samples<'_>) -> Result<Whitening, TcaError> {
    let combined = "some columns are combinations of the others, or the rows are too few; leave some columns out";
    Some(Whitening::fit(x)?)
        .filter(|whitening| whitening.rank() == x.columns())
        .ok_or(TcaError::NoDensity(combined))
}

/// The best graph that is found from the components of each of some `starts`. Each row of `x` has this
/// `weight`.
///
/// There is none if a start falls far short of a `rival` description length for each row.
pub(crate) fn fit_graph(
    x: Samples<'_>,
    weight: f64,
    starts: &[TcaConfig],
    rival: f64,
    effort: Effort<'_>,
) -> Result<Option<Found>, TcaError> {
    let (whole, size) = (Search { x, weight, effort }, x.columns());
    let found = |state: State| {
        Some(Found { graph: state.graph()?, cost: whole.cost(&state), is_free: state.is_free })
    };
    let is_scarce = whole.rows() < ROWS_A_WEIGHT * (size * size) as f64;
    let (held, kept): (Vec<_>, Vec<_>) =
        spread_rows(x.rows(), SEARCH_ROWS.max(ROWS_A_COMPONENT * size))
            .into_iter()
            .partition(|row| is_scarce && row % HELD_OUT == 0);
    let (held, few) = (rows_of(x, &held), rows_of(x, &kept));
    let (search, white) = (Search { x: few.samples(), ..whole }, whitening(few.samples())?);
    let held_out = |state: &State| {
        state.graph().map_or(f64::MIN, |graph| graph.log_densities(held.samples()).iter().sum())
    };
    let principal = is_scarce.then(|| held_out(&search.principal(&white)));

    let mut best = None::<(State, f64)>;
    for start in starts {
        let start = start.fit(few.samples())?;
        if start.components() < size {
            return Err(TcaError::Degenerate);
        }
        let state = search.run(&start)?;
        if principal.is_some_and(|principal| principal > held_out(&state)) {
            break;
        }
        let length = search.length(&state)
            - search.cost(&state) * (1.0 / search.rows() - 1.0 / whole.rows());
        best = best.filter(|best| best.1 < length).or(Some((state, length)));
        if best.as_ref().is_some_and(|best| best.1 > rival + FAR_SHORT * size as f64) {
            return Ok(None);
        }
    }
    let Some((mut state, _)) = best else { return Ok(found(whole.principal(&whitening(x)?))) };
    whole.finish(&mut state)?;
    Ok(found(state))
}
