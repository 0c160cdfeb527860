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

pub fn of_command(error: skelfleet::Error) -> PyErr {
    let skelfleet::Error::Job(error) = error else {
        return JobError::new_err(error.to_string());
    };
    match *error {
        tasks::Error::Teasar(error) => of_teasar(error),
        tasks::Error::Flag { .. } => parameter(error),
        tasks::Error::Volume(_) | tasks::Error::NoChunks | tasks::Error::VolumeChanged => input(error),
        tasks::Error::Store(_) | tasks::Error::Queue(_) => StorageError::new_err(error.to_string()),
        _ => JobError::new_err(error.to_string()),
    }
}
