//! The options that every verb shares. The command line fills these very types, and its help is their docs.

use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;
use headrig_scan::{DateOrder, Delimiter, Encoding, Format, Type, Zone};

/// How the input is read.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// Keep only the rows for which this SQL condition holds
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    pub conditions: Vec<String>,
    /// Take the inputs for lists, in which this field names the files to read
    #[arg(long, value_name = "FIELD")]
    pub index: Option<String>,
    /// json, csv, tsv, text, pagecounts, access-log or parquet [default: known from content]
    #[arg(long)]
    pub format: Option<Format>,
    /// Take each line apart with this regular expression, whose named groups are the columns
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, conflicts_with_all = ["format", "delimiter", "columns"])]
    pub pattern: Option<String>,
    /// The character between fields, or `tab`
    #[arg(long, value_name = "CHAR")]
    pub delimiter: Option<Delimiter>,
    /// Name the columns of a delimited file
    #[arg(long, value_name = "[NAME=]A,B,C")]
    pub columns: Vec<String>,
    /// Read a column as text, int, float, bool, time or json
    #[arg(long = "type", value_name = "COLUMN=TYPE")]
    pub types: Vec<StatedType>,
    /// The encoding of text that is neither UTF-8 nor marked UTF-16, such as windows-1252
    #[arg(long)]
    pub encoding: Option<Encoding>,
    /// The zone of times with no offset, and the one in which periods are cut
    #[arg(long, default_value = "UTC", allow_hyphen_values = true)]
    pub zone: Zone,
    /// Read 01/02/2024 as day first (dmy) or month first (mdy), where the data does not settle it
    #[arg(long, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
    /// Go on past bad lines, and count them
    #[arg(long)]
    pub skip_bad: bool,
    /// Go on past bad lines, and save them in this file as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub bad_lines: Option<String>,
}

impl Reading {
    pub(crate) fn skips_bad_lines(&self) -> bool {
        self.skip_bad || self.bad_lines.is_some()
    }
}

/// `COLUMN=TYPE`.
#[derive(Clone, Debug)]
pub struct StatedType {
    pub column: String,
    pub stated: Type,
}

impl FromStr for StatedType {
    type Err = String;

    fn from_str(text: &str) -> Result<StatedType, String> {
        let (column, stated) = text.rsplit_once('=').ok_or("expected a column and a type, as in zip=text")?;
        Ok(StatedType { column: column.to_owned(), stated: stated.parse()? })
    }
}

/// What a job may use of the machine. None of it changes an answer.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Running")]
pub struct Running {
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Spill to disk beyond this much memory, such as 512M or 8G [default: 60% of the machine's or container's]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<ByteSize>,
    /// Where to spill [default: the system's temporary folder]
    #[arg(long, value_name = "FOLDER")]
    pub temp_dir: Option<PathBuf>,
}

/// A number of bytes. `K`, `M`, `G` and `T` are powers of 1024.
#[derive(Clone, Copy, Debug)]
pub struct ByteSize(pub usize);

impl FromStr for ByteSize {
    type Err = String;

    fn from_str(text: &str) -> Result<ByteSize, String> {
        let lower = text.to_ascii_lowercase();
        let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
        let unit = unit.trim_end_matches('b').trim_end_matches('i');
        let power = ["k", "m", "g", "t"].iter().position(|&known| known == unit);
        match (number.trim().parse::<f64>(), power) {
            (Ok(number), Some(power)) if number > 0.0 => {
                Ok(ByteSize((number * 1024f64.powi(power as i32 + 1)) as usize))
            }
            _ => Err("expected a size with its unit, such as 512M or 8G".into()),
        }
    }
}
