//! What a component's spectrum says of it.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use realfft::RealToComplex;
use treewise_linalg::internal::FourierPlanner;

use crate::statistics::{detrend, median, segments, share};

/// The seconds of a window, and the fewest that tell the rhythms apart.
const WINDOW: f64 = 2.0;
const SHORTEST_WINDOW: f64 = 0.45;
/// The frequencies of the mains, in hertz.
pub const MAINS: [f64; 2] = [50.0, 60.0];
/// In hertz: below it is drift, and above the other end is hum.
const BAND: [f64; 2] = [1.0, 45.0];

/// Welch's method, for the components of one recording.
pub(crate) struct Welch {
    plan: Arc<dyn RealToComplex<f64>>,
    starts: Vec<usize>,
    rate: f64,
}

impl Welch {
    /// There is none if the segments, of these `lengths`, are too short.
    pub(crate) fn new(lengths: &[usize], rate: f64) -> Option<Self> {
        let length = ((WINDOW * rate) as usize).min(*lengths.iter().max()?);
        if length < 16 || (length as f64) < SHORTEST_WINDOW * rate {
            return None;
        }
        let starts = segments(lengths).flat_map(|rows| {
            (rows.start..(rows.end + 1).saturating_sub(length)).step_by(length / 2)
        });
        Some(Self {
            plan: FourierPlanner::default().forward(length),
            starts: starts.collect(),
            rate,
        })
    }

    /// The spectrum of `values`, of which nothing over `highest` hertz is to be trusted.
    pub(crate) fn spectrum(&self, values: &[f64], highest: f64) -> Spectrum {
        let (mut window, mut transform) = (self.plan.make_input_vec(), self.plan.make_output_vec());
        let (length, mut powers) = (window.len(), vec![0.0; transform.len()]);
        let taper =
            Vec::from_iter((0..length).map(|t| (PI * t as f64 / length as f64).sin().powi(2)));
        for &start in &self.starts {
            window.copy_from_slice(&values[start..start + length]);
            detrend(&mut window);
            window.iter_mut().zip(&taper).for_each(|(value, weight)| *value *= weight);
            self.plan.process(&mut window, &mut transform).expect("the plan is for this length");
            powers.iter_mut().zip(&transform).for_each(|(power, z)| *power += z.norm_sqr());
        }
        let top = highest.min(0.45 * self.rate).min(BAND[1]);
        Spectrum { powers, spacing: self.rate / length as f64, rate: self.rate, top }
    }
}

pub(crate) struct Spectrum {
    powers: Vec<f64>,
    /// In hertz, as are the others.
    spacing: f64,
    rate: f64,
    /// The upper end of the band that shapes are judged in.
    top: f64,
}

impl Spectrum {
    fn bins(&self, low: f64, high: f64) -> Range<usize> {
        let bin = |edge: f64| ((edge / self.spacing).ceil() as usize).min(self.powers.len());
        bin(low).min(bin(high))..bin(high)
    }

    fn band(&self, low: f64, high: f64) -> &[f64] {
        &self.powers[self.bins(low, high)]
    }

    fn power(&self, low: f64, high: f64) -> f64 {
        self.band(low, high).iter().sum()
    }

    /// The share of the power that stands out at the likelier mains frequency and its multiples, and
    /// that frequency.
    pub(crate) fn hum(&self) -> (f64, f64) {
        let reach = (2.0 * self.spacing).max(1.0);
        let excess = |at: f64| {
            let floor = median(self.band(at - 5.0 * reach, at + 5.0 * reach).iter().copied());
            self.band(at - reach, at + reach)
                .iter()
                .map(|power| power - floor)
                .sum::<f64>()
                .max(0.0)
        };
        // An alias could fall on a rhythm of the brain, so only the true multiples count.
        let of_mains = |mains: f64| {
            let multiples =
                (1..=8).map(|k| f64::from(k) * mains).filter(|&at| at <= 0.5 * self.rate);
            (share(multiples.map(excess).sum(), self.power(BAND[0], self.rate)), mains)
        };
        let [first, second] = MAINS.map(of_mains);
        if first.0 >= second.0 { first } else { second }
    }

    /// The share of the band's power that lies between `low` and `high` hertz.
    pub(crate) fn share_between(&self, low: f64, high: f64) -> f64 {
        share(self.power(low.max(BAND[0]), high.min(self.top)), self.power(BAND[0], self.top))
    }

    /// The median level in a band, in decibels.
    fn level(&self, low: f64, high: f64) -> f64 {
        10.0 * median(self.band(low, high).iter().copied()).max(f64::MIN_POSITIVE).log10()
    }

    /// The decibels by which the power at the top of the band exceeds that from 6 to 15 Hz. It is
    /// unknown if the band ends early.
    pub(crate) fn rise(&self) -> Option<f64> {
        (self.top >= 30.0).then(|| self.level(25.0, self.top) - self.level(6.0, 15.0))
    }

    /// The decibels by which the highest peak from 6 to 26 Hz stands over the background, and its
    /// frequency. The background is a power law through the levels at 4 and 30 Hz.
    pub(crate) fn rhythm(&self) -> (f64, f64) {
        let end = self.top.min(34.0);
        let (low, high) = (self.level(3.0, 5.5), self.level(0.8 * end, end));
        let height = |bin: usize| {
            let at = bin as f64 * self.spacing;
            let background = low + (high - low) * (at / 4.0).ln() / (0.9 * end / 4.0).ln();
            (self.level(at - self.spacing.max(0.75), at + self.spacing.max(0.75)) - background, at)
        };
        let peaks = self.bins(6.0, (0.8 * end).min(26.0)).map(height);
        peaks.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }
}
