//! Whether a fleet can run a job, found before anything is written or spent.

use store::{ErrorKind, Location, Store};
use url::{Host, Url};

use crate::{Error, Fleet, Result, Target};

/// A sample may miss the slowest task, and a call holds several.
const TIME_MARGIN: f64 = 8.0;

/// What a job asks of one worker. Zero stands for a figure that is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Needs {
    /// The bytes of memory for one forge task.
    pub memory: u64,
    /// The seconds that a slow forge task takes on one thread.
    pub task_seconds: f64,
    /// The bytes of disk for building the index.
    pub disk: u64,
    /// The seconds that building it takes.
    pub index_seconds: f64,
}

fn is_in(place: &Location, folders: &[Location]) -> bool {
    folders.iter().any(|folder| place.relative_to(folder).is_some())
}

impl Fleet {
    /// Refuses a job whose volume the workers cannot read, or whose folder they cannot write.
    pub fn check_access(&self, volume: &Location, out: &Location) -> Result<()> {
        self.check_input(volume)?;
        if !is_in(out, &self.outputs) {
            let allowed = self.outputs.iter().map(Location::to_string).collect::<Vec<_>>().join(", ");
            return Err(Error::Unfit(format!(
                "this queue's workers may not write {out}; name a folder within {allowed} with -o, or add one to the \
                 Terraform module's `outputs`"
            )));
        }
        Ok(())
    }

    /// Refuses a volume that needs this file, unless the workers can read it.
    pub async fn check_file(&self, file: &Location) -> Result<()> {
        self.check_input(file)?;
        if file.scheme() == "gs"
            && !self.has_keys_for(file)
            && let Ok(store) = Store::open_as_stranger(file).await
            && store.head("").await.is_err_and(|error| error.kind() == ErrorKind::Denied)
        {
            return Err(Error::Unfit(format!(
                "{file} is private, and this queue's workers have no key for it; run them in Google Cloud, or add \
                 GOOGLE_SERVICE_ACCOUNT_KEY to the Terraform module's `secrets`"
            )));
        }
        Ok(())
    }

    fn has_keys_for(&self, place: &Location) -> bool {
        self.keys.iter().any(|scheme| scheme == place.scheme())
    }

    fn check_input(&self, place: &Location) -> Result<()> {
        let url = Url::parse(&format!("{}://{}", place.scheme(), place.host())).ok();
        let is_private = |host: Host<&str>| match host {
            Host::Domain(name) => !name.contains('.') || name.ends_with(".local") || name.ends_with(".internal"),
            Host::Ipv4(address) => address.is_private() || address.is_loopback() || address.is_link_local(),
            Host::Ipv6(_) => true,
        };
        let is_on_fargate = matches!(self.target, Target::Fargate { .. });
        let is_reachable = url.is_some_and(|url| {
            !url.host().is_some_and(is_private) && (!is_on_fargate || url.port_or_known_default() == Some(443))
        });
        Err(Error::Unfit(match place.scheme() {
            "file" => format!("workers on AWS cannot read {place}, which is on this machine; copy it to a bucket"),
            "s3" if !is_in(place, &self.inputs) && !is_in(place, &self.outputs) => {
                format!("this queue's workers may not read {place}; add it to the Terraform module's `inputs`")
            }
            "az" if !self.has_keys_for(place) => format!(
                "this queue's workers know no account for {place}; add AZURE_STORAGE_ACCOUNT_NAME to the Terraform \
                 module's `environment`, and any key to its `secrets`"
            ),
            "http" | "https" if !is_reachable => format!(
                "this queue's workers cannot reach {place}, since they reach only public hosts, and on Fargate only \
                 port 443; serve it there, or copy it to a bucket"
            ),
            _ => return Ok(()),
        }))
    }

    /// Refuses a job with a task that is too large or too long for a worker.
    pub fn check_size(&self, needs: Needs) -> Result<()> {
        let [memory, disk] = [needs.memory, needs.disk].map(|bytes| bytes.div_ceil(1 << 20));
        let (more_memory, more_disk, seconds) = match self.target {
            Target::Fargate { .. } => ("worker_vcpus", "raise `worker_disk_gib`", f64::INFINITY),
            Target::Lambda { seconds } => ("lambda_memory_mib", "use the fargate target", seconds as f64),
        };
        let problem = if memory > self.memory_mib {
            let has = self.memory_mib;
            format!(
                "a task may need {memory} MiB, and a worker has {has}; use a smaller --shape, or raise `{more_memory}`"
            )
        } else if disk > self.disk_mib {
            format!("the index may need {disk} MiB of disk, and a worker has {}; {more_disk}", self.disk_mib)
        } else if needs.task_seconds * TIME_MARGIN > seconds {
            let took = needs.task_seconds;
            format!(
                "a sample task took {took:.0} s, too near Lambda's limit of {seconds} s for a batch; use a smaller \
                 --shape, or the fargate target"
            )
        } else if needs.index_seconds * 2.0 > seconds {
            let takes = needs.index_seconds;
            format!(
                "the index takes about {takes:.0} s, too near Lambda's limit of {seconds} s; use the fargate target"
            )
        } else {
            return Ok(());
        };
        Err(Error::Unfit(problem))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tags::tests::lambda_with;

    fn refusal(result: Result<()>) -> String {
        result.err().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn access_ends_at_a_folders_edge() {
        let fleet = lambda_with(&[]).unwrap().unwrap();
        let check = |volume, out| {
            refusal(fleet.check_access(&Location::parse(volume).unwrap(), &Location::parse(out).unwrap()))
        };
        assert_eq!(check("s3://lab/volume/", "s3://lab/volume/skeletons"), "");
        assert_eq!(check("gs://public/volume", "s3://results/a/b"), "");
        assert!(check("s3://lab/volume2", "s3://results/a").contains("`inputs`"));
        assert!(check("s3://lab/volume", "s3://lab/volume/skeletons2").contains("`outputs`"));
        assert!(check("s3://lab/volume", "gs://results/a").contains("`outputs`"));
        assert!(check("volume", "s3://results/a").contains("on this machine"));
        assert!(check("az://lab/volume", "s3://results/a").contains("AZURE_STORAGE_ACCOUNT_NAME"));
        assert_eq!(check("http://lab.example/volume", "s3://results/a"), "");
        for host in ["localhost:8000", "10.1.2.3", "nas.local"] {
            let refusal = fleet.check_input(&Location::parse(&format!("https://{host}/volume")).unwrap());
            assert!(refusal.unwrap_err().to_string().contains("cannot reach"), "{host}");
        }
    }

    #[test]
    fn each_of_lambdas_limits_is_named() {
        let lambda = lambda_with(&[]).unwrap().unwrap();
        let fits = Needs { memory: 2 << 30, task_seconds: 30.0, disk: 10 << 30, index_seconds: 100.0 };
        assert_eq!(refusal(lambda.check_size(fits)), "");
        assert!(refusal(lambda.check_size(Needs { memory: 3 << 30, ..fits })).contains("3072 MiB"));
        assert!(refusal(lambda.check_size(Needs { disk: 11 << 30, ..fits })).contains("of disk"));
        assert!(refusal(lambda.check_size(Needs { task_seconds: 200.0, ..fits })).contains("took 200 s"));
        assert!(refusal(lambda.check_size(Needs { index_seconds: 600.0, ..fits })).contains("about 600 s"));

        let fargate = lambda_with(&[("target", "fargate"), ("service", "arn:service/a/b")]).unwrap().unwrap();
        assert_eq!(refusal(fargate.check_size(Needs { task_seconds: 1e4, index_seconds: 1e4, ..fits })), "");
    }
}
