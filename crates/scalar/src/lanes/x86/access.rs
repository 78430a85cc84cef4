//! Loads from tables, and reads and writes of arrays. An address is a count of floats from the start of either.

use super::assembler::Start;
use super::liveness::Assignment;
use super::{Compiler, HELPERS, Helper};

impl Compiler<'_> {
    /// The address of the row in slot `index`, among so many. In an array, each lane has its own float of a row.
    pub(super) fn address(&mut self, index: usize, rows: u32, is_in_array: bool) {
        let zero = self.helper(Helper::Zero);
        let lane_numbers = self.helper(Helper::LaneNumbers);
        let index = self.cache.register(index);
        let to = self.cache.result();
        self.cache.assembler.bounded_integers(to, index, zero, rows - 1);
        if is_in_array {
            self.cache.assembler.interleave(to, lane_numbers);
        }
    }

    fn start_of(&self, array: u32) -> Start {
        Start::Slot(self.helpers + HELPERS.len() + self.arrays[array as usize].start)
    }

    pub(super) fn load(&mut self, table: u32, assignment: &Assignment) {
        let start = Start::Address(self.tables[table as usize].as_ptr());
        if !assignment.is_uniform {
            return self.gather(start, assignment);
        }
        let address = self.cache.source(assignment.args[0]);
        let to = self.cache.result();
        self.cache.assembler.broadcast(to, start, address);
    }

    pub(super) fn read(&mut self, array: u32, assignment: &Assignment) {
        let start = self.start_of(array);
        if !assignment.is_uniform {
            return self.gather(start, assignment);
        }
        let address = self.cache.source(assignment.args[0]);
        let to = self.cache.result();
        self.cache.assembler.load_row(to, start, address);
    }

    fn gather(&mut self, start: Start, assignment: &Assignment) {
        let address = self.cache.register(assignment.args[0]);
        let to = self.cache.vacant();
        self.cache.assembler.gather(to, start, address);
        self.cache.result_in(to);
    }

    pub(super) fn write(&mut self, array: u32, assignment: &Assignment) {
        let start = self.start_of(array);
        let [address, value, _] = assignment.args;
        let value = self.cache.register(value);
        if assignment.is_uniform {
            let address = self.cache.source(address);
            self.cache.assembler.store_row(start, address, value);
        } else {
            let address = self.cache.register(address);
            let [addresses, values] = [Helper::Addresses, Helper::Values].map(|helper| self.helpers + helper as usize);
            self.cache.assembler.store(addresses, address);
            self.cache.assembler.store(values, value);
            self.cache.assembler.scatter(start, addresses, values);
        }
        self.cache.retire_arguments();
    }
}
