//! The codes with which the gate answers in the shop's place, and `[refusal.CODE]`, which replaces those answers.

use http::{HeaderName, HeaderValue, StatusCode, header};

use super::section::Section;
use super::value;

macro_rules! codes {
    ($($variant:ident $name:literal $status:literal $message:literal,)*) => {
        /// Also the metric's label and the log's field.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Code { $($variant,)* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn status(self) -> StatusCode {
                StatusCode::from_u16(match self { $(Self::$variant => $status,)* }).unwrap_or_default()
            }

            /// Needs no escaping in JSON or HTML, so that templates can take it as it is.
            pub fn message(self) -> &'static str {
                match self { $(Self::$variant => $message,)* }
            }
        }
    };
}

codes! {
    BadRequest "bad_request" 400 "The request could not be understood.",
    TooLarge "too_large" 413 "The request is too large.",
    TooSlow "too_slow" 408 "The request took too long to arrive.",
    NoBuyer "no_buyer" 401 "Please sign in to buy this item.",
    BlockedIp "blocked_ip" 403 "Requests from your network are not accepted.",
    BlockedAgent "blocked_agent" 403 "Please use a browser to buy this item.",
    BlockedBuyer "blocked_buyer" 403 "This account cannot take part in the sale.",
    Denied "denied" 403 "This request is not available during the sale.",
    NotOpen "not_open" 403 "The sale has not started yet.",
    PassRequired "pass_required" 403 "You need a valid pass for this sale. Please go back to its page.",
    CaptchaFailed "captcha_failed" 403 "Please solve the captcha, and try again.",
    BadInvitation "bad_invitation" 403 "This invitation code is unknown, or has been used.",
    Closed "closed" 410 "The sale is over.",
    NotFound "not_found" 404 "There is no such page.",
    SoldOut "sold_out" 409 "Sorry, this item is sold out.",
    AllHeld "all_held" 409 "Other buyers hold every unit. Some may come back, so try again shortly.",
    BuyerLimit "buyer_limit" 409 "You have reached the limit for this item, or your order is already under way.",
    RateLimited "rate_limited" 429 "Too many requests. Please wait a moment.",
    Overloaded "overloaded" 503 "The shop is very busy. Please try again shortly.",
    Paused "paused" 503 "The sale is paused. Please try again shortly.",
    StoreUnavailable "store_unavailable" 503 "Orders cannot be taken right now. Please try again shortly.",
    ShopUnreachable "shop_unreachable" 502 "The shop cannot be reached. Please try again shortly.",
    OutcomeUnknown "outcome_unknown" 504 "The shop did not answer. If you were ordering, check your orders before you try again.",
}

/// The parts of a refusal that the operator replaces.
#[derive(Debug, Clone, Default)]
pub struct Replacement {
    pub status: Option<StatusCode>,
    pub headers: Vec<(HeaderName, String)>,
    pub body: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Replacements {
    default: Option<Replacement>,
    by_code: Vec<(Code, Replacement)>,
}

impl Replacements {
    /// What applies to the code, the most general first.
    pub fn layers(&self, code: Code) -> impl Iterator<Item = &Replacement> {
        let own = self.by_code.iter().filter(move |(other, _)| *other == code);
        self.default.iter().chain(own.map(|(_, replacement)| replacement))
    }

    pub fn is_empty(&self) -> bool {
        self.default.is_none() && self.by_code.is_empty()
    }

    pub(super) fn read(section: &Section) -> Option<Self> {
        let read = |key| if section.has(key) { section.section(key, Replacement::read) } else { None };
        let default = read("default");
        Some(Self { default, by_code: Code::ALL.iter().filter_map(|&code| Some((code, read(code.name())?))).collect() })
    }
}

impl Replacement {
    fn read(section: &Section) -> Option<Self> {
        let status =
            section.optional("status", value::within(200..=599)).and_then(|code| StatusCode::from_u16(code).ok());
        let headers = section.map("headers", |name, node| {
            let name = HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a header name"))?;
            if [header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::CACHE_CONTROL].contains(&name) {
                return Err(format!("the gate sets {name} itself"));
            }
            let text = value::text(node)?;
            HeaderValue::try_from(&text).map_err(|_| "a header's value is one line")?;
            Ok((name, text))
        });
        let inline = section.optional("body", value::text);
        let file = section.optional("body_file", |node| section.file(node));
        if inline.is_some() && file.is_some() {
            section.error("body_file", "there are two bodies", "keep `body` or `body_file`");
        }
        Some(Self { status, headers, body: inline.or(file) })
    }
}
