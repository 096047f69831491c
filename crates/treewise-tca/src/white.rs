//! The whitened data that every method starts from.

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_linalg::Whitening;
use treewise_linalg::internal::{Signals, map_to_signals};

use crate::common::Common;
use crate::{Samples, TcaError};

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
        if columns >= rows && components.is_none() {
            x.check_finite()?;
            return Err(TcaError::Transposed { rows, columns });
        }
        if columns > MOST_COLUMNS {
            return Err(TcaError::TooManyColumns { columns, most: MOST_COLUMNS });
        }
        let whitening = Whitening::fit(x)?;
        let components = components.unwrap_or(whitening.rank());
        let whitening = whitening.truncated(components)?;
        if components > most {
            return Err(TcaError::TooManyComponents { method, components, most });
        }
        let signals = map_to_signals(x, whitening.mean(), whitening.forward());
        Ok(Self { subsample: subsample(&signals), whitening, signals })
    }

    /// The number of components.
    pub fn size(&self) -> usize {
        self.signals.count()
    }

    /// The subsample, or all the rows.
    pub(crate) fn coarse(&self) -> &Signals {
        self.subsample.as_ref().unwrap_or(&self.signals)
    }
}

/// One row from each of many equal stretches. Chance picks it, so that no rhythm is aliased.
fn subsample(signals: &Signals) -> Option<Signals> {
    let (rows, kept) = (signals.samples(), (96 * signals.count()).max(2048));
    (rows >= 2 * kept).then(|| {
        let mut rng = random_stream(0, 0);
        let picks = (0..kept).map(|k| rng.random_range(k * rows / kept..(k + 1) * rows / kept));
        signals.select_samples(&picks.collect::<Vec<_>>())
    })
}
