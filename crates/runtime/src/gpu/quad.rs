//! Four floats, which a unit loads and stores at once.

use cubecl::prelude::*;

pub(super) const QUAD: usize = 4;
pub(super) type Quad = Vector<f32, Const<QUAD>>;

/// The first `count` floats from the quad `first` on.
#[cube]
pub(super) fn unpack(quads: &[Quad], first: usize, #[comptime] count: usize) -> Sequence<f32> {
    let mut floats = Sequence::new();
    #[unroll]
    for index in 0..count {
        floats.push(quads[first + comptime![index / QUAD]].extract(comptime![index % QUAD]));
    }
    floats
}

/// The values from number `first` on, with zeros from number `end` on.
#[cube]
pub(super) fn pack(values: &Sequence<f32>, #[comptime] first: usize, #[comptime] end: usize) -> Quad {
    let mut packed = Quad::new(0.0);
    #[unroll]
    for index in 0..comptime![QUAD.min(end.saturating_sub(first))] {
        packed.insert(index, values[comptime![first + index]]);
    }
    packed
}

/// Loads a quad one float at a time, so that a unit sees what it wrote to `memory` itself.
#[cube]
pub(super) fn gather(memory: &[f32], first: usize) -> Quad {
    let mut quad = Quad::new(0.0);
    #[unroll]
    for index in 0..QUAD {
        quad.insert(index, memory[first + index]);
    }
    quad
}
