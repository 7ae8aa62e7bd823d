//! Shares the reading of an input among threads.
//!
//! The input is a list of [pieces](Piece). A thread locks a piece, reads and
//! unpacks one chunk, and parses that after unlocking. It keeps to a piece of its own while there are any, and then
//! joins another's, so that with one gzip file one thread inflates while the others parse.
//!
//! A failure is reported only once everything before it has been read, so it is the first in the input on any run.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use headrig_scan::{Chunk, Chunks, Opened};
use headrig_stores::Prefetch;

use super::files::{Files, Purpose};
use super::parquet::{RowGroup, RowGroups};
use super::piece::Piece;
use crate::host::Host;
use crate::monitor::Stage;
use crate::{Error, ErrorKind, Result, lock};

/// A chunk of this size stays in the processor's caches, and has enough rows even if they are wide.
const CHUNK: usize = 384 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// Chunks are taken in input order, and numbered so.
    Input,
    Any,
}

/// What a thread takes from the feed at once.
pub(crate) enum Unit<'a> {
    Text(&'a Chunk),
    Parquet(RowGroup),
}

pub(crate) struct Feed {
    pub host: Arc<Host>,
    pub files: Arc<Files>,
    pieces: Vec<Piece>,
    pub order: Order,
    tickets: AtomicU64,
    state: Mutex<State>,
    idle: Condvar,
    told: Once,
    _prefetch: Prefetch,
}

#[derive(Default)]
struct State {
    /// How many pieces have been started.
    started: usize,
    open: Vec<Arc<Slot>>,
    /// How many threads are reading or parsing.
    busy: usize,
    /// The lines in each piece that has been read to its end.
    lines: Vec<u64>,
    /// The earliest failure so far, with its piece and ticket.
    failure: Option<((usize, u64), Error)>,
}

struct Slot {
    piece: usize,
    reader: Mutex<Reader>,
}

enum Reader {
    Unopened,
    Text(Box<Chunks>),
    Parquet(RowGroups),
    Finished,
}

impl Feed {
    pub fn new(host: Arc<Host>, files: Arc<Files>, pieces: Vec<Piece>, order: Order) -> Feed {
        let whole: Vec<_> =
            pieces.iter().filter(|piece| piece.range.is_none()).map(|piece| files.object(piece.file).clone()).collect();
        files.announce(&host.monitor);
        let state = Mutex::new(State { lines: vec![0; pieces.len()], ..State::default() });
        Feed {
            _prefetch: host.stores.prefetch(&whole),
            host,
            files,
            pieces,
            order,
            tickets: 0.into(),
            state,
            idle: Condvar::new(),
            told: Once::new(),
        }
    }

    /// The piece to read from next.
    fn assign(&self) -> Option<Arc<Slot>> {
        let mut state = lock(&self.state);
        let may_start = state.started < self.pieces.len() && state.failure.is_none();
        if may_start && (self.order == Order::Any || state.open.is_empty()) {
            let slot = Arc::new(Slot { piece: state.started, reader: Mutex::new(Reader::Unopened) });
            state.started += 1;
            state.open.push(slot.clone());
            return Some(slot);
        }
        state.open.iter().min_by_key(|slot| Arc::strong_count(slot)).cloned()
    }

    fn open(&self, piece: &Piece) -> Result<Reader> {
        let (host, files) = (&self.host, &self.files);
        let range = piece.range.clone().unwrap_or(0..u64::MAX);
        if range.start > 0 {
            return Ok(match &piece.layout {
                Some(layout) => Reader::Text(files.open_piece(host, piece.file, layout, range, Purpose::Pass)?.into()),
                None => Reader::Parquet(RowGroups::open(host, files, piece.file)?.within(range)),
            });
        }
        host.monitor.advance(|progress| progress.files += 1);
        Ok(match files.open(host, piece.file, range.end, Purpose::Pass)? {
            Opened::Text(chunks) => {
                if chunks.layout().lacks_header() && files.has_header_elsewhere(piece.file) {
                    let name = files.name(piece.file);
                    self.told.call_once(|| {
                        host.monitor.notice(&format!(
                            "{name}: the first row is not like the first file's header, so it is read as data"
                        ))
                    });
                }
                Reader::Text(chunks.until(range.end).into())
            }
            Opened::Parquet => Reader::Parquet(RowGroups::open(host, files, piece.file)?.within(range)),
            Opened::Empty => Reader::Finished,
        })
    }

    /// Takes the next unit of a piece, or finishes the piece.
    fn read<'a>(&self, piece: usize, reader: &mut Reader, chunk: &'a mut Chunk) -> Result<Option<Unit<'a>>> {
        self.host.monitor.check()?;
        if let Reader::Unopened = reader {
            *reader = self.open(&self.pieces[piece])?;
        }
        match reader {
            Reader::Text(chunks) => {
                let name = self.files.name(self.pieces[piece].file);
                // A codec's state moves between processors' caches whenever another thread takes over.
                let size = if chunks.is_plain() { CHUNK } else { 2 * CHUNK };
                if chunks.read(chunk, size).map_err(|error| Error::scanning(name, error))? {
                    if self.pieces[piece].range.is_some() && chunk.has_quotes() {
                        return Err(Error::new(ErrorKind::Unsplittable, "has quotes").in_file(name));
                    }
                    return Ok(Some(Unit::Text(chunk)));
                }
                lock(&self.state).lines[piece] = chunks.lines();
                Ok(None)
            }
            Reader::Parquet(groups) => Ok(groups.next().map(Unit::Parquet)),
            Reader::Unopened | Reader::Finished => Ok(None),
        }
    }

    fn fail(&self, place: (usize, u64), error: Error) {
        let mut state = lock(&self.state);
        state.open.retain(|slot| slot.piece < place.0);
        if state.failure.as_ref().is_none_or(|(earliest, _)| place < *earliest) {
            state.failure = Some((place, error));
        }
    }

    fn is_past_failure(&self, piece: usize) -> bool {
        lock(&self.state).failure.as_ref().is_some_and(|((failed, _), _)| piece >= *failed)
    }

    /// The earliest failure, once no thread can find an earlier one.
    fn verdict(&self) -> Option<Error> {
        let waiting = |state: &mut State| state.failure.is_some() && state.busy > 0;
        let state = self.idle.wait_while(lock(&self.state), waiting).unwrap_or_else(PoisonError::into_inner);
        let ((piece, _), error) = state.failure.clone()?;
        let earlier = (0..piece).rev().take_while(|&other| self.pieces[other].file == self.pieces[piece].file);
        let first = &self.pieces[earlier.clone().last().unwrap_or(piece)];
        let lines: u64 = earlier.map(|other| state.lines[other]).sum();
        drop(state);
        Some(match error.line().map(|_| self.lines_before(first)) {
            Some(Ok(before)) => error.after_lines(before + lines),
            Some(Err(earlier)) => earlier,
            None => error,
        })
    }

    /// Counts the lines that other workers were given.
    fn lines_before(&self, piece: &Piece) -> Result<u64> {
        let (file, end, mut chunk) = (piece.file, piece.start(), Chunk::default());
        let opened = (end > 0).then(|| self.files.open(&self.host, file, end, Purpose::Sample)).transpose()?;
        let Some(Opened::Text(chunks)) = opened else { return Ok(0) };
        let mut chunks = chunks.until(end);
        while chunks.read(&mut chunk, CHUNK).map_err(|error| Error::scanning(self.files.name(file), error))? {
            self.host.monitor.check()?;
        }
        Ok(chunks.lines())
    }
}

/// Counts a thread as busy until it is dropped.
struct Busy<'a>(&'a Feed);

impl<'a> Busy<'a> {
    fn new(feed: &'a Feed) -> Busy<'a> {
        lock(&feed.state).busy += 1;
        Busy(feed)
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.busy -= 1;
        if state.failure.is_some() {
            self.0.idle.notify_all();
        }
    }
}

/// Reading a chunk takes about as long as waking a thread, so a short wait is spent awake.
fn lock_eagerly(reader: &Mutex<Reader>) -> MutexGuard<'_, Reader> {
    let start = Instant::now();
    loop {
        match reader.try_lock() {
            Ok(guard) => return guard,
            Err(_) if start.elapsed() > Duration::from_micros(300) => return lock(reader),
            Err(_) => std::thread::yield_now(),
        }
    }
}

/// One thread's place in a feed.
pub(crate) struct Cursor {
    feed: Arc<Feed>,
    slot: Option<Arc<Slot>>,
    chunk: Chunk,
}

impl Cursor {
    pub fn new(feed: Arc<Feed>) -> Cursor {
        Cursor { feed, slot: None, chunk: Chunk::default() }
    }

    /// Hands a unit and its file to `process`, and returns the outcome with a ticket, or `None` at the end.
    /// Under [`Order::Input`], tickets count from 0 in input order, and the caller finds the first failure by them.
    pub fn next<T>(&mut self, mut process: impl FnMut(usize, Unit) -> Result<T>) -> Option<(u64, Result<T>)> {
        let feed = self.feed.clone();
        while let Some(slot) =
            self.slot.take().filter(|slot| !feed.is_past_failure(slot.piece)).or_else(|| feed.assign())
        {
            let _busy = Busy::new(&feed);
            let mut reader = lock_eagerly(&slot.reader);
            let unit = feed.host.monitor.time(Stage::Read, || feed.read(slot.piece, &mut reader, &mut self.chunk));
            if !matches!(unit, Ok(Some(_))) {
                *reader = Reader::Finished;
            }
            let Some(unit) = unit.transpose() else {
                lock(&feed.state).open.retain(|open| open.piece != slot.piece);
                continue;
            };
            let ticket = feed.tickets.fetch_add(1, Relaxed);
            drop(reader);
            match unit.and_then(|unit| process(feed.pieces[slot.piece].file, unit)) {
                Err(error) if feed.order == Order::Any && error.kind() != ErrorKind::Interrupted => {
                    // After a misfit all is read again, so no thread need go on.
                    let place = if error.kind() == ErrorKind::Misfit { (0, 0) } else { (slot.piece, ticket) };
                    feed.fail(place, error);
                }
                outcome => {
                    self.slot = Some(slot);
                    return Some((ticket, outcome));
                }
            }
        }
        feed.verdict().map(|error| (0, Err(error)))
    }
}
