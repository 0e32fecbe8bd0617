//! People who buy while things fail. Each click also tells the shop how to treat it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::logbook::Logbook;
use super::plan::{ITEMS, STORM};
use crate::harness::*;

/// Members who come again and again, several sessions at once, and so press on their limit.
const REGULARS: usize = 8;
/// Past the gate's `timeout`, and past its `linger` too.
pub const STALLS: [u64; 2] = [1000, 1700];

struct Shopper<'a> {
    visitor: Visitor,
    name: String,
    is_regular: bool,
    dice: &'a mut Rng,
    logbook: &'a Logbook<'a>,
}

/// One shopper after another, until the storm is over.
pub fn keep_coming(door: &Endpoint, seed: u64, logbook: &Logbook) {
    let (mut dice, began) = (Rng::with_seed(seed), Instant::now());
    while began.elapsed() < STORM {
        let (is_guest, is_regular) = (dice.u8(..6) == 0, dice.u8(..3) == 0);
        let id = if is_regular && !is_guest { dice.usize(1..=REGULARS) } else { new_member() };
        sleep(Duration::from_millis(dice.u64(20..150)));
        let Some(visitor) = (if is_guest { Some(Visitor::guest(door)) } else { log_in(door, id) }) else { continue };
        let item = ITEMS[usize::from(dice.u8(..3) == 0)];
        let mut shopper = Shopper { visitor, name: format!("shopper{id}"), is_regular, dice: &mut dice, logbook };
        if is_guest || shopper.dice.bool() {
            shopper.buy_by_cart(item);
        }
        if !is_guest && shopper.dice.u8(..3) > 0 {
            shopper.buy_directly(item);
        }
    }
}

/// A new member buys one unit, with no mishap. Returns the outcome, if there is one.
pub fn buy_calmly(door: &Endpoint, item: u32) -> Option<String> {
    Some(log_in(door, new_member())?.try_send(post(format!("/buy.php?id={item}"))).ok()?.outcome())
}

fn new_member() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(REGULARS + 1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn log_in(door: &Endpoint, id: usize) -> Option<Visitor> {
    let mut visitor = Visitor::guest(door);
    let reply = visitor.try_send(get(format!("/login.php?user={id}"))).ok()?;
    (reply.outcome() == "200").then_some(visitor)
}

impl Shopper<'_> {
    fn buy_directly(&mut self, item: u32) {
        let units = self.units();
        self.order(&format!("/buy.php?id={item}&num={units}"), false);
    }

    /// The cart never changes while a request about it may still be running unseen. The gate cannot keep such a
    /// change out of a checkout, and the guarantees say so.
    fn buy_by_cart(&mut self, item: u32) {
        let units = self.units();
        let mut changes = vec![match self.dice.u8(..5) {
            0 => format!("/wishlist.php?wish={item}"),
            _ => format!("/add.php?id={item}&num={units}"),
        }];
        if self.dice.u8(..4) == 0 {
            changes.push(format!("/edit.php?row=row{item}&num={}", self.dice.u8(0..=3)));
        }
        let is_filled = changes.iter().all(|change| self.click(change).is_some_and(|reply| reply.outcome() == "200"));
        if is_filled && self.dice.u8(..8) > 0 {
            // The shop reuses a declined order only within its session, and a regular has many.
            self.order(&format!("/checkout.php?email={}@shop.test", self.name), !self.is_regular);
        }
    }

    fn units(&mut self) -> u8 {
        1 + u8::from(self.dice.u8(..5) == 0)
    }

    /// Tries again, up to twice, after anything but a sale or a final no.
    fn order(&mut self, target: &str, may_be_declined: bool) {
        for _ in 0..self.dice.u8(1..=3) {
            let treatment = self.treatment(may_be_declined);
            let is_over = self.click(&format!("{target}&{treatment}")).is_some_and(|reply| match &*reply.outcome() {
                "200" => reply.text().contains(r#""code":200"#),
                outcome => ["sold_out", "buyer_limit"].contains(&outcome),
            });
            if is_over {
                return;
            }
            sleep(Duration::from_millis(self.dice.u64(..200)));
        }
    }

    /// The shop always takes a moment, so that faults find purchases under way.
    fn treatment(&mut self, may_be_declined: bool) -> String {
        let mut delays = [self.dice.u64(..100), self.dice.u64(..100)];
        if self.dice.u8(..20) == 0 {
            delays[self.dice.usize(..2)] = self.dice.choice(STALLS).unwrap();
        }
        let behaviour = match self.dice.u8(..25) {
            0..3 => "refuse",
            3..5 => "fail",
            5 => "die",
            6 => "die-first",
            7..12 if may_be_declined => "decline",
            _ => "sell",
        };
        format!("shop={behaviour}&delay={}&delay_after={}", delays[0], delays[1])
    }

    /// `None` unless every copy of the request was answered alike. The query says how many copies were sent.
    fn click(&mut self, target: &str) -> Option<Reply> {
        let (is_double, hangs_up) = (self.dice.u8(..8) == 0, self.dice.u8(..12) == 0);
        let target = format!("{target}&click={:x}&copies={}", self.dice.u64(..), 1 + u8::from(is_double));
        // Nginx is readier to repeat a GET.
        let request = if self.dice.bool() { get(&target) } else { post(&target) };
        // Without this cookie Nginx sends a shopper's requests to each gate in turn.
        let request = if self.dice.bool() { request.buyer(&self.name) } else { request };
        let twin = is_double.then(|| self.visitor.try_begin(request.clone()));
        self.logbook.count("buyer: clicks", 1);
        self.logbook.count("buyer: clicks twice", is_double.into());
        self.logbook.count("buyer: hangs up", hangs_up.into());
        self.logbook.note(format_args!("{} sends {target}", self.name));
        if hangs_up {
            let _connection = self.visitor.try_begin(request);
            sleep(Duration::from_millis(self.dice.u64(..60)));
            return None;
        }
        let reply = self.visitor.try_send(request).ok()?;
        self.logbook.note(format_args!("{} gets {} {:.40}", self.name, reply.outcome(), reply.text()));
        match twin {
            Some(twin) => (twin.ok()?.try_reply().ok()?.outcome() == reply.outcome()).then_some(reply),
            None => Some(reply),
        }
    }
}
