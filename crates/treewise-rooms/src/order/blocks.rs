//! An order for whole blocks of the lowest bins.
//!
//! There the directions say little, and a run of bins in the wrong order holds each of its bins in
//! place. A block pools its bins' evidence, and is matched mostly with the higher bins.

use super::Envelopes;
use super::assignment::Assignment;
use crate::band::{BAND, BandMatrix};
use crate::spectra::Spectra;
use crate::unmixing::Unmixing;

/// As shares of all the bins: those that count as low, a block, and how far below and above a
/// block its envelopes are matched.
const LOW: f64 = 0.125;
const BLOCK: f64 = 0.0075;
const BELOW: f64 = 0.02;
const ABOVE: f64 = 0.12;

/// `directions` holds each band's scores. If the blocks `are_shifted`, they begin half a block
/// later, so that no edge stays an edge.
pub(super) fn order_low_blocks(
    spectra: &Spectra,
    directions: &[BandMatrix],
    envelopes: &mut Envelopes,
    unmixing: &mut Unmixing,
    are_shifted: bool,
) {
    let [low, width, below, above] =
        [LOW, BLOCK, BELOW, ABOVE].map(|share| (share * spectra.bins as f64).ceil() as usize);
    let mut assignment = Assignment::new(envelopes.sources);
    let mut block = 0..if are_shifted { width.div_ceil(2) } else { width };
    while block.start < low {
        let mut around = envelopes.sum(block.start.saturating_sub(below)..block.end + above);
        block.clone().for_each(|bin| envelopes.add(&mut around, -1.0, bin));
        envelopes.correlate(&around, &envelopes.pooled(block.clone()), &mut assignment.scores);
        let total = spectra.shares[block.clone()].iter().sum::<f32>().max(f32::MIN_POSITIVE);
        for bin in block.clone() {
            let scores = assignment.scores.iter_mut().zip(&directions[bin / BAND].values);
            for (score, direction) in scores {
                *score += spectra.shares[bin] / total * direction.re[bin % BAND] as f32;
            }
        }
        let order = assignment.solve().0;
        block.clone().for_each(|bin| envelopes.reorder(unmixing, bin, order));
        block = block.end..block.end + width;
    }
}
