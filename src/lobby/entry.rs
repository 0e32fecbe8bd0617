//! Asking for a pass, and what that has in common with joining a queue.

use compact_str::CompactString;
use serde_json::json;

use super::{JSON, Lobby, PRIVATE, Reply};
use crate::clock;
use crate::config::{Code, Sale};
use crate::gate::{Refusal, Rules, Visit};
use crate::php::{Expr, Head, View};
use crate::sale::party::lasting_pseudonym;
use crate::sale::pass::{GUEST_COOKIE, PASS_NAME, Secrets, expiry};
use crate::sale::{Millis, Phase, millis};

const A_WEEK: Millis = 7 * 86_400_000;

/// A buyer who is asking to be let in.
pub(super) struct Applicant {
    pub buyer: CompactString,
    pub secrets: Secrets,
    pub invitation: Option<String>,
    solution: Vec<u8>,
    pub cookies: Vec<String>,
}

impl Lobby {
    pub(super) async fn give_pass(&self, rules: &Rules, sale: &Sale, visit: &mut Visit) -> Result<Reply, Refusal> {
        if sale.schedule.phase(clock::now()) == Phase::Upcoming {
            return Err(Code::NotOpen.into());
        }
        let mut applicant = self.applicant(rules, sale, visit).await?;
        self.check_captcha(rules, sale, &applicant, &visit.head).await?;
        let (secrets, expires) = (&applicant.secrets, clock::now() + millis(sale.lobby.pass_ttl));
        let pass = secrets.pass(&secrets.entrant(&applicant.buyer), expires);
        applicant.cookies.push(pass_cookie(sale, &pass, expires, &visit.head));
        let body = json!({"pass": pass, "expires": clock::show(expires)}).to_string();
        Ok(Reply { cookies: applicant.cookies, ..Reply::new(JSON, PRIVATE, body) })
    }

    pub(super) async fn applicant(&self, rules: &Rules, sale: &Sale, visit: &mut Visit) -> Result<Applicant, Refusal> {
        if sale.schedule.phase(clock::now()) == Phase::Closed {
            return Err(Code::Closed.into());
        }
        let party = self.gate.screen_applicant(rules, visit).await?;
        let view = View::new(&visit.head, visit.head.target.path(), visit.body.bytes());
        let field = |name: &str| {
            let values = Expr::param(name).ok()?.read(&view).ok()?;
            values.0.first().map(|value| value.text.to_vec()).filter(|text| !text.is_empty())
        };
        let widget_field = rules.config.captcha.as_ref().and_then(|captcha| field(captcha.widget.field));
        let invitation = field("invitation").map(|code| String::from_utf8_lossy(&code).trim().to_uppercase());

        let mut cookies = Vec::new();
        let buyer = match party.buyer {
            Some(buyer) => buyer,
            None if !rules.config.buyer.allows_guests => return Err(Code::NoBuyer.into()),
            None => {
                let guest = guest_name(&visit.head)?;
                // Also one that they have, which an earlier sale gave them and which might lapse before their turn.
                cookies.push(remember_cookie(sale, GUEST_COOKIE, &guest, &visit.head));
                lasting_pseudonym(guest.as_bytes())
            }
        };
        let controls = self.gate.controls.load();
        if controls.banned_buyers.contains(&buyer) {
            return Err(Code::BlockedBuyer.into());
        }
        let secrets = controls.secrets_of(&sale.name).ok_or(Code::StoreUnavailable)?.clone();
        Ok(Applicant {
            buyer,
            secrets,
            invitation,
            solution: field("captcha").or(widget_field).unwrap_or_default(),
            cookies,
        })
    }

    pub(super) async fn check_captcha(
        &self,
        rules: &Rules,
        sale: &Sale,
        applicant: &Applicant,
        head: &Head,
    ) -> Result<(), Code> {
        match rules.config.captcha.as_ref().filter(|_| sale.lobby.requires_captcha) {
            Some(captcha) => self.verifier.verify(captcha, &applicant.solution, head.client).await,
            None => Ok(()),
        }
    }
}

/// When the pass in the visitor's cookie says that it ends. Only a purchase checks that it is theirs.
pub(super) fn shown_pass(sale: &Sale, head: &Head) -> Reply {
    let pass = head.cookie(&format!("{PASS_NAME}_{}", sale.name)).and_then(|pass| std::str::from_utf8(pass).ok());
    Reply::new(JSON, PRIVATE, json!({"expires": pass.and_then(expiry).map(clock::show)}).to_string())
}

pub(super) fn pass_cookie(sale: &Sale, pass: &str, expires: Millis, head: &Head) -> String {
    set_cookie(&format!("{PASS_NAME}_{}", sale.name), pass, expires - clock::now(), head)
}

/// It lasts until a week after the opening, or from now.
pub(super) fn remember_cookie(sale: &Sale, name: &str, value: &str, head: &Head) -> String {
    let until_opening = sale.schedule.opens.map_or(0, |opens| (opens - clock::now()).max(0));
    set_cookie(name, value, until_opening + A_WEEK, head)
}

/// The one in their cookie, if it is fit to be sent back, or else a new one.
fn guest_name(head: &Head) -> Result<String, Code> {
    if let Some(name) = head.cookie(GUEST_COOKIE).filter(|name| name.iter().all(u8::is_ascii_alphanumeric)) {
        return Ok(String::from_utf8_lossy(name).into_owned());
    }
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|_| Code::Overloaded)?;
    Ok(hex::encode(random))
}

fn set_cookie(name: &str, value: &str, lasting: Millis, head: &Head) -> String {
    let secure = if head.https { "; Secure" } else { "" };
    format!("{name}={value}; Max-Age={}; Path=/; HttpOnly; SameSite=Lax{secure}", lasting / 1000 + 1)
}
