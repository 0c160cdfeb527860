//! Neuroglancer's sharded container.

mod spec;
mod write;

pub use spec::{Encoding, Format, Hash, InvalidSpec, Place, Spec};
pub use write::encode;
