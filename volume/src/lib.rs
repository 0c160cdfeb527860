//! Reads a box of labels from any supported format.
