//! A shop that never checks stock, writes its orders late, and is not always honest about them.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::net::IpAddr;
use std::rc::Rc;

use compact_str::{CompactString, format_compact};
use stockgate::sale::records::{OrderLine, OrderStatus};
use stockgate::sale::rules::News;
use stockgate::sale::{Millis, Party, Verdict};

use crate::checks::Promise;
use crate::scenario::{ITEMS, LATEST_COMMIT, Units};
use crate::world::{World, YEAR_2027};

#[derive(Default)]
pub struct Shop {
    pub shoppers: Vec<Shopper>,
    pub orders: Vec<Order>,
    /// Units that a reply called sold again, without the order id that would show it.
    pub unnamed_repeats: Units,
    received: BTreeSet<u32>,
}

pub struct Shopper {
    pub member: Option<CompactString>,
    pub session: Option<CompactString>,
    pub email: CompactString,
    pub address: IpAddr,
    pub cart: Units,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Order {
    pub shopper: usize,
    pub member: Option<CompactString>,
    pub units: Units,
    pub status: OrderStatus,
    pub created: Millis,
    pub is_left_by_failure: bool,
    /// No gate can prevent it: it came by a side door, or a retry wrote it beside the order that it should have reused.
    pub is_beyond_the_gate: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Buy,
    Add,
    Checkout,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub id: u32,
    pub shopper: usize,
    pub member: Option<CompactString>,
    pub action: Action,
    pub units: Units,
    pub takes_over_failure: bool,
}

impl World {
    pub fn party(&self, shopper: usize) -> Party {
        let shopper = &self.shop.borrow().shoppers[shopper];
        Party { buyer: shopper.member.clone(), holders: shopper.session.iter().cloned().collect() }
    }

    pub fn log_in(&self, shopper: usize) -> CompactString {
        self.shop.borrow_mut().shoppers[shopper].member = Some(format_compact!("m{shopper}"));
        self.new_session(shopper)
    }

    fn new_session(&self, shopper: usize) -> CompactString {
        let session = format_compact!("~s{shopper}-{}", self.serial());
        self.shop.borrow_mut().shoppers[shopper].session.insert(session).clone()
    }

    /// Returns how long the reply takes, and where it will be. The shop goes on even if the gate dies.
    pub fn forward(self: &Rc<Self>, request: Request) -> (Millis, Rc<Cell<Option<News>>>) {
        if !self.shop.borrow_mut().received.insert(request.id) {
            self.fail(Promise::SendOnce, format!("{request:?} came twice"));
        }
        let delay = self.between(2, if self.chance(self.scenario.slow_shop) { LATEST_COMMIT } else { 1_000 });
        let (world, reply) = (self.clone(), Rc::new(Cell::new(None)));
        let answer = reply.clone();
        self.scheduler.spawn(None, async move {
            world.pause(0, delay - 1).await;
            let news = if request.action == Action::Add { world.add(&request) } else { world.order(&request) };
            world.trace(|| format!("shop: {request:?} -> {news:?}"));
            answer.set(Some(news));
        });
        (delay, reply)
    }

    fn add(&self, request: &Request) -> News {
        if self.chance(self.scenario.shop_trouble / 4) {
            return Verdict::Refused.into();
        }
        let holder = self.party(request.shopper).holders.is_empty().then(|| self.new_session(request.shopper));
        let cart = &mut self.shop.borrow_mut().shoppers[request.shopper].cart;
        (0..ITEMS).for_each(|item| cart[item] += request.units[item]);
        News { verdict: Verdict::Sold, order: None, holder }
    }

    fn order(self: &Rc<Self>, request: &Request) -> News {
        let is_checkout = request.action == Action::Checkout;
        let trouble = self.chance(self.scenario.shop_trouble).then(|| self.between(0, 5));
        let (verdict, status) = match trouble {
            Some(0) => return Verdict::Refused.into(),
            Some(1) => return Verdict::Unknown.into(),
            Some(2) if is_checkout => return Verdict::Failed.into(),
            Some(3 | 4) if is_checkout => (Verdict::Failed, OrderStatus::Unpaid),
            Some(2 | 3) => (Verdict::Unknown, OrderStatus::Sold),
            _ => (Verdict::Sold, if self.chance(30) { OrderStatus::Unpaid } else { OrderStatus::Sold }),
        };
        let is_double_submit = trouble == Some(5) && self.scenario.replies_name_orders;
        let is_theirs = |order: &Order| order.shopper == request.shopper && order.status != OrderStatus::Cancelled;
        let is_reusable = |order: &Order| {
            is_checkout && order.is_left_by_failure && order.status == OrderStatus::Unpaid || is_double_submit
        };
        let same = |order: &Order| is_theirs(order) && is_reusable(order) && order.units == request.units;
        let reused = self.shop.borrow().orders.iter().rposition(same);
        let index = reused.unwrap_or_else(|| {
            let has_failed_order = self.shop.borrow().orders.iter().any(|old| is_theirs(old) && old.is_left_by_failure);
            self.write_order(request, request.takes_over_failure && has_failed_order)
        });
        let shop = &mut *self.shop.borrow_mut();
        let order = &mut shop.orders[index];
        if reused.is_none() || order.status == OrderStatus::Unpaid {
            (order.status, order.is_left_by_failure) = (status, verdict == Verdict::Failed);
        }
        if order.status == OrderStatus::Unpaid {
            self.scheduler.spawn(None, self.clone().pay_or_cancel(index));
        }
        if verdict == Verdict::Sold && is_checkout {
            shop.shoppers[request.shopper].cart = [0; ITEMS];
        }
        let is_named = self.scenario.replies_name_orders && (verdict == Verdict::Sold || self.chance(30));
        if verdict == Verdict::Sold && reused.is_some() && !is_named {
            (0..ITEMS).for_each(|item| shop.unnamed_repeats[item] += request.units[item]);
        }
        News { verdict, order: is_named.then(|| order_id(index)), holder: None }
    }

    /// Until then, the units of a failed checkout stay in doubt by design.
    async fn pay_or_cancel(self: Rc<Self>, index: usize) {
        self.pause(1, 90_000).await;
        let order = &mut self.shop.borrow_mut().orders[index];
        if order.status == OrderStatus::Unpaid {
            let status = if self.chance(50) { OrderStatus::Sold } else { OrderStatus::Cancelled };
            self.trace(|| format!("shop: o{index} is {status:?}"));
            order.status = status;
        }
    }

    pub fn write_order(self: &Rc<Self>, request: &Request, is_beyond_the_gate: bool) -> usize {
        let orders = &mut self.shop.borrow_mut().orders;
        let index = orders.len();
        orders.push(Order {
            shopper: request.shopper,
            member: request.member.clone(),
            units: request.units,
            status: OrderStatus::Sold,
            created: YEAR_2027 + self.now() / 1000 * 1000,
            is_left_by_failure: false,
            is_beyond_the_gate,
        });
        self.trace(|| format!("shop writes o{index}: {:?}", orders[index]));
        if self.chance(self.scenario.cancels) {
            let world = self.clone();
            self.scheduler.spawn(None, async move {
                world.pause(1, 60_000).await;
                world.trace(|| format!("shop cancels o{index}"));
                world.shop.borrow_mut().orders[index].status = OrderStatus::Cancelled;
            });
        }
        index
    }

    pub fn records(&self) -> Vec<OrderLine> {
        let (shop, scenario, mut lines) = (self.shop.borrow(), &self.scenario, Vec::new());
        for (index, order) in shop.orders.iter().enumerate() {
            let shopper = &shop.shoppers[order.shopper];
            let bought = scenario.items.iter().zip(order.units).filter(|(_, units)| *units > 0);
            lines.extend(bought.map(|(item, units)| OrderLine {
                order: order_id(index),
                item: item.clone(),
                units,
                status: order.status,
                created: order.created,
                buyer: order.member.clone().filter(|_| scenario.records_name_buyers),
                email: scenario.records_name_buyers.then(|| shopper.email.clone()),
                address: scenario.records_name_addresses.then_some(shopper.address),
                is_during_sale: true,
            }));
        }
        lines
    }
}

fn order_id(index: usize) -> CompactString {
    format_compact!("o{index}")
}
