//! Handles messages that someone else received, as Lambda does.

use std::future::ready;

use futures::{StreamExt, future::join_all, stream};
use queue::{Delivery, Error::LeaseLost};
use tokio::time::{Duration, Instant, timeout_at};
use tracing::warn;

use super::{Verdict, Worker};
use crate::Runner;

impl<R: Runner> Worker<R> {
    /// Says for each message whether it is finished with, and so for the caller to delete. The others come back.
    ///
    /// Work stops at `deadline`. Nothing runs after this returns, since the process may then be frozen.
    pub async fn handle_batch(&self, deliveries: &[Delivery], deadline: Instant) -> Vec<bool> {
        let frozen = self.frozen_at.lock().map(|at| at.elapsed()).unwrap_or_default();
        self.active_jobs().iter().for_each(|active| active.notes().frozen += frozen);
        let mut outcomes = vec![None; deliveries.len()];
        let mut handled = stream::iter(0..deliveries.len())
            // Starting takes a lease, and that request could overtake the one that hands the message back.
            .take_while(|_| ready(Instant::now() < deadline))
            .map(|index| async move { (index, self.handle_received(&deliveries[index]).await) })
            .buffer_unordered(self.runner.capacity().max(self.runner.threads() + 1));
        while let Ok(Some((index, is_finished))) = timeout_at(deadline, handled.next()).await {
            outcomes[index] = Some(is_finished);
        }
        drop(handled);
        let unfinished = deliveries.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_none());
        join_all(unfinished.map(|(delivery, _)| self.queue.hide(&delivery.receipt, Duration::ZERO))).await;
        self.write_ledgers().await;
        if outcomes.contains(&None) {
            warn!("out of time, so the unfinished tasks are back on the queue");
            // This counts as a death, so that a task that can never end is set aside. Deaths are recorded by the
            // worker's name, and it takes a new one when it meets the job again.
            self.jobs().clear();
        }
        *self.frozen_at.lock() = Some(Instant::now());
        outcomes.into_iter().map(|outcome| outcome == Some(true)).collect()
    }

    async fn handle_received(&self, delivery: &Delivery) -> bool {
        // It came with a lease as long as a whole call, for which it would wait if this process were killed.
        let leased_at = Instant::now();
        if let Err(LeaseLost) = self.queue.hide(&delivery.receipt, self.options.lease).await {
            return false;
        }
        let verdict = tokio::select! {
            biased;
            verdict = self.handle(delivery) => verdict,
            () = self.renew_until_lost(&delivery.receipt, leased_at) => {
                self.take_back_attempt(delivery).await;
                return false;
            }
        };
        let delivered = match verdict {
            Ok(Verdict::Delete) => return true,
            Ok(verdict) => self.deliver(delivery, verdict).await.map_err(Into::into),
            Err(error) => Err(error),
        };
        delivered.unwrap_or_else(|error| warn!("{error}"));
        false
    }
}
