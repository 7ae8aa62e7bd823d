//! Finds the bytes that give a chunk its structure, 64 at a time.
//!
//! The result is a *tape*: the positions of those bytes, in order. The logic is written once, over
//! [`Block`]. AVX2 is chosen at run time, and a plain twin serves every other processor.

mod blocks;

pub use self::blocks::vectorised;
use self::blocks::{Block, with_blocks};

/// Whether object keys can be compared as they are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Keys {
    #[default]
    Literal,
    /// Some may have escapes or, in an outline, blanks before their colons.
    Unusual,
}

/// Fills `tape` with the positions of line feeds, and of `{}[]:,` outside strings. A line feed ends a string.
pub(crate) fn json(text: &[u8], tape: &mut Vec<u32>) -> Keys {
    with_blocks!(json_with(text, tape))
}

/// Like [`json`], less the colon of any key that plainly ends in none of `endings`. Of the commas it has only those
/// that follow a colon on the tape, and so end a plain value.
pub(crate) fn json_outline(text: &[u8], endings: [u8; 4], tape: &mut Vec<u32>) -> Keys {
    with_blocks!(json_outline_with(text, endings, tape))
}

/// For the inside of a JSON string, fills `tape` with the positions of escapes, bare quotes and control characters.
pub(crate) fn json_escapes(text: &[u8], tape: &mut Vec<u32>) {
    with_blocks!(json_escapes_with(text, tape))
}

/// Fills `tape` with the positions of `bytes`, none of which may be zero.
pub(crate) fn positions(text: &[u8], bytes: [u8; 3], tape: &mut Vec<u32>) {
    with_blocks!(positions_with(text, bytes, tape))
}

/// Fills `tape` with the positions of delimiters and line feeds outside quotes. Returns whether that is right: whether
/// every quote opens a field at its very start, closes it at its very end, or is doubled within it.
pub(crate) fn field_ends(text: &[u8], delimiter: u8, tape: &mut Vec<u32>) -> bool {
    with_blocks!(field_ends_with(text, delimiter, tape))
}

/// How often `byte` occurs. Every chunk's lines are counted under a lock, and this is faster than memchr's count.
pub(crate) fn count(text: &[u8], byte: u8) -> u64 {
    vectorised(
        #[inline(always)]
        || count_in_lanes(text, byte),
    )
}

/// The compiler keeps the counters in vectors. They are summed before they can overflow.
#[inline(always)]
fn count_in_lanes(text: &[u8], byte: u8) -> u64 {
    let (blocks, rest) = text.as_chunks::<128>();
    let mut total = rest.iter().filter(|&&other| other == byte).count() as u64;
    for blocks in blocks.chunks(255) {
        let mut lanes = [0u8; 128];
        for block in blocks {
            for lane in 0..128 {
                lanes[lane] += u8::from(block[lane] == byte);
            }
        }
        total += lanes.iter().map(|&lane| u64::from(lane)).sum::<u64>();
    }
    total
}

#[inline(always)]
fn positions_with<B: Block>(text: &[u8], bytes: [u8; 3], tape: &mut Vec<u32>) {
    record::<B, 8>(
        text,
        tape,
        #[inline(always)]
        |block| block.any_of(bytes),
    );
}

#[inline(always)]
fn field_ends_with<B: Block>(text: &[u8], delimiter: u8, tape: &mut Vec<u32>) -> bool {
    let (mut quoted, mut strays) = (0, 0);
    let (mut last_ends, mut last_closing, mut last_returns) = (u64::MAX, 0, 0);
    let after = |bits: u64, last: &mut u64| bits << 1 | std::mem::replace(last, bits) >> 63;
    record::<B, 4>(
        text,
        tape,
        #[inline(always)]
        |block| {
            let (quotes, feeds) = (block.any_of(*b"\""), block.any_of(*b"\n"));
            let (inside, ends) = (B::running_parity(quotes) ^ quoted, block.any_of([delimiter]) | feeds);
            quoted = ((inside as i64) >> 63) as u64;
            let after_closing = after(quotes & !inside, &mut last_closing);
            let returns = after_closing & block.any_of(*b"\r");
            strays |= quotes & inside & !(after(ends, &mut last_ends) | after_closing);
            strays |= after_closing & !(ends | quotes | returns) | after(returns, &mut last_returns) & !feeds;
            ends & !inside
        },
    );
    strays == 0
}

/// What one block of JSON leaves open for the next.
#[derive(Default)]
struct Lexer {
    /// 1 after a backslash that escapes the next byte.
    escape: u64,
    /// All bits inside a string, else none.
    string: u64,
    /// There was a backslash since the last mark.
    backslash: bool,
}

/// A block of JSON. Colons and brackets inside strings do not count.
struct Lexed {
    backslashes: u64,
    quotes: u64,
    outside: u64,
    colons: u64,
    /// Brackets and line feeds.
    frame: u64,
}

impl Lexer {
    #[inline(always)]
    fn lex<B: Block, const ESCAPES: bool>(&mut self, block: B) -> Lexed {
        let backslashes = if ESCAPES { block.any_of(*b"\\") } else { 0 };
        let quotes = block.any_of(*b"\"") & !self.escaped(backslashes);

        let (mut in_string, line_ends) = (B::running_parity(quotes) ^ self.string, block.any_of(*b"\n"));
        while line_ends & in_string != 0 {
            std::hint::cold_path();
            in_string ^= u64::MAX << (line_ends & in_string).trailing_zeros();
        }
        self.string = ((in_string as i64) >> 63) as u64;
        // Bit 5 turns `[` and `]` into `{` and `}`.
        let (outside, brackets) = (!in_string, block.with_bits(0x20).any_of(*b"{}"));
        Lexed {
            backslashes,
            quotes,
            outside,
            colons: block.any_of(*b":") & outside,
            frame: brackets & outside | line_ends,
        }
    }

    /// The bytes that follow a backslash which is not itself one of them.
    #[inline(always)]
    fn escaped(&mut self, backslashes: u64) -> u64 {
        const ODD: u64 = 0xAAAA_AAAA_AAAA_AAAA;
        // The subtraction borrows through each run of backslashes, which tells odd runs from even ones.
        let escapes = backslashes & !self.escape;
        let runs = ((escapes << 1) | ODD).wrapping_sub(escapes) ^ ODD;
        runs ^ (backslashes | std::mem::replace(&mut self.escape, (runs & backslashes) >> 63))
    }

    /// Which `marks` have a backslash since the mark before. Adding one to its gap carries into the mark that ends the gap.
    #[inline(always)]
    fn after_backslash(&mut self, marks: u64, backslashes: u64) -> u64 {
        let carried;
        (carried, self.backslash) = (!marks).carrying_add(backslashes, self.backslash);
        carried & marks
    }
}

#[inline(always)]
fn json_escapes_with<B: Block>(text: &[u8], tape: &mut Vec<u32>) {
    let mut lexer = Lexer::default();
    record::<B, 8>(
        text,
        tape,
        #[inline(always)]
        |block| {
            let backslashes = block.any_of(*b"\\");
            (backslashes | block.any_of(*b"\"")) & !lexer.escaped(backslashes) | block.with_bits(0x1f).any_of([0x1f])
        },
    );
    tape.truncate(tape.len() - (64 - text.len() % 64));
}

#[inline(always)]
fn json_with<B: Block>(text: &[u8], tape: &mut Vec<u32>) -> Keys {
    match memchr::memchr(b'\\', text) {
        None => all_marks::<B, false>(text, tape),
        Some(_) => all_marks::<B, true>(text, tape),
    }
}

#[inline(always)]
fn all_marks<B: Block, const ESCAPES: bool>(text: &[u8], tape: &mut Vec<u32>) -> Keys {
    let (mut lexer, mut escaped_keys) = (Lexer::default(), 0);
    record::<B, 8>(
        text,
        tape,
        #[inline(always)]
        |block| {
            let Lexed { backslashes, outside, colons, frame, .. } = lexer.lex::<B, ESCAPES>(block);
            let marks = frame | colons | block.any_of(*b",") & outside;
            if ESCAPES {
                escaped_keys |= lexer.after_backslash(marks, backslashes) & colons;
            }
            marks
        },
    );
    if escaped_keys == 0 { Keys::Literal } else { Keys::Unusual }
}

#[inline(always)]
fn json_outline_with<B: Block>(text: &[u8], endings: [u8; 4], tape: &mut Vec<u32>) -> Keys {
    // Many logs have no escapes at all and many questions name one key, and each halves a part of the work.
    match (memchr::memchr(b'\\', text), endings) {
        (None, [only, 0, 0, 0]) => outline::<B, false, 1>(text, [only], tape),
        (None, _) => outline::<B, false, 4>(text, endings, tape),
        (Some(_), [only, 0, 0, 0]) => outline::<B, true, 1>(text, [only], tape),
        (Some(_), _) => outline::<B, true, 4>(text, endings, tape),
    }
}

#[inline(always)]
fn outline<B: Block, const ESCAPES: bool, const N: usize>(text: &[u8], endings: [u8; N], tape: &mut Vec<u32>) -> Keys {
    let (mut lexer, mut last_quotes, mut last_endings, mut last_escaped) = (Lexer::default(), 0, 0, 0);
    let (mut unusual_keys, mut in_value) = (0, 0);
    record::<B, 2>(
        text,
        tape,
        #[inline(always)]
        |block| {
            let Lexed { backslashes, quotes, outside, colons, frame } = lexer.lex::<B, ESCAPES>(block);
            let (endings, escaped) =
                (block.any_of(endings), if ESCAPES { lexer.after_backslash(quotes, backslashes) } else { 0 });
            let after_quote = quotes << 1 | std::mem::replace(&mut last_quotes, quotes) >> 63;
            let after_ending = endings << 2 | std::mem::replace(&mut last_endings, endings) >> 62;
            let after_escaped = escaped << 1 | std::mem::replace(&mut last_escaped, escaped) >> 63;
            let unusual = colons & (!after_quote | after_escaped);
            unusual_keys |= unusual;
            let (colons, commas) = (unusual | colons & after_ending, block.any_of(*b",") & outside);
            // Adding one after a colon carries into the next mark.
            let (ends, carries) = (!(frame | colons | commas)).overflowing_add(colons << 1 | in_value);
            in_value = u64::from(carries) | colons >> 63;
            frame | colons | ends & commas
        },
    );
    if unusual_keys == 0 { Keys::Literal } else { Keys::Unusual }
}

/// Replaces `tape` with the positions that `find` marks in each block. The last block is padded with zeros.
///
/// Positions are written `STRIDE` at a time whether or not there are so many, since a branch for each would be
/// mispredicted. It must divide 64.
#[inline(always)]
fn record<B: Block, const STRIDE: usize>(text: &[u8], tape: &mut Vec<u32>, mut find: impl FnMut(B) -> u64) {
    assert!(text.len() < u32::MAX as usize - 128, "chunks are bounded by the record limit");
    let (blocks, rest) = text.as_chunks::<64>();
    let mut last = [[0; 64]];
    last[0][..rest.len()].copy_from_slice(rest);
    tape.clear();
    tape.reserve(text.len() + 128);
    let (slots, mut len, mut base) = (tape.as_mut_ptr(), 0, 0);
    for blocks in [blocks, &last] {
        for block in blocks {
            let (mut marks, mut at) = (find(B::load(block)), len);
            len += marks.count_ones() as usize;
            loop {
                for i in 0..STRIDE {
                    // SAFETY: a block starts at no more than `text.len()` slots and writes at most 64. The write is
                    // volatile only to keep the compiler from gathering the positions in a vector first, which is slower.
                    unsafe { slots.add(at + i).write_volatile(base + marks.trailing_zeros()) };
                    marks &= marks.wrapping_sub(1);
                }
                at += STRIDE;
                if at >= len {
                    break;
                }
            }
            base += 64;
        }
    }
    // SAFETY: the first `len` slots were written above.
    unsafe { tape.set_len(len) };
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::blocks::Plain;
    use super::*;

    fn json_by_byte(text: &[u8]) -> (Vec<u32>, Keys) {
        let (mut tape, mut keys) = (Vec::new(), Keys::Literal);
        let (mut in_string, mut escaped, mut backslash) = (false, false, false);
        for (at, &byte) in text.iter().enumerate() {
            in_string = (in_string ^ (byte == b'"' && !escaped)) && byte != b'\n';
            escaped = byte == b'\\' && !escaped;
            backslash |= byte == b'\\';
            if !in_string && b"{}[]:,\n".contains(&byte) {
                tape.push(at as u32);
                if std::mem::take(&mut backslash) && byte == b':' {
                    keys = Keys::Unusual;
                }
            }
        }
        (tape, keys)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_kernel_equals_a_loop_over_bytes(
            text in prop::collection::vec(prop::sample::select(&b"\\\\\\\"\"{}[]:,\n a\0\xfb\xa2"[..]), 0..300)
        ) {
            let mut tape = Vec::new();
            for kernel in [json, json_with::<Plain>] {
                let keys = kernel(&text, &mut tape);
                prop_assert_eq!((tape.clone(), keys), json_by_byte(&text));
            }
            let mut is_escaped = false;
            let escapes: Vec<u32> = text.iter().zip(0..).filter_map(|(&byte, at)| {
                let is_marked = byte < 0x20 || (!is_escaped && b"\"\\".contains(&byte));
                is_escaped = byte == b'\\' && !is_escaped;
                is_marked.then_some(at)
            }).collect();
            for kernel in [json_escapes, json_escapes_with::<Plain>] {
                kernel(&text, &mut tape);
                prop_assert_eq!(&tape, &escapes);
            }
            let long = text.repeat(200);
            for kernel in [count, count_in_lanes] {
                prop_assert_eq!(kernel(&long, b'\n'), memchr::memchr_iter(b'\n', &long).count() as u64);
            }
            let mut plain = Vec::new();
            prop_assert_eq!(json_outline(&text, *b"aaaa", &mut tape), json_outline_with::<Plain>(&text, *b"aaaa", &mut plain));
            prop_assert_eq!(&tape, &plain);
            let mut in_value = false;
            for at in json_by_byte(&text).0 {
                let (upto, is_kept) = (&text[..=at as usize], tape.contains(&at));
                match upto.ends_with(b",") {
                    true => prop_assert_eq!(is_kept, in_value),
                    false => prop_assert!(is_kept || (upto.ends_with(b"\":") && !upto.ends_with(b"a\":"))),
                }
                in_value = upto.ends_with(b":") && (is_kept || in_value);
            }
            prop_assert_eq!(field_ends(&text, b',', &mut tape), field_ends_with::<Plain>(&text, b',', &mut plain));
            prop_assert_eq!(&tape, &plain);
            let expected: Vec<u32> = (0..text.len() as u32).filter(|&at| b",\"\n".contains(&text[at as usize])).collect();
            for kernel in [positions, positions_with::<Plain>] {
                kernel(&text, *b",\"\n", &mut tape);
                prop_assert_eq!(&tape, &expected);
            }
        }
    }
}
