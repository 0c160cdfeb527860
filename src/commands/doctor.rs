//! `skelfleet doctor`: find what would stop a cloud run, and say how to fix it.

use std::fmt::Display;

use clap::Args;
use fleet::{Aws, Fleet};
use job::Plan;
use queue::Address;
use store::{Location, Store};
use volume::GlobalBox;

use crate::{
    Result,
    flags::{JobFlags, WorkerFlags},
    say,
    words::count,
};

/// The flags of `doctor`.
#[derive(Debug, Args)]
pub struct Doctor {
    /// A SQLite file's path, sqs://NAME, or an SQS queue's URL
    #[arg(long, value_name = "Q", env = "SKELFLEET_QUEUE", hide_env_values = true)]
    queue: String,
    #[command(flatten)]
    workers: WorkerFlags,
    #[command(flatten)]
    job: JobFlags,
}

const ATTACH: &str = "attach the Terraform module's `submitter_policy_arn` to yourself";

/// Prints a line for each check, and counts those that fail.
#[derive(Default)]
struct Findings {
    faults: u32,
}

impl Findings {
    fn ok(&self, check: &str, text: impl Display) {
        say!("ok    {check:<12}{text}");
    }

    /// For what does not stop a job.
    fn note(&self, check: &str, text: impl Display) {
        say!("note  {check:<12}{text}");
    }

    fn fault(&mut self, check: &str, cause: impl Display, cure: &str) {
        self.faults += 1;
        say!("FAIL  {check:<12}{cause}");
        if !cure.is_empty() {
            say!("{:18}To fix it, {cure}.", "");
        }
    }

    fn need<T>(&mut self, check: &str, result: Result<T, impl Display>, cure: &str) -> Option<T> {
        result.map_err(|cause| self.fault(check, cause, cure)).ok()
    }
}

impl Doctor {
    pub(super) async fn run(self) -> Result {
        let (address, request): (Address, _) = (self.queue.parse()?, self.job.request()?);
        let mut findings = Findings::default();
        let cloud = check_queue(&mut findings, &address).await;

        let cure = format!("check the path and the flags; if access is denied, {ATTACH}");
        let plan = findings.need("input", Plan::new(request).await, &cure);
        if let Some(plan) = &plan {
            let cure = "allow s3:GetObject on the volume and s3:ListBucket on its bucket";
            if findings.need("input", read_from(plan).await, cure).is_some() {
                findings.ok("input", format!("{} can be read", plan.spec.source.location));
            }
            let cure = format!("name another folder with -o, or {ATTACH}");
            if findings.need("output", write_in(&plan.out).await, &cure).is_some() {
                findings.ok("output", format!("{} can be written", plan.out));
            }
        }
        if let Some((aws, fleet)) = &cloud {
            if let Some(plan) = &plan {
                check_region(&mut findings, aws, &plan.spec.source.location, fleet.is_some()).await;
                check_region(&mut findings, aws, &plan.out, fleet.is_some()).await;
            }
            match fleet {
                Some(fleet) => check_fleet(&mut findings, aws, fleet, plan.as_ref()).await,
                None => {
                    findings.note("workers", "the queue's tags name no fleet, so start `skelfleet work` yourself");
                    if let Some(plan) = plan.as_ref().filter(|_| !self.workers.shared_disk) {
                        findings.need("workers", job::check_paths(&address, &plan.spec.source.location, &plan.out), "");
                    }
                }
            }
        }
        match findings.faults {
            0 => Ok(()),
            faults => Err(anyhow::anyhow!("{} failed", count(faults, "check"))),
        }
    }
}

async fn check_queue(findings: &mut Findings, address: &Address) -> Option<(Aws, Option<Fleet>)> {
    if let Address::File(path) = address {
        if path.exists() {
            findings.need("queue", address.open(store::aws::config()).await, "name another file")?;
        }
        findings.ok("queue", format!("{address} is for workers on this machine only"));
        return None;
    }
    let config = store::aws::config().await;
    let cure = "run `aws login`, `aws configure` or `aws sso login`, or set AWS_PROFILE";
    findings.need("credentials", Aws::credentials(&config).await, cure)?;
    findings.ok("credentials", "found");

    let cure = format!("give the `queue_url` that Terraform printed, renew credentials that have expired, or {ATTACH}");
    let queue = findings.need("queue", address.open_sqs(&config).await, &cure)?;
    let tags = findings.need("queue", queue.tags().await, &cure)?;
    let fleet = findings.need("queue", Fleet::from_tags(&tags), "")?;
    if findings.need("queue", job::check_redrive(&queue).await, "").is_some() {
        findings.ok("queue", queue.url());
    }
    Some((Aws::beside(&queue, config), fleet))
}

/// Reads the first chunk, and in a bucket asks for one that is absent, which must not be refused.
async fn read_from(plan: &Plan) -> Result {
    plan.input.volume.fetch(GlobalBox::new(plan.input.volume.info().bounds.inclusive_min, [1; 3])).await?;
    if plan.spec.source.location.scheme() == "s3" {
        Store::open(&plan.spec.source.location).await?.head("skelfleet-absent").await?;
    }
    Ok(())
}

/// Writes, lists and deletes one empty file, under a name that no job would take for someone's data.
async fn write_in(out: &Location) -> Result {
    let name = format!("{:016x}", fastrand::u64(..));
    // On disk, it makes no folder.
    let existing =
        out.local_path().and_then(|path| path.ancestors().find(|folder| folder.exists()).map(Location::from_path));
    let (store, key) = match existing {
        Some(folder) => (Store::open(&folder?).await?, format!(".skelfleet-{name}")),
        None => (Store::open(&out.join(&format!("work/{name}"))).await?, "doctor".into()),
    };
    store.create(&key, "").await?;
    let (created_twice, listed) = (store.create(&key, "").await, store.list_folder("").await);
    store.delete([&key]).await?;
    listed?;
    if created_twice? {
        anyhow::bail!("the server of {out} ignores If-None-Match, which keeps results whole");
    }
    Ok(())
}

async fn check_region(findings: &mut Findings, aws: &Aws, place: &Location, workers_are_here: bool) {
    let here = aws.region();
    match place.scheme() {
        "file" => {}
        "s3" => match aws.region_of_bucket(place.host()).await {
            Some(there) if there == here => findings.ok("region", format!("{place} is in {here}, with the queue")),
            Some(there) if workers_are_here => findings.fault(
                "region",
                format!("{place} is in {there} and the workers are in {here}, so every byte between them is billed"),
                &format!("apply the Terraform module in {there}, or use a bucket in {here}"),
            ),
            Some(there) => findings.note("region", format!("{place} is in {there}, so start the workers there")),
            None => findings.note("region", format!("S3 does not say where {place} is")),
        },
        _ => findings.note("region", format!("{place} is not in S3, and its egress may cost more than the compute")),
    }
}

async fn check_fleet(findings: &mut Findings, aws: &Aws, fleet: &Fleet, plan: Option<&Plan>) {
    if let Some(plan) = plan
        && findings.need("workers", job::check_fleet(fleet, plan).await, "").is_some()
    {
        findings.ok("workers", "they may read the input and write the output, and a task fits their memory");
    }
    match fleet.check_image(aws).await {
        Ok(image) => image.into_iter().for_each(|image| findings.ok("image", format!("{image} exists"))),
        Err(error @ fleet::Error::Unfit(_)) => findings.fault("image", error, ""),
        Err(error) => findings.fault("image", error, &format!("check the module's `image`, or {ATTACH}")),
    }
    let quota = fleet.quota();
    let Some(allowed) = findings.need("quota", aws.allowed(&quota).await, ATTACH) else { return };
    let text = format!("the account allows {allowed} {}, and the fleet takes up to {}", quota.unit, quota.needed);
    if allowed >= quota.needed {
        return findings.ok("quota", text);
    }
    let request = format!(
        "lower `max_workers`, or run `aws service-quotas request-service-quota-increase --region {} --service-code {} \
         --quota-code {} --desired-value {}`",
        aws.region(),
        quota.service,
        quota.code,
        quota.needed
    );
    findings.fault("quota", text, &request);
}
