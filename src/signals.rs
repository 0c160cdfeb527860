//! The requests to stop: SIGTERM, which is how schedulers preempt, and Ctrl-C.

/// The number of the signal that stopped a run.
#[derive(Debug, derive_more::Display)]
#[display("{}", job::Error::Interrupted)]
pub(crate) struct Interrupted(pub u8);

/// Starts listening at once. The future gives the number of the first signal.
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
