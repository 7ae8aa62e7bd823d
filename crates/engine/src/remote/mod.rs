//! Running a plan on other machines.
//!
//! The client lists, samples and plans as it would for itself, but our own operators become [`Step`](step::Step)s:
//! plain data, which a [`Cluster`] can cut into stages and tasks without knowing what they do. A worker's [`Task`]
//! turns them back into operators. What a task notes besides its rows comes back as [`Record`]s, and the last merge
//! or limit runs on the client.

mod encoder;
mod fitness;
mod share;
mod step;
mod task;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, ScalarUDF};
use datafusion::physical_plan::{ExecutionPlanProperties, replace_children_if_necessary};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt, stream};
use headrig_scan::{DateOrder, Shape, Zone};
use serde::{Deserialize, Serialize};
pub use step::Codec;
pub use task::{Site, Task};

pub(crate) use self::encoder::files_in;
use self::encoder::files_schema;
use self::step::{Keyed, Step, StepExec, encode, encode_exprs};
use crate::host::Host;
use crate::input::{BadLines, Files, Leaf, Source, Splitting, TableSpec};
use crate::keyed::Parcels;
use crate::output::Folder;
use crate::pass::{Pass, Tally};
use crate::verbs::Spec;
use crate::{Batches, Error, Job, Monitor, Result, functions, lock};
use crate::{Plan, session, streams};

/// Workers that a [`Job`] can run on.
#[async_trait]
pub trait Cluster: Debug + Send + Sync {
    /// How many tasks the workers can run at once.
    #[doc(hidden)]
    async fn slots(&self) -> Result<usize>;

    /// Runs a plan to its end, and gives the rows of each of its partitions.
    #[doc(hidden)]
    async fn run(&self, commission: Commission<'_>) -> Result<Vec<Batches>>;
}

/// A plan for a [`Cluster`] to run.
pub struct Commission<'a> {
    pub plan: Plan,
    pub config: &'a SessionConfig,
    /// Whether the rows that it shuffles are large, and packed already.
    pub is_packed: bool,
    /// What a worker makes its [`Site`] from.
    pub terms: String,
    pub monitor: &'a Monitor,
    /// Takes the [records](Task::records) of each task, once however often the task has run.
    pub absorb: &'a mut (dyn FnMut(&[u8]) -> Result<()> + Send),
}

/// What every task of a pass must know. It holds no secret, so it can travel as a session option.
#[derive(Serialize, Deserialize)]
struct Terms {
    zone: Zone,
    date_order: Option<DateOrder>,
    bad_lines: BadLines,
}

#[derive(Serialize, Deserialize)]
enum Record {
    Ledger(Leaf),
    Rest { tally: Tally, unfinished: BTreeSet<usize>, zoom: Option<u8>, nanos: Vec<u64> },
}

/// Our SQL functions, for a scheduler to know by name.
pub fn sql_functions() -> Vec<Arc<ScalarUDF>> {
    functions::all(&Zone::default(), None)
}

/// The part of an output's work that workers may do, with the answer's schema.
pub(crate) enum Offer<'a> {
    None,
    Parts(&'a mut Folder, SchemaRef),
    RowGroups(SchemaRef),
}

/// An answer as it reaches the output.
pub(crate) enum Delivery {
    Rows(Batches),
    /// Rows that each hold [a Parquet file](files_in).
    RowGroups(Batches),
}

/// The client's side of one pass.
#[derive(Debug)]
pub(crate) struct Remote {
    cluster: Arc<dyn Cluster>,
    terms: String,
    slots: usize,
    /// How many partitions a shuffle has.
    partitions: usize,
    sharing: Mutex<Sharing>,
}

/// How scans are shared out. All scans of a pass split a file alike, so that the ledger knows a chunk again.
#[derive(Clone, Copy, Debug)]
struct Sharing {
    splitting: Splitting,
    /// One task runs the whole plan.
    is_single: bool,
}

impl Remote {
    pub async fn new(
        job: &Job,
        cluster: &Arc<dyn Cluster>,
        sources: &[Source],
        splitting: Splitting,
    ) -> Result<Remote> {
        /// A shuffle has a partition for this much input, so that none outgrows a worker's disk.
        const BYTES_A_PARTITION: u64 = 2 << 30;
        let mut objects = sources.iter().flat_map(|source| &source.files.objects);
        if let Some(piped) = objects.find(|object| object.is_piped()) {
            return Err(Error::usage("workers cannot read standard input or a pipe")
                .in_file(piped.name())
                .hint("save it where they can reach it, or leave --cluster out"));
        }
        let (zone, date_order) = (job.reading.zone.clone(), job.reading.date_order);
        let terms = serde_json::to_string(&Terms { zone, date_order, bad_lines: BadLines::of(job) })?;
        let (slots, bytes) =
            (cluster.slots().await?, sources.iter().map(|source| source.files.known_size()).sum::<u64>());
        let partitions = ((bytes / BYTES_A_PARTITION).min(512) as usize).max(slots).max(2);
        let sharing = Mutex::new(Sharing { splitting, is_single: false });
        Ok(Remote { cluster: cluster.clone(), terms, slots, partitions, sharing })
    }

    /// The physical plan, and whether its partitions follow one another in input order.
    pub async fn plan(&self, state: &mut SessionState, plan: &LogicalPlan) -> Result<(Plan, bool)> {
        let (is_unsure, optimizer) =
            (fitness::has_unsure_subquery(plan)?, &mut state.config_mut().options_mut().optimizer);
        optimizer.enable_physical_uncorrelated_scalar_subquery = is_unsure;
        // Ballista may undo a join that collects one side, and does not then repair the operators above it.
        (optimizer.hash_join_single_partition_threshold, optimizer.hash_join_single_partition_threshold_rows) = (0, 0);
        let plan = state.optimize(plan)?;
        let (keeps_order, demands) = (session::keeps_order(&plan)?, fitness::demands(&plan)?);
        if !is_unsure && (!keeps_order || demands.is_row_by_row) {
            let partitions = if keeps_order { 1 } else { self.partitions };
            let shared = self.plan_as(state, &plan, partitions, false, demands.needs_whole_files).await?;
            if !fitness::needs_one_task(&shared)? {
                return Ok((shared, keeps_order));
            }
        }
        let whole = self.plan_as(state, &plan, 1, true, true).await?;
        Ok((StepExec::plan(Step::Whole(encode(whole.clone())?), Vec::new(), whole.schema()), true))
    }

    async fn plan_as(
        &self,
        state: &mut SessionState,
        plan: &LogicalPlan,
        partitions: usize,
        is_single: bool,
        needs_whole_files: bool,
    ) -> Result<Plan> {
        let splitting = if needs_whole_files { Splitting::None } else { lock(&self.sharing).splitting };
        *lock(&self.sharing) = Sharing { splitting, is_single };
        state.config_mut().options_mut().execution.target_partitions = partitions;
        Pass::of(state.config())?.host.monitor.advance(|progress| progress.forget_totals());
        Ok(state.query_planner().create_physical_plan(plan, &*state).await?)
    }

    pub fn scan(
        &self,
        host: &Host,
        table: &Arc<TableSpec>,
        projection: Vec<usize>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Plan> {
        let Sharing { splitting, is_single } = *lock(&self.sharing);
        let (schema, is_ordered) = (table.schema.project(&projection)?.into(), is_single || limit.is_some());
        let shares = share::share_out(host, &table.files, splitting, (!is_ordered).then_some(self.slots))?;
        let step = Step::Scan { table: table.clone(), projection, filters: encode_exprs(filters)?, limit, is_ordered };
        Ok(StepExec::plan(step, vec![shares], schema))
    }

    pub fn keyed(&self, spec: Spec, condition: Option<Expr>, inputs: Vec<Plan>, answer: SchemaRef) -> Result<Plan> {
        let (conditions, schemas) =
            (encode_exprs(condition.as_slice())?, inputs.iter().map(|input| input.schema()).collect::<Vec<_>>());
        let analysis = Arc::new(Keyed { spec, conditions, first_input: schemas[0].clone(), answer: answer.clone() });
        // A heat map needs all its cells to fit the zoom.
        if let Spec::Heatmap(_) = analysis.spec {
            return Ok(StepExec::plan(Step::Finish { analysis, parcels: None }, inputs, answer));
        }
        let parcels = Arc::new(Parcels::new(schemas, self.partitions)?);
        let gather = |(input, rows)| {
            StepExec::plan(
                Step::Gather { analysis: analysis.clone(), parcels: parcels.clone(), input },
                vec![rows],
                Parcels::schema(),
            )
        };
        let inputs = inputs.into_iter().enumerate().map(gather).collect();
        Ok(StepExec::plan(Step::Finish { analysis, parcels: Some(parcels) }, inputs, answer))
    }

    /// What each share of the files shows.
    pub async fn survey(&self, pass: &Pass, config: &SessionConfig, files: &Files, start: Shape) -> Result<Vec<Shape>> {
        let shares = share::share_out(&pass.host, files, lock(&self.sharing).splitting, Some(self.slots))?;
        let plan = StepExec::plan(Step::Survey(start), vec![shares], share::documents_schema());
        let mut shapes = Vec::new();
        for batch in self.collect(pass, config, plan).await? {
            shapes.append(&mut share::read_documents(&batch)?);
        }
        Ok(shapes)
    }

    /// Runs a plan. Workers do the output's work only if no merge is left for the client.
    pub async fn execute(
        &self,
        pass: &Pass,
        state: &SessionState,
        (plan, keeps_order): (Plan, bool),
        offer: Offer<'_>,
    ) -> Result<Delivery> {
        let (mut top, below) = split_off_merge(plan);
        match offer {
            Offer::Parts(folder, answer) if top.is_empty() => {
                let step = Step::Parts { inbox: folder.inbox()?, form: folder.form, answer };
                let plan = StepExec::plan(step, vec![below], files_schema());
                for parts in self.collect(pass, state.config(), plan).await? {
                    files_in(&parts).try_for_each(|(name, rows)| folder.adopt(&String::from_utf8_lossy(name), rows))?;
                }
                return Ok(Delivery::Rows(stream::empty().boxed()));
            }
            Offer::RowGroups(answer) if top.is_empty() => {
                let plan = StepExec::plan(Step::RowGroups { answer }, vec![below], files_schema());
                return Ok(Delivery::RowGroups(
                    stream::iter(self.run(pass, state.config(), plan).await?).flatten().boxed(),
                ));
            }
            _ => {}
        }
        let (schema, is_merged) = (below.schema(), !top.is_empty());
        let mut plan = streams::into_plan(schema, self.run(pass, state.config(), below).await?, None)?;
        while let Some(node) = top.pop() {
            plan = replace_children_if_necessary(node, vec![plan])?;
        }
        session::stream(plan, keeps_order || is_merged, state.task_ctx()).map(Delivery::Rows)
    }

    async fn collect(&self, pass: &Pass, config: &SessionConfig, plan: Plan) -> Result<Vec<RecordBatch>> {
        stream::iter(self.run(pass, config, plan).await?).flatten().try_collect().await
    }

    async fn run(&self, pass: &Pass, config: &SessionConfig, plan: Plan) -> Result<Vec<Batches>> {
        let (monitor, mut all_unfinished) = (&*pass.host.monitor, BTreeSet::new());
        let absorb = &mut |record: &[u8]| match serde_json::from_slice(record)? {
            Record::Ledger(leaf) => pass.ledger.add(leaf),
            Record::Rest { tally, unfinished, zoom, nanos } => {
                lock(&pass.tally).add(tally);
                all_unfinished.extend(unfinished);
                zoom.into_iter().for_each(|zoom| _ = pass.zoom.set(zoom));
                monitor.add_nanos(&nanos);
                Ok(())
            }
        };
        let packs =
            |node: &Plan| node.downcast_ref::<StepExec>().is_some_and(|exec| matches!(*exec.step, Step::Gather { .. }));
        let is_packed = plan.exists(|node| Ok(packs(node)))?;
        let partitions = self
            .cluster
            .run(Commission { plan, config, is_packed, terms: self.terms.clone(), monitor, absorb })
            .await?;
        lock(&pass.tally).finished.retain(|source| !all_unfinished.contains(source));
        Ok(partitions)
    }
}

/// The light operators that end a plan by merging its partitions, outermost first, and what is below them.
/// Their rows go to the client in any case, so a stage of their own would only copy them once more.
fn split_off_merge(plan: Plan) -> (Vec<Plan>, Plan) {
    let (mut top, mut node) = (Vec::new(), plan.clone());
    while node.output_partitioning().partition_count() == 1 {
        let is_merge = matches!(node.name(), "SortPreservingMergeExec" | "CoalescePartitionsExec");
        if !is_merge && !matches!(node.name(), "ProjectionExec" | "GlobalLimitExec") {
            break;
        }
        let below = node.children()[0].clone();
        top.push(std::mem::replace(&mut node, below));
        if is_merge {
            return (top, node);
        }
    }
    (Vec::new(), plan)
}
