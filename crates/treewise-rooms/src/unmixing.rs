//! The unmixing matrices, and their update by iterative projection (Ono 2011).
//!
//! With fewer sources than channels, the rest is a steady Gaussian background that is uncorrelated
//! with the sources (Scheibler and Ono 2019). In white coordinates the mixing matrix is then the
//! pseudo-inverse of W, and ln det W Wᴴ is the Jacobian's term, so one update serves both cases.

use treewise_core::internal::map_items_with;
use treewise_linalg::internal::ln;

use crate::band::{BAND, Band, BandMatrix, inner};
use crate::filter::Filter;
use crate::powers::Powers;
use crate::simd::vectorised;
use crate::spectra::Spectra;
use crate::whitener::Whitener;

/// For each band, W: sources by white coordinates.
#[derive(Clone, Debug)]
pub(crate) struct Unmixing(Vec<BandMatrix>);

/// One thread's buffers.
struct Workspace {
    covariances: Vec<BandMatrix>,
    gram: BandMatrix,
    coefficients: Vec<Band<f64>>,
    column: Vec<Band<f64>>,
}

impl Workspace {
    fn new(sources: usize, channels: usize) -> Self {
        Self {
            covariances: vec![BandMatrix::zeros(channels, channels); sources],
            gram: BandMatrix::zeros(sources, sources),
            coefficients: vec![Band::ZERO; sources],
            column: vec![Band::ZERO; channels],
        }
    }

    #[inline(always)]
    fn factorise_gram(&mut self, w: &BandMatrix) {
        for i in 0..w.rows {
            for j in 0..=i {
                self.gram[(i, j)] = inner(w.row(i), w.row(j));
            }
        }
        self.gram.factorise();
    }

    /// Leaves one column of the pseudo-inverse Wᴴ (W Wᴴ)⁻¹ in `column`.
    #[inline(always)]
    fn find_mixing_column(&mut self, w: &BandMatrix, source: usize) {
        self.factorise_gram(w);
        self.coefficients.fill(Band::ZERO);
        self.coefficients[source] = Band::real(1.0);
        self.gram.solve(&mut self.coefficients);
        for (channel, value) in self.column.iter_mut().enumerate() {
            *value = Band::ZERO;
            for (row, &coefficient) in self.coefficients.iter().enumerate() {
                *value = *value + w[(row, channel)].conj() * coefficient;
            }
        }
    }

    /// Replaces a row of W by the best one, given the others and the factorised covariances.
    #[inline(always)]
    fn project(&mut self, w: &mut BandMatrix, source: usize) {
        self.find_mixing_column(w, source);
        let row = w.row_mut(source);
        row.copy_from_slice(&self.column);
        self.covariances[source].solve(row);
        let gain = inner(row, &self.column).inverse_root();
        for value in row {
            *value = value.conj().scaled(&gain);
        }
    }

    /// The sum over the band of ln det W Wᴴ.
    #[inline(always)]
    fn log_determinant(&mut self, w: &BandMatrix) -> f64 {
        self.factorise_gram(w);
        let mut sums = [0.0; BAND];
        for i in 0..w.rows {
            for (sum, &inverse_root) in sums.iter_mut().zip(&self.gram[(i, i)].re) {
                *sum -= 2.0 * ln(inverse_root);
            }
        }
        sums.iter().sum()
    }
}

impl Unmixing {
    /// Takes the first white coordinates for the sources.
    pub(crate) fn identity(spectra: &Spectra, sources: usize) -> Self {
        Self(vec![BandMatrix::identity(sources, spectra.channels); spectra.bands()])
    }

    pub(crate) fn sources(&self) -> usize {
        self.0[0].rows
    }

    pub(crate) fn bands(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub(crate) fn band(&self, band: usize) -> &BandMatrix {
        &self.0[band]
    }

    /// Lowers the mean of weight times power, less the Jacobian's term, by `sweeps` updates of every row.
    pub(crate) fn update(&mut self, spectra: &Spectra, weights: &Powers, sweeps: usize) {
        let sources = self.sources();
        let bands = self.0.iter_mut().enumerate();
        let workspace = || Workspace::new(sources, spectra.channels);
        map_items_with(bands, 4, workspace, |work, (band, w)| {
            vectorised!(spectra.isa, simd => {
                spectra.weighted_covariances(simd, band, weights, &mut work.covariances);
                for covariance in &mut work.covariances {
                    covariance.factorise();
                }
                for step in 0..sweeps * sources {
                    work.project(w, step % sources);
                }
            });
        });
    }

    /// The mean of ln det W Wᴴ over the bins, for each source.
    pub(crate) fn jacobian(&self, spectra: &Spectra) -> f64 {
        let (mut work, mut sum) = (Workspace::new(self.sources(), spectra.channels), 0.0);
        vectorised!(spectra.isa, _simd => for w in &self.0 {
            sum += work.log_determinant(w);
        });
        sum / (self.bands() * BAND * self.sources()) as f64
    }

    /// For each band, the map from the sources to the channels that they best predict.
    pub(crate) fn mixing(&self, spectra: &Spectra) -> Vec<BandMatrix> {
        let mut work = Workspace::new(self.sources(), spectra.channels);
        let band = |(w, whitener): (&BandMatrix, &Whitener)| {
            let mut adjoint = BandMatrix::zeros(w.rows, w.columns);
            for source in 0..w.rows {
                work.find_mixing_column(w, source);
                for (out, value) in adjoint.row_mut(source).iter_mut().zip(&work.column) {
                    *out = value.conj();
                }
            }
            whitener.backward.times_adjoint(&adjoint)
        };
        self.0.iter().zip(&spectra.whiteners).map(band).collect()
    }

    /// The filters from the channels to the sources and back. Each source's scale is arbitrary.
    pub(crate) fn filters(&self, spectra: &Spectra) -> (Filter, Filter) {
        let bands = self.0.iter().zip(&spectra.whiteners);
        let unmixing: Vec<_> =
            bands.map(|(w, whitener)| w.times_adjoint(&whitener.forward.adjoint())).collect();
        let filter = |bands: &[BandMatrix]| {
            Filter::from_fn(bands[0].rows, bands[0].columns, spectra.bins, |i, j, bin| {
                bands[bin / BAND][(i, j)].at(bin % BAND)
            })
        };
        (filter(&unmixing), filter(&self.mixing(spectra)))
    }

    /// Exchanges two sources in one bin.
    pub(crate) fn swap(&mut self, bin: usize, first: usize, second: usize) {
        let (w, at) = (&mut self.0[bin / BAND], bin % BAND);
        for channel in 0..w.columns {
            let [a, b] = [first, second].map(|row| w[(row, channel)].at(at));
            w[(first, channel)].set(at, b);
            w[(second, channel)].set(at, a);
        }
    }
}
