//! `-reducer aggregate`: the keys are `Type:id`, and the type says how their values are summed up.

use std::collections::BTreeMap;

use headrig_scan::excerpt;

use crate::lines::Framing;
use crate::partition::java_text;
use crate::shuffle::Merge;
use crate::{Error, Result, Sink};

/// Whether the records that come out are answers, or go into another round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Round {
    Combine,
    Reduce,
}

#[derive(Clone)]
enum Total {
    /// Wide enough that only an answer can overflow, whatever was added first.
    Long(i128, fn(i128, i128) -> i128),
    Double(f64),
    /// With the order that a new value must have to the old one to replace it.
    Text(Option<Vec<u8>>, std::cmp::Ordering),
    Distinct(BTreeMap<Vec<u8>, i128>),
    Histogram(BTreeMap<Vec<u8>, i128>),
}

const TYPES: [(&str, Total); 8] = [
    ("LongValueSum", Total::Long(0, i128::saturating_add)),
    ("LongValueMax", Total::Long(i128::MIN, i128::max)),
    ("LongValueMin", Total::Long(i128::MAX, i128::min)),
    ("DoubleValueSum", Total::Double(0.0)),
    ("StringValueMax", Total::Text(None, std::cmp::Ordering::Greater)),
    ("StringValueMin", Total::Text(None, std::cmp::Ordering::Less)),
    ("UniqValueCount", Total::Distinct(BTreeMap::new())),
    ("ValueHistogram", Total::Histogram(BTreeMap::new())),
];

pub(crate) fn aggregate(records: &mut Merge, framing: &Framing, round: Round, sink: &mut impl Sink) -> Result<()> {
    let (types, mut key, mut total) = (TYPES, Vec::new(), None::<Total>);
    while let Some(record) = records.next()? {
        if let Some(done) = total.take_if(|_| key != record.key()) {
            done.write(&key, round, sink)?;
        }
        let total = match &mut total {
            Some(total) => total,
            None => {
                record.key().clone_into(&mut key);
                total.insert(start(&types, &key)?)
            }
        };
        let value = framing.value(record.after_key());
        total.add(value).ok_or_else(|| {
            bad_key(&key, &format!("the value `{}` is not a number of its type", excerpt(&java_text(value), 60)))
                .hint("mend the mapper; a fraction needs DoubleValueSum")
        })?;
    }
    total.map_or(Ok(()), |done| done.write(&key, round, sink))
}

fn bad_key(key: &[u8], cause: &str) -> Error {
    Error::other(format!("aggregate, at the key `{}`: {cause}", excerpt(&java_text(key), 60)))
}

fn start(types: &[(&str, Total)], key: &[u8]) -> Result<Total> {
    let name = memchr::memchr(b':', key).map(|colon| &key[..colon]).unwrap_or_default();
    let found = types.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name));
    found.map(|(_, total)| total.clone()).ok_or_else(|| {
        let names: Vec<&str> = types.iter().map(|(name, _)| *name).collect();
        bad_key(key, "it does not start with a known type and a colon")
            .hint(format!("let the mapper print TYPE:ID, a tab and a value; the types are {}", names.join(", ")))
    })
}

impl Total {
    /// `None` for a bad number.
    fn add(&mut self, value: &[u8]) -> Option<()> {
        let long = |text| str::from_utf8(text).ok()?.parse::<i128>().ok();
        let count = |items: &mut BTreeMap<Vec<u8>, i128>, item: &[u8], more| match items.get_mut(item) {
            Some(count) => *count = count.saturating_add(more),
            None => drop(items.insert(item.into(), more)),
        };
        match self {
            Total::Long(total, join) => *total = join(*total, long(value)?),
            Total::Double(total) => *total += parse_double(value)?,
            Total::Text(best, wanted) => {
                let order = |best: &[u8]| java_text(value).encode_utf16().cmp(java_text(best).encode_utf16());
                if best.as_deref().is_none_or(|best| order(best) == *wanted) {
                    *best = Some(value.into());
                }
            }
            Total::Distinct(items) => count(items, value, 0),
            Total::Histogram(items) => match memchr::memrchr(b'\t', value) {
                Some(tab) => count(items, &value[..tab], long(&value[tab + 1..])?),
                None => count(items, value, 1),
            },
        }
        Some(())
    }

    fn write(self, key: &[u8], round: Round, sink: &mut impl Sink) -> Result<()> {
        let name = match round {
            Round::Combine => key,
            Round::Reduce => key.splitn(2, |&byte| byte == b':').last().unwrap_or(key),
        };
        let mut put = |value: &[u8]| sink.put(name, value);
        let narrow = |total: i128| {
            i64::try_from(total).map_err(|_| bad_key(key, "the total does not fit 64 bits").hint("use DoubleValueSum"))
        };
        let mut digits = itoa::Buffer::new();
        match (self, round) {
            (Total::Long(total, _), Round::Combine) => put(digits.format(total).as_bytes()),
            (Total::Long(total, _), Round::Reduce) => put(digits.format(narrow(total)?).as_bytes()),
            (Total::Double(total), _) => put(java_double(total).as_bytes()),
            (Total::Text(best, _), _) => put(&best.unwrap_or_default()),
            (Total::Distinct(items), Round::Combine) => items.keys().try_for_each(|item| put(item)),
            (Total::Distinct(items), Round::Reduce) => put(digits.format(items.len()).as_bytes()),
            (Total::Histogram(items), Round::Combine) => items
                .into_iter()
                .try_for_each(|(item, count)| put(&[&item, digits.format(count).as_bytes()].join(&b'\t'))),
            (Total::Histogram(items), Round::Reduce) => {
                put(describe(items.into_values().map(narrow).collect::<Result<_>>()?).as_bytes())
            }
        }
    }
}

/// There is at least one count.
fn describe(mut counts: Vec<i64>) -> String {
    counts.sort_unstable();
    let items = counts.len();
    let mean = counts.iter().map(|&count| i128::from(count)).sum::<i128>() as f64 / items as f64;
    let variance = counts.iter().map(|&count| (count as f64 - mean).powi(2)).sum::<f64>() / items as f64;
    let [least, median, most] = [0, items / 2, items - 1].map(|at| counts[at]);
    format!("{items}\t{least}\t{median}\t{most}\t{}\t{}", java_double(mean), java_double(variance.sqrt()))
}

/// Java allows blanks around a number, and a type's letter after it. It spells out `NaN` and `Infinity` in one way.
fn parse_double(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?.trim_matches(|c| c <= ' ');
    let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    let is_named = matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity");
    number.parse().ok().filter(|_| is_named || number.contains(|c: char| c.is_ascii_digit()))
}

fn java_double(number: f64) -> String {
    let is_plain = number == 0.0 || (1e-3..1e7).contains(&number.abs());
    let mut text = if is_plain { format!("{number}") } else { format!("{number:E}") };
    if number.is_finite() && !text.contains('.') {
        text.insert_str(text.find('E').unwrap_or(text.len()), ".0");
    }
    text.replace("inf", "Infinity")
}
