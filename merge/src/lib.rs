//! Fragments to published skeletons.
