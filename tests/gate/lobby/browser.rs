//! The script and the sale's page, in a real browser, against the example shop.

use std::time::Duration;

use jiff::Timestamp;
use rustix::process::Signal;

use super::captcha::Provider;
use super::steps::*;
use crate::harness::*;

const PHONE: &str = "form:first-child";
const NOTE: &str = ".stockgate-note";
const GREY: &str = "button[aria-disabled=true]";
const SERVER_BLOCK: &str = r#"
    types { text/css css; text/javascript js; }
    sub_filter '</title>' '</title><script src="/_stockgate/stockgate.js" data-sale="phones" data-item="1001"
        data-button="main > form:first-child button" data-cooldown="60" defer></script>';"#;

fn storefront(gate: &Gate) -> Nginx {
    let nginx = Nginx::before_all(&[gate], SERVER_BLOCK);
    nginx.publish("shop.css", include_str!("../../../examples/shop/shop.css"));
    nginx.publish("shop.js", include_str!("../../../examples/shop/shop.js"));
    nginx
}

fn customer(nginx: &Nginx, uid: u32) -> Browser {
    Browser::open(&format!("{}/login.php?uid={uid}", nginx.endpoint().url("http")))
}

/// The pages have been told of a distant opening, so they are loaded again.
fn open_shortly(gate: &Gate, config: &Config, browsers: &[&Browser]) {
    let opens = Timestamp::now() + Duration::from_secs(3);
    gate.configure(config.clone().with(&format!("sale.opens = {opens}")));
    gate.signal(Signal::HUP);
    wait_until("the reload", || !text(&gate.send(get(STATE)).json()["opens"]).starts_with("2999"));
    browsers.iter().for_each(|browser| browser.reload());
}

fn wait_until_awake(browser: &Browser) {
    let script = "return document.querySelector('button:not([aria-disabled=true]) + [data-step=open]') !== null";
    wait_until("the button to wake", || browser.evaluate(script) == true);
}

#[test]
fn the_button_wakes_at_the_opening_fetches_its_pass_and_rests_after_a_click() {
    let shop = Shop::start_example();
    let config = Config::sale(&shop, 2).with("sale.pass = true").with(UPCOMING);
    let gate = Gate::start(&config);
    let nginx = storefront(&gate);
    let ann = customer(&nginx, 1);
    ann.expect_containing(NOTE, "Opens in");
    ann.expect(GREY, &["Buy"]);
    ann.click(PHONE, "Buy");
    ann.screenshot("shop-countdown");
    assert_eq!(ann.errors(), [""; 0]);

    open_shortly(&gate, &config, &[&ann]);
    wait_until_awake(&ann);
    ann.click(PHONE, "Buy");
    ann.expect_containing("output", "It's yours!");
    ann.expect(GREY, &["Buy"]);
    ann.click(PHONE, "Buy");

    let pass = text(&gate.send(post(PASS).buyer(2)).json()["pass"]);
    gate.send(buy_showing(2, &pass)).assert_sold();
    ann.expect_containing(NOTE, "Sold out");
    assert_eq!(ann.errors(), [""; 0]);
    assert_eq!(shop.sql("SELECT uid FROM orders ORDER BY id").concat(), ["1", "2"]);
}

#[test]
fn a_queued_buyer_is_let_in_and_buys_and_another_hears_that_it_is_sold_out() {
    let shop = Shop::start_example();
    let sale = "sale = { title = 'Comet X launch', invitations = ['FRIEND-1'] }";
    let config = queued_sale(&shop, 1).with(sale).with(UPCOMING);
    let gate = Gate::start(&config);
    let nginx = storefront(&gate);
    let [ann, bob] = [1, 2].map(|uid| customer(&nginx, uid));
    for (browser, scheme) in [(&ann, "light"), (&bob, "dark")] {
        browser.emulate_phone(scheme);
        browser.click(NOTE, "Join the queue");
        browser.expect("h2", &["Enter the draw"]);
    }
    ann.fill("[name=invitation]", "wrong");
    ann.click("form", "Join the queue");
    ann.expect_containing("[role=alert]", "invitation code is unknown");
    ann.screenshot("join");
    assert_eq!(ann.errors().len(), 1);
    ann.fill("[name=invitation]", "friend-1");
    ann.click("form", "Join the queue");
    ann.expect("[data-field=position]", &["1"]);
    bob.click("form", "Join the queue");
    bob.expect("h2", &["You are in the draw"]);
    bob.evaluate("document.querySelector('details').open = true");
    bob.expect("[data-field=commitment]", &[&text(&gate.send(get(DRAW)).json()["commitment"])]);
    bob.expect("[data-field=entrant]", &[&join(&gate, 2)]);
    bob.click("footer", "中文");
    bob.expect("h2", &["您已参加抽签"]);

    open_shortly(&gate, &config, &[&ann, &bob]);
    bob.screenshot("entered");
    ann.expect("h2", &["It is your turn"]);
    bob.expect("[data-field=position]", &["1"]);
    ann.screenshot("turn");
    bob.screenshot("waiting");
    ann.click("main", "Go and buy");
    ann.expect_containing(NOTE, "It is your turn");
    ann.screenshot("shop-turn");
    ann.click(PHONE, "Buy");

    ann.expect_containing("output", "It's yours!");
    bob.expect("h2", &["已售罄"]);
    bob.screenshot("sold-out");
    assert_eq!([ann.errors(), bob.errors()].concat(), [""; 0]);
    assert_eq!(shop.sql("SELECT uid FROM orders").concat(), ["1"]);
}

#[test]
fn a_captcha_on_a_replaced_page_wakes_the_button() {
    let (shop, provider) = (Shop::start_example(), Provider::start());
    let config = Config::sale(&shop, 1).with("sale.page_template = 'ours.html'");
    let mut gate = Gate::stopped(provider.guarding(config, "turnstile"));
    // A plain field stands in for the provider's widget.
    gate.write(
        "ours.html",
        r#"<!doctype html><script type="module" src="/_stockgate/page.js"></script><body data-sale="{{ sale }}">
        <form data-when="verify" hidden><input name="{{ captcha.field }}"><button>Go</button></form>
        <p data-when="refused" hidden>No</p><a data-when="open" href="{{ url }}" hidden>Buy it</a>"#,
    );
    gate.resume();
    let nginx = storefront(&gate);
    let ann = customer(&nginx, 1);

    ann.click(NOTE, "Verify to buy");
    ann.click("form", "Go");
    ann.expect("p", &["No"]);
    ann.fill("input", "good-1");
    ann.click("form", "Go");
    ann.click("body", "Buy it");
    wait_until_awake(&ann);
    ann.click(PHONE, "Buy");

    ann.expect_containing("output", "It's yours!");
    assert_eq!(shop.sql("SELECT uid FROM orders").concat(), ["1"]);
}
