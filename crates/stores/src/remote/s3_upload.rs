//! Writing to S3. A multipart upload is unseen until it is completed, which is what staging needs.

use std::fs::File;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::list::PaginatedListOptions;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};

use super::aws::Signing;
use super::s3::{Bucket, key};
use super::{Network, read_piece};
use crate::Error;
use crate::error::Kind;
use crate::output::{Deliver, MARKER, Staging, not_empty};
use crate::sync::lock;

const PIECE: u64 = 8 << 20;
/// S3's limit for one upload.
const MAX_PIECES: u64 = 10_000;
const AT_ONCE: usize = 4;
/// Progress within a request cannot be seen, so one counts as stalled below this many bytes a second.
const SLOWEST_UPLOAD: u64 = 32 << 10;
/// Joining the pieces of a large file can take minutes.
const JOINING: Duration = Duration::from_secs(600);

fn time_to_send(size: u64) -> Duration {
    Duration::from_secs(size / SLOWEST_UPLOAD)
}

pub(super) fn create(network: Arc<Network>, bucket: Arc<Bucket>, path: &str) -> Result<Deliver, Error> {
    let key = key(path)?;
    match network.run(holds_anything(Arc::clone(&bucket), format!("{key}/"))) {
        // Credentials may allow writing and not listing.
        Err(error) if error.kind == Kind::Denied && bucket.signing == Signing::Signed => {}
        reached => drop(reached?),
    }
    Ok(Box::new(move |file| {
        network.run(async move {
            let size = file.metadata()?.len();
            if size <= PIECE {
                return put(&bucket, &key, read_piece(&file, 0..size)?.into()).await;
            }
            let upload = Upload::send(&bucket, key, &file).await?;
            let completed = upload.complete(&bucket).await;
            if completed.is_err() {
                upload.abort(&bucket).await;
            }
            completed
        })
    }))
}

/// Whether any key starts with `folder`, but for the folder's own marker.
async fn holds_anything(bucket: Arc<Bucket>, folder: String) -> Result<bool, Error> {
    let page = bucket.page(&folder, &PaginatedListOptions { max_keys: Some(2), ..Default::default() }).await?;
    Ok(page.result.objects.iter().any(|object| object.location.as_ref().starts_with(&folder)))
}

async fn put(bucket: &Bucket, key: &Path, payload: PutPayload) -> Result<(), Error> {
    let (time, payload) = (time_to_send(payload.content_length() as u64), &payload);
    bucket.call(time, |client| async move { client.put(key, payload.clone()).await }).await.map(drop)
}

/// A file that is in the store, and not yet to be seen.
struct Upload {
    key: Path,
    id: String,
    pieces: Vec<PartId>,
}

impl Upload {
    async fn send(bucket: &Bucket, key: Path, file: &File) -> Result<Upload, Error> {
        let size = file.metadata()?.len();
        let step = PIECE.max(size.div_ceil(MAX_PIECES));
        let path = &key;
        let id = bucket.call(Duration::ZERO, |client| async move { client.create_multipart(path).await }).await?;
        let upload = Upload { key, id, pieces: Vec::new() };
        let (key, id) = (&upload.key, &upload.id);
        let pieces = stream::iter(0..size.div_ceil(step).max(1)).map(|index| async move {
            let piece = &read_piece(file, index * step..size.min((index + 1) * step))?;
            let send =
                |client: AmazonS3| async move { client.put_part(key, id, index as usize, piece.clone().into()).await };
            bucket.call(time_to_send(piece.len() as u64), send).await
        });
        match pieces.buffered(AT_ONCE).try_collect().await {
            Ok(pieces) => Ok(Upload { pieces, ..upload }),
            Err(error) => {
                upload.abort(bucket).await;
                Err(error)
            }
        }
    }

    async fn complete(&self, bucket: &Bucket) -> Result<(), Error> {
        let Upload { key, id, pieces } = self;
        let join = |client: AmazonS3| async move { client.complete_multipart(key, id, pieces.clone()).await };
        bucket.call(JOINING, join).await.map(drop)
    }

    /// Cleaning up follows a failure, which is the one to report.
    async fn abort(&self, bucket: &Bucket) {
        let Upload { key, id, .. } = self;
        let _ = bucket.call(Duration::ZERO, |client| async move { client.abort_multipart(key, id).await }).await;
    }
}

struct Folder {
    network: Arc<Network>,
    bucket: Arc<Bucket>,
    /// Empty, or with a closing slash.
    prefix: String,
    uploads: Mutex<Vec<Upload>>,
}

pub(super) fn create_folder(network: Arc<Network>, bucket: Arc<Bucket>, path: &str) -> Result<Arc<dyn Staging>, Error> {
    let prefix = if path.is_empty() { String::new() } else { format!("{}/", key(path)?) };
    let folder = Folder { network, bucket, prefix, uploads: Mutex::default() };
    folder.check_empty()?;
    Ok(Arc::new(folder))
}

impl Folder {
    fn check_empty(&self) -> Result<(), Error> {
        let is_taken = self.network.run(holds_anything(Arc::clone(&self.bucket), self.prefix.clone()))?;
        if is_taken { Err(not_empty()) } else { Ok(()) }
    }
}

impl Staging for Folder {
    fn part(self: Arc<Self>, name: &str) -> Result<(Option<File>, Deliver), Error> {
        let (bucket, key) = (Arc::clone(&self.bucket), key(&format!("{}{name}", self.prefix))?);
        let deliver = move |file: File| {
            let upload = self.network.run(async move { Upload::send(&bucket, key, &file).await })?;
            lock(&self.uploads).push(upload);
            Ok(())
        };
        Ok((None, Box::new(deliver)))
    }

    /// S3 cannot show many keys in one step. The marker comes last, and a failure takes back what has been shown.
    fn publish(&self) -> Result<(), Error> {
        self.check_empty()?;
        let (bucket, marker) = (Arc::clone(&self.bucket), key(&format!("{}{MARKER}", self.prefix))?);
        let uploads = std::mem::take(&mut *lock(&self.uploads));
        self.network.run(async move {
            let (bucket, uploads) = (&*bucket, &uploads);
            let completed = stream::iter(0..uploads.len()).map(|index| uploads[index].complete(bucket));
            // Every request ends before any is taken back.
            let mut outcome = completed.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await.into_iter().collect();
            if let Ok(()) = outcome {
                outcome = put(bucket, &marker, PutPayload::new()).await;
            }
            if outcome.is_err() {
                let withdrawals = uploads.iter().map(|upload| withdraw(bucket, upload)).collect::<Vec<_>>();
                futures::future::join_all(withdrawals).await;
            }
            outcome
        })
    }
}

async fn withdraw(bucket: &Bucket, upload: &Upload) {
    upload.abort(bucket).await;
    let _ = bucket.call(Duration::ZERO, |client| async move { client.delete(&upload.key).await }).await;
}

impl Drop for Folder {
    fn drop(&mut self) {
        let (bucket, uploads) = (Arc::clone(&self.bucket), std::mem::take(&mut *lock(&self.uploads)));
        let _ = self.network.run(async move {
            futures::future::join_all(uploads.iter().map(|upload| upload.abort(&bucket)).collect::<Vec<_>>()).await;
            Ok(())
        });
    }
}
