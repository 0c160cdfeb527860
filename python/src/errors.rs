//! Our errors as the exceptions of `skelfleet.errors`.

use pyo3::{exceptions::PyMemoryError, import_exception, prelude::*};

import_exception!(skelfleet.errors, SkelfleetError);
import_exception!(skelfleet.errors, ParameterError);
import_exception!(skelfleet.errors, InputError);
import_exception!(skelfleet.errors, StorageError);
import_exception!(skelfleet.errors, JobError);

pub fn parameter(error: impl ToString) -> PyErr {
    ParameterError::new_err(error.to_string())
}

pub fn input(error: impl ToString) -> PyErr {
    InputError::new_err(error.to_string())
}

pub fn other(error: impl ToString) -> PyErr {
    SkelfleetError::new_err(error.to_string())
}

pub fn of_teasar(error: teasar::Error) -> PyErr {
    match error {
        teasar::Error::Parameter { .. } => parameter(error),
        teasar::Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        _ => input(error),
    }
}

pub fn of_job(error: impl Into<job::Error>) -> PyErr {
    use job::Error::*;
    match error.into() {
        Teasar(error) => of_teasar(error),
        error @ (Flag(..) | Cost(_) | Merge(merge::Error::Setting { .. })) => parameter(error),
        error @ (Volume(_) | Noise(_) | NoIdMapped | NoChunks | VolumeChanged) => input(error),
        error @ (Store(_) | Queue(_)) => StorageError::new_err(error.to_string()),
        Mapping(error) if error.kind() == store::ErrorKind::Permanent => input(error),
        Mapping(error) => StorageError::new_err(error.to_string()),
        error => JobError::new_err(error.to_string()),
    }
}
