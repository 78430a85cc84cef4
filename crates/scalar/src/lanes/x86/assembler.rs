//! The few instructions that programs need, in their AVX2 and AVX-512 forms.
//!
//! `rbx` points at the frame, and `rbp` at this vector's lanes of the first input.

use fearless_simd::Level;
use fearless_simd::prelude::*;
use iced_x86::Code::*;
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

use crate::lanes::Block;
use crate::lanes::functions::{exp, ln};
use crate::program::Op;

/// The number of a vector register.
pub(super) type Vector = usize;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Register(Vector),
    Slot(usize),
}

/// Where an array or a table starts.
#[derive(Clone, Copy)]
pub(super) enum Start {
    Slot(usize),
    Address(*const f32),
}

#[derive(Clone, Copy)]
pub(super) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    And,
    Xor,
    WordAdd,
}

/// Which operands of a fused multiply-add are the factors.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// `to·second`, with `first`
    ScaleBySecond,
    /// `to·first`, with `second`
    ScaleByFirst,
    /// `first·second`, with `to`
    Accumulate,
}

/// An instruction for AVX2, and the same for AVX-512.
type Pair = [Code; 2];

const LOAD: Pair = [VEX_Vmovaps_ymm_ymmm256, EVEX_Vmovaps_zmm_k1z_zmmm512];
const STORE: Pair = [VEX_Vmovaps_ymmm256_ymm, EVEX_Vmovaps_zmmm512_k1z_zmm];
const SHIFT_LEFT: Pair = [VEX_Vpslld_ymm_ymm_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8];
const SHIFT_RIGHT: Pair = [VEX_Vpsrld_ymm_ymm_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8];
const LESS: u32 = 0x11;
const NOT_EQUAL: u32 = 0x04;
/// Down, raising no exception.
const ROUND_DOWN: u32 = 0x09;

pub(super) struct Assembler {
    /// AVX-512, not AVX2.
    wide: bool,
    encoder: Encoder,
    position: usize,
    /// The end of each jump, and its target.
    aims: Vec<(usize, usize)>,
}

/// Builds an instruction whose operand in brackets may be a register or memory.
macro_rules! instruction {
    ($self:ident, $with:ident, $code:expr, $($before:expr,)* ;[$source:expr] $(, $after:expr)*) => {
        match $source {
            Source::Register(register) => Instruction::$with($code, $($before,)* $self.vector(register) $(, $after)*),
            Source::Slot(slot) => Instruction::$with($code, $($before,)* $self.slot(slot) $(, $after)*),
        }
    };
}

impl Assembler {
    pub fn new(wide: bool) -> Self {
        Self { wide, encoder: Encoder::new(64), position: 0, aims: Vec::new() }
    }

    pub fn width(&self) -> usize {
        if self.wide { 16 } else { 8 }
    }

    /// The last register, which no value stays in.
    pub fn scratch(&self) -> Vector {
        if self.wide { 31 } else { 15 }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    fn pick(&self, pair: Pair) -> Code {
        pair[usize::from(self.wide)]
    }

    fn vector(&self, number: Vector) -> Register {
        (if self.wide { Register::ZMM0 } else { Register::YMM0 }) + number as u32
    }

    fn slot(&self, slot: usize) -> MemoryOperand {
        MemoryOperand::with_base_displ(Register::RBX, (slot * 4 * self.width()) as i64)
    }

    fn block(block: usize) -> MemoryOperand {
        MemoryOperand::with_base_displ(Register::RBP, (block * size_of::<Block>()) as i64)
    }

    fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        let encoded = instruction.and_then(|instruction| self.encoder.encode(&instruction, self.position as u64));
        self.position += encoded.expect("operands suit their instructions");
    }

    /// Emits an AVX-512 instruction that acts on the lanes in `k1`.
    fn emit_masked(&mut self, instruction: Result<Instruction, IcedError>, zeroing: bool) {
        self.emit(instruction.map(|mut instruction| {
            instruction.set_op_mask(Register::K1);
            instruction.set_zeroing_masking(zeroing);
            instruction
        }));
    }

    /// The third push keeps the stack aligned for calls.
    pub fn enter(&mut self) {
        [Register::RBX, Register::RBP, Register::RAX]
            .into_iter()
            .for_each(|saved| self.emit(Instruction::with1(Push_r64, saved)));
        self.emit(Instruction::with2(Mov_r64_rm64, Register::RBX, Register::RDI));
        self.emit(Instruction::with2(Mov_r64_rm64, Register::RBP, Register::RSI));
    }

    pub fn leave(&mut self) {
        [Register::RAX, Register::RBP, Register::RBX]
            .into_iter()
            .for_each(|saved| self.emit(Instruction::with1(Pop_r64, saved)));
        self.emit(Ok(Instruction::with(VEX_Vzeroupper)));
        self.emit(Ok(Instruction::with(Retnq)));
    }

    pub fn fetch_input(&mut self, input: usize) {
        self.emit(Instruction::with2(self.pick(LOAD), self.vector(self.scratch()), Self::block(input)));
        self.store(input, self.scratch());
    }

    pub fn deliver_output(&mut self, slot: usize, block: usize) {
        self.copy(self.scratch(), Source::Slot(slot));
        self.emit(Instruction::with2(self.pick(STORE), Self::block(block), self.vector(self.scratch())));
    }

    pub fn store(&mut self, slot: usize, from: Vector) {
        self.emit(Instruction::with2(self.pick(STORE), self.slot(slot), self.vector(from)));
    }

    fn unary(&mut self, pair: Pair, to: Vector, from: Source) {
        self.emit(instruction!(self, with2, self.pick(pair), self.vector(to), ;[from]));
    }

    fn with_immediate(&mut self, pair: Pair, to: Vector, from: Source, immediate: u32) {
        self.emit(instruction!(self, with3, self.pick(pair), self.vector(to), ;[from], immediate));
    }

    fn three_operands(&mut self, pair: Pair, to: Vector, first: Vector, second: Source) {
        self.emit(instruction!(self, with3, self.pick(pair), self.vector(to), self.vector(first), ;[second]));
    }

    pub fn copy(&mut self, to: Vector, from: Source) {
        if from != Source::Register(to) {
            self.unary(LOAD, to, from);
        }
    }

    pub fn sqrt(&mut self, to: Vector, from: Source) {
        self.unary([VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er], to, from);
    }

    pub fn floor(&mut self, to: Vector, from: Source) {
        self.with_immediate(
            [VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae],
            to,
            from,
            ROUND_DOWN,
        );
    }

    pub fn top_bits(&mut self, to: Vector, from: Vector) {
        self.with_immediate(SHIFT_RIGHT, to, Source::Register(from), 8);
        self.unary([VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er], to, Source::Register(to));
    }

    pub fn rotate_xor(&mut self, to: Vector, from: Vector, by: u32, other: Source) {
        let scratch = self.scratch();
        let from = Source::Register(from);
        self.with_immediate(SHIFT_LEFT, scratch, from, by);
        self.binary(Binary::Xor, scratch, scratch, other);
        self.with_immediate(SHIFT_RIGHT, to, from, 32 - by);
        self.binary(Binary::Xor, to, to, Source::Register(scratch));
    }

    pub fn binary(&mut self, binary: Binary, to: Vector, first: Vector, second: Source) {
        let pair = match binary {
            Binary::Add => [VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er],
            Binary::Sub => [VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er],
            Binary::Mul => [VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er],
            Binary::Div => [VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er],
            Binary::Min => [VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae],
            Binary::Max => [VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae],
            Binary::And => [VEX_Vandps_ymm_ymm_ymmm256, EVEX_Vandps_zmm_k1z_zmm_zmmm512b32],
            Binary::Xor => [VEX_Vxorps_ymm_ymm_ymmm256, EVEX_Vxorps_zmm_k1z_zmm_zmmm512b32],
            Binary::WordAdd => [VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32],
        };
        self.three_operands(pair, to, first, second);
    }

    pub fn fused(&mut self, op: Op, form: Form, to: Vector, first: Vector, second: Source) {
        let forms = match op {
            Op::MulAdd => [
                [VEX_Vfmadd132ps_ymm_ymm_ymmm256, EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er],
                [VEX_Vfmadd213ps_ymm_ymm_ymmm256, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er],
                [VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
            ],
            Op::MulSub => [
                [VEX_Vfmsub132ps_ymm_ymm_ymmm256, EVEX_Vfmsub132ps_zmm_k1z_zmm_zmmm512b32_er],
                [VEX_Vfmsub213ps_ymm_ymm_ymmm256, EVEX_Vfmsub213ps_zmm_k1z_zmm_zmmm512b32_er],
                [VEX_Vfmsub231ps_ymm_ymm_ymmm256, EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er],
            ],
            _ => [
                [VEX_Vfnmadd132ps_ymm_ymm_ymmm256, EVEX_Vfnmadd132ps_zmm_k1z_zmm_zmmm512b32_er],
                [VEX_Vfnmadd213ps_ymm_ymm_ymmm256, EVEX_Vfnmadd213ps_zmm_k1z_zmm_zmmm512b32_er],
                [VEX_Vfnmadd231ps_ymm_ymm_ymmm256, EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
            ],
        };
        self.three_operands(forms[form as usize], to, first, second);
    }

    /// Leaves the lanes that pass in `k1`, or with AVX2 in the scratch register.
    fn compare(&mut self, first: Vector, second: Source, predicate: u32) {
        let code = self.pick([VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae]);
        let passed = if self.wide { Register::K1 } else { self.vector(self.scratch()) };
        self.emit(instruction!(self, with4, code, passed, self.vector(first), ;[second], predicate));
    }

    pub fn less(&mut self, to: Vector, first: Vector, second: Source, one: Source) {
        self.compare(first, second, LESS);
        if self.wide {
            self.emit_masked(instruction!(self, with2, LOAD[1], self.vector(to), ;[one]), true);
        } else {
            self.binary(Binary::And, to, self.scratch(), one);
        }
    }

    pub fn select(&mut self, to: Vector, [mask, no]: [Vector; 2], yes: Source, zero: Source) {
        self.compare(mask, zero, NOT_EQUAL);
        let [to, no, passed] = [to, no, self.scratch()].map(|register| self.vector(register));
        if self.wide {
            self.emit_masked(instruction!(self, with3, EVEX_Vblendmps_zmm_k1z_zmm_zmmm512b32, to, no, ;[yes]), false);
        } else {
            self.emit(instruction!(self, with4, VEX_Vblendvps_ymm_ymm_ymmm256_ymm, to, no, ;[yes], passed));
        }
    }

    /// Returns what [`Assembler::aim`] takes.
    pub fn jump(&mut self, mask: Vector, zero: Source, if_any: bool) -> usize {
        self.compare(mask, zero, NOT_EQUAL);
        let passed = if self.wide { Register::K1 } else { self.vector(self.scratch()) };
        self.emit(Instruction::with2(self.pick([VEX_Vtestps_ymm_ymmm256, VEX_Kortestw_kr_kr]), passed, passed));
        self.emit(Instruction::with_branch(if if_any { Jne_rel32_64 } else { Je_rel32_64 }, 0));
        self.position
    }

    pub fn aim(&mut self, jump: usize, target: usize) {
        self.aims.push((jump, target));
    }

    /// Cuts floats to integers from 0 to `last`. One that is too large becomes 2³¹ on the way, which is past any
    /// `last`.
    pub fn bounded_integers(&mut self, to: Vector, from: Vector, zero: Source, last: u32) {
        let scratch = Source::Register(self.scratch());
        // Where one operand is NaN, the result is the second.
        self.binary(Binary::Max, to, from, zero);
        self.unary([VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae], to, Source::Register(to));
        self.emit(Instruction::with2(Mov_r32_imm32, Register::EAX, last));
        if self.wide {
            self.emit(Instruction::with2(EVEX_Vpbroadcastd_zmm_k1z_r32, self.vector(self.scratch()), Register::EAX));
        } else {
            self.emit(Instruction::with2(VEX_Vmovd_xmm_rm32, self.low_lanes(self.scratch()), Register::EAX));
            let low_lanes = self.low_lanes(self.scratch());
            self.emit(Instruction::with2(VEX_Vpbroadcastd_ymm_xmmm32, self.vector(self.scratch()), low_lanes));
        }
        self.three_operands([VEX_Vpminud_ymm_ymm_ymmm256, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32], to, to, scratch);
    }

    /// Turns rows into the positions of each lane's own float, where a row is one vector.
    pub fn interleave(&mut self, rows: Vector, lane_numbers: Source) {
        self.with_immediate(SHIFT_LEFT, rows, Source::Register(rows), self.width().ilog2());
        self.binary(Binary::WordAdd, rows, rows, lane_numbers);
    }

    fn low_lanes(&self, number: Vector) -> Register {
        Register::XMM0 + number as u32
    }

    /// The float that is `index` floats after the start.
    fn indexed(&mut self, start: Start, index: Register) -> MemoryOperand {
        let (base, bytes) = match start {
            Start::Slot(slot) => (Register::RBX, slot * 4 * self.width()),
            Start::Address(address) => {
                self.emit(Instruction::with2(Mov_r64_imm64, Register::RCX, address as u64));
                (Register::RCX, 0)
            }
        };
        MemoryOperand::with_base_index_scale_displ_size(base, index, 4, bytes as i64, 1)
    }

    /// The float at the position that the first lane of `positions` gives.
    fn at_first_lane(&mut self, start: Start, positions: Source) -> MemoryOperand {
        self.emit(match positions {
            Source::Register(register) => {
                let code = self.pick([VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm]);
                Instruction::with2(code, Register::EAX, self.low_lanes(register))
            }
            Source::Slot(slot) => Instruction::with2(Mov_r32_rm32, Register::EAX, self.slot(slot)),
        });
        self.indexed(start, Register::RAX)
    }

    /// Loads the float at the first lane's position into all lanes.
    pub fn broadcast(&mut self, to: Vector, start: Start, positions: Source) {
        let float = self.at_first_lane(start, positions);
        let code = self.pick([VEX_Vbroadcastss_ymm_m32, EVEX_Vbroadcastss_zmm_k1z_xmmm32]);
        self.emit(Instruction::with2(code, self.vector(to), float));
    }

    /// Loads the vector that starts at the first lane's position.
    pub fn load_row(&mut self, to: Vector, start: Start, positions: Source) {
        let row = self.at_first_lane(start, positions);
        self.emit(Instruction::with2(self.pick(LOAD), self.vector(to), row));
    }

    /// Stores a vector from the first lane's position on.
    pub fn store_row(&mut self, start: Start, positions: Source, from: Vector) {
        let row = self.at_first_lane(start, positions);
        self.emit(Instruction::with2(self.pick(STORE), row, self.vector(from)));
    }

    /// Loads each lane's float from its own position. `to` must be another register than `positions`.
    pub fn gather(&mut self, to: Vector, start: Start, positions: Vector) {
        let floats = self.indexed(start, self.vector(positions));
        // The instruction keeps lanes that its mask leaves out, and so would wait for the register's old value.
        self.binary(Binary::Xor, to, to, Source::Register(to));
        if self.wide {
            self.emit(Instruction::with3(VEX_Kxnorw_kr_kr_kr, Register::K1, Register::K0, Register::K0));
            self.emit_masked(Instruction::with2(EVEX_Vgatherdps_zmm_k1_vm32z, self.vector(to), floats), false);
        } else {
            let mask = self.vector(self.scratch());
            self.emit(Instruction::with3(VEX_Vpcmpeqd_ymm_ymm_ymmm256, mask, mask, mask));
            self.emit(Instruction::with3(VEX_Vgatherdps_ymm_vm32y_ymm, self.vector(to), floats, mask));
        }
    }

    /// Stores each lane's float at its own position, one at a time. Both come from slots.
    pub fn scatter(&mut self, start: Start, positions: usize, values: usize) {
        let float = self.indexed(start, Register::RAX);
        for lane in 0..self.width() {
            let [position, value] = [positions, values]
                .map(|slot| MemoryOperand::with_base_displ(Register::RBX, 4 * (slot * self.width() + lane) as i64));
            self.emit(Instruction::with2(Mov_r32_rm32, Register::EAX, position));
            self.emit(Instruction::with2(Mov_r32_rm32, Register::EDX, value));
            self.emit(Instruction::with2(Mov_rm32_r32, float, Register::EDX));
        }
    }

    /// Calls the interpreter's exponential or logarithm, from one slot to another. No vector register survives.
    pub fn call(&mut self, op: Op, to: usize, from: usize) {
        self.emit(Instruction::with2(Lea_r64_m, Register::RDI, self.slot(to)));
        self.emit(Instruction::with2(Lea_r64_m, Register::RSI, self.slot(from)));
        self.emit(Instruction::with2(Mov_r32_imm32, Register::EDX, u32::from(op == Op::Exp)));
        let function = if self.wide { exp_or_ln::<16> } else { exp_or_ln::<8> };
        self.emit(Instruction::with2(Mov_r64_imm64, Register::RAX, function as usize as u64));
        self.emit(Instruction::with1(Call_rm64, Register::RAX));
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut bytes = self.encoder.take_buffer();
        for (end, target) in self.aims {
            bytes[end - 4..end].copy_from_slice(&(target as i32 - end as i32).to_le_bytes());
        }
        bytes
    }
}

/// # Safety
/// Both point at whole vectors, which may be the same one.
unsafe extern "sysv64" fn exp_or_ln<const WIDTH: usize>(to: *mut f32, from: *const f32, is_exp: bool) {
    #[inline(always)]
    unsafe fn apply<S: Simd>(simd: S, to: *mut f32, from: *const f32, is_exp: bool) {
        // SAFETY: by the caller's promise. The first slice is done with before the second is made.
        let x = S::f32s::from_slice(simd, unsafe { std::slice::from_raw_parts(from, S::f32s::LEN) });
        let result = if is_exp { exp(simd, x) } else { ln(simd, x) };
        result.store_slice(unsafe { std::slice::from_raw_parts_mut(to, S::f32s::LEN) });
    }
    // SAFETY: the instruction set taken has vectors of `WIDTH` lanes.
    match (Level::new().as_avx512(), Level::new().as_avx2()) {
        (Some(simd), _) if WIDTH == 16 => simd.vectorize(
            #[inline(always)]
            || unsafe { apply(simd, to, from, is_exp) },
        ),
        (_, Some(simd)) => simd.vectorize(
            #[inline(always)]
            || unsafe { apply(simd, to, from, is_exp) },
        ),
        _ => unreachable!("the calling code needs the same instructions"),
    }
}
