//! A cutout in, a fragment out: fetches, repairs and traces. It writes nothing, and knows nothing of queues or jobs.

mod sections;
mod settings;
mod targets;
mod task;

pub use settings::{Extras, Settings, Waivers};
pub use targets::{Points, Targets, Unit};
pub use task::{Error, Forge, Forged, Notes};
