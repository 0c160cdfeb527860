//! A lease-based queue.
