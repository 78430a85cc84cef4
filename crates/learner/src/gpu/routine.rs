//! Runs a routine for one lane inside a kernel.

use cubecl::prelude::*;

use super::emit::emit;
use crate::memory::Place;
use crate::routine::{Keyed, Routine};

/// Which values of a [`Place`] a thread means.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct Cursor {
    /// Where the agent's memory starts.
    pub base: usize,
    pub lane: usize,
    pub step: usize,
}

/// CubeCL may simplify `value % 1` to `value`.
#[cube]
pub(super) fn remainder(value: usize, #[comptime] divisor: usize) -> usize {
    if comptime![divisor == 1] { 0usize.runtime() } else { value % divisor }
}

/// Places of one shape share all but the last addition.
#[cube]
pub(super) fn address(at: Cursor, #[comptime] place: Place) -> usize {
    let row = at.base + at.lane * place.lane_stride;
    let distance = at.step * comptime![place.step_stride.unsigned_abs()];
    if comptime![place.step_stride < 0] { row + place.offset - distance } else { row + distance + place.offset }
}

/// Returns the routine's returned values.
#[cube]
pub(super) fn run(
    memory: &mut [f32],
    at: Cursor,
    given: Sequence<f32>,
    #[comptime] routine: Keyed<Routine>,
) -> Sequence<f32> {
    let mut inputs = given;
    #[unroll]
    for index in 0..comptime![routine.loads.len()] {
        inputs.push(memory[address(at, comptime![routine.loads[index]])]);
    }
    let outputs = evaluate(inputs, at.base as u32, comptime![routine.clone()]);
    let mut returned = Sequence::new();
    #[unroll]
    for index in 0..outputs.len() {
        if comptime![index < routine.stores.len()] {
            memory[address(at, comptime![routine.stores[index]])] = outputs[index];
        } else {
            returned.push(outputs[index]);
        }
    }
    returned
}

/// `base` is where the agent's memory starts, which is always even.
#[cube]
fn evaluate(inputs: Sequence<f32>, base: u32, #[comptime] routine: Keyed<Routine>) -> Sequence<f32> {
    intrinsic!(|scope| {
        let mut outputs = Sequence::<f32>::__expand_new(scope);
        for output in emit(scope, &routine.program, &inputs.into_iter().collect::<Vec<_>>(), base) {
            outputs.__expand_push_method(scope, output);
        }
        outputs
    })
}

/// What a routine of a sweep is given: its lane, its step and the sweep's three arguments.
#[cube]
pub(super) fn position(at: Cursor, arguments: (u32, u32, u32)) -> Sequence<f32> {
    let (first, second, third) = arguments;
    let mut given = Sequence::new();
    given.push(f32::reinterpret(at.lane as u32));
    given.push(f32::reinterpret(at.step as u32));
    given.push(f32::reinterpret(first));
    given.push(f32::reinterpret(second));
    given.push(f32::reinterpret(third));
    given
}
