//! Rewrites one JSON array, or pretty-printed values one after another, as one value a line.

use std::io::{self, ErrorKind, Read};

use crate::codec::Bytes;

pub(crate) struct Unfold {
    source: Bytes,
    input: Vec<u8>,
    output: Vec<u8>,
    /// How much of `output` has been read.
    taken: usize,
    /// Open brackets, not counting an outermost array's.
    depth: usize,
    in_array: bool,
    in_string: bool,
    escaped: bool,
    /// Text that is no object has been written, and its line is not yet ended.
    in_stray: bool,
}

impl Unfold {
    /// Stands for a line end of the file. JSON takes it for a blank, and line numbers stay true.
    pub const LINE_MARK: u8 = b'\r';

    pub fn new(source: Bytes) -> Unfold {
        let (input, output) = (vec![0; 64 << 10], Vec::new());
        Unfold {
            source,
            input,
            output,
            taken: 0,
            depth: 0,
            in_array: false,
            in_string: false,
            escaped: false,
            in_stray: false,
        }
    }

    #[inline]
    fn push(&mut self, byte: u8) {
        let written = match byte {
            b'\n' => Unfold::LINE_MARK,
            b'\r' if !self.in_string => b' ',
            _ => byte,
        };
        if self.in_string {
            self.in_string = (self.escaped || byte != b'"') && byte != b'\n';
            self.escaped = self.in_string && !self.escaped && byte == b'\\';
            return self.output.push(written);
        }
        if self.depth == 0 {
            if matches!(byte, b',' | b'\n' | b'{' | b']') && std::mem::take(&mut self.in_stray) {
                self.output.push(b'\n');
            }
            match byte {
                b',' => return,
                b'[' if !self.in_array && !self.in_stray => return self.in_array = true,
                b']' if self.in_array => return self.in_array = false,
                _ => self.in_stray |= !byte.is_ascii_whitespace(),
            }
        }
        self.output.push(written);
        match byte {
            b'"' => self.in_string = true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' if self.depth == 1 => {
                (self.depth, self.in_stray) = (0, false);
                self.output.push(b'\n');
            }
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

impl Read for Unfold {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.output.len() {
            let count = self.source.read(&mut self.input)?;
            if count == 0 {
                return if self.in_array { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(0) };
            }
            self.output.clear();
            self.taken = 0;
            (0..count).for_each(|index| self.push(self.input[index]));
        }
        let count = (&self.output[self.taken..]).read(buffer)?;
        self.taken += count;
        Ok(count)
    }
}
