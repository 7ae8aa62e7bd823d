//! The keyed operator in a physical plan.

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result as PlanResult;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties, SendableRecordBatchStream,
};
use futures::future::{self, BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};

use super::phases::Gathering;
use super::shuffle::BUCKETS;
use super::{Analysis, Join, Parcels};
use crate::host::Host;
use crate::monitor::Stage;
use crate::{Batches, Plan, Result};

/// What the first phase leaves: a way to get the rows of each output partition.
pub(super) type Partitions = Arc<dyn Fn(usize) -> Result<Batches> + Send + Sync>;

#[derive(Clone, Debug)]
enum Work {
    /// Its inputs are rows, or else these parcels.
    Analysis(Arc<dyn Analysis>, Option<Arc<Parcels>>),
    Join(Arc<Join>),
}

#[derive(Debug)]
pub(crate) struct KeyedExec {
    work: Work,
    inputs: Vec<Plan>,
    properties: Arc<PlanProperties>,
    host: Arc<Host>,
    /// The first phase, which all output partitions wait for.
    gathered: OnceLock<Shared<BoxFuture<'static, Result<Partitions>>>>,
}

impl KeyedExec {
    pub fn analyse(analysis: Arc<dyn Analysis>, inputs: Vec<Plan>, schema: SchemaRef, host: Arc<Host>) -> Plan {
        KeyedExec::plan(Work::Analysis(analysis, None), inputs, schema, host)
    }

    /// Does only the second phase.
    pub fn finish(
        analysis: Arc<dyn Analysis>,
        parcels: Arc<Parcels>,
        inputs: Vec<Plan>,
        schema: SchemaRef,
        host: Arc<Host>,
    ) -> Plan {
        KeyedExec::plan(Work::Analysis(analysis, Some(parcels)), inputs, schema, host)
    }

    pub fn join(join: Join, host: Arc<Host>) -> Plan {
        let (inputs, schema) = (vec![join.like.left().clone(), join.like.right().clone()], join.like.schema());
        KeyedExec::plan(Work::Join(join.into()), inputs, schema, host)
    }

    fn plan(work: Work, inputs: Vec<Plan>, schema: SchemaRef, host: Arc<Host>) -> Plan {
        let (equivalences, partitioning) =
            (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(host.threads));
        let properties = PlanProperties::new(equivalences, partitioning, EmissionType::Final, Boundedness::Bounded);
        Arc::new(KeyedExec { work, inputs, properties: properties.into(), host, gathered: OnceLock::new() })
    }
}

/// Reads the inputs one after another.
async fn start(
    analysis: Arc<dyn Analysis>,
    parcels: Option<Arc<Parcels>>,
    inputs: Vec<Plan>,
    host: Arc<Host>,
    context: Arc<TaskContext>,
) -> Result<Partitions> {
    let (buckets, schemas) = match &parcels {
        Some(parcels) => (parcels.buckets(), parcels.schemas.iter().cloned().collect()),
        None => (BUCKETS, inputs.iter().map(|input| input.schema()).collect()),
    };
    let monitor = host.monitor.clone();
    let mut gathering = Gathering::new(analysis.keys(), buckets, schemas, inputs.len(), host, context);
    for (index, input) in inputs.iter().enumerate() {
        gathering.read(index, input, || parcels.is_none().then(|| analysis.clone().gather(index))).await?;
    }
    let queue = gathering.into_queue(analysis.has_careful_twin());
    Ok(Arc::new(move |_| {
        let (analysis, monitor) = (analysis.clone(), monitor.clone());
        let finish = move |inputs: Vec<_>| monitor.time(Stage::Group, || analysis.finish(&inputs));
        Ok(queue
            .clone()
            .share()
            .map(move |bucket| {
                let (inputs, _) = bucket?.load()?;
                finish(inputs)
            })
            .boxed())
    }))
}

impl ExecutionPlan for KeyedExec {
    fn name(&self) -> &str {
        "KeyedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Arc<dyn ExecutionPlan>>) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(KeyedExec::plan(self.work.clone(), inputs, self.schema(), self.host.clone()))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let (inputs, host) = (self.inputs.clone(), self.host.clone());
        let gathered = self.gathered.get_or_init(|| match self.work.clone() {
            Work::Analysis(analysis, parcels) => start(analysis, parcels, inputs, host, context).boxed().shared(),
            Work::Join(join) => join.start(inputs, host, context).boxed().shared(),
        });
        let batches = gathered.clone().and_then(move |partitions| future::ready(partitions(partition)));
        let batches = batches.try_flatten_stream().try_filter(|batch| future::ready(batch.num_rows() > 0));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(Into::into))))
    }
}

impl DisplayAs for KeyedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.work {
            Work::Analysis(analysis, _) => write!(f, "KeyedExec: keys={}", analysis.keys()),
            Work::Join(join) => write!(f, "KeyedExec: keys={}, join={}", join.like.on().len(), join.like.join_type()),
        }
    }
}
