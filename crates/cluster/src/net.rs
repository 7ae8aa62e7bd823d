//! Ports and connections, all under mutual TLS.

use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use ballista_core::client::BallistaClient;
use ballista_core::extension::{BallistaConfigGrpcEndpoint, EndpointOverrideFn};
use headrig::internal::STACK;
use headrig::{Error, ErrorKind, Monitor, Result};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};

use crate::key::Key;

/// A machine that goes silent is pinged this often, and given up after `SILENCE`.
pub(crate) const PING: Duration = Duration::from_secs(2);
pub(crate) const SILENCE: Duration = Duration::from_secs(10);
/// Plans and lists of shuffle files grow with a job, and only holders of the key can send any.
pub(crate) const LARGEST_MESSAGE: usize = 1 << 30;

/// Runs a scheduler or worker until it fails or `monitor` is cancelled.
pub(crate) fn serve(monitor: &Monitor, service: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK).enable_all().build()?;
    let outcome = runtime.block_on(monitor.until_cancelled(service));
    headrig_stores::shut_down(runtime);
    outcome.or_else(|error| if error.kind() == ErrorKind::Interrupted { Ok(()) } else { Err(error) })
}

pub(crate) fn listen(address: &str, key: &Key) -> Result<(Server, TcpIncoming, SocketAddr)> {
    let failure = |error| {
        Error::other(format!("cannot listen on {address}: {error}"))
            .hint("--listen takes a free HOST:PORT of this machine")
    };
    let listener = TcpListener::bind(address).map_err(failure)?;
    listener.set_nonblocking(true)?;
    let (bound, incoming) = (listener.local_addr()?, TcpIncoming::from(tokio::net::TcpListener::from_std(listener)?));
    let server = Server::builder().tls_config(key.server.clone()).map_err(|error| Error::other(root_cause(&error)))?;
    Ok((server, incoming.with_nodelay(Some(true)).with_keepalive(Some(SILENCE)), bound))
}

fn secure(endpoint: Endpoint, key: &Key, silence: Duration) -> Result<Endpoint, tonic::transport::Error> {
    let endpoint = endpoint.connect_timeout(SILENCE).http2_keep_alive_interval(PING).keep_alive_timeout(silence);
    endpoint.tls_config(key.client.clone().timeout(SILENCE))
}

/// For fetching rows from workers. Whoever does that is busy between reads, and so gets longer to hear a ping's answer.
pub(crate) fn fetching(key: &Key) -> EndpointOverrideFn {
    let key = key.clone();
    Arc::new(move |endpoint| Ok(secure(endpoint, &key, 3 * SILENCE)?))
}

pub(crate) async fn connect_to_worker(
    host: &str,
    port: u16,
    fetching: Option<Arc<BallistaConfigGrpcEndpoint>>,
) -> ballista_core::error::Result<BallistaClient> {
    /// How much may be on its way: enough to fill a fast network.
    const WINDOW: u32 = 8 << 20;
    BallistaClient::try_new(host, port, LARGEST_MESSAGE, true, fetching, 1, 0, WINDOW, WINDOW).await
}

/// Fails as [`ErrorKind::Transient`] if another try could succeed.
pub(crate) async fn connect(scheduler: &str, key: &Key) -> Result<Channel> {
    let endpoint = Endpoint::from_shared(format!("https://{scheduler}")).ok();
    let endpoint = endpoint.filter(|endpoint| endpoint.uri().port().is_some() && endpoint.uri().path() == "/");
    let endpoint = endpoint.ok_or_else(|| {
        Error::usage(format!("`{scheduler}` is not a scheduler's address"))
            .hint("write HOST:PORT, as in 10.0.0.5:50050")
    })?;
    let connected = async { secure(endpoint, key, SILENCE)?.connect().await };
    connected.await.map_err(|error| match root_cause(&error) {
        cause if cause.contains("certificate") => Error::other(format!("the scheduler at {scheduler} has another key"))
            .hint("copy the key file that it was started with"),
        cause => Error::new(ErrorKind::Transient, format!("cannot reach a scheduler at {scheduler}: {cause}"))
            .hint("check the address, and that `headrig cluster scheduler` listens on it"),
    })
}

pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// An address as it is written before `:PORT`.
pub(crate) fn host_of(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => format!("[{address}]"),
    }
}
