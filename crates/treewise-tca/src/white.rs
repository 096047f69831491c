//! The whitened data that every method starts from.

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_linalg::internal::{Isa, Signals, combine, map_to_signals, whiten};
use treewise_linalg::{Whitening, WhiteningError};

use crate::common::Common;
use crate::spikes::wild_rows;
use crate::{Matrix, Samples, TcaError};

const MOST_COLUMNS: usize = 4096;
/// The most components of any separation.
pub const MOST_COMPONENTS: usize = 512;

/// Whitened data.
pub struct White {
    pub(crate) whitening: Whitening,
    /// A signal for each component.
    pub signals: Signals,
    /// Rows enough to find the structure, if there are many more.
    pub(crate) subsample: Option<Signals>,
    /// The rows that hold a value far beyond the rest of its column.
    pub(crate) wild_rows: Vec<usize>,
}

impl White {
    /// Whitens `x` for a `method` that takes at most `most` components.
    pub fn new(
        x: Samples<'_>,
        common: &Common,
        method: &'static str,
        most: usize,
    ) -> Result<Self, TcaError> {
        let (rows, columns, components) = (x.rows(), x.columns(), common.components);
        check_shape(x, common)?;
        let check_count = |components: usize| {
            if components > most {
                Err(TcaError::TooManyComponents { method, components, most })
            } else {
                Ok(())
            }
        };
        let resolution = common.resolution.as_deref().unwrap_or_default();
        match components {
            // More components than the data could have are refused below, with its rank.
            Some(components) if components <= columns.min(rows) => check_count(components)?,
            // The rank alone is much quicker to find than all the components.
            None if columns > MOST_COMPONENTS => {
                check_count(whiten(x, resolution, Some(1))?.rank())?
            }
            _ => {}
        }
        let whitening = whiten(x, resolution, components).map_err(|error| match error {
            WhiteningError::Components { components, .. }
                if (1..=columns).contains(&components) =>
            {
                blame_spikes(wild_rows(x, &vec![f64::INFINITY; columns]), error.into())
            }
            error => error.into(),
        })?;
        check_count(whitening.forward().rows())?;
        let signals = map_to_signals(x, whitening.mean(), whitening.forward());
        let wild_rows = wild_rows(x, whitening.deviation());
        Ok(Self { subsample: subsample(&signals), whitening, signals, wild_rows })
    }

    /// The number of components.
    pub fn size(&self) -> usize {
        self.signals.count()
    }

    /// What takes the standardised columns to the white data.
    #[cfg(feature = "refine")]
    pub(crate) fn standardised_forward(&self) -> Matrix {
        let (forward, deviation) = (self.whitening.forward(), self.whitening.deviation());
        Matrix::from_fn(self.size(), deviation.len(), |k, j| forward[(k, j)] * deviation[j])
    }

    /// The subsample, or all the rows.
    pub(crate) fn coarse(&self) -> &Signals {
        self.subsample.as_ref().unwrap_or(&self.signals)
    }
}

/// Refuses a table whose shape no separation takes, before any work on it.
pub fn check_shape(x: Samples<'_>, common: &Common) -> Result<(), TcaError> {
    let (rows, columns) = (x.rows(), x.columns());
    if columns >= rows && common.components.is_none() {
        x.check_finite()?;
        return Err(TcaError::Transposed { rows, columns });
    }
    if columns > MOST_COLUMNS {
        return Err(TcaError::TooManyColumns { columns, most: MOST_COLUMNS });
    }
    if common.resolution.as_ref().is_some_and(|steps| steps.len() != columns) {
        return Err(TcaError::Option("the resolution needs one step for each column"));
    }
    Ok(())
}

/// The `error` for too low a rank, unless some wild `rows` may be what hides the other directions.
pub(crate) fn blame_spikes(rows: Vec<usize>, error: TcaError) -> TcaError {
    if rows.is_empty() { error } else { TcaError::Spikes { rows } }
}

/// The components `w` times `signals`.
pub(crate) fn components_of(signals: &Signals, w: &Matrix) -> Signals {
    let mut components = Signals::zeros(w.rows(), signals.samples());
    combine(Isa::best(), w, &Vec::from_iter(0..w.rows()), signals, &mut components);
    components
}

/// One of the `rows` from each of at most `kept` equal stretches. It is picked at random, so that
/// no rhythm is aliased.
pub(crate) fn spread_rows(rows: usize, kept: usize) -> Vec<usize> {
    let (mut rng, kept) = (random_stream(0, 0), kept.min(rows));
    (0..kept).map(|k| rng.random_range(k * rows / kept..(k + 1) * rows / kept)).collect()
}

fn subsample(signals: &Signals) -> Option<Signals> {
    let (rows, kept) = (signals.samples(), (96 * signals.count()).max(2048));
    (rows >= 2 * kept).then(|| signals.select_samples(&spread_rows(rows, kept)))
}
