//! 7z: members lie end to end in blocks that decode slowly, and only from their start.
//!
//! So each block is decoded once, as far as it is needed, into a spool. A member is a range of that spool.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use crc32fast::Hasher;
use sevenz_rust2::{Archive, BlockDecoder, EncoderMethod, Password};

use super::container::{Container, Cursor};
use super::{Contents, Entry, damaged, lzma2, unsupported};
use crate::spool::{Feed, Scratch, Spool};
use crate::sync::{self, Memo, lock};
use crate::{Error, Reader};

/// Where the packed streams are counted from.
const SIGNATURE_SIZE: u64 = 32;
const MISMATCH: &str = "a checksum does not match";

pub(super) struct SevenZip {
    container: Container,
    archive: Arc<Archive>,
    /// For each file of the archive that has content, its block and its range in the decoded block.
    places: Vec<Option<(usize, Range<u64>)>>,
    scratch: Arc<Scratch>,
    blocks: Memo<usize, Spool>,
}

fn failure(error: sevenz_rust2::Error) -> Error {
    use sevenz_rust2::Error::*;
    // The library shows its errors as `Debug` does.
    match error {
        Io(error, _) => error.downcast().map_or_else(|error| damaged(&error), failure),
        Other(why) => damaged(&io::Error::other(why)),
        ChecksumVerificationFailed | NextHeaderCrcMismatch => damaged(&io::Error::other(MISMATCH)),
        UnsupportedCompressionMethod(method) if !method.contains("AES") => {
            unsupported(&format!("7z compression method {method}"))
        }
        PasswordRequired | UnsupportedCompressionMethod(_) => unsupported("an encrypted archive"),
        error => damaged(&error),
    }
}

/// Tools on Unix keep the file's mode in the upper half of the attributes, and say so with one bit.
fn is_link(attributes: u32) -> bool {
    attributes & 0x8000 != 0 && (attributes >> 16) & 0o170_000 == 0o120_000
}

pub(super) fn read(container: Container, scratch: &Arc<Scratch>) -> Result<(Vec<Entry>, Contents), Error> {
    let archive = Archive::read(&mut container.cursor(0), &Password::empty()).map_err(failure)?;
    let (mut entries, mut places, mut filled) = (Vec::new(), Vec::new(), vec![0u64; archive.blocks.len()]);
    for (index, (file, block)) in archive.files.iter().zip(&archive.stream_map.file_block_index).enumerate() {
        places.push(block.filter(|_| file.has_stream).and_then(|block| {
            let filled = filled.get_mut(block)?;
            let start = std::mem::replace(filled, filled.saturating_add(file.size));
            Some((block, start..*filled))
        }));
        if !file.is_directory && !file.is_anti_item && !is_link(file.windows_attributes) {
            entries.push(Entry::new(&file.name.replace('\\', "/"), file.size, index as u64));
        }
    }
    let (archive, scratch) = (Arc::new(archive), Arc::clone(scratch));
    Ok((
        entries,
        Contents::SevenZip(Arc::new(SevenZip { container, archive, places, scratch, blocks: Memo::default() })),
    ))
}

impl SevenZip {
    pub(super) fn open(&self, entry: &Entry) -> Result<Reader, Error> {
        Ok(match &self.places[entry.locator as usize] {
            Some((block, range)) => self.block(*block)?.read_copy(range.clone()),
            None => Box::new(io::empty()),
        })
    }

    fn block(&self, block: usize) -> Result<Spool, Error> {
        self.blocks.get_or_make(&block, || {
            let (archive, mut cursor) = (Arc::clone(&self.archive), self.container.cursor(self.packed_end(block)));
            Spool::start(&self.scratch, self.container.name(), move |feed| {
                if let [only] = &archive.blocks[block].coders[..]
                    && only.encoder_method_id() == EncoderMethod::ID_LZMA2
                {
                    return feed_lzma2(&archive, block, only.properties(), cursor, feed)
                        .map_err(|error| damaged(&error));
                }
                let password = Password::empty();
                let decoder = BlockDecoder::new(1, block, &archive, &password, &mut cursor);
                decoder
                    .for_each_entries(&mut |_, member| Ok(feed.copy(member).map(|()| true)?))
                    .map(drop)
                    .map_err(failure)
            })
        })
    }

    /// Where the block's packed bytes end in the container.
    fn packed_end(&self, block: usize) -> u64 {
        let map = &self.archive.stream_map;
        let next = map.block_first_pack_stream_index().get(block + 1).and_then(|&at| map.pack_stream_offsets().get(at));
        next.map_or(u64::MAX, |offset| offset.saturating_add(self.archive.pack_pos()).saturating_add(SIGNATURE_SIZE))
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Decodes a block of LZMA2 alone, whose only coder has these `properties`.
fn feed_lzma2(
    archive: &Archive,
    block: usize,
    properties: &[u8],
    mut packed: Cursor,
    feed: &mut Feed,
) -> io::Result<()> {
    let (map, missing) = (&archive.stream_map, || io::Error::other("a block has no data"));
    let start = map.block_first_pack_stream_index().get(block).and_then(|&first| map.pack_stream_offsets().get(first));
    packed.seek(SeekFrom::Start(
        start.ok_or_else(missing)?.saturating_add(archive.pack_pos()).saturating_add(SIGNATURE_SIZE),
    ))?;
    let mut decoder = lzma2::Decoder::new(BufReader::new(packed), properties, cores().min(4));
    let files = archive
        .files
        .iter()
        .zip(&map.file_block_index)
        .skip(*map.block_first_file_index.get(block).ok_or_else(missing)?);
    for (file, _) in files.filter(|(file, _)| file.has_stream).take_while(|(_, index)| **index == Some(block)) {
        let expected = file.has_crc.then_some(file.crc);
        feed.copy(&mut Checked { bytes: (&mut decoder).take(file.size), hasher: Hasher::new(), expected })?;
    }
    Ok(())
}

/// A member that fails at its end, unless it was whole and matched its checksum.
struct Checked<R> {
    bytes: io::Take<R>,
    hasher: Hasher,
    expected: Option<u64>,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        match count {
            0 if self.bytes.limit() > 0 => Err(io::ErrorKind::UnexpectedEof.into()),
            0 if self.expected.is_some_and(|crc| crc != u64::from(self.hasher.clone().finalize())) => {
                Err(io::Error::other(MISMATCH))
            }
            _ => Ok(count),
        }
    }
}

/// A block, and how far to decode it.
type Job = (Arc<SevenZip>, usize, u64);

/// Threads that decode blocks before their readers come. They stop when this is dropped.
pub(crate) struct DecodingAhead {
    _jobs: Arc<Mutex<VecDeque<Job>>>,
}

impl DecodingAhead {
    /// Takes members by their archive and locator.
    pub(super) fn start(members: impl Iterator<Item = (Arc<SevenZip>, u64)>) -> DecodingAhead {
        let mut jobs = VecDeque::<Job>::new();
        for (archive, locator) in members {
            let Some((block, range)) = archive.places[locator as usize].clone() else { continue };
            match jobs.back_mut() {
                Some(last) if Arc::ptr_eq(&last.0, &archive) && last.1 == block => last.2 = last.2.max(range.end),
                _ => jobs.push_back((archive, block, range.end)),
            }
        }
        let threads = if jobs.is_empty() { 0 } else { cores() };
        let threads = threads.min(jobs.len());
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 0..threads {
            let jobs = Arc::downgrade(&jobs);
            // Whatever fails here fails again for the reader, who reports it.
            let _ = sync::spawn("7z", move || drop(work(&jobs)));
        }
        DecodingAhead { _jobs: jobs }
    }
}

fn work(jobs: &Weak<Mutex<VecDeque<Job>>>) -> Result<(), Error> {
    while let Some((archive, block, end)) = jobs.upgrade().and_then(|jobs| lock(&jobs).pop_front()) {
        let (spool, mut filled) = (archive.block(block)?, 0);
        while filled < end && jobs.strong_count() > 0 {
            match spool.fill_past(filled)? {
                now if now > filled => filled = now,
                _ => break,
            }
        }
    }
    Ok(())
}
