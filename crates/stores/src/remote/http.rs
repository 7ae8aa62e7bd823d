//! One HTTP GET, and what its reply says of the file. Nothing but GET is asked of a server.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt};
use reqwest::header::{self, HeaderMap};
use reqwest::{Client, StatusCode};
use url::{Origin, Url};

use super::resume::Body;
use crate::Error;
use crate::error::{self, Kind};
use crate::sync::{Memo, lock};

#[derive(Default)]
pub(super) struct Web {
    client: Memo<(), Client>,
    /// Servers that have answered. When one of them stops, it is worth waiting for.
    reached: Mutex<HashSet<Origin>>,
    /// What earlier replies said of each address, in this pass or another.
    versions: Mutex<HashMap<String, Version>>,
}

/// How a body is packed on top of the file's own compression.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Encoding {
    #[default]
    Identity,
    /// A codec that is known by its first bytes.
    Marked,
    Deflate,
}

#[derive(Default)]
struct Version {
    tag: Option<String>,
    modified: Option<String>,
    size: Option<u64>,
    encoding: Option<Encoding>,
}

impl Web {
    pub(super) fn client(&self) -> Result<Client, Error> {
        self.client.get_or_make(&(), || {
            let builder = || {
                Client::builder()
                    .user_agent(concat!("headrig/", env!("CARGO_PKG_VERSION")))
                    // It would carry a signed query to the target of a redirect.
                    .referer(false)
                    // Under HTTP/2, downloads that wait for a reader would use up the window of the one being read.
                    .http1_only()
            };
            builder()
                .build()
                // A system that trusts no certificates can still use plain HTTP.
                .or_else(|_| builder().tls_certs_only([]).build())
                .map_err(|error| Error::new(format!("cannot set up HTTP: {}", root_cause(&error))))
        })
    }

    /// Asks for the bytes from `start` on. The server may send them all instead.
    pub(super) async fn get(&self, address: &str, start: u64) -> Result<Body, Error> {
        let url = Url::parse(address).map_err(Error::new)?;
        let origin = url.origin();
        // A body that is packed on the fly cannot be resumed.
        let mut request = self.client()?.get(url).header(header::ACCEPT_ENCODING, "identity");
        if start > 0 {
            request = request.header(header::RANGE, format!("bytes={start}-"));
        }
        let reply = request.send().await.map_err(|error| self.failure(&origin, &error))?;
        self.note_reply(origin);

        let headers = reply.headers();
        let (first, size) = match reply.status() {
            StatusCode::PARTIAL_CONTENT => content_range(headers).filter(|(first, _)| *first == start || *first == 0),
            StatusCode::RANGE_NOT_SATISFIABLE if start > 0 => return Err(Error::changed()),
            StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION | StatusCode::NO_CONTENT => {
                Some((0, reply.content_length()))
            }
            status => return Err(refusal(status, headers)),
        }
        .ok_or_else(|| Error::new("the server sent another part of the file than was asked for"))?;

        let encoding = encoding(headers)?;
        let seen = Version {
            tag: text(headers, "etag").map(|tag| tag.trim_start_matches("W/").into()),
            // A page made on request is "modified" at the time of each reply.
            modified: text(headers, "last-modified").filter(|&at| Some(at) != text(headers, "date")).map(String::from),
            size,
            encoding: Some(encoding),
        };
        let is_versioned = seen.tag.is_some() || seen.modified.is_some();
        let end = self.agree(address, seen)?;
        let chunks = reply.bytes_stream().map_err(|error| broken(&error)).boxed();
        Ok(Body { start: first, end, is_versioned, encoding, chunks })
    }

    /// Holds a body that has ended against earlier ones, since a server need not tell the size in advance.
    pub(super) fn note_size(&self, address: &str, size: u64) -> Result<(), Error> {
        self.agree(address, Version { size: Some(size), ..Version::default() }).map(drop)
    }

    /// Adds to what is known of an address, and gives its size. A contradiction means that the file has changed.
    fn agree(&self, address: &str, seen: Version) -> Result<Option<u64>, Error> {
        fn merge<T: PartialEq>(known: &mut Option<T>, seen: Option<T>) -> bool {
            match (&*known, seen) {
                (Some(known), Some(seen)) => return *known == seen,
                (None, seen) => *known = seen,
                (Some(_), None) => {}
            }
            true
        }
        let mut versions = lock(&self.versions);
        let known = versions.entry(address.into()).or_default();
        // Mirrors of one file differ in its time, so a tag has the last word.
        let has_tags = known.tag.is_some() && seen.tag.is_some();
        let is_same = merge(&mut known.tag, seen.tag)
            && (merge(&mut known.modified, seen.modified) || has_tags)
            && merge(&mut known.size, seen.size)
            && merge(&mut known.encoding, seen.encoding);
        if is_same { Ok(known.size) } else { Err(Error::changed()) }
    }

    pub(super) fn note_reply(&self, origin: Origin) {
        lock(&self.reached).insert(origin);
    }

    /// Why a request got no reply.
    pub(super) fn failure(&self, origin: &Origin, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause = root_cause(error);
        match error::chain(error).find_map(|link| link.downcast_ref::<reqwest::Error>()) {
            Some(error) if error.is_redirect() || error.is_builder() => Error::new(cause),
            Some(error) if error.is_connect() && !lock(&self.reached).contains(origin) => {
                let hint = if cause.contains("certificate") {
                    "to trust a private certificate authority, name its PEM file in SSL_CERT_FILE"
                } else {
                    "check the address, and any proxy in HTTP_PROXY or HTTPS_PROXY"
                };
                let server = origin.ascii_serialization();
                Error::new(format!("cannot connect to {server}: {cause}")).kind(Kind::Unreachable).hint(hint)
            }
            _ => broken(error),
        }
    }
}

pub(super) fn broken(error: &(dyn std::error::Error + 'static)) -> Error {
    Error::transient(format!("the connection broke: {}", root_cause(error)))
}

/// The innermost message. The outer ones say little, and hold the address with its secrets.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = error::chain(error).last().unwrap_or(error);
    if root.is::<reqwest::Error>() { "the request failed".into() } else { root.to_string() }
}

/// The error for a reply that is no success. Its body is left out, as it may repeat the request.
pub(super) fn refusal(status: StatusCode, headers: &HeaderMap) -> Error {
    let kind = match status.as_u16() {
        404 | 410 => Kind::Missing,
        401 | 403 => Kind::Denied,
        501 | 505 => Kind::Other,
        408 | 429 | 500.. => Kind::Transient(retry_after(headers)),
        _ => Kind::Other,
    };
    Error::new(format!("the server answered {status}")).kind(kind)
}

pub(super) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// Seconds, or a date. That is held against the server's clock, if it tells the time.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let time = |name| Some(DateTime::parse_from_rfc2822(text(headers, name)?).ok()?.to_utc());
    match text(headers, "retry-after")?.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => (time("retry-after")? - time("date").unwrap_or_else(Utc::now)).to_std().ok(),
    }
}

/// The first byte and the size of the whole file, from `bytes 100-199/500`.
fn content_range(headers: &HeaderMap) -> Option<(u64, Option<u64>)> {
    let (range, size) = text(headers, "content-range")?.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()))
}

fn encoding(headers: &HeaderMap) -> Result<Encoding, Error> {
    match text(headers, "content-encoding").unwrap_or_default().to_ascii_lowercase().as_str() {
        "gzip" | "x-gzip" | "zstd" => Ok(Encoding::Marked),
        "deflate" => Ok(Encoding::Deflate),
        name @ ("br" | "compress") => Err(Error::new(format!("the reply is packed as {name}, which is not supported"))
            .hint("pipe it in: curl --compressed ADDRESS | headrig ... -")),
        // Uploaders also put character sets and the like here.
        _ => Ok(Encoding::Identity),
    }
}
