//! A cluster of three masters.

use super::fleet::*;
use crate::harness::*;

const SLOTS: [(u16, u16); 3] = [(0, 5460), (5461, 10922), (10923, 16383)];

struct Node {
    redis: Redis,
    bus: Port,
}

impl Node {
    fn start() -> Self {
        let bus = Port::claim();
        let settings = format!("cluster-enabled yes\ncluster-port {}\ncluster-node-timeout 3000", bus.number());
        Self { redis: Redis::start_with(&settings), bus }
    }

    fn meet(&self, other: &Self) {
        self.redis.run(&format!("CLUSTER MEET 127.0.0.1 {} {}", other.redis.port.number(), other.bus.number()));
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
fn three_masters() -> ([Node; 3], u16) {
    let mut nodes = [(); 3].map(|()| Node::start());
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
    let (nodes, slot) = three_masters();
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

#[test]
fn gates_that_were_told_of_one_node_outlive_it() {
    let (mut nodes, _) = three_masters();
    let replica = Node::start();
    nodes.iter().for_each(|node| replica.meet(node));
    replica.redis.run(&format!("CLUSTER REPLICATE {}", nodes[0].id()));
    replica.redis.wait_until_linked();
    wait_until("the voters to know the replica", || nodes.iter().all(|node| node.view().contains("slave")));
    let fleet = Fleet::of_three(&nodes[0].redis);

    fleet.in_mid_sale(|| nodes[0].redis.kill());

    replica.redis.wait_until_master();
    fleet.expect_recovery();
}
