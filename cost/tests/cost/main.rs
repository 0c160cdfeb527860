//! The model against a published example, a simulation, and populations whose totals are known.

mod coverage;
mod pricing;
mod simulation;
