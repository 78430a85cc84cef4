//! Copies one lane's row inside a kernel.

use cubecl::prelude::*;

use super::emit::bounded_row;
use super::routine::{Cursor, address};
use crate::keyed::Keyed;
use crate::row_copy::{RowCopy, RowEnd};

#[cube]
pub(super) fn copy_row(memory: &mut [f32], at: Cursor, #[comptime] copy: Keyed<RowCopy>) {
    let source = row_address(&*memory, at, comptime![copy.from]);
    let target = row_address(&*memory, at, comptime![copy.to]);
    for field in 0..comptime![copy.fields()] {
        memory[target + field] = memory[source + field];
    }
}

#[cube]
fn row_address(memory: &[f32], at: Cursor, #[comptime] end: RowEnd) -> usize {
    let mut row = address(at, comptime![end.place.strides()]);
    #[unroll]
    for index in 0..comptime![end.choices().len()] {
        let number = memory[address(at, comptime![end.choices()[index].number()])];
        let chosen = bounded_row(number, comptime![end.choices()[index].last as u32 + 1]);
        row += chosen as usize * comptime![end.choices()[index].stride];
    }
    row
}
