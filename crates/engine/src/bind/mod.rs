//! Ties the names in a question to an input's columns, and works out what the question needs of each.
//!
//! There is no schema to consult, so the question shapes the table: a [`Relation`] has just the columns that are
//! used, nested fields among them under their dotted paths. A column that is both shown and computed with is read
//! once for each purpose, so `SELECT zip WHERE zip > 5` compares a number and still prints `007`.

mod binder;
mod joins;
mod needs;
mod order;
mod parse;
mod query;
mod relation;
mod selection;
mod syntax;

use std::cell::RefCell;

use datafusion::execution::SessionState;
use headrig_scan::{Need, Shape};
pub(crate) use parse::{paths_in_query, split_list};
pub(crate) use query::plan_query;
pub(crate) use selection::{Item, Selected, Selection};

use crate::Reading;
use crate::input::Source;
use crate::session::Tactics;

/// One attempt at planning a question.
pub(crate) struct Planning<'a> {
    pub sources: &'a [Source],
    pub reading: &'a Reading,
    pub state: &'a SessionState,
    pub tactics: Tactics,
    /// What the output needs of a column that is only passed along.
    pub copying: Need,
    /// For each source, what a survey would have to cover.
    pub interests: RefCell<Vec<Interest>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Interest {
    pub paths: Vec<Vec<String>>,
    /// All fields are shown, or a name was not found.
    pub is_wide: bool,
    /// A column's type rests on no value, or on dates of unknown order, so planning may have failed for want of data.
    pub is_doubtful: bool,
}

impl Interest {
    pub fn shape(&self) -> Shape {
        let paths = self.paths.iter().map(Vec::as_slice);
        if self.is_wide { Shape::including(paths) } else { Shape::only(paths) }
    }
}
