//! A real number for each frame, source and bin.

use treewise_core::Samples;
use treewise_core::internal::map_items_with;

use crate::band::BAND;
use crate::stft::{Channel, Stft};

/// The sources' spectrograms, or weights in their place: frames by sources by bins.
#[derive(Clone, Debug)]
pub(crate) struct Powers {
    pub(crate) values: Vec<f32>,
    pub(crate) frames: usize,
    pub(crate) sources: usize,
    /// The bins, padded to whole bands.
    pub(crate) width: usize,
}

impl Powers {
    pub(crate) fn zeros(frames: usize, sources: usize, bins: usize) -> Self {
        let width = bins.next_multiple_of(BAND);
        Self { values: vec![0.0; frames * sources * width], frames, sources, width }
    }

    /// The spectrograms of centred columns.
    pub(crate) fn of(stft: &Stft, x: Samples<'_>) -> Self {
        let frames = stft.fitted_frames(x.rows());
        let mut powers = Self::zeros(frames.len(), x.columns(), stft.bins());
        powers.map_rows(
            || stft.workspace(),
            |work, at, row| {
                stft.analyse(&Channel::whole(x, at % x.columns()), frames[at / x.columns()], work);
                for (power, value) in row.iter_mut().zip(&work.spectrum) {
                    *power = value.norm_sqr() as f32;
                }
            },
        );
        powers
    }

    #[inline(always)]
    pub(crate) fn row(&self, frame: usize, source: usize) -> &[f32] {
        &self.values[(frame * self.sources + source) * self.width..][..self.width]
    }

    /// Gives the `job` each row with its number, on all threads. The rows are each source's of the
    /// first frame, then of the next.
    pub(crate) fn map_rows<W, T: Send>(
        &mut self,
        workspace: impl Fn() -> W + Sync,
        job: impl Fn(&mut W, usize, &mut [f32]) -> T + Sync,
    ) -> Vec<T> {
        // Shorter tasks cost more to hand out than to do.
        const VALUES_A_TASK: usize = 1 << 14;
        let rows = self.values.chunks_exact_mut(self.width).enumerate();
        map_items_with(rows, VALUES_A_TASK / self.width, workspace, |work, (at, row)| {
            job(work, at, row)
        })
    }

    /// The mean over the frames: sources by bins.
    pub(crate) fn means(&self) -> Vec<f32> {
        let mut means = vec![0.0; self.sources * self.width];
        for frame in self.values.chunks_exact(means.len()) {
            means.iter_mut().zip(frame).for_each(|(mean, power)| *mean += power);
        }
        means.iter_mut().for_each(|mean| *mean /= self.frames as f32);
        means
    }

    /// Gives each source a mean of one in each bin, and adds `floor`.
    pub(crate) fn normalise(&mut self, floor: f32) {
        let gains: Vec<f32> = self.means().iter().map(|mean| 1.0 / mean.max(1e-20)).collect();
        for frame in self.values.chunks_exact_mut(gains.len()) {
            frame.iter_mut().zip(&gains).for_each(|(power, gain)| *power = *power * gain + floor);
        }
    }
}
