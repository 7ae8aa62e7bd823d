//! LZMA2, as nearly every 7z holds it, through liblzma, which is faster than the archive library's own decoder.
//!
//! A packer with several threads starts afresh every so often, and such *runs* are decoded side by side. Each is then
//! held whole, so from a long run on, all is decoded as one stream.

use std::collections::VecDeque;
use std::io::{self, BufRead, Cursor, Read};
use std::thread::{self, JoinHandle};

use liblzma::bufread::XzDecoder;
use liblzma::stream::{Filters, Stream};

/// Shorter runs are joined, so that each is worth a thread.
const SHORTEST_RUN: usize = 1 << 20;
const LONGEST_RUN: usize = 64 << 20;

pub(super) struct Decoder<R> {
    /// `None` once all of it has been handed out.
    packed: Option<R>,
    properties: Vec<u8>,
    threads: usize,
    runs: VecDeque<JoinHandle<io::Result<Vec<u8>>>>,
    /// What follows the last of `runs`.
    rest: Option<Box<dyn Read>>,
    current: Box<dyn Read>,
}

impl<R: BufRead + 'static> Decoder<R> {
    pub fn new(packed: R, properties: &[u8], threads: usize) -> Decoder<R> {
        let (runs, rest) = Default::default();
        Decoder {
            packed: Some(packed),
            properties: properties.into(),
            threads,
            runs,
            rest,
            current: Box::new(io::empty()),
        }
    }

    /// Starts runs until one more is under way than there are threads, so that none of those is ever idle.
    fn start_runs(&mut self) -> io::Result<()> {
        while self.runs.len() <= self.threads
            && let Some(mut packed) = self.packed.take()
        {
            let (stream, mut run) =
                (Stream::new_raw_decoder(Filters::new().lzma2_properties(&self.properties)?)?, Vec::new());
            let size = read_run(&mut packed, &mut run, if self.threads > 1 { LONGEST_RUN } else { 0 })?;
            // A stream that is one run gains nothing from a thread.
            let is_only_run = self.runs.is_empty() && packed.fill_buf()?.first() == Some(&0);
            match size.filter(|_| !is_only_run) {
                Some(size) => {
                    // A zero ends the stream.
                    run.push(0);
                    self.runs.push_back(thread::Builder::new().name("headrig-7z".into()).spawn(move || {
                        let mut bytes = vec![0; size];
                        XzDecoder::new_stream(&run[..], stream).read_exact(&mut bytes).map(|()| bytes)
                    })?);
                    self.packed = Some(packed);
                }
                None => self.rest = Some(Box::new(XzDecoder::new_stream(Cursor::new(run).chain(packed), stream))),
            }
        }
        Ok(())
    }
}

impl<R: BufRead + 'static> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            self.start_runs()?;
            self.current = match self.runs.pop_front() {
                Some(run) => {
                    Box::new(Cursor::new(run.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
                }
                None if let Some(rest) = self.rest.take() => rest,
                None => return Ok(0),
            };
        }
    }
}

/// Moves whole chunks to `run`. Returns their size when unpacked, if the run ends within `most` bytes.
fn read_run(packed: &mut impl BufRead, run: &mut Vec<u8>, most: usize) -> io::Result<Option<usize>> {
    let mut unpacked = 0;
    while unpacked <= most {
        let (control, header) = match packed.fill_buf()?.first() {
            Some(1 | 0xe0..) if unpacked >= SHORTEST_RUN => return Ok(Some(unpacked)),
            Some(0) if unpacked > 0 => return Ok(Some(unpacked)),
            Some(&control @ (1 | 2)) => (control, 3),
            Some(&control @ 0x80..) => (control, 5 + usize::from(control >= 0xc0)),
            _ => break,
        };
        let start = run.len();
        run.resize(start + header, 0);
        packed.read_exact(&mut run[start..])?;
        let size = |at: usize| usize::from(u16::from_be_bytes([run[start + at], run[start + at + 1]])) + 1;
        let (size, stored) =
            if control < 0x80 { (size(1), size(1)) } else { ((usize::from(control & 0x1f) << 16) + size(1), size(3)) };
        unpacked += size;
        run.resize(start + header + stored, 0);
        packed.read_exact(&mut run[start + header..])?;
    }
    Ok(None)
}
