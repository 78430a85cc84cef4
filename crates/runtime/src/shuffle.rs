//! A random order of the samples that is computed, not stored. It is the same on both devices.

use std::ops::Range;

use cubecl::prelude::*;
use fearless_simd::{Level, dispatch};

/// Mixes half an index with a key, by products of 16-bit numbers so that nothing overflows.
#[cube]
#[inline(always)]
fn scramble(half: u32, key: u32) -> u32 {
    let first = ((half ^ key) & 0xffff) * 0x9e37;
    let second = ((first ^ (first >> 11) ^ (key >> 16)) & 0xffff) * 0x85eb;
    second ^ (second >> 13)
}

/// A permutation of the numbers of so many `bits`, which `key` picks. It is a Feistel network.
#[cube]
#[inline(always)]
fn permuted(index: u32, key: u32, bits: u32) -> u32 {
    let low_bits = bits / 2;
    let low_mask = (1u32 << low_bits) - 1;
    let high_mask = (1u32 << (bits - low_bits)) - 1;
    let mut low = index & low_mask;
    let mut high = index >> low_bits;
    low ^= scramble(high, key) & low_mask;
    high ^= scramble(low, key ^ 0x6a09_e667) & high_mask;
    low ^= scramble(high, key ^ 0x3c6e_f372) & low_mask;
    high ^= scramble(low, key ^ 0x510e_527f) & high_mask;
    (high << low_bits) | low
}

/// The sample at `position` in the permutation of `0..count` that `key` picks. That of the enclosing power of two is
/// applied until the result is in range. `bits` is [`index_bits`] of `count`.
#[cube]
#[inline]
pub(crate) fn shuffled(position: u32, key: u32, count: u32, bits: u32) -> u32 {
    let mut index = position;
    loop {
        index = permuted(index, key, bits);
        if index < count {
            break;
        }
    }
    index
}

/// The [`shuffled`] sample at each of these positions. Their first round has no branch, so a CPU does it in vectors.
pub(crate) fn shuffled_range(positions: Range<usize>, key: u32, count: usize) -> Vec<u32> {
    let bits = index_bits(count);
    let mut samples: Vec<u32> = (positions.start as u32..positions.end as u32).collect();
    dispatch!(Level::new(), _simd => {
        for sample in &mut samples {
            *sample = permuted(*sample, key, bits);
        }
    });
    for sample in samples.iter_mut().filter(|sample| **sample as usize >= count) {
        *sample = shuffled(*sample, key, count as u32, bits);
    }
    samples
}

pub(crate) fn index_bits(count: usize) -> u32 {
    count.next_power_of_two().trailing_zeros()
}

#[cfg(test)]
mod tests {
    use super::{index_bits, shuffled, shuffled_range};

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
            let later = count as usize / 3..count as usize;
            assert_eq!(shuffled_range(later.clone(), 0x1234_5678, count as usize), first[later]);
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
