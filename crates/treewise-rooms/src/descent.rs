//! The steps of a fit at one window.

use treewise_core::internal::Run;
use treewise_core::{RunError, Stop};

use crate::order::{Envelopes, Evidence, order_along_forest, order_by_direction};
use crate::powers::Powers;
use crate::spectra::Spectra;
use crate::unmixing::Unmixing;
use crate::variance::{FrameScale, LowRank, Neighbours, VarianceModel};

/// Updates of every row of W for one set of weights, which cost far more to apply than these do.
const SWEEPS: usize = 2;
/// The same, where W starts from nothing and the weights are already good.
const FIRST_SWEEPS: usize = 6;
const FINDING: &str = "finding the sources";

/// Counts the iterations of all the stages against one limit.
#[derive(Clone, Copy)]
pub(crate) struct Iterations<'a> {
    pub(crate) run: Run<'a>,
    pub(crate) done: usize,
    limit: usize,
}

impl<'a> Iterations<'a> {
    pub(crate) fn new(run: Run<'a>, limit: usize) -> Self {
        Self { run, done: 0, limit }
    }

    pub(crate) fn left(&self) -> usize {
        self.limit - self.done
    }

    fn count(&mut self, stage: &'static str, objective: f64) -> Result<(), RunError> {
        self.done += 1;
        self.run.tick(stage, self.done, objective)
    }
}

pub(crate) struct Descent<'a, 'r> {
    spectra: &'a Spectra,
    unmixing: Unmixing,
    /// A buffer for the powers, and then for the weights.
    powers: Powers,
    iterations: &'a mut Iterations<'r>,
}

impl<'a, 'r> Descent<'a, 'r> {
    pub(crate) fn new(
        spectra: &'a Spectra,
        unmixing: Unmixing,
        iterations: &'a mut Iterations<'r>,
    ) -> Self {
        let powers = Powers::zeros(spectra.frames, unmixing.sources(), spectra.bins);
        Self { spectra, unmixing, powers, iterations }
    }

    /// Starts from the spectrograms of sources that another window found.
    pub(crate) fn from_sources(
        spectra: &'a Spectra,
        mut powers: Powers,
        iterations: &'a mut Iterations<'r>,
    ) -> Self {
        let mut unmixing = Unmixing::identity(spectra, powers.sources);
        powers.normalise(1e-3);
        Neighbours.weigh(spectra.isa, &mut powers);
        unmixing.update(spectra, &powers, FIRST_SWEEPS);
        Self { spectra, unmixing, powers, iterations }
    }

    pub(crate) fn into_unmixing(self) -> Unmixing {
        self.unmixing
    }

    /// Leaves the weights in the buffer. Returns the objective, in nats for each source, bin and frame.
    fn weigh(&mut self, model: &mut impl VarianceModel) -> f64 {
        self.spectra.powers(&self.unmixing, &mut self.powers);
        model.weigh(self.spectra.isa, &mut self.powers) - self.unmixing.jacobian(self.spectra)
    }

    fn descend(
        &mut self,
        stage: &'static str,
        mut model: impl VarianceModel,
        steps: usize,
    ) -> Result<(), RunError> {
        for _ in 0..steps.min(self.iterations.left()) {
            let objective = self.weigh(&mut model);
            self.unmixing.update(self.spectra, &self.powers, SWEEPS);
            self.iterations.count(stage, objective)?;
        }
        Ok(())
    }

    fn envelopes(&mut self) -> Envelopes {
        self.spectra.powers(&self.unmixing, &mut self.powers);
        Envelopes::new(self.spectra, &self.unmixing, &self.powers)
    }

    /// Separates from nothing by AuxIVA. Every start goes on from there.
    pub(crate) fn begin(&mut self) -> Result<(), RunError> {
        self.descend(FINDING, FrameScale { shares: &self.spectra.shares }, 15)
    }

    /// Orders the bins that AuxIVA found. Starts after the first run ILRMA from random factors before that.
    /// Odd starts trust the directions alone for a while, which suits sounds whose bands have
    /// little in common. Returns the score of the order of the bins.
    pub(crate) fn start(&mut self, index: usize) -> Result<f64, RunError> {
        let spectra = self.spectra;
        if index > 0 {
            let model = LowRank::random(&self.powers, &mut self.iterations.run.rng(index as u64));
            self.descend(FINDING, model, 20)?;
        }
        self.descend(FINDING, Neighbours, 10)?;
        let (mut envelopes, unmixing) = (self.envelopes(), &mut self.unmixing);
        order_along_forest(&mut envelopes, unmixing);
        if index % 2 == 1 {
            order_by_direction(spectra, &mut envelopes, unmixing, Evidence::Directions, 2);
        }
        order_by_direction(spectra, &mut envelopes, unmixing, Evidence::DirectionsAndEnvelopes, 2);
        drop(envelopes);
        self.improve(FINDING)
    }

    /// Descends, corrects the order of the bins, and descends again. Returns the order's score.
    pub(crate) fn improve(&mut self, stage: &'static str) -> Result<f64, RunError> {
        self.descend(stage, Neighbours, 8)?;
        let (mut envelopes, evidence) = (self.envelopes(), Evidence::DirectionsAndEnvelopes);
        let score =
            order_by_direction(self.spectra, &mut envelopes, &mut self.unmixing, evidence, 2);
        self.descend(stage, Neighbours, 4)?;
        Ok(score)
    }

    /// Descends until a step gains less than `tolerance`. Returns the objective as it went.
    pub(crate) fn converge(&mut self, tolerance: f64) -> Result<(Stop, Vec<f64>), RunError> {
        let mut trace = vec![self.weigh(&mut Neighbours)];
        while self.iterations.left() > 0 {
            self.unmixing.update(self.spectra, &self.powers, SWEEPS);
            let objective = self.weigh(&mut Neighbours);
            let gain = trace[trace.len() - 1] - objective;
            trace.push(objective);
            self.iterations.count("refining", objective)?;
            if gain < tolerance {
                return Ok((Stop::Converged, trace));
            }
        }
        Ok((Stop::IterationLimit, trace))
    }
}
