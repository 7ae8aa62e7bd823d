//! Accounts for the lines of a pass: how many were read, and which were skipped.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use datafusion::arrow::array::RecordBatch;
use headrig_scan::Decoded;

use crate::spill::Scratch;
use crate::{Error, Job, Reading, Result, lock};

/// A chunk's source, file and offset. A query that scans a table twice enters each of its chunks once.
type Place = (usize, usize, u64);

pub(crate) struct Entry<'a> {
    pub place: Place,
    pub name: &'a str,
    pub title_lines: usize,
    pub decoded: &'a Decoded,
}

#[derive(Debug)]
pub(crate) struct Ledger {
    /// Bad lines are being skipped, so each chunk is remembered.
    is_itemised: bool,
    /// Holds the bad lines as JSON, if they are to be saved.
    saved: Option<Scratch>,
    books: Mutex<Books>,
}

#[derive(Debug, Default)]
struct Books {
    totals: Totals,
    chunks: BTreeMap<Place, Account>,
}

#[derive(Debug, Default)]
struct Account {
    sound: u64,
    bad: u64,
    saved: Range<u64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    pub sound: u64,
    pub bad: u64,
    /// The rows that passed the filters in the scan.
    pub kept: u64,
    pub first_bad: Option<(Place, Error)>,
    /// The first file that has lines above its header, and how many.
    pub first_title: Option<(Place, String, usize)>,
}

impl Ledger {
    pub fn new(job: &Job, temp_dir: &Path) -> Result<Ledger> {
        let saved = job.reading.bad_lines.as_ref().map(|_| Scratch::new(temp_dir)).transpose()?;
        Ok(Ledger { is_itemised: job.readings().any(Reading::skips_bad_lines), saved, books: Mutex::default() })
    }

    pub fn enter(&self, Entry { place, name, title_lines, decoded }: Entry) -> Result<()> {
        let mut account = Account { sound: decoded.records, bad: decoded.bad_lines.len() as u64, saved: 0..0 };
        if let Some(scratch) = self.saved.as_ref().filter(|_| account.bad > 0) {
            let lines = decoded.bad_lines.iter().map(|bad| {
                format!(
                    "{}\n",
                    serde_json::json!({"file": name, "line": bad.line, "reason": bad.reason, "text": bad.text})
                )
            });
            account.saved = scratch.append(lines.collect::<String>().as_bytes())?;
        }
        let Books { totals, chunks } = &mut *lock(&self.books);
        totals.kept += decoded.batches.iter().map(RecordBatch::num_rows).sum::<usize>() as u64;
        if let Some(bad) =
            decoded.bad_lines.first().filter(|_| totals.first_bad.as_ref().is_none_or(|first| place < first.0))
        {
            totals.first_bad = Some((place, Error::bad_line(name, bad)));
        }
        if title_lines > 0 && totals.first_title.as_ref().is_none_or(|first| place < first.0) {
            totals.first_title = Some((place, name.to_owned(), title_lines));
        }
        if !self.is_itemised {
            totals.sound += account.sound;
        } else if chunks.get(&place).is_none_or(|earlier| earlier.bad < account.bad) {
            chunks.insert(place, account);
        }
        Ok(())
    }

    pub fn totals(&self) -> Totals {
        let books = lock(&self.books);
        books.chunks.values().fold(books.totals.clone(), |totals, account| Totals {
            sound: totals.sound + account.sound,
            bad: totals.bad + account.bad,
            ..totals
        })
    }

    /// Writes the bad lines in input order.
    pub fn write_bad_lines(&self, out: &mut impl Write) -> Result<()> {
        let Some(scratch) = &self.saved else { return Ok(()) };
        lock(&self.books)
            .chunks
            .values()
            .try_for_each(|account| Ok(out.write_all(&scratch.read(account.saved.clone())?)?))
    }
}
