//! Chooses a column's type from what was seen in it and what the question needs of it.
//!
//! A type is chosen only if it loses nothing that the question can see. The same choice then checks each
//! value: one that would have led to another choice is a misfit, and the input is surveyed in full.

use std::str::FromStr;
use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY, ExtensionType, Json};
use arrow_schema::{DataType, Field, TimeUnit};
use serde::{Deserialize, Serialize};

use crate::shape::{MAX_NESTED_FIELDS, Shape};
use crate::value::Traits;
use crate::value::number::WIDE_DIGITS;
use crate::{DateOrder, MAX_COLUMNS, Zone};

/// What a question does with a column, from the least demanding use to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Need {
    /// It is copied to an output that has types.
    Copy,
    /// It is compared or computed with: `2.50` is a number, and mixed JSON values are their text.
    Value,
    /// It is a key, or is copied to an output without types: `1.10` and `1.1` stay two.
    Written,
    /// Anything but a number is a bad line.
    Number,
    /// Anything but a time is a bad line, and numbers are read as times.
    Time,
    /// The user named the type; anything else is a bad line.
    Stated(Type),
}

/// A type that the user can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Type {
    Text,
    Int,
    Float,
    Bool,
    Time,
    Json,
}

impl FromStr for Type {
    type Err = String;

    fn from_str(name: &str) -> Result<Type, String> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "text" => Type::Text,
            "int" => Type::Int,
            "float" => Type::Float,
            "bool" => Type::Bool,
            "time" => Type::Time,
            "json" => Type::Json,
            _ => return Err(format!("`{name}` is not one of text, int, float, bool, time and json")),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Text,
    /// Compact JSON text, for values that no one type holds.
    Json,
    Bool,
    Int,
    /// An integer past 64 bits.
    Wide,
    Float,
    Date,
    Time,
    Struct(Vec<(String, Rule)>),
    List(Box<Rule>),
}

/// How one column is read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub(crate) kind: Kind,
    seen: Traits,
    pub(crate) need: Need,
    stated_order: Option<DateOrder>,
}

impl Rule {
    pub fn new(shape: &Shape, need: Need, stated_order: Option<DateOrder>) -> Rule {
        let need = shape.stated.map_or(need, Need::Stated);
        let mut rule = Rule { kind: Kind::Json, seen: shape.traits, need, stated_order };
        let alone = |container: Traits| need < Need::Number && shape.traits == container && !shape.overflowed;
        let inner = |shape: &Shape| Rule::new(shape, Need::Copy, stated_order);
        rule.kind = if alone(Traits::OBJECT) && (1..=MAX_NESTED_FIELDS).contains(&shape.fields().count()) {
            Kind::Struct(shape.fields().map(|(name, field)| (name.to_owned(), inner(field))).collect())
        } else if alone(Traits::LIST) {
            Kind::List(Box::new(inner(shape.item.as_deref().unwrap_or(&Shape::default()))))
        } else {
            rule.flat_kind(shape.traits)
        };
        if rule.leaves() > MAX_COLUMNS {
            rule.kind = Kind::Json;
        }
        rule
    }

    fn flat_kind(&self, seen: Traits) -> Kind {
        let integer = if seen.any(Traits::PAST_64_BITS) { Kind::Wide } else { Kind::Int };
        let fractional = seen.any(Traits::DECIMAL | Traits::INEXACT);
        match self.need {
            Need::Stated(Type::Text) => return Kind::Text,
            Need::Stated(Type::Json) => return Kind::Json,
            Need::Stated(Type::Bool) => return Kind::Bool,
            Need::Stated(Type::Float) => return Kind::Float,
            Need::Stated(Type::Time) | Need::Time => return Kind::Time,
            Need::Number if fractional => return Kind::Float,
            Need::Stated(Type::Int) | Need::Number => return integer,
            Need::Copy | Need::Value | Need::Written => {}
        }
        let not_text = seen.any(Traits::LITERAL | Traits::OBJECT | Traits::LIST);
        let verbatim = if not_text && self.need != Need::Value { Kind::Json } else { Kind::Text };
        let families = [Traits::BOOL, Traits::NUMBER, Traits::MOMENT].into_iter().filter(|&family| seen.any(family));
        if seen.any(Traits::WORD | Traits::CODE | Traits::OBJECT | Traits::LIST)
            || (seen.any(Traits::STRING) && (seen.any(Traits::LITERAL | Traits::MISSING) || !seen.any(Traits::MOMENT)))
            || families.count() != 1
            || (self.need == Need::Written && seen.any(Traits::RESPELLED))
        {
            return verbatim;
        }
        if seen.any(Traits::BOOL) {
            return Kind::Bool;
        }
        if seen.any(Traits::MOMENT) {
            let keeps_digits = !seen.any(Traits::NANOS) || self.need == Need::Value;
            let exact = keeps_digits && !self.order_is_open(seen) && !self.order_is_broken(seen);
            return match (exact, seen.any(Traits::TIME)) {
                (true, true) => Kind::Time,
                (true, false) => Kind::Date,
                (false, _) => verbatim,
            };
        }
        let rounds = seen.any(Traits::INEXACT) || seen.all(Traits::DECIMAL | Traits::PAST_53_BITS);
        // `1.10` among `1.1` is more likely a version than a price.
        let merges = self.need == Need::Copy && seen.any(Traits::PADDED) && seen.has_mixed_places() && !not_text;
        match (rounds || merges, fractional) {
            (true, _) if self.need != Need::Value || !seen.any(Traits::DECIMAL) => verbatim,
            (_, true) => Kind::Float,
            (_, false) => integer,
        }
    }

    /// Whether a value with these traits leaves the choice of type as it is, whatever other values do.
    #[inline]
    pub(crate) fn admits(&self, traits: Traits) -> bool {
        self.seen.all(traits) || self.admits_news(traits)
    }

    fn admits_news(&self, traits: Traits) -> bool {
        // Two such values could each fit, yet contradict each other.
        let decisive = match self.kind {
            Kind::Float => Traits::PADDED.when(self.need == Need::Copy && !traits.any(Traits::LITERAL)),
            Kind::Date | Kind::Time if self.stated_order.is_none() => Traits::DAY_FIRST | Traits::MONTH_FIRST,
            _ => Traits::NONE,
        };
        let seen = self.seen | traits;
        let news = [Traits::PADDED, Traits::DAY_FIRST, Traits::MONTH_FIRST]
            .into_iter()
            .any(|one| decisive.any(one) && traits.any(one) && !self.seen.any(one));
        !news && self.flat_kind(seen) == self.kind && !(self.kind == Kind::Time && self.order_is_open(seen))
    }

    /// Whether the column stays text whatever bare text or JSON string is added to it.
    #[inline]
    pub(crate) fn takes_any_text(&self) -> bool {
        let is_settled = self.seen.any(Traits::WORD | Traits::CODE) || self.seen.all(Traits::STRING | Traits::INT);
        self.kind == Kind::Text && (is_settled || self.need == Need::Stated(Type::Text))
    }

    /// How ambiguous dates are read: as the user said, or as other dates in the column show.
    pub fn order(&self) -> Option<DateOrder> {
        self.order_from(self.seen)
    }

    fn order_from(&self, seen: Traits) -> Option<DateOrder> {
        self.stated_order.or(match (seen.any(Traits::DAY_FIRST), seen.any(Traits::MONTH_FIRST)) {
            (true, false) => Some(DateOrder::DayFirst),
            (false, true) => Some(DateOrder::MonthFirst),
            _ => None,
        })
    }

    fn order_is_open(&self, seen: Traits) -> bool {
        seen.any(Traits::EITHER_FIRST | Traits::DAY_FIRST | Traits::MONTH_FIRST) && self.order_from(seen).is_none()
    }

    fn order_is_broken(&self, seen: Traits) -> bool {
        self.stated_order.is_some_and(|order| match order {
            DateOrder::DayFirst => seen.any(Traits::MONTH_FIRST),
            DateOrder::MonthFirst => seen.any(Traits::DAY_FIRST),
        })
    }

    /// Whether times are needed from dates that do not settle whether the day or the month comes first.
    pub fn lacks_date_order(&self) -> bool {
        self.kind == Kind::Time && self.order_is_open(self.seen)
    }

    /// Whether both rules give the same column, and will for as long as neither meets a misfit.
    pub fn reads_like(&self, other: &Rule) -> bool {
        self.kind == other.kind && (self.kind != Kind::Text || (self.takes_any_text() && other.takes_any_text()))
    }

    pub fn need(&self) -> Need {
        self.need
    }

    /// Whether the type rests on no value at all.
    pub fn is_blind(&self) -> bool {
        self.seen == Traits::NONE
    }

    pub(crate) fn is_nested(&self) -> bool {
        self.seen.any(Traits::OBJECT | Traits::LIST)
    }

    /// The number of flat columns that this one amounts to.
    pub(crate) fn leaves(&self) -> usize {
        match &self.kind {
            Kind::Struct(fields) => fields.iter().map(|(_, rule)| rule.leaves()).sum(),
            Kind::List(item) => item.leaves(),
            _ => 1,
        }
    }

    /// The Arrow field that this rule fills. JSON text is marked with Arrow's `arrow.json` extension.
    pub fn field(&self, name: &str, zone: &Zone) -> Field {
        let data_type = match &self.kind {
            Kind::Text | Kind::Json => DataType::Utf8,
            Kind::Bool => DataType::Boolean,
            Kind::Int => DataType::Int64,
            Kind::Wide => DataType::Decimal128(WIDE_DIGITS, 0),
            Kind::Float => DataType::Float64,
            Kind::Date => DataType::Date32,
            Kind::Time => time_type(zone),
            Kind::Struct(fields) => {
                DataType::Struct(fields.iter().map(|(name, rule)| rule.field(name, zone)).collect())
            }
            Kind::List(item) => DataType::List(Arc::new(item.field("element", zone))),
        };
        let json = [(EXTENSION_TYPE_NAME_KEY, Json::NAME), (EXTENSION_TYPE_METADATA_KEY, "")];
        let field = Field::new(name, data_type, true);
        if self.kind == Kind::Json { field.with_metadata(json) } else { field }
    }
}

/// The Arrow type of every time that is read.
pub fn time_type(zone: &Zone) -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some(zone.name().into()))
}

/// Whether a text field holds JSON values.
pub fn holds_json(field: &Field) -> bool {
    field.extension_type_name() == Some(Json::NAME)
}
