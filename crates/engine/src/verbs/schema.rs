//! `schema`: the format, columns and types that the sample shows.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::logical_expr::{LogicalPlanBuilder, ident, lit};
use headrig_scan::holds_json;
use headrig_views::Shape;

use super::Answer;
use crate::Result;
use crate::bind::{Planning, Selection};

/// A row for each column and nested field. With several named inputs, each row starts with the input's name.
pub(crate) fn plan(planning: &Planning) -> Result<Answer> {
    let mut rows = Vec::new();
    for source in planning.sources {
        let mut selection = Selection::new(planning, source)?;
        let items = selection.add_all()?;
        let selected = selection.finish()?;
        let columns: Vec<_> = items.iter().map(|item| selected.expr(item)).collect();
        let mut described = Vec::new();
        selected
            .rows()?
            .project(columns)?
            .schema()
            .fields()
            .iter()
            .for_each(|field| describe(field.name().clone(), field, &mut described));
        let (input, format) = (
            source.name.clone().unwrap_or_default(),
            source.format.map(|format| format.to_string()).unwrap_or_default(),
        );
        rows.extend(
            described.into_iter().map(|(path, type_name)| [&input, &path, &type_name, &format].map(lit).to_vec()),
        );
    }
    let count = rows.len();
    // A table of values needs at least one row.
    rows.push(vec![lit(""); 4]);
    let columns =
        ["input", "column", "type", "format"].into_iter().zip(1..).skip(usize::from(planning.sources.len() == 1));
    let columns = columns.map(|(name, place)| ident(format!("column{place}")).alias(name));
    Ok(Answer::new(
        LogicalPlanBuilder::values(rows)?.limit(0, Some(count))?.project(columns)?.build()?,
        Shape::Rows,
        String::new(),
    ))
}

fn describe(path: String, field: &Field, described: &mut Vec<(String, String)>) {
    described.push((path.clone(), type_name(field)));
    let (mut inner, mut path) = (field, path);
    while let DataType::List(item) = inner.data_type() {
        (inner, path) = (item, path + "[]");
    }
    if let DataType::Struct(fields) = inner.data_type() {
        fields.iter().for_each(|child| describe(format!("{path}.{}", child.name()), child, described));
    }
}

fn type_name(field: &Field) -> String {
    match field.data_type() {
        _ if holds_json(field) => "json",
        DataType::List(item) => return format!("list of {}", type_name(item)),
        DataType::Struct(_) => "object",
        DataType::Boolean => "bool",
        DataType::Date32 | DataType::Date64 => "date",
        DataType::Timestamp(..) => "time",
        DataType::Decimal128(_, 0) => "int",
        other if other.is_integer() => "int",
        other if other.is_floating() => "float",
        other if other.is_string() => "text",
        other => return other.to_string(),
    }
    .to_owned()
}
