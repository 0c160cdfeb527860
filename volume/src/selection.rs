//! Reads only some of the chunks of a box.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};

use crate::{AbsentChunks, Fetched, GlobalBox, Grid, Part, Result, Volume};

const BOXES_IN_FLIGHT: usize = 16;

impl Volume {
    /// Like [`Self::fetch`], with background outside `boxes`. Each is a set of whole chunks, cut to the region, and none
    /// overlaps another. The version is the sum of theirs.
    pub async fn fetch_only(&self, region: GlobalBox, boxes: Vec<GlobalBox>) -> Result<Fetched> {
        if boxes == [region] {
            return self.fetch(region).await;
        }
        let (mut parts, mut counts, mut version) = (Vec::new(), store::Counts::default(), Some(0_u64));
        let mut all = stream::iter(boxes).map(|voxels| self.fetch(voxels)).buffered(BOXES_IN_FLIGHT);
        while let Some(fetched) = all.try_next().await? {
            parts.extend(fetched.parts);
            counts += fetched.counts;
            version = version.zip(fetched.version).map(|(sum, version)| sum.wrapping_add(version));
        }
        let (absent, read) = (AbsentChunks::among(&parts, region), parts.iter().map(|part| part.cell.index));
        let read: HashSet<_> = read.collect();
        let unread = Grid::of(&self.info).cells(region).into_iter().filter(|cell| !read.contains(&cell.index));
        parts.extend(unread.map(|cell| Part::absent(cell, String::new())));
        Ok(Fetched { region, counts, version, parts, absent })
    }
}
