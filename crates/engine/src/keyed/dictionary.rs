//! Gives each distinct key a number, counting from 0 in order of appearance. Null is a key like any other.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupClustering;
use headrig_encode::Texts;

use crate::{Error, ErrorKind, Result};

pub(crate) enum Dictionary {
    /// One column of text, the usual key.
    Texts(Texts),
    Other(Box<dyn GroupValues>),
}

impl Dictionary {
    /// For the first `keys` columns of `schema`, with room for about `expected` of them.
    pub fn new(schema: &Schema, keys: usize, expected: usize) -> Result<Dictionary> {
        Ok(match (keys, schema.field(0).data_type()) {
            (1, DataType::Utf8) => Dictionary::Texts(Texts::new(expected)),
            _ => {
                let schema = schema.project(&(0..keys).collect::<Vec<_>>())?;
                Dictionary::Other(new_group_values(schema.into(), &GroupClustering::None)?)
            }
        })
    }

    /// Replaces `numbers` with that of each row.
    pub fn enter(&mut self, keys: &[ArrayRef], numbers: &mut Vec<usize>) -> Result<()> {
        match self {
            Dictionary::Texts(texts) => texts
                .enter(keys[0].as_string(), numbers)
                .map_err(|_| Error::new(ErrorKind::OutOfMemory, "the keys are too long to be held at once")),
            Dictionary::Other(values) => Ok(values.intern(keys, numbers)?),
        }
    }

    pub fn count(&self) -> usize {
        match self {
            Dictionary::Texts(texts) => texts.count(),
            Dictionary::Other(values) => values.len(),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Dictionary::Texts(texts) => texts.size(),
            Dictionary::Other(values) => values.size(),
        }
    }

    /// The key columns, with a row for each number.
    pub fn into_keys(self) -> Result<Vec<ArrayRef>> {
        match self {
            Dictionary::Texts(texts) => Ok(vec![Arc::new(texts.into_array())]),
            Dictionary::Other(mut values) => Ok(values.emit(EmitTo::All)?),
        }
    }
}
