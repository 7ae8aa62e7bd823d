//! What a cluster would get wrong: plans that must be one task, and those that cannot travel at all.

use datafusion::common::JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};

use crate::input::Table;
use crate::{Error, Plan, Result};

fn refusal(what: &str) -> Error {
    Error::usage(format!("{what} cannot run on a cluster")).hint("write the query another way, or leave --cluster out")
}

/// What an optimised plan asks of its scans.
pub(super) struct Demands {
    /// Each row of the answer comes from one row of input.
    pub is_row_by_row: bool,
    /// Lines must be counted from the start of their file, or a scan may stop early.
    pub needs_whole_files: bool,
}

pub(super) fn demands(plan: &LogicalPlan) -> Result<Demands> {
    let mut demands = Demands { is_row_by_row: true, needs_whole_files: false };
    plan.apply_with_subqueries(|node| {
        match node {
            LogicalPlan::TableScan(scan) => match source_as_provider(&scan.source)?.downcast_ref() {
                Some(Table(spec)) => demands.needs_whole_files |= spec.shows_lines() || scan.fetch.is_some(),
                None if scan.projected_schema.fields().is_empty() => {
                    return Err(refusal("a table function whose columns are not used").into());
                }
                None => {}
            },
            LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) => {}
            LogicalPlan::Union(_) | LogicalPlan::Unnest(_) => {}
            LogicalPlan::RecursiveQuery(_) => return Err(refusal("a recursive query").into()),
            _ => demands.is_row_by_row = false,
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(demands)
}

/// A subquery that is shared out becomes a join, which would not notice that it gives more than one value.
pub(super) fn has_unsure_subquery(plan: &LogicalPlan) -> Result<bool> {
    let is_unsure = |expr: &Expr| {
        Ok(matches!(expr, Expr::ScalarSubquery(inner)
            if inner.outer_ref_columns.is_empty() && inner.subquery.max_rows().is_none_or(|rows| rows > 1)))
    };
    let mut found = false;
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            found |= expr.exists(is_unsure)?;
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    Ok(found)
}

/// These joins keep one record of the matched rows for all their partitions, which tasks cannot share.
pub(super) fn needs_one_task(plan: &Plan) -> Result<bool> {
    Ok(plan.exists(|node| {
        let nested = node.downcast_ref::<NestedLoopJoinExec>().map(NestedLoopJoinExec::join_type);
        Ok(node.downcast_ref::<HashJoinExec>().is_some_and(|join| join.null_aware)
            || matches!(nested, Some(Left | Full | LeftSemi | LeftAnti | LeftMark)))
    })?)
}
