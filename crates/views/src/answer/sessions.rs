//! A summary of sessions, whose size does not depend on their number, nor its figures on their order.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, RecordBatch, StructArray};
use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};

use super::histogram::{Bar, Histogram, Unit};
use super::{LINE_BYTES, mismatch};
use crate::cells::Cells;
use crate::numbers::{percent, whole};
use crate::timeline::{Clock, SECOND, integers};
use crate::{Error, printable};

/// Few enough that a terminal has room for the summary below them.
const FIRST_ROWS: usize = 10;
const EXAMPLES: usize = 10;
/// The events of one input that an example keeps.
const EXAMPLE_EVENTS: usize = 200;

pub(crate) struct Sessions {
    pub count: u64,
    pub inputs: Vec<Input>,
    pub clock: Clock,
    /// The keys, start and end of the rows that came first.
    pub first_rows: Cells,
    keys: Vec<FieldRef>,
    lengths: Histogram,
    durations: Histogram,
    first: i64,
    last: i64,
}

pub(crate) struct Input {
    pub name: String,
    /// The number of its events in each of the first rows.
    pub first_lengths: Vec<u64>,
    /// Which field of an event is its time.
    time: usize,
    sessions: u64,
    events: u64,
    /// Each input has its own examples, so that a rare one is seen too. In order.
    examples: Vec<Example>,
}

pub(crate) struct Example {
    rank: u64,
    pub label: String,
    pub start: i64,
    pub end: i64,
    /// All events, kept or not.
    pub length: u64,
    pub events: Vec<Event>,
}

pub(crate) struct Event {
    pub input: usize,
    pub time: i64,
    /// Its other fields.
    pub details: String,
}

/// A titled set of bars.
#[derive(serde::Serialize)]
pub(crate) struct Panel {
    pub title: &'static str,
    pub bars: Vec<Bar>,
}

impl Sessions {
    pub fn new(schema: &Schema, keys: usize, time: &str) -> Result<Sessions, Error> {
        let Some((keys, [start, _end, lists @ ..])) = schema.fields().split_at_checked(keys) else {
            return Err(mismatch("keys, start, end and lists of events"));
        };
        Ok(Sessions {
            count: 0,
            inputs: lists.iter().map(|list| Input::new(list, time)).collect::<Result<_, _>>()?,
            clock: Clock::of(start.data_type())?,
            first_rows: Cells::new(&schema.fields()[..keys.len() + 2], LINE_BYTES),
            keys: keys.to_vec(),
            lengths: Histogram::new(Unit::Events),
            durations: Histogram::new(Unit::Seconds),
            first: i64::MAX,
            last: i64::MIN,
        })
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<(), Error> {
        let (keys, rest) = batch.columns().split_at(self.keys.len());
        let (starts, ends) = (integers(&rest[0])?, integers(&rest[1])?);
        let lists = rest[2..].iter().map(as_list).collect::<Result<Vec<_>, _>>()?;
        let quota = (EXAMPLES / lists.len().max(1)).max(2);
        let first = 0..batch.num_rows().min(FIRST_ROWS - self.first_rows.len());
        self.first_rows.extend(batch.columns(), first.clone())?;
        for (input, list) in self.inputs.iter_mut().zip(&lists) {
            input.first_lengths.extend(first.clone().map(|row| events_of(list, row).len() as u64));
        }
        self.count += batch.num_rows() as u64;
        for (row, (&start, &end)) in starts.values().iter().zip(ends.values()).enumerate() {
            let length = lists.iter().map(|list| events_of(list, row).len() as u64).sum();
            self.lengths.add(length);
            self.durations.add(end.abs_diff(start) / SECOND as u64);
            self.first = self.first.min(start);
            self.last = self.last.max(end);

            let rank = rank(start, end, length);
            for (index, list) in lists.iter().enumerate() {
                let (input, events) = (&mut self.inputs[index], events_of(list, row).len() as u64);
                input.sessions += u64::from(events > 0);
                input.events += events;
                if input.examples.get(quota - 1).is_some_and(|worst| worst.rank < rank) || events == 0 {
                    continue;
                }
                let mut cells = Cells::new(&self.keys, LINE_BYTES);
                cells.extend(keys, row..row + 1)?;
                let mut example = Example { rank, label: cells.label(0).into(), start, end, length, events: vec![] };
                let place = input.examples.partition_point(|other| other.order(&example).is_le());
                if place < quota {
                    example.events = self.events(&lists, row)?;
                    self.inputs[index].examples.insert(place, example);
                    self.inputs[index].examples.truncate(quota);
                }
            }
        }
        Ok(())
    }

    fn events(&self, lists: &[ListArray], row: usize) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        for (index, (input, list)) in self.inputs.iter().zip(lists).enumerate() {
            let rows = events_of(list, row);
            let kept = list.values().slice(rows.start, rows.len().min(EXAMPLE_EVENTS));
            let kept: &StructArray = kept.as_struct_opt().ok_or_else(|| mismatch("events that are structs"))?;
            let times = kept.columns().get(input.time).ok_or_else(|| mismatch("a time in each event"))?;
            let times = integers(&arrow_cast::cast(times, &DataType::Timestamp(TimeUnit::Microsecond, None))?)?;
            let mut cells = Cells::new(kept.fields(), LINE_BYTES / 10);
            cells.extend(kept.columns(), 0..kept.len())?;
            for (event, &time) in times.values().iter().enumerate() {
                let fields = cells.names().zip(&cells.columns).enumerate().filter(|&(field, _)| field != input.time);
                let details: Vec<_> =
                    fields.map(|(_, (name, texts))| format!("{name}: {}", texts.get(event))).collect();
                events.push(Event { input: index, time, details: details.join(", ") });
            }
        }
        events.sort_by_key(|event| event.time);
        Ok(events)
    }

    /// The headline figures, each with its name.
    pub fn figures(&self) -> Vec<(&'static str, String)> {
        let mut figures = vec![
            ("sessions", whole(self.count)),
            ("events", whole(self.inputs.iter().map(|input| input.events).sum())),
        ];
        if self.count > 0 {
            figures.extend([("median events", self.lengths.median()), ("median duration", self.durations.median())]);
        }
        figures
    }

    pub fn panels(&self) -> Vec<Panel> {
        if self.count == 0 {
            return Vec::new();
        }
        let mut panels = vec![
            Panel { title: "Events in a session", bars: self.lengths.bars() },
            Panel { title: "Duration", bars: self.durations.bars() },
        ];
        if self.inputs.len() > 1 {
            let share = |input: &Input| Bar {
                label: input.name.clone(),
                count: input.sessions,
                share: percent(input.sessions, self.count),
            };
            panels.push(Panel { title: "Sessions that have", bars: self.inputs.iter().map(share).collect() });
        }
        panels
    }

    /// From the first event to the last.
    pub fn span(&self) -> String {
        if self.count == 0 {
            return "no sessions".into();
        }
        self.clock.with_zone(format!("{} to {}", self.clock.moment(self.first), self.clock.moment(self.last)))
    }

    /// A few sessions, by start.
    pub fn examples(&self) -> Vec<&Example> {
        let mut examples: Vec<_> = self.inputs.iter().flat_map(|input| &input.examples).collect();
        examples.sort_by(|a, b| a.start.cmp(&b.start).then(a.order(b)));
        examples.dedup_by(|a, b| a.order(b).is_eq());
        examples
    }
}

impl Input {
    fn new(list: &FieldRef, time: &str) -> Result<Input, Error> {
        let (DataType::List(item) | DataType::LargeList(item)) = list.data_type() else {
            return Err(mismatch("a list of events for each input"));
        };
        let DataType::Struct(fields) = item.data_type() else { return Err(mismatch("events that are structs")) };
        let times = fields.iter().enumerate().filter(|(_, field)| matches!(field.data_type(), DataType::Timestamp(..)));
        let (time, _) =
            times.min_by_key(|(_, field)| field.name() != time).ok_or_else(|| mismatch("a time in each event"))?;
        let name = printable(list.name()).into();
        Ok(Input { name, first_lengths: Vec::new(), time, sessions: 0, events: 0, examples: Vec::new() })
    }
}

impl Example {
    fn order(&self, other: &Example) -> Ordering {
        (self.rank, &self.label, self.start).cmp(&(other.rank, &other.label, other.start))
    }
}

/// The sessions of lowest rank are the examples. It is a hash, so they are a fair draw that is the same in every
/// run, except that sessions too short to make a timeline come last.
fn rank(start: i64, end: i64, length: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = (start as u64).wrapping_mul(ODD).rotate_left(32) ^ end as u64 ^ length;
    mixed.wrapping_mul(ODD) >> 1 | u64::from(length < 3) << 63
}

fn as_list(array: &ArrayRef) -> Result<ListArray, Error> {
    match array.data_type() {
        DataType::LargeList(item) => Ok(arrow_cast::cast(array, &DataType::List(item.clone()))?.as_list().clone()),
        _ => array.as_list_opt().cloned().ok_or_else(|| mismatch("a list of events for each input")),
    }
}

fn events_of(list: &ListArray, row: usize) -> Range<usize> {
    let offsets = list.value_offsets();
    if list.is_null(row) { 0..0 } else { offsets[row] as usize..offsets[row + 1] as usize }
}
