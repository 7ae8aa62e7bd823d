//! A job's settings, each under its new name.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::{Error, Job, Result};

/// Old names, and the new ones that replace them.
const RENAMED: [(&str, &str); 22] = [
    ("fs.default.name", "fs.defaultFS"),
    ("key.value.separator.in.input.line", "mapreduce.input.keyvaluelinerecordreader.key.value.separator"),
    ("map.output.key.field.separator", "mapreduce.map.output.key.field.separator"),
    ("mapred.cache.archives", "mapreduce.job.cache.archives"),
    ("mapred.cache.files", "mapreduce.job.cache.files"),
    ("mapred.input.dir.recursive", "mapreduce.input.fileinputformat.input.dir.recursive"),
    ("mapred.job.name", "mapreduce.job.name"),
    ("mapred.job.priority", "mapreduce.job.priority"),
    ("mapred.job.queue.name", "mapreduce.job.queuename"),
    ("mapred.line.input.format.linespermap", "mapreduce.input.lineinputformat.linespermap"),
    ("mapred.map.max.attempts", "mapreduce.map.maxattempts"),
    ("mapred.map.tasks", "mapreduce.job.maps"),
    ("mapred.min.split.size", "mapreduce.input.fileinputformat.split.minsize"),
    ("mapred.output.compress", "mapreduce.output.fileoutputformat.compress"),
    ("mapred.output.compression.codec", "mapreduce.output.fileoutputformat.compress.codec"),
    ("mapred.output.key.comparator.class", "mapreduce.job.output.key.comparator.class"),
    ("mapred.reduce.max.attempts", "mapreduce.reduce.maxattempts"),
    ("mapred.reduce.tasks", "mapreduce.job.reduces"),
    ("mapred.task.timeout", "mapreduce.task.timeout"),
    ("mapred.text.key.comparator.options", "mapreduce.partition.keycomparator.options"),
    ("mapred.text.key.partitioner.options", "mapreduce.partition.keypartitioner.options"),
    ("mapred.textoutputformat.separator", "mapreduce.output.textoutputformat.separator"),
];

#[derive(Default)]
pub(crate) struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Each source overrides those before it.
    pub fn of(job: &Job) -> Result<Settings> {
        let mut settings = Settings::default();
        for path in job.all("conf") {
            settings.load(path).map_err(|cause| Error::usage(format!("-conf {path}: {cause}")))?;
        }
        job.all("fs").for_each(|address| settings.set("fs.defaultFS", address));
        for (name, value) in [job.pairs("D")?, job.pairs("jobconf")?].concat() {
            settings.set(name, value);
        }
        for (option, name) in [
            ("numReduceTasks", "mapreduce.job.reduces"),
            ("partitioner", "mapred.partitioner.class"),
            ("io", "stream.map.input"),
            ("io", "stream.map.output"),
            ("io", "stream.reduce.input"),
            ("io", "stream.reduce.output"),
        ] {
            job.first(option).into_iter().for_each(|value| settings.set(name, value));
        }
        Ok(settings)
    }

    fn load(&mut self, path: &str) -> Result<(), Box<dyn std::error::Error>> {
        let text = std::fs::read_to_string(path)?;
        let document = roxmltree::Document::parse(&text)?;
        for property in document.descendants().filter(|node| node.has_tag_name("property")) {
            let part = |tag| property.attribute(tag).or(property.children().find(|n| n.has_tag_name(tag))?.text());
            if let (Some(name), Some(value)) = (part("name"), part("value")) {
                self.set(name, value);
            }
        }
        Ok(())
    }

    /// An empty value brings the default back.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        let name = RENAMED.iter().find(|(old, _)| *old == name.trim()).map_or(name.trim(), |(_, new)| new);
        match value.to_string() {
            value if value.is_empty() => self.0.remove(name),
            value => self.0.insert(name.to_owned(), value),
        };
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn separator(&self, name: &str) -> Vec<u8> {
        self.get(name).unwrap_or("\t").into()
    }

    pub fn number<T: FromStr>(&self, name: &str, default: T) -> Result<T> {
        let Some(value) = self.get(name) else { return Ok(default) };
        value.trim().parse().map_err(|_| Error::usage(format!("{name}={value}: expected a whole number, 0 or more")))
    }

    /// As in Hadoop, a word other than `true` or `false` leaves the default.
    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.get(name).and_then(|value| value.trim().to_ascii_lowercase().parse().ok()).unwrap_or(default)
    }

    /// The settings as a task sees them in its environment.
    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        // Linux starts no program that has a longer variable, which a long list of inputs would make.
        const LONGEST: usize = 128 << 10;
        let fitting = self.0.iter().filter(|(name, value)| name.len() + value.len() + 2 <= LONGEST);
        fitting.map(|(name, value)| (name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"), value.clone()))
    }
}

/// The simple name of a class that comes with Hadoop, which has many of them in two packages. Any other stays whole.
pub(crate) fn class_name(class: &str) -> &str {
    let class = class.trim();
    class.strip_prefix("org.apache.hadoop.").and_then(|rest| rest.rsplit('.').next()).unwrap_or(class)
}
