//! Runs work without the GIL, and stops it on Ctrl-C.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use pyo3::prelude::*;

use crate::errors;

/// How often Python gets to run its signal handlers.
pub const TICK: Duration = Duration::from_millis(50);

/// Runs `work` on another thread, calling `tick` meanwhile. If that or a signal handler raises, sets the flag that
/// `work` was given, waits for it, and passes the exception on.
pub fn interruptibly<T: Send>(
    py: Python,
    mut tick: impl FnMut() -> PyResult<()>,
    work: impl FnOnce(&AtomicBool) -> PyResult<T> + Send,
) -> PyResult<T> {
    let (cancel, done, waiter) = (AtomicBool::new(false), AtomicBool::new(false), thread::current());
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let result = work(&cancel);
            done.store(true, Ordering::Release);
            waiter.unpark();
            result
        });
        let mut waited = Ok(());
        while waited.is_ok() && !done.load(Ordering::Acquire) && !worker.is_finished() {
            py.detach(|| thread::park_timeout(TICK));
            waited = py.check_signals().and_then(|()| tick());
        }
        cancel.store(true, Ordering::Relaxed);
        let result = py.detach(|| worker.join()).map_err(|_| errors::other("internal error: a thread panicked"));
        waited.and(result)?
    })
}

/// Like [`interruptibly`], with a pool of this many threads, or of one for each core if it is 0.
pub fn on_threads<T: Send>(
    py: Python,
    threads: usize,
    tick: impl FnMut() -> PyResult<()>,
    work: impl FnOnce(&AtomicBool) -> PyResult<T> + Send,
) -> PyResult<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(errors::other)?;
    interruptibly(py, tick, |cancel| pool.install(|| work(cancel)))
}
