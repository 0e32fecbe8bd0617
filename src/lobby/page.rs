//! The built-in sale page, and the script for the shop's own pages.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use compact_str::CompactString;
use dashmap::DashMap;
use http::header;
use minijinja::{AutoEscape, Environment, context};

use super::{Lobby, Reply};
use crate::config::{Code, Sale};
use crate::gate::Rules;
use crate::php::Head;

const TEMPLATE: &str = include_str!("page.html");
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";
const LANGUAGES: [&str; 2] = ["en", "zh"];

/// Each sale's page in each language, and the config that it was made from.
#[derive(Default)]
pub struct Rendered(DashMap<(CompactString, &'static str), (Weak<Sale>, Bytes)>);

impl Rendered {
    pub(super) fn sweep(&self) {
        self.0.retain(|_, (sale, _)| sale.strong_count() > 0);
    }
}

pub(super) fn file(name: &str) -> Result<Reply, Code> {
    let (content_type, text) = match name {
        "stockgate.js" => (JAVASCRIPT, include_str!("stockgate.js")),
        "follow.js" => (JAVASCRIPT, include_str!("follow.js")),
        "page.js" => (JAVASCRIPT, include_str!("page.js")),
        "page.css" => ("text/css; charset=utf-8", include_str!("page.css")),
        _ => return Err(Code::NotFound),
    };
    Ok(Reply::new(content_type, "public, max-age=300", text))
}

impl Lobby {
    pub(super) fn page(&self, rules: &Rules, sale: &Arc<Sale>, head: &Head) -> Result<Reply, Code> {
        let key = (sale.name.clone(), language(head));
        let kept =
            self.pages.0.get(&key).filter(|kept| kept.0.as_ptr() == Arc::as_ptr(sale)).map(|kept| kept.1.clone());
        let html = match kept {
            Some(html) => html,
            None => {
                let html = Bytes::from(render(rules, sale, key.1).unwrap_or_else(|error| {
                    tracing::error!(%error, sale = %sale.name, "the sale's page_template failed");
                    "The sale's page cannot be shown.".into()
                }));
                self.pages.0.insert(key, (Arc::downgrade(sale), html.clone()));
                html
            }
        };
        // Not for a CDN to share, since its language is the visitor's.
        Ok(Reply::new("text/html; charset=utf-8", "private, max-age=60", html))
    }
}

/// `?lang=`, or else the first in Accept-Language that the page comes in.
fn language(head: &Head) -> &'static str {
    let asked =
        head.parameter("lang").into_iter().chain(head.header(&header::ACCEPT_LANGUAGE).split(|&byte| byte == b','));
    let known = |tag: &[u8]| {
        LANGUAGES
            .into_iter()
            .find(|known| tag.trim_ascii().get(..2).is_some_and(|start| start.eq_ignore_ascii_case(known.as_bytes())))
    };
    asked.filter_map(known).next().unwrap_or(LANGUAGES[0])
}

fn render(rules: &Rules, sale: &Sale, lang: &str) -> Result<String, minijinja::Error> {
    let (lobby, mut environment) = (&sale.lobby, Environment::new());
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    let captcha = rules.config.captcha.as_ref().filter(|_| lobby.requires_captcha).map(|captcha| {
        let (widget, site_key) = (captcha.widget, captcha.site_key.clone());
        context! { script => widget.script, class => widget.class, field => widget.field, site_key }
    });
    let values = context! {
        lang,
        captcha,
        sale => sale.name.to_string(),
        title => lobby.title.clone().unwrap_or_else(|| sale.name.to_string()),
        url => lobby.url.clone(),
        queue => lobby.has_queue,
        invitations => !lobby.invitations.is_empty(),
    };
    environment.render_str(lobby.template.as_deref().unwrap_or(TEMPLATE), values)
}
