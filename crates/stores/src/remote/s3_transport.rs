//! Carries object_store's requests, and reads refusals before it does.
//!
//! Its own errors hide `Retry-After` and the bucket's region, and quote the reply in full, which for a bad signature
//! holds the access key and the session token.

use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use url::Url;

use super::aws::Signing;
use super::http::{self, Web};
use crate::Error;
use crate::address::is_plain_word;
use crate::error::Kind;
use crate::sync::lock;

#[derive(Clone)]
pub(super) struct Transport {
    pub(super) web: Arc<Web>,
    pub(super) signing: Signing,
    /// The region that these requests are made for.
    pub(super) region: String,
    /// The one that the server has named last.
    pub(super) bucket_region: Arc<Mutex<String>>,
}

impl Transport {
    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, Error> {
        let origin = Url::parse(&request.uri().to_string()).map_err(Error::new)?.origin();
        let reply = self.web.client()?.call(request).await.map_err(|error| self.web.failure(&origin, &error))?;
        self.web.note_reply(origin);
        if reply.status().is_success() {
            return Ok(reply);
        }
        let (head, body) = reply.into_parts();
        let region = http::text(&head.headers, "x-amz-bucket-region").filter(|region| is_plain_word(region));
        if let Some(region) = region.filter(|region| *region != self.region) {
            *lock(&self.bucket_region) = region.into();
            return Err(Error::transient(format!("the bucket is in the region {region}")));
        }
        if head.status == reqwest::StatusCode::PRECONDITION_FAILED {
            return Err(Error::changed());
        }
        let error = http::refusal(head.status, &head.headers);
        let error = if error.kind == Kind::Denied { error.hint(self.signing.hint()) } else { error };
        let body = body.bytes().await.unwrap_or_default();
        Err(match error_code(&String::from_utf8_lossy(&body)) {
            Some(code @ "RequestTimeout") => error.note(code).kind(Kind::Transient(None)),
            // These are not about rights to one key, so no other request will do better.
            Some(code @ ("InvalidAccessKeyId" | "SignatureDoesNotMatch")) => error.note(code).kind(Kind::Other),
            Some(code) => error.note(code),
            None => error,
        })
    }
}

fn error_code(body: &str) -> Option<&str> {
    Some(body.split_once("<Code>")?.1.split_once("</Code>")?.0).filter(|code| is_plain_word(code))
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.send(request).await.map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").field("region", &self.region).finish_non_exhaustive()
    }
}

/// Our own error from within object_store's, or else the nearest one.
pub(super) fn failure(error: object_store::Error) -> Error {
    match Error::within(&error) {
        Some(ours) => ours.clone(),
        None if crate::error::chain(&error).any(|link| link.is::<HttpError>()) => http::broken(&error),
        // S3 can report these in the body of a 200.
        None if ["InternalError", "SlowDown"].iter().any(|code| error.to_string().contains(code)) => {
            Error::transient("the server could not finish the request")
        }
        None => Error::new(error),
    }
}
