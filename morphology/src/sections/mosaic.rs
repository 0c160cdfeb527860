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

    /// The cutout with a voxel of the bounds, its first voxel, and the stretch of the voxel's row that it answers
    /// for. Or else the tile that is lacking.
    #[inline]
    pub(super) fn holder(&self, voxel: [i32; 3]) -> Result<(&'a Cutout, [i32; 3], [i32; 2]), Extent> {
        let shape = self.home.shape();
        let [x_is_home, y_is_home, z_is_home] = from_fn(|axis| (voxel[axis] as usize) < shape[axis]);
        if x_is_home && y_is_home && z_is_home {
            return Ok((self.home, [0; 3], [0, shape[0] as i32]));
        }
        let min: [_; 3] =
            from_fn(|axis| voxel[axis] - (voxel[axis] - self.tile_corner[axis]).rem_euclid(self.tile_shape[axis]));
        let tile: Extent = [
            from_fn(|axis| min[axis].max(self.bounds[0][axis])),
            from_fn(|axis| (min[axis] + self.tile_shape[axis]).min(self.bounds[1][axis])),
        ];
        let stretch = match (y_is_home && z_is_home, voxel[0] < 0) {
            (false, _) => [tile[0][0], tile[1][0]],
            (true, true) => [tile[0][0], tile[1][0].min(0)],
            (true, false) => [tile[0][0].max(shape[0] as i32), tile[1][0]],
        };
        self.numbers.get(&tile[0]).map(|&number| (&self.tiles[number].1, tile[0], stretch)).ok_or(tile)
    }
}
