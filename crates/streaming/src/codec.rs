//! Hadoop's codecs, which are known by a file's extension or by a class, and never by content.

use std::io::{self, Write};

use headrig_scan::{Bytes, Codec as Common};
use sirocco::deflate::{self, Level};

use crate::blocks::{self, Packing};
use crate::settings::{Settings, class_name};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Codec {
    Deflate,
    Gzip,
    Bzip2,
    Zstd,
    Blocks(Packing),
}

const CODECS: [(Codec, &str, &str); 7] = [
    (Codec::Deflate, ".deflate", "DefaultCodec"),
    (Codec::Deflate, ".deflate", "DeflateCodec"),
    (Codec::Gzip, ".gz", "GzipCodec"),
    (Codec::Bzip2, ".bz2", "BZip2Codec"),
    (Codec::Zstd, ".zst", "ZStandardCodec"),
    (Codec::Blocks(Packing::Snappy), ".snappy", "SnappyCodec"),
    (Codec::Blocks(Packing::Lz4), ".lz4", "Lz4Codec"),
];

impl Codec {
    pub fn of_file(name: &str) -> Option<Codec> {
        let is_web = name.starts_with("http://") || name.starts_with("https://");
        let path = name.split_once('?').filter(|_| is_web).map_or(name, |(path, _)| path);
        CODECS.iter().find(|(_, extension, _)| path.ends_with(extension)).map(|known| known.0)
    }

    pub fn of_output(settings: &Settings) -> Result<Option<Codec>> {
        const CLASS: &str = "mapreduce.output.fileoutputformat.compress.codec";
        if !settings.flag("mapreduce.output.fileoutputformat.compress", false) {
            return Ok(None);
        }
        let class = settings.get(CLASS).unwrap_or("DefaultCodec");
        let found = CODECS.iter().find(|known| known.2 == class_name(class)).map(|known| Some(known.0));
        let known = CODECS.map(|known| known.2).join(", ");
        found.ok_or_else(|| Error::java(CLASS, class, &format!("one of org.apache.hadoop.io.compress's {known}")))
    }

    pub fn extension(self) -> &'static str {
        CODECS.iter().find(|known| known.0 == self).map_or("", |known| known.1)
    }

    pub fn decode(self, packed: Bytes, threads: usize) -> io::Result<Bytes> {
        match self {
            Codec::Deflate => Common::Zlib.decode(packed, threads),
            Codec::Gzip => Common::Gzip.decode(packed, threads),
            Codec::Bzip2 => Common::Bzip2.decode(packed, threads),
            Codec::Zstd => Common::Zstd.decode(packed, threads),
            Codec::Blocks(packing) => Ok(Box::new(blocks::Reader::new(packing, packed))),
        }
    }
}

/// Writes a stream through a codec, or as it is.
pub(crate) enum Encoder<W: Write> {
    Plain(W),
    Deflate(Box<deflate::Writer<W>>),
    Bzip2(bzip2::write::BzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
    Blocks(blocks::Writer<W>),
}

impl<W: Write> Encoder<W> {
    pub fn new(codec: Option<Codec>, out: W) -> io::Result<Encoder<W>> {
        let deflate = |format, out| Encoder::Deflate(Box::new(deflate::Writer::new(format, Level::DEFAULT, out)));
        Ok(match codec {
            None => Encoder::Plain(out),
            Some(Codec::Deflate) => deflate(sirocco::Format::Zlib, out),
            Some(Codec::Gzip) => deflate(sirocco::Format::Gzip, out),
            Some(Codec::Bzip2) => Encoder::Bzip2(bzip2::write::BzEncoder::new(out, bzip2::Compression::best())),
            Some(Codec::Zstd) => Encoder::Zstd(zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?),
            Some(Codec::Blocks(packing)) => Encoder::Blocks(blocks::Writer::new(packing, out)),
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Encoder::Plain(out) => out.write_all(bytes),
            Encoder::Deflate(out) => out.write_all(bytes),
            Encoder::Bzip2(out) => out.write_all(bytes),
            Encoder::Zstd(out) => out.write_all(bytes),
            Encoder::Blocks(out) => out.write(bytes),
        }
    }

    pub fn finish(self) -> io::Result<W> {
        match self {
            Encoder::Plain(out) => Ok(out),
            Encoder::Deflate(out) => out.finish(),
            Encoder::Bzip2(out) => out.finish(),
            Encoder::Zstd(out) => out.finish(),
            Encoder::Blocks(out) => out.finish(),
        }
    }
}
