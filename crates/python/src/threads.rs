//! Leaving Python's lock for work that may use all cores.

use std::cell::Cell;
use std::sync::OnceLock;

use pyo3::Python;
use pyo3::marker::Ungil;

/// Runs `work` with the GIL released.
///
/// A fork copies the pool of threads without its threads, and work that was handed to it would wait for ever. So in a
/// forked child, the calling thread first becomes a member of a new pool, which then gets all the work that it hands
/// out.
pub fn detach<T: Ungil>(py: Python, work: impl Ungil + FnOnce() -> T) -> T {
    static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
    thread_local!(static HAS_OWN_POOL: Cell<bool> = const { Cell::new(false) });
    let is_forked = *FIRST_PROCESS.get_or_init(std::process::id) != std::process::id();
    if is_forked && !HAS_OWN_POOL.replace(true) {
        // The pool lasts as long as the thread does.
        std::mem::forget(rayon::ThreadPoolBuilder::new().use_current_thread().build());
    }
    py.detach(work)
}
