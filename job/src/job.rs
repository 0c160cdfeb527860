//! A stored job.

use cost::Billing;
use forge::{Input, Waivers};
use mapping::graphene::NamedBy;
use parking_lot::Mutex;
use store::{Location, Store};
use tasks::{Folder, JobId, Outcome, read_json, to_json};
use tokio::sync::OnceCell;
use volume::Volume;

use crate::catalog::Catalog;
use crate::cost_options::check_positive;
use crate::fragments::FragmentLists;
use crate::objects::GRAPH_RATE;
use crate::{Additions, Error, Plan, Result, Spec, plan::geometry};

/// Goes up whenever the same job would give other bytes. Tasks of different builds never share a result.
pub const BUILD: u32 = 1;

/// Files in the job's `state/`.
const BILLING: &str = "terms.json";
const WAIVERS: [&str; 3] = ["fill-missing", "masked-edges", "allow-noise"];
pub(crate) const LINK: &str = "link";
/// In a folder of kept fragments: a file for each job that merges them, which holds that job's folder.
pub(crate) const READERS: &str = "readers";

/// A stored job, with its connections.
pub struct Job {
    pub(crate) folder: Folder,
    spec: Spec,
    pub(crate) volume: OnceCell<Volume>,
    pub(crate) input: OnceCell<Input>,
    pub(crate) fragment_lists: FragmentLists,
    /// Who told this process of it.
    pub(crate) named_by: NamedBy,
    /// Those that are known to hold.
    pub(crate) waivers: Mutex<Waivers>,
    /// Whether this process stored it.
    pub(crate) is_new: bool,
    /// Whether this process was asked to link it.
    pub(crate) is_to_link: bool,
}

impl Job {
    fn new(folder: Folder, spec: Spec, is_new: bool) -> Result<Self> {
        spec.validate()?;
        let (volume, input, fragment_lists, waivers) = Default::default();
        Ok(Self {
            folder,
            spec,
            volume,
            input,
            fragment_lists,
            named_by: NamedBy::User,
            waivers,
            is_new,
            is_to_link: false,
        })
    }

    /// Opens the job in a skeleton folder.
    pub async fn open(out: &Location) -> Result<Self> {
        let (folder, spec) = Folder::open(Store::open(out).await?).await?;
        Self::new(folder, spec, false)
    }

    /// Opens the job that a message on a queue names.
    pub(crate) async fn open_for_a_message(out: &Location) -> Result<Self> {
        Ok(Self { named_by: NamedBy::Queue, ..Self::open(out).await? })
    }

    /// Stores a plan, or finds the same job already there. Refuses a folder that holds anything else.
    pub(crate) async fn begin(plan: Plan) -> Result<Self> {
        let job = Self::create(&plan.out, plan.spec, plan.may_keep_every_voxel).await?;
        if let Some(rule) = &plan.rule
            && job.folder.state().await?.outcome() != Some(Outcome::Done)
        {
            rule.store(&job).await?;
        }
        Self { volume: plan.input.volume.into(), ..job }.with(&plan.additions).await
    }

    pub(crate) async fn begin_merge(
        &self,
        out: &Location,
        (merge, somas): (merge::Settings, Option<&forge::Points>),
        additions: &Additions,
    ) -> Result<Self> {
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
        let fragments = self.fragments().await?;
        let own = self.spec.borrowed_fragments.is_none().then_some(self.folder.round);
        let mut borrowed_catalog = self.spec.borrowed_catalog.or(own);
        let first = match borrowed_catalog {
            Some(round) if fragments.head(&Catalog::key(round)).await?.is_some() => Some(()),
            _ if self.spec.update.is_some() || self.spec.borrowed_catalog.is_some() => None,
            _ => fragments.head(&self.spec.first_names()[0].key()).await?.map(|_| borrowed_catalog = None),
        };
        if first.is_none() {
            return refuse("has no fragments to merge, since they have been cleaned away or replaced");
        }
        let (borrowed_fragments, spec) =
            (Some(fragments.location().clone()), self.spec.adding(&additions.exclude_labels, None));
        let spec = Spec { merge, keep_fragments: false, borrowed_fragments, borrowed_catalog, update: None, ..spec }
            .with_somas(somas)?;
        spec.validate()?;
        let job = Self::create(out, spec, false).await?;
        // Someone who may only read the fragments can still merge them, but cannot keep their owner from cleaning.
        fragments.put(&format!("{READERS}/{}", job.id()), out.to_string()).await.ok();
        job.with(additions).await
    }

    /// Takes back the note that this job merges another's fragments. One that stays behind does no harm.
    pub(crate) async fn return_fragments(&self) {
        if let (Some(_), Ok(fragments)) = (&self.spec.borrowed_fragments, self.fragments().await) {
            fragments.delete([format!("{READERS}/{}", self.id())]).await.ok();
        }
    }

    async fn create(out: &Location, mut spec: Spec, may_keep_every_voxel: bool) -> Result<Self> {
        let unwritable = |cause| Error::Flag("out", format!("must name a folder that can be written to: {cause}"));
        let job = match Folder::create(Store::open(out).await?, BUILD, &spec).await {
            Err(tasks::Error::Store(cause)) if cause.kind() == store::ErrorKind::Denied => Err(unwritable(cause)),
            created => created.map_err(Error::from).and_then(|(folder, spec, is_new)| Self::new(folder, spec, is_new)),
        }?;
        spec.merge.simplify.take_if(|_| may_keep_every_voxel && job.spec.merge.simplify.is_none());
        // Until it is done, a job may exclude more, and learn what to do with ids that have no object.
        let spec = Spec {
            update: job.spec.update,
            block: job.spec.block,
            ..spec.adding(&job.spec.forge.exclude_labels, job.spec.forge.unmapped())
        };
        let is_same = job.spec == spec
            || job.spec.adding(&spec.forge.exclude_labels, spec.forge.unmapped()) == spec
                && job.folder.state().await?.outcome() != Some(Outcome::Done);
        if is_same { Ok(job) } else { Err(job.other_job(&spec)) }
    }

    pub(crate) fn other_job(&self, asked: &Spec) -> Error {
        let (out, differences) = (self.location(), self.spec.differences(asked));
        Error::Refused(format!(
            "{out} holds another job ({differences}); name a new folder with -o, or remove that one with `skelfleet \
             clean --results {out}`"
        ))
    }

    /// The same job after its `job.json` has been rewritten.
    pub(crate) fn in_round(self, folder: Folder, spec: Spec) -> Self {
        Self { folder, spec, input: OnceCell::new(), fragment_lists: FragmentLists::default(), ..self }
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

    /// The segmentation, opened once.
    pub(crate) async fn volume(&self) -> Result<&Volume> {
        let open = async || {
            let (volume, planned) = (Volume::open(&self.spec.source).await?, self.spec.forge.geometry);
            let is_same = geometry(&volume, planned.forged, planned.shape) == planned;
            if is_same { Ok(volume) } else { Err(Error::VolumeChanged) }
        };
        self.volume.get_or_try_init(open).await
    }

    /// Stores the waivers, the rate of requests and the wish for a link. None changes a byte that has been written.
    pub(crate) async fn with(self, additions: &Additions) -> Result<Self> {
        let Waivers { fill_missing, masked_edges, allow_noise } = additions.waivers;
        let asked = WAIVERS.into_iter().zip([fill_missing, masked_edges, allow_noise]).chain([(LINK, additions.link)]);
        for (marker, _) in asked.filter(|flag| flag.1) {
            self.folder.state.create(marker, "").await?;
        }
        if let Some(rate) = additions.graph_rate {
            check_positive("graph-rate", Some(rate), 1e6)?;
            self.folder.state.put(GRAPH_RATE, to_json(&rate)).await?;
        }
        Ok(Self { waivers: additions.waivers.into(), is_to_link: additions.link, ..self })
    }

    /// The waivers that hold now, which the user may add to at any time.
    pub(crate) async fn read_waivers(&self) -> Result<Waivers> {
        let files = self.folder.state.list_folder("").await?.files;
        let [fill_missing, masked_edges, allow_noise] = WAIVERS.map(|name| files.iter().any(|file| file.key == name));
        let waivers = Waivers { fill_missing, masked_edges, allow_noise };
        *self.waivers.lock() = waivers;
        Ok(waivers)
    }

    /// Its prices, if it was estimated or has a budget.
    pub(crate) async fn billing(&self) -> Result<Option<Billing>> {
        Ok(read_json(&self.folder.state, BILLING).await?)
    }

    /// Replaces them, or leaves the job with none.
    pub(crate) async fn replace_billing(&self, billing: Option<&Billing>) -> Result {
        match billing {
            Some(billing) => self.set_billing(billing).await,
            None => Ok(self.folder.state.delete([BILLING]).await?),
        }
    }

    /// Stores or replaces them. Workers follow at their next look.
    pub(crate) async fn set_billing(&self, billing: &Billing) -> Result {
        Ok(self.folder.state.put(BILLING, to_json(billing)).await?)
    }
}
