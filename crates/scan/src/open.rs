//! Looks at a file's first bytes, and sets up the stages that turn it into lines of UTF-8.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::chunk::Chunks;
use crate::codec::{Bytes, Codec};
use crate::formats::delimited::{self, Certainty, Table};
use crate::formats::{Body, Layout, access_log, json, pagecounts};
use crate::stream::Stream;
use crate::{Error, Format, Options};

/// What a file turned out to be.
pub enum Opened {
    Text(Box<Chunks>),
    /// Parquet is read by seeking, which is the caller's business.
    Parquet,
    /// Nothing but blanks.
    Empty,
}

/// One file to open.
#[derive(Clone, Copy)]
pub struct File<'a> {
    /// Its extension breaks ties, as with a CSV file of one column.
    pub name: &'a str,
    pub options: &'a Options,
    /// The name and layout of the input's first file, if this is another.
    pub like: Option<(&'a str, &'a Arc<Layout>)>,
    /// How many threads a codec may start.
    pub threads: usize,
}

impl File<'_> {
    /// Recognises the compression, encoding and format of `bytes`.
    pub fn open(self, bytes: Bytes) -> Result<Opened, Error> {
        let mut stream = Stream::new(bytes)?;
        let mut is_plain = true;
        // A server may compress a file that is compressed already.
        for _ in 0..2 {
            let Some(codec) = Codec::of(&stream.head) else { break };
            stream = stream.through(|bytes| codec.decode(bytes, self.threads))?;
            is_plain = false;
        }
        if stream.head.starts_with(b"PAR1\x15") && is_plain || self.options.format == Some(Format::Parquet) {
            return Ok(if stream.head.is_empty() { Opened::Empty } else { Opened::Parquet });
        }
        let marked = Encoding::for_bom(&stream.head);
        let encoding =
            marked.map(|(encoding, _)| encoding).or(self.options.encoding.as_ref().and_then(|label| label.get()));
        let mut start = marked.map_or(0, |(_, length)| length);
        if let Some(encoding) = encoding.filter(|&encoding| encoding != UTF_8) {
            let mut builder = DecodeReaderBytesBuilder::new();
            stream =
                stream.through(|bytes| Ok(Box::new(builder.encoding(Some(encoding)).strip_bom(true).build(bytes))))?;
            (start, is_plain) = (0, false);
        }
        stream.lengthen_head()?;
        if !stream.head.contains(&b'\n') && stream.head.contains(&b'\r') {
            stream = stream.through(|bytes| Ok(Box::new(OldMacLines(bytes))))?;
            is_plain = false;
        }
        let mut head = stream.head[start..].to_vec();
        if stream.is_exhausted() && !stream.is_cut_off && head.iter().all(u8::is_ascii_whitespace) {
            return Ok(Opened::Empty);
        }
        match memchr::memrchr(b'\n', &head) {
            Some(feed) if !stream.is_exhausted() || stream.is_cut_off => head.truncate(feed + 1),
            _ => head.push(b'\n'),
        }
        let (body, header) = self.recognise(&head)?;
        if std::str::from_utf8(&head[header.clone()]).is_err() {
            let (cause, line) = (crate::text::NOT_UTF8.into(), Some(count_lines(&head[..header.start]) + 1));
            return Err(Error::Refused { cause, hint: "save the file as UTF-8, or pass --encoding".into(), line });
        }
        // A header that is the whole file may lack the line feed that it was given above.
        stream.head.drain(..stream.head.len().min(start + header.end));
        if body == Body::JsonDocuments {
            stream = stream.through(|bytes| Ok(Box::new(json::Unfold::new(bytes))))?;
            is_plain = false;
        }
        let layout = Layout(body);
        let layout = self
            .like
            .map(|(_, like)| like)
            .filter(|like| ***like == layout)
            .cloned()
            .unwrap_or_else(|| Arc::new(layout));
        let mut chunks = Chunks::new(stream, layout, (start + header.end) as u64);
        chunks.lines = count_lines(&head[..header.end]);
        chunks.title_lines = head[..header.start]
            .split(|&byte| byte == b'\n')
            .filter(|line| line.iter().any(u8::is_ascii_alphanumeric))
            .count();
        chunks.is_plain = is_plain;
        chunks.marks_undecodable = encoding.is_some_and(|encoding| ![UTF_8, UTF_16LE, UTF_16BE].contains(&encoding));
        Ok(Opened::Text(Box::new(chunks)))
    }

    /// The layout, and the place of the header in `head`.
    fn recognise(self, head: &[u8]) -> Result<(Body, Range<usize>), Error> {
        let options = self.options;
        let like = self.like.map(|(_, like)| &like.0);
        if options.format != Some(Format::Text) && options.pattern.is_none() {
            near_miss(head)?;
        }
        let (json, is_named_json) = (json::sniff(head), self.has_extension(&["json", "jsonl", "ndjson"]));
        let is_delimited = options.delimiter.is_some() || options.columns.is_some();
        let body = match (options.format, like) {
            _ if let Some(pattern) = &options.pattern => Body::Pattern(pattern.clone()),
            (Some(Format::Csv | Format::Tsv), _) => return self.table(head, Certainty::Known),
            (None, None) if options.delimiter.is_some() => return self.table(head, Certainty::Known),
            (None, Some(Body::Delimited(_) | Body::Text)) if json.is_some() && options.delimiter.is_none() => {
                let first = self.like.map_or("", |(name, _)| name);
                let hint = "narrow the input to files of one kind, as in 'folder/*.jsonl'";
                return Err(Error::refused(
                    format!("this file is JSON, but the input's first file, {first}, is not"),
                    hint,
                ));
            }
            (None, Some(Body::Delimited(_))) => return self.table(head, Certainty::Known),
            (Some(Format::Json), _) | (None, Some(Body::JsonLines | Body::JsonDocuments)) => {
                json.unwrap_or(Body::JsonLines)
            }
            (Some(Format::Text | Format::Parquet), _) => Body::Text,
            (Some(Format::Pagecounts), _) => Body::Pagecounts,
            (Some(Format::AccessLog), _) => Body::AccessLog,
            (None, Some(like)) => like.clone(),
            (None, None) if let Some(json) = json => json,
            (None, None) if is_delimited => return self.table(head, Certainty::Known),
            (None, None) if is_named_json && head.trim_ascii_start().starts_with(b"[") => Body::JsonDocuments,
            (None, None) if access_log::is_in(head) => Body::AccessLog,
            (None, None) if self.has_extension(&["csv", "tsv"]) => return self.table(head, Certainty::Known),
            (None, None) if pagecounts::is_in(head) => Body::Pagecounts,
            (None, None) => match self.table(head, Certainty::Unknown)? {
                (Body::Text, _) if is_named_json => Body::JsonLines,
                table => return Ok(table),
            },
        };
        if is_delimited {
            let cause =
                format!("--columns and --delimiter are for delimited files, and this is {}", Layout(body).format());
            return Err(Error::refused(cause, "leave them out, or pass --format csv"));
        }
        Ok((body, 0..0))
    }

    fn table(self, head: &[u8], certainty: Certainty) -> Result<(Body, Range<usize>), Error> {
        // A `.tsv` file of one column may have commas in its values.
        let is_one_column = || !head.iter().take_while(|&&byte| byte != b'\n').any(|byte| b",;|".contains(byte));
        let is_tsv = self.has_extension(&["tsv"]) && !head.contains(&b'\t') && is_one_column();
        let tabs = (self.options.format == Some(Format::Tsv) || is_tsv).then_some(b'\t');
        let delimiter = self.options.delimiter.map(|delimiter| delimiter.0).or(tabs);
        let like = match self.like.map(|(_, like)| &like.0) {
            Some(Body::Delimited(dialect)) => Some(dialect),
            _ => None,
        };
        Ok(match delimited::sniff(head, certainty, delimiter, self.options.columns.as_deref(), like)? {
            Some(Table { dialect, header }) => (Body::Delimited(dialect), header),
            None => (Body::Text, 0..0),
        })
    }

    fn has_extension(self, extensions: &[&str]) -> bool {
        let name = self.name.split('?').next().unwrap_or_default();
        name.rsplit('.').take(2).any(|part| extensions.iter().any(|extension| extension.eq_ignore_ascii_case(part)))
    }
}

/// Names the things that turn up in place of data.
fn near_miss(head: &[u8]) -> Result<(), Error> {
    let text = head.trim_ascii_start();
    let starts = |start: &str| text.get(..start.len()).is_some_and(|text| text.eq_ignore_ascii_case(start.as_bytes()));
    let holds = |part: &[u8]| memchr::memmem::find(head, part).is_some();
    let first = &head[..head.len().min(512)];
    let (cause, hint) = if starts("<!doctype html") || starts("<html") || starts("<head") {
        ("an HTML page, not data", "it may be an error or sign-in page: download the file again, from its raw address")
    } else if starts("<?xml") {
        ("XML, not a log", "it may be a server's error reply; to read its lines, pass --format text")
    } else if starts("version https://git-lfs.") {
        ("a Git LFS pointer, not the data", "fetch the file with `git lfs pull`")
    } else if head.starts_with(b"\xd0\xcf\x11\xe0")
        || (head.starts_with(b"PK\x03\x04")
            && [&b"[Content_Types]"[..], b"xl/", b"opendocument"].into_iter().any(holds))
    {
        ("a spreadsheet or another office document", "save the sheet as CSV")
    } else if head.starts_with(b"PK\x03\x04") || head.starts_with(b"7z\xbc\xaf") || head.get(257..262) == Some(b"ustar")
    {
        ("an archive", "name its members, as in 'ARCHIVE::*.csv'")
    } else if head.starts_with(b"PAR1\x15") {
        ("a Parquet file inside a compressed one", "unpack it first")
    } else if head.starts_with(b"%PDF-") {
        ("a PDF document", "export the data as CSV or JSON")
    } else if first.iter().filter(|&&byte| byte < 9 || (14..27).contains(&byte)).count() > 2 + first.len() / 32
        && json::sniff(head).is_none()
        && !is_hive_table(first)
    {
        (
            "binary data, not text in UTF-8",
            "for UTF-16 without its mark, pass --encoding utf-16le; else pass --format text",
        )
    } else {
        return Ok(());
    };
    Err(Error::refused(format!("this is {cause}"), hint))
}

/// Hive separates fields with the byte 1.
fn is_hive_table(text: &[u8]) -> bool {
    text.iter().all(|&byte| byte >= 9 || byte == 1)
}

fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

struct OldMacLines(Bytes);

impl Read for OldMacLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        buffer[..count].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(count)
    }
}
