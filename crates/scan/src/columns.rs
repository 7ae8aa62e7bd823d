//! Turns cells into Arrow arrays, a column at a time, and checks each value against its column's [`Rule`].
//!
//! Each type has a quick path for the usual spelling. Everything else goes through [`Columns::examine`], which
//! classifies the value just as a survey does, so the two cannot disagree.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType, UInt8Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BooleanArray, ListArray, PrimitiveArray, StringArray, StructArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, FieldRef, Fields};

use crate::formats::Syntax;
use crate::formats::json::{self, Names, Scalar, Walk};
use crate::rows::{Cell, Reason};
use crate::rule::{Kind, Need, Rule, Type};
use crate::value::time::{self, DAY};
use crate::value::{self, DecimalMark, Traits, number};
use crate::{Error, Zone, excerpt, prefetch, vectorised};

/// Why a cell gave no value.
enum Problem {
    Bad(Reason),
    Misfit,
}

impl From<&'static str> for Problem {
    fn from(reason: &'static str) -> Problem {
        Problem::Bad(reason.into())
    }
}

pub(crate) struct Columns<'a> {
    /// The chunk. Its tape matters only for JSON.
    pub walk: Walk<'a>,
    pub syntax: Syntax,
    pub zone: &'a Zone,
    /// Values that make their lines bad, each by its position in the chunk. They are null in the arrays.
    pub bad_values: Vec<(u32, Reason)>,
}

impl<'a> Columns<'a> {
    /// `cells` must lie in records that are valid UTF-8, and start and end between characters.
    pub fn build(
        &mut self,
        rule: &Rule,
        data_type: &DataType,
        cells: impl ExactSizeIterator<Item = Cell> + Clone,
    ) -> Result<ArrayRef, Error> {
        let (source, zone, order) = (self.walk.text, self.zone, rule.order());
        let literal = Traits::LITERAL.when(self.syntax == Syntax::Json);
        // Few rows in a chunk are wide ones, whose values in one column lie far apart.
        if cells.len() <= 256 {
            cells.clone().for_each(|cell| prefetch(source, cell.start as usize));
        }
        match (&rule.kind, data_type) {
            (Kind::Struct(rules), DataType::Struct(fields)) => self.structs(rule, rules, fields, cells.collect()),
            (Kind::List(item), DataType::List(field)) => self.lists(rule, item, field, cells.collect()),
            (Kind::Text, _) if let Some(array) = self.plain_texts(rule, cells.clone()) => Ok(array),
            (Kind::Text | Kind::Json | Kind::Struct(_) | Kind::List(_), _) => self.texts(rule, cells),
            (Kind::Bool, _) => {
                let is_true = |text: &[u8]| u8::from(text[0] | 0x20 == b't');
                let convert = |text: &[u8], traits: Traits| traits.any(Traits::BOOL).then(|| is_true(text));
                let is_admitted = rule.admits(Traits::BOOL | literal);
                let quick = |text: &[u8]| (is_admitted && matches!(text, b"true" | b"false")).then(|| is_true(text));
                let bytes =
                    self.primitives::<UInt8Type>(rule, &DataType::UInt8, cells, Quoting::Bare, quick, convert)?;
                Ok(Arc::new(BooleanArray::from_unary(bytes.as_primitive::<UInt8Type>(), |byte| byte == 1)))
            }
            (Kind::Int, _) => {
                let convert = |text: &[u8], traits| integer(text, traits)?.try_into().ok();
                self.primitives::<Int64Type>(
                    rule,
                    data_type,
                    cells,
                    Quoting::Bare,
                    #[inline(always)]
                    move |text| number::plain_int(through(source, text), text.len()),
                    convert,
                )
            }
            (Kind::Wide, _) => {
                self.primitives::<Decimal128Type>(rule, data_type, cells, Quoting::Bare, |_| None, integer)
            }
            (Kind::Float, _) => {
                let convert = |text: &[u8], traits: Traits| number::float(text).filter(|_| traits.any(Traits::NUMBER));
                let mark = if let Syntax::Bare(mark) = self.syntax { mark } else { DecimalMark::Point };
                self.primitives::<Float64Type>(
                    rule,
                    data_type,
                    cells,
                    Quoting::Bare,
                    #[inline(always)]
                    move |text| {
                        let (value, traits) = number::plain_decimal(through(source, text), text.len(), mark)?;
                        rule.admits(traits | literal).then_some(value)
                    },
                    convert,
                )
            }
            (Kind::Date, _) => {
                let convert = |text: &[u8], _| Some((time::parse(text, order)?.local / DAY) as i32);
                let is_admitted = rule.admits(Traits::DATE | Traits::STRING.when(self.syntax == Syntax::Json));
                let quick =
                    |text: &[u8]| Some((time::iso_date(text.as_array().filter(|_| is_admitted)?)? / DAY) as i32);
                self.primitives::<Date32Type>(rule, data_type, cells, Quoting::Quoted, quick, convert)
            }
            (Kind::Time, _) => {
                let other =
                    |text: &[u8]| Some(time::parse(text, order).filter(|t| t.traits == Traits::TIME)?.instant(zone));
                let mut usual = time::UtcTimes::new(zone);
                let convert = |text: &[u8], _| time::parse_time(text, zone, order);
                self.primitives::<TimestampMicrosecondType>(
                    rule,
                    data_type,
                    cells,
                    Quoting::Quoted,
                    #[inline(always)]
                    move |text| usual.read(text).or_else(|| other(text)),
                    convert,
                )
            }
        }
    }

    /// A value's text and traits, once the rule has admitted it. `None` for an absent value or JSON's null.
    fn examine<'b>(
        &self,
        rule: &Rule,
        cell: Cell,
        scratch: &'b mut Vec<u8>,
    ) -> Result<Option<(&'b [u8], Traits)>, Problem>
    where
        'a: 'b,
    {
        if cell.is_absent() {
            return Ok(None);
        }
        let text = &self.walk.text[cell.range()];
        scratch.clear();
        let (text, traits): (&[u8], _) = match self.syntax {
            Syntax::Bare(_) if cell.tag == Cell::DOUBLED_QUOTES => {
                let mut is_second = false;
                scratch.extend(text.iter().filter(|&&byte| {
                    is_second = byte == b'"' && !is_second;
                    byte != b'"' || is_second
                }));
                (scratch, Traits::WORD)
            }
            Syntax::Bare(_) if rule.takes_any_text() => (text, Traits::WORD),
            Syntax::Bare(mark) => (text, value::classify(text, mark)),
            Syntax::Json => match Scalar::of(text) {
                Scalar::Null => return Ok(None),
                Scalar::String(mut text) => {
                    if json::needs_escape(text) {
                        json::unescape(text, scratch)?;
                        text = scratch;
                    }
                    (
                        text,
                        if rule.takes_any_text() { Traits::WORD | Traits::STRING } else { Scalar::string_traits(text) },
                    )
                }
                Scalar::Literal(text) => (text, Scalar::literal_traits(text)?),
                container => {
                    if self.walk.tape.is_empty() {
                        *scratch = json::compact(text)?
                    } else {
                        self.walk.compact(cell, scratch)?
                    }
                    (scratch, if matches!(container, Scalar::Object) { Traits::OBJECT } else { Traits::LIST })
                }
            },
        };
        if rule.admits(traits) { Ok(Some((text, traits))) } else { Err(Problem::Misfit) }
    }

    fn convert<T>(
        &self,
        rule: &Rule,
        cell: Cell,
        scratch: &mut Vec<u8>,
        convert: impl Fn(&[u8], Traits) -> Option<T>,
    ) -> Result<Option<T>, Problem> {
        let Some((text, traits)) =
            self.examine(rule, cell, scratch)?.filter(|(_, traits)| !traits.any(Traits::MISSING))
        else {
            return Ok(None);
        };
        convert(text, traits).map(Some).ok_or_else(|| {
            let wanted = match rule.kind {
                Kind::Bool => "true or false",
                Kind::Date | Kind::Time => "a time",
                _ if rule.need == Need::Stated(Type::Int) => "a whole number",
                _ if self.syntax == Syntax::Bare(DecimalMark::Comma) => {
                    "a number with a decimal comma and no thousands separator"
                }
                _ => "a number",
            };
            Problem::Bad(format!("`{}` is not {wanted}", excerpt(&String::from_utf8_lossy(text), 40)).into())
        })
    }

    #[inline]
    fn settle<T>(&mut self, cell: Cell, value: Result<Option<T>, Problem>) -> Result<Option<T>, Error> {
        value.or_else(|problem| self.condemn(cell, problem).map(|()| None))
    }

    #[cold]
    fn condemn(&mut self, cell: Cell, problem: Problem) -> Result<(), Error> {
        let reason = match (problem, self.syntax) {
            (Problem::Bad(reason), _) => Some(reason),
            (Problem::Misfit, Syntax::Json) => json::flaw_around(self.walk.text, cell.start as usize).map(Into::into),
            (Problem::Misfit, Syntax::Bare(_)) => None,
        };
        self.bad_values.push((cell.start, reason.ok_or(Error::Misfit)?));
        Ok(())
    }

    #[inline(never)]
    fn primitives<T: ArrowPrimitiveType>(
        &mut self,
        rule: &Rule,
        data_type: &DataType,
        cells: impl ExactSizeIterator<Item = Cell>,
        quoting: Quoting,
        mut quick: impl FnMut(&[u8]) -> Option<T::Native>,
        convert: impl Fn(&[u8], Traits) -> Option<T::Native>,
    ) -> Result<ArrayRef, Error> {
        let (mut values, mut nulls) = (vec![T::Native::default(); cells.len()], Nulls::new(cells.len()));
        let (source, syntax, slots) = (self.walk.text, self.syntax, &mut values[..]);
        let unusual = vectorised(
            #[inline(always)]
            move || {
                let mut unusual = Vec::new();
                for (index, (value, cell)) in slots.iter_mut().zip(cells).enumerate() {
                    if let Some(text) = usual_text(&source[cell.range()], syntax, quoting)
                        && let Some(quick) = quick(text)
                    {
                        *value = quick;
                    } else {
                        std::hint::cold_path();
                        unusual.push((index, cell));
                    }
                }
                unusual
            },
        );
        let mut scratch = Vec::new();
        for (index, cell) in unusual {
            let converted = self.convert(rule, cell, &mut scratch, &convert);
            match self.settle(cell, converted)? {
                Some(converted) => values[index] = converted,
                None => nulls.set(index),
            }
        }
        Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.finish()).with_data_type(data_type.clone())))
    }

    /// Copies values that need no look, if all of them are such.
    #[inline(never)]
    fn plain_texts(&self, rule: &Rule, cells: impl ExactSizeIterator<Item = Cell> + Clone) -> Option<ArrayRef> {
        rule.takes_any_text().then_some(())?;
        let size = cells.clone().map(|cell| cell.end.wrapping_sub(cell.start) as usize).sum::<usize>();
        vectorised(
            #[inline(always)]
            || match (size < 20 * cells.len(), self.syntax) {
                (true, Syntax::Json) => self.copy_texts::<32>(cells, size, Syntax::Json),
                (false, Syntax::Json) => self.copy_texts::<64>(cells, size, Syntax::Json),
                (true, bare @ Syntax::Bare(_)) => self.copy_texts::<32>(cells, size, bare),
                (false, bare @ Syntax::Bare(_)) => self.copy_texts::<64>(cells, size, bare),
            },
        )
    }

    #[inline(always)]
    fn copy_texts<const STRIDE: usize>(
        &self,
        cells: impl ExactSizeIterator<Item = Cell>,
        size: usize,
        syntax: Syntax,
    ) -> Option<ArrayRef> {
        let (source, mut bytes) = (self.walk.text, vec![0; size + STRIDE]);
        let (mut ends, mut nulls, mut end) = (vec![0; cells.len() + 1], Nulls::new(cells.len()), 0);
        for (index, (slot, cell)) in ends[1..].iter_mut().zip(cells).enumerate() {
            let text = match usual_text(&source[cell.range()], syntax, Quoting::Quoted) {
                Some(_) if syntax != Syntax::Json && cell.tag == Cell::DOUBLED_QUOTES => return None,
                Some(text) if !cell.is_absent() => text,
                _ if cell.is_absent() || source[cell.range()].trim_ascii() == b"null" => {
                    nulls.set(index);
                    &source[..0]
                }
                _ => return None,
            };
            // A copy of a fixed size is two instructions, where one of any size is a call.
            match source[start_in(source, text)..].first_chunk::<STRIDE>() {
                Some(padded) if text.len() <= STRIDE => bytes[end..end + STRIDE].copy_from_slice(padded),
                _ => bytes[end..end + text.len()].copy_from_slice(text),
            }
            end += text.len();
            *slot = end as i32;
        }
        bytes.truncate(end);
        if syntax == Syntax::Json && json::needs_escape(&bytes) {
            json::unescape_all(&std::mem::take(&mut bytes), &mut ends[1..], &mut bytes).ok()?;
        }
        Some(string_array(ends, bytes, nulls))
    }

    fn texts(&mut self, rule: &Rule, cells: impl ExactSizeIterator<Item = Cell>) -> Result<ArrayRef, Error> {
        let (mut bytes, mut ends, mut nulls, mut scratch) = (Vec::new(), vec![0], Nulls::new(cells.len()), Vec::new());
        for (index, cell) in cells.enumerate() {
            let value = self.examine(rule, cell, &mut scratch).and_then(|value| match value {
                Some((text, _)) if rule.kind == Kind::Json && self.syntax != Syntax::Json => {
                    Ok(Some((json::compact(text)?.into(), false)))
                }
                Some((text, traits)) => {
                    Ok(Some((Cow::from(text), rule.kind == Kind::Json && traits.any(Traits::STRING))))
                }
                None => Ok(None),
            });
            match self.settle(cell, value)? {
                Some((text, true)) => json::write_string(&text, &mut bytes),
                Some((text, false)) => bytes.extend_from_slice(&text),
                None => nulls.set(index),
            }
            ends.push(bytes.len() as i32);
        }
        Ok(string_array(ends, bytes, nulls))
    }

    /// The mark that opens the container in `cell`. Any other value in a column of containers is a misfit.
    fn opening(&mut self, rule: &Rule, cell: Cell, bracket: u8) -> Result<Option<usize>, Error> {
        if !cell.is_absent() && self.syntax == Syntax::Json && self.walk.mark(cell.tag as usize + 1) == bracket {
            return Ok(Some(cell.tag as usize + 1));
        }
        let other = self
            .examine(rule, cell, &mut Vec::new())
            .and_then(|value| value.map_or(Ok(None), |_| Err(Problem::Misfit)));
        self.settle(cell, other)
    }

    fn structs(
        &mut self,
        rule: &Rule,
        rules: &[(String, Rule)],
        fields: &Fields,
        cells: Vec<Cell>,
    ) -> Result<ArrayRef, Error> {
        let (walk, count, mut names, mut scratch) = (self.walk, cells.len(), Names::default(), Vec::new());
        rules.iter().for_each(|(name, _)| _ = names.add(name));
        let (mut members, mut nulls) = (vec![Cell::ABSENT; count * rules.len()], Nulls::new(count));
        for (index, cell) in cells.into_iter().enumerate() {
            let Some(open) = self.opening(rule, cell, b'{')? else {
                nulls.set(index);
                continue;
            };
            let (mut expected, mut outcome) = (0, Ok(None::<()>));
            let sound = walk.members(open, |colon| {
                let after = walk.skip(colon, 0)?;
                match walk.key(colon, &mut scratch).map(|key| names.find(key, expected)) {
                    Some(Some(place)) => {
                        (members[place * count + index], expected) = (walk.cell(colon, after), place + 1)
                    }
                    Some(None) => outcome = Err(Problem::Misfit),
                    None => outcome = Err(Scalar::BAD_KEY.into()),
                }
                Ok(after)
            });
            debug_assert!(sound.is_ok());
            self.settle(cell, outcome)?;
        }
        let arrays = rules.iter().zip(fields).enumerate().map(|(place, ((_, rule), field))| {
            self.build(rule, field.data_type(), members[place * count..][..count].iter().copied())
        });
        Ok(Arc::new(StructArray::new(fields.clone(), arrays.collect::<Result<_, _>>()?, nulls.finish())))
    }

    fn lists(&mut self, rule: &Rule, item: &Rule, field: &FieldRef, cells: Vec<Cell>) -> Result<ArrayRef, Error> {
        let (walk, mut items, mut ends, mut nulls) = (self.walk, Vec::new(), vec![0], Nulls::new(cells.len()));
        for (index, cell) in cells.into_iter().enumerate() {
            match self.opening(rule, cell, b'[')? {
                Some(open) => {
                    let sound = walk.items(open, |before| {
                        walk.skip(before, 0).inspect(|&after| items.push(walk.cell(before, after)))
                    });
                    debug_assert!(sound.is_ok());
                }
                None => nulls.set(index),
            }
            ends.push(items.len() as i32);
        }
        let values = self.build(item, field.data_type(), items.iter().copied())?;
        Ok(Arc::new(ListArray::new(field.clone(), OffsetBuffer::new(ends.into()), values, nulls.finish())))
    }
}

/// Whether JSON usually puts a type's values in quotes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quoting {
    Bare,
    Quoted,
}

/// A cell's text if JSON writes it as `quoting` says. Escapes stay in it.
#[inline(always)]
fn usual_text(text: &[u8], syntax: Syntax, quoting: Quoting) -> Option<&[u8]> {
    match (syntax, quoting) {
        (Syntax::Bare(_), _) => Some(text),
        (Syntax::Json, Quoting::Bare) => Some(text.strip_prefix(b" ").unwrap_or(text)),
        (Syntax::Json, Quoting::Quoted) if let [b'"', inner @ .., b'"'] | [b' ', b'"', inner @ .., b'"'] = text => {
            Some(inner)
        }
        (Syntax::Json, Quoting::Quoted) => match text.trim_ascii() {
            [b'"', inner @ .., b'"'] => Some(inner),
            _ => None,
        },
    }
}

/// Where a part of `source` starts.
#[inline(always)]
fn start_in(source: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - source.as_ptr().addr()
}

/// `source` up to the end of a part of it.
#[inline(always)]
fn through<'a>(source: &'a [u8], part: &[u8]) -> &'a [u8] {
    &source[..start_in(source, part) + part.len()]
}

/// `7.0` and `1.2e3` are whole numbers, where those are asked for.
fn integer(text: &[u8], traits: Traits) -> Option<i128> {
    traits.any(Traits::NUMBER).then_some(())?;
    let whole = |value: &f64| {
        value.fract() == 0.0 && value.abs() < 2f64.powi(53) && text.iter().any(|byte| byte | 0x20 == b'e')
    };
    number::any_int(text).or_else(|| number::float(text).filter(whole).map(|value| value as i128))
}

/// A null mask that costs nothing for the values that are there.
struct Nulls {
    len: usize,
    /// Empty until there is a null.
    valid: Vec<u8>,
}

impl Nulls {
    fn new(len: usize) -> Nulls {
        Nulls { len, valid: Vec::new() }
    }

    #[inline]
    fn set(&mut self, index: usize) {
        if self.valid.is_empty() {
            self.valid = vec![u8::MAX; self.len.div_ceil(8)];
        }
        self.valid[index / 8] &= !(1 << (index % 8));
    }

    fn finish(self) -> Option<NullBuffer> {
        (!self.valid.is_empty()).then(|| BooleanBuffer::new(self.valid.into(), 0, self.len).into())
    }
}

fn string_array(ends: Vec<i32>, bytes: Vec<u8>, nulls: Nulls) -> ArrayRef {
    debug_assert!(ends.windows(2).all(|pair| std::str::from_utf8(&bytes[pair[0] as usize..pair[1] as usize]).is_ok()));
    // SAFETY: `ends` rises from 0 to the length of `bytes`, which the record limit keeps far below 2 GiB. Each value is
    // whole characters of valid UTF-8, as `build` requires, or was unescaped from such text.
    Arc::new(unsafe {
        StringArray::new_unchecked(OffsetBuffer::new_unchecked(ends.into()), bytes.into(), nulls.finish())
    })
}
