//! The passes over the input that answer a job.
//!
//! Types are guessed from a sample. If a value then contradicts them, or a name is not in the sample, the pass is
//! given up, the whole input is surveyed, and the question is planned and run again.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use datafusion::common::tree_node::TreeNode;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt, future};
use headrig_scan::{Need, Shape};

use crate::Plan;
use crate::bind::{Interest, Planning};
use crate::host::Host;
use crate::input::{BadLines, Ledger, Source, Splitting};
use crate::monitor::{Progress, Stage};
use crate::output::{Destination, Scene};
use crate::pass::Pass;
use crate::remote::{Delivery, Offer, Remote, files_in};
use crate::rewrite::Rewrite;
use crate::session::{self, Tactics};
use crate::sources::state_types;
use crate::verbs::relabel;
use crate::{Batches, Error, ErrorKind, Form, Job, Report, Result, Verb, lock};

impl Job {
    pub(crate) fn run<T>(
        &self,
        destination: Destination,
        consume: impl AsyncFn(&Scene<'_>, Batches) -> Result<T> + Send,
    ) -> Result<(T, Report)>
    where
        T: Send,
    {
        std::thread::scope(|scope| {
            let driver = std::thread::Builder::new()
                .stack_size(session::STACK)
                .spawn_scoped(scope, || self.drive(destination, consume))?;
            driver.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn drive<T>(
        &self,
        destination: Destination,
        consume: impl AsyncFn(&Scene<'_>, Batches) -> Result<T>,
    ) -> Result<(T, Report)> {
        let host = Arc::new(Host::new(&self.running, self.monitor.clone())?);
        let mut threads = session::threads(&host);
        let runtime = if self.cluster.is_some() { threads.enable_io().build()? } else { threads.build()? };
        let outcome = runtime.block_on(self.monitor.until_cancelled(async {
            let (job, opener) = (self.clone(), host.clone());
            let sampling =
                tokio::task::spawn_blocking(move || job.monitor.time(Stage::Sample, || job.sources(&opener)));
            let (state, sources) = (self.session(&host, Tactics::Fast)?, sampling.await??);
            self.guard_inputs(&host, &sources, destination.path)?;
            self.passes(&host, state, sources, destination, consume).await
        }));
        // A thread may be waiting for input that never comes.
        headrig_stores::shut_down(runtime);
        outcome
    }

    async fn passes<T>(
        &self,
        host: &Arc<Host>,
        first_state: SessionState,
        mut sources: Vec<Source>,
        destination: Destination<'_>,
        consume: impl AsyncFn(&Scene<'_>, Batches) -> Result<T>,
    ) -> Result<(T, Report)> {
        let (mut tactics, mut splitting, mut losses) = (Tactics::Fast, Splitting::Delimited, 0);
        let mut first_state = Some(first_state);
        loop {
            let state = first_state.take().map_or_else(|| self.session(host, tactics), Ok)?;
            let mut attempt = Attempt {
                tactics,
                splitting,
                destination,
                interests: vec![Interest::default(); sources.len()],
                is_planned: false,
                is_bold: false,
            };
            let error = match self.attempt(host, state, &mut sources, &mut attempt, &consume).await {
                Ok(outcome) => return Ok(outcome),
                Err(error) => error,
            };
            let is_doubtful = !attempt.is_planned && attempt.interests.iter().any(|interest| interest.is_doubtful);
            let may_learn = sources.iter().any(|source| !source.is_surveyed);
            match error.kind() {
                _ if self.may_run_again(&error, &mut splitting, &mut losses) => continue,
                ErrorKind::UnknownColumn if may_learn => {
                    let advice = error.suggestion().map_or(String::new(), |advice| format!(" ({advice})"));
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
                ErrorKind::OutOfMemory if tactics == Tactics::Careful => {
                    tactics = Tactics::Frugal;
                    continue;
                }
                _ => return Err(error),
            }
            self.start_pass();
            for (source, interest) in
                sources.iter_mut().zip(attempt.interests).filter(|(source, _)| !source.is_surveyed)
            {
                while let Err(error) = self.survey(host, source, interest.shape(), splitting).await {
                    if !self.may_run_again(&error, &mut splitting, &mut losses) {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// Whether a cluster may well succeed on another try, with what is changed here.
    fn may_run_again(&self, error: &Error, splitting: &mut Splitting, losses: &mut usize) -> bool {
        let why = match error.kind() {
            ErrorKind::Unsplittable if *splitting == Splitting::Delimited => {
                *splitting = Splitting::Parquet;
                "so workers cannot share it"
            }
            ErrorKind::WorkerLost if *losses < 3 => {
                *losses += 1;
                "so its work is done again"
            }
            _ => return false,
        };
        self.monitor.notice(&format!("{}, {why}; reading the input again", error.summary()));
        true
    }

    async fn survey(&self, host: &Arc<Host>, source: &mut Source, start: Shape, splitting: Splitting) -> Result<()> {
        let pass = self.pass(host, std::slice::from_ref(source), splitting).await?;
        let Some(remote) = &pass.remote else { return source.survey(host, start).await };
        let shapes = remote.survey(&pass, &SessionConfig::new(), &source.files, start).await?;
        source.learn(shapes);
        Ok(())
    }

    fn session(&self, host: &Arc<Host>, tactics: Tactics) -> Result<SessionState> {
        let is_sql = matches!(self.verb, Verb::Sql(_));
        let rewrite = (is_sql && tactics == Tactics::Fast && self.cluster.is_none()).then(|| Rewrite(host.clone()));
        let build = || session::build(host, &self.reading.zone, self.reading.date_order, tactics, rewrite);
        let mut state = self.monitor.time(Stage::Plan, build)?;
        if !is_sql {
            // A verb's plan is built in its final shape, so further rounds of the optimiser would only take time.
            state.config_mut().options_mut().optimizer.max_passes = 1;
        }
        Ok(state)
    }

    async fn pass(&self, host: &Arc<Host>, sources: &[Source], splitting: Splitting) -> Result<Arc<Pass>> {
        // `schema` shows the sample, which has been read here.
        let remote = match self.cluster.as_ref().filter(|_| !matches!(self.verb, Verb::Schema)) {
            Some(cluster) => Some(Remote::new(self, cluster, sources, splitting).await?),
            None => None,
        };
        Ok(Arc::new(Pass::new(host.clone(), Ledger::new(BadLines::of(self), &host.temp_dir)?, remote)))
    }

    fn start_pass(&self) {
        self.monitor.advance(|progress| {
            *progress = Progress { pass: progress.pass + 1, total_bytes: Some(0), ..Progress::default() }
        });
    }

    async fn attempt<T>(
        &self,
        host: &Arc<Host>,
        mut state: SessionState,
        sources: &mut [Source],
        attempt: &mut Attempt<'_>,
        consume: impl AsyncFn(&Scene<'_>, Batches) -> Result<T>,
    ) -> Result<(T, Report)> {
        let (start, reading) = (Instant::now(), &self.reading);
        let pass = self.pass(host, sources, attempt.splitting).await?;
        state.config_mut().set_extension(pass.clone());
        state_types(sources)?;
        let interests = RefCell::new(std::mem::take(&mut attempt.interests));
        // `schema` shows the types that the columns have, whatever form its own answer takes.
        let copying = if matches!(self.verb, Verb::Schema) { Need::Copy } else { attempt.destination.copying };
        let planning = Planning { sources, reading, state: &state, tactics: attempt.tactics, copying, interests };
        let planned = self.verb.plan(&planning).await.and_then(|answer| Ok((answer, planning.checks()?)));
        attempt.interests = planning.interests.into_inner();
        let (mut answer, checks) = planned?;
        self.start_pass();
        let ready = Ready::new(&pass, state.clone(), &answer.plan).await?;
        if answer.finish.is_none() {
            answer.settle_types(&ready.plan.schema());
        }
        (attempt.is_planned, attempt.is_bold) = (true, answer.is_bold);
        self.monitor.spend(Stage::Plan, start);

        let mut bad_lines = reading.bad_lines.as_deref().map(|path| host.stores.create(path)).transpose()?;
        let (mut folder, schema) = (attempt.destination.folder(host)?, answer.schema.clone());
        let offer = match (&mut folder, attempt.destination.form) {
            _ if answer.finish.is_some() => Offer::None,
            (Some(folder), _) => Offer::Parts(folder, schema.clone()),
            (None, Some(Form::Parquet)) => Offer::RowGroups(schema.clone()),
            (None, _) => Offer::None,
        };
        let delivery = ready.run(&pass, offer).await?;
        let rows = Arc::new(AtomicU64::new(folder.as_ref().map_or(0, |folder| folder.adopted_rows)));
        let (counter, finish) = (rows.clone(), answer.finish.unwrap_or(relabel));
        let count = move |rows: u64| _ = counter.fetch_add(rows, Relaxed);
        let (is_encoded, batches) = match delivery {
            Delivery::Rows(batches) => {
                let finished = batches.map(move |batch| finish(&batch?, &schema));
                (false, finished.inspect_ok(move |batch| count(batch.num_rows() as u64)).boxed())
            }
            Delivery::RowGroups(files) => {
                (true, files.inspect_ok(move |batch| count(files_in(batch).map(|(_, rows)| rows).sum())).boxed())
            }
        };
        let outcome =
            consume(&Scene { job: self, answer: &answer, pass: &pass, folder: folder.into(), is_encoded }, batches)
                .await?;
        // An answer may not need all of an input, as when the other side of a join is empty. Damage must still be found.
        let has_limit =
            answer.plan.exists(|node| Ok(matches!(node, LogicalPlan::Limit(limit) if limit.fetch.is_some())))?;
        for (_, check) in
            checks.into_iter().filter(|(source, _)| !has_limit && !lock(&pass.tally).finished.contains(source))
        {
            let (Delivery::Rows(rows) | Delivery::RowGroups(rows)) =
                Ready::new(&pass, state.clone(), &check).await?.run(&pass, Offer::None).await?;
            rows.try_for_each(|_| future::ok(())).await?;
        }
        self.monitor.check()?;
        bad_lines.as_mut().map_or(Ok(()), |file| pass.ledger.write_bad_lines(file))?;
        bad_lines.map_or(Ok(()), |file| file.commit())?;
        Ok((outcome, Report::new(self, &pass, Some(rows.load(Relaxed)))))
    }
}

/// How one pass is run, and what it learnt before it failed.
struct Attempt<'a> {
    tactics: Tactics,
    splitting: Splitting,
    destination: Destination<'a>,
    interests: Vec<Interest>,
    is_planned: bool,
    is_bold: bool,
}

/// A physical plan, for this process or for a cluster.
struct Ready {
    state: SessionState,
    plan: Plan,
    keeps_order: bool,
}

impl Ready {
    async fn new(pass: &Pass, mut state: SessionState, plan: &LogicalPlan) -> Result<Ready> {
        let (plan, keeps_order) = match &pass.remote {
            Some(remote) => remote.plan(&mut state, plan).await?,
            None => session::plan(&mut state, plan).await?,
        };
        Ok(Ready { state, plan, keeps_order })
    }

    async fn run(self, pass: &Pass, offer: Offer<'_>) -> Result<Delivery> {
        match &pass.remote {
            Some(remote) => remote.execute(pass, &self.state, (self.plan, self.keeps_order), offer).await,
            None => session::stream(self.plan, self.keeps_order, self.state.task_ctx()).map(Delivery::Rows),
        }
    }
}
