//! Measures a task's cross-sections, and downloads the chunks beyond its faces that they run into.

use std::{array::from_fn, sync::Arc};

use cutout::{Cutout, GlobalVoxel};
use futures::{StreamExt, TryStreamExt, stream};
use machine::Machine;
use morphology::sections::{Mosaic, Section, Sections, TileBox};
use store::Counts;
use volume::GlobalBox;

use crate::{Download, Error, Input, Settings};

/// Tiles are whole chunks where that gives a side in this range.
const TILE_SIDES: [usize; 2] = [64, 256];
const TILES_IN_FLIGHT: usize = 16;

/// One task's sections, and the labels that they have needed so far.
pub(crate) struct Sectioning {
    pub survey: Sections,
    pub cutout: Cutout,
    /// Where the cutout starts in the volume.
    pub origin: GlobalVoxel,
    pub settings: Arc<Settings>,
}

impl Sectioning {
    /// The sections of each piece's vertices, and the seconds of computing. Adds its requests to `requests`.
    pub async fn run(
        mut self,
        machine: &Machine,
        input: &Input,
        requests: &mut Counts,
    ) -> Result<(Vec<Vec<Section>>, f64), Error> {
        let (info, origin, shape) = (input.volume.info(), self.origin, self.cutout.shape());
        let settings = &self.settings.clone();
        let near = GlobalBox::new(origin, shape).grown(self.settings.margin().into()).intersection(info.bounds);
        let bounds = TileBox::new(from_fn(|axis| (near.inclusive_min[axis] - origin[axis]) as i32), near.shape());
        let [least, most] = TILE_SIDES;
        let tile_shape = info.chunk_shape.map(|side| least.next_multiple_of(side).min(most) as i32);
        let corner =
            from_fn(|axis| ((info.bounds.inclusive_min[axis] - origin[axis]) % i64::from(tile_shape[axis])) as i32);

        let (mut tiles, mut fetched, mut seconds) = (Vec::new(), Vec::<(TileBox, Download)>::new(), 0.0);
        loop {
            let round = machine.compute(self.settings.task_memory(), move |is_cancelled| {
                let (started, labels) = (std::time::Instant::now(), self.survey.open_labels());
                for (tile, fetched) in fetched {
                    let background = Cutout::filled(tile.shape(), 0).expect("a tile is small");
                    let mut cutout = fetched.labels()?.and_then(|it| self.settings.prepare(it)).unwrap_or(background);
                    cutout.keep_only(&labels);
                    tiles.push((tile, cutout));
                }
                let mosaic = Mosaic::new(&self.cutout, bounds, corner, tile_shape, &tiles);
                let lacking = self.survey.measure(&mosaic, is_cancelled);
                Ok::<_, Error>((self, tiles, lacking, started.elapsed().as_secs_f64()))
            });
            let (lacking, took);
            (self, tiles, lacking, took) = round.await?;
            seconds += took;
            if lacking.is_empty() {
                return Ok((self.survey.finish(), seconds));
            }
            let fetch = |tile: TileBox| async move {
                let first = from_fn(|axis| origin[axis] + i64::from(tile.inclusive_min[axis]));
                input
                    .download(machine, settings, GlobalBox::new(first, tile.shape()))
                    .await
                    .map(|fetched| (tile, fetched))
            };
            fetched = stream::iter(lacking).map(fetch).buffered(TILES_IN_FLIGHT).try_collect().await?;
            fetched.iter().for_each(|(_, tile)| *requests += tile.counts);
        }
    }
}
