//! Binds a whole SQL query: its tables, then each clause in the order in which SQL evaluates them.

use std::sync::Arc;

use datafusion::catalog::view::ViewTable;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::utils::conjunction;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, ExcludeSelectItem, Expr, GroupByExpr, ObjectName, OrderBy, Query, Select, SelectItem,
    SelectItemQualifiedWildcardKind, SetExpr, TableAlias, TableFactor,
};
use headrig_scan::Need;
use headrig_stores::redact;

use super::binder::{Binder, Found, Scope};
use super::syntax::{alias_of, bound, expr_of, parts};
use super::{Planning, parse};
use crate::input::Source;
use crate::{Error, Result};

pub(crate) async fn plan_query(planning: &Planning<'_>, sql: &str) -> Result<LogicalPlan> {
    let (mut binder, mut statement) = (Binder::new(planning), parse::statement(sql)?);
    binder.bind_within(&mut statement)?;
    let context = SessionContext::new_with_state(planning.state.clone());
    for relation in 0..binder.relations.len() {
        let (mut rows, conditions) = binder.finish(relation, &table_name(relation))?;
        if let Some(condition) = conjunction(conditions) {
            rows = rows.filter(condition)?;
        }
        context.register_table(table_name(relation), Arc::new(ViewTable::new(rows.build()?, None)))?;
    }
    let plan = context.state().statement_to_plan(Statement::Statement(Box::new(statement))).await;
    plan.map_err(|error| binder.explain(error.into()))
}

fn table_name(relation: usize) -> String {
    format!("headrig_input_{relation}")
}

impl<'a> Binder<'a> {
    pub(super) fn query(&mut self, query: &mut Query) -> Result<()> {
        let known = self.common_tables.len();
        // Columns that a subquery passes on keep their types, whatever the output is.
        self.scopes.push(Scope::default());
        let is_recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        for table in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            self.common_tables.extend(is_recursive.then(|| table.alias.name.value.clone()));
            self.query(&mut table.query)?;
            self.common_tables.push(table.alias.name.value.clone());
        }
        self.scopes.pop();
        match &mut *query.body {
            SetExpr::Select(select) => self.select(select, query.order_by.as_mut())?,
            body => {
                self.scopes.push(Scope::default());
                self.set(body)?;
                self.scopes.push(Scope { tables: vec![(String::new(), None)], ..Scope::default() });
                query.order_by.as_mut().map_or(Ok(()), |order| self.order(order, &[], false))?;
                self.scopes.truncate(self.scopes.len() - 2);
            }
        }
        self.common_tables.truncate(known);
        Ok(())
    }

    fn set(&mut self, body: &mut SetExpr) -> Result<()> {
        match body {
            SetExpr::Select(select) => self.select(select, None),
            SetExpr::SetOperation { left, right, .. } => self.set(left).and_then(|()| self.set(right)),
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(_) => Ok(()),
            _ => Err(Error::usage("only SELECT and VALUES can be run")),
        }
    }

    pub(super) fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a select pushes its scope first")
    }

    fn select(&mut self, select: &mut Select, order: Option<&mut OrderBy>) -> Result<()> {
        if select.into.is_some() {
            return Err(Error::usage("SELECT INTO cannot be run").hint("name the output with -o"));
        }
        self.scopes.push(Scope::default());
        select.from.iter_mut().try_for_each(|table| self.joins(table))?;
        self.bind_within(&mut select.selection)?;

        if select.projection.is_empty() {
            select.projection.push(SelectItem::Wildcard(Default::default()));
        }
        let typed = select.projection.clone();
        self.scope().aliases = typed.iter().filter_map(|item| alias_of(item).map(str::to_owned)).collect();
        // Unlike DISTINCT, GROUP BY allows sorting by something that is not shown, such as a column's numbers.
        let columns: Option<Vec<Expr>> =
            typed.iter().map(|item| expr_of(item).filter(|expr| self.find(expr).is_some()).cloned()).collect();
        if let (Some(ast::Distinct::Distinct), GroupByExpr::Expressions(keys, _), Some(columns)) =
            (&select.distinct, &mut select.group_by, columns)
            && keys.is_empty()
        {
            (select.distinct, *keys) = (None, columns);
        }
        let is_distinct = matches!(select.distinct, Some(ast::Distinct::Distinct));
        let is_grouped =
            is_distinct || !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
        if let GroupByExpr::Expressions(keys, _) = &mut select.group_by {
            let keys = keys.iter_mut().flat_map(|key| match key {
                Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => sets.iter_mut().flatten().collect(),
                key => vec![key],
            });
            keys.for_each(|key| drop(self.bind_key(key)));
        }
        select.projection.iter_mut().try_for_each(|item| self.show(item, is_grouped))?;
        self.bind_within(&mut select.projection)?;
        self.bind_within(&mut select.group_by)?;
        self.bind_within(&mut select.distinct)?;
        self.bind_within(&mut select.named_window)?;

        self.scope().prefers_aliases = true;
        self.bind_within(&mut select.having)?;
        self.bind_within(&mut select.qualify)?;
        if let Some(order) = order {
            self.order(order, &typed, is_distinct)?;
        }
        select.projection.iter_mut().for_each(|item| self.hide(item));
        self.scopes.pop();
        Ok(())
    }

    pub(super) fn table(&mut self, table: &mut TableFactor) -> Result<()> {
        let alias_or =
            |alias: &Option<TableAlias>, name: &str| alias.as_ref().map_or(name, |alias| &alias.name.value).to_owned();
        let entry = match table {
            TableFactor::NestedJoin { table_with_joins, .. } => return self.joins(table_with_joins),
            TableFactor::Table { name, alias, args: None, .. } => {
                let path = parse::quoted_path(name);
                let typed = path.map_or_else(
                    || {
                        name.0
                            .iter()
                            .filter_map(|part| Some(part.as_ident()?.value.as_str()))
                            .collect::<Vec<_>>()
                            .join(".")
                    },
                    str::to_owned,
                );
                let label = alias_or(alias, &redact(&typed));
                if path.is_none() && self.common_tables.contains(&typed) {
                    (label, None)
                } else {
                    let relation = self.add_relation(self.source_named(&typed)?)?;
                    if self.scopes.len() > 1 {
                        self.relations[relation].copying = Need::Copy;
                    }
                    *name = ObjectName::from(vec![bound(table_name(relation))]);
                    alias.get_or_insert_with(|| TableAlias {
                        explicit: true,
                        name: bound(&label),
                        columns: Vec::new(),
                        at: None,
                    });
                    // A table whose columns are renamed is like a subquery of all of them.
                    if alias.as_ref().is_some_and(|alias| !alias.columns.is_empty()) {
                        self.relations[relation].show_all()?;
                        self.relations[relation].copying = Need::Value;
                        (label, None)
                    } else {
                        (label, Some(relation))
                    }
                }
            }
            TableFactor::Table { alias, .. }
            | TableFactor::Derived { alias, .. }
            | TableFactor::UNNEST { alias, .. } => {
                let label = alias_or(alias, "");
                self.bind_within(table)?;
                (label, None)
            }
            _ => self.bind_within(table).map(|()| (String::new(), None))?,
        };
        self.scope().tables.push(entry);
        Ok(())
    }

    pub(super) fn in_scope(&mut self) -> Vec<usize> {
        self.scope().tables.iter().filter_map(|(_, relation)| *relation).collect()
    }

    /// The relations that a wildcard covers, and its options.
    fn wildcard<'i>(
        &mut self,
        item: &'i mut SelectItem,
    ) -> Option<(Vec<usize>, &'i mut ast::WildcardAdditionalOptions)> {
        match item {
            SelectItem::Wildcard(options) => Some((self.in_scope(), options)),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                let name = name.0.last()?.as_ident()?;
                Some((
                    self.scope()
                        .tables
                        .iter()
                        .filter_map(|(alias, relation)| relation.filter(|_| *alias == name.value))
                        .collect(),
                    options,
                ))
            }
            _ => None,
        }
    }

    fn bind_key(&mut self, key: &mut Expr) -> Option<(Found, String)> {
        let (found, column) = self.bind_shown(key, Some(Need::Written))?;
        self.scope().keys.push((found.relation, found.target.clone()));
        Some((found, column))
    }

    /// Binds an item of the select list if it is a column, and names it as it was typed.
    fn show(&mut self, item: &mut SelectItem, is_grouped: bool) -> Result<()> {
        if let Some((relations, _)) = self.wildcard(item) {
            return relations.into_iter().try_for_each(|index| self.relations[index].show_all().map(drop));
        }
        let alias = alias_of(item).map(str::to_owned);
        let (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) = item else { return Ok(()) };
        let (mut label, typed) = (Some(expr.to_string()), parts(expr));
        let passed = typed.as_ref().and_then(|parts| parts.last().cloned());
        let is_merged = typed.as_ref().is_some_and(|parts| self.merged(parts).is_some());
        let column = if is_grouped { self.bind_key(expr) } else { self.bind_shown(expr, None) };
        match &column {
            Some((found, name)) if found.typed == *name => label = None,
            Some((found, _)) if self.scope().tables.len() == 1 => label = Some(found.typed.clone()),
            _ if let Some(parts) = typed => {
                let is_whole_column = parts.len() == 1
                    || (parts.len() == 2 && self.scope().tables.iter().any(|(table, _)| *table == parts[0]));
                label = (!is_whole_column || is_merged || column.is_some()).then(|| parts.join("."));
            }
            _ => {}
        }
        if let Some(name) = alias.clone().or(label.clone()) {
            let origins = match (column, passed) {
                (Some((found, _)), _) => vec![(found.relation, found.target)],
                (None, passed) => passed.map(|name| self.origins(&name)).unwrap_or_default(),
            };
            self.alias_origins.insert(name, origins);
        }
        if let (None, Some(label)) = (alias, label) {
            *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias: bound(label) };
        }
        Ok(())
    }

    /// Keeps the columns that serve nested fields and computations out of a wildcard.
    fn hide(&mut self, item: &mut SelectItem) {
        if let SelectItem::Wildcard(options) = item {
            self.merge_in_wildcard(options);
        }
        let Some((relations, options)) = self.wildcard(item) else { return };
        let mut names = match options.opt_exclude.take() {
            Some(ExcludeSelectItem::Single(name)) => vec![name],
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => Vec::new(),
        };
        let hidden = relations.into_iter().flat_map(|index| self.relations[index].hidden());
        names.extend(hidden.map(|name| ObjectName::from(vec![bound(name)])));
        options.opt_exclude = (!names.is_empty()).then_some(ExcludeSelectItem::Multiple(names));
    }

    fn source_named(&self, name: &str) -> Result<&'a Source> {
        let sources = self.planning.sources;
        let named = |is_same: fn(&str, &str) -> bool| {
            sources.iter().find(|source| source.name.as_deref().is_some_and(|own| is_same(own, name)))
        };
        named(str::eq).or_else(|| named(str::eq_ignore_ascii_case)).ok_or_else(|| {
            let name = redact(name);
            Error::usage(format!("there is no table `{name}`"))
                .hint(format!("pass {name}=INPUT after the query, or put a path in single quotes: FROM 'events.jsonl'"))
        })
    }
}
