//! The native half of the Python package. It converts arguments and results, and holds no logic of its own.

mod arrays;
mod errors;
mod jobs;
mod keywords;
mod labels;
mod results;
mod skeletons;
mod waiting;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        jobs::{enqueue, estimate, main, run, status, update},
        labels::Labels,
        results::Folder,
        skeletons::{clean, join},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
