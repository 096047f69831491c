//! Work that runs without the GIL.
//!
//! None of it uses rayon's global pool, whose threads a forked process would wait for in vain.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use treewise::hme::{HmeError, Sums};
use treewise::{Cancel, Control, Progress};

use crate::invalid;
use crate::model::Model;
use crate::options::Options;

const MOST_THREADS: usize = 1024;
/// The time between looks at Ctrl-C.
const POLL: Duration = Duration::from_millis(50);

fn new_pool(threads: usize) -> PyResult<ThreadPool> {
    if threads > MOST_THREADS {
        return Err(invalid(format!("n_jobs is past the limit of {MOST_THREADS}; ask for fewer")));
    }
    ThreadPoolBuilder::new().num_threads(threads).build().map_err(invalid)
}

/// Runs a short `job` on a pool of so many `threads` that this process keeps. Zero is one a core.
pub(crate) fn pooled<T: Send>(
    py: Python<'_>,
    threads: usize,
    job: impl FnOnce() -> PyResult<T> + Send,
) -> PyResult<T> {
    type Key = (u32, usize);
    static POOLS: Mutex<Vec<(Key, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let (key, mut pools) =
        ((std::process::id(), threads), POOLS.lock().unwrap_or_else(PoisonError::into_inner));
    let pool = match pools.iter().find(|(known, _)| *known == key) {
        Some((_, pool)) => pool.clone(),
        None => pools.push_mut((key, Arc::new(new_pool(threads)?))).1.clone(),
    };
    drop(pools);
    py.detach(|| pool.install(job))
}

/// A request for a pass over the partitions, and where its sums go.
type Request = (Model, Sender<Sums>);

/// A fit's side of the thread that waits for it.
pub(crate) struct Link {
    pub(crate) control: Control,
    requests: Sender<Request>,
}

impl Link {
    /// The sums of all the partitions. If Python fails to give them, its error is the one raised.
    pub(crate) fn sums(&self, model: PyResult<Model>) -> Result<Sums, HmeError> {
        let (reply, sums) = mpsc::channel();
        let sent = model.ok().and_then(|model| self.requests.send((model, reply)).ok());
        sent.and_then(|()| sums.recv().ok()).ok_or(HmeError::Option("a pass gave no sums"))
    }
}

/// The package's `Hooks`. They are called on the thread that began the fit.
#[derive(FromPyObject)]
pub(crate) struct Hooks<'py> {
    pub(crate) options: Options<'py>,
    progress: Option<Bound<'py, PyAny>>,
    /// Takes a model, and gives its sums of each partition.
    pub(crate) passes: Option<Bound<'py, PyAny>>,
}

impl Hooks<'_> {
    fn answer(&self, (model, reply): Request) -> PyResult<()> {
        let passes = self.passes.as_ref().ok_or_else(|| invalid("there are no partitions"))?;
        let mut all = None::<Sums>;
        for part in passes.call1((model,))?.extract::<Vec<String>>()? {
            let part = serde_json::from_str(&part).map_err(invalid)?;
            all = Some(match all {
                Some(all) => all.merge(&part).map_err(invalid)?,
                None => part,
            });
        }
        all.into_iter().try_for_each(|all| reply.send(all).map_err(invalid))
    }

    /// Runs a `fit` on threads of its own, while this one heeds Ctrl-C and calls the hooks.
    pub(crate) fn run<T: Send>(
        &self,
        py: Python<'_>,
        fit: impl FnOnce(&Link) -> PyResult<T> + Send,
    ) -> PyResult<T> {
        let pool = new_pool(self.options.count("n_jobs")?.unwrap_or(0))?;
        let (cancel, latest) = (Cancel::default(), Arc::new(Mutex::new(None::<Progress>)));
        let (seen, (requests, inbox)) = (latest.clone(), mpsc::channel());
        let control = Control::default().seed(self.options.seed()?).cancel_with(cancel.clone());
        let control = control.on_progress(move |progress| {
            *seen.lock().unwrap_or_else(PoisonError::into_inner) = Some(progress);
        });
        let (link, mut inbox) = (Link { control, requests }, inbox);
        std::thread::scope(|scope| {
            // The inbox closes when the link is dropped with the end of the fit.
            let worker = scope.spawn(move || pool.install(move || fit(&link)));
            let mut wait = || loop {
                let inbox = &mut inbox;
                match py.detach(move || inbox.recv_timeout(POLL)) {
                    Ok(request) => self.answer(request)?,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return PyResult::Ok(()),
                }
                py.check_signals()?;
                let progress = latest.lock().unwrap_or_else(PoisonError::into_inner).take();
                if let (Some(show), Some(own)) = (&self.progress, progress) {
                    show.call1((own.stage, own.iteration, own.objective))?;
                }
            };
            let waited = wait();
            cancel.cancel();
            drop(inbox);
            let result = py.detach(|| worker.join());
            waited.and(result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}
