//! Address lists, user agents, and whose word on an address counts.

use std::fmt::Write;
use std::net::Ipv4Addr;

use crate::harness::*;

#[track_caller]
fn assert_blocks(gate: &Gate, blocked: &[&str], passed: &[&str]) {
    for (addresses, outcome) in [(blocked, "blocked_ip"), (passed, "200")] {
        for address in addresses {
            assert_eq!(gate.send(get("/echo.php").via(address)).outcome(), outcome, "{address}");
        }
    }
}

#[test]
fn denied_addresses_are_kept_off_the_whole_site_unless_allowed() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with(
        r#"filter.deny_ips = ["203.0.113.0/24", "192.0.2.10-192.0.2.20", "198.51.100.1", "2001:db8:1::/48"]
        filter.allow_ips = "203.0.113.9""#,
    ));

    assert_blocks(
        &gate,
        &["203.0.113.255", "::ffff:203.0.113.1", "192.0.2.10", "192.0.2.20", "198.51.100.1", "2001:db8:1:2::3"],
        &["203.0.113.9", "192.0.2.9", "192.0.2.21", "198.51.100.2", "2001:db8:2::1"],
    );
    gate.send(buy("ann").via("203.0.113.1")).assert_refused(403, "blocked_ip");
}

#[test]
fn lists_come_from_files_as_they_are_published() {
    let shop = Shop::start();
    let files = "filter = { deny_ips_file = 'deny.txt', allow_ips_file = 'allow.txt' }";
    let mut gate = Gate::stopped(Config::sale(&shop, 1).with(files));
    let mut list = "Bad networks\r\n# updated daily\n203.0.113.0/24 ; SBL1\r\n\n192.0.2.1, 2001:db8::1\n".to_owned();
    for number in 0..100_000 {
        writeln!(list, "{}", Ipv4Addr::from_bits(0x0a00_0000 + number * 2)).unwrap();
    }
    gate.write("deny.txt", list);
    gate.write("allow.txt", "203.0.113.9 # the office");
    gate.resume();

    assert_blocks(&gate, &["203.0.113.1", "192.0.2.1", "2001:db8::1", "10.3.13.62"], &["203.0.113.9", "10.3.13.61"]);
}

#[test]
fn the_address_is_read_from_the_right_past_trusted_proxies() {
    let shop = Shop::start();
    let proxies = "trusted_proxies = ['127.0.0.1', '10.0.0.0/8']\nfilter.deny_ips = '203.0.113.1'";
    let gate = Gate::start(Config::sale(&shop, 1).with(proxies));

    assert_blocks(
        &gate,
        &["192.0.2.1, 203.0.113.1", "junk, 203.0.113.1, 10.0.0.5"],
        &["203.0.113.1, 192.0.2.1", "203.0.113.1, 192.0.2.1, 10.0.0.5"],
    );
    let two_headers = get("/echo.php").via("192.0.2.1").another_header("X-Forwarded-For", "203.0.113.1");
    gate.send(two_headers).assert_refused(403, "blocked_ip");
}

#[test]
fn an_untrusted_peer_is_not_believed_and_the_log_says_so() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("trusted_proxies = '10.0.0.0/8'"));

    let seen = gate.send(get("/echo.php").via("192.0.2.7").header("X-Forwarded-Proto", "https")).json();

    assert_eq!(seen["server"]["REMOTE_ADDR"], "127.0.0.1");
    assert_eq!(seen["server"].get("HTTPS"), None);
    gate.expect_log("X-Forwarded-For");
}

#[test]
fn script_clients_may_browse_but_not_buy() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5));

    for agent in ["python-requests/2.31.0", "Scrapy/2.11", "Wget/1.21.3", "Go-http-client/1.1", "libwww-perl/6.68"] {
        gate.send(buy("ann").header("User-Agent", agent)).assert_refused(403, "blocked_agent");
        gate.send(get("/echo.php").header("User-Agent", agent)).assert_ok();
    }
    for (buyer, agent) in ["curl/8.5.0", "okhttp/4.12.0", "Shop/3 CFNetwork/1494 Darwin/23"].into_iter().enumerate() {
        gate.send(buy(buyer).header("User-Agent", agent)).assert_sold();
    }
}

#[test]
fn own_agent_patterns_replace_the_default() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 5).with(r"filter.deny_agents = ['^sniper/\d']"));

    gate.send(buy("ann").header("User-Agent", "SNIPER/2")).assert_refused(403, "blocked_agent");
    gate.send(buy("ann").header("User-Agent", "Wget/1.21.3")).assert_sold();

    gate.restart_with(Config::sale(&shop, 5).with("filter.deny_agents = []"));
    gate.send(buy("bob").header("User-Agent", "Wget/1.21.3")).assert_sold();
}
