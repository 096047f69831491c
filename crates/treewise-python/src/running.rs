//! Work that runs without the GIL, while the calling thread heeds Ctrl-C.
//!
//! None of it uses rayon's global pool, whose threads a forked process would wait for in vain.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use treewise::{Cancel, Control, Progress, RunError};

use crate::error::invalid;

const MOST_THREADS: usize = 1024;
/// The time between looks at Ctrl-C.
const POLL: Duration = Duration::from_millis(50);

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn new_pool(threads: usize) -> PyResult<ThreadPool> {
    if threads > MOST_THREADS {
        return Err(invalid(format!("n_jobs is past the limit of {MOST_THREADS}; ask for fewer")));
    }
    ThreadPoolBuilder::new().num_threads(threads).build().map_err(invalid)
}

/// The next message, or `None` once every sender is gone. `meanwhile` runs at each look at Ctrl-C.
fn next<T: Send>(
    py: Python<'_>,
    inbox: &mut Receiver<T>,
    meanwhile: impl Fn() -> PyResult<()>,
) -> PyResult<Option<T>> {
    loop {
        let inbox = &mut *inbox;
        match py.detach(move || inbox.recv_timeout(POLL)) {
            Ok(message) => return meanwhile().map(|()| Some(message)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => py.check_signals().and_then(|()| meanwhile())?,
        }
    }
}

/// Runs a `job` that cannot be cancelled, on a pool of so many `threads` that this process keeps.
/// Zero is one a core. Ctrl-C leaves the job to end alone, with that pool.
pub(crate) fn pooled<T: Send + 'static>(
    py: Python<'_>,
    threads: usize,
    job: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    type Key = (u32, usize);
    static POOLS: Mutex<Vec<(Key, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let (key, mut pools) = ((std::process::id(), threads), locked(&POOLS));
    let pool = match pools.iter().find(|(known, _)| *known == key) {
        Some((_, pool)) => pool.clone(),
        None => pools.push_mut((key, Arc::new(new_pool(threads)?))).1.clone(),
    };
    drop(pools);
    let (outbox, mut inbox) = mpsc::channel();
    pool.spawn(move || drop(outbox.send(catch_unwind(AssertUnwindSafe(job)))));
    let result = next(py, &mut inbox, || Ok(()))
        .inspect_err(|_| locked(&POOLS).retain(|(known, _)| *known != key))?;
    Ok(result.expect("the job sends before it ends").unwrap_or_else(|panic| resume_unwind(panic)))
}

type Call = Box<dyn FnOnce(Python<'_>) + Send>;

/// Lets a fit call Python on the thread that began it, where Ctrl-C and Dask's settings are.
pub(crate) struct Caller(Sender<Call>);

impl Caller {
    pub(crate) fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'static,
    ) -> PyResult<T> {
        let (outbox, inbox) = mpsc::channel();
        drop(self.0.send(Box::new(move |py| drop(outbox.send(call(py))))));
        inbox.recv().map_err(|_| invalid(RunError::Cancelled))?
    }
}

/// Cancels a fit, and holds its latest progress.
#[derive(Clone, Default)]
pub(crate) struct Monitor {
    cancel: Cancel,
    latest: Arc<Mutex<Option<Progress>>>,
}

impl Monitor {
    pub(crate) fn control(&self) -> Control {
        let (control, latest) = (Control::default(), self.latest.clone());
        control
            .cancel_with(self.cancel.clone())
            .on_progress(move |now| *locked(&latest) = Some(now))
    }

    /// Runs a `fit` under [`Self::control`] on threads of its own, and calls `show` with its progress.
    pub(crate) fn run<T: Send>(
        &self,
        py: Python<'_>,
        threads: usize,
        show: Option<&Bound<'_, PyAny>>,
        fit: impl FnOnce(Caller) -> T + Send,
    ) -> PyResult<T> {
        let (pool, (outbox, mut inbox)) = (new_pool(threads)?, mpsc::channel());
        let report = || {
            let latest = locked(&self.latest).take();
            let shown = show
                .zip(latest)
                .map(|(show, now)| show.call1((now.stage, now.iteration, now.objective)));
            shown.transpose().map(drop)
        };
        std::thread::scope(|scope| {
            // The inbox closes with the end of the fit.
            let worker = scope.spawn(move || pool.install(|| fit(Caller(outbox.clone()))));
            let mut serve = || {
                while let Some(call) = next(py, &mut inbox, report)? {
                    call(py);
                }
                Ok(())
            };
            let served = serve().inspect_err(|_| self.cancel.cancel());
            drop(inbox);
            let result = py.detach(|| worker.join()).unwrap_or_else(|panic| resume_unwind(panic));
            served.map(|()| result)
        })
    }
}
