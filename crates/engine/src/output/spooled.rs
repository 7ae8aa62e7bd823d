//! An answer that can be read again and again, in bounded memory.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use futures::TryStreamExt;

use crate::host::Host;
use crate::scratch::Scratch;
use crate::{Batches, Report, Result, size_of_rows};

/// An answer whose first batches are in memory, and whose others are in a temporary file. Clones share both.
#[derive(Clone, Debug)]
pub struct Spooled {
    pub schema: SchemaRef,
    pub report: Report,
    first: Arc<[RecordBatch]>,
    rest: Arc<[(Scratch, Range<u64>)]>,
}

impl Spooled {
    pub(crate) async fn fill(host: &Host, schema: SchemaRef, mut batches: Batches) -> Result<Spooled> {
        let (mut first, mut rest, mut bytes) = (Vec::new(), Vec::<(Scratch, _)>::new(), 0);
        while let Some(batch) = batches.try_next().await? {
            bytes += size_of_rows(&batch);
            if bytes <= host.memory() / 8 {
                first.push(batch);
                continue;
            }
            let scratch =
                rest.last().map_or_else(|| Scratch::new(&host.temp_dir), |(scratch, _)| Ok(scratch.clone()))?;
            let range = scratch.append_batch(&batch)?;
            rest.push((scratch, range));
        }
        Ok(Spooled { schema, report: Report::default(), first: first.into(), rest: rest.into() })
    }

    pub(crate) fn with_report(self, report: Report) -> Spooled {
        Spooled { report, ..self }
    }

    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let Spooled { first, rest, .. } = self.clone();
        (0..first.len() + rest.len()).map(move |index| match first.get(index) {
            Some(batch) => Ok(batch.clone()),
            None => rest[index - first.len()].0.read_batch(rest[index - first.len()].1.clone()),
        })
    }
}
