//! The job, its phases and the worker loop.
