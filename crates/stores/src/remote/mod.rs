//! The web, S3 and HDFS, behind blocking calls.
//!
//! Each protocol module knows how to make one try. What to do when a try fails is decided once, in `retry` and
//! `resume`. `download` carries bytes from the runtime to the reading thread, and `ahead` starts downloads early.

mod ahead;
mod aws;
mod download;
mod hdfs;
mod http;
mod resume;
mod retry;
mod s3;
mod s3_folder;
mod s3_transport;
mod s3_upload;
mod walk;

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, mpsc};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::watch;

pub(crate) use ahead::PlanGuard;

use crate::address::Volume;
use crate::object::Place;
use crate::output::{self, Deliver, Staging};
use crate::sync::Memo;
use crate::{Error, Object, Unpack};

#[derive(Clone, Serialize, Deserialize, PartialEq, Eq, Hash)]
pub(crate) enum RemoteFile {
    /// The address in full, secrets included.
    Web(String),
    Stored(Volume, StoredFile),
}

/// A file in S3 or HDFS as it was at listing.
#[derive(Clone, Serialize, Deserialize, PartialEq, Eq, Hash)]
pub(crate) struct StoredFile {
    /// From the volume's root, without a leading slash.
    pub(crate) path: String,
    size: u64,
    /// Changes when the content does.
    version: Option<String>,
}

impl RemoteFile {
    pub(crate) fn size(&self) -> Option<u64> {
        match self {
            RemoteFile::Web(_) => None,
            RemoteFile::Stored(_, file) => Some(file.size),
        }
    }
}

/// The runtime, and all that runs on it.
pub(crate) struct Network {
    handle: Handle,
    /// `None` only while dropping.
    runtime: Option<Runtime>,
    clients: Arc<Clients>,
    ahead: Mutex<ahead::Ahead>,
    unpack: Unpack,
}

/// What tasks share. It does not own the runtime, so a task cannot keep that alive.
struct Clients {
    patience: retry::Patience,
    web: Arc<http::Web>,
    stores: Memo<Volume, Store>,
    /// Turns true for good once a download that a reader waits for finds its server busy.
    is_crowded: watch::Sender<bool>,
}

#[derive(Clone)]
enum Store {
    S3(Arc<s3::Bucket>),
    Hdfs(hdfs::Cluster),
}

impl Clients {
    /// Reads settings, and makes no request. To be called on the runtime.
    fn store(&self, volume: &Volume) -> Result<Store, Error> {
        self.stores.get_or_make(volume, || match volume {
            Volume::S3 { bucket } => Ok(Store::S3(Arc::new(s3::Bucket::new(bucket, &self.web, self.patience)?))),
            Volume::Hdfs { authority } => Ok(Store::Hdfs(hdfs::Cluster::new(authority, self.patience)?)),
        })
    }
}

impl Store {
    /// `None` for a folder too.
    async fn stat(&self, path: &str) -> Result<Option<StoredFile>, Error> {
        match self {
            Store::S3(bucket) => bucket.stat(path).await,
            Store::Hdfs(cluster) => cluster.stat(path).await,
        }
    }
}

impl Network {
    pub(crate) fn start(unpack: Unpack) -> Result<Network, Error> {
        let clients = Arc::new(Clients {
            patience: retry::Patience::from_env()?,
            web: Arc::default(),
            stores: Memo::default(),
            is_crowded: watch::Sender::new(false),
        });
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(4);
        let runtime =
            Builder::new_multi_thread().worker_threads(threads).thread_name("headrig-net").enable_all().build()?;
        Ok(Network {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
            clients,
            ahead: Mutex::default(),
            unpack,
        })
    }

    /// Waits on a plain channel, which unlike `block_on` is allowed on any thread.
    fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, receiver) = mpsc::channel();
        self.handle.spawn(async move { sender.send(work.await).is_ok() });
        receiver.recv().unwrap_or_else(|_| Err(task_lost()))
    }

    fn store(&self, volume: &Volume) -> Result<Store, Error> {
        let (clients, volume) = (Arc::clone(&self.clients), volume.clone());
        self.run(async move { clients.store(&volume) })
    }

    /// The files that a path, folder or glob names, in no order. Their names start with `root`.
    pub(crate) fn list(&self, volume: &Volume, root: &str, path: &str) -> Result<Vec<Object>, Error> {
        let files = self.run(walk::find(self.store(volume)?, path.into()))?;
        Ok(files.into_iter().map(|file| object(volume, root, file)).collect())
    }

    pub(crate) fn stat(&self, volume: &Volume, root: &str, path: &str) -> Result<Option<Object>, Error> {
        Ok(self.stat_file(volume, path)?.map(|file| object(volume, root, file)))
    }

    fn stat_file(&self, volume: &Volume, path: &str) -> Result<Option<StoredFile>, Error> {
        let (store, path) = (self.store(volume)?, path.to_owned());
        self.run(async move { store.stat(&path).await })
    }

    pub(crate) fn is_same_file(&self, volume: &Volume, path: &str, input: &RemoteFile) -> bool {
        let RemoteFile::Stored(input_volume, input) = input else { return false };
        let names = |path: &str| path.split('/').filter(|name| !name.is_empty()).collect::<Vec<_>>().join("/");
        match (volume, input_volume) {
            _ if names(path) != input.path => false,
            _ if volume == input_volume => true,
            // One cluster has many names. Equal path, size and time of change give it away.
            (Volume::Hdfs { .. }, Volume::Hdfs { .. }) => {
                self.stat_file(volume, &input.path).is_ok_and(|file| file.as_ref() == Some(input))
            }
            _ => false,
        }
    }

    /// Checks now what it can, so that a long run does not end on a mistyped address.
    pub(crate) fn create(self: Arc<Self>, volume: &Volume, path: &str) -> Result<Deliver, Error> {
        if path.is_empty() {
            return Err(output::not_a_file());
        }
        match self.store(volume)? {
            Store::S3(bucket) => s3_upload::create(self, bucket, path),
            Store::Hdfs(cluster) => hdfs::create(self, cluster, path),
        }
    }

    /// `path` has no closing slash.
    pub(crate) fn create_folder(self: Arc<Self>, volume: &Volume, path: &str) -> Result<Arc<dyn Staging>, Error> {
        match self.store(volume)? {
            Store::S3(bucket) => s3_folder::create(self, bucket, path),
            Store::Hdfs(cluster) => hdfs::create_folder(self, cluster, path),
        }
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        // A plain drop waits for the tasks, and panics within another runtime.
        if let Some(runtime) = self.runtime.take() {
            crate::shut_down(runtime);
        }
    }
}

fn object(volume: &Volume, root: &str, file: StoredFile) -> Object {
    Object { name: format!("{root}/{}", file.path), place: Place::Remote(RemoteFile::Stored(volume.clone(), file)) }
}

fn task_lost() -> Error {
    Error::new("the transfer stopped unexpectedly")
}

/// An environment variable, unless it is empty.
fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A piece of a finished output, read without holding up the runtime's other tasks.
fn read_piece(file: &File, range: Range<u64>) -> Result<Bytes, Error> {
    let mut piece = vec![0; (range.end - range.start) as usize];
    tokio::task::block_in_place(|| file.read_exact_at(&mut piece, range.start))?;
    Ok(piece.into())
}
