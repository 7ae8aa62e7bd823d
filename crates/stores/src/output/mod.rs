//! Outputs that appear whole, or not at all.
//!
//! Every output is first written to a local file without a name, which a crash or a kill takes with it. Committing
//! links that file into place, or sends it to where it belongs.

mod local;

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::address::Address;
use crate::error::Kind;
use crate::{Error, Object, Stores, redact, spool};

/// The empty file that marks a finished folder, as Hadoop and Spark expect.
pub(crate) const MARKER: &str = "_SUCCESS";
/// How the names of our own unfinished files and folders start. Readers of folders pass over them.
pub(crate) const UNFINISHED: &str = ".headrig-";

/// Puts a finished file in its place.
pub(crate) type Deliver = Box<dyn FnOnce(File) -> Result<(), Error> + Send>;

/// Where the parts of a folder wait, unseen. Dropping it removes them.
pub(crate) trait Staging: Send + Sync {
    /// The file to write the part to, which is a temporary one unless given, and what to do with it then.
    fn part(self: Arc<Self>, name: &str) -> Result<(Option<File>, Deliver), Error>;

    /// The path of a hidden folder, made if need be, in which other processes can leave files. It goes with the staging.
    fn inbox(&self) -> Result<String, Error>;

    /// Makes a file in the inbox the part `name`.
    fn adopt(&self, file: &str, name: &str) -> Result<(), Error>;

    /// Shows all delivered parts, and the marker.
    fn publish(&self) -> Result<(), Error>;
}

/// An output file that nobody sees before [`commit`](Self::commit). Dropping it leaves an earlier file as it was.
pub struct Pending {
    name: String,
    file: BufWriter<File>,
    /// Set if the file lies there and not beside its target, so that a full disk is blamed on the right one.
    temp_dir: Option<PathBuf>,
    /// The first failed write, after which the output can never be whole.
    failure: Option<Error>,
    deliver: Deliver,
}

/// An output folder whose parts nobody sees before [`commit`](Self::commit).
pub struct PendingFolder {
    name: String,
    /// What comes before a path in its store, as in `s3://bucket/`.
    root: String,
    temp_dir: PathBuf,
    staging: Arc<dyn Staging>,
}

/// A hidden place in a [`PendingFolder`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inbox {
    address: String,
    /// What messages call it.
    folder: String,
}

impl Stores {
    /// Starts a file on disk, in S3 or in HDFS. Links are followed, and devices and pipes get their bytes at commit.
    pub fn create(&self, path: &str) -> Result<Pending, Error> {
        Pending::new(redact(path), &self.settings.temp_dir, self.target(path))
    }

    /// Starts a file for the owner of the inbox to adopt.
    pub fn create_in(&self, inbox: &Inbox, file: &str) -> Result<Pending, Error> {
        let target = self.target(&format!("{}/{file}", inbox.address)).map_err(|error| match error.kind {
            Kind::Missing => Error::new("this folder is not to be found here"),
            _ => error,
        });
        Pending::new(inbox.folder.clone(), &self.settings.temp_dir, target)
    }

    fn target(&self, path: &str) -> Result<(Option<File>, Deliver), Error> {
        match Address::parse(path)? {
            _ if path.is_empty() || path.ends_with('/') => Err(not_a_file()),
            Address::Local(path) => local::create(path.as_ref()),
            Address::Stored(volume, path) => Ok((None, self.network()?.create(&volume, path)?)),
            Address::Web(_) => Err(not_writable()),
        }
    }

    /// Starts a folder of parts. Refuses one that is there and not empty.
    pub fn create_folder(&self, path: &str) -> Result<PendingFolder, Error> {
        let mut root = String::new();
        let staging = Address::parse(path).and_then(|address| match address {
            Address::Local(path) => local::create_folder(path.as_ref()),
            Address::Stored(volume, within) => {
                root = path[..path.len() - within.len()].to_owned();
                self.network()?.create_folder(&volume, within.trim_end_matches('/'))
            }
            Address::Web(_) => Err(not_writable()),
        });
        let name = redact(path);
        let staging = staging.map_err(|error| error.at(&name))?;
        Ok(PendingFolder { name, root, temp_dir: self.settings.temp_dir.clone(), staging })
    }

    /// Whether writing `path` would replace one of these inputs or an archive that holds one, under any spelling or link.
    pub fn would_replace<'a>(&self, path: &str, inputs: impl IntoIterator<Item = &'a Object>) -> bool {
        let mut inputs = inputs.into_iter().map(Object::outermost);
        match Address::parse(path) {
            Ok(Address::Local(path)) => std::fs::metadata(path)
                .is_ok_and(|output| inputs.any(|input| crate::local::is_same_file(&output, &input.place))),
            Ok(Address::Stored(volume, path)) => {
                let mut files = inputs.filter_map(Object::remote);
                files.any(|file| self.network().is_ok_and(|network| network.is_same_file(&volume, path, file)))
            }
            _ => false,
        }
    }
}

fn not_writable() -> Error {
    Error::new("a web address cannot be written to").hint("use a path, or an s3:// or hdfs:// address")
}

pub(crate) fn not_a_file() -> Error {
    Error::new("is a folder, where a file is needed").hint("add a file name, or end it with / for a folder of parts")
}

pub(crate) fn not_empty() -> Error {
    Error::new("is there already, and is not an empty folder").hint("remove it, or name another folder")
}

impl Pending {
    fn new(name: String, temp_dir: &Path, target: Result<(Option<File>, Deliver), Error>) -> Result<Pending, Error> {
        let (file, deliver) = target.map_err(|error| error.at(&name))?;
        let (file, temp_dir) = match file {
            Some(file) => (file, None),
            None => (spool::unnamed_file(temp_dir).map_err(|error| error.at(&name))?, Some(temp_dir.to_owned())),
        };
        Ok(Pending { name, file: BufWriter::with_capacity(64 << 10, file), temp_dir, failure: None, deliver })
    }

    /// Makes the output appear. A part appears with its folder.
    pub fn commit(mut self) -> Result<(), Error> {
        self.flush()?;
        let (file, _) = self.file.into_parts();
        (self.deliver)(file).map_err(|error| error.at(&self.name))
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut BufWriter<File>) -> io::Result<T>) -> io::Result<T> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone().into());
        }
        work(&mut self.file).map_err(|error| {
            let error = match &self.temp_dir {
                Some(folder) => spool::temp_failure(folder, error),
                None => Error::from(error),
            };
            self.failure.insert(error.at(&self.name)).clone().into()
        })
    }
}

impl Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|file| file.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(Write::flush)
    }
}

impl PendingFolder {
    /// Starts the part with this plain file name. Only parts that are committed appear with the folder.
    pub fn part(&self, name: &str) -> Result<Pending, Error> {
        let target = if matches!(name, "" | "." | "..") || name.contains('/') {
            Err(Error::new("a part needs a plain file name"))
        } else {
            Arc::clone(&self.staging).part(name)
        };
        Pending::new(format!("{}/{name}", self.name.trim_end_matches('/')), &self.temp_dir, target)
    }

    /// Where other machines can [create](Stores::create_in) files for this one to [adopt](Self::adopt). Those that are
    /// not adopted are removed.
    pub fn inbox(&self) -> Result<Inbox, Error> {
        let path = self.staging.inbox().map_err(|error| error.at(&self.name))?;
        Ok(Inbox { address: format!("{}{path}", self.root), folder: self.name.clone() })
    }

    /// Makes a file in the [inbox](Self::inbox) the part with this name.
    pub fn adopt(&self, file: &str, name: &str) -> Result<(), Error> {
        self.staging.adopt(file, name).map_err(|error| error.at(&self.name))
    }

    /// Makes the parts appear, with `_SUCCESS`.
    pub fn commit(self) -> Result<(), Error> {
        self.staging.publish().map_err(|error| error.at(&self.name))
    }
}

impl fmt::Debug for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pending").field(&self.name).finish()
    }
}

impl fmt::Debug for PendingFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PendingFolder").field(&self.name).finish()
    }
}
