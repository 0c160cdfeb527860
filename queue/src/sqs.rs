//! A queue on Amazon SQS.
//!
//! Limits are those of <https://docs.aws.amazon.com/AWSSimpleQueueService/latest/APIReference/>.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use aws_config::{Region, SdkConfig, retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_sqs::Client;
use aws_sdk_sqs::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_sqs::types::{MessageSystemAttributeName, QueueAttributeName, SendMessageBatchRequestEntry};
use futures::{StreamExt, TryStreamExt, stream};
use url::Url;

use crate::{Backlog, Delivery, Error, MAX_LEASE, Queue, Receipt};

const BATCH: usize = 10;
const MAX_WAIT: Duration = Duration::from_secs(20);
const BATCHES_IN_FLIGHT: usize = 32;
const SEND_ATTEMPTS: u32 = 8;

/// A [`Queue`] on a standard SQS queue.
pub struct SqsQueue {
    client: Client,
    url: String,
}

impl SqsQueue {
    /// Finds a queue in the configured account and region.
    pub async fn by_name(name: &str, aws: &SdkConfig) -> Result<Self, Error> {
        let address = format!("sqs://{name}");
        let client = connect(&address, aws, None)?;
        let found = client.get_queue_url().queue_name(name).send().await.map_err(|cause| classify(&address, cause))?;
        Ok(Self { client, url: found.queue_url.unwrap_or_default() })
    }

    /// Checks that the queue is there. A region in the URL wins over the configured one.
    pub async fn by_url(url: &Url, aws: &SdkConfig) -> Result<Self, Error> {
        let queue = Self { client: connect(url.as_str(), aws, region_of(url))?, url: url.to_string() };
        queue.counts().await?;
        Ok(queue)
    }

    /// The client, for calls beyond [`Queue`].
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The queue's tags.
    pub async fn tags(&self) -> Result<HashMap<String, String>, Error> {
        let reply = self.client.list_queue_tags().queue_url(&self.url).send().await;
        Ok(reply.map_err(|cause| classify(&self.url, cause))?.tags.unwrap_or_default())
    }

    /// The queue's URL.
    pub fn url(&self) -> &str {
        &self.url
    }

    async fn redrive_policy(&self) -> Result<serde_json::Value, Error> {
        let [policy] = self.attributes([QueueAttributeName::RedrivePolicy]).await?;
        Ok(serde_json::from_str(&policy.unwrap_or_default()).unwrap_or_default())
    }

    /// The URL of the queue that the redrive policy names, if there is one.
    async fn dead_letter_url(&self) -> Result<Option<String>, Error> {
        let policy = self.redrive_policy().await?;
        // A dead-letter queue is in the same account and region, so only the name differs.
        let name = policy["deadLetterTargetArn"].as_str().and_then(|arn| arn.rsplit(':').next());
        Ok(self.url.trim_end_matches('/').rsplit_once('/').zip(name).map(|((base, _), name)| format!("{base}/{name}")))
    }

    async fn attributes<const N: usize>(&self, names: [QueueAttributeName; N]) -> Result<[Option<String>; N], Error> {
        let request = self.client.get_queue_attributes().queue_url(&self.url).set_attribute_names(Some(names.to_vec()));
        let mut found =
            request.send().await.map_err(|cause| classify(&self.url, cause))?.attributes.unwrap_or_default();
        Ok(names.map(|name| found.remove(&name)))
    }

    /// A batch can fail in part under HTTP 200, so whatever SQS does not confirm is sent again.
    async fn send_batch(&self, bodies: &[String]) -> Result<(), Error> {
        let refused = |cause| Error::Refused { queue: self.url.clone(), cause };
        let entry = |(id, body)| SendMessageBatchRequestEntry::builder().id(format!("{id}")).message_body(body).build();
        let entries: Result<Vec<_>, _> = bodies.iter().enumerate().map(entry).collect();
        let mut entries = entries.map_err(|cause| refused(cause.to_string()))?;
        for attempt in 0..SEND_ATTEMPTS {
            let request = self.client.send_message_batch().queue_url(&self.url).set_entries(Some(entries.clone()));
            let reply = request.send().await.map_err(|cause| classify(&self.url, cause))?;
            if let Some(failed) = reply.failed.iter().find(|failed| failed.sender_fault && !is_throttle(&failed.code)) {
                return Err(refused(format!("{}: {}", failed.code, failed.message().unwrap_or_default())));
            }
            entries.retain(|entry| !reply.successful.iter().any(|sent| sent.id == entry.id));
            if entries.is_empty() {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(10..=50 << attempt))).await;
        }
        let cause = format!("{} messages of a batch failed {SEND_ATTEMPTS} times", entries.len());
        Err(Error::Unavailable { queue: self.url.clone(), cause })
    }
}

fn connect(address: &str, aws: &SdkConfig, region: Option<Region>) -> Result<Client, Error> {
    let Some(region) = region.or(aws.region().cloned()) else {
        let cause = "no AWS region is set; set AWS_REGION, or give the queue's whole URL".into();
        return Err(Error::Refused { queue: address.into(), cause });
    };
    // Without a limit, a connection that goes silent would stall a worker for good.
    let timeouts = TimeoutConfig::builder().operation_attempt_timeout(MAX_WAIT * 2).build();
    let retries = RetryConfig::standard().with_max_attempts(4).with_initial_backoff(Duration::from_millis(100));
    let config = aws_sdk_sqs::config::Builder::from(aws).region(region).timeout_config(timeouts).retry_config(retries);
    Ok(Client::from_conf(config.build()))
}

/// The region in `sqs.REGION.amazonaws.com`, or in the older `REGION.queue.amazonaws.com`.
fn region_of(url: &Url) -> Option<Region> {
    match url.host_str()?.split('.').collect::<Vec<_>>()[..] {
        ["sqs", region, "amazonaws", ..] | [region, "queue", "amazonaws", ..] => Some(Region::new(region.to_owned())),
        _ => None,
    }
}

fn is_throttle(code: &str) -> bool {
    code.contains("Throttl") || code.contains("OverLimit") || code.starts_with("ExpiredToken")
}

/// Names the cause by its code and message only: the SDK's full report can hold request headers.
fn classify<E: ProvideErrorMetadata + std::error::Error + 'static>(queue: &str, error: SdkError<E>) -> Error {
    let queue = queue.to_owned();
    let SdkError::ServiceError(service) = &error else {
        let sources = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        return Error::Unavailable { queue, cause: sources.map(ToString::to_string).collect::<Vec<_>>().join(": ") };
    };
    let (status, code, message) =
        (service.raw().status(), error.code().unwrap_or_default(), error.message().unwrap_or_default());
    // SQS quotes the canonical request, session token included, after the first line of a signature error.
    let cause = format!("{code} (HTTP {status}): {}", message.lines().next().unwrap_or_default());
    let about_receipt = code.starts_with("InvalidParameterValue") && message.contains("ReceiptHandle");
    if about_receipt || code.ends_with("ReceiptHandleIsInvalid") || code.ends_with("MessageNotInflight") {
        Error::LeaseLost
    } else if status.is_server_error() || matches!(status.as_u16(), 408 | 429) || is_throttle(code) {
        Error::Unavailable { queue, cause }
    } else {
        Error::Refused { queue, cause }
    }
}

/// SQS counts in whole seconds. Rounding up never ends a lease early.
fn seconds(duration: Duration, most: Duration) -> i32 {
    duration.min(most).as_secs_f64().ceil() as i32
}

#[async_trait]
impl Queue for SqsQueue {
    async fn send(&self, bodies: Vec<String>) -> Result<(), Error> {
        let batches = stream::iter(bodies.chunks(BATCH)).map(Ok).boxed();
        batches.try_for_each_concurrent(BATCHES_IN_FLIGHT, |batch| self.send_batch(batch)).await
    }

    async fn receive(&self, most: usize, lease: Duration, wait: Duration) -> Result<Vec<Delivery>, Error> {
        let receive_count = MessageSystemAttributeName::ApproximateReceiveCount;
        let request = (self.client.receive_message().queue_url(&self.url))
            .max_number_of_messages(most.clamp(1, BATCH) as i32)
            .visibility_timeout(seconds(lease, MAX_LEASE))
            .wait_time_seconds(seconds(wait, MAX_WAIT))
            .message_system_attribute_names(receive_count.clone());
        let reply = request.send().await.map_err(|cause| classify(&self.url, cause))?;
        let deliveries = reply.messages.unwrap_or_default().into_iter().filter_map(|message| {
            let receives = message.attributes().and_then(|all| all.get(&receive_count)?.parse().ok()).unwrap_or(1);
            Some(Delivery {
                body: message.body.unwrap_or_default(),
                receipt: Receipt(message.receipt_handle?),
                receives,
            })
        });
        Ok(deliveries.collect())
    }

    async fn hide(&self, receipt: &Receipt, duration: Duration) -> Result<(), Error> {
        let request = self.client.change_message_visibility().queue_url(&self.url).receipt_handle(&receipt.0);
        let reply = request.visibility_timeout(seconds(duration, MAX_LEASE)).send().await;
        reply.map(drop).map_err(|cause| classify(&self.url, cause))
    }

    async fn delete(&self, receipt: &Receipt) -> Result<(), Error> {
        let reply = self.client.delete_message().queue_url(&self.url).receipt_handle(&receipt.0).send().await;
        match reply.map_err(|cause| classify(&self.url, cause)) {
            Ok(_) | Err(Error::LeaseLost) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn set_aside(&self, delivery: &Delivery, _cause: &str) -> Result<(), Error> {
        if let Some(url) = self.dead_letter_url().await? {
            match (Self { client: self.client.clone(), url }).send(vec![delivery.body.clone()]).await {
                Err(error) if error.is_transient() => return Err(error),
                // Without the right to keep it, losing the message is better than receiving it for ever.
                _ => {}
            }
        }
        self.delete(&delivery.receipt).await
    }

    async fn counts(&self) -> Result<Backlog, Error> {
        let names = [
            QueueAttributeName::ApproximateNumberOfMessages,
            QueueAttributeName::ApproximateNumberOfMessagesNotVisible,
        ];
        let [visible, hidden] = self.attributes(names).await?.map(|count| count?.parse().ok());
        let cause = "its answer holds no counts".into();
        let (visible, hidden) = visible.zip(hidden).ok_or(Error::Unavailable { queue: self.url.clone(), cause })?;
        Ok(Backlog { visible, hidden })
    }

    async fn most_receives(&self) -> Result<Option<u32>, Error> {
        // SQS gives it as a number or as text.
        Ok(self.redrive_policy().await?["maxReceiveCount"].to_string().trim_matches('"').parse().ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_region_comes_from_the_url() {
        let region = |url: &str| region_of(&url.parse().unwrap()).map(|region| region.to_string());
        assert_eq!(region("https://sqs.eu-west-2.amazonaws.com/1/q").as_deref(), Some("eu-west-2"));
        assert_eq!(region("https://us-west-1.queue.amazonaws.com/1/q").as_deref(), Some("us-west-1"));
        assert_eq!(region("http://127.0.0.1:5000/1/q"), None);
    }
}
