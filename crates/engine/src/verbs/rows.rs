//! `head`, `convert` and `sql`: the verbs whose answers are plain rows.

use clap::Args;
use datafusion::arrow::datatypes::Schema;
use headrig_views::Shape;

use super::{Answer, unique_names};
use crate::Result;
use crate::bind::{Planning, Selection, plan_query};

#[derive(Args, Clone, Debug)]
pub struct Head {
    /// How many rows to show
    #[arg(short = 'n', long = "rows", value_name = "N", default_value_t = 10)]
    pub rows: usize,
    #[command(flatten)]
    pub columns: Convert,
}

impl Default for Head {
    fn default() -> Head {
        Head { rows: 10, columns: Convert::default() }
    }
}

/// The answer is the rows themselves, in input order.
#[derive(Args, Clone, Debug, Default)]
pub struct Convert {
    /// Keep only these columns or SQL expressions, each with an optional `AS name`; `*` is all fields
    #[arg(long, value_name = "COLUMN,...")]
    pub select: Vec<String>,
}

impl Convert {
    pub(crate) fn plan(&self, planning: &Planning, limit: Option<usize>) -> Result<Answer> {
        let mut selection = Selection::new(planning, &planning.sources[0])?;
        let items =
            if self.select.is_empty() { selection.add_all()? } else { selection.add_lists(&self.select, None)? };
        let selected = selection.finish()?;
        let names = unique_names(items.iter().map(|item| &*item.name));
        let columns: Vec<_> = items.iter().zip(names).map(|(item, name)| selected.expr(item).alias(name)).collect();
        let plan = selected.rows()?.project(columns)?.limit(0, limit)?.build()?;
        Ok(Answer::new(plan, Shape::Rows, String::new()))
    }
}

#[derive(Args, Clone, Debug, Default)]
pub struct Sql {
    /// A query in DataFusion's SQL. Its tables are the named inputs, `t` for those with no name, and 'quoted paths'
    pub query: String,
}

impl Sql {
    pub(crate) async fn plan(&self, planning: &Planning<'_>) -> Result<Answer> {
        let mut answer = Answer::new(plan_query(planning, &self.query).await?, Shape::Rows, String::new());
        // A join may give two columns one name, which a JSON object or a Parquet file cannot hold.
        let names = unique_names(answer.schema.fields().iter().map(|field| field.name().as_str()));
        let fields = answer.schema.fields().iter().zip(names).map(|(field, name)| (**field).clone().with_name(name));
        answer.schema = Schema::new(fields.collect::<Vec<_>>()).into();
        Ok(answer)
    }
}
