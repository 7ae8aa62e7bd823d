//! Members of 7z, zip and tar archives, wherever the archive lies.
//!
//! An archive's table of contents is read once a run. Each format module then opens a member by its place in that table.

mod container;
mod kinds;
mod lzma2;
mod seven_zip;
mod tar;
mod zip;

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use kinds::is_named_as_one;
pub(crate) use seven_zip::DecodingAhead;

use crate::object::Place;
use crate::pattern::Pattern;
use crate::spool::Spool;
use crate::{Error, Object, Reader, Stores};
use container::Container;
use kinds::{Format, HEAD_SIZE};

/// How many members a message lists.
const SHOWN: usize = 20;

#[derive(Clone, Serialize, Deserialize, PartialEq, Eq, Hash)]
pub(crate) struct Member {
    pub(crate) archive: Arc<Object>,
    pub(crate) path: String,
    pub(crate) size: u64,
}

pub(crate) struct Archive {
    object: Arc<Object>,
    /// Regular files, in the archive's order. Of those that share a path, the last one counts, as in unpacking.
    entries: Vec<Entry>,
    by_path: HashMap<String, usize>,
    contents: Contents,
}

struct Entry {
    path: String,
    size: u64,
    /// What the format finds it by: an index, or an offset.
    locator: u64,
}

enum Contents {
    SevenZip(Arc<seven_zip::SevenZip>),
    Tar(Container),
    Zip(zip::Zip),
}

impl Entry {
    fn new(path: &str, size: u64, locator: u64) -> Entry {
        Entry { path: path.trim_start_matches("./").trim_start_matches('/').into(), size, locator }
    }
}

/// Whether a local file starts like an archive. Nothing is decompressed for this.
pub(crate) fn starts_as_one(object: &Object) -> bool {
    let Place::File(file) = &object.place else { return false };
    file.open(object.name(), 0).and_then(format_of).is_ok_and(|format| format.is_some())
}

fn format_of(reader: Reader) -> Result<Option<Format>, Error> {
    let mut head = Vec::with_capacity(HEAD_SIZE);
    reader.take(HEAD_SIZE as u64).read_to_end(&mut head)?;
    Ok(Format::of(&head))
}

/// A fault of the archive itself, unless it is our own failure to read it.
fn damaged(error: &(dyn std::error::Error + 'static)) -> Error {
    Error::within(error).cloned().unwrap_or_else(|| Error::new(format!("the archive is damaged or cut off: {error}")))
}

fn unsupported(what: &str) -> Error {
    Error::new(format!("{what} is not supported")).hint("unpack the archive with another tool, and read the files")
}

impl Archive {
    fn new(object: &Object, mut entries: Vec<Entry>, contents: Contents) -> Archive {
        let index = |entries: &[Entry]| -> HashMap<String, usize> {
            entries.iter().enumerate().map(|(at, entry)| (entry.path.clone(), at)).collect()
        };
        let (last, mut at) = (index(&entries), 0..);
        entries.retain(|entry| at.next() == last.get(&entry.path).copied());
        Archive { object: Arc::new(object.clone()), by_path: index(&entries), entries, contents }
    }

    fn entry(&self, path: &str) -> Option<&Entry> {
        self.by_path.get(path).map(|&at| &self.entries[at])
    }

    fn matching<'a>(&'a self, pattern: &'a Pattern) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(|entry| pattern.matches(&entry.path))
    }

    fn member(&self, entry: &Entry) -> Object {
        let member = Member { archive: Arc::clone(&self.object), path: entry.path.clone(), size: entry.size };
        Object { name: format!("{}::{}", self.object.name(), entry.path), place: Place::Member(member) }
    }

    /// An error that lists the members, and shows how to choose the largest.
    fn choose(&self, problem: &str) -> Error {
        let name = self.object.name();
        let Some(largest) = self.entries.iter().max_by_key(|entry| entry.size) else {
            return Error::new("the archive holds no files").at(name);
        };
        let lines = self.entries.iter().take(SHOWN).map(|entry| format!("\n  {} ({} bytes)", entry.path, entry.size));
        let more = (self.entries.len() > SHOWN).then(|| format!("\n  and {} more", self.entries.len() - SHOWN));
        Error::new(format!("{problem}; the archive holds:{}", lines.chain(more).collect::<String>()))
            .hint(format!("choose by name or glob, as in '{name}::{}'", largest.path))
            .at(name)
    }
}

impl Stores {
    /// `None` if the content is no archive, whatever the name says.
    fn try_archive(&self, object: &Object) -> Result<Option<Arc<Archive>>, Error> {
        let read = || {
            let container = Container::of(self, object)?;
            let (entries, contents) = match format_of(container.open(0..HEAD_SIZE as u64)?)? {
                Some(Format::SevenZip) => seven_zip::read(container, &self.scratch)?,
                Some(Format::Zip) => zip::read(container)?,
                Some(Format::Tar) => tar::read(container)?,
                None => match self.unpack_tar(&container)? {
                    Some(unpacked) => tar::read(unpacked)?,
                    None => return Ok(None),
                },
            };
            Ok(Some(Arc::new(Archive::new(object, entries, contents))))
        };
        self.archives.get_or_make(object, read).map_err(|error| error.at(object.name()))
    }

    /// A compressed tar has no table of contents, so listing it takes decoding it all. The result is kept.
    fn unpack_tar(&self, packed: &Container) -> Result<Option<Container>, Error> {
        let (source, unpack) = (packed.open(0..u64::MAX)?, self.settings.unpack);
        let spool = Spool::start(&self.scratch, packed.name(), move |feed| {
            unpack(source).and_then(|mut source| feed.copy(&mut source)).map_err(|error| damaged(&error))
        })?;
        let is_tar = matches!(format_of(spool.read_from(0))?, Some(Format::Tar));
        Ok(is_tar.then(|| Container::spooled(packed.name(), spool)))
    }

    fn archive(&self, object: &Object) -> Result<Arc<Archive>, Error> {
        self.try_archive(object)?.ok_or_else(|| Error::new("not a 7z, zip or tar archive").at(object.name()))
    }

    /// The members that match `glob`, of any of these archives, of which there is at least one.
    pub(crate) fn members(&self, archives: &[Object], glob: &str) -> Result<Vec<Object>, Error> {
        let (pattern, mut members) = (Pattern::new(glob), Vec::new());
        for object in archives {
            let archive = self.archive(object)?;
            members.extend(archive.matching(&pattern).map(|entry| archive.member(entry)));
        }
        match archives.first() {
            Some(first) if members.is_empty() => Err(self.archive(first)?.choose(&format!("no member matches {glob}"))),
            _ => Ok(members),
        }
    }

    /// What a file that is named alone stands for: its members, or itself if it is a document or no archive at all.
    pub(crate) fn all_members(&self, object: Object) -> Result<Vec<Object>, Error> {
        let archive = self.try_archive(&object)?;
        let is_document =
            |archive: &Arc<Archive>| kinds::DOCUMENT_MARKS.iter().any(|path| archive.entry(path).is_some());
        let Some(archive) = archive.filter(|archive| !is_document(archive)) else { return Ok(vec![object]) };
        let everything = Pattern::new("");
        let entries: Vec<_> = archive.matching(&everything).collect();
        match entries.first().map(|first| kinds::kind(&first.path)) {
            None => Err(archive.choose("all members have names that start with . or _")),
            Some(kind) if entries.iter().any(|entry| kinds::kind(&entry.path) != kind) => {
                Err(archive.choose("its members are of different kinds"))
            }
            Some(_) => Ok(entries.into_iter().map(|entry| archive.member(entry)).collect()),
        }
    }

    pub(crate) fn member_named(&self, archive: &Object, path: &str) -> Result<Object, Error> {
        let archive = self.archive(archive)?;
        archive.entry(path).map(|entry| archive.member(entry)).ok_or_else(|| Error::new("no such member"))
    }

    pub(crate) fn open_member(&self, name: &str, member: &Member) -> Result<Reader, Error> {
        let archive = self.archive(&member.archive)?;
        let entry = archive.entry(&member.path).filter(|entry| entry.size == member.size).ok_or_else(Error::changed)?;
        match &archive.contents {
            Contents::SevenZip(archive) => archive.open(entry),
            Contents::Tar(container) => tar::open(container, entry),
            Contents::Zip(archive) => archive.open(name, entry),
        }
    }

    /// Starts on the 7z blocks that hold these objects. An archive that has not been listed here waits for `open`.
    pub(crate) fn decode_ahead(&self, objects: &[Object]) -> DecodingAhead {
        DecodingAhead::start(objects.iter().filter_map(|object| {
            let Place::Member(member) = &object.place else { return None };
            let archive = self.archives.peek(&member.archive)??;
            let Contents::SevenZip(contents) = &archive.contents else { return None };
            Some((Arc::clone(contents), archive.entry(&member.path)?.locator))
        }))
    }
}
