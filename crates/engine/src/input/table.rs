//! The columns that a question uses of a source, as a DataFusion table that applies filters and limits itself.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result as PlanResult;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use headrig_scan::{self as scan, Column, OnBadLine, Origin, Others, RowFilter, Zone};
use serde::{Deserialize, Serialize};

use super::feed::Order;
use super::file_source::LogSource;
use super::piece::{Piece, Splitting};
use super::{Files, Filter};
use crate::pass::Pass;

/// All that another process needs to scan the table, but for its own share of the files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableSpec {
    pub source: usize,
    #[serde(skip)]
    pub files: Arc<Files>,
    pub is_parquet: bool,
    /// A field for each of `columns`.
    pub schema: SchemaRef,
    pub columns: Vec<Column>,
    pub others: Others,
    pub zone: Zone,
    pub on_bad_line: OnBadLine,
}

impl TableSpec {
    /// Whether rows need their line numbers, which a piece of a file cannot know.
    pub fn shows_lines(&self) -> bool {
        self.columns.iter().any(|column| column.origin == Origin::Line)
    }

    pub fn plan(&self, session: &dyn Session, projection: Vec<usize>, filters: Vec<Expr>) -> PlanResult<scan::Plan> {
        let compile = |filter| Ok(Arc::new(Filter::compile(session, filter, &self.schema)?) as Arc<dyn RowFilter>);
        Ok(scan::Plan {
            columns: self.columns.clone(),
            projection,
            filters: filters.into_iter().map(compile).collect::<PlanResult<_>>()?,
            others: self.others.clone(),
            zone: self.zone.clone(),
            on_bad_line: self.on_bad_line,
        })
    }
}

#[derive(Debug)]
pub(crate) struct Table(pub Arc<TableSpec>);

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> PlanResult<Vec<TableProviderFilterPushDown>> {
        let needs_plan =
            |part: &Expr| Ok(matches!(part, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_)));
        let support = |filter: &&Expr| match filter.exists(needs_plan)? {
            true => Ok(TableProviderFilterPushDown::Unsupported),
            false => Ok(TableProviderFilterPushDown::Exact),
        };
        filters.iter().map(support).collect()
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let (table, pass) = (&self.0, Pass::of(session.config())?);
        let mut filters = filters.to_vec();
        filters.sort_by_key(|filter| !is_plain_comparison(filter));
        let projection = projection.map_or_else(|| (0..table.columns.len()).collect(), <[usize]>::to_vec);
        if let Some(remote) = &pass.remote {
            return Ok(remote.scan(&pass.host, table, projection, &filters, limit)?);
        }
        let partitions = if limit.is_some() { 1 } else { session.config().target_partitions() };
        let order = if partitions == 1 { Order::Input } else { Order::Any };
        let may_split = order == Order::Any && table.on_bad_line == OnBadLine::Stop && !table.shows_lines();
        let pieces =
            Piece::for_threads(&pass.host, &table.files, if may_split { Splitting::Lines } else { Splitting::None });
        let plan = table.plan(session, projection, filters)?;
        Ok(LogSource::new(pass, table.clone(), plan, pieces, order)?.into_plan(partitions, limit))
    }
}

/// Such a filter is cheap and cannot fail, so it may run before those that were written first.
fn is_plain_comparison(filter: &Expr) -> bool {
    let is_plain = |side: &Expr| matches!(side, Expr::Column(_) | Expr::Literal(..));
    match filter {
        Expr::BinaryExpr(binary) => binary.op.negate().is_some() && is_plain(&binary.left) && is_plain(&binary.right),
        Expr::IsNull(side) | Expr::IsNotNull(side) => is_plain(side),
        _ => is_plain(filter),
    }
}
