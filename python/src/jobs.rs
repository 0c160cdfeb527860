//! Whole jobs, and the command.

use std::ffi::OsString;

use job::{Job, SharedQueue, UpdateRequest, Updating};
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

/// Brings a result up to date, here or on a queue, and returns its status. With the keyword `estimate`, it only prices that.
#[pyfunction]
pub fn update(py: Python, out: &str, queue: Option<&str>, keywords: Keywords) -> PyResult<String> {
    let (objects, additions) = (keywords.objects()?, keywords.additions(None)?);
    let request = UpdateRequest { objects, heal: keywords.take("heal")?, somas: keywords.points("somas")?, additions };
    let [is_estimate, has_shared_disk] =
        [keywords.take("estimate")?, keywords.take("shared_disk")?].map(|it| it == Some(true));
    let ((client, costs), open) = (keywords.into_client()?, async || Job::open(&job::find_out(out).await?).await);
    if is_estimate {
        return wait(py, async || client.estimate_update(&open().await?, &request, &costs).await);
    }
    wait(py, async || {
        let mut queue = if let Some(address) = queue { Some(SharedQueue::find(address).await?) } else { None };
        queue.iter_mut().for_each(|queue| queue.has_shared_disk = has_shared_disk);
        loop {
            let updating = client.begin_update(open().await?, &request, (&costs, queue.as_ref())).await?;
            match (&updating, &queue) {
                (Updating::Current(_), _) => {}
                (Updating::Begun(job) | Updating::Unfinished(job), Some(queue)) => {
                    client.submit(job, queue).await?;
                }
                (Updating::Begun(job) | Updating::Unfinished(job), None) => {
                    client.run(job, std::future::pending()).await?;
                }
            }
            match updating {
                Updating::Unfinished(_) if queue.is_some() => return Err(job::Error::UpdateUnderWay),
                Updating::Unfinished(_) => {}
                _ => return open().await?.status().await,
            }
        }
    })
}

/// Looks at a job.
#[pyfunction]
pub fn status(py: Python, out: &str) -> PyResult<String> {
    wait(py, async || Job::open(&job::find_out(out).await?).await?.status().await)
}
