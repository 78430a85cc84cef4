//! Runs a program on the CPU, over a block of lanes at a time, with the widest vector instructions that it has.

mod allocate;
mod execute;
mod functions;
mod schedule;

use std::ops::Range;

use crate::program::{Op, Program};

/// How many independent copies of a program run at once. It is wide enough to hide the cost of decoding an operation,
/// and narrow enough that a robot's registers stay in the first-level cache.
pub const LANES: usize = 32;

/// One value for each lane, aligned to cache lines.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Block(pub [f32; LANES]);

// SAFETY: a block is plain floats, and its size is a multiple of its alignment, so it has no padding.
unsafe impl bytemuck::Zeroable for Block {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Block {}

type Register = u16;

#[derive(Clone, Debug)]
enum Instruction {
    /// One operation on each of a range of `Code::operands`.
    Run(Op, Range<u32>),
    /// Goes to `target` when whether any lane of `mask` holds equals `if_any`.
    Jump { mask: Register, if_any: bool, target: u32 },
}

/// A program compiled for lanes.
#[derive(Clone, Debug, Default)]
pub struct Code {
    instructions: Vec<Instruction>,
    /// The destination, then up to three arguments.
    operands: Vec<[Register; 4]>,
    /// Input `i` is register `i`. Every register in the code is below this count.
    registers: usize,
    constants: Vec<(Register, u32)>,
    outputs: Vec<Register>,
}

impl Code {
    /// # Panics
    /// If more than 65,536 values are live at once.
    pub fn new(program: &Program) -> Self {
        let mut program = program.clone();
        schedule::group_by_operation(&mut program.body);
        allocate::compile(&program)
    }

    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    /// The registers for one thread.
    pub fn machine(&self) -> Machine<'_> {
        let mut registers = vec![Block([0.0; LANES]); self.registers];
        for &(register, bits) in &self.constants {
            registers[usize::from(register)].0.fill(f32::from_bits(bits));
        }
        Machine { code: self, registers, level: fearless_simd::Level::new() }
    }
}

/// Runs one [`Code`]: set every input, run, read the outputs. A run overwrites its inputs.
#[derive(Debug)]
pub struct Machine<'a> {
    code: &'a Code,
    registers: Vec<Block>,
    level: fearless_simd::Level,
}

impl Machine<'_> {
    #[inline]
    pub fn input(&mut self, number: usize) -> &mut [f32; LANES] {
        &mut self.registers[number].0
    }

    pub fn run(&mut self) {
        fearless_simd::dispatch!(self.level, simd => execute::execute(simd, self.code, &mut self.registers));
    }

    #[inline]
    pub fn output(&self, number: usize) -> &[f32; LANES] {
        &self.registers[usize::from(self.code.outputs[number])].0
    }
}
