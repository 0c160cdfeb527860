//! Groups neighbouring cutouts into blocks. One message holds a block, whose cutouts share their chunks and one file.

use std::array::from_fn;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use cutout::Bounds;

use crate::{File, Geometry, Name};

/// A job with fewer cutouts has one in each block, and no job has fewer blocks than the second, so that workers can share it.
const SMALL_JOB: (u64, u64) = (100, 16);
/// A block grows until each chunk is read this often on average...
const READS_A_CHUNK: f64 = 1.25;
/// ...and further while this many blocks remain, which keeps the largest fleet busy.
const MANY_BLOCKS: u64 = 2000;
/// What a preemption may lose, and a worker holds the fragments of: as many voxels as 32 usual cutouts have.
const MOST_VOXELS: u64 = 32 << 27;

/// A job's blocks. They are numbered as its cutouts are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocks {
    /// The cutouts.
    pub geometry: Geometry,
    /// How many of them a block has along each axis.
    pub shape: [u32; 3],
}

impl Blocks {
    /// The most cutouts in a block.
    pub const MOST_CUTOUTS: u64 = 512;

    /// Each cutout alone.
    pub fn single(geometry: Geometry) -> Self {
        Self { geometry, shape: [1; 3] }
    }

    /// The blocks that suit a volume with chunks of this shape.
    pub fn choose(geometry: Geometry, chunk: [u32; 3]) -> Self {
        let (tasks, voxels) = (geometry.task_count(), geometry.task_box(0).own_voxels().count());
        let largest = geometry.task_grid().map(|side| if tasks < SMALL_JOB.0 { 1 } else { side.min(16) as usize });
        let shapes = Bounds::<u32>::new([1; 3], largest).points().map(|shape| Self { geometry, shape });
        let allowed = shapes.filter(|it| {
            it.cutouts() <= Self::MOST_CUTOUTS && it.cutouts() * voxels <= MOST_VOXELS && it.count() >= SMALL_JOB.1
        });
        let allowed: Vec<_> = allowed.map(|blocks| (blocks.chunks_read(chunk), blocks)).collect();
        let few_reads = READS_A_CHUNK * Self::whole(geometry).chunks_read(chunk) as f64;
        let enough = allowed.iter().filter(|it| it.0 as f64 <= few_reads).map(|it| it.1.cutouts()).min();
        let most = enough.unwrap_or(u64::MAX).max(tasks / MANY_BLOCKS);
        let fitting = allowed.into_iter().filter(|it| it.1.cutouts() <= most);
        // In a shard, the chunks beyond a face across x take the most requests.
        let best = fitting.min_by_key(|(reads, blocks)| (*reads, blocks.cutouts(), Reverse(blocks.shape)));
        best.map_or(Self::single(geometry), |it| it.1)
    }

    /// All cutouts in one.
    pub fn whole(geometry: Geometry) -> Self {
        Self { geometry, shape: geometry.task_grid() }
    }

    /// The cutouts of a block that is not at the job's edge.
    pub fn cutouts(&self) -> u64 {
        self.shape.into_iter().fold(1, |count, side| count.saturating_mul(side.into()))
    }

    /// Blocks along each axis.
    pub fn grid(&self) -> [u32; 3] {
        from_fn(|axis| self.geometry.task_grid()[axis].div_ceil(self.shape[axis]))
    }

    /// Blocks in all.
    pub fn count(&self) -> u64 {
        self.grid().into_iter().map(u64::from).product()
    }

    /// The chunks that all blocks touch together. Each reads one more voxel on its high sides.
    pub fn chunks_read(&self, chunk: [u32; 3]) -> u64 {
        let along = |axis: usize| {
            let (start, size) =
                (self.geometry.forged.inclusive_min[axis] as u64, self.geometry.forged.shape()[axis] as u64);
            let (side, chunk) =
                (u64::from(self.geometry.shape[axis]) * u64::from(self.shape[axis]), u64::from(chunk[axis]));
            let firsts = (start..start + (size - 1).max(1)).step_by(side as usize);
            firsts.map(|first| (first + side + 1).min(start + size).div_ceil(chunk) - first / chunk).sum::<u64>()
        };
        (0..3).map(along).fold(1, u64::saturating_mul)
    }

    /// Along each axis, whether the next cutout is in the same block.
    pub fn has_next(&self, task: u32) -> [bool; 3] {
        let (index, grid) = (self.geometry.index_of(task), self.geometry.task_grid());
        from_fn(|axis| !(index[axis] + 1).is_multiple_of(self.shape[axis]) && index[axis] + 1 < grid[axis])
    }

    /// The file that holds a fragment, as far as that one goes. What an update writes has a file of its own.
    pub fn file_of(&self, name: Name) -> File {
        if name.update > 0 || self.shape == [1; 3] {
            return File::of(name);
        }
        let index = self.geometry.index_of(name.task);
        let place = from_fn(|axis| index[axis] / self.shape[axis]);
        File { block: Some(crate::geometry::number(place, self.grid())), names: vec![name] }
    }

    /// The files that hold these fragments, which must be in the order of their tasks.
    pub fn files(&self, names: &[Name]) -> Vec<File> {
        let mut files = BTreeMap::<_, File>::new();
        for &name in names {
            let file = self.file_of(name);
            let key = file.block.ok_or(name);
            files.entry(key).and_modify(|file| file.names.push(name)).or_insert(file);
        }
        files.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_read_few_chunks_twice_and_leave_work_for_many() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..40 {
            let geometry = Geometry::new(from_fn(|_| random.u32(2100..30_000)), [1.0; 3], [512; 3]);
            let chunk = random.choice([[128, 128, 64], [64; 3]]).unwrap();
            let blocks = Blocks::choose(geometry, chunk);
            let reads = blocks.chunks_read(chunk) as f64 / Blocks::whole(geometry).chunks_read(chunk) as f64;
            assert!(reads <= 1.25 && blocks.count() >= 16 && blocks.cutouts() <= 32, "{blocks:?}");

            let files = blocks.files(&Vec::from_iter((0..geometry.task_count() as u32).map(Name::first)));
            assert!(files.iter().map(|file| u64::from(file.block.unwrap())).eq(0..blocks.count()));
            assert!(files.iter().all(|file| file.names.len() as u64 <= blocks.cutouts()));
        }
        assert_eq!(Blocks::choose(Geometry::new([2048; 3], [1.0; 3], [512; 3]), [64; 3]).shape, [1; 3]);
    }
}
