//! A hash table that numbers texts, for dictionaries and for grouping.
//!
//! It differs from DataFusion's in the two things that a look-up spends its time on.
//!
//! - Parsing drives the table out of the caches between batches. So the memory of many look-ups is asked for at once.
//! - A branch on a text's length is mispredicted. So a text of usual length is hashed, compared and kept as a fixed
//!   number of words, with zeros after its end.

use std::hash::BuildHasher;

use arrow_array::{Array, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::ArrowError;
use foldhash::fast::RandomState;
use headrig_scan::{prefetch, vectorised};

/// How many look-ups are under way at once.
const BLOCK: usize = 32;
/// A smaller table stays in the cache.
const SMALL: usize = 256 << 10;
/// The most bytes that are taken as words.
const WIDEST: usize = 64;
/// Set in the hash of a text that does not fit in the words, and in no other.
const LONG: u32 = 1 << 31;

pub struct Texts {
    /// Open addressing, at most half full. A slot holds a hash above a number plus one, or 0.
    slots: Vec<u64>,
    /// `width` for each key: its bytes, or else its start in `long` and its length.
    words: Vec<u64>,
    /// Hashes depend on it, so it is chosen once, by the first texts.
    width: Option<usize>,
    long: Vec<u8>,
    /// The offsets of the keys in their array.
    ends: Vec<i32>,
    null: Option<usize>,
    hasher: RandomState,
    seeds: [u64; WIDEST / 8],
}

impl Texts {
    pub fn new(expected: usize) -> Texts {
        let (slots, hasher) = (vec![0; (2 * expected).next_power_of_two()], RandomState::default());
        let seeds = std::array::from_fn(|_| fastrand::u64(..));
        Texts { slots, words: Vec::new(), width: None, long: Vec::new(), ends: vec![0], null: None, hasher, seeds }
    }

    pub fn count(&self) -> usize {
        self.ends.len() - 1
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.words[..]) + size_of_val(&self.ends[..]) + self.long.len()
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
        numbers.resize(texts.len(), 0);
        if texts.is_empty() {
            return Ok(());
        }
        match *self.width.get_or_insert_with(|| width_for(texts)) {
            2 => vectorised(
                #[inline(always)]
                || self.enter_as::<2>(texts, numbers),
            ),
            4 => vectorised(
                #[inline(always)]
                || self.enter_as::<4>(texts, numbers),
            ),
            _ => vectorised(
                #[inline(always)]
                || self.enter_as::<8>(texts, numbers),
            ),
        }
        Ok(())
    }

    #[inline(always)]
    fn enter_as<const N: usize>(&mut self, texts: &StringArray, numbers: &mut [usize]) {
        let (offsets, source, seeds) = (texts.value_offsets(), texts.value_data(), self.seeds);
        let (mut hashes, mut words) = ([0; BLOCK], [[0; N]; BLOCK]);
        let nulls = texts.nulls().filter(|nulls| nulls.null_count() > 0);
        for (numbers, first) in numbers.chunks_mut(BLOCK).zip((0..).step_by(BLOCK)) {
            let (count, bounds) = (numbers.len(), &offsets[first..=first + numbers.len()]);
            let range = |row: usize| bounds[row] as usize..bounds[row + 1] as usize;
            self.make_room();
            let (slots, mask) = (&self.slots[..], self.slots.len() - 1);
            for row in 0..count {
                let length = (bounds[row + 1] - bounds[row]) as usize;
                hashes[row] = if length <= 8 * N {
                    words[row] = padded(&source[bounds[row] as usize..], length);
                    hash(&words[row], length, &seeds)
                } else {
                    self.hasher.hash_one(&source[range(row)]) as u32 | LONG
                };
                prefetch(slots, hashes[row] as usize & mask);
            }
            if self.size() > SMALL {
                self.prefetch_keys::<N>(&hashes);
            }
            for row in 0..count {
                numbers[row] = match hashes[row] {
                    _ if nulls.is_some_and(|nulls| nulls.is_null(first + row)) => self.null_number(N),
                    hash @ ..LONG => self.short_number(&words[row], hash, || range(row).len()),
                    hash => self.long_number::<N>(&source[range(row)], hash),
                };
            }
        }
    }

    /// Guesses that each key is in its first slot.
    #[inline(always)]
    fn prefetch_keys<const N: usize>(&self, hashes: &[u32; BLOCK]) {
        let guess = |hash: u32| (self.slots[hash as usize & (self.slots.len() - 1)] as u32).wrapping_sub(1) as usize;
        hashes.iter().for_each(|&hash| prefetch(&self.words, N * guess(hash)));
        if self.long.len() > SMALL {
            for words in hashes
                .iter()
                .filter(|&&hash| hash >= LONG)
                .filter_map(|&hash| self.words.as_chunks::<N>().0.get(guess(hash)))
            {
                [0, 64, 128]
                    .into_iter()
                    .for_each(|within| prefetch(&self.long, (words[0] as usize).wrapping_add(within)));
            }
        }
    }

    /// For a block of new keys.
    #[inline]
    fn make_room(&mut self) {
        // A collision is a mispredicted branch, so a table that is small anyway is kept sparse.
        while self.slots.len() < (self.ends.len() + BLOCK) * if self.slots.len() < SMALL / 8 { 8 } else { 2 } {
            let larger = vec![0; 2 * self.slots.len()];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|&slot| slot != 0) {
                let (Ok(place) | Err(place)) = self.find((slot >> 32) as u32, |_| false);
                self.slots[place] = slot;
            }
        }
    }

    /// The number of the key with this hash that `is_same`, or else a free slot for it.
    #[inline(always)]
    fn find(&self, hash: u32, is_same: impl Fn(usize) -> bool) -> Result<usize, usize> {
        let mut place = hash as usize & (self.slots.len() - 1);
        while let slot @ 1.. = self.slots[place] {
            if (slot >> 32) as u32 == hash && is_same(slot as u32 as usize - 1) {
                return Ok(slot as u32 as usize - 1);
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
        Err(place)
    }

    #[inline(always)]
    fn add(&mut self, place: usize, hash: u32, words: &[u64], length: usize) -> usize {
        self.slots[place] = u64::from(hash) << 32 | self.ends.len() as u64;
        self.words.extend_from_slice(words);
        self.ends.push((self.end() + length) as i32);
        self.count() - 1
    }

    #[inline(always)]
    fn short_number<const N: usize>(&mut self, words: &[u64; N], hash: u32, length: impl Fn() -> usize) -> usize {
        let known = self.words.as_chunks::<N>().0;
        let is_same = |number: usize| known[number].iter().zip(words).fold(0, |any, (a, b)| any | (a ^ b)) == 0;
        match self.find(hash, is_same) {
            Ok(number) => number,
            Err(place) => self.add(place, hash, words, length()),
        }
    }

    #[inline(always)]
    fn long_number<const N: usize>(&mut self, text: &[u8], hash: u32) -> usize {
        match self.find(hash, |number| self.long_text(&self.words[N * number..]) == text) {
            Ok(number) => number,
            Err(place) => {
                let mut words = [0; N];
                words[..2].copy_from_slice(&[self.long.len() as u64, text.len() as u64]);
                self.long.extend_from_slice(text);
                self.add(place, hash, &words, text.len())
            }
        }
    }

    #[inline(always)]
    fn long_text(&self, words: &[u64]) -> &[u8] {
        &self.long[words[0] as usize..][..words[1] as usize]
    }

    fn null_number(&mut self, width: usize) -> usize {
        if self.null.is_none() {
            self.words.resize(self.words.len() + width, 0);
            self.ends.push(self.end() as i32);
        }
        *self.null.get_or_insert(self.ends.len() - 2)
    }

    pub fn into_array(self) -> StringArray {
        let nulls = self.null.map(|null| (0..self.count()).map(|number| number != null).collect::<NullBuffer>());
        let mut bytes = match self.width {
            Some(2) => self.bytes::<2>(),
            Some(4) => self.bytes::<4>(),
            _ => self.bytes::<8>(),
        };
        bytes.truncate(self.end());
        // SAFETY: `ends` rises from 0 to the length of `bytes`, and each key is a whole value of a `StringArray`.
        unsafe { StringArray::new_unchecked(OffsetBuffer::new_unchecked(self.ends.into()), bytes.into(), nulls) }
    }

    /// The keys end to end. The zeros after each are overwritten by the next.
    fn bytes<const N: usize>(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.end() + WIDEST];
        for (words, bounds) in self.words.as_chunks::<N>().0.iter().zip(self.ends.windows(2)) {
            let (start, end) = (bounds[0] as usize, bounds[1] as usize);
            match end - start <= 8 * N {
                true => bytes[start..start + 8 * N].copy_from_slice(words.map(u64::to_ne_bytes).as_flattened()),
                false => bytes[start..end].copy_from_slice(self.long_text(words)),
            }
        }
        bytes
    }
}

/// The fewest words that hold nearly all texts. Where most are long anyway, as few as possible are wasted.
fn width_for(texts: &StringArray) -> usize {
    let lengths = || texts.offsets().lengths().take(256);
    let longer = |width: usize| lengths().filter(|&length| length > 8 * width).count();
    match [2, 4].into_iter().find(|&width| longer(width) <= lengths().len() / 32) {
        Some(width) => width,
        None if longer(8) > lengths().len() / 2 => 2,
        None => 8,
    }
}

/// Equal words give equal hashes only at equal lengths, so a look-up need not compare those.
#[inline(always)]
fn hash<const N: usize>(words: &[u64; N], length: usize, seeds: &[u64; WIDEST / 8]) -> u32 {
    // A sum of products of halves, as in UMAC's NH, which vectors work out at once.
    let halves = words.iter().zip(seeds).map(|(word, seed)| word ^ seed);
    let sum = halves.fold(0u64, |sum, word| sum.wrapping_add((word >> 32) * (word & 0xffff_ffff)));
    let product = u128::from(sum) * 0x9e37_79b9_7f4a_7c15;
    ((product >> 64) as u32 ^ (product >> 32) as u32 ^ length as u32) & !LONG
}

/// The first `length` bytes of `bytes`, which are at most `8 * N`, and then zeros.
#[inline(always)]
fn padded<const N: usize>(bytes: &[u8], length: usize) -> [u64; N] {
    static MASK: [[u8; WIDEST]; 2] = [[u8::MAX; WIDEST], [0; WIDEST]];
    let last;
    let words = match bytes.as_chunks().0.first_chunk::<N>() {
        Some(words) => words,
        None => {
            last = last_words(&bytes[..length]);
            &last
        }
    };
    let masks = MASK.as_flattened()[WIDEST - length..][..8 * N].as_chunks().0;
    std::array::from_fn(|word| u64::from_ne_bytes(words[word]) & u64::from_ne_bytes(masks[word]))
}

#[cold]
fn last_words<const N: usize>(bytes: &[u8]) -> [[u8; 8]; N] {
    let mut words = [[0; 8]; N];
    words.as_flattened_mut()[..bytes.len()].copy_from_slice(bytes);
    words
}
