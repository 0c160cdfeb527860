//! Checks what a user asks for against the volume, before anything is written.

use std::{ops::Range, sync::Arc};

use cutout::VolumeBox;
use forge::{Extras, Input, Points, Targets, Waivers};
use fragment::{Blocks, Geometry};
use mapping::{Unmapped, graphene::GraphUrl};
use merge::Settings;
use store::Location;
use teasar::Params;
use volume::{Source, Volume};

use crate::objects::{OpenRule, open_graph};
use crate::{Error, Job, Objects, Result, Spec, link, locating};

/// What a user asks for.
#[derive(Clone, Debug)]
pub struct Request {
    /// The segmentation. With `graphene`, the server says where it is.
    pub source: Source,
    /// The server that maps its supervoxels to roots.
    pub graphene: Option<GraphUrl>,
    /// Which objects its stored ids belong to.
    pub objects: Objects,
    /// On Graphene, keeps a path from crossing where a cell only touches itself.
    pub fix_autapses: bool,
    /// The skeleton folder, or `None` for the usual place by the volume.
    pub out: Option<Location>,
    /// A task's size, without its overlap.
    pub shape: [u32; 3],
    /// How many cutouts one message holds along each axis, or `None` for what suits the job.
    pub block: Option<[u32; 3]>,
    /// The voxels to take along x, y and z, in the volume's own coordinates at its mip. `None` takes all.
    pub ranges: [Option<Range<i64>>; 3],
    /// The labels to trace, or `None` for all.
    pub labels: Option<Vec<u64>>,
    /// The forge's settings.
    pub teasar: Params,
    /// The merge's settings. Without `simplify`, a new job gets the default, and a job from before it keeps every voxel.
    pub merge: Settings,
    /// What is done besides tracing.
    pub extras: Extras,
    /// Points that the skeletons must reach.
    pub targets: Option<Points>,
    /// Points in cell bodies, at which their labels are rooted.
    pub somas: Option<Points>,
    /// Keeps the fragments when the job is done. By default only a job on a table or on Graphene does.
    pub keep_fragments: Option<bool>,
    /// What may also be added later.
    pub additions: Additions,
}

/// What may be added to a job that has stopped, without losing its forged tasks. None of it is ever taken back.
#[derive(Clone, Debug, Default)]
pub struct Additions {
    /// What the job goes on with.
    pub waivers: Waivers,
    /// The labels to leave out.
    pub exclude_labels: Vec<u64>,
    /// Points the volume's `info` at the result, whatever it points at now.
    pub link: bool,
    /// What becomes of an id that has no object.
    pub unmapped: Option<Unmapped>,
    /// The most requests a second that all workers together send to a Graphene server.
    pub graph_rate: Option<f64>,
}

impl Request {
    /// Igneous's task size.
    pub const DEFAULT_SHAPE: [u32; 3] = [512; 3];

    /// The whole of what a path or URL names, which may be `graphene://`, with every default.
    pub fn parse(volume: &str) -> Result<Self> {
        if !GraphUrl::is_meant(volume) {
            return Ok(Self::new(Source::parse(volume)?));
        }
        let graphene = volume.parse().map_err(|cause| Error::Refused(format!("cannot use this URL: {cause}")))?;
        Ok(Self { graphene: Some(graphene), ..Self::new(Source::parse(".")?) })
    }

    /// Refuses flags that need another kind of input.
    fn check_mapping(&self) -> Result {
        let (is_graph, is_table) = (self.graphene.is_some(), self.objects.agglomeration.is_some());
        let problems = [
            (is_graph && is_table, "agglomeration", "cannot be used on graphene://, which maps its own ids"),
            (is_graph && self.out.is_none(), "out", "is needed on graphene://, to name the skeleton folder"),
            (!is_graph && self.objects.timestamp.is_some(), "timestamp", "needs a graphene:// volume"),
            (!is_graph && self.fix_autapses, "fix-autapses", "needs a graphene:// volume"),
            (
                !is_graph && !is_table && self.additions.unmapped.is_some(),
                "unmapped",
                "needs --agglomeration or a graphene:// volume",
            ),
            (
                (is_graph || is_table) && self.source.downsample != [1; 3],
                "downsample",
                "cannot be used where ids are mapped; choose a --mip",
            ),
        ];
        problems
            .into_iter()
            .find(|problem| problem.0)
            .map_or(Ok(()), |(_, flag, problem)| Err(Error::Flag(flag, problem.into())))
    }

    /// The whole volume, with every default.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            graphene: None,
            objects: Objects::default(),
            fix_autapses: false,
            out: None,
            shape: Self::DEFAULT_SHAPE,
            block: None,
            ranges: Default::default(),
            labels: None,
            teasar: Params::default(),
            merge: Settings { simplify: None, ..Settings::default() },
            extras: Extras::default(),
            targets: None,
            somas: None,
            keep_fragments: None,
            additions: Additions::default(),
        }
    }
}

/// A job that has been checked but not stored.
#[derive(Clone, Debug)]
pub struct Plan {
    /// What the job does.
    pub spec: Spec,
    /// Its skeleton folder.
    pub out: Location,
    /// The open segmentation.
    pub input: Input,
    /// How its ids are mapped.
    pub(crate) rule: Option<OpenRule>,
    /// See [`Request::additions`].
    pub additions: Additions,
    /// Whether the request fits a job from before `simplify`.
    pub(crate) may_keep_every_voxel: bool,
}

impl Plan {
    /// Reads the volume's metadata and checks everything that it can. It writes nothing.
    pub async fn new(request: Request) -> Result<Self> {
        request.check_mapping()?;
        let Request { mut source, mut labels, mut teasar, .. } = request;
        teasar.validate()?;
        // JSON has no infinity.
        teasar.soma_detect = teasar.soma_detect.min(f32::MAX);
        teasar.soma_accept = teasar.soma_accept.min(f32::MAX);
        if let Some(labels) = &mut labels {
            labels.sort_unstable();
            labels.dedup();
        }

        let mut graph = None;
        if let Some(url) = &request.graphene {
            let open = graph.insert(open_graph(url, request.additions.graph_rate).await?);
            source.location = Source::parse(&open.info.data_dir)?.location;
        }
        let volume = Volume::open(&source).await?;
        let info = volume.info();
        // Two spellings of one volume are one job.
        (source.format, source.mip) = (Some(info.format), volume::Mip::Level(info.mip));
        (source.location, source.dataset) = (volume.location().clone(), volume.dataset().map(Into::into));
        let mut forged = VolumeBox::default();
        for (axis, flag) in ["xrange", "yrange", "zrange"].into_iter().enumerate() {
            let (min, max) = (info.bounds.inclusive_min[axis], info.bounds.exclusive_max[axis]);
            let asked = request.ranges[axis].clone().unwrap_or(min..max);
            let taken = asked.start.max(min)..asked.end.min(max);
            if taken.is_empty() {
                let Range { start, end } = asked;
                let problem =
                    format!("{start},{end} holds no voxel of the volume, which spans {min},{max} at this mip");
                return Err(Error::Flag(flag, problem));
            }
            (forged.inclusive_min[axis], forged.exclusive_max[axis]) =
                ((taken.start - min) as i32, (taken.end - min) as i32);
        }
        let geometry = geometry(&volume, forged, request.shape);
        let targets = request.targets.map(|points| Targets::new(&points, &geometry)).transpose();
        let targets = targets.map_err(|problem| Error::Flag("targets", problem))?;
        let may_keep_every_voxel = request.merge.simplify.unwrap_or(0.0) == 0.0;
        let mut spec = Spec {
            source,
            merge: Settings { simplify: request.merge.simplify.or(Settings::default().simplify), ..request.merge },
            keep_fragments: request
                .keep_fragments
                .unwrap_or(graph.is_some() || request.objects.agglomeration.is_some()),
            borrowed_fragments: None,
            borrowed_catalog: None,
            update: None,
            somas: None,
            block: request.block.unwrap_or([1; 3]),
            forge: forge::Settings {
                geometry,
                teasar,
                extras: request.extras,
                labels: labels.map(Into::into),
                exclude_labels: [].into(),
                targets,
                mapping: None,
                only_chunks: None,
            }
            .into(),
        };
        spec.validate()?;
        let out = request.out.unwrap_or_else(|| spec.usual_out());

        // The same command must find its own job again, although the graph and other results have moved on.
        let stored = if graph.is_some() || spec.forge.labels.is_some() { Job::open(&out).await.ok() } else { None };
        let (stored, unmapped) = (stored.as_ref().map(Job::spec), request.additions.unmapped);
        let rule = match (request.graphene.zip(graph), &request.objects.agglomeration) {
            (Some((url, graph)), _) => {
                let timestamp =
                    request.objects.timestamp.or(stored.and_then(Spec::graph).filter(|it| *it.0 == url).map(|it| it.1));
                Some(OpenRule::of_graph(&url, graph, timestamp, request.fix_autapses, unmapped).await?)
            }
            (_, Some(table)) => Some(OpenRule::of_table(table, unmapped).await?),
            _ => None,
        };
        let input = Input { volume, mapping: rule.as_ref().map(|rule| rule.mapping.clone()) };
        Arc::make_mut(&mut spec.forge).mapping = rule.as_ref().map(|rule| rule.rule.clone());
        let chunks = match stored {
            Some(stored) => stored.forge.only_chunks.clone().filter(|_| stored.forge.labels == spec.forge.labels),
            None => locating::chunks_of_labels(&spec, &input).await?,
        };
        if chunks.is_none() && request.block.is_none() {
            spec.block = Blocks::choose(geometry, input.volume.info().chunk_shape.map(|side| side as u32)).shape;
        }
        Arc::make_mut(&mut spec.forge).only_chunks = chunks;
        let spec = spec.adding(&request.additions.exclude_labels, None).with_somas(request.somas.as_ref())?;
        if request.additions.link {
            link::key_for(&spec, &out)?;
        }
        Ok(Self { spec, out, input, rule, additions: request.additions, may_keep_every_voxel })
    }
}

pub(crate) fn geometry(volume: &Volume, forged: VolumeBox, shape: [u32; 3]) -> Geometry {
    let info = volume.info();
    Geometry {
        mip: info.mip,
        resolution: info.resolution,
        voxel_offset: info.bounds.inclusive_min,
        size: info.bounds.shape().map(|side| side as u32),
        corner: info.origin_nm,
        forged,
        shape,
    }
}
