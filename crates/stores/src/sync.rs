//! Small helpers for state shared between threads.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::mpsc::{SendError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use tokio::runtime::Runtime;

use crate::Error;

/// Locks without passing another thread's panic on: no guarded state here is left half changed by one.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let started = thread::Builder::new().name(format!("headrig-{name}")).spawn(work);
    started.map(drop).map_err(|error| Error::new(format!("cannot start a thread: {error}")))
}

/// Ends a runtime without waiting for its tasks.
///
/// Its own `shutdown_background` detaches threads just as they exit, and glibc may then read a stack that it has
/// unmapped. Here they are joined, by a thread that is detached while it cannot yet exit.
#[expect(clippy::disallowed_methods, reason = "with no thread to spare, there is no other way")]
pub fn shut_down(runtime: Runtime) {
    let (give, take) = channel::<Runtime>();
    let _ = spawn("end", move || drop(take.recv()));
    if let Err(SendError(runtime)) = give.send(runtime) {
        runtime.shutdown_background();
    }
}

/// Values made once per key. Making one blocks only those who ask for the same key, and a failure is not kept.
pub(crate) struct Memo<K, V>(Mutex<HashMap<K, Arc<Mutex<Option<V>>>>>);

impl<K: Clone + Eq + Hash, V: Clone> Memo<K, V> {
    pub(crate) fn get_or_make(&self, key: &K, make: impl FnOnce() -> Result<V, Error>) -> Result<V, Error> {
        let slot = Arc::clone(lock(&self.0).entry(key.clone()).or_default());
        let mut slot = lock(&slot);
        match &*slot {
            Some(value) => Ok(value.clone()),
            None => Ok(slot.insert(make()?).clone()),
        }
    }

    /// The value, if it is there without waiting.
    pub(crate) fn peek(&self, key: &K) -> Option<V> {
        lock(&self.0).get(key)?.try_lock().ok()?.clone()
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(Mutex::default())
    }
}
