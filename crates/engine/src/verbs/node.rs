//! A verb's analysis, for the [keyed](crate::keyed) operator, as a node of a logical plan.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, DFSchemaRef, Result as PlanResult};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, LogicalPlanBuilder, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use serde::{Deserialize, Serialize};

use super::{count, heatmap, sessions, trend};
use crate::Result;
use crate::input::Filter;
use crate::keyed::{Analysis, KeyedExec};
use crate::pass::Pass;

/// Which analysis to run, with its settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Spec {
    Count(count::Spec),
    Trend(trend::Spec),
    Sessions(sessions::Spec),
    Heatmap(heatmap::Spec),
}

impl Spec {
    /// `condition` speaks of the columns of `input`, the first input.
    pub fn analysis(
        &self,
        session: &dyn Session,
        condition: Option<Expr>,
        input: &SchemaRef,
        answer: SchemaRef,
        pass: Arc<Pass>,
    ) -> Result<Arc<dyn Analysis>> {
        let condition = condition.map(|condition| Filter::compile(session, condition, input)).transpose()?;
        Ok(match self.clone() {
            Spec::Count(spec) => Arc::new(count::Counts::new(spec, answer, &pass.host)),
            Spec::Trend(spec) => Arc::new(trend::Series::new(spec, condition, answer, pass)),
            Spec::Sessions(spec) => Arc::new(sessions::Visits::new(spec, answer, pass)),
            Spec::Heatmap(spec) => Arc::new(heatmap::Cells::new(spec, answer, pass)),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Keyed {
    spec: Spec,
    inputs: Vec<LogicalPlan>,
    /// A condition on the keys alone, which the analysis applies once for each key.
    condition: Option<Expr>,
    schema: DFSchemaRef,
}

impl Keyed {
    pub fn plan(
        spec: Spec,
        inputs: Vec<LogicalPlan>,
        condition: Option<Expr>,
        fields: Vec<Field>,
    ) -> Result<LogicalPlanBuilder> {
        let schema = Arc::new(DFSchema::try_from(Schema::new(fields))?);
        Ok(LogicalPlan::Extension(Extension { node: Arc::new(Keyed { spec, inputs, condition, schema }) }).into())
    }
}

impl PartialOrd for Keyed {
    fn partial_cmp(&self, other: &Keyed) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for Keyed {
    fn name(&self) -> &str {
        "Keyed"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Keyed: {:?}", self.spec)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> PlanResult<Keyed> {
        Ok(Keyed { inputs, ..self.clone() })
    }
}

pub(crate) struct KeyedPlanner;

#[async_trait]
impl ExtensionPlanner for KeyedPlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> PlanResult<Option<Arc<dyn ExecutionPlan>>> {
        let Some(node) = node.as_any().downcast_ref::<Keyed>() else { return Ok(None) };
        let (pass, schema): (_, SchemaRef) = (Pass::of(session.config())?, node.schema.inner().clone());
        let (spec, condition) = (node.spec.clone(), node.condition.clone());
        if let Some(remote) = &pass.remote {
            return Ok(Some(remote.keyed(spec, condition, inputs.to_vec(), schema)?));
        }
        let analysis = spec.analysis(session, condition, &inputs[0].schema(), schema.clone(), pass.clone())?;
        Ok(Some(KeyedExec::analyse(analysis, inputs.to_vec(), schema, pass.host.clone())))
    }
}
