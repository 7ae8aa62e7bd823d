//! Learns the fields of chunks and the traits of their values. Bad lines teach nothing.

use std::sync::Arc;

use crate::formats::json::{self, Scalar, Walk};
use crate::formats::{Depth, FlatColumn, Layout, Nature, Others, Splitter, Syntax};
use crate::rows::Rows;
use crate::shape::Position;
use crate::text::Text;
use crate::value::{self, Traits};
use crate::{Chunk, Error, MAX_COLUMNS, Shape};

/// One thread's survey of any of an input's chunks. Merge the shapes of several.
pub struct Survey {
    shape: Shape,
    /// How many more nested fields may be recorded.
    budget: usize,
    current: Option<Current>,
    /// Finds the few fields of JSON that are of interest, for as long as all their values are plain.
    outline: Option<Box<dyn Splitter>>,
    rows: Rows,
}

struct Current {
    layout: Arc<Layout>,
    /// The columns to look at, if the format is flat.
    columns: Vec<FlatColumn>,
    splitter: Box<dyn Splitter>,
}

impl Survey {
    /// `start` says which fields to record: see [`Shape::only`] and [`Shape::including`].
    pub fn new(start: Shape) -> Survey {
        let paths: Vec<_> = start.fields.keys().map(|name| vec![name.clone()]).collect();
        let is_flat = start.sealed && start.fields.values().all(|field| field.fields.is_empty());
        let outline = is_flat.then(|| json::splitter(&paths, &Others::Ignore, Depth::Flat));
        Survey { shape: start, budget: 20 * MAX_COLUMNS, current: None, outline, rows: Rows::default() }
    }

    /// Records the columns that a file names, though it may have no rows. `file` is its place in the input.
    pub fn add_layout(&mut self, layout: &Arc<Layout>, file: usize) -> Result<(), Error> {
        if self.current.as_ref().is_none_or(|current| current.layout != *layout) {
            let mut columns = layout.columns()?;
            columns.retain(|column| !self.shape.sealed || self.shape.fields.contains_key(&column.name));
            let paths: Vec<_> = columns.iter().map(|column| vec![column.name.clone()]).collect();
            self.current = Some(Current {
                layout: layout.clone(),
                splitter: layout.splitter(&paths, &Others::Ignore, Depth::Nested)?,
                columns,
            });
        }
        for (column, place) in self.current.iter().flat_map(|current| current.columns.iter().zip(0..)) {
            let field = self.shape.fields.entry(column.name.clone()).or_default();
            field.traits |= Traits::WORD.when(column.nature == Nature::Text);
            if column.nature != Nature::Optional {
                field.seen_at((file, place));
            }
        }
        Ok(())
    }

    pub fn add(&mut self, chunk: &Chunk, file: usize) -> Result<(), Error> {
        let Some(text) = Text::new(chunk) else { return Ok(()) };
        self.add_layout(text.layout, file)?;
        if text.layout.syntax() == Syntax::Json && self.add_outline(&text, (file, chunk.offset)).is_some() {
            return Ok(());
        }
        let Some(Current { columns, splitter, .. }) = &mut self.current else { return Ok(()) };
        splitter.start(&text);
        let (mut has_more, mut open) = (true, 0);
        while has_more {
            self.rows.reset(columns.len(), 0);
            has_more = splitter.fill(&text.bytes, &mut self.rows);
            let valid = text.valid_rows(&mut self.rows);
            self.shape.values += valid.len() as u64;
            let Syntax::Bare(mark) = text.layout.syntax() else {
                let walk = Walk { text: &text.bytes, tape: splitter.tape() };
                for row in valid {
                    open += walk.tape[open..].partition_point(|&at| at < self.rows.records[row as usize].start);
                    json::survey(walk, splitter.keys(), open, &mut self.shape, (file, chunk.offset), &mut self.budget);
                }
                continue;
            };
            for (slot, column) in columns.iter().enumerate() {
                let field = &mut self.shape.fields[&column.name];
                for cell in self.rows.column(slot, &valid).filter(|cell| !cell.is_absent()) {
                    let (value, traits) = (&text.bytes[cell.range()], value::classify(&text.bytes[cell.range()], mark));
                    if column.nature == Nature::Text {
                        // It stays text, unless a question needs numbers or times of it.
                        field.traits |= traits;
                        continue;
                    }
                    field.seen_at((file, slot as u64));
                    field.observe(traits);
                    if traits == Traits::WORD {
                        field.observe_word(value);
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds all of the chunk, or nothing.
    fn add_outline(&mut self, text: &Text, (file, offset): Position) -> Option<()> {
        let (mut splitter, mut shape, mut scratch) = (self.outline.take()?, self.shape.clone(), Vec::new());
        splitter.start(text);
        let mut has_more = true;
        while has_more {
            self.rows.reset(shape.fields.len(), 0);
            has_more = splitter.fill(&text.bytes, &mut self.rows);
            let valid = text.valid_rows(&mut self.rows);
            shape.values += valid.len() as u64;
            for (slot, field) in shape.fields.values_mut().enumerate() {
                for cell in self.rows.column(slot, &valid).filter(|cell| !cell.is_absent()) {
                    let value = &text.bytes[cell.range()];
                    (!matches!(Scalar::of(value), Scalar::Object | Scalar::List)).then_some(())?;
                    let traits = json::plain_traits(value, &mut scratch);
                    if field.traits.all(traits) || json::flaw_around(&text.bytes, cell.start as usize).is_none() {
                        field.seen_at((file, offset + u64::from(cell.start) - 1));
                        field.observe(traits);
                    }
                }
            }
        }
        (self.outline, self.shape) = (Some(splitter), shape);
        Some(())
    }

    pub fn finish(self) -> Shape {
        let mut sorted = Shape::default();
        sorted.merge(self.shape);
        sorted
    }
}
