//! Cuts files into splits, one for each map task, where Hadoop's local runner would.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use headrig::internal::Host;
use headrig_stores::Object;

use super::{Format, Reader};
use crate::codec::Codec;
use crate::settings::Settings;
use crate::{Error, Result};

/// The block size of Hadoop's local file system.
const BLOCK: u64 = 32 << 20;

pub(crate) struct Split {
    pub file: Object,
    /// A line belongs to the split in which the ending before it lies. So with splits `0..3` and `3..8` of
    /// `ab⏎cd⏎e⏎`, the first has `ab` and `cd`, and the second has `e`.
    pub bytes: Range<u64>,
    /// Whether it has the file's first line. After an empty first line, the next split may start at 0 too.
    pub is_first: bool,
    /// Whether it reads to the end of the file, whose unpacked size may be unknown.
    pub is_last: bool,
    /// Tasks are numbered from the largest split down.
    pub task: usize,
    /// The most bytes that any attempt has read, which is what the progress bar has been told.
    pub(super) reported: Arc<AtomicU64>,
}

impl Split {
    fn new(file: &Object, bytes: Range<u64>, is_first: bool) -> Split {
        let is_last = file.size().is_none_or(|size| bytes.end == size);
        Split { file: file.clone(), bytes, is_first, is_last, task: 0, reported: Arc::default() }
    }

    fn whole(file: &Object) -> Split {
        Split::new(file, 0..file.size().unwrap_or(0), true)
    }

    pub fn length(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }
}

/// The splits in the order of the input. They do not depend on the machine, since what a mapper prints may depend on
/// them.
pub(crate) fn split(files: &[Object], format: &Format, settings: &Settings, host: &Host) -> Result<Vec<Split>> {
    let goal = files.iter().filter_map(Object::size).sum::<u64>() / settings.number("mapreduce.job.maps", 1)?.max(1);
    let least = settings.number("mapreduce.input.fileinputformat.split.minsize", 1)?.max(1);
    let size = goal.min(settings.number("fs.local.block.size", BLOCK)?).max(least);
    let mut splits = Vec::new();
    for file in files {
        let can_split = file.is_seekable() && Codec::of_file(file.name()).is_none() && format.ending().is_unambiguous();
        let (mut start, end) = (0, file.size().unwrap_or(0));
        let cuts = match format.lines_per_task {
            Some(_) if !can_split => {
                return Err(Error::usage(format!("{}: NLineInputFormat cannot cut this file", file.name()))
                    .hint("give it a file on disk, in S3 or in HDFS that is not compressed"));
            }
            Some(_) if end == 0 => continue,
            Some(lines) => cuts_by_lines(file, lines, format, host)?,
            // The last split may be a tenth larger, in place of a tiny one after it.
            None if can_split => (1..=end / size).map(|n| n * size).filter(|cut| end - cut > size / 10).collect(),
            None => Vec::new(),
        };
        for (index, cut) in cuts.into_iter().chain([end]).enumerate() {
            splits.push(Split::new(file, std::mem::replace(&mut start, cut)..cut, index == 0));
        }
    }
    let mut by_size: Vec<&mut Split> = splits.iter_mut().collect();
    by_size.sort_by_key(|split| Reverse(split.length()));
    by_size.into_iter().enumerate().for_each(|(task, split)| split.task = task);
    Ok(splits)
}

/// Each cut lies on the last byte of a line's ending.
fn cuts_by_lines(file: &Object, lines: u64, format: &Format, host: &Host) -> Result<Vec<u64>> {
    let (mut cuts, mut count, whole) = (Vec::new(), 0, Split::whole(file));
    // This pass is no progress.
    whole.reported.store(u64::MAX, std::sync::atomic::Ordering::Relaxed);
    Reader::open(&whole, format, host, 1)?.each_line(|offset, _| {
        if count > 0 && count % lines == 0 {
            cuts.push(offset - 1);
        }
        count += 1;
        Ok(())
    })?;
    Ok(cuts)
}
