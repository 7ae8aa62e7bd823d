//! The one place where a DataFusion session is built, and where a logical plan is set running.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result as PlanResult;
use datafusion::common::config::SpillCompression;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, execute_stream};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt, stream};
use headrig_scan::{DateOrder, Zone};
use tokio::runtime::Builder;

use crate::host::Host;
use crate::pool::Pool;
use crate::rewrite::Rewrite;
use crate::scratch::ScratchFolder;
use crate::verbs::KeyedPlanner;
use crate::{Batches, Error, Plan, Result, functions};

/// Long expressions and deeply nested values recurse far, in code that is not optimised. Only what is used takes memory.
pub const STACK: usize = 128 << 20;
/// DataFusion's operators need this much for each thread to make any progress.
const LEAST_POOL: usize = 32 << 20;

/// Whether a plan may take shortcuts that can fail where the plain way would not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tactics {
    /// Hash joins and windows that hold a key's rows, which cannot spill; sums in 64 bits; and filters on keys that are applied late.
    Fast,
    Careful,
    /// Careful, and in small batches, for rows so wide that a few usual ones fill the memory.
    Frugal,
}

pub(crate) fn threads(host: &Host) -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(host.threads).thread_stack_size(STACK).enable_time();
    builder
}

/// The memory that operators may use, and the folder for what exceeds it.
pub(crate) fn limits(host: &Host) -> Result<Arc<RuntimeEnv>> {
    let spill_files = DiskManagerMode::Custom(Arc::new(ScratchFolder(host.temp_dir.clone())));
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(Pool::new((host.memory() / 10 * 7).max(LEAST_POOL * host.threads))))
        .with_disk_manager_builder(
            DiskManagerBuilder::default().with_mode(spill_files).with_max_spill_merge_fan_in(16),
        );
    Ok(runtime.build_arc()?)
}

pub(crate) fn build(
    host: &Host,
    zone: &Zone,
    order: Option<DateOrder>,
    tactics: Tactics,
    rewrite: Option<Rewrite>,
) -> Result<SessionState> {
    let mut config = SessionConfig::new().with_target_partitions(host.threads);
    let options = config.options_mut();
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.map_string_types_to_utf8view = false;
    options.execution.time_zone = Some(zone.name().parse()?);
    if tactics == Tactics::Frugal {
        options.set("datafusion.execution.batch_size", "256")?;
    }
    options.execution.spill_compression = SpillCompression::Lz4Frame;
    options.execution.sort_spill_reservation_bytes = LEAST_POOL / 8;
    options.optimizer.enable_round_robin_repartition = false;
    options.optimizer.prefer_hash_join = tactics == Tactics::Fast;
    // Only when set by name does this reach the options for each kind of filter.
    options.set("datafusion.optimizer.enable_dynamic_filter_pushdown", "false")?;

    let builder = SessionStateBuilder::new().with_config(config).with_runtime_env(limits(host)?);
    let mut builder = builder.with_default_features().with_query_planner(Arc::new(Planner));
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(functions::CheckedArithmetic));
    if let Some(rewrite) = rewrite {
        builder = builder
            .with_physical_optimizer_rules([vec![Arc::new(rewrite) as _], PhysicalOptimizer::new().rules].concat());
    }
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

/// The physical plan, and whether its partitions follow one another in input order.
///
/// A plan that keeps order gets one partition, which the scan fills on all threads. Any other gets one for each thread.
pub(crate) async fn plan(state: &mut SessionState, plan: &LogicalPlan) -> Result<(Plan, bool)> {
    let keeps_order = keeps_order(plan)?;
    if keeps_order {
        state.config_mut().options_mut().execution.target_partitions = 1;
    }
    Ok((make_cancellable(state.create_physical_plan(plan).await?)?, keeps_order))
}

/// Whether a plan only passes rows along, and so gives them in input order.
pub(crate) fn keeps_order(plan: &LogicalPlan) -> Result<bool> {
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
    Ok(keeps_order)
}

/// A join may give rows for minutes without reading any, and a task can be cancelled only where it yields.
pub(crate) fn make_cancellable(plan: Plan) -> Result<Plan> {
    let yielding = |node: Plan| match node.name().ends_with("JoinExec") {
        true => Ok(Transformed::yes(Arc::new(CooperativeExec::new(node)) as _)),
        false => Ok(Transformed::no(node)),
    };
    Ok(plan.transform_up(yielding)?.data)
}

/// The rows of all partitions: one partition after another if they are `in_order`, else as they come.
pub(crate) fn stream(plan: Plan, in_order: bool, context: Arc<TaskContext>) -> Result<Batches> {
    let batches = if in_order {
        let partitions = 0..plan.output_partitioning().partition_count();
        stream::iter(partitions).map(move |partition| plan.execute(partition, context.clone())).try_flatten().boxed()
    } else {
        execute_stream(plan, context)?.boxed()
    };
    Ok(batches.map_err(Error::from).boxed())
}

fn is_partitioned(window: &Expr) -> bool {
    window
        .exists(|part| Ok(matches!(part, Expr::WindowFunction(call) if !call.params.partition_by.is_empty())))
        .unwrap_or(true)
}
