//! The networks on the GPU's matrix units: float16 factors, float32 sums, and float32 master weights.
//!
//! A minibatch takes two kernels. The first goes forward and backward over tiles of samples, and stashes every layer's
//! inputs and derivatives. The second multiplies those into the weights' gradients, which for all but narrow networks
//! are too large to keep beside a tile. For a small minibatch and narrow networks, the first kernel does that too.

mod gradient;
mod layout;
mod network;
mod plane;
mod propagate;

use cubecl::prelude::*;

pub(crate) use self::layout::MatrixUnits;
pub(super) use self::layout::{Blocked, Networks, Plan, Tiling};
pub(super) use self::network::{Halves, infer};
pub(super) use self::plane::Plane;
use super::launcher::Launcher;
use super::minibatch::Row;
use super::quad::QUAD;
use crate::routine::Keyed;

pub(super) fn differentiate(launcher: &Launcher, plan: &Keyed<Plan>, row: &Row) {
    // SAFETY: it keeps to the fit's samples and to the regions that the plan took from the memory.
    unsafe {
        propagate::propagate_kernel::launch_unchecked(
            &launcher.client,
            launcher.grid(plan.tiles, 2),
            CubeDim::new_1d(plan.tiling.units as u32),
            launcher.floats(),
            launcher.quads(),
            launcher.halves(QUAD),
            row.table(),
            launcher.size,
            row.number,
            plan.clone(),
            launcher.half,
        );
    }
    if plan.fused {
        return;
    }
    // SAFETY: as above.
    unsafe {
        gradient::gradient_kernel::launch_unchecked(
            &launcher.client,
            launcher.grid(gradient::cubes(plan), 2),
            CubeDim::new_1d(gradient::units(plan) as u32),
            launcher.quads(),
            launcher.halves(QUAD),
            launcher.size,
            plan.clone(),
            launcher.half,
        );
    }
}
