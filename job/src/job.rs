//! A stored job.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cost::Billing;
use store::{Location, Store};
use tasks::{Folder, JobId, Outcome, read_json, to_json};
use tokio::sync::OnceCell;
use volume::Volume;

use crate::{Error, Link, Plan, Result, Spec, link, plan::geometry};

/// Files in the job's `state/`.
const BILLING: &str = "terms.json";
const FILL_MISSING: &str = "fill-missing";
const LINK: &str = "link";

/// A stored job, with its connections.
pub struct Job {
    pub(crate) folder: Folder,
    spec: Spec,
    pub(crate) volume: OnceCell<Volume>,
    /// Whether `--fill-missing` is known to hold. It is never taken back.
    pub(crate) fills_missing: AtomicBool,
}

impl Job {
    fn new((folder, spec): (Folder, Spec)) -> Result<Self> {
        spec.validate()?;
        Ok(Self { folder, spec, volume: OnceCell::new(), fills_missing: false.into() })
    }

    /// Opens the job in a skeleton folder.
    pub async fn open(out: &Location) -> Result<Self> {
        Self::new(Folder::open(Store::open(out).await?).await?)
    }

    /// Stores a plan, or finds the same job already there. Refuses a folder that holds anything else.
    pub async fn begin(plan: Plan) -> Result<Arc<Self>> {
        let job = Self::create(&plan.out, plan.spec, plan.may_keep_every_voxel).await?;
        job.turn_on(plan.fill_missing, plan.link).await?;
        Ok(Self { volume: plan.volume.into(), fills_missing: plan.fill_missing.into(), ..job }.into())
    }

    /// Stores a job in `out` that merges this one's kept fragments with other settings.
    pub async fn begin_merge(&self, out: &Location, merge: merge::Settings, link: bool) -> Result<Arc<Self>> {
        let refuse = |problem: &str| Err(Error::Refused(format!("{} {problem}", self.location())));
        if !self.spec.keep_fragments && self.spec.borrowed_fragments.is_none() {
            return refuse("has no fragments to merge, since its job ran without --keep-fragments");
        }
        if self.folder.state().await?.outcome() != Some(Outcome::Done) {
            return refuse("holds a job that is not done; finish it first");
        }
        if out.relative_to(self.location()).is_some() {
            return refuse("keeps its own result; give -o a folder outside it");
        }
        let borrowed_fragments = Some(self.fragments().await?.location().clone());
        let spec = Spec { merge, keep_fragments: false, borrowed_fragments, ..self.spec.clone() };
        spec.validate()?;
        let job = Self::create(out, spec, false).await?;
        job.turn_on(false, link).await?;
        Ok(job.into())
    }

    async fn create(out: &Location, mut spec: Spec, may_keep_every_voxel: bool) -> Result<Self> {
        let unwritable = |cause| Error::Flag("out", format!("must name a folder that can be written to: {cause}"));
        let job = match Folder::create(Store::open(out).await?, &spec).await {
            Err(tasks::Error::Store(cause)) if cause.kind() == store::ErrorKind::Denied => Err(unwritable(cause)),
            created => Self::new(created?),
        }?;
        spec.merge.simplify.take_if(|_| may_keep_every_voxel && job.spec.merge.simplify.is_none());
        if job.spec != spec {
            return Err(Error::Refused(format!(
                "{out} holds another job ({}); name a new folder with -o, or remove that one with `skelfleet clean \
                 --results {out}`",
                job.spec.differences(&spec)
            )));
        }
        Ok(job)
    }

    /// The skeleton folder.
    pub fn location(&self) -> &Location {
        self.folder.location()
    }

    /// The job's id.
    pub fn id(&self) -> JobId {
        self.folder.id
    }

    /// What the job does.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The folder of fragments that the merge reads.
    pub(crate) async fn fragments(&self) -> Result<Store> {
        Ok(match &self.spec.borrowed_fragments {
            Some(location) => Store::open(location).await?,
            None if self.spec.keep_fragments => self.folder.kept_fragments.clone(),
            None => self.folder.work.child("fragments")?,
        })
    }

    /// The segmentation, opened once.
    pub(crate) async fn volume(&self) -> Result<&Volume> {
        let open = async || {
            let (volume, planned) = (Volume::open(&self.spec.source).await?, self.spec.forge.geometry);
            let is_same = geometry(&volume, planned.forged, planned.shape) == planned;
            if is_same { Ok(volume) } else { Err(Error::VolumeChanged) }
        };
        self.volume.get_or_try_init(open).await
    }

    /// Turns on `--fill-missing` or `--link`. Neither changes a byte that is written, so both may come late.
    pub(crate) async fn turn_on(&self, fill_missing: bool, link: bool) -> Result {
        for (marker, _) in [(FILL_MISSING, fill_missing), (LINK, link)].into_iter().filter(|flag| flag.1) {
            self.folder.state.create(marker, "").await?;
        }
        Ok(())
    }

    /// Whether `--fill-missing` holds. Asking costs a request until the answer is yes.
    pub(crate) async fn has_fill_missing(&self) -> Result<bool> {
        if !self.fills_missing.load(Relaxed) && self.folder.state.head(FILL_MISSING).await?.is_some() {
            self.fills_missing.store(true, Relaxed);
        }
        Ok(self.fills_missing.load(Relaxed))
    }

    pub(crate) async fn link(&self) -> Result<Link> {
        link::link(&self.spec, self.location(), self.folder.state.head(LINK).await?.is_some()).await
    }

    /// Its prices, if it was estimated or has a budget.
    pub(crate) async fn billing(&self) -> Result<Option<Billing>> {
        Ok(read_json(&self.folder.state, BILLING).await?)
    }

    /// Stores or replaces them. Workers follow at their next look.
    pub(crate) async fn set_billing(&self, billing: &Billing) -> Result {
        Ok(self.folder.state.put(BILLING, to_json(billing)).await?)
    }
}
