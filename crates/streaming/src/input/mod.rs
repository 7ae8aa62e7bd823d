//! From `-input` to the records of each map task: files are listed, cut into splits, and read.

mod listing;
mod reader;
mod splits;

pub(crate) use listing::{addresses, is_remote, list, qualify, uri};
pub(crate) use reader::Reader;
pub(crate) use splits::{Split, split};

use crate::lines::{Ending, Framing};
use crate::settings::{Settings, class_name};
use crate::{Error, Result};

/// How a file is made into records.
pub(crate) struct Format {
    delimiter: Option<Vec<u8>>,
    /// How a line is cut into a key and a value. Without it, the key is the line's offset.
    pairs: Option<Framing>,
    /// Whether a mapper is given the values alone.
    ignores_key: bool,
    /// If set, splits are cut by lines and not by size.
    lines_per_task: Option<u64>,
}

impl Format {
    pub fn new(class: Option<&str>, settings: &Settings) -> Result<Format> {
        let class = class.unwrap_or("TextInputFormat");
        let mut format = Format {
            delimiter: None,
            pairs: None,
            ignores_key: settings.flag("stream.map.input.ignoreKey", class_name(class) == "TextInputFormat"),
            lines_per_task: None,
        };
        match class_name(class) {
            "TextInputFormat" => format.delimiter = settings.get("textinputformat.record.delimiter").map(Vec::from),
            "KeyValueTextInputFormat" => {
                let mut separator = settings.separator("mapreduce.input.keyvaluelinerecordreader.key.value.separator");
                separator.truncate(1);
                format.pairs = Some(Framing { separator, key_fields: 1, has_values: true });
            }
            "NLineInputFormat" => {
                format.lines_per_task = Some(settings.number("mapreduce.input.lineinputformat.linespermap", 1)?.max(1));
            }
            _ => {
                let known = "TextInputFormat, KeyValueTextInputFormat or NLineInputFormat";
                return Err(Error::java("-inputformat", class, known));
            }
        }
        Ok(format)
    }

    pub fn has_offsets(&self) -> bool {
        self.pairs.is_none()
    }

    fn ending(&self) -> Ending<'_> {
        self.delimiter.as_deref().map_or(Ending::Usual, Ending::Delimiter)
    }
}
