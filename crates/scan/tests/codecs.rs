//! Our gzip and bzip2 decoders equal flate2 and bzip2, on whole, cut and damaged streams.

use std::io::{Cursor, ErrorKind, Read, Write};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

/// All the bytes that come before the end or a failure.
fn drain(mut reader: impl Read, size: usize) -> (Vec<u8>, Option<ErrorKind>) {
    let (mut all, mut buffer) = (Vec::new(), vec![0; size]);
    loop {
        match reader.read(&mut buffer) {
            Ok(0) => return (all, None),
            Ok(count) => all.extend(&buffer[..count]),
            Err(error) => return (all, Some(error.kind())),
        }
    }
}

fn ours(packed: &[u8]) -> (Vec<u8>, Option<ErrorKind>) {
    let read = |size| drain(headrig_scan::unpack(Box::new(Cursor::new(packed.to_vec()))).unwrap(), size);
    let (small, large) = (read(4096), read(131_072 + packed.len() % 999));
    // How much comes before damage is noticed depends on the buffer.
    assert!(small == large || [small.1, large.1] == [Some(ErrorKind::InvalidData); 2]);
    large
}

fn gzip(text: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(level));
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn bzip2(text: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::new(level.max(1)));
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

/// One to three members, of up to a few bzip2 blocks each.
fn members() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let member = (vec("[a-f]{0,30}\n", 1..50), prop_oneof![0..200u64, 0..40_000u64]).prop_map(|(lines, count)| {
        let pick = |index: u64| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % lines.len();
        (0..count).flat_map(|index| lines[pick(index)].bytes()).collect()
    });
    vec(member, 1..4)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn decoders_equal_the_reference(members in members(), level in 0..4u32, is_gzip in any::<bool>(), at in any::<Index>(), bit in 0..8u8) {
        let theirs = |packed: &[u8]| match is_gzip {
            true => drain(flate2::read::MultiGzDecoder::new(packed), 4096),
            false => drain(bzip2::read::MultiBzDecoder::new(packed), 4096),
        };
        let mut packed: Vec<u8> = members.iter().flat_map(|text| if is_gzip { gzip(text, level) } else { bzip2(text, level) }).collect();
        let whole = members.concat();
        prop_assert!(ours(&packed) == (whole.clone(), None));

        // The first bytes are what a codec is known by.
        let at = 8 + at.index(packed.len() - 8);
        let (cut, reference) = (ours(&packed[..at]), theirs(&packed[..at]));
        prop_assert!(whole.starts_with(&cut.0));
        prop_assert!(cut.0.len() >= reference.0.len(), "{} bytes of a cut stream, not {}", cut.0.len(), reference.0.len());
        prop_assert_eq!(cut.1, reference.1.map(|_| ErrorKind::UnexpectedEof));

        packed[at] ^= 1u8 << bit;
        let (damaged, reference) = (ours(&packed), theirs(&packed));
        prop_assert!(damaged.1.is_some() || damaged.0 == whole);
        prop_assert_eq!(damaged.1.is_some(), reference.1.is_some());
    }
}
