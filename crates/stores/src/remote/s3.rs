//! Listing and reading one S3 bucket. object_store signs and parses; its retries and timeouts are off.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};

use super::StoredFile;
use super::aws::{AwsSettings, Signing};
use super::http::Web;
use super::resume::ChunkStream;
use super::retry::Patience;
use super::s3_transport::{Transport, failure};
use super::walk::Listing;
use crate::Error;
use crate::error::Kind;
use crate::sync::{Memo, lock};

pub(super) struct Bucket {
    builder: AmazonS3Builder,
    web: Arc<Web>,
    patience: Patience,
    pub(super) signing: Signing,
    /// A guess, until a refusal names the right one.
    region: Arc<Mutex<String>>,
    clients: Memo<String, AmazonS3>,
}

pub(super) fn key(path: &str) -> Result<Path, Error> {
    Path::parse(path).map_err(|_| Error::new("a key with //, a . or .. folder or a control character is not supported"))
}

fn stored(meta: ObjectMeta) -> StoredFile {
    StoredFile { path: meta.location.into(), size: meta.size, version: meta.e_tag }
}

impl Bucket {
    pub(super) fn new(name: &str, web: &Arc<Web>, patience: Patience) -> Result<Bucket, Error> {
        let AwsSettings { builder, region, signing } = AwsSettings::from_env()?;
        let builder = builder.with_bucket_name(name).with_retry(RetryConfig { max_retries: 0, ..Default::default() });
        let region = Arc::new(Mutex::new(region));
        Ok(Bucket { builder, web: Arc::clone(web), patience, signing, region, clients: Memo::default() })
    }

    fn client(&self) -> Result<AmazonS3, Error> {
        let region = lock(&self.region).clone();
        self.clients.get_or_make(&region, || {
            let transport = Transport {
                web: Arc::clone(&self.web),
                signing: self.signing,
                region: region.clone(),
                bucket_region: Arc::clone(&self.region),
            };
            self.builder.clone().with_region(&region).with_http_connector(transport).build().map_err(failure)
        })
    }

    /// Makes a request, with retries. `extra` is the time that it may take when all is well.
    pub(super) async fn call<T, F>(&self, extra: Duration, request: impl Fn(AmazonS3) -> F) -> Result<T, Error>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let attempt = || {
            let request = self.client().map(&request);
            async { request?.await.map_err(failure) }
        };
        self.patience.retry_slow(extra, attempt).await
    }

    pub(super) async fn stat(&self, path: &str) -> Result<Option<StoredFile>, Error> {
        let key = &key(path)?;
        match self.call(Duration::ZERO, |client| async move { client.head(key).await }).await {
            Err(error) if error.kind == Kind::Missing => Ok(None),
            meta => meta.map(stored).map(Some),
        }
    }

    pub(super) async fn page(
        &self,
        prefix: &str,
        options: &PaginatedListOptions,
    ) -> Result<PaginatedListResult, Error> {
        let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
        self.call(Duration::ZERO, |client| async move { client.list_paginated(prefix, options.clone()).await }).await
    }

    /// What is in `folder` and starts with `prefix`. With no prefix, the files at every depth.
    pub(super) async fn list(&self, folder: &str, prefix: Option<&str>) -> Result<Listing, Error> {
        let start = format!("{folder}{}", prefix.unwrap_or_default());
        let mut options = PaginatedListOptions { delimiter: prefix.map(|_| "/".into()), ..Default::default() };
        let mut listing = Listing::default();
        loop {
            let page = self.page(&start, &options).await?;
            listing.folders.extend(page.result.common_prefixes.iter().map(|folder| format!("{folder}/")));
            for file in page.result.objects.into_iter().map(stored) {
                // Consoles mark a folder with an empty `name/`, which comes here without its slash.
                let is_marker = |last: &mut StoredFile| {
                    last.size == 0 && file.path.strip_prefix(&last.path).is_some_and(|rest| rest.starts_with('/'))
                };
                listing.files.pop_if(is_marker);
                listing.files.push(file);
            }
            options.page_token = page.page_token;
            if options.page_token.is_none() {
                listing.files.retain(|file| file.path.starts_with(&start));
                listing.folders.retain(|inner| inner.len() > folder.len());
                return Ok(listing);
            }
        }
    }

    /// One try for a range of the listed version.
    pub(super) async fn get(&self, file: &StoredFile, range: Range<u64>) -> Result<ChunkStream, Error> {
        let options = GetOptions { range: Some(range.into()), if_match: file.version.clone(), ..Default::default() };
        let reply = self.client()?.get_opts(&key(&file.path)?, options).await.map_err(failure)?;
        // Not every server heeds `If-Match`, and not every one quotes its tags in a listing.
        let tags = file.version.as_ref().zip(reply.meta.e_tag.as_ref());
        if reply.meta.size != file.size || tags.is_some_and(|(old, new)| old.trim_matches('"') != new.trim_matches('"'))
        {
            return Err(Error::changed());
        }
        Ok(reply.into_stream().map_err(failure).boxed())
    }
}
