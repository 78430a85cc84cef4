//! The networks in float32, for any GPU.

mod backward;
mod differentiate;
mod forward;
mod tile;

pub(super) use self::differentiate::{PlainFit, differentiate};
pub(super) use self::forward::infer;
pub(super) use self::tile::{TileShape, row_end};
