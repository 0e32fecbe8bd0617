//! The threads that answer requests. Each has a runtime of its own, so a connection never leaves its thread.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::listener::{Bound, Listener};
use super::room::Room;
use super::{descriptors, fastcgi_door, http_door};
use crate::config::Protocol;
use crate::lane;
use crate::lobby::Lobby;

/// The most connections that are served before the fast lane gets its next turn.
const TASKS_BETWEEN_POLLS: u32 = 32;

pub struct Workers {
    /// Accept loops and connections.
    tasks: TaskTracker,
}

impl Workers {
    /// The threads run until `exit`, because purchases outlive their connections.
    pub fn start(
        lobby: &Arc<Lobby>,
        doors: &[(Protocol, Bound)],
        open_files: usize,
        exit: &CancellationToken,
    ) -> std::io::Result<Self> {
        let config = lobby.gate.rules().config.clone();
        let threads = config.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let connections = descriptors::most_connections(open_files, &lobby.gate.rules(), threads);
        let room = Room::new(connections, config.limits.max_buffered);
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

async fn accept(lobby: Arc<Lobby>, door: Protocol, listener: Listener, room: Arc<Room>, tasks: TaskTracker) {
    let accept_all = async {
        loop {
            let (socket, peer) = listener.accept().await;
            let Some(seat) = room.seat().await else { return };
            let lobby = lobby.clone();
            tasks.spawn(async move {
                match door {
                    Protocol::Http => Box::pin(http_door::serve(&lobby, socket, peer, seat)).await,
                    Protocol::FastCgi => Box::pin(fastcgi_door::serve(&lobby, socket, peer, seat)).await,
                }
            });
            // Lets the other threads take their share of a burst.
            tokio::task::yield_now().await;
        }
    };
    lobby.gate.draining.run_until_cancelled(accept_all).await;
}
