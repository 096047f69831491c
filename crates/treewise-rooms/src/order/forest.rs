//! An order from the Chow-Liu tree over bands.
//!
//! The low and the high bands of a voice are loud at different times, so no one envelope suits them
//! all. Each band is matched only with the band on which it depends most.

use treewise_graph::{EdgePrior, max_weight_forest};
use treewise_linalg::internal::{map_indices, map_pairs};

use super::Envelopes;
use super::assignment::Assignment;
use crate::band::BAND;
use crate::unmixing::Unmixing;

/// Passes that match each bin with the rest of its band.
const PASSES: usize = 3;

/// Orders the bins within each band, and then the bands along the edges of the tree.
pub(crate) fn order_along_forest(envelopes: &mut Envelopes, unmixing: &mut Unmixing) {
    let (bands, sources) = (unmixing.bands(), envelopes.sources);
    let bins = |band: usize| band * BAND..(band + 1) * BAND;
    let mut assignment = Assignment::new(sources);
    for band in 0..bands {
        let mut rest = envelopes.sum(bins(band));
        for bin in bins(band).cycle().take(PASSES * BAND) {
            envelopes.add(&mut rest, -1.0, bin);
            envelopes.correlate(&rest, envelopes.bin(bin), &mut assignment.scores);
            envelopes.reorder(unmixing, bin, assignment.solve().0);
            envelopes.add(&mut rest, 1.0, bin);
        }
    }
    let mut pooled = map_indices(bands, 8, |band| envelopes.pooled(bins(band)));
    // Gaussian mutual information rises with the correlation, so the two give the same tree.
    let dependence = map_pairs(bands, |u, v| {
        let mut assignment = Assignment::new(sources);
        envelopes.correlate(&pooled[u], &pooled[v], &mut assignment.scores);
        assignment.solve().1.into()
    });
    let tree = max_weight_forest(&dependence, &EdgePrior::spanning())
        .and_then(|tree| tree.rooted(&[]))
        .expect("correlations are finite and symmetric");
    for &band in tree.order() {
        if let Some(parent) = tree.parents()[band] {
            envelopes.correlate(&pooled[parent], &pooled[band], &mut assignment.scores);
            let order = assignment.solve().0;
            bins(band).for_each(|bin| envelopes.reorder(unmixing, bin, order));
            pooled[band] = envelopes.pooled(bins(band));
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use treewise_core::internal::random_stream;
    use treewise_linalg::internal::Isa;

    use super::*;
    use crate::Matrix;
    use crate::powers::Powers;
    use crate::spectra::Spectra;
    use crate::stft::Stft;

    #[test]
    fn shuffled_bins_come_back_to_one_order() {
        // The channels are three sources that take turns, so the identity separates them.
        let mut rng = random_stream(0, 0);
        let x = Matrix::from_fn(12_000, 3, |i, j| {
            rng.random_range(-1.0..1.0) * if i / 400 % 3 == j { 1.0 } else { 0.1 }
        });
        for isa in Isa::supported() {
            let spectra = Spectra::new(&Stft::new(128), x.samples(), isa);
            let mut unmixing = Unmixing::identity(&spectra, 3);
            for bin in (0..spectra.bins).flat_map(|bin| [bin; 3]) {
                unmixing.swap(bin, rng.random_range(0..3), rng.random_range(0..3));
            }
            let mut powers = Powers::zeros(spectra.frames, 3, spectra.bins);
            spectra.powers(&unmixing, &mut powers);
            order_along_forest(&mut Envelopes::new(&spectra, &unmixing, &powers), &mut unmixing);
            let matrix = |bin: usize| -> Vec<_> {
                unmixing.band(bin / BAND).values.iter().map(|value| value.re[bin % BAND]).collect()
            };
            assert!((1..spectra.bins).all(|bin| matrix(bin) == matrix(0)));
        }
    }
}
