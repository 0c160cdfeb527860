//! Holds a message's lease while it is handled, and then gives the queue the verdict.

use queue::{Delivery, Receipt};
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{debug, warn};

use super::{Verdict, Worker};
use crate::{Result, Runner};

impl<R: Runner> Worker<R> {
    /// Losing the lease drops the work, since another worker will soon have the message.
    pub(super) async fn handle_under_lease(&self, delivery: &Delivery, received_at: Instant) -> Result<()> {
        let verdict = tokio::select! {
            biased;
            verdict = self.handle(delivery) => match verdict {
                Ok(verdict) => verdict,
                Err(error) => {
                    self.queue.hide(&delivery.receipt, std::time::Duration::ZERO).await.ok();
                    return Err(error);
                }
            },
            () = self.renew_until_lost(&delivery.receipt, received_at) => {
                warn!("a lease was lost, so its work is cancelled");
                self.take_back_attempt(delivery).await;
                return Ok(());
            }
        };
        match self.deliver(delivery, verdict).await {
            Err(queue::Error::LeaseLost) => debug!("a lease ran out as its work ended"),
            // The message comes back when its lease runs out, which is safe.
            Err(error) => warn!("{error}"),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Does with a message as [`Self::handle`] decided.
    pub async fn deliver(&self, delivery: &Delivery, verdict: Verdict) -> Result<(), queue::Error> {
        match verdict {
            Verdict::Delete => self.queue.delete(&delivery.receipt).await,
            Verdict::Hide(duration) => self.queue.hide(&delivery.receipt, duration).await,
            Verdict::SetAside(cause) => {
                warn!(bytes = delivery.body.len(), "setting a message aside: {cause}");
                self.queue.set_aside(delivery, &cause).await
            }
        }
    }

    pub(super) async fn renew_until_lost(&self, receipt: &Receipt, received_at: Instant) {
        let lease = self.options.lease;
        let (mut expires_at, mut pause) = (received_at + lease, lease / 3);
        loop {
            sleep(pause).await;
            let asked_at = Instant::now();
            match timeout_at(expires_at, self.queue.hide(receipt, lease)).await {
                Ok(Ok(())) => (expires_at, pause) = (asked_at + lease, lease / 3),
                Ok(Err(queue::Error::LeaseLost)) | Err(_) => return,
                Ok(Err(_)) if Instant::now() >= expires_at => return,
                Ok(Err(error)) => {
                    warn!("cannot renew a lease yet: {error}");
                    pause = lease / 12;
                }
            }
        }
    }
}
