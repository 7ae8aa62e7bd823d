//! Turns a job's inputs into the sources that its question is bound to.

use std::sync::Arc;

use headrig_stores::redact;

use crate::bind::paths_in_query;
use crate::host::Host;
use crate::input::{Input, Source};
use crate::{Error, Job, Result, StatedType, Verb};

impl Job {
    /// `sessions`, `sql` and `schema` keep their named inputs apart. For the other verbs, all are one.
    pub(crate) fn sources(&self, host: &Arc<Host>) -> Result<Vec<Source>> {
        let mut inputs = self.inputs.clone();
        if let Verb::Sql(sql) = &self.verb {
            inputs.iter_mut().for_each(|input| input.name = input.name.take().or(Some("t".into())));
            inputs.extend(paths_in_query(&sql.query)?.into_iter().map(|path| Input {
                name: Some(path.clone()),
                addresses: vec![path],
                ..Input::default()
            }));
        } else if inputs.is_empty() {
            return Err(
                Error::usage("there is no input").hint("name a file, folder, glob or address, or - for standard input")
            );
        }
        let mut named = self.reading.columns.iter().filter_map(|list| Some(list.split_once('=')?.0));
        if let Some(name) = named.find(|&name| inputs.iter().all(|input| input.name.as_deref() != Some(name))) {
            return Err(Error::usage(format!("--columns speaks of the input `{name}`, but none has that name"))
                .hint(format!("write it as {name}=INPUT")));
        }
        let apart = matches!(self.verb, Verb::Sessions(_) | Verb::Sql(_) | Verb::Schema);
        let sources = inputs.chunks(if apart { 1 } else { inputs.len() }).enumerate();
        sources.map(|(id, inputs)| Source::sample(host, id, inputs, &self.reading)).collect()
    }

    pub(crate) fn guard_inputs(&self, host: &Host, sources: &[Source], answer: Option<&str>) -> Result<()> {
        let bad_lines = self.reading.bad_lines.as_deref();
        if answer.is_some() && answer == bad_lines {
            return Err(Error::usage("-o and --bad-lines name the same file"));
        }
        for path in answer.into_iter().chain(bad_lines) {
            let objects = sources.iter().flat_map(|source| source.files.objects.iter().chain(&source.files.lists));
            if host.stores.would_replace(path, objects) {
                return Err(Error::usage(format!("{} is an input, and an output never replaces one", redact(path)))
                    .hint("choose another name, or narrow the input"));
            }
        }
        Ok(())
    }
}

/// Applies `--type`. Each column that it names must be in some source.
pub(crate) fn state_types(sources: &mut [Source]) -> Result<()> {
    let (mut found, mut missed) = (Vec::new(), Vec::new());
    for source in sources {
        for StatedType { column, stated } in source.reading.types.clone() {
            match source.state_type(&column, stated) || source.has_no_rows() {
                true => found.push(column),
                false => missed.push((source.contents.unknown(&column), column)),
            }
        }
    }
    missed.into_iter().find(|(_, column)| !found.contains(column)).map_or(Ok(()), |(error, _)| Err(error))
}
