//! A job's side: sends a plan, follows it, and fetches the rows from the workers.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use async_trait::async_trait;
use ballista_core::extension::{BallistaConfigGrpcEndpoint, SessionConfigHelperExt};
use ballista_core::serde::protobuf::SuccessfulJob;
use ballista_core::serde::scheduler::PartitionLocation;
use clap::Args;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion_proto::bytes::physical_plan_to_bytes_with_extension_codec;
use futures::{StreamExt, TryStreamExt, stream};
use headrig::internal::Commission;
use headrig::{Batches, Cluster, Error, ErrorKind, Result, lock};
use prost::Message as _;
use tokio::runtime::{self, Handle};
use tonic::transport::Channel;

use crate::key::Key;
use crate::line::{Line, Member, Message};
use crate::net::{self, PING, SILENCE};

/// The options that send a job to a cluster.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Running")]
pub struct ClusterOptions {
    /// Run on the cluster whose scheduler listens here
    #[arg(long, value_name = "HOST:PORT", requires = "key")]
    pub cluster: Option<String>,
    /// The cluster's key, from `headrig cluster keygen`
    #[arg(long, value_name = "FILE", requires = "cluster")]
    pub key: Option<PathBuf>,
}

impl ClusterOptions {
    /// What to put in a job's `cluster`.
    pub fn client(&self) -> Result<Option<Arc<dyn Cluster>>> {
        let named = self.cluster.as_ref().zip(self.key.as_ref());
        named.map(|(scheduler, key)| Ok(Arc::new(Client::new(scheduler, key)?) as _)).transpose()
    }
}

/// A way to a cluster. It connects when a job needs it.
#[derive(Clone)]
pub struct Client {
    scheduler: String,
    key: Key,
    /// A connection works only on the runtime that made it, and each job has its own.
    connection: Arc<Mutex<Option<(runtime::Id, Channel)>>>,
}

impl Client {
    /// `scheduler` is `HOST:PORT`, and `key` the file that [`keygen`](crate::keygen) wrote.
    pub fn new(scheduler: &str, key: &Path) -> Result<Client> {
        Ok(Client { scheduler: scheduler.to_owned(), key: Key::read(key)?, connection: Arc::default() })
    }

    async fn call(&self, message: Message, body: Vec<u8>) -> Result<Line> {
        let here = Handle::current().id();
        let known = lock(&self.connection).clone().filter(|(runtime, _)| *runtime == here);
        let channel = match known {
            Some((_, channel)) => channel,
            None => net::connect(&self.scheduler, &self.key).await?,
        };
        *lock(&self.connection) = Some((here, channel.clone()));
        Line::open(channel, &self.scheduler, message, body).await
    }

    async fn workers(&self) -> Result<Vec<Member>> {
        match self.call(Message::Census, Vec::new()).await?.next().await?.0 {
            Message::Workers(workers) => Ok(workers),
            other => Err(other.into_error()),
        }
    }

    /// The rows that one task has left on its worker. `run` keeps them there.
    fn fetch(&self, location: PartitionLocation, run: Arc<Mutex<Line>>) -> Batches {
        let (client, worker) = (self.clone(), location.executor_meta.clone());
        let endpoint = Arc::new(BallistaConfigGrpcEndpoint::new(net::fetching(&self.key)));
        let rows = stream::once(async move {
            let worker = &location.executor_meta;
            let mut flight = net::connect_to_worker(&worker.host, worker.port, Some(endpoint)).await?;
            flight.fetch_partition(&worker.id, &location.partition_id, location.file_id, location.layout(), false).await
        });
        let rows = rows.map_err(|error| error.into_datafusion()).try_flatten().or_else(move |_| {
            let (client, worker, _run) = (client.clone(), worker.clone(), &run);
            async move { Err(client.blame(&worker.id, format!("{}:{}", worker.host, worker.port)).await) }
        });
        rows.boxed()
    }

    /// Why a fetch failed: the worker has gone, or only we cannot reach it.
    async fn blame(&self, id: &str, address: String) -> Error {
        let start = Instant::now();
        while start.elapsed() < SILENCE + PING {
            match self.workers().await {
                Ok(workers) if workers.iter().any(|worker| worker.id == id) => tokio::time::sleep(PING / 10).await,
                Ok(_) => {
                    return Error::new(ErrorKind::WorkerLost, format!("worker {address} left with part of the answer"));
                }
                Err(error) => return error,
            }
        }
        Error::other(format!("cannot fetch the answer from worker {address}"))
            .hint("this machine must reach every worker's port: see the worker's --listen and --advertise")
    }
}

#[async_trait]
impl Cluster for Client {
    async fn slots(&self) -> Result<usize> {
        Ok(self.workers().await?.iter().map(|worker| worker.slots).sum())
    }

    async fn run(
        &self,
        Commission { plan, config, is_packed, terms, monitor, absorb }: Commission<'_>,
    ) -> Result<Vec<Batches>> {
        let mut partitions = vec![Vec::new(); plan.output_partitioning().partition_count()];
        let plan = physical_plan_to_bytes_with_extension_codec(plan, &*crate::ballista::codec())?;
        let options = config.to_key_value_pairs().into_iter().filter_map(|option| Some((option.key, option.value?)));
        let options = options.chain(
            crate::ballista::PACKED.into_iter().filter(|_| is_packed).map(|(key, value)| (key.into(), value.into())),
        );
        let mut line = self.call(Message::Run { options: options.collect(), terms }, plan.into()).await?;
        let finished = loop {
            match line.next().await? {
                (Message::Progress(read, cluster), _) => monitor.advance(|progress| {
                    (progress.bytes, progress.files, progress.cluster) = (read.bytes, read.files, Some(cluster));
                }),
                (Message::Record, record) => absorb(&record)?,
                (Message::Finished(workloads), body) => {
                    workloads.into_iter().for_each(|(name, workload)| monitor.credit(name, &workload));
                    break SuccessfulJob::decode(&body[..]).map_err(Error::other)?;
                }
                (other, _) => return Err(other.into_error()),
            }
        };
        for location in finished.partition_location {
            let location: PartitionLocation = location.try_into().map_err(Error::other)?;
            let partition = partitions.get_mut(location.partition_id.partition_id);
            partition.ok_or_else(|| Error::other("the cluster gave more partitions than were planned"))?.push(location);
        }
        let run = Arc::new(Mutex::new(line));
        let rows = |locations: Vec<PartitionLocation>| {
            let fetches: Vec<_> = locations.into_iter().map(|location| self.fetch(location, run.clone())).collect();
            stream::iter(fetches).flatten().boxed()
        };
        Ok(partitions.into_iter().map(rows).collect())
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Client").field(&self.scheduler).finish()
    }
}
