//! HDFS over its own protocol, with no JVM. Outputs are written under a hidden name and renamed.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::{StreamExt, TryFutureExt, TryStreamExt};
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileWriter;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};

use super::resume::ChunkStream;
use super::retry::{Patience, within};
use super::walk::Listing;
use super::{Network, StoredFile, read_piece};
use crate::Error;
use crate::error::Kind;
use crate::output::{Deliver, MARKER, Staging, UNFINISHED, not_a_file, not_empty};

const DEFAULT_PORT: u16 = 8020;
const PIECE: u64 = 1 << 20;

/// Takes paths from the root, without a leading slash.
#[derive(Clone)]
pub(super) struct Cluster {
    client: Client,
    patience: Patience,
    has_answered: Arc<AtomicBool>,
}

fn absolute(path: &str) -> String {
    format!("/{}", path.trim_end_matches('/'))
}

fn stored(status: &FileStatus) -> StoredFile {
    let path = status.path.trim_start_matches('/').into();
    StoredFile { path, size: status.length as u64, version: Some(status.modification_time.to_string()) }
}

fn failure(error: HdfsError) -> Error {
    let denied = |error: Error| error.kind(Kind::Denied).hint("run kinit, or without Kerberos set HADOOP_USER_NAME");
    match error {
        HdfsError::FileNotFound(_) => Error::new("no such file or folder").kind(Kind::Missing),
        HdfsError::PermissionDenied(trace) => denied(Error::new(trace.lines().next().unwrap_or("permission denied"))),
        HdfsError::IOError(_) | HdfsError::DataTransferError(_) => Error::transient(error),
        HdfsError::RPCError(class, trace) | HdfsError::FatalRPCError(class, trace) => {
            let error = Error::new(trace.lines().next().unwrap_or(&class));
            match class.rsplit('.').next() {
                Some("FileNotFoundException") => error.kind(Kind::Missing),
                // A refused login comes in this form, and a refused request as `PermissionDenied`.
                Some("AccessControlException") => denied(error),
                Some("StandbyException" | "RetriableException") => error.kind(Kind::Transient(None)),
                _ => error,
            }
        }
        error => Error::new(error),
    }
}

impl Cluster {
    pub(super) fn new(authority: &str, patience: Patience) -> Result<Cluster, Error> {
        let build = |authority: &str| {
            let builder = ClientBuilder::new().with_io_runtime(tokio::runtime::Handle::current());
            // The client tries each name node in turn. Waiting is left to our own retries, which know when to give up.
            let builder = builder.with_config([("dfs.client.failover.sleep.max.millis", "1")]);
            builder.with_url(format!("hdfs://{authority}/")).build()
        };
        // Without a port it is a name service if the configuration knows one, and else a host.
        let client = build(authority).or_else(|error| match authority {
            name if name.is_empty() || name.contains(':') => Err(error),
            host => build(&format!("{host}:{DEFAULT_PORT}")),
        });
        let hint = "write hdfs://HOST:PORT/PATH, or name the folder of core-site.xml in HADOOP_CONF_DIR";
        Ok(Cluster {
            client: client.map_err(|error| failure(error).hint(hint))?,
            patience,
            has_answered: Arc::default(),
        })
    }

    /// Asks the name node, with retries.
    async fn call<T, F>(&self, request: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = hdfs_native::Result<T>>,
    {
        let attempt = || {
            let reply = request();
            async {
                match reply.await {
                    Err(HdfsError::IOError(error)) if !self.has_answered.load(Ordering::Relaxed) => {
                        Err(Error::new(format!("cannot connect to the name node: {error}"))
                            .kind(Kind::Unreachable)
                            .hint("check the host and its RPC port, or HADOOP_CONF_DIR"))
                    }
                    reply => {
                        self.has_answered.store(true, Ordering::Relaxed);
                        reply.map_err(failure)
                    }
                }
            }
        };
        self.patience.retry(attempt).await
    }

    async fn status(&self, path: &str) -> Result<Option<FileStatus>, Error> {
        let path = absolute(path);
        match self.call(|| self.client.get_file_info(&path)).await {
            Err(error) if error.kind == Kind::Missing => Ok(None),
            status => status.map(Some),
        }
    }

    pub(super) async fn stat(&self, path: &str) -> Result<Option<StoredFile>, Error> {
        Ok(self.status(path).await?.filter(|status| !status.isdir).as_ref().map(stored))
    }

    pub(super) async fn list(&self, folder: &str) -> Result<Listing, Error> {
        let path = absolute(folder);
        let entries = match self.call(|| self.client.list_status(&path, false)).await {
            Err(error) if error.kind == Kind::Missing => Vec::new(),
            entries => entries?,
        };
        let (folders, files): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.isdir);
        let folders = folders.into_iter().map(|folder| stored(folder).path + "/").collect();
        Ok(Listing { files: files.into_iter().map(stored).collect(), folders })
    }

    /// One try for a range of the listed version.
    pub(super) async fn get(&self, file: &StoredFile, range: Range<u64>) -> Result<ChunkStream, Error> {
        let path = absolute(&file.path);
        // In this order, the blocks are known to be those of the version that is checked.
        let reader = self.client.read(&path).await.map_err(failure)?;
        let now = stored(&self.client.get_file_info(&path).await.map_err(failure)?);
        if now.version != file.version || (reader.file_length() as u64) < file.size {
            return Err(Error::changed());
        }
        Ok(reader.read_range_stream(range.start as usize, (range.end - range.start) as usize).map_err(failure).boxed())
    }

    async fn begin(&self, path: &str) -> Result<FileWriter, Error> {
        let (path, options) = (absolute(path), WriteOptions::default().overwrite(true));
        self.call(|| self.client.create(&path, options.clone())).await
    }

    async fn write(&self, path: &str, file: &File) -> Result<(), Error> {
        let (mut writer, size) = (self.begin(path).await?, file.metadata()?.len());
        // The client replaces a data node that fails, so what is left to us is to notice silence.
        for start in (0..size).step_by(PIECE as usize) {
            let piece = read_piece(file, start..size.min(start + PIECE))?;
            within(self.patience.limit(), writer.write_bytes(piece).map_err(failure)).await?;
        }
        within(self.patience.limit(), writer.close().map_err(failure)).await
    }

    /// Replaces a file or an empty folder in one step.
    async fn rename(&self, from: &str, to: &str) -> Result<(), Error> {
        let (from, to) = (absolute(from), absolute(to));
        self.call(|| self.client.rename(&from, &to, true)).await
    }

    /// Cleaning up follows a failure, which is the one to report.
    async fn remove(&self, unfinished: &str) {
        let path = absolute(unfinished);
        let _ = self.call(|| self.client.delete(&path, true)).await;
    }

    async fn write_whole(self, path: String, file: File) -> Result<(), Error> {
        let unfinished = unfinished_beside(&path);
        let written = async {
            self.write(&unfinished, &file).await?;
            self.rename(&unfinished, &path).await
        };
        let written = written.await;
        if written.is_err() {
            self.remove(&unfinished).await;
        }
        written
    }
}

fn unfinished_beside(path: &str) -> String {
    format!("{}{UNFINISHED}{:016x}", &path[..path.rfind('/').map_or(0, |slash| slash + 1)], fastrand::u64(..))
}

pub(super) fn create(network: Arc<Network>, cluster: Cluster, path: &str) -> Result<Deliver, Error> {
    let (asked, target, path) = (cluster.clone(), path.to_owned(), path.to_owned());
    if network.run(async move { asked.status(&target).await })?.is_some_and(|status| status.isdir) {
        return Err(not_a_file());
    }
    Ok(Box::new(move |file| network.run(cluster.write_whole(path, file))))
}

struct Folder {
    network: Arc<Network>,
    cluster: Cluster,
    staged: String,
    inbox: String,
    target: String,
}

pub(super) fn create_folder(network: Arc<Network>, cluster: Cluster, path: &str) -> Result<Arc<dyn Staging>, Error> {
    // A file lists as itself.
    let (asked, target) = (cluster.clone(), path.to_owned());
    let Listing { files, folders } = network.run(async move { asked.list(&target).await })?;
    if !files.is_empty() || !folders.is_empty() {
        return Err(not_empty());
    }
    Ok(Arc::new(Folder {
        network,
        cluster,
        staged: unfinished_beside(path),
        inbox: unfinished_beside(path),
        target: path.into(),
    }))
}

impl Staging for Folder {
    fn part(self: Arc<Self>, name: &str) -> Result<(Option<File>, Deliver), Error> {
        let path = format!("{}/{name}", self.staged);
        Ok((None, Box::new(move |file| self.network.run(self.cluster.clone().write_whole(path, file)))))
    }

    fn inbox(&self) -> Result<String, Error> {
        Ok(self.inbox.clone())
    }

    fn adopt(&self, file: &str, name: &str) -> Result<(), Error> {
        let (cluster, staged) = (self.cluster.clone(), absolute(&self.staged));
        let (from, to) = (format!("{}/{file}", self.inbox), format!("{}/{name}", self.staged));
        self.network.run(async move {
            cluster.call(|| cluster.client.mkdirs(&staged, 0o755, true)).await?;
            cluster.rename(&from, &to).await
        })
    }

    fn publish(&self) -> Result<(), Error> {
        let (cluster, staged, target) = (self.cluster.clone(), self.staged.clone(), self.target.clone());
        self.network.run(async move {
            cluster.begin(&format!("{staged}/{MARKER}")).await?.close().await.map_err(failure)?;
            cluster.rename(&staged, &target).await
        })
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let (cluster, staged, inbox) = (self.cluster.clone(), self.staged.clone(), self.inbox.clone());
        let _ = self.network.run(async move {
            cluster.remove(&staged).await;
            cluster.remove(&inbox).await;
            Ok(())
        });
    }
}
