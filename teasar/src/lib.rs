//! Labels in memory to skeletons.
