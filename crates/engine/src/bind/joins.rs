//! Joins, and the columns that they match by name.

use datafusion::sql::sqlparser::ast::{
    JoinConstraint, JoinOperator as Join, ObjectName, ReplaceSelectElement, ReplaceSelectItem, TableWithJoins,
    WildcardAdditionalOptions,
};
use headrig_scan::Need;

use super::binder::Binder;
use super::syntax::bound;
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn joins(&mut self, table: &mut TableWithJoins) -> Result<()> {
        self.table(&mut table.relation)?;
        for join in &mut table.joins {
            self.table(&mut join.relation)?;
            let (constraint, keeps_right) = match &join.join_operator {
                Join::Right(on) | Join::RightOuter(on) | Join::FullOuter(on) => (on, true),
                Join::Join(on) | Join::Inner(on) | Join::Left(on) | Join::LeftOuter(on) => (on, false),
                Join::LeftSemi(on) | Join::RightSemi(on) | Join::LeftAnti(on) | Join::RightAnti(on) => (on, false),
                _ => (&JoinConstraint::None, false),
            };
            let tables: Vec<String> = self.scope().tables.iter().map(|(alias, _)| alias.clone()).collect();
            let two = <[String; 2]>::try_from(tables).ok().filter(|two| !two.contains(&String::new()));
            match (constraint, two) {
                (JoinConstraint::Using(names), Some(two)) if keeps_right => {
                    names.iter().for_each(|name| self.match_by_name(last_part(name)));
                    self.scope().merged = names.iter().map(|name| (last_part(name).to_owned(), two.clone())).collect();
                }
                (JoinConstraint::Using(_) | JoinConstraint::Natural, _)
                    if keeps_right || !self.scope().merged.is_empty() =>
                {
                    return Err(Error::usage(
                        "a FULL or RIGHT join can match by name only with USING, between two named tables",
                    )
                    .hint("write it with ON, and show the key as coalesce(a.key, b.key)"));
                }
                (JoinConstraint::Using(names), _) => names.iter().for_each(|name| self.match_by_name(last_part(name))),
                (JoinConstraint::Natural, _) => {
                    let mut names = Vec::new();
                    for index in self.in_scope() {
                        names.append(&mut self.relations[index].show_all()?);
                    }
                    names.sort_unstable();
                    names.windows(2).filter(|pair| pair[0] == pair[1]).for_each(|pair| self.match_by_name(&pair[0]));
                }
                _ => {}
            }
            self.bind_within(&mut join.join_operator)?;
        }
        Ok(())
    }

    /// If the column is text on one side it must be on all, or `007` would be cast and meet `7`.
    fn match_by_name(&mut self, name: &str) {
        let sides: Vec<_> =
            self.in_scope().into_iter().filter_map(|index| Some((index, self.relations[index].find(name)?))).collect();
        let is_text =
            sides.iter().any(|(index, target)| self.relations[*index].data_type(target, Need::Value).is_string());
        for (index, target) in sides {
            self.relations[index].join_on(&target, is_text);
        }
    }

    pub(super) fn merge_in_wildcard(&mut self, options: &mut WildcardAdditionalOptions) {
        for (name, _) in self.scope().merged.clone() {
            let Some(expr) = self.merged(std::slice::from_ref(&name)) else { continue };
            let replacement = ReplaceSelectElement { expr, column_name: bound(name), as_keyword: true };
            options
                .opt_replace
                .get_or_insert(ReplaceSelectItem { items: Vec::new() })
                .items
                .push(Box::new(replacement));
        }
    }
}

fn last_part(name: &ObjectName) -> &str {
    name.0.last().and_then(|part| part.as_ident()).map_or("", |ident| &ident.value)
}
