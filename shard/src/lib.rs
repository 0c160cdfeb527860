//! Neuroglancer's sharded container.

mod patch;
mod read;
mod spec;
mod write;

pub use patch::{Change, patch};
pub use read::{Minishard, ReadError, Reader};
pub use spec::{Encoding, Format, Hash, InvalidSpec, Place, Spec};
pub use write::encode;
