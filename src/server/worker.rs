//! The threads that answer requests. Each has a runtime of its own, so a connection never leaves its thread.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::listener::{Bound, Listener};
use super::{fastcgi_door, http_door};
use crate::config::Protocol;
use crate::lobby::Lobby;
use crate::telemetry::Sampler;
use crate::{clock, lane};

const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);
/// The most connections that are served before the fast lane gets its next turn.
const TASKS_BETWEEN_POLLS: u32 = 32;

pub struct Workers {
    /// Accept loops and connections.
    tasks: TaskTracker,
}

impl Workers {
    /// The threads run until `exit`, because purchases outlive their connections.
    pub fn start(lobby: &Arc<Lobby>, doors: &[(Protocol, Bound)], exit: &CancellationToken) -> std::io::Result<Self> {
        let config = lobby.gate.rules().config.clone();
        let threads = config.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let room = Arc::new(Semaphore::new(config.limits.max_connections));
        let tasks = TaskTracker::new();
        for _ in 0..threads {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .event_interval(TASKS_BETWEEN_POLLS)
                .max_blocking_threads(4)
                .build()?;
            for (door, socket) in doors {
                let listener = {
                    let _inside = runtime.enter();
                    socket.register()?
                };
                tasks.spawn_on(accept(lobby.clone(), *door, listener, room.clone(), tasks.clone()), runtime.handle());
            }
            let exit = exit.clone();
            std::thread::Builder::new()
                .name("worker".into())
                .spawn(move || lane::run_until(&runtime, exit.cancelled()))?;
        }
        tasks.close();
        Ok(Self { tasks })
    }

    pub async fn connections_closed(&self) {
        self.tasks.wait().await;
    }
}

async fn accept(lobby: Arc<Lobby>, door: Protocol, listener: Listener, room: Arc<Semaphore>, tasks: TaskTracker) {
    static LOG: Sampler = Sampler::every_seconds(5);
    let accept_all = async {
        loop {
            match listener.accept().await {
                Ok((socket, peer)) => {
                    let Ok(permit) = room.clone().acquire_owned().await else { return };
                    let lobby = lobby.clone();
                    tasks.spawn(async move {
                        match door {
                            Protocol::Http => Box::pin(http_door::serve(&lobby, socket, peer)).await,
                            Protocol::FastCgi => Box::pin(fastcgi_door::serve(&lobby, socket, peer)).await,
                        }
                        drop(permit);
                    });
                    // Lets the other threads take their share of a burst.
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    if LOG.is_due(clock::now()) {
                        tracing::error!(%error, "cannot accept a connection");
                    }
                    tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            }
        }
    };
    lobby.gate.draining.run_until_cancelled(accept_all).await;
}
