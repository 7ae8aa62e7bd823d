//! Turns Arrow batches into bytes: [Parquet](parquet), [CSV and JSON Lines](text), and the [packed] rows of a shuffle.
//!
//! A call encodes one block of rows and shares nothing with the next, so blocks can go to any thread.

pub mod packed;
pub mod parquet;
pub mod text;
mod texts;

use arrow_array::{Array, ArrayRef};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType};
pub use texts::Texts;

/// A cast that fails rather than make a value null.
pub fn strict_cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })
}
