//! A task's connections to the workers that hold its input.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use ballista_core::client::BallistaClient;
use ballista_core::client_pool::{BallistaClientPool, PooledClient};
use ballista_core::error::Result;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::utils::GrpcClientConfig;
use headrig::lock;

use crate::net;

/// Those that are idle. Without a pool, Ballista shakes hands anew for every file.
///
/// A fetch has its connection to itself. On a shared one, fetches that wait to be read would use up the window of the
/// one that is being read, and the task would hang.
#[derive(Default)]
pub(super) struct Peers(Mutex<HashMap<(String, u16), Idle>>);

type Idle = Arc<Mutex<Vec<BallistaClient>>>;

#[async_trait]
impl BallistaClientPool for Peers {
    async fn acquire(
        &self,
        host: &str,
        port: u16,
        _: &GrpcClientConfig,
        endpoint: Option<Arc<BallistaConfigGrpcEndpoint>>,
    ) -> Result<PooledClient> {
        let idle = lock(&self.0).entry((host.to_owned(), port)).or_default().clone();
        let reused = lock(&idle).pop();
        let client = match reused {
            Some(client) => client,
            None => net::connect_to_worker(host, port, endpoint).await?,
        };
        Ok(PooledClient::new(client, Box::new(move |client| lock(&idle).push(client))))
    }

    async fn evict_idle(&self) {}
}

impl std::fmt::Debug for Peers {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Peers")
    }
}
