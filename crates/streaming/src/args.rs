//! The command line as it was typed, by Hadoop's rules. Nothing here looks at a file.

use std::ffi::OsStr;

use clap::{Args, Command, FromArgMatches};
use headrig::Running;

use crate::{Error, Result};

/// What `-help` shows.
pub const HELP: &str = include_str!("help.txt");

const GENERIC: [&str; 7] = ["D", "files", "archives", "libjars", "conf", "fs", "jt"];
/// These take every word up to the next option, so that a shell may expand a glob after them.
const OF_MANY_WORDS: [&str; 6] = ["input", "file", "cmdenv", "jobconf", "cacheFile", "cacheArchive"];
const OF_ONE_WORD: [&str; 12] = [
    "output",
    "mapper",
    "combiner",
    "reducer",
    "numReduceTasks",
    "partitioner",
    "inputformat",
    "outputformat",
    "inputreader",
    "io",
    "mapdebug",
    "reducedebug",
];
const SWITCHES: [&str; 6] = ["lazyOutput", "background", "verbose", "help", "info", "h"];

/// One job's options.
#[derive(Clone, Debug)]
pub struct Job {
    /// Hadoop's options in the order given, without their dashes. A switch has an empty value.
    options: Vec<(String, String)>,
    pub running: Running,
}

impl Job {
    /// Takes the words after `hadoop jar hadoop-streaming.jar`. Those of [`Running`] may stand anywhere among them.
    pub fn parse(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Job> {
        let text = |word: &OsStr| word.to_str().map(str::to_owned).ok_or_else(|| misuse("an argument is not UTF-8"));
        let words = words.into_iter().map(|word| text(word.as_ref())).collect::<Result<Vec<_>>>()?;
        let mut words = words.into_iter().peekable();
        let running = Running::augment_args(Command::new("headrig streaming").no_binary_name(true));
        let (mut options, mut own) = (Vec::<(String, String)>::new(), Vec::new());
        while let Some(word) = words.next() {
            let Some(name) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
                return Err(Error::usage(format!("`{word}` belongs to no option"))
                    .hint("quote a command that has arguments, as in -mapper 'cut -f1'"));
            };
            if running.get_arguments().any(|known| known.get_long() == name.split('=').next()) {
                own.push(format!("--{name}"));
                own.extend(words.next_if(|_| !name.contains('=')));
                continue;
            }
            let (name, attached) = match name.strip_prefix('D') {
                Some(setting) if !setting.is_empty() => ("D", Some(setting.to_owned())),
                _ if SWITCHES.contains(&name) => (name, Some(String::new())),
                _ if [&GENERIC[..], &OF_MANY_WORDS, &OF_ONE_WORD].concat().contains(&name) => (name, None),
                _ => return Err(misuse(format!("there is no option {word}"))),
            };
            if let Some((earlier, _)) = options.iter().find(|(earlier, _)| !GENERIC.contains(&earlier.as_str()))
                && GENERIC.contains(&name)
            {
                return Err(Error::usage(format!("-{name} comes after -{earlier}, which Hadoop does not allow"))
                    .hint("put -D, -files and the other generic options first"));
            }
            let mut value = || words.next_if(|word| !word.starts_with('-') || word == "-");
            let first = attached.or_else(&mut value).ok_or_else(|| misuse(format!("-{name} needs a value")))?;
            options.push((name.to_owned(), first));
            if OF_MANY_WORDS.contains(&name) {
                options.extend(std::iter::from_fn(value).map(|value| (name.to_owned(), value)));
            }
        }
        let running = running.try_get_matches_from(own).and_then(|matches| Running::from_arg_matches(&matches));
        let first_line = |error: clap::Error| error.to_string().lines().next().unwrap_or("").replace("error: ", "");
        Ok(Job { options, running: running.map_err(|error| misuse(first_line(error)))? })
    }

    /// Whether [`HELP`] is asked for, in place of a run.
    pub fn asks_for_help(&self) -> bool {
        ["help", "info", "h"].into_iter().any(|name| self.first(name).is_some())
    }

    pub(crate) fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.options.iter().filter(move |option| option.0 == name).map(|option| option.1.as_str())
    }

    /// Of an option that takes one word, Hadoop heeds the first.
    pub(crate) fn first(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    pub(crate) fn required(&self, name: &'static str) -> Result<&str> {
        self.first(name).filter(|value| !value.is_empty()).ok_or_else(|| misuse(format!("-{name} is needed")))
    }

    /// The values of an option that takes `NAME=VALUE`.
    pub(crate) fn pairs(&self, name: &'static str) -> Result<Vec<(&str, &str)>> {
        let malformed = |pair| Error::usage(format!("-{name} {pair}: expected NAME=VALUE"));
        let pairs = self.all(name).map(|pair| (pair, pair.split_once('=').filter(|(name, _)| !name.is_empty())));
        pairs.map(|(typed, pair)| pair.ok_or_else(|| malformed(typed))).collect()
    }
}

fn misuse(cause: impl std::fmt::Display) -> Error {
    Error::usage(cause).hint("see `headrig streaming -help`")
}
