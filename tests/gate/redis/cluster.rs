//! A cluster of three masters.

use super::access::{DOCUMENTED_LOGIN, LOCKED, documented_acl};
use super::fleet::*;
use crate::harness::*;

const SLOTS: [(u16, u16); 3] = [(0, 5460), (5461, 10922), (10923, 16383)];

struct Node {
    redis: Redis,
    bus: Port,
    tls: Option<Port>,
}

impl Node {
    fn start() -> Self {
        Self::start_with("", None)
    }

    /// Behind TLS and the documented ACL, and known by the name `localhost`.
    fn start_guarded(certificates: &Certificates) -> Self {
        let (port, name) =
            (Port::claim(), "cluster-announce-hostname localhost\ncluster-preferred-endpoint-type hostname");
        let node = Self::start_with(&format!("{LOCKED}{}{name}", certificates.for_redis(&port)), Some(port));
        node.redis.run(documented_acl("stockgate"));
        node
    }

    fn start_with(more: &str, tls: Option<Port>) -> Self {
        let bus = Port::claim();
        let settings = format!("cluster-enabled yes\ncluster-port {}\ncluster-node-timeout 3000\n{more}", bus.number());
        Self { redis: Redis::start_with(&settings), bus, tls }
    }

    fn port(&self) -> u16 {
        self.tls.as_ref().unwrap_or(&self.redis.port).number()
    }

    fn meet(&self, other: &Self) {
        self.redis.run(&format!("CLUSTER MEET 127.0.0.1 {} {}", other.port(), other.bus.number()));
        wait_until("the nodes to meet", || self.view().contains(&other.id()) && other.view().contains(&self.id()));
    }

    fn id(&self) -> String {
        self.redis.query("CLUSTER MYID")
    }

    fn view(&self) -> String {
        self.redis.query("CLUSTER NODES")
    }
}

/// The masters, beginning with the one that has the ledger's slot, and that slot.
fn three_masters(start: impl Fn() -> Node) -> ([Node; 3], u16) {
    let mut nodes = [(); 3].map(|()| start());
    for (index, (node, (first, last))) in nodes.iter().zip(SLOTS).enumerate() {
        node.redis.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        node.redis.run(&format!("CLUSTER ADDSLOTSRANGE {first} {last}"));
    }
    (0..3).for_each(|index| nodes[index].meet(&nodes[(index + 1) % 3]));
    let is_up = |node: &Node| node.redis.query::<String>("CLUSTER INFO").contains("cluster_state:ok");
    wait_until("the cluster to form", || nodes.iter().all(is_up));
    let slot: u16 = nodes[0].redis.query(&format!("CLUSTER KEYSLOT {LEDGER_KEY}"));
    nodes.rotate_left(SLOTS.iter().position(|(_, last)| slot <= *last).unwrap());
    (nodes, slot)
}

#[test]
fn gates_find_the_ledger_from_any_node_and_follow_its_slot() {
    let (nodes, slot) = three_masters(Node::start);
    let fleet = Fleet::at(&nodes.each_ref().map(|node| node.redis.url()));
    let [from, to, other] = &nodes;

    fleet.in_mid_sale(|| {
        to.redis.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", from.id()));
        from.redis.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", to.id()));
        from.redis.run(&format!("MIGRATE 127.0.0.1 {} {LEDGER_KEY} 0 10000", to.redis.port.number()));
    });
    for node in [to, from, other] {
        node.redis.run(&format!("CLUSTER SETSLOT {slot} NODE {}", to.id()));
    }

    fleet.expect_recovery();
    assert_eq!(fields(&to.redis, "r:r").values().filter(|record| record.contains("sold")).count() as u64, STOCK);
}

/// Kills the ledger's master, which is all that the gates were told of.
fn outlive_the_only_seed(start: impl Fn() -> Node, fleet_at: impl FnOnce(&Node) -> Fleet) {
    let (mut nodes, _) = three_masters(&start);
    let replica = start();
    nodes.iter().for_each(|node| replica.meet(node));
    replica.redis.run(&format!("CLUSTER REPLICATE {}", nodes[0].id()));
    replica.redis.wait_until_linked();
    wait_until("the voters to know the replica", || nodes.iter().all(|node| node.view().contains("slave")));
    let fleet = fleet_at(&nodes[0]);

    fleet.in_mid_sale(|| nodes[0].redis.kill());

    replica.redis.wait_until_master();
    fleet.expect_recovery();
}

#[test]
fn gates_that_were_told_of_one_node_outlive_it() {
    outlive_the_only_seed(Node::start, |seed| Fleet::of_three(&seed.redis));
}

#[test]
fn gates_find_the_other_nodes_behind_an_acl_and_certificates_that_hold_only_names() {
    let certificates = Certificates::issue_for("DNS:localhost");
    let config = |shop: &Shop, seed: &Node| {
        let url = format!("rediss://localhost:{}", seed.port());
        shared_sale(shop, STOCK, &url).with(&certificates.for_gate()).with(DOCUMENTED_LOGIN)
    };
    outlive_the_only_seed(|| Node::start_guarded(&certificates), |seed| Fleet::start(1, |shop, _| config(shop, seed)));
}
