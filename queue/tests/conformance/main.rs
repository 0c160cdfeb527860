//! One suite for every queue, and what is special to each.

mod suite;

use std::{sync::Arc, time::Duration};

use aws_sdk_sqs::types::QueueAttributeName;
use skelfleet_queue::{Address, Error, Queue, SqliteQueue};

async fn open(address: &str) -> Result<Arc<dyn Queue>, Error> {
    address.parse::<Address>()?.open(store::aws::config()).await
}

#[tokio::test]
async fn sqlite_file_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/queue").display().to_string();
    suite::run(&*open(&path).await.unwrap(), &*open(&path).await.unwrap()).await;
    let dead_letter =
        rusqlite::Connection::open(path).unwrap().query_one("SELECT body FROM dead_letters", [], |row| row.get(0));
    assert_eq!(dead_letter, Ok("unusable".to_owned()));
}

#[tokio::test]
async fn sqlite_in_memory_conforms() {
    let queue = SqliteQueue::in_memory().unwrap();
    suite::run(&queue, &queue).await;
}

#[tokio::test]
#[ignore = "needs an SQS stand-in: .ci/run fleet"]
async fn sqs_conforms() {
    assert!(std::env::var("AWS_ENDPOINT_URL").unwrap().starts_with("http://127.0.0.1:"));
    let client = aws_sdk_sqs::Client::new(&store::aws::config().await);
    let name = format!("conformance-{}", std::process::id());
    let by_name = format!("sqs://{name}");
    assert!(matches!(open(&by_name).await, Err(Error::Refused { .. })));
    client.create_queue().queue_name(format!("{name}-dead")).send().await.unwrap();
    let arn = format!("arn:aws:sqs:us-east-1:123456789012:{name}-dead");
    let policy = serde_json::json!({"deadLetterTargetArn": arn, "maxReceiveCount": 100}).to_string();
    let request = client.create_queue().queue_name(name).attributes(QueueAttributeName::RedrivePolicy, policy);
    let url = request.send().await.unwrap().queue_url.unwrap();
    suite::run(&*open(&by_name).await.unwrap(), &*open(&url).await.unwrap()).await;
    assert_eq!(open(&format!("{by_name}-dead")).await.unwrap().counts().await.unwrap().visible, 1);
}

#[tokio::test]
async fn an_old_receipt_cannot_touch_a_newer_lease() {
    let queue = SqliteQueue::in_memory().unwrap();
    queue.send(vec!["one".into()]).await.unwrap();
    let old = queue.receive(1, Duration::ZERO, Duration::ZERO).await.unwrap().remove(0).receipt;
    queue.receive(1, Duration::from_secs(60), Duration::ZERO).await.unwrap();
    assert!(matches!(queue.hide(&old, Duration::ZERO).await, Err(Error::LeaseLost)));
    queue.delete(&old).await.unwrap();
    assert_eq!(queue.counts().await.unwrap().hidden, 1);
}

#[test]
fn connections_that_start_together_share_out_the_messages() {
    let folder = tempfile::tempdir().unwrap();
    let send_and_drain = |sender: usize| {
        let queue = SqliteQueue::open(&folder.path().join("queue")).unwrap();
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
            queue.send((0..50).map(|n| format!("{sender}.{n}")).collect()).await.unwrap();
            let mut bodies = Vec::new();
            while let Some(delivery) = queue.receive(1, Duration::from_secs(60), Duration::ZERO).await.unwrap().pop() {
                bodies.push(delivery.body);
            }
            bodies
        })
    };
    let mut bodies: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..6).map(|sender| scope.spawn(move || send_and_drain(sender))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(bodies.len(), 300);
    bodies.sort();
    bodies.dedup();
    assert_eq!(bodies.len(), 300);
}

#[test]
fn other_files_are_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [text, database, newer] = ["text", "database", "newer"].map(|name| folder.path().join(name));
    std::fs::write(&text, "not a database").unwrap();
    rusqlite::Connection::open(&database).unwrap().execute("CREATE TABLE cells (id)", []).unwrap();
    drop(SqliteQueue::open(&newer).unwrap());
    rusqlite::Connection::open(&newer).unwrap().pragma_update(None, "user_version", 2).unwrap();
    for path in [text, database, newer] {
        let before = std::fs::read(&path).unwrap();
        assert!(matches!(SqliteQueue::open(&path), Err(Error::Refused { .. })));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}
