//! The admin listener's connections, which are few and cannot lock the operator out.

use std::collections::VecDeque;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::http_door::MAX_HEAD;
use super::listener::Listener;

pub const MAX_CONNECTIONS: usize = 64;
/// At the cap, the oldest connection makes way for a new one as soon as it has had this long.
const SHORTEST_STAY: Duration = Duration::from_millis(500);

pub async fn serve(listener: Listener, router: axum::Router, patience: Duration) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(patience).max_header_size(MAX_HEAD);
    let mut open = VecDeque::<(Instant, AbortOnDropHandle<_>)>::new();
    loop {
        let (socket, _) = listener.accept().await;
        open.retain(|(_, connection)| !connection.is_finished());
        if open.len() == MAX_CONNECTIONS
            && let Some((since, oldest)) = open.pop_front()
        {
            let _ = timeout_at(since + SHORTEST_STAY, oldest).await;
        }
        let connection = builder.serve_connection(TokioIo::new(socket), TowerToHyperService::new(router.clone()));
        open.push_back((Instant::now(), AbortOnDropHandle::new(tokio::spawn(connection))));
    }
}
