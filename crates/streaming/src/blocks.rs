//! Hadoop's own frame around Snappy and LZ4 data, which is not that of the `snzip` or `lz4` commands.
//!
//! A block is its unpacked size, then pieces until that size is reached. A piece is its packed size, then its bytes.
//! Sizes take four bytes, the highest first.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read, Write};

use headrig_scan::Bytes;

/// Well within the 256 KiB in which Hadoop expects a piece to fit, packed or not.
const WRITTEN_BLOCK: usize = 128 << 10;
/// Neither codec packs more tightly, which bounds what a damaged size can make us allocate.
const BEST_RATIO: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    Snappy,
    Lz4,
}

pub(crate) struct Reader {
    packing: Packing,
    source: BufReader<Bytes>,
    /// The bytes of this block that are not unpacked yet.
    left: usize,
    piece: Cursor<Vec<u8>>,
}

impl Reader {
    pub fn new(packing: Packing, source: Bytes) -> Reader {
        Reader { packing, source: BufReader::new(source), left: 0, piece: Cursor::default() }
    }

    fn size(&mut self) -> io::Result<usize> {
        let mut size = [0; 4];
        self.source.read_exact(&mut size).map(|()| u32::from_be_bytes(size) as usize)
    }

    fn unpack_piece(&mut self) -> io::Result<()> {
        let (size, mut packed) = (self.size()?, Vec::new());
        if (&mut self.source).take(size as u64).read_to_end(&mut packed)? < size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let mut piece = vec![0; self.left.min(size.saturating_mul(BEST_RATIO))];
        let length = match self.packing {
            Packing::Snappy => snap::raw::Decoder::new().decompress(&packed, &mut piece).map_err(io::Error::other)?,
            Packing::Lz4 => lz4_flex::block::decompress_into(&packed, &mut piece).map_err(io::Error::other)?,
        };
        piece.truncate(length);
        (self.left, self.piece) = (self.left - length, Cursor::new(piece));
        Ok(())
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.fill_buf()?.is_empty() {
            match self.left {
                0 if self.source.fill_buf()?.is_empty() => break,
                0 => self.left = self.size()?,
                _ => self.unpack_piece()?,
            }
        }
        self.piece.read(buffer)
    }
}

pub(crate) struct Writer<W> {
    packing: Packing,
    out: W,
    is_empty: bool,
}

impl<W: Write> Writer<W> {
    pub fn new(packing: Packing, out: W) -> Writer<W> {
        Writer { packing, out, is_empty: true }
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        for block in bytes.chunks(WRITTEN_BLOCK) {
            let packed = match self.packing {
                Packing::Snappy => snap::raw::Encoder::new().compress_vec(block)?,
                Packing::Lz4 => lz4_flex::block::compress(block),
            };
            self.out.write_all([block.len(), packed.len()].map(|size| (size as u32).to_be_bytes()).as_flattened())?;
            self.out.write_all(&packed)?;
            self.is_empty = false;
        }
        Ok(())
    }

    /// An empty stream is one empty block.
    pub fn finish(mut self) -> io::Result<W> {
        if self.is_empty {
            self.out.write_all(&[0; 4])?;
        }
        Ok(self.out)
    }
}
