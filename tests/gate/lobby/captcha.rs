//! Captchas, against `tests/shops/siteverify`, which answers as the providers document.

use super::steps::*;
use crate::harness::*;

pub struct Provider {
    nginx: Nginx,
    php: Shop,
}

impl Provider {
    pub fn start() -> Self {
        let php = Shop::start_fixture("siteverify");
        Self { nginx: Nginx::serving(&[(&php, 1)]), php }
    }

    pub fn guarding(&self, config: Config, name: &str) -> Config {
        let url = self.nginx.endpoint().url("http");
        config.with("sale.captcha = true").with(&format!(
            "[captcha]\nprovider = '{name}'\nsite_key = 'site'\nsecret = 'a&b'\nhostnames = ['shop.test']
            timeout = '20s'\nverify_url = '{url}/siteverify.php?stall=check'"
        ))
    }
}

fn apply(gate: &Gate, path: &str, form: &str) -> Reply {
    gate.send(post(path).buyer("ann").via(address_of(1)).form(form))
}

#[test]
fn a_pass_needs_a_fresh_solution_from_this_site() {
    let (shop, provider) = (Shop::start(), Provider::start());
    let widgets = [("turnstile", "cf-turnstile"), ("hcaptcha", "h-captcha"), ("recaptcha", "g-recaptcha")];
    for (name, widget) in widgets {
        let gate = Gate::start(provider.guarding(Config::sale(&shop, 1), name));
        for form in ["", "captcha=wrong", &format!("captcha=elsewhere-{name}")] {
            apply(&gate, PASS, form).assert_refused(403, "captcha_failed");
        }
        let low_score = apply(&gate, PASS, &format!("captcha=lowscore-{name}")).outcome();
        assert_eq!(low_score, if name == "recaptcha" { "captcha_failed" } else { "200" });
        gate.send(buy("ann")).assert_refused(403, "pass_required");

        let solved = format!("{widget}-response=good-{name}");
        let pass = text(&apply(&gate, PASS, &solved).assert_ok().json()["pass"]);
        apply(&gate, PASS, &solved).assert_refused(403, "captcha_failed");
        gate.send(buy_showing("ann", &pass)).assert_sold();
    }
    assert_eq!(shop.orders().len(), 3);
}

#[test]
fn a_provider_that_fails_lets_nobody_in_and_blames_no_visitor() {
    let (shop, mut provider) = (Shop::start(), Provider::start());
    let config = provider.guarding(Config::sale(&shop, 1), "turnstile");
    let mut gate = Gate::start(&config);
    for form in ["captcha=internal-1", "captcha=garbage-1"] {
        apply(&gate, PASS, form).assert_refused(503, "overloaded");
    }

    gate.restart_with(config.clone().with("captcha.secret = 'mistyped'"));
    apply(&gate, PASS, "captcha=good-1").assert_refused(503, "overloaded");
    gate.expect_log("invalid-input-secret");

    gate.restart_with(config.with("captcha.timeout = '200ms'"));
    let _hold = provider.php.hold("check");
    apply(&gate, PASS, "captcha=good-2").assert_refused(503, "overloaded");
    gate.expect_log("did not answer in time");

    provider.php.stop();
    drop(provider);
    apply(&gate, PASS, "captcha=good-3").assert_refused(503, "overloaded");
}

#[test]
fn a_place_in_the_queue_needs_one_solution() {
    let (shop, provider) = (Shop::start(), Provider::start());
    let gate = Gate::start(provider.guarding(queued_sale(&shop, 1), "turnstile").with(UPCOMING));

    apply(&gate, QUEUE, "").assert_refused(403, "captcha_failed");
    assert_eq!(apply(&gate, QUEUE, "captcha=good-1").json()["status"], "entered");
    assert_eq!(apply(&gate, QUEUE, "").json()["status"], "entered");

    assert_eq!(provider.php.requests().len(), 1);
}
