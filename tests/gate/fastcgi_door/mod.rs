//! The gate in PHP-FPM's place: a shop changes the address in its `fastcgi_pass`, and nothing else.

mod behind_nginx;
mod peers;

use crate::harness::*;

/// Returns the door too.
fn start(shop: &Shop, stock: u64, changes: &str) -> (Gate, Endpoint) {
    let gate = Gate::start(Config::sale(shop, stock).with("listen_fastcgi = 'unix:fcgi.sock'").with(changes));
    let door = Endpoint::Unix(gate.path("fcgi.sock"));
    wait_until("the door", || door.try_connect().is_ok());
    (gate, door)
}
