//! Any table, as text.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::Room;
use crate::Error;
use crate::cells::Cells;

pub(crate) struct Rows {
    pub cells: Cells,
    /// All rows, kept or not.
    pub seen: usize,
    room: Room,
}

impl Rows {
    pub fn new(schema: &Schema, room: Room) -> Rows {
        Rows { cells: Cells::new(schema.fields(), room.longest_value()), seen: 0, room }
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<(), Error> {
        let kept = self.room.take(self.seen, batch.num_rows(), "keep fewer with --where")?;
        self.seen += batch.num_rows();
        self.cells.extend(batch.columns(), 0..kept)
    }
}
