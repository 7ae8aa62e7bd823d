//! A series for each key, kept sparse: only periods with events take room.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_ord::ord::make_comparator;
use arrow_schema::{Schema, SortOptions};

use super::{Room, at_most, kept_keys, mismatch};
use crate::cells::Cells;
use crate::numbers::Numbers;
use crate::timeline::{Clock, Timeline, integers};
use crate::{Error, Period, printable};

const MOST_POINTS: usize = 10_000_000;
const MOST_PERIODS: usize = 100_000;

/// A trend whose periods are not known yet.
pub(crate) struct TrendRows {
    series: Series,
    clock: Clock,
    /// The start of each point's period.
    starts: Vec<i64>,
    /// The keys of the last row, whose series may go on in the next batch.
    last: Option<Vec<ArrayRef>>,
    room: Room,
}

pub(crate) struct Series {
    pub keys: Cells,
    pub measure: String,
    pub totals: Numbers,
    /// The points of all series, one series after another.
    pub points: Numbers,
    /// The index of each series' first point.
    firsts: Vec<usize>,
    /// All series, kept or not.
    pub seen: usize,
}

pub(crate) struct Trend {
    pub series: Series,
    pub timeline: Timeline,
    /// Each point's place in the timeline.
    pub periods: Vec<u32>,
}

impl TrendRows {
    pub fn new(schema: &Schema, keys: usize, room: Room) -> Result<TrendRows, Error> {
        let Some((keys, [period, measure, _total])) = schema.fields().split_at_checked(keys) else {
            return Err(mismatch("keys, period, a measure and total"));
        };
        let series = Series {
            keys: Cells::new(keys, room.longest_value()),
            measure: printable(measure.name()).into(),
            totals: Numbers::default(),
            points: Numbers::default(),
            firsts: Vec::new(),
            seen: 0,
        };
        Ok(TrendRows { series, clock: Clock::of(period.data_type())?, starts: Vec::new(), last: None, room })
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<(), Error> {
        let (keys, rest) = batch.columns().split_at(self.series.keys.fields.len());
        let firsts = self.first_rows(keys, batch.num_rows())?;
        let series = &mut self.series;
        let was_full = series.seen > series.keys.len();
        let kept = self.room.take(series.seen, firsts.len(), "keep fewer with --top or --min-total")?;
        series.seen += firsts.len();
        if was_full {
            return Ok(());
        }
        let rows = firsts.get(kept).copied().unwrap_or(batch.num_rows());
        let advice = "keep fewer keys with --top or --min-total, or take longer periods with --every";
        at_most(self.starts.len() + rows, MOST_POINTS, "points", advice)?;

        let firsts = firsts[..kept].iter().copied();
        series.keys.extend(keys, firsts.clone())?;
        series.totals.extend(&rest[2], firsts.clone())?;
        series.firsts.extend(firsts.map(|row| self.starts.len() + row));
        series.points.extend(&rest[1], 0..rows)?;
        self.starts.extend_from_slice(&integers(&rest[0])?.values()[..rows]);
        Ok(())
    }

    /// The rows at which a new series starts. Keys are compared as values, since two may read alike.
    fn first_rows(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<usize>, Error> {
        let mut differs = vec![false; rows];
        differs[0] = self.last.is_none();
        for (column, key) in keys.iter().enumerate() {
            if let Some(last) = &self.last {
                differs[0] |= make_comparator(&last[column], key, SortOptions::default())?(0, 0).is_ne();
            }
            let compare = make_comparator(key, key, SortOptions::default())?;
            for (row, differs) in differs.iter_mut().enumerate().skip(1) {
                *differs |= compare(row - 1, row).is_ne();
            }
        }
        self.last = Some(keys.iter().map(|key| key.slice(rows - 1, 1)).collect());
        Ok((0..rows).filter(|&row| differs[row]).collect())
    }

    pub fn finish(self, periods: &[Period]) -> Trend {
        let (timeline, periods) = Timeline::new(periods, self.clock, &self.starts);
        Trend { series: self.series, timeline, periods }
    }
}

impl Trend {
    /// The number of series that were kept.
    pub fn len(&self) -> usize {
        self.series.firsts.len()
    }

    /// Fails if a chart could not hold every period.
    pub fn for_chart(self) -> Result<Trend, Error> {
        at_most(self.timeline.len(), MOST_PERIODS, "periods", "take longer ones with --every").map(|()| self)
    }

    /// `views of 300 keys, 2013-06-01 to 2013-06-30 (UTC)`.
    pub fn summary(&self) -> String {
        let Series { keys, measure, seen, .. } = &self.series;
        let keys = if keys.fields.is_empty() { String::new() } else { format!(" of {}", kept_keys(self.len(), *seen)) };
        format!("{measure}{keys}, {}", self.timeline.span())
    }

    pub fn points(&self, series: usize) -> Range<usize> {
        let firsts = &self.series.firsts;
        firsts[series]..firsts.get(series + 1).copied().unwrap_or(self.periods.len())
    }

    /// A value for every period: zero where the key had no events, `None` where there was no input.
    pub fn values(&self, series: usize) -> Vec<Option<f64>> {
        let mut values: Vec<_> = self.timeline.periods.iter().map(|period| period.has_input.then_some(0.0)).collect();
        for point in self.points(series) {
            values[self.periods[point] as usize] = Some(self.series.points.values[point]);
        }
        values
    }
}
