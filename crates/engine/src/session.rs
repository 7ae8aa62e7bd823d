//! The one place where a DataFusion session is built, and where a logical plan is set running.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::Result as PlanResult;
use datafusion::common::config::SpillCompression;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, execute_stream};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt, stream};
use headrig_scan::{DateOrder, Zone};

use crate::context::Pass;
use crate::keyed::KeyedPlanner;
use crate::spill::{Pool, ScratchFolder};
use crate::{Batches, Error, Result, functions};

/// DataFusion's operators need this much for each thread to make any progress.
const LEAST_POOL: usize = 32 << 20;

/// Whether a plan may take shortcuts that can fail where the plain way would not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tactics {
    /// Hash joins, which cannot spill; sums in 64 bits; and filters on keys that are applied late.
    Fast,
    Careful,
}

pub(crate) fn build(pass: Arc<Pass>, zone: &Zone, order: Option<DateOrder>, tactics: Tactics) -> Result<SessionState> {
    let host = pass.host.clone();
    let mut config = SessionConfig::new().with_target_partitions(host.threads).with_extension(pass);
    let options = config.options_mut();
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.map_string_types_to_utf8view = false;
    options.execution.time_zone = Some(zone.name().to_owned());
    options.execution.spill_compression = SpillCompression::Lz4Frame;
    options.execution.sort_spill_reservation_bytes = LEAST_POOL / 8;
    options.optimizer.enable_round_robin_repartition = false;
    options.optimizer.prefer_hash_join = tactics == Tactics::Fast;
    options.optimizer.enable_dynamic_filter_pushdown = false;

    let spill_files = DiskManagerMode::Custom(Arc::new(ScratchFolder(host.temp_dir.clone())));
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(Pool::new((host.memory / 10 * 7).max(LEAST_POOL * host.threads))))
        .with_disk_manager_builder(
            DiskManagerBuilder::default().with_mode(spill_files).with_max_spill_merge_fan_in(16),
        );
    let builder = SessionStateBuilder::new().with_config(config).with_runtime_env(runtime.build_arc()?);
    let mut builder = builder.with_default_features().with_query_planner(Arc::new(Planner));
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(functions::CheckedArithmetic));
    let mut state = builder.build();
    for function in functions::all(zone, order) {
        state.register_udf(function)?;
    }
    state.mark_start_execution();
    Ok(state)
}

#[derive(Debug)]
struct Planner;

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(KeyedPlanner)])
            .create_physical_plan(plan, session)
            .await
    }
}

/// A plan that only passes rows along gives them in input order: it gets one partition, which the scan fills on
/// all threads. Any other plan gets a partition for each thread.
pub(crate) async fn execute(mut state: SessionState, plan: LogicalPlan) -> Result<(SchemaRef, Batches)> {
    let mut keeps_order = true;
    plan.apply_with_subqueries(|node| {
        keeps_order &= match node {
            LogicalPlan::Window(window) => !window.window_expr.iter().any(is_partitioned),
            LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_) | LogicalPlan::Extension(_) => false,
            LogicalPlan::Join(_) | LogicalPlan::Sort(_) => false,
            _ => true,
        };
        Ok(TreeNodeRecursion::Continue)
    })?;
    if keeps_order {
        state.config_mut().options_mut().execution.target_partitions = 1;
    }
    let plan = state.create_physical_plan(&plan).await?;
    // A join may give rows for minutes without reading any, and a task can be cancelled only where it yields.
    let yielding = |node: Arc<dyn ExecutionPlan>| match node.name().ends_with("JoinExec") {
        true => Ok(Transformed::yes(Arc::new(CooperativeExec::new(node)) as _)),
        false => Ok(Transformed::no(node)),
    };
    let plan = plan.transform_up(yielding)?.data;
    let (context, schema) = (state.task_ctx(), plan.schema());
    let batches = if keeps_order {
        let partitions = 0..plan.output_partitioning().partition_count();
        stream::iter(partitions).map(move |partition| plan.execute(partition, context.clone())).try_flatten().boxed()
    } else {
        execute_stream(plan, context)?.boxed()
    };
    Ok((schema, batches.map_err(Error::from).boxed()))
}

fn is_partitioned(window: &Expr) -> bool {
    window
        .exists(|part| Ok(matches!(part, Expr::WindowFunction(call) if !call.params.partition_by.is_empty())))
        .unwrap_or(true)
}
