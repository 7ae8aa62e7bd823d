//! Tar: headers and contents in turn, so a member is a range of the container.

use std::collections::HashMap;
use std::io::Read;

use super::container::Container;
use super::kinds::HEAD_SIZE;
use super::{Contents, Entry, damaged, unsupported};
use crate::{Error, Reader};

const BLOCK: u64 = HEAD_SIZE as u64;

pub(super) fn read(container: Container) -> Result<(Vec<Entry>, Contents), Error> {
    let mut archive = tar::Archive::new(container.cursor(0));
    let (mut entries, mut by_path, mut end) = (Vec::<Entry>::new(), HashMap::new(), 0);
    for item in archive.entries_with_seek().map_err(|error| damaged(&error))? {
        let item = item.map_err(|error| damaged(&error))?;
        let (path, kind) = (String::from_utf8_lossy(&item.path_bytes()).into_owned(), item.header().entry_type());
        end = item.raw_file_position().saturating_add(item.size());
        // GNU tar's newer form of a sparse file poses as a plain one in a folder of this name.
        if kind.is_gnu_sparse() || path.contains("GNUSparseFile.") {
            return Err(unsupported("a sparse member"));
        }
        let content = if kind.is_hard_link() {
            item.link_name_bytes().and_then(|target| by_path.get(&*String::from_utf8_lossy(&target)).copied())
        } else {
            let is_file = (kind.is_file() || kind.is_contiguous()) && !path.ends_with('/');
            is_file.then(|| (item.size(), item.raw_file_position()))
        };
        if let Some((size, offset)) = content {
            entries.push(Entry::new(&path, size, offset));
            by_path.insert(path, (size, offset));
        }
    }
    // The library takes the end of the file for the end of the archive, which has a block of zeros.
    if container.size()?.saturating_sub(end) < BLOCK + end.wrapping_neg() % BLOCK {
        return Err(Error::new("the archive is cut off"));
    }
    Ok((entries, Contents::Tar(container)))
}

pub(super) fn open(container: &Container, entry: &Entry) -> Result<Reader, Error> {
    Ok(Box::new(container.open(entry.locator..entry.locator + entry.size)?.take(entry.size)))
}
