//! Somata. A task may see only a part of one, so it stores a coarse mask of each label that could have one, and the
//! merge finds the bodies in a label's masks.

pub(crate) mod bodies;
mod floods;
pub(crate) mod masks;
pub(crate) mod rings;
pub(crate) mod voids;
mod window;

pub use bodies::find_somata;

use crate::Params;

/// The least radius of a soma is about this many cells of a mask.
const CELLS_A_RADIUS: f32 = 14.0;
/// A void may be a nucleus if it is as large as a cube, or in a plane a square, with sides of this many cells.
const NUCLEUS_CELLS: f32 = 4.0;

impl Params {
    /// A soma is deeper than this.
    fn least_soma_radius(&self) -> f32 {
        self.soma_detect.max(self.soma_accept)
    }

    /// The size in voxels of a mask's cell.
    fn cell_shape(&self, size: [f32; 3]) -> [u16; 3] {
        size.map(|size| ((self.least_soma_radius() / CELLS_A_RADIUS / size).round() as u16).max(1))
    }

    /// The side of the smallest cube or square that may be a nucleus.
    fn least_nucleus_side(&self) -> f32 {
        self.least_soma_radius() / CELLS_A_RADIUS * NUCLEUS_CELLS
    }
}
