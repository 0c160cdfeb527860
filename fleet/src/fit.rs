//! Whether a fleet can run a job, found before anything is written or spent.

use store::Location;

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

impl Fleet {
    /// Refuses a job whose volume the workers cannot read, or whose folder they cannot write.
    pub fn check_access(&self, volume: &Location, out: &Location) -> Result<()> {
        let is_in =
            |place: &Location, folders: &[Location]| folders.iter().any(|folder| place.relative_to(folder).is_some());
        let problem = if volume.local_path().is_some() {
            format!("workers on AWS cannot read {volume}, which is on this machine; copy it to a bucket")
        } else if volume.scheme() == "s3" && !is_in(volume, &self.inputs) && !is_in(volume, &self.outputs) {
            format!("this queue's workers may not read {volume}; add it to the Terraform module's `inputs`")
        } else if !is_in(out, &self.outputs) {
            let allowed = self.outputs.iter().map(Location::to_string).collect::<Vec<_>>().join(", ");
            format!(
                "this queue's workers may not write {out}; name a folder within {allowed} with -o, or add one to the \
                 Terraform module's `outputs`"
            )
        } else {
            return Ok(());
        };
        Err(Error::Unfit(problem))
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
