//! The skeleton algorithms on graphs that are drawn by hand or at random.

mod clean;
mod pieces;
