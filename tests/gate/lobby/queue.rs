//! Places and turns.

use super::steps::*;
use crate::harness::*;

#[test]
fn late_arrivals_go_in_order_see_their_outlook_and_hear_that_it_is_sold_out() {
    let shop = Shop::start();
    let gate = Gate::start(queued_sale(&shop, 1));
    let entrants: Vec<_> = (0..5).map(|buyer| join(&gate, buyer)).collect();
    let pass = wait_for_turn(&gate, &entrants[0]);

    for (position, outlook) in [(1, "possible"), (3, "possible"), (4, "unlikely")] {
        let place = place(&gate, &entrants[position]);
        assert_eq!((&place["position"], &place["outlook"]), (&position.into(), &outlook.into()), "{place}");
        assert!(place["pass"].is_null());
    }
    gate.send(post(PASS).buyer(1)).assert_refused(404, "not_found");
    gate.send(buy_showing(1, &pass)).assert_refused(403, "pass_required");
    gate.send(buy_showing(0, &pass)).assert_sold();

    wait_for_place(&gate, &entrants[4], "state", "sold_out");
    wait_for_place(&gate, &entrants[4], "outlook", "sold_out");
    assert_eq!(shop.buyers(), ["0"]);
}

#[test]
fn a_buyer_has_one_place_however_often_they_join() {
    let shop = Shop::start();
    let gate = Gate::start(queued_sale(&shop, 1).with(UPCOMING));
    assert_eq!(gate.send(get(QUEUE)).json()["status"], "not_joined");

    let tabs = Crowd { requests: 40, connections: 8 }.send(&gate, |n| post(QUEUE).buyer("ann").via(address_of(n)));
    let again = gate.send(post(QUEUE).buyer("ann"));

    assert_eq!(tabs.count("200"), 40);
    let reloaded = gate.send(get(QUEUE).header("Cookie", cookies_of(&again))).json();
    assert_eq!((&reloaded["status"], &reloaded["joined"]), (&"entered".into(), &1.into()));
}

#[test]
fn places_are_capped_for_each_address_and_in_all() {
    let shop = Shop::start();
    let gate = Gate::start(queued_sale(&shop, 1).with("sale = { places_per_ip = 3, max_places = 4 }"));
    let from = |address, buyer: usize| post(QUEUE).buyer(buyer).via(address_of(address));

    let office = Crowd { requests: 20, connections: 10 }.send(&gate, |buyer| from(1, buyer));

    assert_eq!((office.count("200"), office.count("rate_limited")), (3, 17));
    gate.send(from(2, 100)).assert_ok();
    gate.send(from(3, 101)).assert_refused(503, "overloaded");
}

#[test]
fn a_no_show_loses_their_turn_to_the_next_and_returns_only_if_units_are_left() {
    let shop = Shop::start();
    let config = queued_sale(&shop, 1);
    let mut gate = Gate::start(config.clone().with("sale.pass_ttl = '1s'"));
    let ann = join(&gate, "ann");
    let missed = wait_for_place(&gate, &ann, "status", "admitted");
    wait_until("its end", || jiff::Timestamp::now() > text(&missed["expires"]).parse().unwrap());
    gate.restart_with(config);
    let bob = join(&gate, "bob");

    let pass = wait_for_turn(&gate, &bob);
    wait_for_place(&gate, &ann, "status", "expired");
    gate.send(buy_showing("ann", &text(&missed["pass"]))).assert_refused(403, "pass_required");
    gate.send(buy_with("bob", &format!("shop=refuse&stockgate_pass={pass}"))).assert_ok();

    gate.send(buy_showing("ann", &wait_for_turn(&gate, &ann))).assert_sold();
    assert_eq!(shop.buyers(), ["ann"]);
}

#[test]
fn a_unit_does_not_wait_for_each_of_a_crowd_that_has_gone_home() {
    let shop = Shop::start();
    let config = queued_sale(&shop, 1).with("sale.pass_ttl = '1s'\nupstream.max_in_flight = 400");
    let gate = Gate::start(config);
    // One by one, their turns would outlast any wait of these tests.
    Crowd { requests: 300, connections: 8 }.send(&gate, |buyer| post(QUEUE).buyer(buyer)).assert_only(&["200"]);
    let last = join(&gate, "last");

    wait_until("a purchase", || {
        place(&gate, &last)["pass"].as_str().is_some_and(|pass| gate.send(buy_showing("last", pass)).status == 200)
    });

    assert_eq!(shop.buyers(), ["last"]);
}

#[test]
fn a_guests_cookies_outlast_the_wait_for_the_opening() {
    let shop = Shop::start();
    let gate = Gate::start(queued_sale(&shop, 1).with("buyer.guests = true").with(UPCOMING));

    let joined = gate.send(post(QUEUE).cookie("stockgate_guest", "0123456789abcdef0123456789abcdef"));

    let cookies = joined.assert_ok().headers("Set-Cookie");
    assert!(cookies.iter().any(|line| line.starts_with("stockgate_guest=0123456789abcdef0123456789abcdef;")));
    for line in cookies {
        let seconds: u64 = line.split("; ").find_map(|part| part.strip_prefix("Max-Age=")).unwrap().parse().unwrap();
        assert!(seconds > 365 * 86_400, "{line}");
    }
}

#[test]
fn a_returned_unit_goes_to_the_next_in_line() {
    let shop = Shop::start();
    let gate = Gate::start(queued_sale(&shop, 1));
    let [ann, bob, cy] = ["ann", "bob", "cy"].map(|buyer| join(&gate, buyer));

    gate.send(buy_with("ann", &format!("shop=refuse&stockgate_pass={}", wait_for_turn(&gate, &ann)))).assert_ok();

    let pass = wait_for_turn(&gate, &bob);
    assert_eq!(place(&gate, &cy)["position"], 1);
    gate.send(buy_showing("bob", &pass)).assert_sold();
    assert_eq!(shop.buyers(), ["bob"]);
}

#[test]
fn nobody_is_let_in_while_php_has_no_worker_to_spare() {
    let shop = Shop::start();
    let gate = Gate::start(queued_sale(&shop, 5).with("upstream.max_in_flight = 1"));
    let pass = wait_for_turn(&gate, &join(&gate, "ann"));
    let hold = shop.hold("php");
    let mut click = gate.begin(buy_with("ann", &format!("stall=php&stockgate_pass={pass}")));
    shop.wait_for_requests(1);

    let bob = join(&gate, "bob");
    // The queue has looked around since bob joined once it reports this.
    gate.cli(&["pause", "--sale", "phones"]).succeeded();
    assert_eq!(wait_for_place(&gate, &bob, "state", "paused")["status"], "waiting");
    gate.cli(&["resume", "--sale", "phones"]).succeeded();
    assert_eq!(wait_for_place(&gate, &bob, "state", "open")["outlook"], "likely");
    hold.release();

    click.reply().assert_sold();
    gate.send(buy_showing("bob", &wait_for_turn(&gate, &bob))).assert_sold();
}

#[test]
fn browsing_does_not_stop_the_queue() {
    let shop = Shop::start();
    let gate = Gate::start(queued_sale(&shop, 1).with("upstream.max_in_flight = 4"));
    let _hold = shop.hold("php");
    let _browsers = [(); 8].map(|()| gate.begin(get("/echo.php?stall=php")));
    shop.wait_for_requests(2);

    gate.send(buy_showing("ann", &wait_for_turn(&gate, &join(&gate, "ann")))).assert_sold();
}

#[test]
fn an_invitation_goes_first_and_counts_once() {
    let shop = Shop::start();
    let config = queued_sale(&shop, 1).with("sale.invitations_file = 'codes.csv'").with(UPCOMING);
    let mut gate = Gate::stopped(&config);
    gate.write("codes.csv", "Code\r\nFRIEND-1\r\n");
    gate.resume();
    let invited = |buyer, code| gate.send(post(QUEUE).buyer(buyer).form(format!("invitation={code}")));
    let [ann, _] = ["ann", "bob"].map(|buyer| join(&gate, buyer));

    invited("bob", "code").assert_refused(403, "bad_invitation");
    let bob = invited("bob", "+friend-1").assert_ok().json();
    invited("cy", "FRIEND-1").assert_refused(403, "bad_invitation");
    assert_eq!((&bob["position"], bob["pass"].as_str()), (&1.into(), None));
    open(&gate, &config);

    let pass = wait_for_turn(&gate, &text(&bob["entrant"]));
    assert_eq!(place(&gate, &ann)["status"], "waiting");
    gate.send(buy_showing("bob", &pass)).assert_sold();
    assert_eq!(shop.buyers(), ["bob"]);
}

#[test]
fn a_place_that_was_left_for_an_invitation_holds_nobody_up() {
    let shop = Shop::start();
    let gate = Gate::start(queued_sale(&shop, 2).with("sale.invitations = ['FRIEND-1']"));
    gate.cli(&["pause"]).succeeded();
    wait_until("the pause to reach the queue", || gate.send(get(QUEUE)).json()["state"] == "paused");
    let [ann, bob] = ["ann", "bob"].map(|buyer| join(&gate, buyer));
    gate.send(post(QUEUE).buyer("ann").form("invitation=FRIEND-1")).assert_ok();

    gate.cli(&["resume"]).succeeded();

    for (buyer, entrant) in [("bob", bob), ("ann", ann)] {
        gate.send(buy_showing(buyer, &wait_for_turn(&gate, &entrant))).assert_sold();
    }
    assert_eq!(shop.buyers(), ["bob", "ann"]);
}

#[test]
fn a_guest_is_known_by_the_gates_own_cookie() {
    let shop = Shop::start();
    let gate = Gate::start(queued_sale(&shop, 2).with("buyer = { guests = true, holder = 'cookie:PHPSESSID' }"));
    let joined = gate.send(post(QUEUE));
    let (entrant, cookies) = (text(&joined.assert_ok().json()["entrant"]), cookies_of(&joined));
    assert_eq!(gate.send(post(QUEUE).header("Cookie", &cookies)).json()["entrant"], entrant);

    let purchase = post(format!("/buy.php?id=1001&stockgate_pass={}", wait_for_turn(&gate, &entrant)));
    gate.send(purchase.clone().cookie("PHPSESSID", "stranger")).assert_refused(403, "pass_required");
    let in_session = |id| gate.send(purchase.clone().header("Cookie", &cookies).cookie("PHPSESSID", id));
    in_session("first").assert_sold();
    in_session("second").assert_refused(409, "buyer_limit");
    assert_eq!(shop.orders().len(), 1);
}

#[test]
fn places_and_turns_survive_a_crash() {
    let shop = Shop::start();
    let config = queued_sale(&shop, 1).with(UPCOMING);
    let mut gate = Gate::start(&config);
    let entrants: Vec<_> = (0..10).map(|buyer| join(&gate, buyer)).collect();
    gate.kill();
    gate.resume();
    open(&gate, &config);
    wait_for_turn(&gate, &drawn_order(&gate)[0]);
    let places = |gate: &Gate| entrants.iter().map(|entrant| place(gate, entrant)).collect::<Vec<_>>();
    let before = places(&gate);

    gate.kill();
    gate.resume();

    assert_eq!(places(&gate), before);
    assert_eq!(before.iter().filter(|place| place["status"] == "waiting").count(), 9);
}

#[test]
fn two_gates_on_redis_run_one_queue() {
    let (shop, redis) = (Shop::start(), Redis::start());
    let config = queued_sale(&shop, 3).with(&format!("redis = '{}'\nredis_timeout = '10s'", redis.url()));
    let gates = [(); 2].map(|()| Gate::start(config.clone().with(UPCOMING)));
    for gate in &gates {
        wait_until("the queue", || gate.send(get(DRAW)).status == 200);
    }

    // More than one page of the ledger, and every buyer at both gates at once.
    let join_all =
        |door: Endpoint| Crowd { requests: 300, connections: 16 }.send(&door, |buyer| post(QUEUE).buyer(buyer));
    std::thread::scope(|scope| {
        gates
            .iter()
            .map(Gate::endpoint)
            .for_each(|door| drop(scope.spawn(move || join_all(door).assert_only(&["200"]))));
    });
    let entrants: Vec<_> = (0..300).map(|buyer| join(&gates[0], buyer)).collect();
    gates.iter().for_each(|gate| open(gate, &config));

    let order = drawn_order(&gates[0]);
    assert_eq!((order.len(), &order), (300, &drawn_order(&gates[1])));
    let passes: Vec<_> = order[..3].iter().map(|entrant| wait_for_turn(&gates[0], entrant)).collect();
    gates.iter().for_each(|gate| drop(wait_for_place(gate, &order[3], "position", 1)));
    for (entrant, pass) in order.iter().zip(passes) {
        let buyer = entrants.iter().position(|other| other == entrant).unwrap();
        gates[1].send(buy_showing(buyer, &pass)).assert_sold();
    }
    wait_for_place(&gates[0], &order[3], "state", "sold_out");
    assert_eq!(shop.orders().len(), 3);
}
