//! Cuts an input into pieces that can be read apart: whole files, or byte ranges of large ones.

use std::ops::Range;
use std::sync::Arc;

use headrig_scan::{Chunk, Layout, Opened};
use serde::{Deserialize, Serialize};

use super::files::{Files, Purpose};
use crate::host::Host;

/// No smaller file is split.
const LARGE: u64 = 64 << 20;
/// No piece of a split file is smaller.
const LEAST: u64 = 8 << 20;
/// How much of a file is read to see whether it can be split.
const GLANCE: u64 = 192 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub file: usize,
    /// `None` for the whole file. Lines count from the start of the range.
    pub range: Option<Range<u64>>,
    /// What the start of a split file shows, unless it is Parquet.
    pub layout: Option<Arc<Layout>>,
}

/// Which large files are split. Each variant also splits what the one before it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Splitting {
    None,
    /// Plain text with a record on each line. Threads can share any other file without splitting it.
    Lines,
    Parquet,
    /// Plain delimited text that starts with no quotes. A piece that meets one [fails](crate::ErrorKind::Unsplittable).
    Delimited,
}

impl Piece {
    /// Splits the files that are too large for each of `readers` to get an even share, into pieces of about `size`.
    pub fn cut(host: &Host, files: &Files, splitting: Splitting, readers: usize, size: u64) -> Vec<Piece> {
        let (size, large) = (size.max(LEAST), (files.known_size() / (4 * readers as u64)).max(LARGE));
        let split = |file: usize| {
            let object = files.object(file);
            let bytes =
                object.size().filter(|&bytes| splitting > Splitting::None && bytes >= large && object.is_seekable())?;
            let layout = match files.open(host, file, GLANCE, Purpose::Sample).ok()? {
                Opened::Text(chunks) if chunks.is_splittable() => Some(chunks.layout().clone()),
                Opened::Text(mut chunks) if chunks.is_plain() && splitting == Splitting::Delimited => {
                    let mut start = Chunk::default();
                    chunks.read(&mut start, GLANCE as usize).ok().filter(|_| !start.has_quotes())?;
                    Some(chunks.layout().clone())
                }
                Opened::Parquet if splitting >= Splitting::Parquet => None,
                _ => return None,
            };
            let count = (bytes / size).max(2);
            let bound = |index: u64| if index == count { bytes } else { bytes / count * index };
            let piece = |index| Piece { file, range: Some(bound(index)..bound(index + 1)), layout: layout.clone() };
            Some((0..count).map(piece).collect())
        };
        let whole = |file| vec![Piece { file, range: None, layout: None }];
        (0..files.objects.len()).flat_map(|file| split(file).unwrap_or_else(|| whole(file))).collect()
    }

    /// The pieces for the threads of this process.
    pub fn for_threads(host: &Host, files: &Files, splitting: Splitting) -> Vec<Piece> {
        Piece::cut(host, files, splitting, host.threads, LARGE / 2)
    }

    pub fn start(&self) -> u64 {
        self.range.as_ref().map_or(0, |range| range.start)
    }

    pub fn size(&self, files: &Files) -> Option<u64> {
        self.range.as_ref().map(|range| range.end - range.start).or(files.object(self.file).size())
    }
}
