//! A cutout, and tiles of the volume around it.

use std::array::from_fn;

use cutout::{Bounds, Cutout};
use foldhash::HashMap;

/// A box that is counted from the cutout's first voxel, and may lie outside the cutout.
pub type TileBox = Bounds<i32>;

/// The labels that sections are measured in.
pub struct Mosaic<'a> {
    home: &'a Cutout,
    pub(super) bounds: TileBox,
    tile_corner: [i32; 3],
    tile_shape: [i32; 3],
    tiles: &'a [(TileBox, Cutout)],
    numbers: HashMap<[i32; 3], usize>,
}

impl<'a> Mosaic<'a> {
    /// A cutout with nothing around it.
    pub fn alone(home: &'a Cutout) -> Self {
        Self::new(home, TileBox::new([0; 3], home.shape()), [0; 3], [1; 3], &[])
    }

    /// A cutout within `bounds`, which a grid cuts into tiles. `tiles` are those that a survey has asked for so far.
    pub fn new(
        home: &'a Cutout,
        bounds: TileBox,
        tile_corner: [i32; 3],
        tile_shape: [i32; 3],
        tiles: &'a [(TileBox, Cutout)],
    ) -> Self {
        let numbers = tiles.iter().enumerate().map(|(number, (extent, _))| (extent.inclusive_min, number)).collect();
        Self { home, bounds, tile_corner, tile_shape, tiles, numbers }
    }

    /// Whether the bounds reach beyond the cutout.
    pub(super) fn has_tiles(&self) -> bool {
        self.bounds != TileBox::new([0; 3], self.home.shape())
    }

    /// The label of a voxel of the bounds and its run, as far as one cutout has that. Or else the tile that is lacking.
    #[inline]
    pub(super) fn run_at(&self, voxel: [i32; 3]) -> Result<(u64, [i32; 2]), TileBox> {
        let shape = self.home.shape();
        if (0..3).all(|axis| (voxel[axis] as usize) < shape[axis]) {
            Ok(run_at(self.home, voxel))
        } else {
            self.run_in_tile(voxel)
        }
    }

    fn run_in_tile(&self, voxel: [i32; 3]) -> Result<(u64, [i32; 2]), TileBox> {
        let shape = self.home.shape();
        let min: [_; 3] =
            from_fn(|axis| voxel[axis] - (voxel[axis] - self.tile_corner[axis]).rem_euclid(self.tile_shape[axis]));
        let tile = TileBox::new(min, self.tile_shape.map(|side| side as usize)).intersection(self.bounds);
        let TileBox { inclusive_min: first, exclusive_max: end } = tile;
        let stretch = match ((1..3).all(|axis| (voxel[axis] as usize) < shape[axis]), voxel[0] < 0) {
            (false, _) => [first[0], end[0]],
            (true, true) => [first[0], end[0].min(0)],
            (true, false) => [first[0].max(shape[0] as i32), end[0]],
        };
        let cutout = &self.tiles[*self.numbers.get(&first).ok_or(tile)?].1;
        let (label, [start, stop]) = run_at(cutout, from_fn(|axis| voxel[axis] - first[axis]));
        Ok((label, [(first[0] + start).max(stretch[0]), (first[0] + stop).min(stretch[1])]))
    }
}

#[inline]
fn run_at(cutout: &Cutout, [x, y, z]: [i32; 3]) -> (u64, [i32; 2]) {
    let row = cutout.row(y as usize, z as usize);
    let run = row.partition_point(|run| i32::from(run.end) <= x);
    (cutout.label(row[run].id), [run.checked_sub(1).map_or(0, |before| row[before].end.into()), row[run].end.into()])
}
