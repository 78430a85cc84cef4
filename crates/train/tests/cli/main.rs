//! The `train` command, as people use it. One test binary, since each takes a while to link.

mod bad_input;
mod blow_ups;
mod examples;
mod fuzzing;
mod locomotion;
mod lost_work;
mod models;
mod policies;
mod recorded;
mod replay;
mod resuming;
mod scratch;
mod studies;
mod training;
mod variants;
