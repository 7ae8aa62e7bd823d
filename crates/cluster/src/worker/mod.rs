//! `headrig cluster worker`: Ballista's executor, with one port from which others fetch its rows.

mod peers;
mod task;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::extension::SessionConfigExt;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec};
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor::Executor;
use ballista_executor::executor_process::{ExecutorProcessConfig, structure_executor_metadata};
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::health::ExecutorHealth;
use ballista_executor::metrics::LoggingMetricsCollector;
use clap::Args;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion_proto::protobuf::LogicalPlanNode;
use headrig::internal::Host;
use headrig::{ByteSize, Error, ErrorKind, Monitor, Result, Running};
use headrig_stores::{Workshop, temp_failure};
use tokio::sync::{Notify, watch};

use self::task::{Engine, Shift, TaskPlan};
use crate::ballista;
use crate::key::Key;
use crate::line::{Board, Line, Message};
use crate::net::{self, LARGEST_MESSAGE};

/// The options of a worker. It runs a task on each of its threads, and they share its memory evenly.
#[derive(Args, Clone, Debug)]
pub struct Worker {
    /// Where the scheduler listens
    #[arg(long, value_name = "HOST:PORT")]
    pub scheduler: String,
    /// The cluster's key, from `headrig cluster keygen`
    #[arg(long, value_name = "FILE")]
    pub key: PathBuf,
    /// Where other workers and clients fetch rows. Other machines need this one's own address, or 0.0.0.0
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
    pub listen: String,
    /// The address at which they reach that port [default: as in --listen; for 0.0.0.0, as the scheduler sees it]
    #[arg(long, value_name = "HOST[:PORT]")]
    pub advertise: Option<String>,
    #[command(flatten)]
    pub running: Running,
}

/// What stays the same from one connection to the scheduler to the next.
struct Post<'a> {
    worker: &'a Worker,
    key: Key,
    host: Host,
    folder: &'a str,
    /// `None` if the scheduler is to tell.
    address: (Option<String>, u16),
}

impl Worker {
    /// Works until `monitor` is cancelled. A scheduler that cannot be reached is tried again every second.
    pub fn run(&self, monitor: Arc<Monitor>) -> Result<()> {
        let (key, host) = (Key::read(&self.key)?, Host::new(&self.running, monitor.clone())?);
        let workshop = Workshop::private(&host.temp_dir, "headrig-worker-")
            .map_err(|error| temp_failure(&host.temp_dir, error))?;
        let folder = workshop.path().to_str().ok_or_else(|| Error::usage("the path of --temp-dir is not UTF-8"))?;
        net::serve(&monitor, async {
            let (mut server, incoming, bound) = net::listen(&self.listen, &key)?;
            let post = Post { worker: self, key, host, folder, address: self.advertised(bound)? };
            let rows = FlightServiceServer::new(BallistaFlightService::new(post.folder.to_owned()));
            monitor.notice(&format!("listening on {bound}"));
            tokio::select! {
                served = server.add_service(rows).serve_with_incoming(incoming) => served.map_err(Error::other),
                refusal = post.keep_working() => Err(refusal),
            }
        })
    }

    fn advertised(&self, bound: SocketAddr) -> Result<(Option<String>, u16)> {
        let Some(address) = &self.advertise else {
            return Ok(((!bound.ip().is_unspecified()).then(|| net::host_of(bound.ip())), bound.port()));
        };
        let address: tonic::codegen::http::uri::Authority = address
            .parse()
            .map_err(|_| Error::usage(format!("--advertise takes HOST or HOST:PORT, not `{address}`")))?;
        Ok((Some(address.host().to_owned()), address.port_u16().unwrap_or(bound.port())))
    }
}

impl Post<'_> {
    async fn keep_working(&self) -> Error {
        let mut is_told = false;
        loop {
            let Err(error) = self.work(&mut is_told).await;
            if error.kind() != ErrorKind::Transient {
                return error;
            }
            if !std::mem::replace(&mut is_told, true) {
                let cause = error.to_string();
                self.host
                    .monitor
                    .notice(&format!("{}; trying again every second", cause.lines().next().unwrap_or_default()));
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Works until the line drops. Each time is a new executor to Ballista, which then repeats whatever the last one
    /// had been given, including the tasks whose ends were lost with the connection.
    async fn work(&self, is_told: &mut bool) -> Result<std::convert::Infallible> {
        let (scheduler, slots, (host, port)) = (&self.worker.scheduler, self.host.threads, self.address.clone());
        let (channel, mut process) =
            (net::connect(scheduler, &self.key).await?, ExecutorProcessConfig { port, ..Default::default() });
        let join = Message::Join { id: process.executor_id.clone(), slots, host, port };
        let mut line = Line::open(channel.clone(), scheduler, join, Vec::new()).await?;
        let host = match line.next().await?.0 {
            Message::Joined { host } => host,
            other => return Err(other.into_error()),
        };
        *is_told = false;
        self.host.monitor.notice(&format!("joined {scheduler}"));

        let (board, bell) = (watch::Sender::new(Board::default()), Arc::new(Notify::new()));
        let memory = Some(ByteSize(self.host.memory() / slots));
        let running = Running { threads: Some(1), memory, temp_dir: Some(self.host.temp_dir.clone()) };
        let shift =
            Arc::new(Shift::new(running, channel.clone(), scheduler, format!("{host}:{port}"), board.subscribe()));
        process.external_host = Some(host);
        let executor = self.executor(process, shift.clone());
        let codec = BallistaCodec::<LogicalPlanNode, TaskPlan>::new(
            Arc::new(BallistaLogicalExtensionCodec::default()),
            ballista::codec(),
        );
        let tasks = SchedulerGrpcClient::new(channel).max_decoding_message_size(LARGEST_MESSAGE);
        // Plans are decoded there, which takes the larger stack of a runtime's thread.
        let polling = poll_loop(tasks, executor.into(), codec, Some(bell.clone()), None, ExecutorHealth::new());
        let _polling = datafusion::common::runtime::SpawnedTask::spawn(polling);
        loop {
            match line.next().await?.0 {
                Message::Board(now) => drop(board.send_replace(now)),
                other => return Err(other.into_error()),
            }
            bell.notify_one();
            shift.forget_finished_runs();
        }
    }

    /// Tasks bring their own functions and limits, so the executor has none.
    fn executor(&self, process: ExecutorProcessConfig, shift: Arc<Shift>) -> Executor {
        let config = ballista::config().with_ballista_override_create_grpc_client_endpoint(net::fetching(&self.key));
        let (config, limits) = (config.with_extension(shift.clone()), Arc::new(RuntimeEnv::default()));
        let (scalar_functions, aggregate_functions, window_functions, higher_order_functions) = Default::default();
        Executor::new(
            structure_executor_metadata(&process.into(), self.host.threads as u32),
            self.folder,
            Arc::new(move |_| Ok(limits.clone())),
            Arc::new(move || config.clone()),
            BallistaFunctionRegistry {
                scalar_functions,
                aggregate_functions,
                window_functions,
                higher_order_functions,
            }
            .into(),
            Arc::new(LoggingMetricsCollector::default()),
            self.host.threads,
            Arc::new(Engine(shift)),
        )
    }
}
