//! The real binary, end to end, on volumes that the tests make.

mod changes;
mod common;
mod cost;
mod extras;
mod finishing;
#[path = "../../volume/tests/fixtures/mod.rs"]
mod fixtures;
mod formats;
mod input;
mod jobs;
mod looking;
mod merging;
mod parts;
mod proofreading;
mod refusals;
mod scale;
mod seams;
mod simplifying;
mod somata;
mod stored;
mod volumes;
#[cfg(unix)]
mod workers;
