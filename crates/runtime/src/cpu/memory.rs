//! An instance's memory as threads share it, and the traffic between it and a routine's registers.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use fdual_scalar::lanes::{LANES, Machine};

use crate::place::Strides;
use crate::routine::Routine;
use crate::row_copy::{RowCopy, RowEnd};

/// The floats of a cache line.
const LINE: usize = 16;

/// Floats that start on a cache line.
pub(super) struct Floats {
    /// The system gives a plain vector of zeros as untouched pages, which it does not do for an aligned one.
    allocation: Vec<f32>,
    start: usize,
}

impl Floats {
    /// A buffer of at least `count` zeros.
    pub fn zeros(count: usize) -> Self {
        let allocation = vec![0.0; if count == 0 { 0 } else { count + LINE }];
        let start = allocation.as_ptr().align_offset(LINE * size_of::<f32>()).min(allocation.len());
        Self { allocation, start }
    }
}

impl Deref for Floats {
    type Target = [f32];
    fn deref(&self) -> &[f32] {
        &self.allocation[self.start..]
    }
}

impl DerefMut for Floats {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.allocation[self.start..]
    }
}

/// The lanes of one block. Those past `count` repeat the last, so that they take no branch of their own.
pub(super) struct Lanes {
    pub indices: [u32; LANES],
    pub count: usize,
    /// The largest of the indices.
    furthest: u32,
    /// Whether the lanes are a full block of neighbours.
    contiguous: bool,
}

impl Lanes {
    /// The lanes at the start of `range`, as many as fit.
    pub fn consecutive(range: Range<usize>) -> Self {
        let first = range.start as u32;
        let last = range.end as u32 - 1;
        let indices = std::array::from_fn(|lane| last.min(first + lane as u32));
        Self { indices, count: range.len().min(LANES), furthest: indices[LANES - 1], contiguous: range.len() >= LANES }
    }

    pub fn scattered(indices: &[u32]) -> Self {
        let count = indices.len();
        let furthest = indices.iter().copied().max().expect("a block has lanes");
        Self { indices: std::array::from_fn(|lane| indices[lane.min(count - 1)]), count, furthest, contiguous: false }
    }
}

/// An instance's memory, as several threads hold it at once.
#[derive(Clone, Copy)]
pub(super) struct SharedFloats<'a> {
    start: *mut f32,
    len: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: the caller of `SharedFloats::new` rules out data races.
unsafe impl Send for SharedFloats<'_> {}
// SAFETY: as above.
unsafe impl Sync for SharedFloats<'_> {}

impl<'a> SharedFloats<'a> {
    /// # Safety
    /// Nothing may be written through one copy while it is read, written or borrowed as a slice through another.
    pub unsafe fn new(floats: &'a mut [f32]) -> Self {
        Self { start: floats.as_mut_ptr(), len: floats.len(), borrow: PhantomData }
    }

    #[inline(always)]
    fn pointer(self, offset: usize, len: usize) -> *mut f32 {
        assert!(offset <= self.len && len <= self.len - offset, "a place lies outside the memory");
        self.start.wrapping_add(offset)
    }

    #[inline(always)]
    pub fn slice(self, offset: usize, len: usize) -> &'a [f32] {
        // SAFETY: the range is in bounds, and by the contract of `new` nothing writes it while it is in use.
        unsafe { std::slice::from_raw_parts(self.pointer(offset, len), len) }
    }

    #[inline(always)]
    pub fn slice_mut(self, offset: usize, len: usize) -> &'a mut [f32] {
        // SAFETY: the range is in bounds, and by the contract of `new` nothing else touches it while it is in use.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(offset, len), len) }
    }

    /// Where lane 0 has a place, after checking that these lanes all have it within the memory.
    #[inline(always)]
    fn first_lane(self, place: Strides, lanes: &Lanes, step: usize) -> *mut f32 {
        self.pointer(place.address(0, step), lanes.furthest as usize * place.per_lane + 1)
    }

    #[inline(always)]
    pub fn load(self, place: Strides, lanes: &Lanes, step: usize) -> [f32; LANES] {
        let mut values = [0.0; LANES];
        self.load_into(&mut values, place, lanes, step);
        values
    }

    #[inline(always)]
    fn load_into(self, values: &mut [f32; LANES], place: Strides, lanes: &Lanes, step: usize) {
        let address = |lane: usize| place.address(lanes.indices[lane] as usize, step);
        match place.per_lane {
            0 => values.fill(self.slice(address(0), 1)[0]),
            1 if lanes.contiguous => values.copy_from_slice(self.slice(address(0), LANES)),
            per_lane => {
                let first = self.first_lane(place, lanes, step);
                for (value, lane) in values.iter_mut().zip(lanes.indices) {
                    // SAFETY: `first_lane` has checked the furthest lane, and nothing writes what a lane reads.
                    *value = unsafe { *first.add(lane as usize * per_lane) };
                }
            }
        }
    }

    #[inline(always)]
    pub fn store(self, place: Strides, lanes: &Lanes, step: usize, values: &[f32; LANES]) {
        let address = |lane: usize| place.address(lanes.indices[lane] as usize, step);
        if place.per_lane == 1 && lanes.contiguous {
            self.slice_mut(address(0), LANES).copy_from_slice(values);
        } else {
            let first = self.first_lane(place, lanes, step);
            for (&value, lane) in values[..lanes.count].iter().zip(lanes.indices) {
                // SAFETY: `first_lane` has checked the furthest lane, and nothing else touches what a lane writes.
                unsafe { *first.add(lane as usize * place.per_lane) = value };
            }
        }
    }

    pub fn copy_rows(self, copy: &RowCopy, lanes: &Lanes, step: usize) {
        let [sources, targets] = [copy.from, copy.to].map(|end| self.row_addresses(end, lanes, step));
        let fields = copy.fields();
        for (source, target) in sources.into_iter().zip(targets).take(lanes.count) {
            // SAFETY: both ranges are in bounds, and by the contract of `new` no other lane is writing either.
            unsafe { std::ptr::copy(self.pointer(source, fields), self.pointer(target, fields), fields) };
        }
    }

    fn row_addresses(self, end: RowEnd, lanes: &Lanes, step: usize) -> [usize; LANES] {
        let strides = end.place.strides();
        let mut addresses = lanes.indices.map(|lane| strides.address(lane as usize, step));
        for choice in end.choices() {
            for (address, number) in addresses.iter_mut().zip(self.load(choice.number(), lanes, step)) {
                *address += (number as usize).min(choice.last) * choice.stride;
            }
        }
        addresses
    }

    /// Runs a routine in one lane, and returns its first returned value, if it has any.
    pub fn run_once(self, routine: &Routine, given: &[f64], step: usize) -> Option<f32> {
        let mut machine = routine.code().machine();
        given.iter().enumerate().for_each(|(index, &value)| machine.input(index).fill(value as f32));
        self.run(routine, &mut machine, &Lanes::consecutive(0..1), step);
        (routine.returned() > 0).then(|| machine.output(routine.stores.len())[0])
    }

    /// Runs a routine whose given values are already in `machine`, and leaves its returned values there.
    pub fn run(self, routine: &Routine, machine: &mut Machine, lanes: &Lanes, step: usize) {
        // Registers written in narrow pieces and read whole would stall, so these copies use the widest vectors too.
        fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => self.run_inline(routine, machine, lanes, step));
    }

    #[inline(always)]
    fn run_inline(self, routine: &Routine, machine: &mut Machine, lanes: &Lanes, step: usize) {
        for (index, &place) in routine.loads.iter().enumerate() {
            self.load_into(machine.input(routine.given + index), place, lanes, step);
        }
        machine.run_first(lanes.count);
        for (index, &place) in routine.stores.iter().enumerate() {
            self.store(place, lanes, step, machine.output(index));
        }
    }
}
