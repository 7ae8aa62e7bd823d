//! Changes to the physical plan of an SQL query that run before DataFusion's own, in this process only.

mod counts;
mod joins;
mod windows;

use std::sync::Arc;

use datafusion::common::Result as PlanResult;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;

use crate::Plan;
use crate::host::Host;

#[derive(Debug)]
pub(crate) struct Rewrite(pub Arc<Host>);

impl PhysicalOptimizerRule for Rewrite {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> PlanResult<Plan> {
        let rewritten = plan.transform_down(|node| {
            let better =
                joins::by_key(&node, &self.0)?.or(windows::by_key(&node, &self.0)?).or(counts::by_key(&node, &self.0)?);
            Ok(better.map_or(Transformed::no(node), Transformed::yes))
        });
        Ok(rewritten?.data)
    }

    fn name(&self) -> &str {
        "headrig"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
