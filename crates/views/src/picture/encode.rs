//! Opaque pixmaps as a PNG file: a still if there is one, an animation if there are more.

use std::io::{self, Write};

use png::{BitDepth, BlendOp, ColorType, DeflateCompression, Encoder, EncodingError, Filter, Writer};
use tiny_skia::Pixmap;

use crate::{Caption, Error, printable};

pub(super) struct Film<'a> {
    writer: Writer<&'a mut dyn Write>,
    /// The pixels of the last frame.
    shown: Vec<u8>,
}

impl<'a> Film<'a> {
    /// Expects `frames` pixmaps of the size of `like`, and shows each for `millis`.
    pub fn new(
        like: &Pixmap,
        frames: usize,
        millis: u16,
        caption: &Caption,
        out: &'a mut dyn Write,
    ) -> Result<Self, Error> {
        let mut encoder = Encoder::new(out, like.width(), like.height());
        encoder.set_color(ColorType::Rgba);
        encoder.set_depth(BitDepth::Eight);
        // Flat colours pack best unfiltered, and a low level gets nearly all there is to gain.
        encoder.set_deflate_compression(DeflateCompression::Level(2));
        encoder.set_filter(Filter::NoFilter);
        if frames > 1 {
            encoder.set_animated(frames as u32, 0).map_err(failed)?;
            encoder.set_frame_delay(millis, 1000).map_err(failed)?;
            encoder.set_blend_op(BlendOp::Over).map_err(failed)?;
        }
        for (keyword, text) in [("Title", printable(&caption.title).into())].into_iter().chain(caption.lines()) {
            encoder.add_itxt_chunk(keyword.into(), text).map_err(failed)?;
        }
        Ok(Film { writer: encoder.write_header().map_err(failed)?, shown: Vec::new() })
    }

    /// Pixels that stay as they were are written as clear, which takes almost no room.
    pub fn add(&mut self, frame: &Pixmap) -> Result<(), Error> {
        if self.shown.is_empty() {
            self.shown.extend_from_slice(frame.data());
            return self.writer.write_image_data(frame.data()).map_err(failed);
        }
        for (old, new) in self.shown.as_chunks_mut::<4>().0.iter_mut().zip(frame.data().as_chunks::<4>().0) {
            *old = if old == new { [0; 4] } else { *new };
        }
        self.writer.write_image_data(&self.shown).map_err(failed)?;
        self.shown.copy_from_slice(frame.data());
        Ok(())
    }

    pub fn finish(self) -> Result<(), Error> {
        self.writer.finish().map_err(failed)
    }
}

fn failed(error: EncodingError) -> Error {
    match error {
        EncodingError::IoError(error) => Error::Io(error),
        other => Error::Io(io::Error::other(other)),
    }
}
