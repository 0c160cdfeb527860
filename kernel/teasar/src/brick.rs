//! Bricks: 4×4×4 voxels, so that any set of a brick's voxels is one 64-bit mask.
//!
//! Bit `x + 4y + 16z` stands for a voxel. The 27 bricks around and including one are numbered
//! `x + 3y + 9z`, each coordinate being 0 for lower, 1 for level and 2 for higher.

use cutout::CutoutVoxel;

/// Voxels along a brick's side.
pub const SIDE: usize = 4;
/// The direction that stays in the same brick.
pub const HERE: usize = 13;

/// For each axis, the voxels at coordinate 0.
const LOW_FACE: [u64; 3] = [0x1111_1111_1111_1111, 0x000f_000f_000f_000f, 0xffff];
const STRIDE: [usize; 3] = [1, 4, 16];

/// The voxels at one coordinate along an axis.
#[inline(always)]
pub const fn layer(axis: usize, coordinate: usize) -> u64 {
    LOW_FACE[axis] << (coordinate * STRIDE[axis])
}

/// The bit of a voxel within its brick.
#[inline(always)]
pub fn bit_of(voxel: CutoutVoxel) -> usize {
    voxel[0] % SIDE + voxel[1] % SIDE * 4 + voxel[2] % SIDE * 16
}

/// A bit's position within the brick.
#[inline(always)]
pub const fn position(bit: usize) -> [usize; 3] {
    [bit % 4, bit / 4 % 4, bit / 16]
}

/// The first voxel of `mask` in the brick at `corner`.
#[inline(always)]
pub fn voxel(corner: CutoutVoxel, mask: u64) -> [usize; 3] {
    let position = position(mask.trailing_zeros() as usize);
    [0, 1, 2].map(|axis| corner[axis] + position[axis])
}

/// A direction as a step of -1, 0 or 1 along each axis.
pub const fn step(direction: usize) -> [isize; 3] {
    let direction = direction as isize;
    [direction % 3 - 1, direction / 3 % 3 - 1, direction / 9 - 1]
}

/// What one step along an axis reaches in the lower brick, this one and the higher one.
#[inline(always)]
fn spread(mask: u64, axis: usize) -> [u64; 3] {
    let (low, high, stride) = (layer(axis, 0), layer(axis, 3), STRIDE[axis]);
    let within = mask | (mask & !high) << stride | (mask & !low) >> stride;
    [(mask & low) << (3 * stride), within, (mask & high) >> (3 * stride)]
}

/// For each direction, the voxels of that brick that are in `mask` or touch it.
#[inline(always)]
pub fn contacts(mask: u64) -> [u64; 32] {
    let mut contacts = [0; 32];
    for (x, mask) in spread(mask, 0).into_iter().enumerate() {
        for (y, mask) in spread(mask, 1).into_iter().enumerate() {
            for (z, mask) in spread(mask, 2).into_iter().enumerate() {
                contacts[x + 3 * y + 9 * z] = mask;
            }
        }
    }
    contacts
}

/// The voxels that are in `mask` or touch it.
#[inline(always)]
pub fn grow(mask: u64) -> u64 {
    spread(spread(spread(mask, 0)[1], 1)[1], 2)[1]
}

/// The voxels of this brick that touch `mask`, which is on the near side of the brick in `direction`.
#[inline(always)]
pub fn touched_by(mask: u64, direction: usize) -> u64 {
    /// For each direction, the rotation that takes that brick's near side to this one's, and this one's side.
    const SIDES: [(u32, u64); 32] = {
        let (mut sides, mut direction) = ([(0, 0); 32], 0);
        while direction < 27 {
            let [x, y, z] = step(direction);
            let side = side(0, x) & side(1, y) & side(2, z);
            sides[direction] = ((3 * (x + 4 * y + 16 * z)).rem_euclid(64) as u32, side);
            direction += 1;
        }
        sides
    };
    let (turn, side) = SIDES[direction];
    grow(mask.rotate_left(turn)) & side
}

/// The voxels from which a step along an axis leaves the brick, or all of them if there is no step.
const fn side(axis: usize, step: isize) -> u64 {
    match step {
        0 => u64::MAX,
        1 => layer(axis, 3),
        _ => layer(axis, 0),
    }
}

/// One voxel of `mask`: if it can be, one that is not on the brick's sides.
#[inline(always)]
pub fn innermost(mask: u64) -> u64 {
    let inner = mask & 0x0000_0660_0660_0000;
    let choices = if inner == 0 { mask } else { inner };
    choices & choices.wrapping_neg()
}

/// The voxels of `within` that are connected to `seeds` through `within`.
#[inline(always)]
pub fn flood(seeds: u64, within: u64) -> u64 {
    let grow = |mask| grow(mask) & within;
    // Three steps cross a convex piece, so the loop seldom repeats.
    let mut reached = grow(grow(grow(seeds & within)));
    while reached != within {
        let next = grow(reached);
        if next == reached {
            break;
        }
        reached = next;
    }
    reached
}

/// Numbers a cutout's bricks, with a margin of one all round so that every brick has 26 neighbours.
#[derive(Clone, Copy, Default)]
pub struct Grid {
    /// Bricks along each axis, without the margin.
    pub bricks: [usize; 3],
}

impl Grid {
    pub fn new(shape: [usize; 3]) -> Self {
        Self { bricks: shape.map(|side| side.div_ceil(SIDE)) }
    }

    /// How many cells there are, margin included.
    pub fn cells(&self) -> usize {
        self.bricks.iter().map(|bricks| bricks + 2).product()
    }

    /// Pads a table with zeros until it has an entry for each cell.
    ///
    /// They are written, since a fresh page that is read first faults twice, and the second time stops every core.
    pub fn fit(&self, table: &mut Vec<u32>) {
        table.resize(self.cells().max(table.len()), 0);
    }

    /// The cell of the brick that holds a voxel.
    #[inline(always)]
    pub fn cell(&self, voxel: CutoutVoxel) -> u32 {
        let [x, y, z] = voxel.map(|at| at / SIDE + 1);
        (x + (self.bricks[0] + 2) * (y + (self.bricks[1] + 2) * z)) as u32
    }

    /// The first voxel of a cell's brick.
    #[inline(always)]
    pub fn corner(&self, cell: u32) -> [usize; 3] {
        let (width, height) = (self.bricks[0] as u32 + 2, self.bricks[1] as u32 + 2);
        let row = cell / width;
        [cell % width, row % height, row / height].map(|at| (at as usize - 1) * SIDE)
    }

    /// The entries of a table by cell, for each direction from `cell`.
    #[inline(always)]
    pub fn around(&self, table: &[u32], cell: u32) -> [u32; 27] {
        let width = self.bricks[0] + 2;
        let area = width * (self.bricks[1] + 2);
        let first = cell as usize - area - width - 1;
        let mut around = [0; 27];
        for row in 0..9 {
            let start = first + row % 3 * width + row / 3 * area;
            around[3 * row..3 * row + 3].copy_from_slice(&table[start..start + 3]);
        }
        around
    }
}

/// The numbers of the bits that are set, lowest first.
#[inline(always)]
pub fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}
