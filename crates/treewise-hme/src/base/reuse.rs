//! Working space that each thread keeps from one job to the next.

/// Where a thread keeps its idle working space.
pub(crate) type Idle<W> = std::cell::Cell<Option<Box<W>>>;

/// Lends this thread's working space to `job`.
///
/// The space is taken out for the length of the job. A job that comes back here, as a user's
/// expert does if it calls another model or starts parallel work, gets a fresh space.
pub(crate) fn with_reused<W: Default, T>(
    idle: &'static std::thread::LocalKey<Idle<W>>,
    job: impl FnOnce(&mut W) -> T,
) -> T {
    let mut space = idle.take().unwrap_or_default();
    let result = job(&mut space);
    idle.set(Some(space));
    result
}
