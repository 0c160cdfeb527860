//! The ways to name a queue.

use std::{fmt, path::PathBuf, str::FromStr, sync::Arc};

use aws_config::SdkConfig;
use url::Url;

use crate::{Error, Queue, SqliteQueue, SqsQueue};

/// Where a queue is. It holds no credentials, so it may be logged and stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A SQLite file, by its absolute path.
    File(PathBuf),
    /// An SQS queue of the current account and region.
    SqsName(String),
    /// An SQS queue of any account.
    SqsUrl(Url),
}

impl Address {
    /// Connects to the queue. A SQLite file is made if there is none; an SQS queue must exist.
    /// `aws` is awaited only for SQS.
    pub async fn open(&self, aws: impl Future<Output = SdkConfig>) -> Result<Arc<dyn Queue>, Error> {
        Ok(match self {
            Self::File(path) => Arc::new(SqliteQueue::open(path)?),
            _ => Arc::new(self.open_sqs(&aws.await).await?),
        })
    }

    /// Connects to a queue that must be on SQS.
    pub async fn open_sqs(&self, aws: &SdkConfig) -> Result<SqsQueue, Error> {
        match self {
            Self::File(_) => Err(Error::Refused { queue: self.to_string(), cause: "it is not on SQS".into() }),
            Self::SqsName(name) => SqsQueue::by_name(name, aws).await,
            Self::SqsUrl(url) => SqsQueue::by_url(url, aws).await,
        }
    }

    fn file(path: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        std::path::absolute(path).map(Self::File).map_err(|cause| Error::Address(cause.to_string()))
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |why: &str| Err(Error::Address(why.into()));
        let Some((scheme, rest)) = text.split_once("://") else { return Self::file(text) };
        if rest.trim_end_matches('/').ends_with(".fifo") {
            return refuse("this is a FIFO queue, which hands out one message at a time; make a standard queue");
        }
        match scheme.to_ascii_lowercase().as_str() {
            "file" => match Url::parse(text).ok().and_then(|url| url.to_file_path().ok()) {
                Some(path) => Self::file(path),
                None => refuse("this file URL names no absolute path"),
            },
            // python-task-queue's users write a whole URL after sqs://.
            "sqs" if rest.contains("://") => rest.parse(),
            "sqs" => {
                let name = rest.trim_end_matches('/');
                if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
                    return refuse("a queue's name has only letters, digits, - and _");
                }
                Ok(Self::SqsName(name.into()))
            }
            "http" | "https" => match Url::parse(text) {
                Ok(url) if url.query().is_some() || url.password().is_some() || !url.username().is_empty() => {
                    refuse("this URL holds credentials or a query; give credentials through the environment")
                }
                Ok(url) => Ok(Self::SqsUrl(url)),
                Err(cause) => refuse(&format!("this URL cannot be read: {cause}")),
            },
            other => refuse(&format!("this starts with {other}://")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::SqsName(name) => write!(f, "sqs://{name}"),
            Self::SqsUrl(url) => url.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_survives_printing() {
        for text in ["jobs.db", "file:///a%20b/q", "SQS://jobs", "sqs://https://sqs.us-east-1.amazonaws.com/1/jobs"] {
            let address: Address = text.parse().unwrap();
            assert_eq!(address.to_string().parse::<Address>().unwrap(), address);
        }
        assert_eq!("file:///a%20b/q".parse::<Address>().unwrap(), Address::File("/a b/q".into()));
    }

    #[test]
    fn refusals_do_not_repeat_secrets() {
        for text in ["", "sqs://", "sqs://a.fifo", "s3://b/q", "https://me:secret@host/q", "https://host/q?s=secret"] {
            assert!(!text.parse::<Address>().unwrap_err().to_string().contains("secret"));
        }
    }
}
