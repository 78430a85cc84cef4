//! The parts of a GPU that multiply small square blocks of float16 at once.

use cubecl::ir::{ElemType, FloatKind};
use cubecl::prelude::Client;

use crate::product::ROW_ALIGN;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MatrixUnits {
    /// The rows of a block, and also its columns.
    pub side: usize,
    /// The fewest and the most units that a plane may have. A plane is the units that multiply a block together.
    pub smallest_plane: usize,
    pub largest_plane: usize,
    /// The shared memory of a cube.
    pub shared_bytes: usize,
}

impl MatrixUnits {
    pub fn of(client: &Client) -> Option<Self> {
        let properties = client.properties();
        let [half, single] = [FloatKind::F16, FloatKind::F32].map(ElemType::Float);
        let usable = properties.features.matmul.cmma.iter().filter(|shape| {
            let square = shape.m == shape.n && shape.n == shape.k && [8, ROW_ALIGN].contains(&(shape.m as usize));
            square && [shape.a_type, shape.b_type, shape.cd_type] == [half, half, single]
        });
        Some(Self {
            side: usable.map(|shape| shape.m as usize).max()?,
            smallest_plane: properties.hardware.plane_size_min as usize,
            largest_plane: properties.hardware.plane_size_max as usize,
            shared_bytes: properties.hardware.max_shared_memory_size,
        })
    }

    /// The quads of a block, each of which is four values.
    pub fn block(self) -> usize {
        self.side * self.side / 4
    }
}
