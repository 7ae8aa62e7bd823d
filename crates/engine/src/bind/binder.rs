//! Resolves names in SQL expressions, and rewrites each to the column that serves its use.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr as Logical, ExprSchemable, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    AccessExpr, Expr, ExprWithAlias, Ident, Query, Value, VisitMut, VisitorMut, visit_expressions,
};
use headrig_scan::Need;

use super::relation::{Relation, Target};
use super::syntax::{bound, call, choices, conjuncts, key, mark_bound, parts};
use super::{Planning, parse};
use crate::functions::AS_NUMBER;
use crate::input::Source;
use crate::{Error, Result};

/// The tables of one `SELECT`.
#[derive(Default)]
pub(super) struct Scope {
    /// Each by its alias: a relation, or `None` for a subquery and the like.
    pub tables: Vec<(String, Option<usize>)>,
    /// Names that the select list defines, and whether they hide columns in the clause at hand.
    pub aliases: Vec<String>,
    pub prefers_aliases: bool,
    /// The columns that rows are grouped by. Outside aggregates these must be read in one way only.
    pub keys: Vec<(usize, Target)>,
    pub aggregate_depth: usize,
    /// The columns that an outer join matches by name, each with its two tables. DataFusion would show only one side's.
    pub merged: Vec<(String, [String; 2])>,
}

/// A name that was found in one relation.
#[derive(Clone)]
pub(super) struct Found {
    pub relation: usize,
    pub target: Target,
    qualifier: Option<String>,
    /// As it was typed, without its table.
    pub typed: String,
}

pub(super) struct Binder<'a> {
    pub planning: &'a Planning<'a>,
    pub relations: Vec<Relation<'a>>,
    /// The `--where` conditions of each relation.
    conditions: Vec<Vec<Expr>>,
    pub scopes: Vec<Scope>,
    pub common_tables: Vec<String>,
    /// The columns that the names in select lists stand for. A name that is computed has none.
    pub alias_origins: HashMap<String, Vec<(usize, Target)>>,
    /// The first name that was not found. DataFusion may yet know it, so this is an error only if planning fails.
    pub unknown: Option<Error>,
    /// How deep the traversal is inside a query that has already been bound.
    pub muted: usize,
}

impl<'a> Binder<'a> {
    pub fn new(planning: &'a Planning<'a>) -> Binder<'a> {
        let (relations, conditions, scopes, common_tables, alias_origins) = Default::default();
        Binder { planning, relations, conditions, scopes, common_tables, alias_origins, unknown: None, muted: 0 }
    }

    /// Adds a use of `source`, with the conditions that speak of it.
    pub fn add_relation(&mut self, source: &'a Source) -> Result<usize> {
        let index = self.relations.len();
        self.relations.push(Relation::new(self.planning, source, index));
        self.conditions.push(Vec::new());
        let alone = Scope { tables: vec![(source.name.clone().unwrap_or_default(), Some(index))], ..Scope::default() };
        let outer = std::mem::replace(&mut self.scopes, vec![alone]);
        for condition in &source.reading.conditions {
            for mut part in conjuncts(parse::expression(condition)?) {
                if !self.speaks_of_another_input(&part, index) {
                    self.bind(&mut part, Need::Value)?;
                    self.conditions[index].push(part);
                }
            }
        }
        self.scopes = outer;
        Ok(index)
    }

    fn speaks_of_another_input(&self, condition: &Expr, relation: usize) -> bool {
        let relation = &self.relations[relation];
        let is_other = |name: &str| {
            self.planning
                .sources
                .iter()
                .any(|other| other.id != relation.source.id && other.name.as_deref() == Some(name))
        };
        let search = visit_expressions(condition, |expr| match parts(expr) {
            Some(parts) if parts.len() > 1 && is_other(&parts[0]) && relation.find(&parts.join(".")).is_none() => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        });
        search.is_break()
    }

    /// The scan of a relation, and its conditions. Call this once all names are bound.
    pub fn finish(&mut self, relation: usize, name: &str) -> Result<(LogicalPlanBuilder, Vec<Logical>)> {
        let scan = self.relations[relation].scan(name)?;
        let conditions = self.conditions[relation].iter().map(|condition| self.logical(condition.clone(), &scan));
        let conditions: Vec<Logical> = conditions.collect::<Result<_>>()?;
        let is_no_condition = |condition: &Logical| {
            !matches!(condition.get_type(scan.schema()), Ok(DataType::Boolean | DataType::Null) | Err(_))
        };
        if conditions.iter().any(is_no_condition) {
            return Err(Error::usage("--where needs a condition that is true or false")
                .hint("compare with something, as in \"status = 'ok'\" or \"status IS NOT NULL\""));
        }
        Ok((scan, conditions))
    }

    pub fn logical(&self, expr: Expr, scan: &LogicalPlanBuilder) -> Result<Logical> {
        let planned =
            self.planning.state.create_logical_expr_from_sql_expr(ExprWithAlias { expr, alias: None }, scan.schema());
        planned.map_err(|error| self.explain(error.into()))
    }

    /// Planning failed: a name that we could not find is the likely cause.
    pub fn explain(&self, error: Error) -> Error {
        self.unknown.clone().unwrap_or(error)
    }

    /// What `expr` names, if it is a column of exactly one relation in reach.
    pub fn find(&self, expr: &Expr) -> Option<Found> {
        let parts = parts(expr).filter(|parts| self.merged(parts).is_none())?;
        self.search(&parts).ok().and_then(|mut found| found.pop().filter(|_| found.is_empty()))
    }

    /// All matches in the nearest scope that has any. `Err` holds the name if it may come from a subquery.
    fn search(&self, parts: &[String]) -> Result<Vec<Found>, String> {
        let look = |relation: usize, qualifier: Option<&String>, parts: &[String]| {
            let typed = parts.join(".");
            Some(Found {
                relation,
                target: self.relations[relation].find(&typed)?,
                qualifier: qualifier.cloned(),
                typed,
            })
        };
        for scope in self.scopes.iter().rev() {
            let is_alias = parts.len() == 1 && scope.aliases.contains(&parts[0]);
            if is_alias && scope.prefers_aliases && scope.aggregate_depth == 0 {
                return Err(parts[0].clone());
            }
            match scope.tables.iter().find(|(alias, _)| parts.len() > 1 && alias.eq_ignore_ascii_case(&parts[0])) {
                Some((alias, Some(relation))) if let Some(found) = look(*relation, Some(alias), &parts[1..]) => {
                    return Ok(vec![found]);
                }
                Some((_, None)) => return Err(parts[1..].join(".")),
                _ => {}
            }
            let found: Vec<Found> =
                scope.tables.iter().filter_map(|(_, relation)| look((*relation)?, None, parts)).collect();
            if !found.is_empty() {
                return Ok(found);
            }
            if is_alias || scope.tables.iter().any(|(_, relation)| relation.is_none()) {
                return Err(parts.join("."));
            }
        }
        Ok(Vec::new())
    }

    /// Binds every name in `expr`. If it is a name itself, that is what `need` applies to.
    pub fn bind(&mut self, expr: &mut Expr, need: Need) -> Result<()> {
        self.bind_name(expr, need);
        self.bind_within(expr)
    }

    pub fn bind_within(&mut self, node: &mut impl VisitMut) -> Result<()> {
        node.visit(self).break_value().map_or(Ok(()), Err)
    }

    /// Binds `expr` if it is a name that is computed with, or a choice among such names.
    pub fn bind_name(&mut self, expr: &mut Expr, need: Need) {
        let Some(parts) = parts(expr) else {
            return choices(expr)
                .into_iter()
                .filter(|_| matches!(need, Need::Number | Need::Time))
                .for_each(|choice| self.bind_name(choice, need));
        };
        if let Some(merged) = self.merged(&parts) {
            *expr = merged;
            return;
        }
        let origins = match self.search(&parts).as_deref() {
            Ok([found]) => {
                let origin = (found.relation, found.target.clone());
                if !self.scopes.iter().any(|scope| scope.aggregate_depth == 0 && scope.keys.contains(&origin)) {
                    let name = self.relations[found.relation].private(&found.target, need);
                    *expr = self.reference(found, name);
                    return;
                }
                let name = self.relations[found.relation].shown(&found.target, None);
                *expr = self.reference(found, name);
                vec![origin]
            }
            Ok([]) => {
                self.miss(&parts);
                Vec::new()
            }
            // As in a join with USING, which makes them one column.
            Ok(several) => several.iter().map(|found| (found.relation, found.target.clone())).collect(),
            Err(name) => self.origins(name),
        };
        mark_bound(expr);
        // The column is shown as well, so its spellings are kept, and turned into numbers here.
        if matches!(need, Need::Value | Need::Number)
            && origins.iter().any(|(relation, target)| self.relations[*relation].holds_numerals(target))
        {
            *expr = call(AS_NUMBER, [expr.clone()]);
            return;
        }
        origins.iter().for_each(|(relation, target)| drop(self.relations[*relation].shown(target, Some(need))));
    }

    /// The columns that a name from a subquery may stand for.
    pub fn origins(&self, name: &str) -> Vec<(usize, Target)> {
        let shown = || {
            self.relations
                .iter()
                .enumerate()
                .filter_map(|(index, relation)| Some((index, relation.target_of(name)?)))
                .collect()
        };
        self.alias_origins.get(name).cloned().unwrap_or_else(shown)
    }

    /// The value of a column that an outer join matches by name: that of whichever side has the row.
    pub fn merged(&self, parts: &[String]) -> Option<Expr> {
        let (name, tables) = self.scopes.last()?.merged.iter().find(|(name, _)| parts == std::slice::from_ref(name))?;
        Some(call("coalesce", tables.each_ref().map(|table| Expr::CompoundIdentifier(vec![bound(table), bound(name)]))))
    }

    /// Binds `expr` if it is a name that is shown, and returns its column.
    pub fn bind_shown(&mut self, expr: &mut Expr, need: Option<Need>) -> Option<(Found, String)> {
        let Some(found) = self.find(expr) else {
            self.bind_name(expr, need.unwrap_or(Need::Copy));
            return None;
        };
        let name = self.relations[found.relation].shown(&found.target, need);
        *expr = self.reference(&found, name.clone());
        Some((found, name))
    }

    fn reference(&self, found: &Found, name: String) -> Expr {
        match &found.qualifier {
            Some(table) if self.scopes.len() > 1 || self.scopes[0].tables.len() > 1 => {
                Expr::CompoundIdentifier(vec![bound(table), bound(name)])
            }
            _ => Expr::Identifier(bound(name)),
        }
    }

    fn miss(&mut self, parts: &[String]) {
        let tables = self.scopes.iter().rev().flat_map(|scope| &scope.tables);
        let tables: Vec<(&String, usize)> =
            tables.filter_map(|(alias, relation)| Some((alias, (*relation)?))).collect();
        let errors: Vec<Error> = match tables.iter().find(|(alias, _)| parts.len() > 1 && **alias == parts[0]) {
            Some(&(_, relation)) => vec![self.relations[relation].miss(&parts[1..].join("."))],
            None => tables.iter().map(|&(_, relation)| self.relations[relation].miss(&parts.join("."))).collect(),
        };
        self.unknown = self.unknown.take().or(errors.into_iter().next());
    }

    /// In `a.b[1].c` the start is a name, and the words after the subscript are not.
    fn bind_access(&mut self, root: &mut Expr, chain: &mut Vec<AccessExpr>) {
        if let Some(mut parts) = parts(root) {
            let keys: Vec<String> = chain.iter().map_while(key).collect();
            chain.drain(..keys.len());
            parts.extend(keys);
            let mut idents: Vec<Ident> = parts.into_iter().map(|part| Ident::with_quote('"', part)).collect();
            *root =
                if idents.len() == 1 { Expr::Identifier(idents.remove(0)) } else { Expr::CompoundIdentifier(idents) };
            self.bind_name(root, Need::Copy);
        }
        for access in chain {
            if let AccessExpr::Dot(Expr::Identifier(field)) = access {
                *access = AccessExpr::Dot(Expr::value(Value::SingleQuotedString(field.value.clone())));
            }
        }
    }
}

impl VisitorMut for Binder<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        let outcome = if self.muted == 0 { self.query(query) } else { Ok(()) };
        self.muted += 1;
        outcome.err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.muted -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if self.muted == 0 {
            self.bind_name(expr, Need::Value);
            match expr {
                Expr::CompoundFieldAccess { root, access_chain } => self.bind_access(root, access_chain),
                _ => self.bind_operands(expr),
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if self.muted == 0 {
            self.leave(expr);
        }
        ControlFlow::Continue(())
    }
}
