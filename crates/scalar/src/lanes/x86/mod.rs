//! Machine code for one vector of lanes.
//!
//! A listing's registers become slots of a frame in memory, and the CPU's own registers cache them within each basic
//! block. A machine's [`Block`]s of lanes hold the inputs, then the outputs, then the frame. The frame ends with the
//! arrays, which take a slot for each row.

mod access;
mod assembler;
mod cache;
mod liveness;

use std::io;
use std::ops::Range;

use memmap2::{Mmap, MmapMut};

use self::assembler::{Assembler, Binary, Form, Source, Vector};
use self::cache::Cache;
use self::liveness::{Assignment, basic_blocks};
use super::{Block, Body, Code, Engine, LANES, Listing};
use crate::program::{Constants, Op};

/// Constants that operations need, in the slots after the listing's own.
#[derive(Clone, Copy)]
enum Helper {
    Zero,
    One,
    Infinity,
    SignBit,
    AllButSign,
    /// Each lane's own number, as an integer.
    LaneNumbers,
    /// Room for the addresses and the values of a write whose lanes go to different rows.
    Addresses,
    Values,
}
const HELPERS: [u32; 8] = [0, 1f32.to_bits(), f32::INFINITY.to_bits(), 1 << 31, !(1 << 31), 0, 0, 0];

#[derive(Debug)]
pub(super) struct Function {
    memory: Mmap,
    /// Lanes in a vector.
    width: usize,
    /// The first block of the frame, and the count of all blocks.
    frame: usize,
    blocks: usize,
    /// The code has the addresses of these.
    _tables: Vec<Constants>,
}

impl Function {
    pub fn call(&self, blocks: &mut [Block], lanes: usize) {
        assert_eq!(blocks.len(), self.blocks);
        // SAFETY: the memory holds a whole function of this signature, for an instruction set that the CPU has.
        let function: unsafe extern "sysv64" fn(*mut f32, *mut f32) =
            unsafe { std::mem::transmute(self.memory.as_ptr()) };
        let start = blocks.as_mut_ptr().cast::<f32>();
        for first in (0..lanes.min(LANES)).step_by(self.width) {
            // SAFETY: it touches the frame and one vector of each input and output, all of which are in `blocks`, and
            // it reads its own tables. A verified program keeps every address within its table or array.
            unsafe { function(start.add(self.frame * LANES), start.add(first)) };
        }
    }
}

pub(super) fn compile(listing: &Listing, engine: Engine) -> io::Result<Code> {
    let assembler = Assembler::new(engine == Engine::Avx512);
    let width = assembler.width();
    let slots = listing.registers + HELPERS.len();
    let mut compiler = Compiler {
        cache: Cache::new(assembler, slots),
        helpers: listing.registers,
        tables: &listing.tables,
        arrays: &listing.arrays,
    };
    compiler.function(listing);
    let bytes = compiler.cache.assembler.finish();
    let mut memory = MmapMut::map_anon(bytes.len())?;
    memory.copy_from_slice(&bytes);

    let frame = listing.inputs + listing.outputs.len();
    let mut blocks = vec![Block([0.0; LANES]); frame + ((slots + listing.cells()) * width).div_ceil(LANES)];
    let constants = listing.constants.iter().map(|&(slot, bits)| (slot as usize, bits));
    for (slot, bits) in constants.chain((listing.registers..).zip(HELPERS)) {
        bytemuck::cast_slice_mut(&mut blocks[frame..])[slot * width..][..width].fill(bits);
    }
    let words: &mut [u32] = bytemuck::cast_slice_mut(&mut blocks[frame..]);
    let lane_numbers = &mut words[(listing.registers + Helper::LaneNumbers as usize) * width..][..width];
    lane_numbers.iter_mut().zip(0..).for_each(|(word, lane)| *word = lane);
    let memory = memory.make_exec()?;
    let function = Function { memory, width, frame, blocks: blocks.len(), _tables: listing.tables.clone() };
    Ok(Code {
        inputs: listing.inputs,
        outputs: (listing.inputs..frame).collect(),
        blocks,
        body: Body::Native(function),
    })
}

struct Compiler<'a> {
    cache: Cache,
    /// The first helper's slot.
    helpers: usize,
    tables: &'a [Constants],
    /// The rows of each array, counted from the slot after the helpers.
    arrays: &'a [Range<usize>],
}

impl Compiler<'_> {
    fn function(&mut self, listing: &Listing) {
        let basic_blocks = basic_blocks(listing);
        self.cache.assembler.enter();
        basic_blocks[0]
            .reads_on_entry
            .iter()
            .filter(|&slot| slot < listing.inputs)
            .for_each(|slot| self.cache.assembler.fetch_input(slot));
        let mut starts = Vec::new();
        let mut jumps = Vec::new();
        for block in &basic_blocks {
            starts.push(self.cache.assembler.position());
            self.cache.begin(block);
            for (position, assignment) in block.assignments.iter().enumerate() {
                self.cache.advance(position, assignment);
                self.operation(assignment);
            }
            self.cache.write_back();
            if let Some(jump) = &block.jump {
                let mask = self.cache.register(jump.mask);
                let zero = self.helper(Helper::Zero);
                jumps.push((self.cache.assembler.jump(mask, zero, jump.if_any), jump.target));
            }
        }
        for (jump, target) in jumps {
            self.cache.assembler.aim(jump, starts[target]);
        }
        for (index, &slot) in listing.outputs.iter().enumerate() {
            self.cache.assembler.deliver_output(slot as usize, listing.inputs + index);
        }
        self.cache.assembler.leave();
    }

    fn helper(&self, helper: Helper) -> Source {
        Source::Slot(self.helpers + helper as usize)
    }

    fn operation(&mut self, assignment: &Assignment) {
        let [a, b, _] = assignment.args;
        let one = self.helper(Helper::One);
        let scratch = self.cache.assembler.scratch();
        match assignment.op {
            Op::Add => self.commutative(Binary::Add, assignment),
            Op::Mul => self.commutative(Binary::Mul, assignment),
            Op::WordAdd => self.commutative(Binary::WordAdd, assignment),
            Op::WordXor => self.commutative(Binary::Xor, assignment),
            Op::Sub => self.binary(Binary::Sub, a, b),
            Op::Div => self.binary(Binary::Div, a, b),
            Op::Min => self.binary(Binary::Min, a, b),
            Op::Max => self.binary(Binary::Max, a, b),
            Op::Neg => self.with_helper(Binary::Xor, a, Helper::SignBit),
            Op::Abs => self.with_helper(Binary::And, a, Helper::AllButSign),
            Op::MulAdd | Op::MulSub | Op::NegMulAdd => self.fused(assignment),
            Op::Copy | Op::Detach => self.unary(a, Assembler::copy),
            Op::Sqrt => self.unary(a, Assembler::sqrt),
            Op::Floor => self.unary(a, Assembler::floor),
            Op::TopBits => {
                let a = self.cache.register(a);
                let to = self.cache.result();
                self.cache.assembler.top_bits(to, a);
            }
            Op::Less => {
                let a = self.cache.register(a);
                let b = self.cache.source(b);
                let to = self.cache.result();
                self.cache.assembler.less(to, a, b, one);
            }
            Op::Finite => {
                let magnitude = self.helper(Helper::AllButSign);
                let infinity = self.helper(Helper::Infinity);
                let a = self.cache.register(a);
                let to = self.cache.result();
                self.cache.assembler.binary(Binary::And, scratch, a, magnitude);
                self.cache.assembler.less(to, scratch, infinity, one);
            }
            Op::Select => {
                let mask = self.cache.register(a);
                let no = self.cache.register(assignment.args[2]);
                let yes = self.cache.source(b);
                let zero = self.helper(Helper::Zero);
                let to = self.cache.result();
                self.cache.assembler.select(to, [mask, no], yes, zero);
            }
            Op::RotateXor(by) => {
                let a = self.cache.register(a);
                let b = self.cache.source(b);
                let to = self.cache.result();
                self.cache.assembler.rotate_xor(to, a, by, b);
            }
            Op::Exp | Op::Ln => {
                self.cache.spill_for_call();
                self.cache.assembler.call(assignment.op, assignment.to, a);
            }
            Op::TableRow(rows) => self.address(a, rows, false),
            Op::ArrayRow(rows) => self.address(a, rows, true),
            Op::Load(table) => self.load(table, assignment),
            Op::Read(array) => self.read(array, assignment),
            Op::Write(array) => self.write(array, assignment),
            Op::Input(_) | Op::Constant(_) | Op::Word(_) => unreachable!("leaves live in slots and are never run"),
        }
    }

    fn unary(&mut self, a: usize, emit: fn(&mut Assembler, Vector, Source)) {
        let a = self.cache.source(a);
        let to = self.cache.result();
        emit(&mut self.cache.assembler, to, a);
    }

    fn binary(&mut self, binary: Binary, a: usize, b: usize) {
        let a = self.cache.register(a);
        let b = self.cache.source(b);
        let to = self.cache.result();
        self.cache.assembler.binary(binary, to, a, b);
    }

    fn with_helper(&mut self, binary: Binary, a: usize, helper: Helper) {
        let a = self.cache.register(a);
        let b = self.helper(helper);
        let to = self.cache.result();
        self.cache.assembler.binary(binary, to, a, b);
    }

    /// The first two operands, with one that is in a register first, since only the last may come from memory.
    fn cached_first(&self, assignment: &Assignment) -> (usize, usize) {
        let [a, b, _] = assignment.args;
        if self.cache.holds(a) { (a, b) } else { (b, a) }
    }

    fn commutative(&mut self, binary: Binary, assignment: &Assignment) {
        let (a, b) = self.cached_first(assignment);
        self.binary(binary, a, b);
    }

    /// The instruction overwrites one of its operands, so it takes one that is not needed again if it can.
    fn fused(&mut self, assignment: &Assignment) {
        let (a, b) = self.cached_first(assignment);
        let c = assignment.args[2];
        let (factor, other) = if self.cache.expires(a) { (a, b) } else { (b, a) };
        if !self.cache.expires(c) && self.cache.expires(factor) {
            let to = self.cache.register(factor);
            let (form, first, second) = if self.cache.holds(other) {
                (Form::ScaleByFirst, self.cache.register(other), self.cache.source(c))
            } else {
                (Form::ScaleBySecond, self.cache.register(c), self.cache.source(other))
            };
            self.cache.assembler.fused(assignment.op, form, to, first, second);
            return self.cache.result_in(to);
        }
        let a = self.cache.register(a);
        let b = self.cache.source(b);
        let addend = self.cache.source(c);
        let to = match addend {
            Source::Register(register) if self.cache.expires(c) => register,
            _ => self.cache.vacant(),
        };
        self.cache.assembler.copy(to, addend);
        self.cache.assembler.fused(assignment.op, Form::Accumulate, to, a, b);
        self.cache.result_in(to);
    }
}
