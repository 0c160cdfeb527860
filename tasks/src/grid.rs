//! Cuts a box into overlapping cutouts.

use std::array::from_fn;

use merge::{Geometry, fragment::Cut};

use crate::{Error, Result};

/// The forge tasks of a job, numbered with x fastest.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    inclusive_min: [u32; 3],
    exclusive_max: [u32; 3],
    shape: [u32; 3],
}

impl Grid {
    /// The most tasks in a job: 140 petavoxels at the usual mip and shape.
    pub const MOST_TASKS: u64 = 1 << 24;

    /// The grid of a job. No side of its shape may be 0.
    pub fn new(geometry: &Geometry) -> Self {
        Self { inclusive_min: geometry.inclusive_min, exclusive_max: geometry.exclusive_max, shape: geometry.shape }
    }

    /// Tasks along each axis. A last layer of one voxel needs none, since it is the overlap of the task before it.
    pub fn size(&self) -> [u32; 3] {
        let steps = |axis: usize| self.exclusive_max[axis].saturating_sub(self.inclusive_min[axis]).saturating_sub(1);
        from_fn(|axis| steps(axis).div_ceil(self.shape[axis]).max(1))
    }

    /// Tasks in all.
    pub fn count(&self) -> u64 {
        self.size().into_iter().fold(1, |count, side| count.saturating_mul(side.into()))
    }

    /// The same, or an error if they are too many.
    pub(crate) fn checked_count(&self) -> Result<u64> {
        let (count, most) = (self.count(), Self::MOST_TASKS);
        let problem = format!("gives {count} tasks, and the limit is {most}; use a larger one or a coarser --mip");
        if count > most { Err(Error::Flag { flag: "shape", problem }) } else { Ok(count) }
    }

    /// A task's cutout: its own voxels, and one more on each high side that has a neighbour.
    pub fn cut(&self, task: u32) -> Cut {
        let size = self.size();
        let index = [task % size[0], task / size[0] % size[1], task / size[0] / size[1]];
        let origin: [u32; 3] = from_fn(|axis| self.inclusive_min[axis] + index[axis] * self.shape[axis]);
        Cut {
            task,
            origin,
            size: from_fn(|axis| self.shape[axis].saturating_add(1).min(self.exclusive_max[axis] - origin[axis])),
            seams: from_fn(|axis| [index[axis] > 0, index[axis] + 1 < size[axis]]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_voxel_is_counted_by_one_task() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let inclusive_min = from_fn(|_| random.u32(0..4));
            let exclusive_max = inclusive_min.map(|min| min + random.u32(1..12));
            let grid = Grid { inclusive_min, exclusive_max, shape: from_fn(|_| random.u32(1..7)) };
            let mut counted = std::collections::HashSet::new();
            for cut in (0..grid.count() as u32).map(|task| grid.cut(task)) {
                let [xs, ys, zs] = from_fn(|a| cut.origin[a]..cut.origin[a] + cut.size[a] - u32::from(cut.seams[a][1]));
                assert!((0..3).all(|a| cut.seams[a][1] || cut.origin[a] + cut.size[a] == exclusive_max[a]));
                for (x, y) in xs.flat_map(|x| ys.clone().map(move |y| (x, y))) {
                    assert!(zs.clone().all(|z| counted.insert([x, y, z])));
                }
            }
            assert_eq!(counted.len() as u32, (0..3).map(|a| exclusive_max[a] - inclusive_min[a]).product::<u32>());
        }
    }

    #[test]
    fn a_petavoxel_has_117_649_tasks() {
        assert_eq!(Grid { inclusive_min: [0; 3], exclusive_max: [25_000; 3], shape: [512; 3] }.count(), 117_649);
    }
}
