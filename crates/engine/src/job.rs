//! A question about some inputs, and the passes that answer it.
//!
//! Types are guessed from a sample. If a value then contradicts them, or a name is not in the sample, the pass is
//! given up, the whole input is surveyed, and the question is planned and run again.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt};
use headrig_scan::Need;
use headrig_stores::redact;

use crate::bind::{Interest, Planning, paths_in_query};
use crate::context::{Host, Pass};
use crate::input::{Input, Ledger, Source, group_inputs};
use crate::monitor::{Progress, Stage};
use crate::output::{Scene, Spooled, Target, Written};
use crate::session::{self, Tactics};
use crate::verbs::{Answer, schema};
use crate::{
    Batches, Convert, Count, Error, ErrorKind, Head, Heatmap, Monitor, Output, Reading, Report, Result, Running,
    Sessions, Sql, StatedType, Trend,
};

/// Long expressions and deeply nested values recurse far, in code that is not optimised. Only what is used takes memory.
const STACK: usize = 128 << 20;

/// What to ask.
#[derive(Clone, Debug)]
pub enum Verb {
    Head(Head),
    Schema,
    Count(Count),
    Trend(Trend),
    Sessions(Sessions),
    Heatmap(Heatmap),
    Convert(Convert),
    Sql(Sql),
}

/// Running a job blocks, and starts threads of its own. From async code, run it on a blocking thread.
#[derive(Clone, Debug)]
pub struct Job {
    pub verb: Verb,
    pub inputs: Vec<Input>,
    pub reading: Reading,
    pub running: Running,
    pub monitor: Arc<Monitor>,
}

/// An answer in memory.
#[derive(Clone, Debug)]
pub struct Table {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
    pub report: Report,
}

impl Job {
    /// Each input is `[NAME=]INPUT`, as on the command line.
    pub fn new(verb: Verb, inputs: impl IntoIterator<Item = impl Into<String>>) -> Job {
        let (reading, running, monitor) = Default::default();
        Job { verb, inputs: group_inputs(inputs.into_iter().map(Into::into)), reading, running, monitor }
    }

    /// Returns the whole answer, which must fit in memory.
    pub fn collect(&self) -> Result<Table> {
        let collect =
            async |scene: &Scene<'_>, batches: Batches| Ok((scene.answer.schema.clone(), batches.try_collect().await?));
        let ((schema, batches), report) = self.run(Need::Copy, None, collect)?;
        Ok(Table { schema, batches, report })
    }

    /// Returns the whole answer, in a temporary file if it is large.
    pub fn spool(&self) -> Result<Spooled> {
        let spool = async |scene: &Scene<'_>, batches| {
            Spooled::fill(&scene.pass.host, scene.answer.schema.clone(), batches).await
        };
        self.run(Need::Copy, None, spool).map(|(spooled, report)| spooled.with_report(report))
    }

    pub(crate) fn readings(&self) -> impl Iterator<Item = &Reading> {
        self.inputs.iter().filter_map(|input| input.reading.as_ref()).chain([&self.reading])
    }

    /// Writes the answer to a file, a folder or standard output, where it appears only if all goes well.
    pub fn write(&self, output: &Output) -> Result<Report> {
        self.prepare(output)?.commit()
    }

    /// Does all that [`write`](Job::write) does, but for making the answer appear.
    pub fn prepare(&self, output: &Output) -> Result<Prepared> {
        let target = Target::new(output)?;
        let (written, report) =
            self.run(target.copying(), target.path, async |scene, batches| target.write(scene, batches).await)?;
        Ok(Prepared { written, report })
    }

    fn run<T>(
        &self,
        copying: Need,
        path: Option<&str>,
        consume: impl AsyncFn(&Scene<'_>, Batches) -> Result<T> + Send,
    ) -> Result<(T, Report)>
    where
        T: Send,
    {
        std::thread::scope(|scope| {
            let driver = std::thread::Builder::new()
                .stack_size(STACK)
                .spawn_scoped(scope, || self.drive(copying, path, consume))?;
            driver.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn drive<T>(
        &self,
        copying: Need,
        path: Option<&str>,
        consume: impl AsyncFn(&Scene<'_>, Batches) -> Result<T>,
    ) -> Result<(T, Report)> {
        let host = Arc::new(Host::new(&self.running, self.monitor.clone())?);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(host.threads)
            .thread_stack_size(STACK)
            .enable_time()
            .build()?;
        let outcome = runtime.block_on(self.monitor.until_cancelled(async {
            let (job, opener) = (self.clone(), host.clone());
            let sources =
                tokio::task::spawn_blocking(move || job.monitor.time(Stage::Sample, || job.sources(&opener))).await??;
            self.guard_inputs(&host, &sources, path)?;
            self.passes(&host, sources, copying, consume).await
        }));
        // A thread may be waiting for input that never comes.
        runtime.shutdown_background();
        outcome
    }

    /// `sessions`, `sql` and `schema` keep their named inputs apart. For the other verbs, all are one.
    fn sources(&self, host: &Arc<Host>) -> Result<Vec<Source>> {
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

    fn guard_inputs(&self, host: &Host, sources: &[Source], answer: Option<&str>) -> Result<()> {
        let bad_lines = self.reading.bad_lines.as_deref();
        if answer.is_some() && answer == bad_lines {
            return Err(Error::usage("-o and --bad-lines name the same file"));
        }
        for path in answer.into_iter().chain(bad_lines) {
            let mut objects = sources.iter().flat_map(|source| source.files.objects.iter().chain(&source.files.lists));
            if objects.any(|object| host.stores.would_replace(path, object)) {
                return Err(Error::usage(format!("{} is an input, and an output never replaces one", redact(path)))
                    .hint("choose another name, or narrow the input"));
            }
        }
        Ok(())
    }

    async fn passes<T>(
        &self,
        host: &Arc<Host>,
        mut sources: Vec<Source>,
        copying: Need,
        consume: impl AsyncFn(&Scene<'_>, Batches) -> Result<T>,
    ) -> Result<(T, Report)> {
        let mut tactics = Tactics::Fast;
        loop {
            let mut attempt = Attempt {
                tactics,
                copying,
                interests: vec![Interest::default(); sources.len()],
                is_planned: false,
                is_bold: false,
            };
            let error = match self.attempt(host, &mut sources, &mut attempt, &consume).await {
                Ok(outcome) => return Ok(outcome),
                Err(error) => error,
            };
            let is_doubtful = !attempt.is_planned && attempt.interests.iter().any(|interest| interest.is_doubtful);
            let may_learn = sources.iter().any(|source| !source.is_surveyed);
            match error.kind() {
                ErrorKind::UnknownColumn if may_learn => {
                    let advice = error
                        .advice()
                        .filter(|advice| advice.ends_with('?'))
                        .map_or(String::new(), |advice| format!(" ({advice})"));
                    self.monitor
                        .notice(&format!("{} in the sample{advice}; searching the whole input", error.summary()));
                    attempt.interests.iter_mut().for_each(|interest| interest.is_wide = true);
                }
                ErrorKind::Misfit if may_learn => {
                    self.monitor.notice("the sample did not show every type and field; reading the input again")
                }
                ErrorKind::Usage if may_learn && is_doubtful => {}
                ErrorKind::OutOfMemory | ErrorKind::Overflow | ErrorKind::BadLine | ErrorKind::Other
                    if tactics == Tactics::Fast
                        && (attempt.is_bold
                            || matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::Overflow)) =>
                {
                    tactics = Tactics::Careful;
                    continue;
                }
                _ => return Err(error),
            }
            self.start_pass();
            for (source, interest) in
                sources.iter_mut().zip(attempt.interests).filter(|(source, _)| !source.is_surveyed)
            {
                source.survey(host, interest.shape()).await?;
            }
        }
    }

    fn start_pass(&self) {
        self.monitor.advance(|progress| {
            *progress = Progress { pass: progress.pass + 1, total_bytes: Some(0), ..Progress::default() }
        });
    }

    async fn attempt<T>(
        &self,
        host: &Arc<Host>,
        sources: &mut [Source],
        attempt: &mut Attempt,
        consume: impl AsyncFn(&Scene<'_>, Batches) -> Result<T>,
    ) -> Result<(T, Report)> {
        let (start, reading) = (Instant::now(), &self.reading);
        let pass = Arc::new(Pass::new(host.clone(), Ledger::new(self, &host.temp_dir)?));
        let state = session::build(pass.clone(), &reading.zone, reading.date_order, attempt.tactics)?;
        state_types(sources)?;
        let interests = RefCell::new(std::mem::take(&mut attempt.interests));
        let planning =
            Planning { sources, reading, state: &state, tactics: attempt.tactics, copying: attempt.copying, interests };
        let answer = self.plan(&planning).await;
        attempt.interests = planning.interests.into_inner();
        let mut answer = answer?;
        self.start_pass();
        let (types, batches) = session::execute(state, answer.plan.clone()).await?;
        if answer.finish.is_none() {
            answer.settle_types(&types);
        }
        (attempt.is_planned, attempt.is_bold) = (true, answer.is_bold);
        self.monitor.spend(Stage::Plan, start);

        let mut bad_lines = reading.bad_lines.as_deref().map(|path| host.stores.create(path)).transpose()?;
        let (schema, finish, rows) =
            (answer.schema.clone(), answer.finish.unwrap_or(relabel), Arc::new(AtomicU64::new(0)));
        let counter = rows.clone();
        let batches = batches.map(move |batch| {
            finish(&batch?, &schema).inspect(|batch| _ = counter.fetch_add(batch.num_rows() as u64, Relaxed))
        });
        let outcome = consume(&Scene { job: self, answer: &answer, pass: &pass }, batches.boxed()).await?;
        self.monitor.check()?;
        bad_lines.as_mut().map_or(Ok(()), |file| pass.ledger.write_bad_lines(file))?;
        bad_lines.map_or(Ok(()), |file| file.commit())?;
        Ok((outcome, Report::new(self, &pass, Some(rows.load(Relaxed)))))
    }

    async fn plan(&self, planning: &Planning<'_>) -> Result<Answer> {
        match &self.verb {
            Verb::Head(head) => head.columns.plan(planning, Some(head.rows)),
            Verb::Schema => schema::plan(planning),
            Verb::Count(count) => count.plan(planning),
            Verb::Trend(trend) => trend.plan(planning),
            Verb::Sessions(sessions) => sessions.plan(planning),
            Verb::Heatmap(heatmap) => heatmap.plan(planning),
            Verb::Convert(convert) => convert.plan(planning, None),
            Verb::Sql(sql) => sql.plan(planning).await,
        }
    }
}

/// Applies `--type`. Each column that it names must be in some source.
fn state_types(sources: &mut [Source]) -> Result<()> {
    let (mut found, mut missed) = (Vec::new(), Vec::new());
    for source in sources {
        for StatedType { column, stated } in source.reading.types.clone() {
            match source.state_type(&column, stated) || (source.is_surveyed && source.is_blank()) {
                true => found.push(column),
                false => missed.push((source.contents.unknown(&column), column)),
            }
        }
    }
    missed.into_iter().find(|(_, column)| !found.contains(column)).map_or(Ok(()), |(error, _)| Err(error))
}

/// How one pass is run, and what it learnt before it failed.
struct Attempt {
    tactics: Tactics,
    copying: Need,
    interests: Vec<Interest>,
    is_planned: bool,
    is_bold: bool,
}

/// An answer that is complete, and not yet visible. Dropping it leaves nothing behind.
pub struct Prepared {
    written: Written,
    pub report: Report,
}

impl Prepared {
    pub fn commit(self) -> Result<Report> {
        self.written.commit().map(|()| self.report)
    }
}

fn relabel(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), batch.columns().to_vec(), &options)?)
}
