//! Counter-based random numbers inside a program: Threefry-2×32 with 13 rounds (Salmon et al. 2011).
//!
//! A number depends only on its key and its counter, so every device and every thread count draws the same ones.

use std::f64::consts::TAU;

use crate::error::TraceError;
use crate::expr::Expr;
use crate::program::{Id, Op};
use crate::scalar::Scalar;
use crate::tracer::{Handle, with_tracer};

/// A 32-bit unsigned integer of the program being recorded.
#[derive(Clone, Copy, Debug)]
pub struct Word(Handle);

impl Word {
    /// Reads an input's bits as an integer.
    pub fn from_bits(input: Expr) -> Self {
        let id = input.id();
        Self(with_tracer(|tracer| tracer.handle(id)))
    }

    /// The integer's bits, to be an output.
    pub fn to_bits(self) -> Expr {
        Expr::value(with_tracer(|tracer| tracer.resolve(self.0)))
    }

    fn apply(op: Op, args: &[Handle]) -> Self {
        Self(with_tracer(|tracer| {
            let args: Vec<Id> = args.iter().map(|&arg| tracer.resolve(arg)).collect();
            let id = tracer.define(op, &args);
            tracer.handle(id)
        }))
    }

    /// The sum, wrapping around.
    pub fn plus(self, other: Self) -> Self {
        Self::apply(Op::WordAdd, &[self.0, other.0])
    }

    fn xor(self, other: Self) -> Self {
        Self::apply(Op::WordXor, &[self.0, other.0])
    }
}

impl From<u32> for Word {
    fn from(value: u32) -> Self {
        Self::apply(Op::Word(value), &[])
    }
}

/// Names a stream of random numbers.
#[derive(Clone, Copy, Debug)]
pub struct Key(pub [Word; 2]);

impl Key {
    /// An independent key for each counter.
    pub fn derive(self, counter: [Word; 2]) -> Self {
        const ROUNDS: usize = 13;
        const ROTATIONS: [u32; 8] = [13, 15, 26, 6, 17, 29, 16, 24];
        const PARITY: u32 = 0x1bd1_1bda;
        let [first, second] = self.0;
        let schedule = [first, second, first.xor(second).xor(PARITY.into())];
        let mut left = counter[0].plus(first);
        let mut right = counter[1].plus(second);
        for round in 0..ROUNDS {
            left = left.plus(right);
            right = Word::apply(Op::RotateXor(ROTATIONS[round % 8]), &[right.0, left.0]);
            if round % 4 == 3 {
                let injection = round / 4 + 1;
                left = left.plus(schedule[injection % 3]);
                right = right.plus(schedule[(injection + 1) % 3].plus((injection as u32).into()));
            }
        }
        Self([left, right])
    }
}

/// Draws one number after another from a key.
#[derive(Debug)]
pub struct Random {
    key: Key,
    blocks: u32,
    spare_word: Option<Word>,
    spare_normal: Option<Expr>,
}

impl Random {
    pub fn new(key: Key) -> Self {
        Self { key, blocks: 0, spare_word: None, spare_normal: None }
    }

    /// The key that it draws from.
    pub fn key(&self) -> Key {
        self.key
    }

    /// An independent stream. Inside a branch, draw from one of these, since a branch's values do not outlive it.
    pub fn split(&mut self) -> Self {
        self.check_fresh_in_each_round();
        Self::new(self.next_block())
    }

    /// An independent stream for each round of a loop. `index` is the one that the loop gives its body.
    pub fn for_round(&mut self, index: Expr) -> Self {
        Self::new(self.next_block().derive([Word::from_bits(index), 0.into()]))
    }

    fn check_fresh_in_each_round(&self) {
        with_tracer(|tracer| {
            let key = self.key.0.map(|word| tracer.resolve(word.0));
            if !tracer.change_in_every_loop(&key) {
                tracer.fail(TraceError::RepeatedDraw);
            }
        });
    }

    fn next_block(&mut self) -> Key {
        self.blocks += 1;
        self.key.derive([self.blocks.into(), 0.into()])
    }

    /// Uniform on `[low, high)`, in 2²⁴ steps.
    pub fn uniform(&mut self, low: f64, high: f64) -> Expr {
        self.check_fresh_in_each_round();
        let word = self.spare_word.take().unwrap_or_else(|| {
            let Key([word, spare]) = self.next_block();
            self.spare_word = Some(spare);
            word
        });
        Word::apply(Op::TopBits, &[word.0]).to_bits() * ((high - low) / f64::from(1 << 24)) + low
    }

    /// Standard normal, by the Box-Muller transform.
    pub fn normal(&mut self) -> Expr {
        self.check_fresh_in_each_round();
        self.spare_normal.take().unwrap_or_else(|| {
            // A GPU's logarithm may come out just above zero near 1.
            let radius = (self.uniform(1.0, 0.0).ln() * -2.0).max(0.0).sqrt();
            let (sine, cosine) = self.uniform(0.0, TAU).sin_cos();
            self.spare_normal = Some(radius * sine);
            radius * cosine
        })
    }
}
