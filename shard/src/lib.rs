//! Neuroglancer's sharded container.
