//! The real worker loop and job state on a paused clock, with a made-up queue, store and tasks that fail on purpose.

mod faults;
mod queue;
mod rules;
mod schedules;
mod store;
mod work;
mod world;
