//! Someone at the shop in `tests/shops/carts`, who keeps their session cookie as a browser does.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Connection, Endpoint, Reply, Request, Server, address_of, get, post};

#[derive(Clone)]
pub struct Visitor {
    pub session: Option<String>,
    door: Endpoint,
    number: usize,
}

impl Visitor {
    pub fn guest(door: &impl Server) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Self { session: None, door: door.endpoint(), number: COUNT.fetch_add(1, Ordering::Relaxed) }
    }

    #[track_caller]
    pub fn member(door: &impl Server, id: usize) -> Self {
        let mut visitor = Self::guest(door);
        visitor.log_in(id);
        visitor
    }

    /// The same session at another server.
    pub fn at(&self, door: &impl Server) -> Self {
        Self { door: door.endpoint(), ..self.clone() }
    }

    #[track_caller]
    pub fn log_in(&mut self, id: usize) {
        self.send(get(format!("/login.php?user={id}"))).assert_ok();
    }

    pub fn add(&mut self, item: u32) -> Reply {
        self.send(post(format!("/add.php?id={item}")))
    }

    /// By its row, so that the request names no item.
    pub fn set_quantity(&mut self, item: u32, units: u32) -> Reply {
        self.send(post(format!("/edit.php?row=row{item}&num={units}")))
    }

    /// Unseen by the gate.
    #[track_caller]
    pub fn add_from_wishlist(&mut self, item: u32) {
        self.send(get(format!("/wishlist.php?wish={item}"))).assert_ok();
    }

    pub fn check_out(&mut self) -> Reply {
        self.send(post("/checkout.php"))
    }

    #[track_caller]
    pub fn send(&mut self, request: Request) -> Reply {
        self.try_send(request).expect("a whole reply")
    }

    pub fn try_send(&mut self, request: Request) -> io::Result<Reply> {
        let reply = self.try_begin(request)?.try_reply()?;
        self.keep_session(&reply);
        Ok(reply)
    }

    pub fn keep_session(&mut self, reply: &Reply) {
        let set = reply.headers("Set-Cookie").into_iter().rev().find_map(|line| line.strip_prefix("PHPSESSID="));
        self.session = set.and_then(|rest| rest.split(';').next()).map(String::from).or(self.session.take());
    }

    pub fn begin(&self, request: Request) -> Connection {
        self.try_begin(request).unwrap()
    }

    pub fn try_begin(&self, request: Request) -> io::Result<Connection> {
        let (request, mut connection) = (request.via(address_of(self.number)), self.door.try_connect()?);
        connection
            .write_request(&self.session.iter().fold(request, |request, id| request.cookie("PHPSESSID", id)).bytes());
        Ok(connection)
    }
}
