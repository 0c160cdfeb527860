//! What every back end must do. Each check starts and ends with an empty queue.

use std::time::{Duration, Instant};

use skelfleet_queue::{Backlog, Delivery, Error, Queue};

const SECOND: Duration = Duration::from_secs(1);
const LONG: Duration = Duration::from_secs(60);

/// Runs every check on two connections to one queue.
pub async fn run(queue: &dyn Queue, other: &dyn Queue) {
    every_message_arrives_once_and_unchanged(queue, other).await;
    a_lease_hides_until_it_is_released(queue, other).await;
    a_lease_runs_out_unless_renewed(queue, other).await;
    a_waiting_receiver_wakes_for_a_message(queue, other).await;
    queue.send(vec!["unusable".into()]).await.unwrap();
    queue.set_aside(&take(queue, LONG).await, "a test").await.unwrap();
    assert_eq!(queue.counts().await.unwrap(), Backlog::default());
}

async fn take(queue: &dyn Queue, lease: Duration) -> Delivery {
    queue.receive(1, lease, 10 * SECOND).await.unwrap().pop().expect("a message")
}

async fn drain(queue: &dyn Queue) -> Vec<String> {
    let mut bodies = Vec::new();
    loop {
        let deliveries = queue.receive(4, LONG, Duration::ZERO).await.unwrap();
        assert!(deliveries.len() <= 4);
        if deliveries.is_empty() {
            return bodies;
        }
        for delivery in deliveries {
            queue.delete(&delivery.receipt).await.unwrap();
            bodies.push(delivery.body);
        }
    }
}

async fn every_message_arrives_once_and_unchanged(queue: &dyn Queue, other: &dyn Queue) {
    let sent: Vec<_> = (10..35).map(|n| format!("{n} '); DROP TABLE messages; -- \"µ\" <&>")).collect();
    queue.send(Vec::new()).await.unwrap();
    queue.send(sent.clone()).await.unwrap();
    assert_eq!(other.counts().await.unwrap(), Backlog { visible: 25, hidden: 0 });
    let mut received = drain(queue).await;
    received.extend(drain(other).await);
    received.sort();
    assert_eq!(received, sent);
}

async fn a_lease_hides_until_it_is_released(queue: &dyn Queue, other: &dyn Queue) {
    queue.send(vec!["one".into()]).await.unwrap();
    let first = take(queue, LONG).await;
    assert_eq!(other.counts().await.unwrap(), Backlog { visible: 0, hidden: 1 });
    assert!(drain(other).await.is_empty());
    queue.hide(&first.receipt, Duration::ZERO).await.unwrap();
    let second = take(other, LONG).await;
    assert_eq!((first.receives, second.receives), (1, 2));
    other.delete(&second.receipt).await.unwrap();
    other.delete(&second.receipt).await.unwrap();
    assert!(matches!(other.hide(&second.receipt, LONG).await, Err(Error::LeaseLost)));
}

async fn a_lease_runs_out_unless_renewed(queue: &dyn Queue, other: &dyn Queue) {
    queue.send(vec!["renewed".into()]).await.unwrap();
    let renewed = take(queue, SECOND).await;
    queue.hide(&renewed.receipt, LONG).await.unwrap();
    queue.send(vec!["left".into()]).await.unwrap();
    let start = Instant::now();
    take(queue, SECOND).await;
    let again = take(other, LONG).await;
    assert_eq!(again.body, "left");
    assert!(start.elapsed() >= SECOND.mul_f32(0.99));
    other.delete(&again.receipt).await.unwrap();
    queue.delete(&renewed.receipt).await.unwrap();
}

async fn a_waiting_receiver_wakes_for_a_message(queue: &dyn Queue, other: &dyn Queue) {
    let (delivery, sent) = tokio::join!(take(queue, LONG), other.send(vec!["late".into()]));
    sent.unwrap();
    queue.delete(&delivery.receipt).await.unwrap();
}
