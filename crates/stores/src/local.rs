//! Files, folders and pipes on this machine.

use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::error::Kind;
use crate::object::Place;
use crate::pattern::{self, Pattern};
use crate::{Error, Object, Reader};

/// A file that was written to within this time may be a live log. Any other is not opened for listing, and must not change.
const LIVE: Duration = Duration::from_secs(3600);

/// A regular file as it was at listing.
#[derive(Clone, Serialize, Deserialize, PartialEq, Eq, Hash)]
pub(crate) struct LocalFile {
    /// Absolute, so that it holds in another process.
    pub(crate) path: PathBuf,
    pub(crate) size: u64,
    inode: u64,
    modified: (i64, i64),
    /// A hash of its last bytes, if it may still be growing.
    ending: Option<u64>,
}

/// Input that can be read only once.
#[derive(Clone, Serialize, Deserialize, PartialEq, Eq, Hash)]
pub(crate) enum Pipe {
    Stdin,
    Path(PathBuf),
}

pub(crate) fn exists(path: &str) -> bool {
    fs::symlink_metadata(path).is_ok()
}

/// The files that a path, a folder, a glob or `-` names, in no order.
pub(crate) fn list(input: &str) -> Result<Vec<Object>, Error> {
    if input == "-" {
        return Ok(vec![Object { name: input.into(), place: Place::Pipe(Pipe::Stdin) }]);
    }
    if pattern::is_glob(input) && !exists(input) {
        let (base, glob) = pattern::split_base(input);
        return walk(base, &Pattern::new(glob));
    }
    match fs::metadata(input)? {
        metadata if metadata.is_dir() => walk(input, &Pattern::new("")),
        metadata => Ok(vec![object(input.into(), path::absolute(input)?, &metadata)]),
    }
}

/// The one file at `path`.
pub(crate) fn stat(name: String, path: &Path) -> Result<Object, Error> {
    match fs::metadata(path)? {
        metadata if metadata.is_dir() => Err(Error::new("is a folder, where a file is needed")),
        metadata => Ok(object(name, path::absolute(path)?, &metadata)),
    }
}

fn object(name: String, path: PathBuf, metadata: &Metadata) -> Object {
    let place = if metadata.is_file() {
        let age = metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
        let (size, file) = (metadata.len(), (age < LIVE).then(|| File::open(&path).ok()).flatten());
        let ending = file.and_then(|file| ending(&file, size));
        Place::File(LocalFile { path, size, inode: metadata.ino(), modified: modified(metadata), ending })
    } else {
        Place::Pipe(Pipe::Path(path))
    };
    Object { name, place }
}

/// Tells a log that has grown from one that was emptied and has grown again.
fn ending(file: &File, size: u64) -> Option<u64> {
    let mut bytes = [0; 1024];
    let bytes = &mut bytes[..size.min(1024) as usize];
    file.read_exact_at(bytes, size - bytes.len() as u64).ok()?;
    Some(BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes))
}

fn modified(metadata: &Metadata) -> (i64, i64) {
    (metadata.mtime(), metadata.mtime_nsec())
}

/// Regular files alone: a stray socket or FIFO in a folder would hang the run.
fn walk(base: &str, pattern: &Pattern) -> Result<Vec<Object>, Error> {
    let root = path::absolute(Path::new(".").join(base))?;
    let relative = |path: &Path| path.strip_prefix(&root).unwrap_or(path).to_string_lossy().into_owned();
    let shown = |relative: &str| Path::new(base).join(relative).to_string_lossy().into_owned();
    let mut found = Vec::new();
    let entries = WalkDir::new(&root).follow_links(true).into_iter();
    for entry in entries.filter_entry(|entry| !entry.file_type().is_dir() || pattern.may_enter(&relative(entry.path())))
    {
        let error = match entry {
            Ok(entry) => {
                let file = relative(entry.path());
                if entry.file_type().is_file() && pattern.matches(&file) {
                    let metadata = fs::metadata(entry.path()).map_err(|error| Error::from(error).at(shown(&file)))?;
                    found.push(object(shown(&file), entry.into_path(), &metadata));
                }
                continue;
            }
            Err(error) => error,
        };
        let path = error.path().unwrap_or(&root).to_owned();
        let place = relative(&path);
        let is_wanted = if path.is_dir() { pattern.may_enter(&place) } else { pattern.matches(&place) };
        // A link back to a parent has no I/O error, and leads to no file that is not found anyway.
        if let Some(error) = error.into_io_error().filter(|_| is_wanted) {
            return Err(Error::from(error).at(shown(&place)));
        }
    }
    Ok(found)
}

/// Whether `output` is the regular file that `input` is read from.
pub(crate) fn is_same_file(output: &Metadata, input: &Place) -> bool {
    let input = match input {
        Place::File(file) => fs::metadata(&file.path),
        Place::Pipe(Pipe::Stdin) => io::stdin().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata()),
        _ => return false,
    };
    input.is_ok_and(|input| input.is_file() && (input.dev(), input.ino()) == (output.dev(), output.ino()))
}

impl Pipe {
    pub(crate) fn open(&self) -> Result<Reader, Error> {
        Ok(match self {
            Pipe::Stdin => Box::new(io::stdin()),
            Pipe::Path(path) => Box::new(File::open(path)?),
        })
    }
}

impl LocalFile {
    pub(crate) fn open(&self, name: &str, offset: u64) -> Result<Reader, Error> {
        let mut file = File::open(&self.path).map_err(|error| match Error::from(error) {
            gone if gone.kind == Kind::Missing => gone.hint("run again once nothing is removing or renaming it"),
            other => other,
        })?;
        self.check(&file)?;
        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        let left = self.size.saturating_sub(offset);
        Ok(Box::new(FileReader { file, left, name: name.into(), listed: self.clone() }))
    }

    /// A live log may grow: its first `size` bytes are still the listed ones.
    fn check(&self, file: &File) -> Result<(), Error> {
        let now = file.metadata()?;
        let is_untouched = now.len() == self.size && modified(&now) == self.modified;
        let is_start_kept = || self.ending.is_some() && self.ending == ending(file, self.size);
        if is_untouched || (now.len() > self.size && now.ino() == self.inode && is_start_kept()) {
            Ok(())
        } else {
            Err(Error::changed())
        }
    }
}

struct FileReader {
    file: File,
    left: u64,
    name: String,
    listed: LocalFile,
}

impl FileReader {
    fn read_listed(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        if self.left == 0 || buffer.is_empty() {
            return Ok(0);
        }
        let count = (&self.file).take(self.left).read(buffer)?;
        self.left -= count as u64;
        match (count, self.left) {
            (0, _) => Err(Error::changed()),
            (_, 0) => self.listed.check(&self.file).map(|()| count),
            _ => Ok(count),
        }
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_listed(buffer).map_err(|error| error.at(&self.name).into())
    }
}
