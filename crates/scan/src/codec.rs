//! Compression, known from a file's first bytes. Every member of a file is read.
//!
//! A stream that stops early fails with [`ErrorKind::UnexpectedEof`] after all that could be decoded.

use std::io::{self, BufReader, Cursor, ErrorKind, Read};

use crate::gzip::Members;

/// A stream of bytes that can move between threads.
pub type Bytes = Box<dyn Read + Send>;

const INPUT_BUFFER: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    /// Its mark is too weak to be told from text, so it is read only when asked for.
    Zlib,
    Bzip2,
    Zstd,
    Xz,
}

impl Codec {
    pub(crate) fn of(head: &[u8]) -> Option<Codec> {
        match head {
            [0x1f, 0x8b, ..] => Some(Codec::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, ..] => Some(Codec::Bzip2),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, 0x45, ..] => Some(Codec::Bzip2),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Codec::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Codec::Xz),
            _ => None,
        }
    }

    /// A codec may start `threads` of its own.
    pub fn decode(self, packed: Bytes, threads: usize) -> io::Result<Bytes> {
        let packed = BufReader::with_capacity(INPUT_BUFFER, packed);
        Ok(match self {
            Codec::Gzip => Box::new(Members::new(sirocco::Format::Gzip, packed)),
            Codec::Zlib => Box::new(Members::new(sirocco::Format::Zlib, packed)),
            Codec::Bzip2 if threads > 1 => Box::new(Bzip2(mibz2::BzReader::parallel(packed, threads))),
            Codec::Bzip2 => Box::new(Bzip2(mibz2::BzReader::new(packed))),
            Codec::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?;
                decoder.window_log_max(31)?; // `zstd --long=31`, as large public dumps use
                Box::new(decoder)
            }
            Codec::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(packed)),
        })
    }
}

/// Decodes `bytes` if they are compressed, and passes them through if not.
pub fn unpack(mut bytes: Bytes) -> io::Result<Bytes> {
    let mut head = Vec::new();
    (&mut bytes).take(8).read_to_end(&mut head)?;
    let codec = Codec::of(&head);
    let whole: Bytes = Box::new(Cursor::new(head).chain(bytes));
    match codec {
        Some(codec) => codec.decode(whole, 1),
        None => Ok(whole),
    }
}

/// Gives a cut-off bzip2 stream the error kind that the other codecs use.
struct Bzip2(mibz2::BzReader<BufReader<Bytes>>);

impl Read for Bzip2 {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.get_ref().and_then(|e| e.downcast_ref::<mibz2::Error>()) {
            Some(mibz2::Error { kind: mibz2::ErrorKind::Truncated, .. }) => ErrorKind::UnexpectedEof.into(),
            _ => error,
        })
    }
}
