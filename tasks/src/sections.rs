//! Measures a task's cross-sections, and downloads the chunks beyond its faces that they run into.

use std::{
    array::from_fn,
    sync::{Arc, atomic::AtomicBool},
};

use cutout::Cutout;
use futures::{StreamExt, TryStreamExt, stream};
use morphology::sections::{Extent, Mosaic, Section, Survey};
use store::Counts;
use volume::{Fetched, Region, Volume};

use crate::{Machine, Result, Spec};

/// How many voxels beyond its task a section is followed.
const REACH: i64 = 512;
/// Tiles are whole chunks where that gives a side in this range.
const TILE_SIDES: [usize; 2] = [64, 256];
const TILES_IN_FLIGHT: usize = 16;

/// One task's sections, and the labels that they have needed so far.
pub(crate) struct Sectioning {
    pub survey: Survey,
    pub cutout: Cutout,
    /// Where the cutout starts in the volume.
    pub origin: [i64; 3],
    pub spec: Arc<Spec>,
    pub cancel: Arc<AtomicBool>,
}

impl Sectioning {
    /// The sections of each piece's vertices, and the seconds of computing. Adds its requests to `requests`.
    pub async fn run(
        mut self,
        machine: &Machine,
        bytes: u64,
        volume: &Volume,
        requests: &mut Counts,
    ) -> Result<(Vec<Vec<Section>>, f64)> {
        let (info, origin, shape) = (volume.info(), self.origin, self.cutout.shape());
        let bounds: Extent = [
            from_fn(|axis| (info.bounds.min[axis] - origin[axis]).max(-REACH) as i32),
            from_fn(|axis| (info.bounds.max[axis] - origin[axis]).min(shape[axis] as i64 + REACH) as i32),
        ];
        let [least, most] = TILE_SIDES;
        let tile_shape = info.chunk_shape.map(|side| least.next_multiple_of(side).min(most) as i32);
        let corner = from_fn(|axis| ((info.bounds.min[axis] - origin[axis]) % i64::from(tile_shape[axis])) as i32);

        let (mut tiles, mut fetched, mut seconds) = (Vec::new(), Vec::<(Extent, Fetched)>::new(), 0.0);
        loop {
            let round = machine.compute(bytes, move |_| {
                let (started, labels) = (std::time::Instant::now(), self.survey.open_labels());
                for (extent, fetched) in fetched {
                    // The task that owns an absent chunk judges whether it is lost.
                    let (shape, options) =
                        (fetched.region().shape(), volume::Options { fill_missing: true, labels: Some(&labels) });
                    let background = || Cutout::filled(shape, 0).expect("a tile is small");
                    tiles.push((extent, self.spec.decode(fetched, options)?.unwrap_or_else(background)));
                }
                let mosaic = Mosaic::new(&self.cutout, bounds, corner, tile_shape, &tiles);
                let lacking = self.survey.measure(&mosaic, &self.cancel);
                Ok((self, tiles, lacking, started.elapsed().as_secs_f64()))
            });
            let (lacking, took);
            (self, tiles, lacking, took) = round.await?;
            seconds += took;
            if lacking.is_empty() {
                return Ok((self.survey.finish(), seconds));
            }
            let fetch = |extent: Extent| async move {
                let [min, max] = extent.map(|corner| from_fn(|axis| origin[axis] + i64::from(corner[axis])));
                volume.fetch(Region { min, max }).await.map(|fetched| (extent, fetched))
            };
            fetched = stream::iter(lacking).map(fetch).buffered(TILES_IN_FLIGHT).try_collect().await?;
            fetched.iter().for_each(|(_, tile)| *requests += tile.counts());
        }
    }
}
