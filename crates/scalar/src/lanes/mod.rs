//! Runs a program on the CPU, over a block of lanes at a time, with the widest vector instructions that it has.
//!
//! A program is first laid out as a `Listing` of operations on numbered slots. On x86-64 with AVX2 or AVX-512 that
//! becomes machine code; anywhere else it is interpreted. Both give the same numbers, where the CPU has a fused
//! multiply-add.

mod allocate;
mod functions;
mod interpret;
mod schedule;
mod uniform;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::collections::HashSet;
use std::ops::Range;

use fearless_simd::Level;

pub use self::vector::Vector;
use crate::program::{Constants, Op, Program};

/// How many independent copies of a program run at once.
pub const LANES: usize = 32;

/// One value for each lane, aligned to cache lines.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Block(pub [f32; LANES]);

// SAFETY: a block is plain floats, and its size is a multiple of its alignment, so it has no padding.
unsafe impl bytemuck::Zeroable for Block {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Block {}

type Register = u32;

#[derive(Clone, Debug)]
enum Instruction {
    /// One operation on each of a range of `Listing::operands`.
    Run(Op, Range<u32>),
    /// Goes to `target` when whether any lane of `mask` holds equals `if_any`.
    Jump { mask: Register, if_any: bool, target: u32 },
}

/// A program as operations on registers, which are slots in memory.
#[derive(Clone, Debug, Default)]
struct Listing {
    instructions: Vec<Instruction>,
    /// The destination, then up to three arguments.
    operands: Vec<[Register; 4]>,
    /// Every register in the listing is below this count.
    registers: usize,
    /// Input `i` is register `i`.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only the compiler needs it"))]
    inputs: usize,
    constants: Vec<(Register, u32)>,
    outputs: Vec<Register>,
    tables: Vec<Constants>,
    /// The rows of each array. They follow each other in a memory of their own.
    arrays: Vec<Range<usize>>,
    /// The positions in `operands` of the accesses whose address is the same in all lanes.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only the compiler needs it"))]
    uniform_accesses: HashSet<usize>,
}

impl Listing {
    /// The rows of all arrays together.
    fn cells(&self) -> usize {
        self.arrays.last().map_or(0, |rows| rows.end)
    }
}

/// A way to run a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Avx512,
    Avx2,
    Interpreter,
}

impl Engine {
    /// The engines that this CPU can use, fastest first.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let native = [Level::new().as_avx512().map(|_| Self::Avx512), Level::new().as_avx2().map(|_| Self::Avx2)];
        #[cfg(not(target_arch = "x86_64"))]
        let native = [None];
        native.into_iter().flatten().chain([Self::Interpreter]).collect()
    }

    /// The engine that [`Code::new`] takes: the fastest, unless the system forbids generated code.
    pub fn in_use() -> Self {
        match Code::new(&crate::trace(|| vec![crate::Expr::input(0)])).body {
            Body::Interpreted(_) => Self::Interpreter,
            #[cfg(target_arch = "x86_64")]
            Body::Native(_) => Self::available()[0],
        }
    }
}

/// A program compiled for lanes.
#[derive(Debug)]
pub struct Code {
    inputs: usize,
    /// Where a [`Machine`] has each output.
    outputs: Vec<usize>,
    /// A machine's blocks before its first run.
    blocks: Vec<Block>,
    body: Body,
}

#[derive(Debug)]
enum Body {
    Interpreted(Listing),
    #[cfg(target_arch = "x86_64")]
    Native(x86::Function),
}

impl Code {
    /// Compiles a program for the fastest engine.
    pub fn new(program: &Program) -> Self {
        Self::for_engine(program, Engine::available()[0])
    }

    /// The interpreter stands in for an engine that this CPU lacks, and where the system forbids generated code.
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "there is one engine"))]
    pub fn for_engine(program: &Program, engine: Engine) -> Self {
        #[cfg(target_arch = "x86_64")]
        if engine != Engine::Interpreter
            && Engine::available().contains(&engine)
            && let Ok(code) = x86::compile(&allocate::compile(program), engine)
        {
            return code;
        }
        let mut program = program.clone();
        schedule::group_by_operation(&mut program.body);
        let listing = allocate::compile(&program);
        let mut blocks = vec![Block([0.0; LANES]); listing.registers + listing.cells()];
        for &(register, bits) in &listing.constants {
            blocks[register as usize].0.fill(f32::from_bits(bits));
        }
        Self {
            inputs: listing.inputs,
            outputs: listing.outputs.iter().map(|&output| output as usize).collect(),
            blocks,
            body: Body::Interpreted(listing),
        }
    }

    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    /// The outputs for one set of inputs.
    pub fn run_once(&self, inputs: &[f32]) -> Vec<f32> {
        let mut machine = self.machine();
        // Inputs past the last one that the program takes have no place.
        inputs.iter().take(self.inputs).enumerate().for_each(|(number, &value)| machine.input(number).fill(value));
        machine.run_first(1);
        (0..self.outputs()).map(|output| machine.output(output)[0]).collect()
    }

    /// The scratch space for one thread.
    pub fn machine(&self) -> Machine<'_> {
        Machine { code: self, blocks: self.blocks.clone() }
    }
}

/// Runs one [`Code`]: set every input, run, read the outputs. A run may overwrite its inputs.
#[derive(Debug)]
pub struct Machine<'a> {
    code: &'a Code,
    blocks: Vec<Block>,
}

impl Machine<'_> {
    #[inline]
    pub fn input(&mut self, number: usize) -> &mut [f32; LANES] {
        &mut self.blocks[number].0
    }

    pub fn run(&mut self) {
        self.run_first(LANES);
    }

    /// Runs at least so many lanes. The others' outputs are arbitrary.
    pub fn run_first(&mut self, lanes: usize) {
        match &self.code.body {
            Body::Interpreted(listing) => {
                fearless_simd::dispatch!(Level::new(), simd => interpret::interpret(simd, listing, &mut self.blocks));
            }
            #[cfg(target_arch = "x86_64")]
            Body::Native(function) => function.call(&mut self.blocks, lanes),
        }
        debug_assert!(lanes <= LANES);
    }

    #[inline]
    pub fn output(&self, number: usize) -> &[f32; LANES] {
        &self.blocks[self.code.outputs[number]].0
    }
}
