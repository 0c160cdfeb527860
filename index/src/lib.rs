//! The SQLite spatial index.
