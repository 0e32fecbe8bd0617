//! Every kind of visit, each from a new address, by either door. Each must get the answer that its name promises.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::site::{GONE, Site};
use crate::harness::*;

const PAUSE: Duration = Duration::from_millis(60);
/// A random item may have run out.
const MAY_WIN: &[&str] = &["200", "sold_out", "all_held"];

type Visit = fn(&mut Caller);

/// With how often each comes.
const VISITS: [(usize, Visit); 13] = [
    (30, |caller| caller.lose()),
    (4, |caller| caller.buy("winner", "", MAY_WIN)),
    (2, |caller| caller.buy("refused winner", "&shop=refuse", MAY_WIN)),
    (1, |caller| caller.buy("winner in doubt", "&shop=fail", &["500", "sold_out", "all_held"])),
    (2, |caller| caller.click_twice()),
    (4, |caller| caller.use_cart()),
    (8, |caller| caller.read_page()),
    (12, |caller| caller.read_cached_page()),
    (2, |caller| caller.upload()),
    (6, |caller| caller.wait_in_queue()),
    (6, |caller| caller.send_nonsense()),
    (6, |caller| caller.hang_up()),
    (2, |caller| drop(caller.send("callback", post("/me.php").form("paid=1"), &["200"]))),
];

#[derive(Default)]
pub struct Tally(Mutex<BTreeMap<(&'static str, String), u64>>);

struct Caller<'a> {
    site: &'a Site,
    tally: &'a Tally,
    dice: Rng,
    /// Nginx before each door, and the HTTP door itself.
    doors: [(Endpoint, Option<Connection>); 3],
    door: usize,
}

pub fn keep_coming(site: &Site, seed: u64, is_over: &CancellationToken, tally: &Tally) {
    let doors = [site.fronts[0].endpoint(), site.fronts[1].endpoint(), site.gate.endpoint()].map(|door| (door, None));
    let mut caller = Caller { site, tally, dice: Rng::with_seed(seed), doors, door: 0 };
    let visits: Vec<_> = VISITS.into_iter().flat_map(|(times, visit)| std::iter::repeat_n(visit, times)).collect();
    while !is_over.is_cancelled() {
        caller.door = caller.dice.usize(..caller.doors.len());
        caller.dice.choice(&visits).unwrap()(&mut caller);
        sleep(PAUSE);
    }
}

impl Caller<'_> {
    fn lose(&mut self) {
        for _ in 0..4 {
            let request = post(format!("/buy.php?id={GONE}")).cookie("PHPSESSID", self.session());
            self.send("loser", request, &["sold_out"]);
        }
    }

    fn buy(&mut self, kind: &'static str, directions: &str, expected: &[&str]) {
        let request = self.purchase(directions);
        self.send(kind, request, expected);
    }

    fn click_twice(&mut self) {
        let request = self.purchase("&delay=20");
        let mut first = self.doors[self.door].0.begin(request.clone().via(address_of(0)));
        self.send("repeat", request, &["200", "sold_out", "all_held", "buyer_limit"]);
        first.reply();
    }

    fn use_cart(&mut self) {
        let (session, item) = (self.log_in(), self.site.on_sale().item(&mut self.dice));
        let of_theirs = |target: String| post(target).cookie("PHPSESSID", &session);
        self.send("cart add", of_theirs(format!("/add.php?id={item}")), MAY_WIN);
        match self.dice.u8(..4) {
            0 => {}
            1 => drop(self.send("cart edit", of_theirs(format!("/edit.php?row=row{item}&num=0")), &["200"])),
            _ => drop(self.send("checkout", of_theirs("/checkout.php".into()), MAY_WIN)),
        }
    }

    fn read_page(&mut self) {
        let request = get(format!("/page.php?size={}", self.dice.u32(..100_000))).cookie("PHPSESSID", self.session());
        self.send("page", request, &["200"]);
    }

    /// Mostly a few popular pages, and otherwise one that has to push another out.
    fn read_cached_page(&mut self) {
        let page = if self.dice.u8(..4) == 0 { self.dice.u32(..) } else { self.dice.u32(..3) };
        self.send("cached page", get(format!("/page.php?size=8000&cached={page}")), &["200"]);
    }

    /// Any form could add to the cart, so the gate reads it all, and a large one by way of the disk.
    fn upload(&mut self) {
        let file = vec![b'x'; self.dice.usize(..300_000)];
        self.send("upload", post("/page.php").multipart("soak", &file, &[("title", "Holiday")]), &["200"]);
    }

    fn wait_in_queue(&mut self) {
        let (sale, session) = (format!("/_stockgate/sales/{}", self.site.on_sale().queue()), self.log_in());
        // A new queue opens a moment after the reload.
        let join = post(format!("{sale}/queue")).cookie("PHPSESSID", session);
        let joined = self.send("queue join", join, &["200", "store_unavailable", "not_found"]).json();
        let Some(entrant) = joined["entrant"].as_str() else { return };
        for path in [format!("/queue?entrant={entrant}"), "/page".into(), String::new()] {
            self.send("lobby poll", get(format!("{sale}{path}")), &["200"]);
        }
    }

    fn send_nonsense(&mut self) {
        let item = self.site.on_sale().queued_item();
        match self.dice.u8(..4) {
            0 => self.site.gate.begin_raw(b"\x16\x03\x01 not HTTP\r\n\r\n").expect_close(),
            1 => drop(self.send("bad request", post(format!("/buy.php?id={item}&id=7")), &["bad_request"])),
            2 => drop(self.send("bad request", post(format!("/buy.php?id={item}")), &["no_buyer", "pass_required"])),
            _ => drop(self.send("bad request", get("/_stockgate/nothing"), &["not_found"])),
        }
    }

    /// In the head, in the body, at the shop, or in the reply.
    fn hang_up(&mut self) {
        let upload = post("/page.php").multipart("soak", &[b'x'; 200_000], &[]).bytes();
        let sent = match self.dice.u8(..4) {
            0 => upload[..40].to_vec(),
            1 => upload[..100_000].to_vec(),
            2 => self.purchase("&delay=30").via(address_of(self.dice.usize(..100_000))).bytes(),
            _ => get("/page.php?size=1000000").bytes(),
        };
        let _connection = self.doors[self.door].0.begin_raw(&sent);
        sleep(Duration::from_millis(self.dice.u64(..10)));
        self.tally.count("hang-up", String::new());
    }

    fn purchase(&mut self, directions: &str) -> Request {
        let item = self.site.on_sale().item(&mut self.dice);
        post(format!("/buy.php?id={item}{directions}")).cookie("PHPSESSID", self.log_in())
    }

    /// Returns a new member's session.
    fn log_in(&mut self) -> String {
        self.tally.count("login", "200".into());
        Visitor::member(&self.doors[self.door].0, self.dice.usize(1..1 << 40)).session.unwrap()
    }

    fn session(&mut self) -> String {
        format!("{:032x}", self.dice.u128(..))
    }

    /// Most requests go over a kept connection.
    #[track_caller]
    fn send(&mut self, kind: &'static str, request: Request, expected: &[&str]) -> Reply {
        let (door, kept) = &mut self.doors[self.door];
        kept.take_if(|_| self.dice.u8(..5) == 0);
        let reply = door.exchange(kept, &request.via(address_of(self.dice.usize(..100_000)))).unwrap();
        assert!(expected.contains(&&*reply.outcome()), "{kind}: {reply:?}");
        self.tally.count(kind, reply.outcome());
        reply
    }
}

impl Tally {
    fn count(&self, kind: &'static str, outcome: String) {
        *self.0.lock().entry((kind, outcome)).or_default() += 1;
    }
}

impl Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.0.lock();
        counts.iter().try_for_each(|((kind, outcome), count)| writeln!(formatter, "{count:>9}  {kind} {outcome}"))?;
        writeln!(formatter, "{:>9}  requests in all", counts.values().sum::<u64>())
    }
}
