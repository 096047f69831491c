//! One count of iterations and one stop reason, for all the stages of a start.

use treewise_core::internal::{Run, new_report};
use treewise_core::{FitReport, RunError, Stop};
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Isa, JointDiagonal};

/// The rounding error of an objective whose terms are `f32`, in nats for each component.
pub(crate) const F32_NOISE: f64 = 1e-6;

/// The iteration limit of a start, and what its stages have used of that limit.
#[derive(Clone, Debug)]
pub struct Iterations<'a> {
    /// The run that the start is part of.
    pub run: Run<'a>,
    /// The name under which progress is reported.
    pub(crate) stage: &'static str,
    /// The values of the objective that the report shows.
    pub trace: Vec<f64>,
    limit: usize,
    count: usize,
    stop: Stop,
}

impl<'a> Iterations<'a> {
    /// Allows at most `limit` iterations.
    pub fn new(run: Run<'a>, limit: usize) -> Self {
        Self { run, stage: "unmixing", trace: Vec::new(), limit, count: 0, stop: Stop::Converged }
    }

    /// Goes on from the fit that gave `report`, until there have been `limit` iterations in all.
    #[cfg(feature = "refine")]
    pub(crate) fn resume<W>(run: Run<'a>, limit: usize, report: &FitReport<W>) -> Self {
        let (count, stop, trace) = (report.iterations, report.stop, report.trace.clone());
        Self { count, stop, trace, ..Self::new(run, limit) }
    }

    /// The iterations that the limit still allows.
    pub(crate) fn remaining(&self) -> usize {
        self.limit.saturating_sub(self.count)
    }

    /// Whether another iteration is allowed. Call it only when one is needed, since a refusal
    /// becomes the stop reason.
    pub fn may_step(&mut self) -> Result<bool, RunError> {
        if self.remaining() == 0 {
            self.stop = Stop::IterationLimit;
        }
        self.run.check().map(|()| self.remaining() > 0)
    }

    /// Counts `steps` iterations that ended at `objective`, and reports the progress. A
    /// cancellation shows at the next [`Self::may_step`].
    pub(crate) fn count(&mut self, steps: usize, objective: f64) {
        self.count += steps;
        self.run.tick(self.stage, self.count, objective).ok();
    }

    /// Counts one iteration, and adds its `objective` to the trace.
    pub fn count_traced(&mut self, objective: f64) {
        self.trace.push(objective);
        self.count(1, objective);
    }

    /// Records why a stage ended. A later stage that converges never hides an earlier failure.
    pub fn end_stage(&mut self, stop: Stop) {
        if self.stop == Stop::Converged {
            self.stop = stop;
        }
    }

    /// Runs `job` for at most `most` iterations, to find the point that the next stage goes on from.
    /// Those iterations count, but their trace and stop reason are dropped.
    pub fn warm_up<T>(&mut self, most: usize, job: impl FnOnce(&mut Self) -> T) -> T {
        let limit = self.count + most.min(self.remaining());
        let mut stage = Self { count: self.count, ..Self::new(self.run, limit) };
        let result = job(&mut stage);
        self.count = stage.count;
        result
    }

    /// Sweeps until no pair turns by more than `tolerance` radians. Returns the rotation.
    pub fn diagonalise(
        &mut self,
        mut matrices: JointDiagonal,
        tolerance: f64,
    ) -> Result<Matrix, RunError> {
        while self.may_step()? {
            let turned = matrices.sweep(Isa::best(), tolerance);
            self.count_traced(matrices.residual());
            if turned == 0 {
                break;
            }
        }
        Ok(matrices.basis().clone())
    }

    /// The report of this start, without warnings.
    pub fn into_report<W>(self) -> FitReport<W> {
        new_report(self.stop, self.count, self.trace)
    }
}
