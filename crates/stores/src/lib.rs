//! Where files lie, and how they are listed, read and written: on disk, on the web, in S3 and HDFS, and in archives.
//!
//! [`Stores`] turns what a user typed into [`Object`]s, and opens those as often as a run needs. A reader gives all
//! the bytes that were there at listing, or an [`Error`]. A [`Pending`] output appears whole, or not at all.
//!
//! Every call blocks, and may come from any thread. Nothing is started before the first remote address.
//!
//! ```
//! use std::io::{Read, Write};
//! use headrig_stores::{Settings, Stores};
//!
//! let folder = tempfile::tempdir()?;
//! let logs = folder.path().display();
//! let stores = Stores::new(Settings { temp_dir: std::env::temp_dir(), unpack: Ok });
//!
//! let mut output = stores.create(&format!("{logs}/monday.log"))?;
//! output.write_all(b"started\n")?;
//! output.commit()?;
//!
//! let objects = stores.list(&format!("{logs}/*.log"))?;
//! let mut text = String::new();
//! stores.open(&objects[0], 0)?.read_to_string(&mut text)?;
//! assert_eq!(text, "started\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod archive;
mod chunks;
mod error;
mod listing;
mod local;
mod object;
mod output;
mod pattern;
mod remote;
mod spool;
mod sync;
mod workshop;

use std::fmt;
use std::io::{self, Read};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

pub use address::redact;
pub use error::{Error, explain};
pub use object::Object;
pub use output::{Inbox, Pending, PendingFolder};
pub use spool::temp_failure;
pub use sync::shut_down;
pub use workshop::Workshop;

use archive::Archive;
use object::Place;
use remote::Network;
use spool::{Scratch, Spool};
use sync::Memo;

type Reader = Box<dyn Read + Send>;

/// Recognises a compression codec from content and decodes it. Plain bytes pass through.
pub type Unpack = fn(Box<dyn Read + Send>) -> io::Result<Box<dyn Read + Send>>;

/// What [`Stores`] needs from its caller. Credentials and proxies come from the environment.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Holds unnamed files: input that can be read only once, decoded archives, and outputs on their way.
    pub temp_dir: PathBuf,
    /// Decodes compressed tar files, and replies with a `Content-Encoding`.
    pub unpack: Unpack,
}

/// One run's view of its files.
///
/// It remembers standard input, decoded archives and the version of each web file until it is dropped, so that every
/// pass sees the same bytes. Make a new one to see newer ones.
pub struct Stores {
    settings: Settings,
    scratch: Arc<Scratch>,
    spools: Memo<Object, Spool>,
    archives: Memo<Object, Option<Arc<Archive>>>,
    network: Memo<(), Arc<Network>>,
}

/// Keeps work that [`Stores::prefetch`] started going. Dropping it cancels what has not been opened.
#[must_use = "dropping the guard cancels the prefetch"]
pub struct Prefetch {
    _downloads: Option<remote::PlanGuard>,
    _decoding: archive::DecodingAhead,
}

impl Stores {
    /// Touches neither the disk nor the network.
    pub fn new(settings: Settings) -> Stores {
        let scratch = Arc::new(Scratch::new(settings.temp_dir.clone()));
        Stores { settings, scratch, spools: Memo::default(), archives: Memo::default(), network: Memo::default() }
    }

    /// The stored bytes from `offset`, which must be 0 unless the object [is seekable](Object::is_seekable).
    ///
    /// Reading stops at the size seen at listing. A file that shrank, vanished or changed is an error. Read errors
    /// wrap an [`Error`]: see [`Error::within`].
    pub fn open(&self, object: &Object, offset: u64) -> Result<Box<dyn Read + Send>, Error> {
        self.open_part(object, offset..u64::MAX)
    }

    /// Like [`open`](Self::open) at `part.start`, for a caller that expects to stop near `part.end`.
    ///
    /// The reader goes on past that point, but a remote store is asked for those bytes only once they are read.
    pub fn open_part(&self, object: &Object, part: Range<u64>) -> Result<Box<dyn Read + Send>, Error> {
        let opened = match &object.place {
            _ if part.start > 0 && !object.is_seekable() => Err(Error::new("can be read only from its start")),
            Place::File(file) => file.open(object.name(), part.start),
            Place::Pipe(_) => self.spool(object).map(|spool| spool.read_from(0)),
            Place::Remote(file) => self.network().and_then(|network| network.open(object.name(), file, part)),
            Place::Member(member) => self.open_member(object.name(), member),
        };
        opened.map_err(|error| error.at(object.name()))
    }

    /// A hint that these will be opened whole, in about this order. Does not block.
    ///
    /// Remote files are fetched ahead into about 64 MiB of memory, and 7z blocks are decoded ahead on all cores.
    pub fn prefetch(&self, objects: &[Object]) -> Prefetch {
        let mut remote = objects.iter().filter_map(Object::remote).cloned().peekable();
        // A network that cannot start is reported by `open`.
        let network = remote.peek().and_then(|_| self.network().ok());
        Prefetch { _downloads: network.map(|network| network.plan(remote)), _decoding: self.decode_ahead(objects) }
    }

    /// A hint that this one is about to be sampled. Does not block. Only a web file, which cannot be fetched in parts,
    /// is asked for at once.
    pub fn expect(&self, object: &Object) {
        if let Some(file) = object.remote().filter(|file| file.size().is_none())
            && let Ok(network) = self.network()
        {
            network.expect(file);
        }
    }

    fn network(&self) -> Result<Arc<Network>, Error> {
        self.network.get_or_make(&(), || Network::start(self.settings.unpack).map(Arc::new))
    }

    /// The one copy on disk of an object that cannot be read at an offset.
    fn spool(&self, object: &Object) -> Result<Spool, Error> {
        self.spools.get_or_make(object, || {
            let mut source = match &object.place {
                Place::Pipe(pipe) => pipe.open()?,
                _ => self.open(object, 0)?,
            };
            Spool::start(&self.scratch, object.name(), move |feed| feed.copy(&mut source).map_err(Error::from))
        })
    }
}

impl fmt::Debug for Stores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stores").field("temp_dir", &self.settings.temp_dir).finish_non_exhaustive()
    }
}

impl fmt::Debug for Prefetch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prefetch").finish_non_exhaustive()
    }
}
