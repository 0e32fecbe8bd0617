//! `cache` routes.

use std::time::{Duration, Instant};

use crate::harness::*;

const SESSION: &str = "0123456789abcdef0123456789abcdef";

fn caching(shop: &Shop, keys: &str) -> Config {
    Config::sale(shop, 1).with(&format!("[[route]]\naction = 'cache'\npath = ['/echo.php', '/reply.php']\n{keys}"))
}

fn state(reply: &Reply) -> &str {
    reply.assert_ok().header("Stockgate-Cache").unwrap_or("none")
}

#[test]
fn a_crowd_costs_one_render_for_each_ttl() {
    let views = setting("TEST_VIEWS", 5_000) as usize;
    let shop = Shop::start();
    let gate = Gate::start(caching(&shop, "ttl = '1s'"));

    let started = Instant::now();
    let tally = Crowd { requests: views, connections: 32 }.send(&gate, |n| get("/reply.php?body=phone").buyer(n));
    let (took, renders) = (started.elapsed(), shop.requests());

    println!("{views} views in {took:?} cost {} renders", renders.len());
    assert_eq!(tally.count("200"), views);
    assert!(renders.len() as u64 <= took.as_secs() + 1, "{} renders in {took:?}", renders.len());
    assert!(renders.iter().all(|render| render.buyer.is_empty()));
}

#[test]
fn a_link_that_adds_to_the_cart_is_not_cached_after_the_sale_either() {
    let shop = Shop::start();
    let add = "[[route]]\naction = 'buy'\nparams = { add = '*' }\nitem = 'param:add'\nsold = { status = 200 }";
    let gate = Gate::start(caching(&shop, "ttl = '1h'").with(add).without("sale"));

    let replies = ["ann", "bob"].map(|buyer| gate.send(get("/echo.php?add=7").buyer(buyer)));

    assert_eq!(replies.each_ref().map(state), ["none"; 2]);
    assert_eq!(shop.requests().iter().map(|arrival| &arrival.buyer).collect::<Vec<_>>(), ["ann", "bob"]);
    assert_eq!(state(&gate.send(get("/echo.php"))), "miss");
}

#[test]
fn a_shared_page_holds_nothing_of_the_visitor_through_either_door() {
    let (shop, fastcgi) = (Shop::start(), Port::claim());
    let gate = Gate::start(caching(&shop, "ttl = '1h'").with(&format!("listen_fastcgi = '{fastcgi}'")));

    for nginx in [Nginx::before(&gate), Nginx::passing_fastcgi(&fastcgi.endpoint(), &shop, true)] {
        let ann = get("/echo.php?page=1&utm_source=secret").buyer("secret").via(address_of(7));
        let first = nginx.send(ann.header("Authorization", "Bearer secret").header("Referer", "/secret"));
        let second = nginx.send(get("/echo.php?page=1").buyer("bob"));

        assert_eq!((state(&first), state(&second)), ("miss", "hit"));
        assert_eq!(first.text(), second.text());
        assert!(!first.text().contains("secret"), "{}", first.text());
        assert_eq!(first.json()["server"]["REMOTE_ADDR"], "192.0.2.1");
        for _ in 0..2 {
            let large = nginx.send(get("/reply.php?header[]=Set-Cookie:a%3Db&body=phone&times=120000"));
            assert_eq!(large.assert_ok().header("Set-Cookie"), None);
            assert!(large.text() == "phone".repeat(120_000));
        }
    }
    assert_eq!(shop.requests().len(), 4);
}

#[test]
fn an_http_shop_is_told_the_scheme_of_a_shared_page() {
    let shop = Shop::start();
    let apache = Nginx::serving(&[(&shop, 1)]);
    let servers = format!("upstream.servers = ['{}']", apache.endpoint().url("http"));
    let gate = Gate::start(caching(&shop, "ttl = '1h'").without("upstream.root").with(&servers));

    for scheme in ["https", "http"] {
        let page = gate.send(get("/echo.php").header("X-Forwarded-Proto", scheme).via(address_of(1))).json();
        assert_eq!(page["server"]["HTTP_X_FORWARDED_PROTO"], scheme);
        assert_eq!(page["server"]["HTTP_X_FORWARDED_FOR"], "192.0.2.1");
    }
}

#[test]
fn hosts_encodings_and_queries_are_kept_apart_and_tracking_is_ignored() {
    let shop = Shop::start();
    let gate = Gate::start(caching(&shop, "ttl = '1h'"));
    let page = |more: &str| get(format!("/reply.php?gzip&body=phone{more}"));
    let different =
        [page(""), page("&colour=red"), page("").header("Host", "b.test"), page("").header("Accept-Encoding", "gzip")];

    for expected in ["miss", "hit"] {
        different.iter().for_each(|request| assert_eq!(state(&gate.send(request.clone())), expected));
    }
    assert_eq!(gate.send(page("&utm_source=mail&gclid=1")).text(), "phone");
    assert_eq!(gate.send(page("").header("Accept-Encoding", "br, gzip")).header("Content-Encoding"), Some("gzip"));
    assert_eq!(shop.requests().len(), 4);
    assert_eq!(state(&gate.send(page("").method("POST").body(""))), "none");
}

#[test]
fn two_scripts_that_nginx_chooses_for_one_url_are_kept_apart() {
    let (shop, other, fastcgi) = (Shop::start(), Shop::start_fixture("spellings"), Port::claim());
    let route = "[[route]]\naction = 'cache'\npath = '/index.php'\nttl = '1h'";
    let config = Config::sale(&shop, 1).with(route).with(&format!("listen_fastcgi = '{fastcgi}'"));
    let _gate = Gate::start(config.with(&format!("upstream.root = '{}'", shop.root().parent().unwrap().display())));
    let sites = [&shop, &other].map(|root| Nginx::passing_fastcgi(&fastcgi.endpoint(), root, true));

    for expected in ["miss", "hit"] {
        sites
            .iter()
            .for_each(|site| assert_eq!(site.send(get("/index.php")).header("Stockgate-Cache"), Some(expected)));
    }
    assert_eq!(shop.requests().len(), 2);
}

#[test]
fn an_old_copy_serves_while_the_page_refreshes_or_the_shop_is_down() {
    let mut shop = Shop::start();
    let gate = Gate::start(caching(&shop, "ttl = '100ms'"));
    let view = || gate.send(get("/echo.php?stall=render"));
    let first = view().text();

    let hold = shop.hold("render");
    wait_until("a refresh", || view().text() == first && shop.requests().len() == 2);
    assert_eq!((state(&view()), shop.requests().len()), ("stale", 2));
    hold.release();
    wait_until("the new copy", || view().text() != first);

    shop.stop();
    wait_until("a failed refresh", || view().assert_ok().status == 200 && gate.log().to_lowercase().contains("down"));
    assert_eq!(state(&view()), "stale");
}

#[test]
fn without_stale_copies_a_page_is_fetched_again() {
    let shop = Shop::start();
    let gate = Gate::start(caching(&shop, "ttl = '100ms'\nstale = 'off'"));
    let first = gate.send(get("/echo.php")).text();

    let next = wait_for("a new copy", || Some(gate.send(get("/echo.php"))).filter(|page| page.text() != first));

    assert_eq!((state(&next), shop.requests().len()), ("miss", 2));
}

#[test]
fn each_visitor_gets_only_their_own_page_again() {
    let shop = Shop::start();
    let gate = Gate::start(caching(&shop, "ttl = '1h'\nper_visitor = true"));
    let view = |buyer| get("/echo.php").buyer(buyer).cookie("PHPSESSID", SESSION);

    for expected in ["miss", "hit"] {
        for buyer in ["ann", "bob"] {
            let page = gate.send(view(buyer).header("Referer", expected));
            assert_eq!((state(&page), page.json()["cookie"]["uid"].as_str()), (expected, Some(buyer)));
        }
        assert_eq!(state(&gate.send(get("/echo.php"))), "none");
        let newcomer = gate.send(get("/reply.php?header[]=Set-Cookie:session%3Dnew").cookie("consent", 1));
        assert_eq!((state(&newcomer), newcomer.header("Set-Cookie")), ("miss", Some("session=new")));
    }
    assert_eq!(shop.requests().len(), 6);
}

#[test]
fn memory_is_capped() {
    let shop = Shop::start();
    let gate = Gate::start(caching(&shop, "ttl = '1h'").with("limits.cache_size = '1MiB'"));
    let view = |n: usize| gate.send(get(format!("/reply.php?body=x&times=200000&page={n}")));
    (0..20).for_each(|n| assert_eq!(view(n).body.len(), 200_000));

    // The cache sheds in batches, a moment after it has filled.
    wait_until("all but five pages to go", || (0..20).filter(|n| state(&view(*n)) == "hit").count() <= 5);
}

#[test]
fn a_warmed_page_is_there_for_the_first_visitor_and_is_kept_fresh_for_the_opening() {
    let shop = Shop::start();
    let warm = "warm = ['http://shop.test/reply.php?body=phone']";
    let gate = Gate::start(caching(&shop, &format!("ttl = '1h'\n{warm}")));
    shop.wait_for_requests(2);
    assert_eq!(state(&gate.send(get("/reply.php?body=phone").header("Accept-Encoding", "gzip"))), "hit");
    assert_eq!(shop.requests().len(), 2);

    let opens = jiff::Timestamp::now() + Duration::from_secs(55);
    let _soon = Gate::start(caching(&shop, &format!("ttl = '100ms'\n{warm}")).with(&format!("sale.opens = {opens}")));
    shop.wait_for_requests(6);
}
