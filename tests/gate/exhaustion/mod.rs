//! Whatever runs out, the gate stays up, refuses clearly, keeps its counts and recovers by itself.

mod admin;
mod connections;
mod log;
mod memory;
mod slow_peers;

use std::path::PathBuf;

use crate::harness::*;

const BOTH_DOORS: &str = "listen_fastcgi = 'unix:fcgi.sock'\nthreads = 2";
/// Longer than a test waits, so that no timeout can do the work of another limit.
const NO_TIMEOUTS: &str = "limits = { client_timeout = '10m', reader_timeout = '10m' }";

struct Door {
    endpoint: Endpoint,
    /// Set for FastCGI.
    root: Option<PathBuf>,
}

fn sale(shop: &Shop, changes: &str) -> Config {
    Config::sale(shop, 5).with(BOTH_DOORS).with(changes)
}

fn doors(gate: &Gate, shop: &Shop) -> [Door; 2] {
    // The test holds the other end of every connection.
    rlimit::increase_nofile_limit(1 << 20).unwrap();
    let fastcgi = Door { endpoint: Endpoint::Unix(gate.path("fcgi.sock")), root: Some(shop.root().into()) };
    [Door { endpoint: gate.endpoint(), root: None }, fastcgi]
}

impl Door {
    fn bytes(&self, request: &Request) -> Vec<u8> {
        self.root.as_ref().map_or_else(|| request.bytes(), |root| request.fastcgi_bytes(root))
    }

    fn begin(&self, request: &Request) -> Connection {
        self.begin_without_last(0, request)
    }

    fn begin_without_last(&self, withheld: usize, request: &Request) -> Connection {
        let bytes = self.bytes(request);
        self.endpoint.begin_raw(&bytes[..bytes.len() - withheld])
    }

    #[track_caller]
    fn reply(&self, connection: &mut Connection) -> Reply {
        if self.root.is_some() { connection.fastcgi_reply() } else { connection.reply() }
    }

    #[track_caller]
    fn send(&self, request: Request) -> Reply {
        self.reply(&mut self.begin(&request))
    }
}

fn alarms(gate: &Gate) -> String {
    gate.status()["alarms"].to_string()
}
