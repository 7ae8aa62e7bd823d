//! Our operators as they travel: what each is to do, and how its input must be partitioned.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result as PlanResult, internal_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties, InputDistributionRequirements,
    Partitioning, PhysicalExpr, PlanProperties, SendableRecordBatchStream,
};
use datafusion_proto::bytes::{
    Serializeable, physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures::{StreamExt, TryStreamExt};
use headrig_scan::Shape;
use headrig_stores::Inbox;
use serde::{Deserialize, Serialize};

use crate::Plan;
use crate::input::TableSpec;
use crate::keyed::Parcels;
use crate::verbs::Spec;
use crate::{Batches, Error, Form, Result};

/// Expressions or a plan in DataFusion's protobuf.
type Encoded = Vec<u8>;

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Step {
    /// Reads the rows of the [shares](super::share) that are its input.
    Scan {
        table: Arc<TableSpec>,
        projection: Vec<usize>,
        filters: Vec<Encoded>,
        limit: Option<usize>,
        is_ordered: bool,
    },
    /// Gives the shape of each share.
    Survey(Shape),
    /// The first phase of a keyed analysis, for one of its inputs.
    Gather { analysis: Arc<Keyed>, parcels: Arc<Parcels>, input: usize },
    /// The second phase, or without `parcels` both in one task.
    Finish { analysis: Arc<Keyed>, parcels: Option<Arc<Parcels>> },
    /// Writes its input as files in a folder's inbox, and gives their names.
    Parts { inbox: Inbox, form: Form, answer: SchemaRef },
    /// Gives its input as Parquet.
    RowGroups { answer: SchemaRef },
    /// A plan that the scheduler must not cut into stages.
    Whole(Encoded),
}

/// What makes an [analysis](crate::keyed::Analysis).
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Keyed {
    pub spec: Spec,
    pub conditions: Vec<Encoded>,
    pub first_input: SchemaRef,
    pub answer: SchemaRef,
}

/// What a worker does to each partition of a step's one input.
pub(super) type Work = Arc<dyn Fn(Batches) -> Batches + Send + Sync>;

#[derive(Clone)]
pub(super) struct StepExec {
    pub step: Arc<Step>,
    pub inputs: Vec<Plan>,
    pub work: Option<Work>,
    properties: Arc<PlanProperties>,
}

impl StepExec {
    pub fn plan(step: impl Into<Arc<Step>>, inputs: Vec<Plan>, schema: SchemaRef) -> Plan {
        Arc::new(StepExec::new(step.into(), inputs, schema))
    }

    fn new(step: Arc<Step>, inputs: Vec<Plan>, schema: SchemaRef) -> StepExec {
        let partitions = inputs.first().map_or(1, |input| input.output_partitioning().partition_count());
        let (equivalences, partitioning) =
            (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(partitions));
        let properties = PlanProperties::new(equivalences, partitioning, EmissionType::Both, Boundedness::Bounded);
        StepExec { step, inputs, work: None, properties: properties.into() }
    }
}

impl ExecutionPlan for StepExec {
    fn name(&self) -> &str {
        "StepExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let each = |distribution: &dyn Fn(&Plan) -> Distribution| self.inputs.iter().map(distribution).collect();
        let by_address =
            |input: &Plan| Distribution::KeyPartitioned(vec![Arc::new(Column::new(input.schema().field(0).name(), 0))]);
        match (&*self.step, self.inputs.len()) {
            (Step::Finish { parcels: None, .. }, _) => {
                InputDistributionRequirements::new(each(&|_| Distribution::SinglePartition))
            }
            (Step::Finish { .. }, 1) => InputDistributionRequirements::new(each(&by_address)),
            (Step::Finish { .. }, _) => InputDistributionRequirements::co_partitioned(each(&by_address)),
            _ => InputDistributionRequirements::new(each(&|_| Distribution::UnspecifiedDistribution)),
        }
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.inputs.len()]
    }

    /// So that a sort below an output is not thought needless.
    fn maintains_input_order(&self) -> Vec<bool> {
        vec![matches!(*self.step, Step::Parts { .. } | Step::RowGroups { .. }); self.inputs.len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> PlanResult<Plan> {
        Ok(Arc::new(StepExec { work: self.work.clone(), ..StepExec::new(self.step.clone(), inputs, self.schema()) }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let work = self.work.as_ref().ok_or_else(|| internal_datafusion_err!("only a worker can run this plan"))?;
        let batches = work(self.inputs[0].execute(partition, context)?.map_err(Error::from).boxed());
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(Into::into))))
    }
}

impl fmt::Debug for StepExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match *self.step {
            Step::Scan { .. } => "Scan",
            Step::Survey(_) => "Survey",
            Step::Gather { .. } => "Gather",
            Step::Finish { .. } => "Finish",
            Step::Parts { .. } => "Parts",
            Step::RowGroups { .. } => "RowGroups",
            Step::Whole(_) => "Whole",
        })
    }
}

impl DisplayAs for StepExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "StepExec: {self:?}")
    }
}

/// Writes and reads our steps in a plan's protobuf.
#[derive(Debug)]
pub struct Codec;

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<Plan> {
        let (step, schema): (Step, _) = serde_json::from_slice(bytes).map_err(Error::from)?;
        Ok(StepExec::plan(step, inputs.to_vec(), schema))
    }

    fn try_encode(&self, node: Plan, bytes: &mut Vec<u8>, _: &dyn PhysicalProtoConverterExtension) -> PlanResult<()> {
        let ours = node.downcast_ref::<StepExec>().ok_or_else(|| internal_datafusion_err!("not a step"))?;
        Ok(serde_json::to_writer(bytes, &(&ours.step, node.schema())).map_err(Error::from)?)
    }
}

pub(super) fn encode(plan: Plan) -> Result<Encoded> {
    Ok(physical_plan_to_bytes_with_extension_codec(plan, &Codec)?.into())
}

pub(super) fn decode(plan: &[u8], context: &TaskContext) -> Result<Plan> {
    Ok(physical_plan_from_bytes_with_extension_codec(plan, context, &Codec)?)
}

pub(super) fn encode_exprs(exprs: &[Expr]) -> Result<Vec<Encoded>> {
    exprs.iter().map(|expr| Ok(unnormalize_col(expr.clone()).to_bytes()?.into())).collect()
}

pub(super) fn decode_exprs(exprs: &[Encoded], context: &TaskContext) -> Result<Vec<Expr>> {
    exprs.iter().map(|expr| Ok(Expr::from_bytes_with_ctx(expr, context)?)).collect()
}
