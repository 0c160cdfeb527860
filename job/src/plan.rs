//! Checks what a user asks for against the volume, before anything is written.

use std::ops::Range;

use cutout::VolumeBox;
use forge::{Extras, Points, Targets, Waivers};
use fragment::Geometry;
use merge::Settings;
use store::Location;
use teasar::Params;
use volume::{Source, Volume};

use crate::{Error, Result, Spec, link};

/// What a user asks for.
#[derive(Clone, Debug)]
pub struct Request {
    /// The segmentation.
    pub source: Source,
    /// The skeleton folder, or `None` for the usual place by the volume.
    pub out: Option<Location>,
    /// A task's size, without its overlap.
    pub shape: [u32; 3],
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
    /// Keeps the fragments when the job is done.
    pub keep_fragments: bool,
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
}

impl Request {
    /// Igneous's task size.
    pub const DEFAULT_SHAPE: [u32; 3] = [512; 3];

    /// The whole volume, with every default.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            out: None,
            shape: Self::DEFAULT_SHAPE,
            ranges: Default::default(),
            labels: None,
            teasar: Params::default(),
            merge: Settings { simplify: None, ..Settings::default() },
            extras: Extras::default(),
            targets: None,
            keep_fragments: false,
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
    pub volume: Volume,
    /// See [`Request::additions`].
    pub additions: Additions,
    /// Whether the request fits a job from before `simplify`.
    pub(crate) may_keep_every_voxel: bool,
}

impl Plan {
    /// Reads the volume's metadata and checks everything that it can. It writes nothing.
    pub async fn new(request: Request) -> Result<Self> {
        let Request { mut source, mut labels, mut teasar, .. } = request;
        teasar.validate()?;
        // JSON has no infinity.
        teasar.soma_detect = teasar.soma_detect.min(f32::MAX);
        teasar.soma_accept = teasar.soma_accept.min(f32::MAX);
        if let Some(labels) = &mut labels {
            labels.sort_unstable();
            labels.dedup();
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
        let spec = Spec {
            source,
            merge: Settings { simplify: request.merge.simplify.or(Settings::default().simplify), ..request.merge },
            keep_fragments: request.keep_fragments,
            borrowed_fragments: None,
            forge: forge::Settings {
                geometry,
                teasar,
                extras: request.extras,
                labels: labels.map(Into::into),
                exclude_labels: [].into(),
                targets,
            }
            .into(),
        };
        let spec = spec.excluding(&request.additions.exclude_labels);
        spec.validate()?;
        let out = request.out.unwrap_or_else(|| spec.usual_out());
        if request.additions.link {
            link::key_for(&spec, &out)?;
        }
        Ok(Self { spec, out, volume, additions: request.additions, may_keep_every_voxel })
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
