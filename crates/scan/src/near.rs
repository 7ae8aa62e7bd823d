//! Searches that mostly end within a few dozen bytes, where the call to `memchr` would cost more than the search.
//!
//! SSE2 is part of every x86-64 processor, so there is nothing to choose at run time.

/// A set of bytes: these, and all that are less than `below`.
#[derive(Clone, Copy)]
pub(crate) struct ByteSet<const N: usize> {
    pub bytes: [u8; N],
    pub below: u8,
}

impl<const N: usize> ByteSet<N> {
    #[inline(always)]
    pub fn has(self, byte: u8) -> bool {
        self.bytes.iter().fold(byte < self.below, |found, &wanted| found | (byte == wanted))
    }

    /// Bit `i` speaks of byte `i`.
    #[cfg(any(test, not(target_arch = "x86_64")))]
    fn plain_marks(self, block: &[u8; 16]) -> u32 {
        block.iter().zip(0..).fold(0, |marks, (&byte, bit)| marks | u32::from(self.has(byte)) << bit)
    }

    #[cfg(not(target_arch = "x86_64"))]
    #[inline(always)]
    pub fn marks(self, block: &[u8; 16]) -> u32 {
        self.plain_marks(block)
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub fn marks(self, block: &[u8; 16]) -> u32 {
        use std::arch::x86_64::*;
        // SAFETY: SSE2 is present, and the unaligned load is of `block`.
        unsafe {
            let (block, all) = (_mm_loadu_si128(block.as_ptr().cast()), |byte: u8| _mm_set1_epi8(byte as i8));
            let low = match self.below {
                0 => _mm_setzero_si128(),
                below => _mm_cmpeq_epi8(_mm_min_epu8(block, all(below - 1)), block),
            };
            let found =
                self.bytes.iter().fold(low, |found, &byte| _mm_or_si128(found, _mm_cmpeq_epi8(block, all(byte))));
            _mm_movemask_epi8(found) as u32
        }
    }
}

/// Bit `i` tells whether both have the same byte `i`.
#[inline(always)]
pub(crate) fn same_bytes(a: &[u8; 16], b: &[u8; 16]) -> u16 {
    ByteSet { bytes: [0], below: 0 }.marks(&std::array::from_fn(|at| a[at] ^ b[at])) as u16
}

/// A bit for each place of `byte` among 16, 32 or 64.
#[inline(always)]
pub(crate) fn places<const N: usize>(block: &[u8; N], byte: u8) -> u64 {
    let (wanted, parts) = (ByteSet { bytes: [byte], below: 0 }, block.as_chunks().0.iter().zip(0..));
    parts.fold(0, |marks, (part, place)| marks | u64::from(wanted.marks(part)) << (16 * place))
}

/// The first place of `byte`, looked for `STRIDE` bytes at a time: 16, 32 or 64. A search that mostly ends in its
/// first stride costs no mispredicted branch. Less than a stride is searched byte by byte.
#[inline(always)]
pub(crate) fn find<const STRIDE: usize>(text: &[u8], byte: u8) -> Option<usize> {
    let mut rest = text;
    while let Some((block, after)) = rest.split_first_chunk::<STRIDE>() {
        let marks = places(block, byte);
        if marks != 0 {
            return Some(text.len() - rest.len() + marks.trailing_zeros() as usize);
        }
        rest = after;
    }
    rest.iter().position(|&other| other == byte).map(|at| text.len() - rest.len() + at)
}

/// Asks for an item to be brought into the cache. That is only a hint, so `index` may be out of range.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let _address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it accesses nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_search_equals_a_loop_over_bytes(text in prop::collection::vec(any::<u8>(), 16..200), bytes: [u8; 2], below: u8) {
            for search in [find::<16>, find::<32>, find::<64>] {
                prop_assert_eq!(search(&text, bytes[0]), text.iter().position(|&byte| byte == bytes[0]));
            }
            let (wanted, block) = (ByteSet { bytes, below }, text.first_chunk().unwrap());
            prop_assert_eq!(wanted.marks(block), wanted.plain_marks(block));
        }
    }
}
