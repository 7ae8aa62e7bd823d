//! Times as people and programs write them. An instant is microseconds since 1970 UTC.

use std::str::FromStr;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::Traits;
use super::zone::Zone;

/// Microseconds in a second.
pub const SECOND: i64 = 1_000_000;
/// Microseconds in a day of a clock that is never changed.
pub const DAY: i64 = 86_400 * SECOND;

/// How to read `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = String;

    fn from_str(name: &str) -> Result<DateOrder, String> {
        match name.to_ascii_lowercase().as_str() {
            "dmy" => Ok(DateOrder::DayFirst),
            "mdy" => Ok(DateOrder::MonthFirst),
            _ => Err(format!("`{name}` is neither dmy nor mdy")),
        }
    }
}

/// A clock reading, with its offset from UTC if it states one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub local: i64,
    pub offset: Option<i64>,
    pub traits: Traits,
}

impl Stamp {
    #[inline]
    pub fn instant(self, zone: &Zone) -> i64 {
        match self.offset {
            Some(offset) => self.local - offset,
            None if zone.is_utc() => self.local,
            None => zone.instants(self.local).0,
        }
    }
}

pub(crate) fn classify(text: &[u8]) -> Option<Traits> {
    Some(parse(text, None)?.traits)
}

/// The instant that a written time or a number means. Without an `order`, `01/02/2024` means none.
pub fn parse_time(text: &[u8], zone: &Zone, order: Option<DateOrder>) -> Option<i64> {
    let stamp = parse(text, order).or_else(|| from_number(text))?;
    (order.is_some() || !stamp.traits.any(Traits::EITHER_FIRST)).then(|| stamp.instant(zone))
}

/// The date and hour in a file's name, such as `pagecounts-20130601-120000.gz`, or else in its folders.
pub fn time_in_name(path: &str, zone: &Zone) -> Option<i64> {
    let path = path.split('?').next()?.as_bytes();
    let name = path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
    let starts = (name..path.len()).chain((0..name).rev());
    let mut starts = starts.filter(|&at| at == 0 || !path[at - 1].is_ascii_digit());
    starts.find_map(|at| Text(&path[at..]).name_time()).map(|local| zone.instants(local).0)
}

/// A written time. An ambiguous date is read in `order`, or day first, and has the trait `EITHER_FIRST`.
#[inline(never)]
pub(crate) fn parse(text: &[u8], order: Option<DateOrder>) -> Option<Stamp> {
    iso(text).or_else(|| (8..=64).contains(&text.len()).then(|| Text(text).stamp(order))?)
}

/// A number that is named as a time: `20130601`, `20130601123000`, or seconds, milliseconds, microseconds
/// or nanoseconds since 1970, whichever puts it before the year 5138.
pub(crate) fn from_number(text: &[u8]) -> Option<Stamp> {
    let mut rest = Text(text);
    if matches!(text, [b'1', b'9', ..] | [b'2', b'0', ..]) && matches!(text.len(), 8 | 14) {
        if let Some(local) = rest.name_time().filter(|_| rest.0.is_empty()) {
            return Some(Stamp { local, offset: None, traits: Traits::TIME });
        }
        rest = Text(text);
    }
    let sign = if rest.eat(b"-") { -1 } else { 1 };
    let whole = rest.number(1, 19)?;
    let (fraction, _) = rest.fraction();
    if matches!(rest.0, [b'e' | b'E', ..]) {
        return from_number(super::number::float(text).filter(|value| value.is_finite())?.to_string().as_bytes());
    }
    let micros = match whole {
        ..100_000_000_000 => whole * SECOND + fraction,
        100_000_000_000..100_000_000_000_000 => whole * 1000 + fraction / 1000,
        100_000_000_000_000..100_000_000_000_000_000 => whole,
        _ => whole / 1000,
    };
    rest.0.is_empty().then_some(Stamp { local: sign * micros, offset: Some(0), traits: Traits::TIME })
}

/// Reads a column of the commonest [`iso`] times: those in UTC, to the second or the millisecond.
pub(crate) struct UtcTimes {
    is_utc_by_default: bool,
    /// The last day as it was written, and its start. The next row is mostly of that day too.
    day: ([u8; 11], i64),
}

impl UtcTimes {
    pub fn new(zone: &Zone) -> UtcTimes {
        UtcTimes { is_utc_by_default: zone.is_utc(), day: (*b"1970-01-01T", 0) }
    }

    #[inline(always)]
    pub fn read(&mut self, text: &[u8]) -> Option<i64> {
        let (day, rest) = text.split_first_chunk()?;
        let (time, rest) = rest.split_first_chunk()?;
        let is_utc = |rest: &[u8]| matches!(rest, b"Z" | b"+00:00") || (rest.is_empty() && self.is_utc_by_default);
        let millis = match *rest {
            [b'.', a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', ref rest @ ..] if is_utc(rest) => {
                [a, b, c].into_iter().fold(0, |millis, digit| millis * 10 + i64::from(digit - b'0'))
            }
            _ => is_utc(rest).then_some(0)?,
        };
        if *day != self.day.0 {
            self.day = (*day, iso_day(day)?);
        }
        Some(self.day.1 + iso_clock(time)? + millis * 1000)
    }
}

/// `2018-11-03T23:30:00.250+02:00`, the spelling of most logs, or the date alone.
fn iso(text: &[u8]) -> Option<Stamp> {
    if let Some(date) = text.as_array() {
        return Some(Stamp { local: iso_date(date)?, offset: None, traits: Traits::DATE });
    }
    let (day, rest) = text.split_first_chunk()?;
    let (time, rest) = rest.split_first_chunk()?;
    let (local, mut rest) = (iso_day(day)? + iso_clock(time)?, Text(rest));
    let (fraction, traits) = rest.fraction();
    let offset = rest.offset().filter(|_| rest.0.is_empty())?;
    Some(Stamp { local: local + fraction, offset, traits: Traits::TIME | traits })
}

/// `2018-11-03`.
#[inline(always)]
pub(crate) fn iso_date(text: &[u8; 10]) -> Option<i64> {
    let (year, day) = (pairs(text.first_chunk()?, b"0000-00-")?, pairs(text.last_chunk()?, b"00-00-00")?);
    date(year[0] * 100 + year[2], day[3], day[6])
}

/// A date, and what parts it from a time.
#[inline(always)]
fn iso_day([date @ .., separator]: &[u8; 11]) -> Option<i64> {
    iso_date(date).filter(|_| matches!(separator, b'T' | b' '))
}

#[inline(always)]
fn iso_clock(text: &[u8; 8]) -> Option<i64> {
    pairs(text, b"00:00:00").and_then(|time| clock(time[0], time[3], time[6]))
}

/// Each byte's digit and the next one's as a number, if all bytes are as the pattern has them. It has no branch for each.
#[inline(always)]
fn pairs(text: &[u8; 8], pattern: &[u8; 8]) -> Option<[i64; 8]> {
    let digits = u64::from_le_bytes(*text) ^ u64::from_le_bytes(*pattern);
    let headroom = u64::from_le_bytes(pattern.map(|byte| if byte == b'0' { 0x76 } else { 0x7f }));
    let fits = (digits.wrapping_add(headroom) | digits) & 0x8080_8080_8080_8080 == 0;
    fits.then(|| (digits * 10 + (digits >> 8)).to_le_bytes().map(i64::from))
}

/// For years from 0 on.
#[inline(always)]
fn date(year: i64, month: i64, day: i64) -> Option<i64> {
    const DAYS: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    if !(1..=i64::from(*DAYS.get(month as usize)?)).contains(&day) {
        std::hint::cold_path();
        NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?;
    }
    // In years that start in March, and are shifted by one cycle to stay positive, the leap day comes last.
    let (year, month) =
        if month > 2 { (year as u32 + 400, month as u32 - 3) } else { (year as u32 + 399, month as u32 + 9) };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    Some((i64::from(days) + day - 865_566) * DAY)
}

/// A leap second runs into the next minute.
#[inline]
fn clock(hour: i64, minute: i64, second: i64) -> Option<i64> {
    (hour < 24 && minute < 60 && second <= 60).then_some((hour * 3600 + minute * 60 + second) * SECOND)
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// The part of a time that is still to be read.
#[derive(Clone, Copy)]
struct Text<'a>(&'a [u8]);

impl Text<'_> {
    #[inline]
    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|byte| any_of.contains(byte));
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn skip(&mut self, any_of: &[u8]) {
        while self.eat(any_of) {}
    }

    fn word(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    #[inline]
    fn number(&mut self, least: usize, most: usize) -> Option<i64> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.0.split_at(count);
        let value = digits.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0'));
        (count >= least).then(|| self.0 = rest).and(value.try_into().ok())
    }

    /// The place, from 1, of an English name written whole or as its first three letters.
    #[inline(always)]
    fn name<const N: usize>(&mut self, names: &[&str; N]) -> Option<i64> {
        let start = |text: &[u8]| text.first_chunk().map(|&[a, b, c]| u32::from_le_bytes([a, b, c, 0]) | 0x20_2020);
        let found = start(self.0)?;
        let index = names.iter().position(|name| start(name.as_bytes()) == Some(found))?;
        (self.word(names[index]) || self.word(&names[index][..3])).then_some(index as i64 + 1)
    }

    #[inline(always)]
    fn fraction(&mut self) -> (i64, Traits) {
        if !matches!(self.0, [b'.' | b',', b'0'..=b'9', ..]) {
            return (0, Traits::NONE);
        }
        self.0 = &self.0[1..];
        let before = self.0.len();
        let digits = self.number(1, 6).unwrap_or(0);
        let micros = digits * [SECOND, 100_000, 10_000, 1000, 100, 10, 1][before - self.0.len()];
        let mut traits = Traits::NONE;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0 {
            traits |= Traits::NANOS.when(*digit != b'0');
            self.0 = rest;
        }
        (micros, traits)
    }

    /// `Some(None)` where no offset is written.
    #[inline]
    fn offset(&mut self) -> Option<Option<i64>> {
        self.skip(b" ");
        let named = self.eat(b"Zz") || self.word("UTC") || self.word("GMT");
        let sign = if self.0.first() == Some(&b'-') { -1 } else { 1 };
        if !self.eat(b"+-") {
            return Some(named.then_some(0));
        }
        let hours = self.number(2, 2)?;
        let minutes = if self.eat(b":") { self.number(2, 2)? } else { self.number(2, 2).unwrap_or(0) };
        let _ = self.word(" UTC");
        Some(Some(sign * clock(hours, minutes, 0)?))
    }

    fn time_of_day(&mut self) -> Option<(i64, Traits)> {
        let mut hour = self.number(1, 2)?;
        let minute = self.eat(b":").then(|| self.number(2, 2))??;
        let second = if self.eat(b":") { self.number(2, 2)? } else { 0 };
        let (fraction, traits) = self.fraction();
        self.skip(b" ");
        for (half, start) in [("am", 0), ("pm", 12)] {
            if self.word(half) {
                hour = (1..=12).contains(&hour).then_some(hour % 12 + start)?;
            }
        }
        Some((clock(hour, minute, second)? + fraction, Traits::TIME | traits))
    }

    #[inline(never)]
    fn stamp(mut self, order: Option<DateOrder>) -> Option<Stamp> {
        if self.name(&WEEKDAYS).is_some() {
            self.skip(b", ");
        }
        let (local, traits) = if let Some(month) = self.name(&MONTHS) {
            self.skip(b". ");
            let day = self.number(1, 2)?;
            self.skip(b", ");
            let mut ahead = self;
            if let Some((time, traits)) = ahead.time_of_day() {
                // Twitter and `date` put the year last.
                let offset = ahead.offset()?;
                ahead.skip(b" ");
                let local = date(ahead.number(4, 4)?, month, day)? + time;
                return ahead.0.is_empty().then_some(Stamp { local, offset, traits });
            }
            (date(self.number(4, 4)?, month, day)?, Traits::NONE)
        } else if self.0.get(8) == Some(&b'T') && self.0[..8].iter().all(u8::is_ascii_digit) {
            let local = self.name_time()?;
            let ((fraction, traits), offset) = (self.fraction(), self.offset()?);
            return self.0.is_empty().then_some(Stamp {
                local: local + fraction,
                offset,
                traits: Traits::TIME | traits,
            });
        } else {
            self.date_from_number(order)?
        };
        if self.0.is_empty() {
            return Some(Stamp { local, offset: None, traits: traits | Traits::DATE });
        }
        self.eat(b"Tt:, ").then(|| self.skip(b" "))?;
        let ((time, time_traits), offset) = (self.time_of_day()?, self.offset()?);
        self.0.is_empty().then_some(Stamp { local: local + time, offset, traits: traits | time_traits })
    }

    /// A date that starts with a digit: `2018/11/03`, `03/Nov/2018` or `03.11.2018`.
    fn date_from_number(&mut self, order: Option<DateOrder>) -> Option<(i64, Traits)> {
        let year = self.number(4, 4);
        let first = year.or_else(|| self.number(1, 2))?;
        let separator = [*self.0.first()?];
        self.eat(b"-/. ").then_some(())?;
        let named = self.name(&MONTHS);
        let second = named.or_else(|| self.number(1, 2).filter(|_| separator != *b" "))?;
        self.eat(&separator).then_some(())?;
        if year.is_some() {
            return Some((date(first, second, self.number(1, 2)?)?, Traits::NONE));
        }
        let year = self.number(4, 4)?;
        match (date(year, second, first), date(year, first, second)) {
            (day_first, _) if named.is_some() || first == second => Some((day_first?, Traits::NONE)),
            (Some(_), Some(date)) if order == Some(DateOrder::MonthFirst) => Some((date, Traits::EITHER_FIRST)),
            (Some(date), Some(_)) => Some((date, Traits::EITHER_FIRST)),
            (Some(date), None) if order != Some(DateOrder::MonthFirst) => Some((date, Traits::DAY_FIRST)),
            (None, Some(date)) if order != Some(DateOrder::DayFirst) => Some((date, Traits::MONTH_FIRST)),
            _ => None,
        }
    }

    /// Year, month and day, then as much of a clock reading as there is, with or without separators.
    fn name_time(&mut self) -> Option<i64> {
        let year = self.number(4, 4).filter(|year| (1900..2100).contains(year))?;
        let mut part = |separators: &[u8], label: &str, least: usize, below: i64| {
            let mut ahead = *self;
            let separated = ahead.eat(separators);
            let labelled = ahead.word(label);
            let value = ahead.number(if labelled { 1 } else { least }, 2).filter(|&value| value < below)?;
            *self = ahead;
            Some((value, separated))
        };
        let ((month, _), (day, separated)) = (part(b"-_/.", "month=", 2, 13)?, part(b"-_/.", "day=", 2, 32)?);
        let mut time = 0;
        // GH Archive writes hours with one digit: `2015-01-01-5.json.gz`. After a dot, a number counts rotations.
        let units = [(&b"-_T/ "[..], "hour=", if separated { 1 } else { 2 }, 24, 3600), (b"-_:", "minute=", 2, 60, 60)];
        for (separators, label, least, below, seconds) in units.into_iter().chain([(&b"-_:"[..], "second=", 2, 60, 1)])
        {
            let Some((value, _)) = part(separators, label, least, below) else { break };
            time += value * seconds * SECOND;
        }
        // Digits that run on belong to something else, such as a part number or an id.
        let runs_on = self.0.first().is_some_and(u8::is_ascii_digit);
        if runs_on && !separated && time == 0 {
            return None;
        }
        Some(date(year, month, day)? + if runs_on { 0 } else { time })
    }
}
