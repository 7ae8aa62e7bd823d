//! Turns the bytes of raw logs into Arrow batches. Knows nothing of networks, threads or query plans.
//!
//! There are three roles. [`File::open`] recognises a file and gives its [`Chunks`] of whole records. A [`Survey`] of
//! some chunks gives a [`Shape`], from which a [`Rule`] chooses each column's type. A [`Decoder`] builds batches
//! from chunks, on any thread, and fails with [`Error::Misfit`] rather than alter a value that its rule did not foresee.
//!
//! ```
//! use std::sync::Arc;
//! use headrig_scan::*;
//!
//! let log = Box::new(&b"{\"user\": {\"id\": 7}}\n{\"user\": {\"id\": 8}\n"[..]);
//! let file = File { name: "log", options: &Options::default(), like: None, threads: 1 };
//! let Opened::Text(mut chunks) = file.open(log)? else { unreachable!() };
//! let mut chunk = Chunk::default();
//! chunks.read(&mut chunk, 1 << 18)?;
//!
//! let mut survey = Survey::new(Shape::default());
//! survey.add(&chunk, 0)?;
//! let path = vec!["user".to_owned(), "id".to_owned()];
//! let rule = Rule::new(survey.finish().get(&path).unwrap(), Need::Copy, None);
//!
//! let columns = vec![Column { name: "id".into(), origin: Origin::Field(path, rule) }];
//! let mut decoder = Decoder::new(Arc::new(Plan { columns, projection: vec![0], ..Plan::default() }));
//! let decoded = decoder.decode(&chunk, Source { name: "log", index: 0, count: 1 })?;
//! assert_eq!(decoded.batches[0].num_rows(), 1);
//! assert_eq!(decoded.bad_lines[0].line, 2);
//! # Ok::<(), Error>(())
//! ```

mod chunk;
mod codec;
mod columns;
mod decoder;
mod error;
mod formats;
mod gzip;
mod near;
mod open;
mod options;
mod rows;
mod rule;
mod shape;
mod simd;
mod stream;
mod survey;
mod text;
mod value;

pub use chunk::{Chunk, Chunks};
pub use codec::{Bytes, Codec, unpack};
pub use decoder::{Column, Decoded, Decoder, OnBadLine, Origin, Plan, RowFilter, Source};
pub use error::{BadLine, Error, MAX_COLUMNS, MAX_DEPTH, MAX_RECORD, excerpt};
pub use formats::json::{needs_escape as needs_json_escape, write_string as write_json_string};
pub use formats::{Layout, Others};
pub use near::prefetch;
pub use open::{File, Opened};
pub use options::{Delimiter, Encoding, Format, Options};
pub use rule::{Need, Rule, Type, holds_json, time_type};
pub use shape::Shape;
pub use simd::vectorised;
pub use survey::Survey;
pub use value::number::parse_number;
pub use value::time::{DAY, DateOrder, SECOND, parse_time, time_in_name};
pub use value::zone::Zone;
