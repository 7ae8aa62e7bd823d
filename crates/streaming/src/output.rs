//! The output folder and its part files. Nobody sees them before the whole job has succeeded.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use headrig_stores::{Pending, PendingFolder, Stores};

use crate::codec::{Codec, Encoder};
use crate::input::is_remote;
use crate::plan::Plan;
use crate::{Error, PIECE, Result, Sink};

/// Unlike the other verbs, Hadoop refuses even an empty folder, and makes the folders above a new one.
pub(crate) fn create_folder(stores: &Stores, address: &str) -> Result<PendingFolder> {
    if !is_remote(address) {
        if fs::symlink_metadata(address).is_ok() {
            return Err(Error::other(format!("{address}: the output folder is there already"))
                .hint("remove it, or name another with -output"));
        }
        Path::new(address).parent().map_or(Ok(()), fs::create_dir_all).map_err(|error| Error::io(address, error))?;
    }
    Ok(stores.create_folder(address)?)
}

/// Adds the files that a task has left in its own output folder.
pub(crate) fn keep_side_files(from: &Path, folder: &PendingFolder) -> Result<()> {
    for entry in fs::read_dir(from).into_iter().flatten() {
        let entry = entry.map_err(|error| Error::io(from.display(), error))?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_dir() {
            return Err(Error::other(format!("it made the folder {name} in $mapreduce_task_output_dir"))
                .hint("write plain files there, or run this job on Hadoop"));
        }
        let mut part = folder.part(&name)?;
        let copied = File::open(entry.path()).and_then(|mut file| io::copy(&mut file, &mut part));
        copied.map_err(|error| Error::io(&name, error))?;
        part.commit()?;
    }
    Ok(())
}

pub(crate) struct Part<'a> {
    plan: &'a Plan,
    name: String,
    file: Encoder<Pending>,
    lines: Vec<u8>,
    records: u64,
}

impl<'a> Part<'a> {
    pub fn new(plan: &'a Plan, folder: &PendingFolder, number: usize) -> Result<Part<'a>> {
        let name = format!("part-{number:05}{}", plan.codec.map_or("", Codec::extension));
        let file = Encoder::new(plan.codec, folder.part(&name)?).map_err(|error| Error::io(&name, error))?;
        Ok(Part { plan, name, file, lines: Vec::new(), records: 0 })
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write(&self.lines).map_err(|error| Error::io(&self.name, error))?;
        self.lines.clear();
        Ok(())
    }

    /// Returns how many records it holds.
    pub fn commit(mut self) -> Result<u64> {
        if self.records > 0 || !self.plan.is_lazy {
            self.flush()?;
            self.file.finish().map_err(|error| Error::io(&self.name, error))?.commit()?;
        }
        Ok(self.records)
    }
}

impl Sink for Part<'_> {
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.plan.stored.write(key, value, &mut self.lines);
        self.records += 1;
        if self.lines.len() >= PIECE { self.flush() } else { Ok(()) }
    }
}
