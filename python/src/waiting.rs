//! Runs work without the GIL, and stops it on Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;
use tokio_util::sync::CancellationToken;

use crate::errors;

/// How often Python gets to run its signal handlers.
const TICK: Duration = Duration::from_millis(50);

type Tick<'a> = Option<&'a dyn Fn() -> PyResult<()>>;

/// Runs `work` on another thread, calling any `tick` meanwhile. If that or a signal handler raises, cancels the token
/// that `work` was given, waits for it, and passes the exception on.
pub fn interruptibly<T: Send>(
    py: Python,
    tick: Tick,
    work: impl FnOnce(&CancellationToken) -> PyResult<T> + Send,
) -> PyResult<T> {
    let (cancel, done, waiter) = (CancellationToken::new(), AtomicBool::new(false), thread::current());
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
            waited = py.check_signals().and_then(|()| tick.map_or(Ok(()), |tick| tick()));
        }
        cancel.cancel();
        let result = py.detach(|| worker.join()).map_err(|_| errors::other("internal error: a thread panicked"));
        waited.and(result)?
    })
}

/// Like [`interruptibly`], with a pool of this many threads, or of one for each core if it is 0.
pub fn on_threads<T: Send>(
    py: Python,
    threads: usize,
    tick: Tick,
    work: impl FnOnce(&CancellationToken) -> PyResult<T> + Send,
) -> PyResult<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(errors::other)?;
    interruptibly(py, tick, |cancel| pool.install(|| work(cancel)))
}
