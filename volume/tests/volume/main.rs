//! Reads volumes that Python's tools wrote, from disk and from stand-ins on loopback.

mod absent;
mod common;
mod containers;
mod conventions;
mod downsample;
#[path = "../fixtures/mod.rs"]
mod fixtures;
mod forms;
mod metadata;
mod mutations;
mod remote;
mod server;
mod sharding;
