//! A TCP relay that fails as a network does.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Port, wait_for, wait_until};

pub struct Relay {
    pub port: Port,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// None while the network is cut.
    target: Option<String>,
    clients: Vec<TcpStream>,
    /// Springs once, on a request that contains the text.
    trap: Option<(String, Fault)>,
    delayed: Option<(String, Vec<u8>)>,
    is_stalling: bool,
    is_closed: bool,
}

#[derive(Clone, Copy)]
enum Fault {
    LoseReply,
    DelayRequest,
    StallRequest,
}

impl Relay {
    pub fn to(target: &Port) -> Self {
        let relay = Self { port: Port::claim(), state: Arc::default() };
        relay.lead_to(target);
        let (listener, state) = (TcpListener::bind(relay.port.to_string()).unwrap(), relay.state.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.lock().is_closed) {
                let state = state.clone();
                thread::spawn(move || {
                    let _ = carry(&client, &state);
                    client.shutdown(Shutdown::Both)
                });
            }
        });
        relay
    }

    /// Ends every connection, and every new one until `lead_to`.
    pub fn cut(&self) {
        let mut state = self.state.lock();
        state.target = None;
        for client in state.clients.drain(..) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    pub fn cut_for(&self, outage: Duration) {
        let target = self.state.lock().target.clone();
        self.cut();
        thread::sleep(outage);
        self.state.lock().target = target;
    }

    pub fn lead_to(&self, target: &Port) {
        self.cut();
        self.state.lock().target = Some(target.to_string());
    }

    /// The server gets the next request with this text, and the client loses its connection.
    pub fn lose_reply_to(&self, text: &str) {
        self.state.lock().trap = Some((text.into(), Fault::LoseReply));
    }

    /// The client loses its connection, and the next request with this text waits for `deliver_delayed`.
    pub fn delay_request_with(&self, text: &str) {
        self.state.lock().trap = Some((text.into(), Fault::DelayRequest));
    }

    /// Returns once the server has answered it.
    pub fn deliver_delayed(&self) {
        let (target, request) = wait_for("a delayed request", || self.state.lock().delayed.take());
        deliver(&target, &request).unwrap();
    }

    /// The next request with this text waits for `pass_stalled`, and its connection stays open.
    pub fn stall_request_with(&self, text: &str) {
        let mut state = self.state.lock();
        (state.trap, state.is_stalling) = (Some((text.into(), Fault::StallRequest)), true);
    }

    pub fn pass_stalled(&self) {
        self.state.lock().is_stalling = false;
    }

    /// Delivers a delayed request, if there is one and its server is up. Returns whether the trap had sprung.
    pub fn clear_trap(&self) -> bool {
        let has_sprung = self.state.lock().trap.take().is_none();
        let delayed = self.state.lock().delayed.take();
        if let Some((target, request)) = delayed {
            let _ = deliver(&target, &request);
        }
        has_sprung
    }

    pub fn is_trap_set(&self) -> bool {
        self.state.lock().trap.is_some()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
        self.state.lock().is_closed = true;
        // Wakes the listener, so that it ends.
        let _ = TcpStream::connect(self.port.to_string());
    }
}

fn carry(mut client: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let target = {
        let mut state = state.lock();
        let Some(target) = state.target.clone() else { return Ok(()) };
        state.clients.retain(|earlier| earlier.peer_addr().is_ok());
        state.clients.push(client.try_clone()?);
        target
    };
    let mut server = TcpStream::connect(&target)?;
    let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || {
        let _ = io::copy(&mut replies, &mut back);
        back.shutdown(Shutdown::Both)
    });
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        let request = &buffer[..length];
        let trap = state.lock().trap.take_if(|(text, _)| String::from_utf8_lossy(request).contains(&**text));
        match trap {
            None | Some((_, Fault::StallRequest)) => {
                wait_until("the stall to end", || trap.is_none() || !state.lock().is_stalling);
                server.write_all(request)?;
                continue;
            }
            Some((_, Fault::LoseReply)) => deliver(&target, request)?,
            Some((_, Fault::DelayRequest)) => state.lock().delayed = Some((target, request.to_vec())),
        }
        break;
    }
    server.shutdown(Shutdown::Both)
}

fn deliver(target: &str, request: &[u8]) -> io::Result<()> {
    let mut server = TcpStream::connect(target)?;
    server.write_all(request)?;
    server.read_exact(&mut [0])
}
