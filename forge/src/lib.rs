//! A cutout in, a fragment out: fetch, map ids, repair, trace and pack.

mod chunks;
mod input;
mod numbers;
mod packing;
mod renaming;
mod sections;
mod settings;
mod targets;
mod task;

pub use chunks::Chunks;
pub use input::{Download, Input};
pub use packing::{Earlier, Notes};
pub use renaming::Renaming;
pub use settings::{Extras, Settings, Waivers};
pub use targets::{Points, Targets, Unit};
pub use task::{Error, Forge, Forged};
