//! Ctrl-C, which must not leave half of a file behind.

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use treewise_io::write_file;

/// The shell's status for a program that Ctrl-C ended.
const STATUS: i32 = 130;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
static OPEN_FILES: AtomicUsize = AtomicUsize::new(0);

/// Ends the process as Ctrl-C should: at once, or as soon as a file that is being written has been
/// removed. A second call does not wait for that.
pub fn interrupt() {
    if IS_INTERRUPTED.swap(true, SeqCst) || OPEN_FILES.load(SeqCst) == 0 {
        std::process::exit(STATUS);
    }
}

struct Interruptible<'a>(&'a mut dyn Write);

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if IS_INTERRUPTED.load(SeqCst) {
            Err(io::Error::other("interrupted"))
        } else {
            self.0.write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes a file whole, or not at all.
pub(crate) fn save<T, E: From<io::Error>>(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<T, E>,
) -> Result<T, E> {
    let end_if_interrupted = || IS_INTERRUPTED.load(SeqCst).then(|| std::process::exit(STATUS));
    OPEN_FILES.fetch_add(1, SeqCst);
    end_if_interrupted();
    let result = write_file(path, |out| fill(&mut Interruptible(out)));
    OPEN_FILES.fetch_sub(1, SeqCst);
    end_if_interrupted();
    result
}
