//! How long to keep trying.

use std::time::{Duration, Instant};

use super::setting;
use crate::Error;
use crate::error::Kind;

const SETTING: &str = "HEADRIG_RETRY_SECONDS";
const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// How long tries may gain nothing. All other limits are fractions or multiples of it.
#[derive(Clone, Copy)]
pub(super) struct Patience(Duration);

impl Patience {
    pub(super) fn from_env() -> Result<Patience, Error> {
        match setting(SETTING).map_or(Ok(30), |text| text.parse::<u16>()) {
            Ok(seconds @ 1..) => Ok(Patience(Duration::from_secs(seconds.into()))),
            _ => Err(Error::new(format!("{SETTING} must be a whole number from 1 to {}", u16::MAX))),
        }
    }

    pub(super) fn limit(self) -> Duration {
        self.0
    }

    pub(super) fn start(self) -> Tries {
        Tries { limit: self.0, since: Instant::now(), failures: 0 }
    }

    /// Repeats a short request until it succeeds, fails for good, or time is up.
    pub(super) async fn retry<T, F>(self, attempt: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        self.retry_slow(Duration::ZERO, attempt).await
    }

    /// The same for a request that may take `extra` time when all is well.
    pub(super) async fn retry_slow<T, F>(self, extra: Duration, mut attempt: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut tries = self.start();
        loop {
            match within(tries.timeout() + extra, attempt()).await {
                Err(error) => tries.pause(error).await?,
                done => return done,
            }
        }
    }
}

/// The tries since the last gain.
pub(super) struct Tries {
    limit: Duration,
    since: Instant,
    failures: u32,
}

impl Tries {
    /// How long silence may last. A dead connection is replaced early, and then a slow server gets all that is left.
    pub(super) fn timeout(&self) -> Duration {
        let left = if self.failures == 0 { Duration::ZERO } else { self.limit.saturating_sub(self.since.elapsed()) };
        left.max(self.limit / 3)
    }

    /// Waits before the next try, or gives the error back.
    pub(super) async fn pause(&mut self, error: Error) -> Result<(), Error> {
        let (limit, asked) = match error.kind {
            Kind::Transient(asked) => (self.limit, asked.unwrap_or_default()),
            Kind::Unreachable => (self.limit / 15, Duration::ZERO),
            _ => return Err(error),
        };
        let elapsed = self.since.elapsed();
        if asked > limit * 10 {
            return Err(error.note(format!("it asks for a wait of {} s", asked.as_secs())).hint("try again later"));
        }
        if elapsed >= limit && self.failures > 0 {
            let error = error.note(format!("gave up after {} tries in {} s", self.failures + 1, elapsed.as_secs()));
            return Err(match error.kind {
                Kind::Unreachable => error,
                _ => error.hint(format!("try again later, or set {SETTING} to keep trying for longer")),
            });
        }
        // One drop after a gain is no sign of overload. Jitter keeps many downloads from coming back together.
        let backoff = (FIRST_PAUSE * ((1 << self.failures.min(7)) - 1)).mul_f64(0.5 + fastrand::f64() / 2.0);
        self.failures += 1;
        tokio::time::sleep(backoff.min(limit.saturating_sub(elapsed)).max(asked)).await;
        Ok(())
    }
}

pub(super) async fn within<T>(timeout: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| Err(Error::transient("the server went silent")))
}
