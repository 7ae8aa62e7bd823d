//! Finds the files that a path, folder or glob names in S3 or HDFS, and asks only about folders that can match.

use futures::{StreamExt, TryStreamExt, stream};

use super::{Store, StoredFile};
use crate::Error;
use crate::error::Kind;
use crate::pattern::{self, Pattern};

const LISTINGS_AT_ONCE: usize = 16;

/// What is in a folder. Paths start at the volume's root, and those of folders end with a slash.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) files: Vec<StoredFile>,
    pub(super) folders: Vec<String>,
}

pub(super) async fn find(store: Store, path: String) -> Result<Vec<StoredFile>, Error> {
    if pattern::is_glob(&path) {
        let (base, glob) = pattern::split_base(&path);
        return walk(&store, base, &Pattern::new(glob)).await;
    }
    if path.is_empty() || path.ends_with('/') {
        return walk(&store, &path, &Pattern::new("")).await;
    }
    // A policy may open a folder and not the key of the same name. And a refused listing, unlike this, says why.
    let missing = match store.stat(&path).await {
        Ok(Some(file)) => return Ok(vec![file]),
        Ok(None) => Error::new("no such file, and no files in a folder of this name").kind(Kind::Missing),
        Err(error) if error.is_transient() => return Err(error),
        Err(error) => error,
    };
    let files = walk(&store, &format!("{path}/"), &Pattern::new("")).await?;
    if files.is_empty() { Err(missing) } else { Ok(files) }
}

async fn walk(store: &Store, base: &str, pattern: &Pattern) -> Result<Vec<StoredFile>, Error> {
    let (mut found, mut level) = (Vec::new(), vec![base.to_owned()]);
    while !level.is_empty() {
        let listings = stream::iter(std::mem::take(&mut level)).map(|folder: String| async move {
            match store {
                Store::S3(bucket) => bucket.list(&folder, pattern.next_prefix(&folder[base.len()..])).await,
                Store::Hdfs(cluster) => cluster.list(&folder).await,
            }
        });
        let mut listings = listings.buffer_unordered(LISTINGS_AT_ONCE);
        while let Some(Listing { mut files, mut folders }) = listings.try_next().await? {
            files.retain(|file| file.path.strip_prefix(base).is_some_and(|path| pattern.matches(path)));
            folders.retain(|folder| folder.strip_prefix(base).is_some_and(|path| pattern.may_enter(path)));
            found.append(&mut files);
            level.append(&mut folders);
        }
    }
    Ok(found)
}
