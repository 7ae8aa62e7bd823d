//! Turns a feed into streams of batches: one for each thread, or a single one in input order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use futures::{StreamExt, future, stream};
use headrig_scan::{self as scan, Decoded, Decoder, OnBadLine};

use super::TableSpec;
use super::feed::{Cursor, Feed, Order, Unit};
use super::ledger::Entry;
use crate::monitor::Stage;
use crate::pass::Pass;
use crate::{Batches, Error, Result, lock};

/// Operators pay for each batch, and reading chunks drives their tables out of the cache. So batches are handed on
/// together once they reach one of these sizes, and joined unless there are only a few.
const BATCH_ROWS: usize = 16_384;
const BATCH_BYTES: usize = 1 << 20;
/// About how much text one task of an ordered scan parses.
const TASK_BYTES: usize = 700 << 10;

/// One running scan of a table.
#[derive(Clone)]
pub(crate) struct Scan {
    pub pass: Arc<Pass>,
    pub table: Arc<TableSpec>,
    pub plan: Arc<scan::Plan>,
    pub feed: Arc<Feed>,
}

/// What one unit of the feed gave.
struct Yield {
    file: usize,
    offset: u64,
    bytes: usize,
    lines: Range<u64>,
    title_lines: usize,
    decoded: Decoded,
}

struct Parser {
    scan: Scan,
    cursor: Cursor,
    decoder: Decoder,
}

impl Parser {
    fn new(scan: Scan) -> Parser {
        Parser { cursor: Cursor::new(scan.feed.clone()), decoder: Decoder::new(scan.plan.clone()), scan }
    }

    fn next<T>(&mut self, finish: impl Fn(&Scan, Yield) -> Result<T>) -> Option<(u64, Result<T>)> {
        let Parser { scan, cursor, decoder } = self;
        cursor.next(|file, unit| {
            let source = scan.table.files.source(file);
            let bytes = if let Unit::Text(chunk) = unit { chunk.text().len() } else { TASK_BYTES };
            let other_kind = |kind: &str| {
                let cause = format!("this file is {kind} Parquet, unlike the input's first file");
                Error::other(cause)
                    .in_file(source.name)
                    .hint("narrow the input to files of one kind, as in 'folder/*.csv'")
            };
            let (offset, lines, title_lines, decoded) =
                scan.pass.host.monitor.time(Stage::Parse, || match (unit, scan.table.is_parquet) {
                    (Unit::Text(chunk), false) => {
                        let decoded =
                            decoder.decode(chunk, source).map_err(|error| Error::scanning(source.name, error))?;
                        Ok((chunk.offset, chunk.lines(), chunk.title_lines, decoded))
                    }
                    (Unit::Parquet(group), true) => Ok((group.first_row, 0..0, 0, group.decode(scan, source)?)),
                    (Unit::Text(_), true) => Err(other_kind("not")),
                    (Unit::Parquet(_), false) => Err(other_kind("in")),
                })?;
            finish(scan, Yield { file, offset, bytes, lines, title_lines, decoded })
        })
    }
}

impl Scan {
    /// Enters a unit in the ledger, or fails with its bad line if those stop the run.
    fn account(&self, Yield { file, offset, lines, title_lines, decoded, .. }: &Yield) -> Result<()> {
        let name = self.table.files.name(*file);
        if let Some(bad) = decoded.bad_lines.first().filter(|_| self.plan.on_bad_line == OnBadLine::Stop) {
            return Err(Error::bad_line(name, bad));
        }
        self.pass.ledger.enter(Entry {
            place: (self.table.source, *file, *offset),
            name,
            lines: lines.clone(),
            title_lines: *title_lines,
            decoded,
        })
    }

    /// The rows. A stream that reaches its end marks the source as finished.
    pub fn into_stream(self) -> Batches {
        let (pass, source) = (self.pass.clone(), self.table.source);
        let batches = if self.feed.order == Order::Input { self.ordered_stream() } else { self.shared_stream() };
        let at_end = stream::poll_fn(move |_| {
            lock(&pass.tally).finished.insert(source);
            Poll::Ready(None)
        });
        batches.chain(at_end).boxed()
    }

    /// One of several streams that share the feed. It does its work on the thread that polls it.
    fn shared_stream(self) -> Batches {
        let mut parser = Parser::new(self);
        let joined = std::iter::from_fn(move || {
            let (mut batches, mut rows, mut bytes) = (Vec::new(), 0, 0);
            while rows < BATCH_ROWS
                && bytes < BATCH_BYTES
                && let Some((_, next)) = parser.next(|scan, unit| scan.account(&unit).map(|()| unit.decoded.batches))
            {
                let Ok(next) = next else { return Some(next) };
                rows += next.iter().map(RecordBatch::num_rows).sum::<usize>();
                bytes += next.iter().map(RecordBatch::get_array_memory_size).sum::<usize>();
                batches.extend(next);
            }
            Some(match &batches[..] {
                [] => return None,
                [first, _, _, _, _, ..] if rows < 2 * BATCH_ROWS => {
                    concat_batches(first.schema_ref(), &batches).map(|all| vec![all]).map_err(Error::from)
                }
                _ => Ok(batches),
            })
        });
        stream::iter(joined.flat_map(|batches| match batches {
            Ok(batches) => batches.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }))
        .boxed()
    }

    /// The only stream of the feed. Units are parsed a little ahead on all threads, and handed on in input order.
    /// Rows before a bad line come before its error, so a limit can end the run first.
    fn ordered_stream(self) -> Batches {
        let (scan, parsers) = (self.clone(), Arc::new(Mutex::new(Vec::new())));
        let tasks = stream::iter(0..).map(move |number: usize| {
            let (scan, parsers) = (scan.clone(), parsers.clone());
            tokio::spawn(async move {
                let idle = lock(&parsers).pop();
                let (mut parser, mut units, mut bytes) = (idle.unwrap_or_else(|| Parser::new(scan)), Vec::new(), 0);
                // Each task wakes the reader of the stream, so it does more than one unit, unless a few may be enough.
                while bytes <= TASK_BYTES.min(number / 16 * TASK_BYTES)
                    && let Some((ticket, unit)) = parser.next(|_, unit| Ok(unit))
                {
                    bytes += unit.as_ref().map_or(TASK_BYTES, |unit| unit.bytes) + 1;
                    units.push((ticket, unit));
                }
                lock(&parsers).push(parser);
                units
            })
        });
        // A task takes its units when it runs, which need not be in the order of spawning. So the stream ends only
        // after as many tasks have found nothing as can be under way.
        let ahead = 3 * self.pass.host.threads;
        let (mut early, mut due, mut idle) = (BTreeMap::new(), 0, 0);
        let in_order = tasks.buffered(ahead).scan((), move |(), task| {
            let mut ready = Vec::new();
            match task {
                Ok(units) if units.is_empty() => idle += 1,
                Ok(units) => early.extend(units),
                Err(panic) => ready.push(Err(panic.into())),
            }
            while let Some(unit) = early.remove(&due) {
                due += 1;
                ready.push(unit);
            }
            future::ready((idle <= ahead).then(|| stream::iter(ready)))
        });
        let batches = in_order.flatten().flat_map(move |unit| {
            let (batches, failure) = match unit {
                Ok(unit) => (unit.decoded.batches.clone(), self.account(&unit).err()),
                Err(error) => (Vec::new(), Some(error)),
            };
            stream::iter(batches.into_iter().map(Ok).chain(failure.map(Err)))
        });
        batches.boxed()
    }
}
