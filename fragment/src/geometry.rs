//! The volume's measures, and how a job cuts it into overlapping cutouts.

use std::array::from_fn;

use cutout::{Bounds, GlobalBox, GlobalVoxel, VolumeBox, VolumeVoxel};
use serde::{Deserialize, Serialize};
use skeleton::{Point, packed::TaskBox};

/// The volume, and the part of it that is forged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    /// The level of the volume that is read.
    pub mip: u32,
    /// A voxel's size at that level, in nanometres.
    pub resolution: [f64; 3],
    /// The volume's first voxel at that level.
    pub voxel_offset: GlobalVoxel,
    /// The volume's size at that level, in voxels.
    pub size: [u32; 3],
    /// The low corner of the volume's first voxel in nanometres: its offset × its resolution, both at mip 0.
    pub corner: [f64; 3],
    /// The voxels that are forged.
    #[serde(flatten)]
    pub forged: VolumeBox,
    /// A task's size, without its overlap.
    pub shape: [u32; 3],
}

impl Geometry {
    /// The most tasks in a job: 140 petavoxels at the usual mip and shape.
    pub const MOST_TASKS: u64 = 1 << 24;

    /// All of a volume that starts at 0.
    pub fn new(size: [u32; 3], resolution: [f64; 3], shape: [u32; 3]) -> Self {
        let forged = VolumeBox::new([0; 3], size.map(|side| side as usize));
        Self { mip: 0, resolution, voxel_offset: [0; 3], size, corner: [0.0; 3], forged, shape }
    }

    /// Says what is wrong with the tasks' shape, if anything is. The other methods rely on it.
    pub fn check_shape(&self) -> Result<(), String> {
        let most = Self::MOST_TASKS;
        if self.shape.contains(&0) {
            Err("must be 1 or more along each axis".into())
        } else if self.forged.is_empty() || !self.whole_volume().encloses(self.forged) {
            Err("has nothing to cut: the volume, or the range of it, has no voxels".into())
        } else if let count = self.task_count()
            && count > most
        {
            Err(format!("gives {count} tasks, and the limit is {most}; use a larger one or a coarser --mip"))
        } else {
            Ok(())
        }
    }

    /// Every voxel, forged or not.
    pub fn whole_volume(&self) -> VolumeBox {
        VolumeBox::new([0; 3], self.size.map(|side| side as usize))
    }

    /// The same voxels, with the volume's offset.
    pub fn global(&self, voxels: VolumeBox) -> GlobalBox {
        GlobalBox::new(from_fn(|axis| self.voxel_offset[axis] + i64::from(voxels.inclusive_min[axis])), voxels.shape())
    }

    /// The centre of a voxel.
    pub fn centre(&self, voxel: &VolumeVoxel) -> Point {
        from_fn(|axis| ((f64::from(voxel[axis]) + 0.5) * self.resolution[axis] + self.corner[axis]) as f32)
    }

    /// Tasks along each axis. A last layer of one voxel needs none, since it is the overlap of the task before it.
    pub fn task_grid(&self) -> [u32; 3] {
        from_fn(|axis| (self.forged.shape()[axis] as u32).saturating_sub(1).div_ceil(self.shape[axis]).max(1))
    }

    /// Tasks in all. They are numbered with x fastest.
    pub fn task_count(&self) -> u64 {
        self.task_grid().into_iter().fold(1, |count, side| count.saturating_mul(side.into()))
    }

    /// The tasks whose cutouts lie within `margin` voxels of a task's own voxels. With no margin, only the task itself.
    pub fn tasks_near(&self, task: u32, margin: i32) -> impl Iterator<Item = u32> + use<> {
        let (grid, steps) = (self.task_grid(), self.shape.map(|side| margin.cast_unsigned().div_ceil(side)));
        let first = from_fn(|axis| self.index_of(task)[axis].saturating_sub(steps[axis]));
        let end = from_fn(|axis| grid[axis].min(self.index_of(task)[axis] + steps[axis] + 1));
        self.numbered(Bounds { inclusive_min: first, exclusive_max: end })
    }

    /// The tasks whose cutouts have any of these voxels.
    pub fn tasks_with(&self, voxels: VolumeBox) -> impl Iterator<Item = u32> + use<> {
        let voxels = Some(voxels.intersection(self.forged)).filter(|voxels| !voxels.is_empty());
        let places = voxels.map(|voxels| Bounds {
            inclusive_min: self.place_of(voxels.inclusive_min.map(|at| at - 1)),
            exclusive_max: self.place_of(voxels.exclusive_max.map(|at| at - 1)).map(|place| place + 1),
        });
        self.numbered(places.unwrap_or_default())
    }

    /// The task that has a voxel among its own, or else the nearest one.
    pub fn task_of(&self, voxel: VolumeVoxel) -> u32 {
        number(self.place_of(voxel), self.task_grid())
    }

    fn place_of(&self, voxel: VolumeVoxel) -> [u32; 3] {
        let steps = |axis: usize| voxel[axis].saturating_sub(self.forged.inclusive_min[axis]).max(0).cast_unsigned();
        let grid = self.task_grid();
        from_fn(|axis| (steps(axis) / self.shape[axis]).min(grid[axis] - 1))
    }

    fn numbered(&self, places: Bounds<u32>) -> impl Iterator<Item = u32> + use<> {
        let grid = self.task_grid();
        places.points().map(move |place| number(place, grid))
    }

    pub(crate) fn index_of(&self, task: u32) -> [u32; 3] {
        let grid = self.task_grid();
        [task % grid[0], task / grid[0] % grid[1], task / grid[0] / grid[1]]
    }

    /// A task's cutout: its own voxels, and one more on each high side that has a neighbour. The first is the largest.
    pub fn task_box(&self, task: u32) -> TaskBox {
        let (grid, index) = (self.task_grid(), self.index_of(task));
        let first = from_fn(|axis| self.forged.inclusive_min[axis] + (index[axis] * self.shape[axis]) as i32);
        TaskBox {
            voxels: VolumeBox::new(first, self.shape.map(|side| side as usize + 1)).intersection(self.forged),
            seams: from_fn(|axis| [index[axis] > 0, index[axis] + 1 < grid[axis]]),
        }
    }
}

pub(crate) fn number([x, y, z]: [u32; 3], grid: [u32; 3]) -> u32 {
    x + grid[0] * (y + grid[1] * z)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_voxel_is_counted_by_one_task() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let forged = VolumeBox::new(from_fn(|_| random.i32(0..4)), from_fn(|_| random.usize(1..12)));
            let geometry = Geometry { forged, ..Geometry::new([16; 3], [1.0; 3], from_fn(|_| random.u32(1..7))) };
            let tasks = (0..geometry.task_count() as u32).map(|task| geometry.task_box(task));
            let mut counted: Vec<_> = tasks.flat_map(|task| task.own_voxels().points()).collect();
            counted.sort_unstable_by_key(|&[x, y, z]| [z, y, x]);
            assert_eq!(counted, forged.points().collect::<Vec<_>>());

            let owns = |voxel| geometry.task_box(geometry.task_of(voxel)).own_voxels().contains(voxel);
            assert!(forged.points().all(owns));
            let voxels = VolumeBox::new(from_fn(|_| random.i32(-2..12)), from_fn(|_| random.usize(1..6)));
            let has_any = |task: &u32| !geometry.task_box(*task).voxels.intersection(voxels).is_empty();
            assert!(geometry.tasks_with(voxels).eq((0..geometry.task_count() as u32).filter(has_any)));
        }
    }

    #[test]
    fn a_petavoxel_has_117_649_tasks() {
        assert_eq!(Geometry::new([25_000; 3], [1.0; 3], [512; 3]).task_count(), 117_649);
    }
}
