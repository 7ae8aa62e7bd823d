//! What operators and functions need of the columns that they are given.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Documentation;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator as Op, DuplicateTreatment, Expr, Function, FunctionArguments, UnaryOperator, Value, WindowType,
};
use headrig_scan::{DateOrder, Need, Type, parse_time};

use super::binder::Binder;
use super::syntax::{arguments, call, name_of, parts, text_literal};
use crate::Error;
use crate::functions::{NARROW, WIDEN};
use crate::session::Tactics;

const TEXT: Need = Need::Stated(Type::Text);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Comparison {
    Equality,
    Order,
}

impl Binder<'_> {
    /// Binds the names directly inside `expr` whose need is not the usual [`Need::Value`].
    pub(super) fn bind_operands(&mut self, expr: &mut Expr) {
        match expr {
            // Compared as doubles, neighbouring ids would be equal, so the double must be that very integer as well.
            Expr::BinaryOp { left, op: Op::Eq, right }
                if let Some((mut integer, mut double)) = self.integer_and_double(left, right) =>
            {
                [&mut integer, &mut double].into_iter().for_each(|side| self.bind_name(side, Need::Value));
                let data_type = ast::DataType::Decimal(ast::ExactNumberInfo::PrecisionAndScale(38, 0));
                let whole =
                    Expr::Cast { kind: ast::CastKind::TryCast, expr: double.clone().into(), data_type, format: None };
                let [left, right] = [double, whole]
                    .map(|side| Expr::BinaryOp { left: integer.clone().into(), op: Op::Eq, right: side.into() }.into());
                *expr = Expr::BinaryOp { left, op: Op::And, right };
            }
            Expr::BinaryOp { left, op, right } => match op {
                Op::Eq | Op::NotEq | Op::Spaceship => self.compare(left, [&mut **right], Comparison::Equality),
                Op::Lt | Op::LtEq | Op::Gt | Op::GtEq => self.compare(left, [&mut **right], Comparison::Order),
                Op::Plus | Op::Minus if self.is_temporal(left) || self.is_temporal(right) => {
                    let is_shift = matches!(**left, Expr::Interval(_)) || matches!(**right, Expr::Interval(_));
                    self.bind_all([left, right], if is_shift { Need::Time } else { Need::Value });
                }
                Op::Plus | Op::Minus | Op::Multiply | Op::Divide | Op::Modulo => {
                    self.bind_all([left, right], Need::Number)
                }
                Op::StringConcat
                | Op::PGRegexMatch
                | Op::PGRegexIMatch
                | Op::PGRegexNotMatch
                | Op::PGRegexNotIMatch => {
                    [left, right].into_iter().for_each(|side| self.bind_text(side));
                }
                _ => {}
            },
            Expr::IsDistinctFrom(left, right) | Expr::IsNotDistinctFrom(left, right) => {
                self.compare(left, [&mut **right], Comparison::Equality)
            }
            Expr::Between { expr, low, high, .. } => self.compare(expr, [&mut **low, high], Comparison::Order),
            Expr::InList { expr, list, .. } => self.compare(expr, list, Comparison::Equality),
            Expr::InSubquery { expr, .. } => self.bind_name(expr, Need::Copy),
            Expr::Case { operand: Some(operand), conditions, .. } => {
                self.compare(operand, conditions.iter_mut().map(|case| &mut case.condition), Comparison::Equality);
            }
            Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, expr }
            | Expr::Ceil { expr, .. }
            | Expr::Floor { expr, .. } => {
                self.bind_name(expr, Need::Number);
            }
            Expr::Extract { expr, .. } | Expr::AtTimeZone { timestamp: expr, .. } => self.bind_name(expr, Need::Time),
            Expr::Like { expr, .. } | Expr::ILike { expr, .. } | Expr::SimilarTo { expr, .. } => self.bind_text(expr),
            Expr::Substring { expr, .. } | Expr::Trim { expr, .. } | Expr::Position { r#in: expr, .. } => {
                self.bind_text(expr)
            }
            Expr::Cast {
                expr,
                data_type: ast::DataType::Text | ast::DataType::Varchar(_) | ast::DataType::String(_),
                ..
            } => self.bind_text(expr),
            Expr::Function(function) => self.bind_arguments(function),
            _ => {}
        }
    }

    fn bind_all<const N: usize>(&mut self, operands: [&mut Box<Expr>; N], need: Need) {
        operands.into_iter().for_each(|operand| self.bind_name(operand, need));
    }

    /// A column that is used as text is read as it is written, unless it holds lists.
    fn bind_text(&mut self, expr: &mut Expr) {
        let is_nested = self.type_of(expr, Need::Copy).is_some_and(|data_type| data_type.is_list());
        self.bind_name(expr, if is_nested { Need::Copy } else { TEXT });
    }

    fn type_of(&self, expr: &Expr, need: Need) -> Option<DataType> {
        self.find(expr).map(|found| self.relations[found.relation].data_type(&found.target, need))
    }

    fn integer_and_double(&self, a: &Expr, b: &Expr) -> Option<(Expr, Expr)> {
        [(a, b), (b, a)].into_iter().find_map(|(integer, double)| {
            match (self.type_of(integer, Need::Value)?, self.type_of(double, Need::Value)?) {
                (DataType::Int64 | DataType::Decimal128(_, 0), DataType::Float64) => {
                    Some((integer.clone(), double.clone()))
                }
                _ => None,
            }
        })
    }

    fn is_temporal(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Interval(_) | Expr::TypedString(_) => true,
            Expr::Cast { data_type, .. } => matches!(data_type, ast::DataType::Timestamp(..) | ast::DataType::Date),
            Expr::BinaryOp { left, op: Op::Plus | Op::Minus, right } => {
                matches!(**right, Expr::Interval(_)) || (self.is_temporal(left) && !self.is_temporal(right))
            }
            Expr::Function(function) => {
                ["now", "current_date", "current_timestamp"].contains(&name_of(function).as_str())
            }
            _ => self.find(expr).is_some_and(|found| self.relations[found.relation].holds_times(&found.target)),
        }
    }

    fn compare<'e>(
        &mut self,
        subject: &mut Expr,
        others: impl IntoIterator<Item = &'e mut Expr>,
        comparison: Comparison,
    ) {
        let typed = subject.clone();
        for other in others {
            let needs = [self.need_beside(&typed, other, comparison), self.need_beside(other, &typed, comparison)];
            let (is_column, had_unknown) =
                ([&typed, &*other].map(|side| self.find(side).is_some()), self.unknown.is_some());
            let is_stray_word = is_column == [true, false] && parts(other).is_some();
            if let Some(need) = needs[0] {
                self.bind_name(subject, need);
                suit_literal(other, need, is_column[0]);
            }
            if let Some(need) = needs[1] {
                self.bind_name(other, need);
                suit_literal(subject, need, is_column[1]);
            }
            if is_stray_word {
                self.bind_name(other, Need::Value);
                let quoting = |error: Error| match error.suggestion() {
                    None if !had_unknown => error.hint("if it is text, put it in 'single' quotes"),
                    _ => error,
                };
                self.unknown = self.unknown.take().map(quoting);
            }
        }
    }

    /// What a column needs to be, to be compared with `other`.
    fn need_beside(&self, column: &Expr, other: &Expr, comparison: Comparison) -> Option<Need> {
        let is_time = |text: &str| {
            text.contains([':', '-', '/'])
                && parse_time(text.as_bytes(), &self.planning.reading.zone, Some(DateOrder::DayFirst)).is_some()
        };
        // Between tables a column is a key, in which `1.10` among `1.1` is not a number.
        let is_join = self.find(column).zip(self.find(other)).is_some_and(|(a, b)| a.relation != b.relation);
        let is_text = |expr: &Expr| {
            self.type_of(expr, if is_join { Need::Copy } else { Need::Value })
                .is_some_and(|data_type| data_type.is_string())
        };
        Some(match text_literal(other) {
            Some(text) if is_time(text) && (comparison == Comparison::Order || self.is_temporal(column)) => Need::Time,
            Some(_)
                if comparison == Comparison::Equality
                    && self.type_of(column, Need::Value) != Some(DataType::Boolean) =>
            {
                TEXT
            }
            Some(_) => return None,
            // As doubles, neighbouring ids would be equal.
            None if comparison == Comparison::Equality
                && is_long_integer(other)
                && self.type_of(column, Need::Number) == Some(DataType::Float64) =>
            {
                TEXT
            }
            None if is_number(other) => Need::Number,
            None if self.is_temporal(other) => Need::Time,
            // `007` in one input must not join `7` in another.
            None if comparison == Comparison::Equality
                && self.find(other).is_some()
                && (is_text(column) || is_text(other)) =>
            {
                TEXT
            }
            None => return None,
        })
    }

    fn bind_arguments(&mut self, function: &mut Function) {
        let (name, state) = (name_of(function), self.planning.state);
        let aggregate = state.aggregate_functions().get(&name);
        if let Some(scope) = self.scopes.last_mut().filter(|_| aggregate.is_some() && function.over.is_none()) {
            scope.aggregate_depth += 1;
        }
        if let Some(WindowType::WindowSpec(window)) = &mut function.over {
            window.partition_by.iter_mut().for_each(|key| self.bind_name(key, Need::Written));
        }
        let FunctionArguments::List(list) = &mut function.args else { return };
        let is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        let docs = aggregate
            .and_then(|udaf| udaf.documentation())
            .or_else(|| state.scalar_functions().get(&name)?.documentation());
        let section = docs.map_or("", |docs: &Documentation| docs.doc_section.label);
        for (place, argument) in arguments(list).enumerate() {
            match (name.as_str(), section, place) {
                ("sum" | "avg" | "mean" | "median" | "approx_median", ..)
                | (_, "Math Functions" | "Statistical Functions", _) => self.bind_name(argument, Need::Number),
                (name, ..)
                    if name.starts_with("tile_")
                        || name.starts_with("stddev")
                        || name.starts_with("var")
                        || name == "make_point" =>
                {
                    self.bind_name(argument, Need::Number)
                }
                ("date_trunc" | "date_part" | "date_bin", _, 1)
                | ("as_time" | "period_start" | "time_of_day", _, 0) => self.bind_name(argument, Need::Time),
                ("count" | "approx_distinct", ..) if is_distinct || name != "count" => {
                    self.bind_name(argument, Need::Written)
                }
                ("find_point", ..) => self.bind_name(argument, Need::Copy),
                ("chr" | "to_hex", ..) => {}
                ("url_decode" | "concat" | "concat_ws", ..)
                | (_, "String Functions" | "Regular Expression Functions" | "Hashing Functions", 0) => {
                    self.bind_text(argument)
                }
                _ => {}
            }
        }
    }

    /// Called once all of `expr` is bound. DataFusion's `sum` wraps around, so integers are summed in 128 bits.
    pub(super) fn leave(&mut self, expr: &mut Expr) {
        let Expr::Function(function) = expr else { return };
        let name = name_of(function);
        let is_aggregate = function.over.is_none() && self.planning.state.aggregate_functions().contains_key(&name);
        if let Some(scope) = self.scopes.last_mut().filter(|_| is_aggregate) {
            scope.aggregate_depth -= 1;
        }
        if let ("sum", FunctionArguments::List(list)) = (name.as_str(), &mut function.args) {
            arguments(list).for_each(|argument| *argument = call(WIDEN, [argument.clone()]));
            if self.planning.tactics == Tactics::Fast {
                *expr = call(NARROW, [expr.clone()]);
            }
        }
    }
}

/// Makes a literal what the column that it is compared with has become. Times are read as the scan reads them.
fn suit_literal(literal: &mut Expr, need: Need, is_beside_column: bool) {
    match need {
        Need::Time if is_beside_column && text_literal(literal).is_some() => {
            *literal = call("as_time", [literal.clone()])
        }
        TEXT if is_beside_column && is_long_integer(literal) => {
            *literal = Expr::value(Value::SingleQuotedString(literal.to_string()))
        }
        _ => {}
    }
}

fn is_long_integer(expr: &Expr) -> bool {
    is_number(expr) && expr.to_string().parse::<i128>().is_ok_and(|value| value.unsigned_abs() >= 1 << 53)
}

fn is_number(expr: &Expr) -> bool {
    match expr {
        Expr::Value(value) => matches!(value.value, Value::Number(..)),
        Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, expr } | Expr::Nested(expr) => is_number(expr),
        Expr::BinaryOp { op: Op::Multiply | Op::Divide | Op::Modulo, .. } => true,
        Expr::BinaryOp { left, op: Op::Plus | Op::Minus, right } => is_number(left) && is_number(right),
        _ => false,
    }
}
