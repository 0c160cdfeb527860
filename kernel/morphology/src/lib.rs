//! What is done to labels before they are traced, and measured on them afterwards. No I/O.
//!
//! ```
//! use skelfleet_morphology::{Filling, fill_holes};
//!
//! let mut labels = cutout::Cutout::from_fn([9; 3], |voxel| if voxel == [4; 3] { 2 } else { 1 })?;
//! fill_holes(&mut labels, Filling::Enclosed);
//! assert_eq!(labels.label_at([4; 3]), 1);
//! # Ok::<(), cutout::TooLarge>(())
//! ```

mod autapses;
mod avocados;
mod closing;
mod holes;
mod nearest;
mod regions;
pub mod sections;
mod voxel_graphs;

pub use autapses::part_autapses;
pub use avocados::fix_avocados;
pub use holes::{Filling, fill_holes};
pub use nearest::nearest_voxels;
pub use sections::{Section, cross_sections};
pub use voxel_graphs::{nearest_seeds, touching_voxels};
