//! Globs, with one meaning on disk, in remote stores and in archives.
//!
//! A pattern is matched name by name. A folder that matches stands for all that is in it, so the empty pattern is a
//! plain folder. A name always matches itself, whatever signs it holds.

use std::iter;

use globset::{GlobBuilder, GlobMatcher};

const GLOB_SIGNS: [char; 4] = ['*', '?', '[', '{'];

pub(crate) struct Pattern(Vec<Segment>);

enum Segment {
    /// `**`: any number of folders.
    Deep,
    Name {
        text: String,
        glob: Option<GlobMatcher>,
    },
}

pub(crate) fn is_glob(text: &str) -> bool {
    text.contains(GLOB_SIGNS)
}

/// Splits a glob into the folder that it starts from (empty, or with its closing slash) and the rest.
pub(crate) fn split_base(glob: &str) -> (&str, &str) {
    glob.split_at(literal_start(glob).rfind('/').map_or(0, |slash| slash + 1))
}

fn literal_start(glob: &str) -> &str {
    &glob[..glob.find(GLOB_SIGNS).unwrap_or(glob.len())]
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty() && *name != ".")
}

/// Markers, checksums and work in progress, by Hadoop's rule.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

impl Pattern {
    pub(crate) fn new(glob: &str) -> Pattern {
        Pattern(names(glob).map(Segment::new).collect())
    }

    /// Whether the file at this relative path is meant.
    pub(crate) fn matches(&self, file: &str) -> bool {
        self.positions_after(file).contains(&self.0.len())
    }

    /// Whether anything in the folder at this relative path could be meant.
    pub(crate) fn may_enter(&self, folder: &str) -> bool {
        !self.positions_after(folder).is_empty()
    }

    /// What the wanted names in `folder` start with, or `None` if files at any depth below it may be wanted.
    pub(crate) fn next_prefix(&self, folder: &str) -> Option<&str> {
        match self.positions_after(folder)[..] {
            [at] => match self.0.get(at)? {
                Segment::Name { text, .. } => Some(literal_start(text)),
                Segment::Deep => None,
            },
            _ => None,
        }
    }

    /// The segments that could match the name after `path`. One past the last stands for "all matched".
    fn positions_after(&self, path: &str) -> Vec<usize> {
        names(path).fold(self.with_skips(0).collect(), |positions: Vec<usize>, name| {
            let stepped = positions.into_iter().filter_map(|at| match self.0.get(at) {
                None | Some(Segment::Deep) => (!is_hidden(name)).then_some(at),
                Some(Segment::Name { text, glob }) => fits(text, glob.as_ref(), name).then_some(at + 1),
            });
            let mut next: Vec<usize> = stepped.flat_map(|at| self.with_skips(at)).collect();
            next.sort_unstable();
            next.dedup();
            next
        })
    }

    /// `at`, and the positions reached from it when `**` matches nothing.
    fn with_skips(&self, at: usize) -> impl Iterator<Item = usize> {
        iter::successors(Some(at), |&at| matches!(self.0.get(at), Some(Segment::Deep)).then_some(at + 1))
    }
}

impl Segment {
    fn new(text: &str) -> Segment {
        if text == "**" {
            return Segment::Deep;
        }
        let glob = is_glob(text).then(|| GlobBuilder::new(text).empty_alternates(true).build().ok()).flatten();
        Segment::Name { text: text.into(), glob: glob.map(|glob| glob.compile_matcher()) }
    }
}

/// A bare `*` reads like a folder. Other globs pass over names with a leading dot, as in a shell.
fn fits(text: &str, glob: Option<&GlobMatcher>, name: &str) -> bool {
    match text {
        "*" => !is_hidden(name),
        _ if text == name => true,
        _ if name.starts_with('.') && !text.starts_with('.') => false,
        _ => glob.is_some_and(|glob| glob.is_match(name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_matched_name_by_name() {
        let files = ["a.gz", "_b.gz", ".c.gz", "d/e.gz", "d/_SUCCESS", "d/f/g.csv", "_tmp/h.gz", "i[1].csv"];
        for (glob, expected) in [
            ("", "a.gz d/e.gz d/f/g.csv i[1].csv"),
            ("*", "a.gz d/e.gz d/f/g.csv i[1].csv"),
            ("*.gz", "a.gz _b.gz"),
            (".*", ".c.gz"),
            ("**/*.gz", "a.gz _b.gz d/e.gz"),
            ("./d/", "d/e.gz d/f/g.csv"),
            ("?/**/*.{csv,tsv}", "d/f/g.csv"),
            ("_tmp", "_tmp/h.gz"),
            ("i[1].csv", "i[1].csv"),
            ("i[", ""),
        ] {
            let pattern = Pattern::new(glob);
            let found: Vec<_> = files.into_iter().filter(|file| pattern.matches(file)).collect();
            assert_eq!(found.join(" "), expected, "{glob}");
        }
    }

    #[test]
    fn a_walk_is_narrowed_to_what_can_match() {
        assert_eq!(split_base("logs/dt=2024*/x"), ("logs/", "dt=2024*/x"));
        let pattern = Pattern::new("dt=2024*/web-*");
        assert!(pattern.may_enter("dt=2024-01") && !pattern.may_enter("dt=2023-01"));
        let prefixes = ["", "dt=2024-01", "dt=2024-01/web-1"].map(|folder| pattern.next_prefix(folder));
        assert_eq!(prefixes, [Some("dt=2024"), Some("web-"), None]);
    }
}
