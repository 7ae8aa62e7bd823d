//! Which periods a time axis names, at every level of detail.

use chrono::{Datelike, NaiveDateTime};
use serde::Serialize;

use crate::timeline::{Clock, DAY, HOUR, MINUTE, Timeline};

/// The periods that start a round stretch of time. An axis takes the first set whose labels have room.
#[derive(Serialize)]
pub(crate) struct Ticks {
    /// The fewest periods between two ticks.
    pub spacing: usize,
    pub labels: Vec<(usize, String)>,
}

#[derive(Clone, Copy)]
enum Stretch {
    Seconds(i64),
    Days(i32),
    Months(i32),
}

impl Stretch {
    fn all() -> impl Iterator<Item = Stretch> {
        let seconds =
            [1, 5, 15, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY / 2].map(Stretch::Seconds);
        let months = [1, 3, 6, 12, 24, 60, 120, 600, 2400, 12_000].map(Stretch::Months);
        seconds.into_iter().chain([1, 2, 7, 14].map(Stretch::Days)).chain(months)
    }

    /// Which stretch a time lies in. Weeks start on Monday, as the calendar's first day did.
    fn number(self, time: NaiveDateTime) -> i64 {
        match self {
            Stretch::Seconds(seconds) => time.and_utc().timestamp().div_euclid(seconds),
            Stretch::Days(days) => (time.num_days_from_ce() - 1).div_euclid(days).into(),
            Stretch::Months(months) => (time.year() * 12 + time.month0() as i32).div_euclid(months).into(),
        }
    }

    fn format(self) -> &'static str {
        match self {
            Stretch::Seconds(..MINUTE) => "%H:%M:%S",
            Stretch::Seconds(_) => "%H:%M",
            Stretch::Days(_) => "%-d %b",
            Stretch::Months(..12) => "%b %Y",
            Stretch::Months(_) => "%Y",
        }
    }
}

/// From the most ticks to the fewest.
pub(crate) fn ticks(timeline: &Timeline) -> Vec<Ticks> {
    let Some(first) = timeline.periods.first() else { return Vec::new() };
    // Each period comes after a time that lies just before it.
    let mut times = vec![timeline.clock.local(first.start.saturating_sub(1))];
    times.extend((0..timeline.len()).map(|index| timeline.local(index)));
    let starts = |stretch: Stretch, index: usize| stretch.number(times[index]) != stretch.number(times[index + 1]);

    let mut sets: Vec<(Stretch, Vec<usize>)> = Vec::new();
    for stretch in Stretch::all() {
        let indices: Vec<_> = (0..timeline.len()).filter(|&index| starts(stretch, index)).collect();
        match sets.last_mut() {
            _ if indices.is_empty() => {}
            // Days are named as days, not as so many midnights.
            Some(last) if last.1 == indices && indices.len() > 1 => last.0 = stretch,
            _ => sets.push((stretch, indices)),
        }
    }
    let label = |stretch: Stretch, index: usize| match stretch {
        _ if timeline.len() == 1 => timeline.label(index),
        Stretch::Seconds(_) if starts(Stretch::Days(1), index) && !matches!(timeline.clock, Clock::TimeOfDay) => {
            times[index + 1].format(Stretch::Days(1).format()).to_string()
        }
        _ => times[index + 1].format(stretch.format()).to_string(),
    };
    let sets = sets.into_iter().map(|(stretch, indices)| Ticks {
        spacing: indices.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(timeline.len()),
        labels: indices.into_iter().map(|index| (index, label(stretch, index))).collect(),
    });
    sets.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::timeline::SECOND;

    #[test]
    fn ticks_fall_on_round_local_times_across_a_change_of_the_clocks() {
        // From midnight in Berlin on 30 March 2024; the next day has 23 hours.
        let hours: Vec<_> = (0..60).map(|hour| (1_711_753_200 + hour * HOUR) * SECOND).collect();
        let (timeline, _) = Timeline::new(&[], Clock::Zoned("Europe/Berlin".parse().unwrap()), &hours);
        let ticks = ticks(&timeline).into_iter().find(|ticks| ticks.spacing > 6).unwrap();
        let labels: Vec<_> = ticks.labels.iter().map(|(index, label)| (*index, label.as_str())).collect();
        assert_eq!(labels, [(0, "30 Mar"), (12, "12:00"), (24, "31 Mar"), (35, "12:00"), (47, "1 Apr"), (59, "12:00")]);
    }
}
