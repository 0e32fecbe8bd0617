//! `[buyer]`: who is buying, and how the gate can be sure.

use std::path::PathBuf;

use jsonwebtoken::{Algorithm, DecodingKey, Validation};

use super::node::Node;
use super::section::Section;
use super::value::{self, Parsed};
use super::{Ask, Rate, redis, reply};
use crate::php::{Expr, Selector};
use crate::sale::Extract;

#[derive(Debug, Default)]
pub struct Buyer {
    /// The first that knows the visitor decides.
    pub sources: Vec<Source>,
    /// The values that say whose cart a request is about.
    pub holder: Vec<Expr>,
    pub allows_guests: bool,
}

#[derive(Debug)]
pub enum Source {
    Claimed(Expr),
    Session(Session),
    Token(Box<Token>),
    Shop(Box<WhoAmI>),
}

#[derive(Debug)]
pub struct Session {
    pub cookie: Expr,
    pub store: SessionStore,
    pub prefix: String,
    pub id_at: Selector,
}

#[derive(Debug)]
pub enum SessionStore {
    /// With `depth` levels of folders named by the id's first characters.
    Files {
        folder: PathBuf,
        depth: usize,
    },
    Redis(Url),
}

/// May hold a password.
pub struct Url(pub String);

impl std::fmt::Debug for Url {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Url")
    }
}

pub struct Token {
    pub from: Vec<Expr>,
    pub key: DecodingKey,
    pub validation: Validation,
    pub id_at: Selector,
}

impl std::fmt::Debug for Token {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Token").field("from", &self.from).finish_non_exhaustive()
    }
}

#[derive(Debug)]
pub struct WhoAmI {
    pub ask: Ask,
    pub id: Extract,
    /// A request with none of these is nobody's, and the shop is not asked.
    pub credentials: Vec<Expr>,
    /// For one address.
    pub failures: Option<Rate>,
}

impl Source {
    /// What a request shows to be known by.
    pub fn credentials(&self) -> &[Expr] {
        match self {
            Self::Claimed(expr) | Self::Session(Session { cookie: expr, .. }) => std::slice::from_ref(expr),
            Self::Token(token) => &token.from,
            Self::Shop(who) => &who.credentials,
        }
    }
}

enum Named {
    Claimed(Expr),
    Session(Selector),
    Token(Selector),
    Shop,
}

impl Buyer {
    /// Whether a buyer's id may be no more than their word.
    pub fn takes_claims(&self) -> bool {
        self.sources.iter().any(|source| matches!(source, Source::Claimed(_)))
    }

    pub fn credentials(&self) -> impl Iterator<Item = &Expr> {
        self.sources.iter().flat_map(Source::credentials)
    }

    pub(super) fn read(section: &Section, is_needed: bool) -> Option<Self> {
        let allows_guests = section.or_default("guests", "false", value::flag);
        if is_needed && allows_guests != Some(true) {
            section.require("from", "[buyer] from = \"cookie:uid\", or pass --buyer");
        }
        let named = section.list("from", name_source).unwrap_or_default();
        if is_needed && named.iter().any(|source| matches!(source, Named::Claimed(_))) {
            section.warn(
                "from",
                "the buyer's id is only a claim: a visitor can send any value",
                "stock is safe either way, but `max_per_buyer` is only as good as the id. \"session:uid\", \
                 \"token:sub\" and \"shop\" are verified",
            );
        }
        // A preset may describe a source that the user has chosen against.
        ["session", "token", "shop"].into_iter().for_each(|key| _ = section.has(key));
        let source = |named| match named {
            Named::Claimed(expr) => Some(Source::Claimed(expr)),
            Named::Session(id_at) => section.section("session", |table| read_session(table, id_at)),
            Named::Token(id_at) => section.section("token", |table| read_token(table, id_at)),
            Named::Shop => section.section("shop", read_who_am_i),
        };
        let sources = named.into_iter().filter_map(source).collect();
        let mut buyer = Self { sources, holder: Vec::new(), allows_guests: allows_guests? };
        let usual = || Expr::parse("cookie:PHPSESSID").into_iter().chain(buyer.credentials().cloned()).collect();
        let holder: Vec<Expr> = section.list("holder", value::expression).unwrap_or_else(usual);
        // Every page is read for these, and an array is no session.
        buyer.holder = holder.into_iter().map(Expr::skipping_arrays).collect();
        Some(buyer)
    }
}

fn name_source(node: &Node) -> Parsed<Named> {
    let text = value::text(node)?;
    match text.trim().split_once(':') {
        None if text.trim() == "shop" => Ok(Named::Shop),
        Some(("session", path)) => Selector::dotted(path.trim()).map(Named::Session),
        Some(("token", path)) => Selector::dotted(path.trim()).map(Named::Token),
        _ => match Expr::parse(&text)? {
            expr if expr.wildcards() > 0 => Err("a request has one buyer; remove the `*`".into()),
            expr => Ok(Named::Claimed(expr)),
        },
    }
}

fn read_session(section: &Section, id_at: Selector) -> Option<Source> {
    let cookie =
        section.or_default("cookie", "PHPSESSID", |node| Expr::parse(&format!("cookie:{}", value::text(node)?)));
    let files = section.or_default("save_path", "/var/lib/php/sessions", |node| {
        // As in php.ini: "[DEPTH;[MODE;]]FOLDER".
        let text = value::text(node)?;
        let depth =
            text.split_once(';').map_or(Ok(0), |(depth, _)| depth.parse().map_err(|_| "write \"2;/folder\""))?;
        Ok(SessionStore::Files { folder: section.resolve(node, text.rsplit(';').next().unwrap_or_default())?, depth })
    });
    let store = section.optional("redis", redis::url).map(|url| SessionStore::Redis(Url(url))).or(files)?;
    if matches!(&store, SessionStore::Files { folder, .. } if !folder.is_dir()) {
        section.warn(
            "save_path",
            "the gate cannot see the sessions' folder",
            "set `save_path` as in php.ini, or `redis`",
        );
    }
    let usual_prefix = if matches!(store, SessionStore::Redis(_)) { "PHPREDIS_SESSION:" } else { "sess_" };
    let prefix = section.or_default("prefix", usual_prefix, value::text);
    Some(Source::Session(Session { cookie: cookie?, store, prefix: prefix?, id_at }))
}

fn read_token(section: &Section, id_at: Selector) -> Option<Source> {
    let from = section.list("from", value::expression);
    let from = from.unwrap_or_else(|| Expr::parse("header:Authorization").into_iter().collect());
    let secret = section.secret("secret", "secret_file");
    let public_key = section.optional("public_key_file", |node| Ok(section.file(node)?.into_bytes()));
    let usual = if section.has("public_key_file") { "RS256" } else { "HS256" };
    let algorithm = section.or_default("algorithm", usual, |node| {
        value::text(node)?
            .parse::<Algorithm>()
            .map_err(|_| "write HS256, RS256, ES256, EdDSA or one of their kin".into())
    });
    let (issuers, audiences) = (section.list("issuer", value::text), section.list("audience", value::text));

    let key = match (algorithm?, secret.filter(|secret| !secret.is_empty()), public_key) {
        (Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512, secret, _) => {
            secret.map(|secret| DecodingKey::from_secret(secret.as_bytes()))
        }
        (Algorithm::ES256 | Algorithm::ES384, _, pem) => pem.and_then(|pem| DecodingKey::from_ec_pem(&pem).ok()),
        (Algorithm::EdDSA, _, pem) => pem.and_then(|pem| DecodingKey::from_ed_pem(&pem).ok()),
        (_, _, pem) => pem.and_then(|pem| DecodingKey::from_rsa_pem(&pem).ok()),
    };
    if key.is_none() {
        let help =
            "under [buyer.token], set `secret` or `secret_file` for HS256, or a PEM `public_key_file` for the others";
        section.error("algorithm", "there is no key of this kind to check the token with", help);
    }
    let mut validation = Validation::new(algorithm?);
    (validation.leeway, validation.validate_nbf, validation.validate_aud) = (5, true, audiences.is_some());
    let required = [issuers.as_ref().map(|_| "iss"), audiences.as_ref().map(|_| "aud")];
    validation.required_spec_claims = required.into_iter().flatten().map(String::from).collect();
    (validation.iss, validation.aud) = (issuers.map(FromIterator::from_iter), audiences.map(FromIterator::from_iter));
    Some(Source::Token(Box::new(Token { from, key: key?, validation, id_at })))
}

fn read_who_am_i(section: &Section) -> Option<Source> {
    let ask = Ask::read(section, "path = \"/me.php\" under [buyer.shop], a page that says who is logged in");
    section.require("id", "id = { json = \"user.id\" }, where its reply has the buyer's id");
    let id = reply::read_extract(section, "id");
    let credentials = section.list("credentials", value::expression).unwrap_or_default();
    let failures = section.or_default("failures", "1/s burst 20", value::or_off(Rate::read));
    Some(Source::Shop(Box::new(WhoAmI { ask: ask?, id: id?, credentials, failures: failures? })))
}
