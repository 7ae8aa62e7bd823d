//! A hash table that numbers texts, for dictionaries and for grouping.
//!
//! It differs from DataFusion's in the two things that a look-up spends its time on.
//!
//! - Parsing drives the table out of the caches between batches. So the memory of many look-ups is asked for at once.
//! - A branch on a text's length is mispredicted. So a text of usual length is hashed, compared and copied as a fixed
//!   number of words, with zeros after its end.

use std::hash::BuildHasher;

use arrow_array::{Array, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::ArrowError;
use foldhash::fast::RandomState;

/// How many look-ups are under way at once.
const BLOCK: usize = 32;
/// A smaller table stays in the cache.
const SMALL: usize = 256 << 10;
/// The most bytes that are taken as words.
const WIDEST: usize = 64;

pub struct Texts {
    /// Open addressing, at most half full. A slot holds a hash above a number plus one, or 0.
    slots: Vec<u64>,
    /// Key `n` is `bytes[ends[n]..ends[n + 1]]`.
    ends: Vec<i32>,
    /// During a block, at least [`WIDEST`] bytes longer than the keys will be at its end.
    bytes: Vec<u8>,
    null: Option<usize>,
    /// Hashes depend on it, so it is chosen once, by the first texts.
    words: Option<usize>,
    hasher: RandomState,
    seeds: [u64; WIDEST / 8],
}

impl Texts {
    pub fn new(expected: usize) -> Texts {
        let (slots, hasher) = (vec![0; (2 * expected).next_power_of_two()], RandomState::default());
        let seeds = std::array::from_fn(|_| fastrand::u64(..));
        Texts { slots, ends: vec![0], bytes: Vec::new(), null: None, words: None, hasher, seeds }
    }

    pub fn count(&self) -> usize {
        self.ends.len() - 1
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.ends[..]) + self.bytes.len()
    }

    fn end(&self) -> usize {
        self.ends[self.count()] as usize
    }

    /// Replaces `numbers` with that of each text. Fails only if the texts outgrow one array.
    pub fn enter(&mut self, texts: &StringArray, numbers: &mut Vec<usize>) -> Result<(), ArrowError> {
        let size = (texts.value_offsets()[texts.len()] - texts.value_offsets()[0]) as usize;
        if self.end() + size > i32::MAX as usize {
            return Err(ArrowError::OffsetOverflowError(self.end() + size));
        }
        numbers.clear();
        numbers.reserve(texts.len());
        if texts.is_empty() {
            return Ok(());
        }
        let fits = |words: &usize| texts.offsets().lengths().take(256).filter(|&length| length > 8 * words).count() < 2;
        match *self.words.get_or_insert_with(|| [2, 4].into_iter().find(fits).unwrap_or(8)) {
            2 => self.enter_as::<2>(texts, numbers),
            4 => self.enter_as::<4>(texts, numbers),
            _ => self.enter_as::<8>(texts, numbers),
        }
        Ok(())
    }

    fn enter_as<const N: usize>(&mut self, texts: &StringArray, numbers: &mut Vec<usize>) {
        let (offsets, source) = (texts.value_offsets(), texts.value_data());
        let (mut hashes, mut words) = ([0; BLOCK], [[0; N]; BLOCK]);
        let nulls = texts.nulls().filter(|nulls| nulls.null_count() > 0);
        for first in (0..texts.len()).step_by(BLOCK) {
            let bounds = &offsets[first..=texts.len().min(first + BLOCK)];
            let ranges = || bounds.windows(2).map(|bounds| bounds[0] as usize..bounds[1] as usize);
            self.make_room((bounds[bounds.len() - 1] - bounds[0]) as usize);
            for ((hash, words), range) in hashes.iter_mut().zip(&mut words).zip(ranges()) {
                *hash = if range.len() <= 8 * N {
                    *words = padded(&source[range.start..], range.len());
                    self.hash(words)
                } else {
                    (self.hasher.hash_one(&source[range]) >> 32) as u32
                };
                prefetch(&self.slots, self.home(*hash));
            }
            if self.size() > SMALL {
                self.prefetch_keys(&hashes, bounds);
            }
            for (((range, &hash), words), row) in ranges().zip(&hashes).zip(&words).zip(first..) {
                let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
                numbers.push(if is_null { self.null_number() } else { self.number(&source[range], words, hash) });
            }
        }
    }

    /// For a block of new keys with this many bytes.
    fn make_room(&mut self, bytes: usize) {
        if self.bytes.len() < self.end() + bytes + WIDEST {
            self.bytes.resize(self.end() + bytes + WIDEST + 4096, 0);
        }
        // A collision is a mispredicted branch, so a table that is small anyway is kept sparse.
        while self.slots.len() < (self.ends.len() + BLOCK) * if self.slots.len() < SMALL / 8 { 8 } else { 2 } {
            let larger = vec![0; 2 * self.slots.len()];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|&slot| slot != 0) {
                let mut place = self.home((slot >> 32) as u32);
                while self.slots[place] != 0 {
                    place = (place + 1) & (self.slots.len() - 1);
                }
                self.slots[place] = slot;
            }
        }
    }

    #[inline(always)]
    fn hash<const N: usize>(&self, words: &[u64; N]) -> u32 {
        let mix = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        let pairs = words.as_chunks::<2>().0.iter().zip(self.seeds.as_chunks::<2>().0);
        let mixed = pairs.fold(0, |all, ([a, b], [x, y])| all ^ mix(a ^ x, b ^ y));
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        hash as usize & (self.slots.len() - 1)
    }

    /// Guesses that each key is in its first slot.
    #[inline(always)]
    fn prefetch_keys(&self, hashes: &[u32; BLOCK], bounds: &[i32]) {
        let guess = |hash: u32| (self.slots[self.home(hash)] as u32).saturating_sub(1) as usize;
        hashes.iter().for_each(|&hash| prefetch(&self.ends, guess(hash)));
        for (&hash, bounds) in hashes.iter().zip(bounds.windows(2)) {
            let (start, length) = (self.ends[guess(hash)] as usize, (bounds[1] - bounds[0]) as usize);
            [0, length / 2, length].into_iter().for_each(|within| prefetch(&self.bytes, start + within));
        }
    }

    /// `words` are those of `text`, if it is short enough to have any.
    #[inline(always)]
    fn number<const N: usize>(&mut self, text: &[u8], words: &[u64; N], hash: u32) -> usize {
        let (mut place, is_short) = (self.home(hash), text.len() <= 8 * N);
        while let slot @ 1.. = self.slots[place] {
            let number = slot as u32 as usize - 1;
            if (slot >> 32) as u32 == hash {
                let (start, end) = (self.ends[number] as usize, self.ends[number + 1] as usize);
                let differences = |known: [u64; N]| known.iter().zip(words).fold(0, |any, (a, b)| any | (a ^ b));
                let is_same = end - start == text.len()
                    && if is_short {
                        differences(padded(&self.bytes[start..], text.len())) == 0
                    } else {
                        self.bytes[start..end] == *text
                    };
                if is_same {
                    return number;
                }
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
        self.slots[place] = u64::from(hash) << 32 | self.ends.len() as u64;
        let start = self.end();
        if is_short {
            self.bytes[start..start + 8 * N].copy_from_slice(words.map(u64::to_ne_bytes).as_flattened());
        } else {
            self.bytes[start..start + text.len()].copy_from_slice(text);
        }
        self.ends.push((start + text.len()) as i32);
        self.count() - 1
    }

    fn null_number(&mut self) -> usize {
        if self.null.is_none() {
            self.ends.push(self.end() as i32);
        }
        *self.null.get_or_insert(self.ends.len() - 2)
    }

    pub fn into_array(mut self) -> Result<StringArray, ArrowError> {
        let nulls = self.null.map(|null| (0..self.count()).map(|number| number != null).collect::<NullBuffer>());
        self.bytes.truncate(self.end());
        StringArray::try_new(OffsetBuffer::new(self.ends.into()), self.bytes.into(), nulls)
    }
}

/// The first `length` bytes of `bytes`, which are at most `8 * N`, and then zeros.
#[inline(always)]
fn padded<const N: usize>(bytes: &[u8], length: usize) -> [u64; N] {
    static MASK: [[u8; WIDEST]; 2] = [[u8::MAX; WIDEST], [0; WIDEST]];
    let words: [u64; N] = match bytes.as_chunks().0.first_chunk() {
        Some(words) => words.map(u64::from_ne_bytes),
        None => last_words(&bytes[..length]),
    };
    let masks = MASK.as_flattened()[WIDEST - length..][..8 * N].as_chunks().0;
    std::array::from_fn(|word| words[word] & u64::from_ne_bytes(masks[word]))
}

#[cold]
fn last_words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let mut words = [[0; 8]; N];
    words.as_flattened_mut()[..bytes.len()].copy_from_slice(bytes);
    words.map(u64::from_ne_bytes)
}

/// Only a hint, so `index` may be out of range.
#[inline(always)]
fn prefetch<T>(items: &[T], index: usize) {
    let _address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it accesses nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}
