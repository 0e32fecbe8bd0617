//! What a sale asks of buyers before they may buy, its page, and `[captcha]`.

use std::collections::HashSet;
use std::time::Duration;

use http::Uri;

use super::buyer::Url;
use super::section::Section;
use super::value::{self, Parsed, or_off, within};

#[derive(Debug, Clone)]
pub struct Lobby {
    pub has_queue: bool,
    pub requires_pass: bool,
    pub requires_captcha: bool,
    /// How long a pass lasts, which is also a turn in the queue.
    pub pass_ttl: Duration,
    pub places_per_ip: Option<u32>,
    pub max_places: usize,
    /// In upper case.
    pub invitations: HashSet<String>,
    pub title: Option<String>,
    /// Where the page sends a buyer to buy.
    pub url: String,
    pub template: Option<String>,
}

impl Lobby {
    pub(super) fn read(sale: &Section) -> Option<Self> {
        let has_queue = sale.or_default("admission", "race", value::one_of(&[("race", false), ("queue", true)]));
        let requires_pass = sale.or_default("pass", "false", value::flag);
        let requires_captcha = sale.or_default("captcha", "false", value::flag);
        let pass_ttl = sale.or_default("pass_ttl", "2m", value::duration);
        let places_per_ip = sale.or_default("places_per_ip", "20", or_off(within(1..=1_000_000)));
        let max_places = sale.or_default("max_places", "2000000", within(1..=100_000_000));
        let inline = sale.list("invitations", |node| code(value::text(node)?.trim())).unwrap_or_default();
        let file = sale.optional("invitations_file", |node| sale.list_file(node, codes));
        if file.as_ref().is_some_and(Vec::is_empty) {
            sale.warn("invitations_file", "the file has no codes", "if it is exported, check that this worked");
        }
        let invitations: HashSet<_> = inline.into_iter().chain(file.into_iter().flatten()).collect();
        if has_queue == Some(false) && !invitations.is_empty() {
            sale.error("admission", "invitations are places in a queue", "set admission = \"queue\"");
        }
        let title = sale.optional("title", value::text);
        let url = sale.or_default("url", "/", |node| match value::text(node)? {
            url if ["/", "http://", "https://"].iter().any(|start| url.starts_with(start)) => Ok(url),
            _ => Err("write the product's page, like \"/product.php?id=1001\"".into()),
        });
        let template = sale.optional("page_template", |node| {
            let text = sale.file(node)?;
            minijinja::Environment::new().template_from_str(&text).map_err(|error| error.to_string())?;
            Ok(text)
        });
        let (has_queue, requires_captcha) = (has_queue?, requires_captcha?);
        Some(Self {
            requires_pass: requires_pass? || has_queue || requires_captcha,
            has_queue,
            requires_captcha,
            pass_ttl: pass_ttl?,
            places_per_ip: places_per_ip?,
            max_places: max_places?,
            invitations,
            title,
            url: url?,
            template,
        })
    }
}

/// One code a line. Anything more might be a title or a name, which must not become a code that anyone can guess.
fn codes(text: &str) -> Result<Vec<String>, (usize, String)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let cells = lines.map(|line| line.trim().trim_end_matches([',', ';']).trim_matches('"').trim()).zip(1..);
    let entries = cells.filter(|(cell, _)| !cell.is_empty() && !cell.starts_with('#') && !is_header(cell));
    entries.map(|(cell, line)| code(cell).map_err(|why| (line, why))).collect()
}

/// Such as `Invitation code`, `invite_codes`, or a spreadsheet's own `Column1`.
fn is_header(cell: &str) -> bool {
    let letters = cell.to_lowercase().replace([' ', '_', '-'], "");
    let subject = letters.trim_end_matches('s').trim_end_matches("code");
    ["", "invitation", "invite", "access", "coupon", "promo", "voucher", "column1", "sheet1"].contains(&subject)
}

fn code(text: &str) -> Parsed<String> {
    const SHORTEST: usize = 6;
    if text.len() >= SHORTEST && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        Ok(text.to_uppercase())
    } else {
        Err(format!("`{text}` is not a code: write one a line, of {SHORTEST} or more letters, digits, `-` and `_`"))
    }
}

#[derive(Debug)]
pub struct Captcha {
    pub widget: &'static Widget,
    pub site_key: String,
    pub secret: Url,
    pub verify_url: Uri,
    pub timeout: Duration,
    /// The sites on which a solution counts; none means any that the provider accepts.
    pub hostnames: Vec<String>,
}

/// How a provider's widget is put on a page, and where its answers are checked.
#[derive(Debug)]
pub struct Widget {
    pub script: &'static str,
    pub class: &'static str,
    /// The form field that it fills in.
    pub field: &'static str,
    verify_url: &'static str,
}

const WIDGETS: &[(&str, &Widget)] = &[
    (
        "turnstile",
        &Widget {
            script: "https://challenges.cloudflare.com/turnstile/v0/api.js",
            class: "cf-turnstile",
            field: "cf-turnstile-response",
            verify_url: "https://challenges.cloudflare.com/turnstile/v0/siteverify",
        },
    ),
    (
        "hcaptcha",
        &Widget {
            script: "https://js.hcaptcha.com/1/api.js",
            class: "h-captcha",
            field: "h-captcha-response",
            verify_url: "https://api.hcaptcha.com/siteverify",
        },
    ),
    (
        "recaptcha",
        &Widget {
            script: "https://www.google.com/recaptcha/api.js",
            class: "g-recaptcha",
            field: "g-recaptcha-response",
            verify_url: "https://www.google.com/recaptcha/api/siteverify",
        },
    ),
];

impl Captcha {
    pub(super) fn read(section: &Section) -> Option<Self> {
        let widget = section.required(
            "provider",
            "provider = \"turnstile\", \"hcaptcha\" or \"recaptcha\"",
            value::one_of(WIDGETS),
        );
        let site_key = section.required("site_key", "the provider's public site key", value::text);
        let secret = section.secret("secret", "secret_file");
        if !section.has("secret_file") {
            section.require("secret", "the provider's secret key, or `secret_file`");
        }
        let verify_url = section.or_default("verify_url", widget.unwrap_or(WIDGETS[0].1).verify_url, |node| {
            let url =
                value::text(node)?.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
            url.ok_or_else(|| "write a whole URL, like \"https://example.com/siteverify\"".into())
        });
        let timeout = section.or_default("timeout", "5s", value::duration);
        let hostnames = section.list("hostnames", value::text).unwrap_or_default();
        Some(Self {
            widget: widget?,
            site_key: site_key?,
            secret: Url(secret?),
            verify_url: verify_url?,
            timeout: timeout?,
            hostnames,
        })
    }
}
