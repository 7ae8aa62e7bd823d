//! A worker's side: turns the steps of a task's plan into operators, and records what they note.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, stream};
use tokio::runtime::Runtime;

use super::encoder::Encoder;
use super::share::{Share, document, shares_in};
use super::step::{Keyed, Step, StepExec, Work, decode, decode_exprs};
use super::{Record, Terms, streams};
use crate::Plan;
use crate::host::Host;
use crate::input::{Feed, Ledger, Order, Scan, TableSpec, survey};
use crate::keyed::KeyedExec;
use crate::pass::Pass;
use crate::session::{self, Tactics};
use crate::{Batches, Monitor, Result, Running, lock};

/// What the tasks of one plan share on a worker: its functions, connections and decoded archives.
#[derive(Debug)]
pub struct Site {
    host: Host,
    terms: String,
    state: Arc<SessionState>,
    /// Knows the functions that a plan names.
    pub context: Arc<TaskContext>,
}

impl Site {
    /// `running` is what one task may use.
    pub fn new(running: &Running, terms: &str) -> Result<Site> {
        let (host, Terms { zone, date_order, .. }) =
            (Host::new(running, Arc::default())?, serde_json::from_str(terms)?);
        let state = Arc::new(session::build(&host, &zone, date_order, Tactics::Careful, None)?);
        Ok(Site { host, terms: terms.to_owned(), context: state.task_ctx(), state })
    }

    /// `config` has the session's options as they came with the task.
    pub fn task(&self, config: SessionConfig) -> Result<Task> {
        let (notices, terms) = (Arc::<Mutex<Vec<String>>>::default(), serde_json::from_str::<Terms>(&self.terms)?);
        let heard = notices.clone();
        let monitor = Arc::new(Monitor::new(move |notice| lock(&heard).push(notice.to_owned())));
        let host = Arc::new(Host { monitor: monitor.clone(), ..self.host.clone() });
        let context = TaskContext::from(&*self.state).with_session_config(config).with_runtime(session::limits(&host)?);
        let pass = Arc::new(Pass::new(host.clone(), Ledger::new(terms.bad_lines, &host.temp_dir)?, None));
        let (shares, sources) = Default::default();
        Ok(Task { monitor, context: context.into(), shares, sources, pass, notices, state: self.state.clone() })
    }
}

/// One partition of one stage.
#[derive(Debug)]
pub struct Task {
    pub monitor: Arc<Monitor>,
    pub context: Arc<TaskContext>,
    /// For each scan, the numbers of the shares that it reads.
    pub shares: Vec<Vec<usize>>,
    sources: BTreeSet<usize>,
    pass: Arc<Pass>,
    notices: Arc<Mutex<Vec<String>>>,
    state: Arc<SessionState>,
}

impl Task {
    /// Dropping it ends all that the task has spawned.
    pub fn runtime(&self) -> Result<Runtime> {
        Ok(session::threads(&self.pass.host).enable_io().build()?)
    }

    /// Makes a plan ready to run here.
    pub fn land(&mut self, plan: Plan) -> Result<Plan> {
        let landed = plan.transform_up(|node| match node.downcast_ref::<StepExec>() {
            Some(exec) => Ok(Transformed::yes(self.operator(exec, node.schema())?)),
            None => Ok(Transformed::no(node)),
        });
        session::make_cancellable(landed?.data)
    }

    fn operator(&mut self, exec: &StepExec, schema: SchemaRef) -> Result<Plan> {
        let pass = self.pass.clone();
        let working = |work: Work| {
            let mut exec = exec.clone();
            exec.work = Some(work);
            Ok(Arc::new(exec) as Plan)
        };
        let make = |Keyed { spec, conditions, first_input, answer }: &Keyed| {
            let condition = decode_exprs(conditions, &self.context)?.pop();
            spec.analysis(&*self.state, condition, first_input, answer.clone(), pass.clone())
        };
        match &*exec.step {
            Step::Scan { table, projection, filters, limit, is_ordered } => {
                let plan =
                    Arc::new(table.plan(&*self.state, projection.clone(), decode_exprs(filters, &self.context)?)?);
                // On one thread, any order is input order too.
                let order = if *is_ordered { Order::Input } else { Order::Any };
                let scans = self.read_shares(&exec.inputs[0], order, |feed| {
                    let table = Arc::new(TableSpec { files: feed.files.clone(), ..(**table).clone() });
                    Scan { pass: pass.clone(), table, plan: plan.clone(), feed }.into_stream()
                })?;
                self.sources.extend((!scans.is_empty()).then_some(table.source));
                streams::into_plan(schema, scans, *limit)
            }
            Step::Survey(start) => {
                let surveys = self.read_shares(&exec.inputs[0], Order::Any, |feed| {
                    let start = start.clone();
                    stream::once(async move { document(&survey(feed, start)?) }).boxed()
                })?;
                streams::into_plan(schema, surveys, None)
            }
            Step::Gather { analysis, parcels, input } => {
                let (analysis, parcels, input, context) =
                    (make(analysis)?, parcels.clone(), *input, self.context.clone());
                working(Arc::new(move |batches| {
                    parcels.clone().send(analysis.clone(), input, pass.host.clone(), &context, batches)
                }))
            }
            Step::Finish { analysis, parcels } => {
                let (analysis, inputs, host) = (make(analysis)?, exec.inputs.clone(), pass.host.clone());
                Ok(match parcels {
                    Some(parcels) => KeyedExec::finish(analysis, parcels.clone(), inputs, schema, host),
                    None => KeyedExec::analyse(analysis, inputs, schema, host),
                })
            }
            Step::Parts { inbox, form, answer } => {
                let (encoder, inbox, form) =
                    (Encoder { host: pass.host.clone(), schema: answer.clone() }, inbox.clone(), *form);
                working(Arc::new(move |batches| encoder.clone().parts(inbox.clone(), form, batches)))
            }
            Step::RowGroups { answer } => {
                let encoder = Encoder { host: pass.host.clone(), schema: answer.clone() };
                working(Arc::new(move |batches| encoder.clone().row_groups(batches)))
            }
            Step::Whole(plan) => {
                let plan = self.land(decode(plan, &self.context)?)?;
                streams::into_plan(schema, vec![session::stream(plan, true, self.context.clone())?], None)
            }
        }
    }

    fn read_shares(&mut self, input: &Plan, order: Order, read: impl Fn(Arc<Feed>) -> Batches) -> Result<Vec<Batches>> {
        let stream = |share: Option<Share>| {
            let Some(Share { files, pieces, .. }) = share else { return stream::empty().boxed() };
            read(Arc::new(Feed::new(self.pass.host.clone(), files, pieces, order)))
        };
        let shares = shares_in(input)?;
        self.shares.push(shares.iter().flatten().map(|share| share.number).collect());
        Ok(shares.into_iter().map(stream).collect())
    }

    /// What the client must know of a task that has succeeded, in pieces of moderate size.
    pub fn records(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        let mut tally = std::mem::take(&mut *lock(&self.pass.tally));
        tally.remarks.extend(lock(&self.notices).drain(..));
        let (unfinished, zoom) = (&self.sources - &tally.finished, self.pass.zoom.get().copied());
        let rest = Record::Rest { tally, unfinished, zoom, nanos: self.monitor.nanos() };
        let records = self.pass.ledger.take_leaves().map(|leaf| leaf.map(Record::Ledger)).chain([Ok(rest)]);
        records.map(|record| Ok(serde_json::to_vec(&record?)?))
    }
}
