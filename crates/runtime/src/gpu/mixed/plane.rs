//! Which plane of its cube a unit is in. A plane is the units that multiply a block together.

use cubecl::prelude::*;

use super::layout::Tiling;
use crate::matrix_units::MatrixUnits;

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Plane {
    /// Its position among the planes of its cube.
    pub number: usize,
    /// How many units each plane has.
    pub units: usize,
}

#[cube]
impl Plane {
    /// All `cube_units` units of a cube call this, once.
    ///
    /// Some drivers pick a plane's size anew for each kernel. CubeCL's `PLANE_DIM` would tell it, but compiles to
    /// invalid SPIR-V. So the size is measured, as the distance from the last plane's first unit to the end of the
    /// cube.
    pub fn locate(#[comptime] hardware: MatrixUnits, #[comptime] cube_units: usize) -> Plane {
        let first_unit = plane_broadcast(UNIT_POS, 0u32) as usize;
        let units = if comptime![hardware.smallest_plane == hardware.largest_plane] {
            comptime![hardware.smallest_plane].runtime()
        } else {
            let mut size = Shared::<[u32]>::new_slice(1usize);
            if UNIT_POS as usize == comptime![cube_units - 1] {
                size[0] = (cube_units - first_unit) as u32;
            }
            sync_cube();
            size[0] as usize
        };
        Plane { number: first_unit / units, units }
    }

    /// The plane of a unit in a cube with this tiling. With none, planes play no part and the kernel does not ask.
    pub fn of_tiling(#[comptime] tiling: Option<Tiling>) -> Plane {
        if comptime![tiling.is_some()] {
            let known = comptime![tiling.expect("checked above")];
            Plane::locate(known.hardware, known.units)
        } else {
            Plane { number: 0usize.runtime(), units: 1usize.runtime() }
        }
    }
}
