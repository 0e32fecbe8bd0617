//! Bans, by an operator and automatic.

use super::*;

fn visit(gate: &Gate, address: &str) -> String {
    gate.send(get("/index.php").via(address)).outcome()
}

#[test]
fn bans_last_through_a_crash_until_they_are_lifted() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 5));

    gate.operate("ban 192.0.2.0/24 --reason scalper");
    gate.operate("ban --buyer Ann --for 2d");
    gate.kill();
    gate.resume();

    assert_eq!([visit(&gate, "192.0.2.7"), visit(&gate, "198.51.100.7")], ["blocked_ip", "200"]);
    gate.send(buy("ANN")).assert_refused(403, "blocked_buyer");
    assert_says(&gate.operate("bans"), "scalper buyer ann");
    assert_says(&gate.refuses("unban 192.0.2.7"), "no ban on exactly 192.0.2.7");
    gate.operate("unban 192.0.2.0/24");
    gate.operate("unban --buyer ann");
    gate.send(buy("ann").via("192.0.2.7")).assert_sold();
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_ban_is_lifted_however_its_address_is_written() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    for (banned, lifted, shown) in [
        ("192.0.2.7/32", "::ffff:192.0.2.7", "192.0.2.7"),
        ("192.0.2.7/24", "192.0.2.0-192.0.2.255", "192.0.2.0/24"),
        ("192.0.2.1-192.0.2.2", "192.0.2.1-192.0.2.2", "192.0.2.1-192.0.2.2"),
        ("2001:DB8:0:0::/64", "2001:db8::1/64", "2001:db8::/64"),
    ] {
        assert_says(&gate.operate(&format!("ban {banned}")), &format!("Banned {shown} until"));
        gate.operate(&format!("unban {lifted}"));
    }
    assert_says(&gate.refuses("ban 192.0.2.300"), "not an address");
    assert_says(&gate.refuses("ban 192.0.2.1 --for 60"), "needs a unit");
}

#[test]
fn a_ban_ends_by_itself_and_leaves_the_others() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));
    gate.operate("ban 192.0.2.1");
    gate.operate("ban 192.0.2.2");
    assert_eq!(visit(&gate, "192.0.2.2"), "blocked_ip");

    gate.operate("ban 192.0.2.2 --for 1s");

    wait_until("the ban to end", || visit(&gate, "192.0.2.2") == "200");
    assert_eq!(visit(&gate, "192.0.2.1"), "blocked_ip");
    assert!(!gate.operate("bans --json").contains("192.0.2.2"));
}

#[test]
fn bots_and_hammering_earn_a_ban_only_when_the_config_says_so() {
    let shop = Shop::start();
    let config = Config::sale(&shop, 1).with("limits.per_ip = '1/1h'");
    let gate = Gate::start(&config);
    let misbehave = |bot: &str, hammer: &str| {
        gate.send(buy("ann").header("User-Agent", "python-requests/2").via(bot)).assert_refused(403, "blocked_agent");
        (0..5).for_each(|_| drop(gate.send(post("/buy.php?id=1001").via(hammer))));
    };

    misbehave("192.0.2.1", "192.0.2.2");
    gate.configure(config.with("filter = { ban_agents = true, ban_after = '2/1h', allow_ips = '192.0.2.3' }"));
    gate.operate("reload");
    misbehave("192.0.2.3", "127.0.0.1");
    misbehave("192.0.2.4", "2001:db8::1");

    wait_until("both bans", || [visit(&gate, "192.0.2.4"), visit(&gate, "2001:db8::2")] == ["blocked_ip"; 2]);
    let bans = gate.operate("bans");
    assert_eq!(bans.matches("automatic").count(), 2, "{bans}");
    assert!(shop.orders().is_empty());
}
