//! The requests to stop: SIGTERM, which is how schedulers preempt, and Ctrl-C.

/// Starts listening at once. The future gives the number of the first signal.
#[cfg(unix)]
pub(crate) fn listen() -> std::io::Result<impl Future<Output = u8>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => 2,
            _ = terminate.recv() => 15,
        }
    })
}

/// Gives the number of SIGINT after Ctrl-C.
#[cfg(not(unix))]
pub(crate) fn listen() -> std::io::Result<impl Future<Output = u8>> {
    Ok(async { tokio::signal::ctrl_c().await.map_or(0, |()| 2) })
}
