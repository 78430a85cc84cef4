//! Runs a routine for one lane inside a kernel.

use cubecl::prelude::*;
use fdual_scalar::Program;

use super::emit::emit;
use crate::keyed::Keyed;
use crate::place::Strides;
use crate::rolling::{Moving, STORES_PER_ROUND, StoreLoop};
use crate::routine::Routine;

/// The instance, the lane and the step that a unit is working on.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct Cursor {
    /// Where the instance's memory starts.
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
pub(super) fn address(at: Cursor, #[comptime] place: Strides) -> usize {
    let row = at.base + at.lane * place.per_lane;
    let distance = at.step * comptime![place.per_step.unsigned_abs()];
    if comptime![place.per_step < 0] { row + place.offset - distance } else { row + distance + place.offset }
}

/// Loads, computes and stores, and gives the routine's returned values.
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
        if comptime![routine.rolled().is_loaded[index]] {
            inputs.push(memory[address(at, comptime![routine.loads[index]])]);
        } else {
            inputs.push(0.0f32);
        }
    }
    let outputs = evaluate_routine(inputs, at.base as u32, &*memory, memory.len(), comptime![routine.clone()]);
    let mut returned = Sequence::new();
    #[unroll]
    for index in 0..outputs.len() {
        if comptime![index < routine.rolled().stores.len()] {
            memory[address(at, comptime![routine.rolled().stores[index]])] = outputs[index];
        } else {
            returned.push(outputs[index]);
        }
    }
    #[unroll]
    for index in 0..comptime![routine.rolled().loops.len()] {
        run_loop(memory, at, comptime![routine.rolled().loops[index].clone()]);
    }
    returned
}

#[cube]
fn run_loop(memory: &mut [f32], at: Cursor, #[comptime] stores: Keyed<StoreLoop>) {
    for round in 0..comptime![stores.rounds] {
        let mut values = Sequence::<f32>::new();
        #[unroll]
        for within in 0..STORES_PER_ROUND {
            let mut inputs = Sequence::<f32>::new();
            #[unroll]
            for index in 0..comptime![stores.loads.len()] {
                inputs.push(memory[moved_address(at, round, within, comptime![stores.loads[index]])]);
            }
            let outputs = evaluate(inputs, at.base as u32, comptime![stores.formula.clone()]);
            values.push(outputs[0]);
        }
        #[unroll]
        for within in 0..STORES_PER_ROUND {
            memory[moved_address(at, round, within, comptime![stores.store])] = values[within];
        }
    }
}

/// The address for the store that is so far `within` a round of its loop.
#[cube]
fn moved_address(at: Cursor, round: usize, #[comptime] within: usize, #[comptime] moving: Moving) -> usize {
    let of_round = address(at, comptime![moving.first]) + round * comptime![STORES_PER_ROUND * moving.advance];
    of_round + comptime![within * moving.advance]
}

/// The outputs of a program that has no tables. `even` is any even number that the compiler cannot know, such as where
/// the memory starts.
#[cube]
pub(super) fn evaluate(inputs: Sequence<f32>, even: u32, #[comptime] program: Keyed<Program>) -> Sequence<f32> {
    intrinsic!(|scope| emit(scope, &program, inputs, even, &|_, _, _| unreachable!("the program has no tables")))
}

/// [`evaluate`] for a routine's remainder, whose tables lie before the `end` of the memory.
#[cube]
fn evaluate_routine(
    inputs: Sequence<f32>,
    even: u32,
    memory: &[f32],
    end: usize,
    #[comptime] routine: Keyed<Routine>,
) -> Sequence<f32> {
    intrinsic!(|scope| {
        let load =
            |scope: &Scope, table: usize, row| load_constant::expand(scope, memory, end, row, routine.tables[table]);
        emit(scope, &routine.rolled().remainder, inputs, even, &load)
    })
}

/// The tables of one row share all but the last subtraction.
#[cube]
fn load_constant(memory: &[f32], end: usize, row: u32, #[comptime] distance: usize) -> f32 {
    memory[end + row as usize - distance]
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
