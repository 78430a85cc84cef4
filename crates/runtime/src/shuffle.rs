//! A random order of the samples that is computed, not stored. These functions run on both devices.

use cubecl::prelude::*;

/// Mixes half an index with a key, by products of 16-bit numbers so that nothing overflows.
#[cube]
fn scramble(half: u32, key: u32) -> u32 {
    let first = ((half ^ key) & 0xffff) * 0x9e37;
    let second = ((first ^ (first >> 11) ^ (key >> 16)) & 0xffff) * 0x85eb;
    second ^ (second >> 13)
}

/// The sample at `position` in the permutation of `0..count` that `key` picks: a Feistel network on the enclosing power
/// of two, applied until the result is in range. `bits` is [`index_bits`] of `count`.
#[cube]
#[inline]
pub(crate) fn shuffled(position: u32, key: u32, count: u32, bits: u32) -> u32 {
    let low_bits = bits / 2;
    let low_mask = (1u32 << low_bits) - 1;
    let high_mask = (1u32 << (bits - low_bits)) - 1;
    let mut index = position;
    loop {
        let mut low = index & low_mask;
        let mut high = index >> low_bits;
        low ^= scramble(high, key) & low_mask;
        high ^= scramble(low, key ^ 0x6a09_e667) & high_mask;
        low ^= scramble(high, key ^ 0x3c6e_f372) & low_mask;
        high ^= scramble(low, key ^ 0x510e_527f) & high_mask;
        index = (high << low_bits) | low;
        if index < count {
            break;
        }
    }
    index
}

pub(crate) fn index_bits(count: usize) -> u32 {
    count.next_power_of_two().trailing_zeros()
}

#[cfg(test)]
mod tests {
    use super::{index_bits, shuffled};

    #[test]
    fn a_shuffle_is_a_permutation_that_mixes() {
        for count in [1, 2, 3, 65, 4096, 70_001] {
            let order = |key| {
                (0..count)
                    .map(|position| shuffled(position, key, count, index_bits(count as usize)))
                    .collect::<Vec<_>>()
            };
            let mut first = order(0x1234_5678);
            let second = order(0x9abc_def0);
            if count > 1000 {
                let sixteenth = count as usize / 16;
                let shared = first[..sixteenth].iter().filter(|sample| second[..sixteenth].contains(sample)).count();
                let early = first[..sixteenth].iter().filter(|&&sample| sample < count / 2).count();
                assert!(shared < sixteenth / 8 && early.abs_diff(sixteenth / 2) < sixteenth / 10);
            }
            first.sort_unstable();
            assert!(first.into_iter().eq(0..count));
        }
    }
}
