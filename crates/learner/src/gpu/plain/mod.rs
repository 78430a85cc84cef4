//! The networks in float32, for any GPU.

mod differentiate;
mod network;

pub(super) use self::differentiate::{Differentiation, differentiate};
pub(super) use self::network::{TileShape, infer, row_end};
