//! The interpreter's inner loop.

use fearless_simd::prelude::*;

use super::functions::{exp, ln};
use super::{Block, Instruction, LANES, Listing, Register};
use crate::program::Op;

#[inline(always)]
pub(super) fn interpret<S: Simd>(simd: S, code: &Listing, blocks: &mut [Block]) {
    let (registers, cells) = blocks.split_at_mut(code.registers);
    let mut next = 0;
    while let Some(instruction) = code.instructions.get(next) {
        next += 1;
        match instruction {
            Instruction::Run(op, range) => {
                let operands = &code.operands[range.start as usize..range.end as usize];
                match op {
                    Op::TableRow(_) | Op::Load(_) | Op::ArrayRow(_) | Op::Read(_) | Op::Write(_) => {
                        access(code, *op, operands, registers, cells);
                    }
                    _ => run(simd, *op, operands, registers),
                }
            }
            Instruction::Jump { mask, if_any, target } => {
                let bits = registers[*mask as usize].0.iter().fold(0, |bits, lane| bits | lane.to_bits());
                // The sign bit does not count: a mask may be minus zero.
                if (bits << 1 != 0) == *if_any {
                    next = *target as usize;
                }
            }
        }
    }
}

/// Runs an operation on tables or arrays, lane by lane. An address is the number of a row.
fn access(code: &Listing, op: Op, operands: &[[Register; 4]], registers: &mut [Block], cells: &mut [Block]) {
    for &[to, first, second, _] in operands {
        let first = registers[first as usize].0;
        let second = registers[second as usize].0;
        let row = |lane: usize| first[lane].to_bits() as usize;
        let cell = |array: u32, lane: usize| code.arrays[array as usize].start + row(lane);
        for (lane, result) in registers[to as usize].0.iter_mut().enumerate() {
            match op {
                Op::Load(table) => *result = code.tables[table as usize][row(lane)],
                Op::Read(array) => *result = cells[cell(array, lane)].0[lane],
                Op::Write(array) => cells[cell(array, lane)].0[lane] = second[lane],
                Op::TableRow(rows) | Op::ArrayRow(rows) => *result = f32::from_bits((first[lane] as u32).min(rows - 1)),
                _ => unreachable!("other operations run on vectors"),
            }
        }
    }
}

#[inline(always)]
fn run<S: Simd>(simd: S, op: Op, operands: &[[Register; 4]], registers: &mut [Block]) {
    let width = S::f32s::LEN;
    let zero = S::f32s::splat(simd, 0.0);
    let one = S::f32s::splat(simd, 1.0);
    macro_rules! each {
        (|$($arg:ident),*| $result:expr) => {
            for &[to, $($arg,)* ..] in operands {
                for start in (0..LANES / width).map(|vector| vector * width) {
                    // SAFETY: the allocator counts every register that it names, and `interpret` checked that count.
                    $(let $arg = unsafe { registers.get_unchecked($arg as usize) };)*
                    $(let $arg = S::f32s::from_slice(simd, &$arg.0[start..start + width]);)*
                    let result: S::f32s = $result;
                    // SAFETY: as above.
                    let to = unsafe { registers.get_unchecked_mut(to as usize) };
                    result.store_slice(&mut to.0[start..start + width]);
                }
            }
        };
    }
    match op {
        Op::Copy | Op::Detach => each!(|a| a),
        Op::Neg => each!(|a| -a),
        Op::Abs => each!(|a| a.abs()),
        Op::Sqrt => each!(|a| a.sqrt()),
        Op::Exp => each!(|a| exp(simd, a)),
        Op::Ln => each!(|a| ln(simd, a)),
        Op::Floor => each!(|a| a.floor()),
        Op::Finite => each!(|a| a.is_finite().select(one, zero)),
        Op::Add => each!(|a, b| a + b),
        Op::Sub => each!(|a, b| a - b),
        Op::Mul => each!(|a, b| a * b),
        Op::Div => each!(|a, b| a / b),
        Op::Min => each!(|a, b| a.min(b)),
        Op::Max => each!(|a, b| a.max(b)),
        Op::Less => each!(|a, b| a.simd_lt(b).select(one, zero)),
        Op::MulAdd => each!(|a, b, c| a.mul_add(b, c)),
        Op::MulSub => each!(|a, b, c| a.mul_sub(b, c)),
        Op::NegMulAdd => each!(|a, b, c| (-a).mul_add(b, c)),
        Op::Select => each!(|a, b, c| a.simd_eq(zero).select(c, b)),
        Op::WordAdd => each!(|a, b| (a.to_bits() + b.to_bits()).bitcast()),
        Op::WordXor => each!(|a, b| (a.to_bits() ^ b.to_bits()).bitcast()),
        Op::RotateXor(by) => each!(|a, b| (((a.to_bits() << by) | (a.to_bits() >> (32 - by))) ^ b.to_bits()).bitcast()),
        Op::TopBits => each!(|a| (a.to_bits() >> 8).bitcast::<S::i32s>().to_float()),
        Op::TableRow(_) | Op::Load(_) | Op::ArrayRow(_) | Op::Read(_) | Op::Write(_) => unreachable!("see `access`"),
        Op::Input(_) | Op::Constant(_) | Op::Word(_) => unreachable!("leaves live in registers and are never run"),
    }
}
