//! The networks on the GPU's matrix units: float16 factors, float32 sums, and float32 master weights.
//!
//! A minibatch takes two kernels. The first goes forward and backward over tiles of samples, and stashes every layer's
//! inputs and derivatives. The second multiplies those into the weights' gradients, which for all but narrow networks
//! are too large to keep beside a tile. For a small minibatch and narrow networks, the first kernel does that too.

mod blocked;
mod gradient;
mod halves;
mod layout;
mod network;
mod plane;
mod product;
mod propagate;

use cubecl::prelude::*;

pub(super) use self::blocked::Blocked;
pub(super) use self::halves::Halves;
pub(super) use self::layout::{MixedFit, Networks, Tiling};
pub(super) use self::network::infer;
pub(super) use self::plane::Plane;
use super::launcher::Launcher;
use super::minibatch::Row;
use super::quad::QUAD;
use crate::keyed::Keyed;

pub(super) fn differentiate(launcher: &Launcher, fit: &Keyed<MixedFit>, row: &Row) {
    // SAFETY: it keeps to the fit's samples and to the buffers that were declared for it.
    unsafe {
        propagate::propagate_kernel::launch_unchecked(
            &launcher.client,
            launcher.grid(fit.tiles, fit.objectives.len()),
            CubeDim::new_1d(fit.networks.tiling.units as u32),
            launcher.floats(),
            launcher.quads(),
            launcher.halves(QUAD),
            row.table(),
            launcher.size,
            row.number,
            fit.clone(),
            launcher.half,
        );
    }
    if fit.fused {
        return;
    }
    // SAFETY: as above.
    unsafe {
        gradient::gradient_kernel::launch_unchecked(
            &launcher.client,
            launcher.grid(gradient::cubes(fit), fit.objectives.len()),
            CubeDim::new_1d(gradient::units(fit) as u32),
            launcher.quads(),
            launcher.halves(QUAD),
            launcher.size,
            fit.clone(),
            launcher.half,
        );
    }
}
