//! `count`: how many rows each key has.

use clap::Args;
use datafusion::functions_aggregate::expr_fn::{count, count_distinct, sum};
use datafusion::logical_expr::{ident, lit};
use headrig_scan::Need;
use headrig_views::Shape;

use super::{Answer, call, largest_first, title, unique_names};
use crate::Result;
use crate::bind::{Planning, Selection};
use crate::functions::{NARROW, WIDEN};
use crate::session::Tactics;

/// The answer has the keys, `count`, each sum under its column's name and each distinct count as `distinct_COLUMN`.
#[derive(Args, Clone, Debug, Default)]
pub struct Count {
    /// Count for each value of these columns or SQL expressions
    #[arg(long, value_name = "KEY,...")]
    pub by: Vec<String>,
    /// Also sum these columns
    #[arg(long, value_name = "COLUMN,...")]
    pub sum: Vec<String>,
    /// Also count the distinct values of these columns
    #[arg(long, value_name = "COLUMN,...")]
    pub distinct: Vec<String>,
    /// Keep only the keys with the N largest counts
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
}

impl Count {
    pub(crate) fn plan(&self, planning: &Planning) -> Result<Answer> {
        let mut selection = Selection::new(planning, &planning.sources[0])?;
        let keys = selection.add_lists(&self.by, Some(Need::Written))?;
        let sums = selection.add_lists(&self.sum, Some(Need::Number))?;
        let distincts = selection.add_lists(&self.distinct, Some(Need::Written))?;
        let selected = selection.finish()?;

        let distinct_names: Vec<String> = distincts.iter().map(|item| format!("distinct_{}", item.name)).collect();
        let names = keys.iter().map(|item| &*item.name).chain(["count"]).chain(sums.iter().map(|item| &*item.name));
        let names = unique_names(names.chain(distinct_names.iter().map(String::as_str)));
        // Inside the plan, columns go by their places, since users' names may clash.
        let place = |index: usize| format!("c{index}");
        let inputs = keys.iter().chain(&sums).chain(&distincts).zip(0..);
        let inputs: Vec<_> = inputs.map(|(item, index)| selected.expr(item).alias(place(index))).collect();
        let rows = if inputs.is_empty() { selected.rows()? } else { selected.rows()?.project(inputs)? };

        let (first_sum, first_distinct) = (keys.len(), keys.len() + sums.len());
        let mut measures = vec![count(lit(1))];
        for index in first_sum..first_distinct {
            measures.push(sum(call(planning, WIDEN, vec![ident(place(index))])?));
        }
        measures.extend(
            (first_distinct..first_distinct + distincts.len()).map(|index| count_distinct(ident(place(index)))),
        );
        let groups = rows.aggregate((0..keys.len()).map(|index| ident(place(index))), measures)?;

        let mut columns = Vec::new();
        for (index, (column, name)) in groups.schema().columns().into_iter().zip(&names).enumerate() {
            let narrows = (first_sum + 1..=first_distinct).contains(&index) && planning.tactics == Tactics::Fast;
            columns
                .push(if narrows { call(planning, NARROW, vec![column.into()])? } else { column.into() }.alias(name));
        }
        let (key_names, count_name) = (&names[..keys.len()], &names[keys.len()]);
        let plan = groups.project(columns)?.sort(largest_first(count_name, key_names))?.limit(0, self.top)?.build()?;
        Ok(Answer::new(plan, Shape::Counts { keys: keys.len() }, title("Count", key_names)))
    }
}
