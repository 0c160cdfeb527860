//! A cutout, and tiles of the volume around it.

use std::array::from_fn;

use cutout::Cutout;
use foldhash::HashMap;

/// A box's first voxel and the one just past its last, counted from the cutout's first.
pub type Extent = [[i32; 3]; 2];

/// The labels that sections are measured in.
pub struct Mosaic<'a> {
    home: &'a Cutout,
    pub(super) bounds: Extent,
    tile_corner: [i32; 3],
    tile_shape: [i32; 3],
    tiles: &'a [(Extent, Cutout)],
    numbers: HashMap<[i32; 3], usize>,
}

impl<'a> Mosaic<'a> {
    /// A cutout with nothing around it.
    pub fn alone(home: &'a Cutout) -> Self {
        Self::new(home, [[0; 3], home.shape().map(|side| side as i32)], [0; 3], [1; 3], &[])
    }

    /// A cutout within `bounds`, which a grid cuts into tiles. `tiles` are those that a survey has asked for so far.
    pub fn new(
        home: &'a Cutout,
        bounds: Extent,
        tile_corner: [i32; 3],
        tile_shape: [i32; 3],
        tiles: &'a [(Extent, Cutout)],
    ) -> Self {
        let numbers = tiles.iter().enumerate().map(|(number, (extent, _))| (extent[0], number)).collect();
        Self { home, bounds, tile_corner, tile_shape, tiles, numbers }
    }

    /// Whether the bounds reach beyond the cutout.
    pub(super) fn has_tiles(&self) -> bool {
        self.bounds != [[0; 3], self.home.shape().map(|side| side as i32)]
    }

    /// The label of a voxel of the bounds and its run, as far as one cutout has that. Or else the tile that is lacking.
    #[inline]
    pub(super) fn run_at(&self, voxel: [i32; 3]) -> Result<(u64, [i32; 2]), Extent> {
        let shape = self.home.shape();
        if (0..3).all(|axis| (voxel[axis] as usize) < shape[axis]) {
            Ok(run_at(self.home, voxel))
        } else {
            self.run_in_tile(voxel)
        }
    }

    fn run_in_tile(&self, voxel: [i32; 3]) -> Result<(u64, [i32; 2]), Extent> {
        let shape = self.home.shape();
        let min: [_; 3] =
            from_fn(|axis| voxel[axis] - (voxel[axis] - self.tile_corner[axis]).rem_euclid(self.tile_shape[axis]));
        let tile: Extent = [
            from_fn(|axis| min[axis].max(self.bounds[0][axis])),
            from_fn(|axis| (min[axis] + self.tile_shape[axis]).min(self.bounds[1][axis])),
        ];
        let stretch = match ((1..3).all(|axis| (voxel[axis] as usize) < shape[axis]), voxel[0] < 0) {
            (false, _) => [tile[0][0], tile[1][0]],
            (true, true) => [tile[0][0], tile[1][0].min(0)],
            (true, false) => [tile[0][0].max(shape[0] as i32), tile[1][0]],
        };
        let cutout = &self.tiles[*self.numbers.get(&tile[0]).ok_or(tile)?].1;
        let (label, [start, end]) = run_at(cutout, from_fn(|axis| voxel[axis] - tile[0][axis]));
        Ok((label, [(tile[0][0] + start).max(stretch[0]), (tile[0][0] + end).min(stretch[1])]))
    }
}

#[inline]
fn run_at(cutout: &Cutout, [x, y, z]: [i32; 3]) -> (u64, [i32; 2]) {
    let row = cutout.row(y as usize, z as usize);
    let run = row.partition_point(|run| i32::from(run.end) <= x);
    (cutout.label(row[run].id), [run.checked_sub(1).map_or(0, |before| row[before].end.into()), row[run].end.into()])
}
