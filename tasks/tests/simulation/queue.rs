//! A queue that does everything that SQS is allowed to, and loses messages too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use queue::{Backlog, Delivery, Error, Queue, Receipt};
use tokio::time::{Instant, sleep_until};

use crate::faults::Faults;

struct Message {
    body: String,
    visible_at: Instant,
    /// Until then it is in no count.
    arrives_at: Instant,
    receives: u32,
}

#[derive(Default)]
pub struct State {
    messages: BTreeMap<usize, Message>,
    old_counts: Backlog,
    next_id: usize,
    pub ever_sent: Vec<String>,
    pub set_aside: Vec<String>,
    pub most_receives: u32,
}

pub struct FaultyQueue {
    pub faults: Arc<Faults>,
    pub state: Mutex<State>,
}

impl State {
    pub fn push(&mut self, body: String, delay: Duration) {
        let at = Instant::now() + delay;
        self.messages.insert(self.next_id, Message { body, visible_at: at, arrives_at: at, receives: 0 });
        self.next_id += 1;
        assert!(self.messages.len() < 1000, "messages are breeding");
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.messages.retain(|_, message| keep(&message.body));
    }

    pub fn bodies(&self) -> Vec<String> {
        self.messages.values().map(|message| message.body.clone()).collect()
    }

    pub fn counts(&self) -> Backlog {
        let count = |is_counted: &dyn Fn(&Message) -> bool| self.messages.values().filter(|m| is_counted(m)).count();
        let now = Instant::now();
        let (arrived, visible) = (count(&|m| m.arrives_at <= now), count(&|m| m.visible_at <= now));
        Backlog { visible: visible as u64, hidden: (arrived - visible) as u64 }
    }

    fn leased(&self, receipt: &Receipt) -> Option<usize> {
        self.messages.iter().find(|(id, message)| receipt.0 == format!("{id}.{}", message.receives)).map(|(&id, _)| id)
    }
}

impl FaultyQueue {
    async fn call<T>(&self, effect: impl FnOnce(&mut State) -> Result<T, Error>) -> Result<T, Error> {
        self.faults.travel().await.then_some(()).ok_or_else(unavailable)?;
        let result = effect(&mut self.state.lock().unwrap());
        if self.faults.travel().await { result } else { Err(unavailable()) }
    }
}

fn unavailable() -> Error {
    Error::Unavailable { queue: "simulated".into(), cause: "503".into() }
}

#[async_trait]
impl Queue for FaultyQueue {
    async fn send(&self, bodies: Vec<String>) -> Result<(), Error> {
        let faults = &self.faults;
        let is_partial = faults.happens(|rates| rates.partial);
        let send = |state: &mut State| {
            for body in bodies.into_iter().filter(|_| !is_partial || faults.below(2) == 0) {
                let copies = usize::from(!faults.happens(|r| r.lost)) + usize::from(faults.happens(|r| r.duplicated));
                for _ in 0..copies {
                    state.push(body.clone(), faults.up_to(if faults.happens(|r| r.delayed) { 100.0 } else { 0.0 }));
                }
                state.ever_sent.push(body);
            }
            if is_partial { Err(unavailable()) } else { Ok(()) }
        };
        self.call(send).await
    }

    async fn receive(&self, most: usize, lease: Duration, wait: Duration) -> Result<Vec<Delivery>, Error> {
        let next = self.state.lock().unwrap().messages.values().map(|message| message.visible_at).min();
        sleep_until(next.into_iter().fold(Instant::now() + wait, Instant::min)).await;
        let receive = |state: &mut State| {
            let now = Instant::now();
            let mut visible: Vec<_> = state.messages.iter_mut().filter(|(_, m)| m.visible_at <= now).collect();
            let mut deliveries = Vec::new();
            while deliveries.len() < most && !visible.is_empty() && !self.faults.happens(|rates| rates.stale) {
                let (id, message) = visible.swap_remove(self.faults.below(visible.len()));
                (message.visible_at, message.receives) = (now + lease, message.receives + 1);
                let (body, receives) = (message.body.clone(), message.receives);
                state.most_receives = state.most_receives.max(receives);
                deliveries.push(Delivery { body, receipt: Receipt(format!("{id}.{receives}")), receives });
            }
            Ok(deliveries)
        };
        self.call(receive).await
    }

    async fn hide(&self, receipt: &Receipt, duration: Duration) -> Result<(), Error> {
        let hide = |state: &mut State| {
            let id = state.leased(receipt).ok_or(Error::LeaseLost)?;
            let has_expired = self.faults.happens(|rates| rates.expired);
            let duration = if has_expired { Duration::ZERO } else { duration };
            state.messages.entry(id).and_modify(|message| message.visible_at = Instant::now() + duration);
            if has_expired { Err(Error::LeaseLost) } else { Ok(()) }
        };
        self.call(hide).await
    }

    async fn delete(&self, receipt: &Receipt) -> Result<(), Error> {
        let delete = |state: &mut State| {
            if let Some(id) = state.leased(receipt).filter(|_| !self.faults.happens(|rates| rates.expired)) {
                state.messages.remove(&id);
            }
            Ok(())
        };
        self.call(delete).await
    }

    async fn set_aside(&self, delivery: &Delivery, cause: &str) -> Result<(), Error> {
        self.state.lock().unwrap().set_aside.push(cause.into());
        self.delete(&delivery.receipt).await
    }

    async fn counts(&self) -> Result<Backlog, Error> {
        let count = |state: &mut State| {
            if !self.faults.happens(|rates| rates.stale) {
                state.old_counts = state.counts();
            }
            Ok(state.old_counts)
        };
        self.call(count).await
    }
}
