//! Made-up shapes, against geometry and against voxel-by-voxel versions.

mod repairs;
mod sections;
