//! `stockgate explain`.

use super::*;

const PURCHASE: &str = "explain http://shop.test/buy.php?id=1001 -b uid=Ann";

#[test]
fn explaining_spends_no_stock_and_no_limit() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("limits = { per_buyer = '1/1h', per_ip = '1/1h' }"));

    for _ in 0..3 {
        assert_says(&gate.operate(PURCHASE), "item 1001 x 1 (sale phones, 1 available) buyer ann verdict purchase");
    }

    assert!(gate.status()["requests"].as_object().unwrap().values().all(|count| count == 0));
    assert!(shop.requests().is_empty());
    gate.send(buy("ann")).assert_sold();
    gate.expect_counts("1001", Counts::available(0).sold(1));
    assert_says(&gate.operate(PURCHASE), "verdict sold_out");
    gate.operate("stock add 1001 1");
    assert_says(&gate.operate(PURCHASE), "verdict rate_limited");
}

#[test]
fn the_config_alone_will_do_and_no_state_is_made() {
    let shop = Shop::start();
    let gate = Gate::stopped(Config::sale(&shop, 4).with("shadow = true"));

    let explained = gate.operate(PURCHASE);

    for expected in
        ["by the config alone", "request GET /buy.php?id=1001", "4 available", "verdict purchase", "Shadow mode is on"]
    {
        assert_says(&explained, expected);
    }
    assert!(!gate.path("state").exists());
}

#[test]
fn curls_words_are_read_as_curl_reads_them() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 100).with("filter.deny_ips = '192.0.2.9'"));
    let file = format!("@{}", gate.write("body.txt", "id=1001\n").display());
    let requests: [(&[&str], &str); 13] = [
        (&["-d", "id=1001", "-b", "uid=1", "-sS", "--compressed"], "purchase"),
        (&["-d", &file, "-H", "Cookie: a=b; uid=2", "-e", "/", "-H", "Accept;"], "purchase"),
        (&["-F", "id=1001", "-b", "a=b", "-b", "uid=3"], "purchase"),
        (&["--json", r#"{"id":1001}"#, "-b", "uid=4", "-X", "PUT"], "purchase"),
        (&["-G", "--data-urlencode", "id=1001", "-b", "uid=5", "-u", "a:b"], "purchase"),
        (&["--data-binary", &file, "-b", "uid=6"], "bad_request"),
        (&["--data-raw", "id=01001", "-b", "uid=6"], "bad_request"),
        (&["-I", "-G", "-d", "id=1001", "-b", "uid=6"], "bad_request"),
        (&["-d", "id=1001", "-d", "num=2", "-b", "uid=6"], "buyer_limit"),
        (&["-d", "id=1001"], "no_buyer"),
        (&["-d", "id=1001", "-A", "python-requests/2"], "blocked_agent"),
        (&["-d", "id=1001", "-H", "X-Forwarded-For: 192.0.2.9"], "blocked_ip"),
        (&["-d", "id=7"], "ordinary"),
    ];

    for (options, verdict) in requests {
        let url = format!("http://{}/buy.php", gate.endpoint());
        let words = [&[url.as_str(), "-o", "/dev/null", "-w", "%header{stockgate-refusal}"], options].concat();
        let explained = gate.cli(&[&["explain", "curl"], &words[..]].concat()).succeeded().stdout;
        let refusal = run(program("curl").args(["-q", "--noproxy", "*"]).args(words)).succeeded().stdout;

        assert_says(&explained, &format!("verdict {verdict}:"));
        assert_eq!(refusal, if matches!(verdict, "purchase" | "ordinary") { "" } else { verdict }, "{options:?}");
    }
    assert_eq!(shop.units_ordered("1001"), 5);
}
