//! 7z: members lie end to end in blocks that decode slowly, and only from their start.
//!
//! So each block is decoded once, as far as it is needed, into a spool. A member is a range of that spool.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use sevenz_rust2::{Archive, BlockDecoder, EncoderMethod, Password};

use super::container::Container;
use super::{Contents, Entry, damaged, unsupported};
use crate::spool::{Scratch, Spool};
use crate::sync::{self, Memo, lock};
use crate::{Error, Reader};

/// Where the packed streams are counted from.
const SIGNATURE_SIZE: u64 = 32;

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
        ChecksumVerificationFailed | NextHeaderCrcMismatch => damaged(&io::Error::other("a checksum does not match")),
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
                let threads =
                    if has_short_runs(&archive, block, &mut cursor).unwrap_or(false) { cores().min(4) } else { 1 };
                let password = Password::empty();
                let decoder = BlockDecoder::new(threads as u32, block, &archive, &password, &mut cursor);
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

/// Whether a block of LZMA2 starts afresh every so often, as it does when it was packed on several threads. Such runs
/// can be decoded side by side, but each is then held whole, and a block that is one run may have gigabytes.
fn has_short_runs(archive: &Archive, block: usize, packed: &mut (impl Read + Seek)) -> io::Result<bool> {
    const LONGEST_RUN: u64 = 64 << 20;
    let map = &archive.stream_map;
    let start = map.block_first_pack_stream_index().get(block).and_then(|&first| map.pack_stream_offsets().get(first));
    let is_lzma2 =
        matches!(&archive.blocks[block].coders[..], [only] if only.encoder_method_id() == EncoderMethod::ID_LZMA2);
    let Some(start) = start.filter(|_| is_lzma2) else { return Ok(false) };
    packed.seek(SeekFrom::Start(start.saturating_add(archive.pack_pos()).saturating_add(SIGNATURE_SIZE)))?;
    let mut unpacked = 0;
    while unpacked <= LONGEST_RUN {
        let mut header = [0; 5];
        packed.read_exact(&mut header)?;
        let [control, sizes @ ..] = header.map(u64::from);
        let (low, stored) = ((sizes[0] << 8 | sizes[1]) + 1, (sizes[2] << 8 | sizes[3]) + 1);
        let (size, rest) = match control {
            1 | 0xe0.. if unpacked > 0 => return Ok(true),
            1 | 2 => (low, low.saturating_sub(2)),
            0x80.. => (((control & 0x1f) << 16) + low, stored + u64::from(control >= 0xc0)),
            _ => return Ok(false),
        };
        unpacked += size;
        io::copy(&mut packed.take(rest), &mut io::sink())?;
    }
    Ok(false)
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
