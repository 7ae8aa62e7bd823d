//! Rows as they wait to be grouped: in memory, in a spill file, or on their way to another worker.
//!
//! [`pack`] sorts rows into classes and gives each class a *part*. Parts of one schema can be laid end to end in any
//! order, and [`Unpacker`] makes one batch of them. They are never stored past the end of a job.
//!
//! A part is its count of rows, as 32 bits, and then each column. Numbers are little-endian.
//!
//! | | Each column has |
//! |---|---|
//! | Any | 1 if it has nulls, and then a byte for each row that is 1 for a value; else 0 |
//! | A struct | Its members, as columns |
//! | 64-bit values | A width of 0, 4 or 8, a base, and each value's distance from that |
//! | Text | A width of 1 or 4, each length, and the bytes |
//! | Others | As text, in Arrow's row format |
//!
//! Ids, counts and times that arrive together mostly lie close together, and fresh memory is the largest cost of
//! gathering rows. Hence the widths.

mod read;
mod write;

use arrow_row::{RowConverter, SortField};
use arrow_schema::{ArrowError, DataType};
pub use read::Unpacker;
pub use write::{Packed, pack};

fn is_words(data_type: &DataType) -> bool {
    data_type.primitive_width() == Some(8)
}

fn converter(data_type: &DataType) -> Result<RowConverter, ArrowError> {
    RowConverter::new(vec![SortField::new(data_type.clone())])
}
