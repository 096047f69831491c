//! The seed, the threads, progress and cancellation of a fit.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rand::SeedableRng;

const MAX_THREADS: usize = 1024;

/// Why a run ended without a result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// [`Cancel::cancel`] was called.
    #[error("the fit was cancelled")]
    Cancelled,
    /// The threads could not be started.
    #[error("cannot start {threads} threads ({reason}); ask for fewer")]
    Threads {
        /// Threads asked for.
        threads: usize,
        /// What went wrong.
        reason: String,
    },
}

/// A switch that stops a fit from another thread. Clones share the switch.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Asks every fit that holds this switch to return [`RunError::Cancelled`].
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Where a fit has got to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What the fit is doing, in words for a person.
    pub stage: &'static str,
    /// Iterations done in this stage.
    pub iteration: usize,
    /// The value being optimised.
    pub objective: f64,
}

type Observer = Arc<dyn Fn(Progress) + Send + Sync>;

/// How a fit runs. Only the seed can change its result.
#[derive(Clone, Default)]
pub struct Control {
    seed: u64,
    threads: usize,
    observer: Option<Observer>,
    cancel: Cancel,
}

impl Control {
    /// Sets the seed of every random choice. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the number of threads. The default, 0, uses the current rayon pool: one a core.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Calls `observer` as the fit advances, possibly from a worker thread.
    #[must_use]
    pub fn on_progress(self, observer: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Lets `cancel` stop the fit.
    #[must_use]
    pub fn cancel_with(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Control")
            .field("seed", &self.seed)
            .field("threads", &self.threads)
            .finish_non_exhaustive()
    }
}

/// A generator whose output is the same on every platform.
pub type Rng = rand::rngs::ChaCha8Rng;

/// The random stream of one task. It depends on no other task, and so not on the thread count.
pub fn random_stream(seed: u64, task: u64) -> Rng {
    let mut rng = Rng::seed_from_u64(seed);
    rng.set_stream(task);
    rng
}

/// An estimator's side of a [`Control`].
#[derive(Clone, Copy, Debug)]
pub struct Run<'a>(&'a Control);

impl<'a> Run<'a> {
    /// Runs `job` on the threads that `control` asks for.
    pub fn start<T: Send, E: Send + From<RunError>>(
        control: &'a Control,
        job: impl FnOnce(Self) -> Result<T, E> + Send,
    ) -> Result<T, E> {
        let (run, mut job, mut outcome) = (Self(control), Some(job), None);
        run.check()?;
        run.on_threads(&mut || outcome = job.take().map(|job| job(run)))?;
        outcome.expect("the job has run")
    }

    /// The `job` is erased, so that rayon's machinery is compiled only once.
    fn on_threads(self, job: &mut (dyn FnMut() + Send)) -> Result<(), RunError> {
        let threads = self.0.threads;
        let refused = |reason| RunError::Threads { threads, reason };
        if threads > MAX_THREADS {
            return Err(refused(format!("the limit is {MAX_THREADS}")));
        } else if threads == 0 {
            // Forking is far cheaper from inside the pool than from outside it.
            rayon::scope(|_| job());
        } else {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
            pool.map_err(|error| refused(error.to_string()))?.install(job);
        }
        Ok(())
    }

    /// The seed.
    pub fn seed(self) -> u64 {
        self.0.seed
    }

    /// The random stream of task number `task`.
    pub fn rng(self, task: u64) -> Rng {
        random_stream(self.0.seed, task)
    }

    /// Fails once the run is cancelled.
    pub fn check(self) -> Result<(), RunError> {
        if self.0.cancel.0.load(Ordering::Relaxed) { Err(RunError::Cancelled) } else { Ok(()) }
    }

    /// Reports progress, and fails once the run is cancelled.
    pub fn tick(
        self,
        stage: &'static str,
        iteration: usize,
        objective: f64,
    ) -> Result<(), RunError> {
        if let Some(observer) = &self.0.observer {
            observer(Progress { stage, iteration, objective });
        }
        self.check()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn a_job_gets_the_threads_asked_for() {
        let control = Control::default().threads(3);
        assert_eq!(
            Run::start(&control, |_| Ok::<_, RunError>(rayon::current_num_threads())),
            Ok(3)
        );
    }

    #[test]
    fn an_observer_can_cancel() {
        let cancel = Cancel::default();
        let control = Control::default().cancel_with(cancel.clone()).on_progress(move |progress| {
            if progress.iteration == 2 {
                cancel.cancel();
            }
        });
        let failed_at = Run::start(&control, |run| {
            Ok::<_, RunError>((0..5).find(|&i| run.tick("counting", i, 0.0).is_err()))
        });
        assert_eq!(failed_at, Ok(Some(2)));
    }

    #[test]
    fn streams_differ_by_seed_and_by_task() {
        let first = |seed, task| random_stream(seed, task).random::<u64>();
        assert_eq!(first(1, 2), first(1, 2));
        assert_ne!(first(1, 2), first(1, 3));
        assert_ne!(first(1, 2), first(2, 2));
    }
}
