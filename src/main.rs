//! The `skelfleet` command.

fn main() {}
