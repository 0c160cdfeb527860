//! The worker as an AWS Lambda function on an SQS queue.

use std::time::{Duration, SystemTime};

use lambda_runtime::{LambdaEvent, service_fn};
use queue::{Delivery, Receipt};
use serde::Deserialize;
use serde_json::{Value, json};
use tasks::Worker;
use tokio::time::Instant;

use crate::Result;

/// The time to release what is unfinished and to answer, before Lambda kills the call.
const MARGIN: Duration = Duration::from_secs(10);
/// Lambda sets these, and its runtime library panics without them.
const ENVIRONMENT: [&str; 4] = [
    "AWS_LAMBDA_RUNTIME_API",
    "AWS_LAMBDA_FUNCTION_NAME",
    "AWS_LAMBDA_FUNCTION_VERSION",
    "AWS_LAMBDA_FUNCTION_MEMORY_SIZE",
];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Batch {
    records: Vec<SqsRecord>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SqsRecord {
    message_id: String,
    receipt_handle: String,
    body: String,
    attributes: Attributes,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Attributes {
    approximate_receive_count: String,
}

/// Answers Lambda's calls for as long as the process lives.
pub(crate) async fn serve(worker: &Worker<job::Runner>) -> Result {
    if let Some(name) = ENVIRONMENT.into_iter().find(|name| std::env::var(name).is_err()) {
        anyhow::bail!("--lambda works only inside AWS Lambda, which would have set {name}");
    }
    let handler = service_fn(|event| async move { Ok::<_, lambda_runtime::Error>(answer(worker, event).await) });
    lambda_runtime::run(handler).await.map_err(|cause| anyhow::anyhow!("cannot reach Lambda: {cause}"))
}

/// Lambda deletes every message that the answer does not name.
async fn answer(worker: &Worker<job::Runner>, event: LambdaEvent<Batch>) -> Value {
    let left = event.context.deadline().duration_since(SystemTime::now()).unwrap_or_default();
    let split = |record: SqsRecord| {
        let receives = record.attributes.approximate_receive_count.parse().unwrap_or(1);
        (record.message_id, Delivery { body: record.body, receipt: Receipt(record.receipt_handle), receives })
    };
    let (ids, deliveries): (Vec<_>, Vec<_>) = event.payload.records.into_iter().map(split).unzip();
    let finished = worker.handle_batch(&deliveries, Instant::now() + left - MARGIN.min(left / 2)).await;
    let kept = ids.iter().zip(finished).filter(|(_, is_finished)| !is_finished);
    json!({ "batchItemFailures": kept.map(|(id, _)| json!({ "itemIdentifier": id })).collect::<Vec<_>>() })
}
