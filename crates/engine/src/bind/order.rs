//! `ORDER BY`: `10.00` is shown as it is written, yet sorts after `2.50`, also when named by its alias or its place.

use datafusion::sql::sqlparser::ast::{Expr, Ident, OrderBy, OrderByExpr, OrderByKind, SelectItem, Value};
use headrig_scan::Need;

use super::binder::Binder;
use super::syntax::{alias_of, bound, expr_of, parts};
use crate::Result;

impl Binder<'_> {
    /// `typed` is the select list before it was bound. With DISTINCT, rows can be sorted only by what is shown.
    pub(super) fn order(&mut self, order: &mut OrderBy, typed: &[SelectItem], is_distinct: bool) -> Result<()> {
        let typed = self.spelled_out(typed);
        let OrderByKind::Expressions(keys) = &mut order.kind else {
            self.show_values();
            return Ok(());
        };
        for mut key in std::mem::take(keys) {
            let item = match &key.expr {
                Expr::Value(value) if let Value::Number(place, _) = &value.value => {
                    if typed.iter().any(|item| expr_of(item).is_none()) {
                        self.show_values();
                    }
                    let place = place
                        .parse::<usize>()
                        .ok()
                        .filter(|&place| typed.iter().take(place).all(|item| expr_of(item).is_some()));
                    place.and_then(|place| typed.get(place.checked_sub(1)?))
                }
                Expr::Identifier(name) => typed.iter().find(|item| alias_of(item) == Some(&name.value)),
                _ => None,
            };
            self.scope().prefers_aliases = false;
            let mut value = item.and_then(expr_of).unwrap_or(&key.expr).clone();
            if !is_distinct && self.shows_other_than_value(&value) {
                self.bind_name(&mut value, Need::Value);
                keys.push(OrderByExpr { expr: value, ..key.clone() });
            }
            match (item, &mut key.expr) {
                (Some(_), Expr::Identifier(alias)) => *alias = bound(&alias.value),
                (_, expr) => drop(self.bind_shown(expr, None)),
            }
            self.scope().prefers_aliases = true;
            keys.push(key);
        }
        self.bind_within(order)
    }

    fn shows_other_than_value(&self, expr: &Expr) -> bool {
        let origins = match (self.find(expr), parts(expr)) {
            (Some(found), _) => vec![(found.relation, found.target)],
            (None, parts) => {
                parts.and_then(|mut parts| parts.pop()).map(|name| self.origins(&name)).unwrap_or_default()
            }
        };
        origins.iter().any(|(relation, target)| {
            let [written, value] =
                [Need::Written, Need::Value].map(|need| self.relations[*relation].data_type(target, need));
            written.is_string() && (value.is_numeric() || value.is_temporal())
        })
    }

    /// The select list, with a lone `*` over one input as its columns.
    fn spelled_out(&mut self, typed: &[SelectItem]) -> Vec<SelectItem> {
        let column = |name: &str| SelectItem::UnnamedExpr(Expr::Identifier(Ident::with_quote('"', name)));
        match (typed, &self.scope().tables.clone()[..]) {
            ([SelectItem::Wildcard(options)], [(_, Some(only))]) if options.to_string().is_empty() => {
                self.relations[*only].source.contents.names(&[]).into_iter().map(column).collect()
            }
            _ => typed.to_vec(),
        }
    }

    /// Where we cannot tell which column is meant, all are shown by their values.
    fn show_values(&mut self) {
        self.in_scope().into_iter().for_each(|index| self.relations[index].copying = Need::Value);
    }
}
