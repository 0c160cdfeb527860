//! Whole jobs, and the command.

use std::ffi::OsString;

use job::{Job, SharedQueue};
use pyo3::prelude::*;

use crate::{errors, keywords::Keywords, waiting};

/// Runs the command line, and returns its exit code.
#[pyfunction]
pub fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| skelfleet::main(std::iter::once("skelfleet".into()).chain(arguments)))
}

/// Waits for `work` until Ctrl-C, and returns its result as JSON.
fn wait<T: serde::Serialize>(py: Python, work: impl AsyncFnOnce() -> job::Result<T> + Send) -> PyResult<String> {
    waiting::interruptibly(py, None, |cancel| {
        let result = skelfleet::block_on(cancel.run_until_cancelled(work()))?.unwrap_or(Err(job::Error::Interrupted));
        serde_json::to_string(&result.map_err(errors::of_job)?).map_err(errors::other)
    })
}

/// Runs a job here, and returns its status.
#[pyfunction]
pub fn run(py: Python, volume: &str, keywords: Keywords) -> PyResult<String> {
    let (client, request, costs) = keywords.into_job(volume)?;
    wait(py, async move || {
        let job = client.begin(request, &costs).await?;
        client.run(&job, std::future::pending()).await?;
        job.status().await
    })
}

/// Prices a job on a volume, or else a what-if.
#[pyfunction]
pub fn estimate(py: Python, volume: Option<&str>, keywords: Keywords) -> PyResult<String> {
    let what_if = volume.is_none().then(|| keywords.what_if()).transpose()?;
    let (client, request, costs) = keywords.into_job(volume.unwrap_or("what-if"))?;
    wait(py, async move || match what_if {
        Some(what_if) => client.estimate_what_if(what_if, &request, &costs),
        None => client.estimate(request, &costs).await,
    })
}

/// Submits a job, and returns its status.
#[pyfunction]
pub fn enqueue(py: Python, volume: &str, queue: &str, keywords: Keywords) -> PyResult<String> {
    let has_shared_disk = keywords.take("shared_disk")?.unwrap_or(false);
    let (client, request, costs) = keywords.into_job(volume)?;
    wait(py, async move || {
        let mut queue = SharedQueue::find(queue).await?;
        queue.has_shared_disk = has_shared_disk;
        let job = client.begin_for(&queue, request, &costs).await?;
        if client.submit(&job, &queue).await?.is_none() {
            client.finished(&job).await?;
        }
        job.status().await
    })
}

/// Looks at a job.
#[pyfunction]
pub fn status(py: Python, out: &str) -> PyResult<String> {
    wait(py, async || Job::open(&store::Location::parse(out)?).await?.status().await)
}
