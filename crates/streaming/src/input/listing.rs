//! The files that `-input` names, by Hadoop's rules, which are stricter than those of the stores.

use std::path::{self, Component, Path, PathBuf};

use headrig_stores::{Object, Stores, redact};

use crate::settings::Settings;
use crate::{Error, Job, Result};

pub(crate) fn is_remote(address: &str) -> bool {
    address.contains("://")
}

/// A path as the stores take it. One without a scheme lies on the default file system, if there is one.
pub(crate) fn qualify(path: &str, default: Option<&str>) -> String {
    if let Some(local) = path.strip_prefix("file://").or(path.strip_prefix("file:")) {
        return local.to_owned();
    }
    if let Some(rooted) = path.strip_prefix("hdfs:").filter(|rest| !rest.starts_with("//")) {
        return qualify(&format!("hdfs://{rooted}"), default);
    }
    let Some(root) = default.filter(|root| is_remote(root) && !root.starts_with("file:")) else { return path.into() };
    let root = root.strip_suffix('/').filter(|root| is_remote(root)).unwrap_or(root);
    match path.strip_prefix("hdfs://").filter(|_| root.starts_with("hdfs:")).unwrap_or(path) {
        absolute if absolute.starts_with('/') => format!("{root}{absolute}"),
        _ if is_remote(path) => path.into(),
        relative => {
            let user = std::env::var("HADOOP_USER_NAME").or_else(|_| std::env::var("USER")).unwrap_or_default();
            format!("{root}/user/{user}/{relative}")
        }
    }
}

/// An address as Hadoop shows it to a task.
pub(crate) fn uri(address: &str) -> String {
    if is_remote(address) {
        return redact(address);
    }
    let mut plain = PathBuf::new();
    for name in path::absolute(address).unwrap_or_else(|_| address.into()).components() {
        match name {
            Component::ParentDir => drop(plain.pop()),
            name => plain.push(name),
        }
    }
    format!("file:{}", plain.display())
}

/// The paths and globs in the lists after `-input`.
pub(crate) fn addresses(job: &Job, settings: &Settings) -> Vec<String> {
    job.all("input").flat_map(between_commas).map(|path| qualify(path, settings.get("fs.defaultFS"))).collect()
}

/// The files in the order named. One that is named twice is there twice.
pub(crate) fn list(inputs: &[String], settings: &Settings, stores: &Stores) -> Result<Vec<Object>> {
    let is_recursive = settings.flag("mapreduce.input.fileinputformat.input.dir.recursive", false);
    let mut files = Vec::new();
    for input in inputs {
        let (patterns, known) = (alternatives(input), files.len());
        for pattern in &patterns {
            let found = match stores.list_as_stored(pattern) {
                Err(_) if is_bare(pattern, stores) => continue,
                found => found?,
            };
            let depth = names(pattern).count();
            let is_hidden =
                |file: &Object| names(file.name()).skip(depth.max(1) - 1).any(|n| n.starts_with(['.', '_']));
            for file in found.into_iter().filter(|file| depth == 0 || !is_hidden(file) || is_up(pattern)) {
                if names(file.name()).count() > depth + 1 && !is_recursive {
                    return Err(Error::other(format!("{}: lies in a folder within the input folder", file.name()))
                        .hint("pass -D mapreduce.input.fileinputformat.input.dir.recursive=true to read it too"));
                }
                files.push(file);
            }
        }
        if files.len() == known && !is_empty_folder(input, stores) {
            return Err(Error::other(format!("-input {}: no file is there", redact(input)))
                .hint("check the path; names that start with . or _ are passed over"));
        }
    }
    Ok(files)
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

/// `..` starts with a dot, and yet hides nothing.
fn is_up(path: &str) -> bool {
    names(path).last() == Some("..")
}

/// Whether a listing has failed only because there is nothing to list. Any other failure would lose input.
fn is_bare(pattern: &str, stores: &Stores) -> bool {
    if is_remote(pattern) {
        return stores.list_as_stored(&format!("{pattern}/")).is_ok_and(|found| found.is_empty())
            && is_empty_folder(pattern, stores);
    }
    let literal: PathBuf = Path::new(pattern).iter().take_while(|name| !is_glob(&name.to_string_lossy())).collect();
    matches!(Path::new(".").join(literal).try_exists(), Ok(false))
}

fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '[', '{'])
}

/// A remote folder without data shows only through the marker of the job that wrote it.
fn is_empty_folder(input: &str, stores: &Stores) -> bool {
    if is_remote(input) {
        let marker = format!("{}/_SUCCESS", input.trim_end_matches('/'));
        return stores.list_as_stored(&marker).is_ok_and(|found| !found.is_empty());
    }
    Path::new(input).is_dir() && (is_up(input) || !names(input).last().is_some_and(|name| name.starts_with(['.', '_'])))
}

/// Cuts at the commas that stand outside braces.
fn between_commas(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    text.split(move |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth <= 0
    })
}

/// Spells out braces that hold a slash, since the stores match a glob name by name. Hadoop's `**` is a plain `*`.
fn alternatives(glob: &str) -> Vec<String> {
    let (mut depth, mut open) = (0, 0);
    for (at, c) in glob.char_indices() {
        match (c, depth) {
            ('{', 0) => (depth, open) = (1, at),
            ('{', _) => depth += 1,
            ('}', 1) if glob[open..at].contains('/') => {
                let spelt = |choice| alternatives(&format!("{}{choice}{}", &glob[..open], &glob[at + 1..]));
                return between_commas(&glob[open + 1..at]).flat_map(spelt).collect();
            }
            ('}', 1..) => depth -= 1,
            _ => {}
        }
    }
    vec![glob.replace("**", "*")]
}
