//! The `train` command, as people use it. One test binary, since each takes a while to link.

mod bad_input;
mod blow_ups;
mod fuzzing;
mod lost_work;
mod policies;
mod resuming;
mod scratch;
mod studies;
mod training;
mod variants;
