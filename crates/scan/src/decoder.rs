//! Turns chunks into record batches: only the columns that are asked for, and only for rows that pass the filters.

use std::sync::Arc;

use arrow_array::{Array, TimestampMicrosecondArray, UInt64Array};
use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::columns::Columns;
use crate::formats::json::Walk;
use crate::formats::{Depth, Layout, Others, Splitter};
use crate::rows::{Fault, Rows};
use crate::text::Text;
use crate::{BadLine, Chunk, Error, Rule, Zone, time_in_name, time_type};

/// Where a column's values come from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// The field at a path of keys.
    Field(Vec<String>, Rule),
    File,
    /// Right only where the file is not read in pieces.
    Line,
    /// The date and hour in the file's name.
    FileTime,
    /// A number that rises through the input.
    Order,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub origin: Origin,
}

impl Column {
    pub fn field(&self, zone: &Zone) -> Field {
        let data_type = match &self.origin {
            Origin::Field(_, rule) => return rule.field(&self.name, zone),
            Origin::File => DataType::Utf8,
            Origin::Line => DataType::Int64,
            Origin::FileTime => time_type(zone),
            Origin::Order => DataType::UInt64,
        };
        Field::new(&self.name, data_type, true)
    }
}

/// A condition on rows, applied before the columns that it does not use are built.
pub trait RowFilter: Send + Sync {
    /// Indices into [`Plan::columns`].
    fn columns(&self) -> &[usize];

    /// Which of the rows to keep; null is no. `batch` has the columns above, in that order.
    fn keep(&self, batch: &RecordBatch) -> Result<BooleanArray, Box<dyn std::error::Error + Send + Sync>>;
}

/// What to build from each chunk.
#[derive(Clone, Default)]
pub struct Plan {
    pub columns: Vec<Column>,
    /// Which of `columns` the batches have.
    pub projection: Vec<usize>,
    /// Applied in order.
    pub filters: Vec<Arc<dyn RowFilter>>,
    pub others: Others,
    pub zone: Zone,
    pub on_bad_line: OnBadLine,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnBadLine {
    /// Give the rows before the first bad line, and that line.
    #[default]
    Stop,
    /// Give all other rows, and every bad line.
    Skip,
}

/// The file that a chunk is from.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub name: &'a str,
    /// Its place among `count` files.
    pub index: usize,
    pub count: usize,
}

impl Source<'_> {
    /// A column that is not a field. `places` are the rows' lines for [`Origin::Line`], else their offsets in the file.
    pub fn describe(self, origin: &Origin, zone: &Zone, places: impl ExactSizeIterator<Item = u64>) -> ArrayRef {
        let count = places.len();
        match origin {
            Origin::File | Origin::Field(..) => Arc::new(StringArray::new_repeated(self.name, count)),
            Origin::Line => Arc::new(Int64Array::from_iter_values(places.map(|line| line as i64))),
            Origin::FileTime => Arc::new(
                time_in_name(self.name, zone)
                    .map_or_else(
                        || TimestampMicrosecondArray::new_null(count),
                        |time| TimestampMicrosecondArray::from_value(time, count),
                    )
                    .with_timezone(zone.name()),
            ),
            Origin::Order => {
                let file = (self.index as u64) << (self.count as u64 | 1).leading_zeros();
                Arc::new(UInt64Array::from_iter_values(places.map(|offset| file + offset)))
            }
        }
    }
}

/// What a chunk gave.
#[derive(Debug, Default)]
pub struct Decoded {
    pub batches: Vec<RecordBatch>,
    /// In order of line.
    pub bad_lines: Vec<BadLine>,
    /// How many records were sound, whether or not they passed the filters.
    pub records: u64,
}

/// One thread's means of decoding the chunks of any of an input's files.
pub struct Decoder {
    plan: Arc<Plan>,
    fields: Schema,
    schema: SchemaRef,
    /// The distinct paths that are used, and for each column the place of its path among them.
    paths: Vec<Vec<String>>,
    slots: Vec<usize>,
    leaves: usize,
    depth: Depth,
    splitter: Option<(Arc<Layout>, Box<dyn Splitter>)>,
    rows: Rows,
}

impl Decoder {
    pub fn new(plan: Arc<Plan>) -> Decoder {
        let fields = Schema::new(plan.columns.iter().map(|column| column.field(&plan.zone)).collect::<Vec<_>>());
        let schema = project(&fields, &plan.projection);
        let (mut paths, mut slots, mut leaves) = (indexmap::IndexSet::new(), vec![0; plan.columns.len()], 0);
        let mut depth = Depth::Flat;
        for &index in plan.projection.iter().chain(plan.filters.iter().flat_map(|filter| filter.columns())) {
            if let Origin::Field(path, rule) = &plan.columns[index].origin {
                slots[index] = paths.insert_full(path.clone()).0;
                leaves += rule.leaves();
                if rule.is_nested() {
                    depth = Depth::Nested;
                }
            }
        }
        let paths = paths.into_iter().collect();
        Decoder { plan, fields, schema, paths, slots, leaves, depth, splitter: None, rows: Rows::default() }
    }

    pub fn decode(&mut self, chunk: &Chunk, source: Source) -> Result<Decoded, Error> {
        let mut decoded = Decoded::default();
        let Some(text) = Text::new(chunk) else { return Ok(decoded) };
        let (layout, mut splitter) = match self.splitter.take() {
            Some(current) if current.0 == *text.layout => current,
            _ => (text.layout.clone(), text.layout.splitter(&self.paths, &self.plan.others, self.depth)?),
        };
        splitter.start(&text);
        let stops = self.plan.on_bad_line == OnBadLine::Stop;
        let (mut faults, mut has_more) = (Vec::new(), true);
        while has_more && (faults.is_empty() || !stops) {
            self.rows.reset(self.paths.len(), self.leaves);
            has_more = splitter.fill(&text.bytes, &mut self.rows);
            let (sound, damaged) = (text.valid_rows(&mut self.rows), self.rows.faults.len());
            if self.rows.surprises.iter().any(|row| sound.binary_search(row).is_ok()) {
                return Err(Error::Misfit);
            }
            let total = sound.len() + damaged;
            let batch = self.batch(&text, splitter.tape(), source, sound)?;
            decoded.records += (total - self.rows.faults.len()) as u64;
            decoded.batches.extend((batch.num_rows() > 0).then_some(batch));
            faults.append(&mut self.rows.faults);
        }
        self.splitter = Some((layout, splitter));
        decoded.bad_lines = text.bad_lines(faults, if stops { 1 } else { usize::MAX });
        Ok(decoded)
    }

    /// Builds the batch of the `chosen` rows that pass the filters and have no bad value.
    fn batch(&mut self, text: &Text, tape: &[u32], source: Source, mut chosen: Vec<u32>) -> Result<RecordBatch, Error> {
        let plan = self.plan.clone();
        let mut built: Vec<Option<ArrayRef>> = vec![None; plan.columns.len()];
        self.drop_faulty(&mut chosen);
        for filter in &plan.filters {
            let arrays = self.arrays(text, tape, source, filter.columns(), &mut chosen, &mut built)?;
            let keep = filter
                .keep(&batch(project(&self.fields, filter.columns()), arrays, chosen.len()))
                .map_err(Error::Filter)?;
            let keep = keep.nulls().map_or_else(|| keep.values().clone(), |nulls| keep.values() & nulls.inner());
            if keep.count_set_bits() < chosen.len() {
                chosen = keep.set_indices().map(|index| chosen[index]).collect();
                built.fill(None);
            }
        }
        let arrays = self.arrays(text, tape, source, &plan.projection, &mut chosen, &mut built)?;
        Ok(batch(self.schema.clone(), arrays, chosen.len()))
    }

    /// Builds columns for the `chosen` rows, less any that turn out bad. `built` holds those made for them so far.
    fn arrays(
        &mut self,
        text: &Text,
        tape: &[u32],
        source: Source,
        indices: &[usize],
        chosen: &mut Vec<u32>,
        built: &mut [Option<ArrayRef>],
    ) -> Result<Vec<ArrayRef>, Error> {
        let (walk, zone) = (Walk { text: &text.bytes, tape }, &self.plan.zone);
        let mut columns = Columns { walk, syntax: text.layout.syntax(), zone, bad_values: Vec::new() };
        let (mut arrays, mut bad_rows) = (Vec::new(), Vec::new());
        for &index in indices {
            let (column, rows) = (&self.plan.columns[index], &self.rows);
            let array = match (built[index].take(), &column.origin) {
                (Some(array), _) => array,
                (None, Origin::Field(path, rule)) => {
                    let array = columns.build(
                        rule,
                        self.fields.field(index).data_type(),
                        rows.column(self.slots[index], chosen),
                    )?;
                    bad_rows.extend(columns.bad_values.drain(..).map(|(at, reason)| {
                        let row = rows.records.partition_point(|record| record.start <= at) - 1;
                        Fault { record: rows.record(row), reason: format!("in `{}`, {reason}", path.join(".")).into() }
                    }));
                    array
                }
                (None, origin @ Origin::Line) => {
                    source.describe(origin, zone, text.lines(chosen.iter().map(|&row| rows.record(row as usize).start)))
                }
                (None, origin) => {
                    source.describe(origin, zone, chosen.iter().map(|&row| text.order(rows.record(row as usize).start)))
                }
            };
            arrays.push(built[index].insert(array).clone());
        }
        if bad_rows.is_empty() {
            return Ok(arrays);
        }
        bad_rows.sort_by_key(|fault| fault.record.start);
        bad_rows.dedup_by_key(|fault| fault.record.start);
        self.rows.faults.append(&mut bad_rows);
        self.drop_faulty(chosen);
        built.fill(None);
        self.arrays(text, tape, source, indices, chosen, built)
    }

    fn drop_faulty(&mut self, chosen: &mut Vec<u32>) {
        let rows = &mut self.rows;
        rows.faults.sort_by_key(|fault| fault.record.start);
        let Some(first) = rows.faults.first() else { return };
        chosen.retain(|&row| {
            let start = rows.record(row as usize).start;
            match self.plan.on_bad_line {
                OnBadLine::Stop => start < first.record.start,
                OnBadLine::Skip => rows.faults.binary_search_by_key(&start, |fault| fault.record.start).is_err(),
            }
        });
    }
}

fn project(fields: &Schema, indices: &[usize]) -> SchemaRef {
    Arc::new(Schema::new(indices.iter().map(|&index| fields.fields()[index].clone()).collect::<Vec<_>>()))
}

fn batch(schema: SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> RecordBatch {
    RecordBatch::try_new_with_options(schema, arrays, &RecordBatchOptions::new().with_row_count(Some(rows)))
        .expect("each array is built for its field, from the same rows")
}
