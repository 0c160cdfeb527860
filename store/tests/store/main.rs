//! What every store must do, and how locations and compression behave.

mod compression;
mod conformance;
mod location;
