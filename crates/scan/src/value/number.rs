//! Numbers, and whether reading them as numbers would lose anything.

use super::{DecimalMark, Traits};
use crate::{Error, near};

/// The most digits in a wide integer, as in Arrow's `Decimal128`.
pub(crate) const WIDE_DIGITS: u8 = 38;

/// An integer of at most 18 digits that prints as it is written, given as the last `length` bytes of `text`.
#[inline(always)]
pub(crate) fn plain_int(text: &[u8], length: usize) -> Option<i64> {
    let is_negative = *text.get(text.len() - length)? == b'-';
    let count = length - usize::from(is_negative);
    let value = last_digits(text, count)?;
    ((text[text.len() - count] != b'0') | (length == 1)).then_some(if is_negative { -value } else { value })
}

/// A number such as `-12.50` or `12`, given likewise, with the traits that [`classify`] would find.
#[inline(always)]
pub(crate) fn plain_decimal(text: &[u8], length: usize, mark: DecimalMark) -> Option<(f64, Traits)> {
    static POWERS: [i64; 18] = {
        let (mut powers, mut exponent) = ([0; 18], 0);
        while exponent < powers.len() {
            powers[exponent] = 10i64.pow(exponent as u32);
            exponent += 1;
        }
        powers
    };
    let points = near::places::<32>(text.last_chunk()?, if mark == DecimalMark::Comma { b',' } else { b'.' });
    let places = (points as u32).leading_zeros() as usize;
    if places >= length.min(32) {
        return Some((plain_int(text, length).filter(|_| length <= 15)? as f64, Traits::INT | Traits::places(0)));
    }
    let (written, before) = (&text[text.len() - length..], &text[..text.len() - places - 1]);
    let count = length - places - 1 - usize::from(written[0] == b'-');
    (count > 0 && count + places <= 18 && (count == 1 || before[before.len() - count] != b'0')).then_some(())?;
    let digits = last_digits(before, count)? * POWERS[places] + last_digits(text, places)?;
    let ends_in_zero = text.last() == Some(&b'0');
    if count + places > 15 {
        let significant = digits.checked_ilog10().filter(|_| !ends_in_zero)? as usize + 1;
        return Some((float(written)?, precision(significant) | fraction_of(places, false)));
    }
    // Both are exact as doubles, so their quotient is the nearest one.
    let value = digits as f64 / POWERS[places] as f64;
    Some((if written[0] == b'-' { -value } else { value }, Traits::DECIMAL | fraction_of(places, ends_in_zero)))
}

/// The last `count` bytes of `text` as a number, if they are 1 to 18 digits.
///
/// They are read eight at a time from the end, since a branch on their number would be mispredicted. That takes some
/// text before them, without which the answer is `None` too.
#[inline(always)]
fn last_digits(text: &[u8], count: usize) -> Option<i64> {
    let words = text.last_chunk::<24>()?.as_chunks().0;
    let word = |place: usize| eight_digits(words[2 - place], (count - 8 * place).min(8));
    match count {
        1..=8 => word(0),
        9..=16 => Some(word(1)? * 100_000_000 + word(0)?),
        17..=18 => Some((word(2)? * 100_000_000 + word(1)?) * 100_000_000 + word(0)?),
        _ => None,
    }
}

/// The last `count` of `bytes` as a number, if they are digits.
#[inline(always)]
fn eight_digits(bytes: [u8; 8], count: usize) -> Option<i64> {
    let word = (u64::from_le_bytes(bytes) ^ 0x3030_3030_3030_3030) & u64::MAX << (64 - 8 * count);
    let pairs = (word.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    let are_digits = (word.wrapping_add(0x7676_7676_7676_7676) | word) & 0x8080_8080_8080_8080 == 0;
    are_digits.then_some((fours.wrapping_mul(1 + (10_000 << 32)) >> 32) as i64)
}

/// An integer in any spelling: `007`, `+7` or `7.0`.
pub(crate) fn any_int(text: &[u8]) -> Option<i128> {
    let text = std::str::from_utf8(text).ok()?;
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let value: i128 = whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))?;
    (value.unsigned_abs() < 10u128.pow(WIDE_DIGITS.into())).then_some(value)
}

/// The nearest double to a text that [`classify`] accepted.
pub(crate) fn float(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok().or_else(|| String::from_utf8_lossy(text).replace(',', ".").parse().ok())
}

/// Reads text that a survey took for numbers, with either decimal mark. `Ok(None)` is a missing value.
pub fn parse_number(text: &[u8]) -> Result<Option<f64>, Error> {
    match super::classify(text, if text.contains(&b',') { DecimalMark::Comma } else { DecimalMark::Point }) {
        Traits::MISSING => Ok(None),
        traits if traits.any(Traits::NUMBER) => Ok(float(text)),
        _ => Err(Error::Misfit),
    }
}

/// Whether a word is a number as a spreadsheet shows it, such as `1,200`, `$2.50` or `(4)`. Those are never guessed at.
pub(crate) fn is_dressed_up(word: &str) -> bool {
    let digits = word.trim_matches(|character| "()-\u{2212}%$€£¥ \u{a0}".contains(character));
    let groups: Vec<&str> = digits.split([',', '.', '\u{ff0e}', '\'', ' ', '\u{a0}', '\u{202f}']).collect();
    let is_number = |group: &&str| !group.is_empty() && group.chars().all(char::is_numeric);
    groups.iter().all(is_number) && groups.iter().skip(1).rev().skip(1).all(|group| group.chars().count() == 3)
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// The traits of `text` if it is a number.
pub(crate) fn classify(text: &[u8], mark: DecimalMark) -> Option<Traits> {
    let unsigned = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    let (whole, rest) = split_digits(unsigned);
    let code = Traits::CODE.when(text.first() == Some(&b'+') || matches!(whole, [b'0', _, ..]));
    let (fraction, rest) = match rest {
        [] if whole.is_empty() => return None,
        [] => return Some(integer(text, whole) | code),
        // Where commas mark decimals, `1.200` may well be twelve hundred.
        [b'.', _, _, _] if mark == DecimalMark::Comma && whole.len() <= 3 && matches!(whole, [b'1'..=b'9', ..]) => {
            return None;
        }
        [b'.', rest @ ..] => split_digits(rest),
        [b',', rest @ ..] if mark == DecimalMark::Comma => split_digits(rest),
        b"Infinity" | b"inf" if whole.is_empty() => return Some(Traits::DECIMAL | Traits::RESPELLED | code),
        _ => (&rest[..0], rest),
    };
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let zeros = |digits: &mut dyn Iterator<Item = &u8>| digits.take_while(|&&digit| digit == b'0').count();
    let mut digits = whole.len() + fraction.len();
    if digits > 15 {
        digits = digits.saturating_sub(zeros(&mut whole.iter().chain(fraction)));
        digits = digits.saturating_sub(zeros(&mut whole.iter().chain(fraction).rev()));
    }
    let traits = precision(digits) | code;
    match rest {
        [] => {
            let respelled = Traits::RESPELLED.when(whole.is_empty() || fraction.is_empty());
            Some(traits | fraction_of(fraction.len(), fraction.last() == Some(&b'0')) | respelled)
        }
        [b'e' | b'E', exponent @ ..] => {
            let value = float(text)?;
            let in_range = value.is_normal() || whole.iter().chain(fraction).all(|&digit| digit == b'0');
            let bare = fraction.is_empty() && exponent.first().is_some_and(u8::is_ascii_digit);
            Some(traits | Traits::CODE.when(bare) | Traits::INEXACT.when(!in_range))
        }
        _ => None,
    }
}

/// The traits of a decimal with so many significant digits.
#[inline(always)]
fn precision(digits: usize) -> Traits {
    Traits::DECIMAL | Traits::INEXACT.when(digits > 17) | Traits::RESPELLED.when(digits > 15)
}

#[inline(always)]
fn fraction_of(places: usize, ends_in_zero: bool) -> Traits {
    Traits::places(places) | Traits::RESPELLED.when(ends_in_zero) | Traits::PADDED.when(ends_in_zero && places > 1)
}

fn integer(text: &[u8], digits: &[u8]) -> Traits {
    let traits = Traits::INT | Traits::places(0) | Traits::RESPELLED.when(text == b"-0");
    if digits.len() <= 15 {
        return traits;
    }
    match any_int(text) {
        Some(value) => {
            let past_53 = Traits::PAST_53_BITS.when(value.unsigned_abs() > 1 << 53);
            traits | past_53 | Traits::PAST_64_BITS.when(i64::try_from(value).is_err())
        }
        None => traits | Traits::INEXACT,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 30_000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn plain_decimals_are_read_as_any_other(text in "-?0?[0-9]{0,10}([.,]0{0,4}[0-9]{0,14}0?)?[e.-]?", is_comma: bool) {
            let mark = if is_comma { DecimalMark::Comma } else { DecimalMark::Point };
            let quick = plain_decimal(("1.5,".repeat(12) + &text).as_bytes(), text.len(), mark);
            if let Some((value, traits)) = quick {
                prop_assert_eq!(Some(traits), classify(text.as_bytes(), mark));
                prop_assert_eq!(value.to_bits(), text.replace(',', ".").parse::<f64>().unwrap().to_bits());
            }
            let is_printed_so = text.len() <= 15 && text.parse::<f64>().is_ok_and(|value| value != 0.0 && value.to_string() == text);
            prop_assert!(quick.is_some() || is_comma || !is_printed_so);
        }
    }
}
