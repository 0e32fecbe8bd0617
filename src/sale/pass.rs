//! A sale's secrets, and the passes that they sign.

use compact_str::{CompactString, format_compact};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::{Book, Id, Millis, Record, Transition};

pub const PASS_NAME: &str = "stockgate_pass";
/// Lets a guest who has no session yet hold a pass, or a place in a queue.
pub const GUEST_COOKIE: &str = "stockgate_guest";

/// A buyer's name in one sale. It can be published, since nobody can tell whose it is.
pub type Entrant = [u8; 12];

/// Made once for each sale, by whichever gate is first.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Secrets {
    pub sale: CompactString,
    /// Never leaves the ledger.
    #[serde(with = "hex")]
    pub key: [u8; 32],
    /// Decides the draw, and is published after it.
    #[serde(with = "hex")]
    pub seed: [u8; 32],
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Secrets").field("sale", &self.sale).finish_non_exhaustive()
    }
}

impl Secrets {
    pub const PREFIX: &str = "k";

    pub fn all(book: &Book) -> impl Iterator<Item = &Self> {
        book.starting_with(Self::PREFIX).filter_map(|entry| match &entry.record {
            Record::Secrets(secrets) => Some(secrets),
            _ => None,
        })
    }

    /// Never replaces a sale's secrets: its seed's hash may already be public.
    pub fn establish(&self, book: &Book, now: Millis) -> Option<Transition> {
        let id: Id = format_compact!("{}{}", Self::PREFIX, self.sale);
        book.get(&id).is_none().then(|| Transition::create(id, Record::Secrets(self.clone()), now))
    }

    pub fn entrant(&self, buyer: &str) -> Entrant {
        self.tag(b"entrant", buyer.as_bytes())
    }

    /// Stands for a value, for one purpose, in a way that only the key's holder can work out.
    pub fn tag<const LENGTH: usize>(&self, purpose: &[u8], value: &[u8]) -> [u8; LENGTH] {
        let mut key = [0; 64];
        key[..32].copy_from_slice(&self.key);
        let mac = Hmac::<Sha256>::new(&key.into()).chain_update(purpose).chain_update([0]).chain_update(value);
        let digest = mac.finalize().into_bytes();
        std::array::from_fn(|index| digest[index % digest.len()])
    }

    pub fn pass(&self, entrant: &Entrant, expires: Millis) -> String {
        let signature: [u8; 16] = self.tag(b"pass", &[&entrant[..], &expires.to_be_bytes()].concat());
        format!("{expires}-{}", hex::encode(signature))
    }

    pub fn admits(&self, pass: &str, buyer: &str, now: Millis) -> bool {
        let expires = expiry(pass).filter(|expires| now < *expires);
        let genuine = expires.map(|expires| self.pass(&self.entrant(buyer), expires));
        genuine.is_some_and(|genuine| subtle::ConstantTimeEq::ct_eq(genuine.as_bytes(), pass.as_bytes()).into())
    }
}

/// As the pass itself claims.
pub fn expiry(pass: &str) -> Option<Millis> {
    pass.split('-').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_is_for_one_buyer_one_sale_and_a_while() {
        let [phones, cases] = [1, 2].map(|key| Secrets { sale: "a".into(), key: [key; 32], seed: [0; 32] });
        let pass = phones.pass(&phones.entrant("ann"), 2000);
        assert!(phones.admits(&pass, "ann", 1999));
        assert!(!phones.admits(&pass, "ann", 2000));
        assert!(!phones.admits(&pass, "bob", 0));
        assert!(!cases.admits(&pass, "ann", 0));
        assert!(!phones.admits(&pass.replacen("2000", "9000", 1), "ann", 0));
    }
}
