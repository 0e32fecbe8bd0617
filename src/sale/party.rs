//! Who a request is from: a buyer, whom limits count, and the holders of its cart, who may be nobody in particular.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use sha2::{Digest, Sha256};
use smallvec::SmallVec;

use super::{Book, Entry, ItemKey, Reservation};

/// Starts every pseudonym, which is also the id of a guest.
const MARK: char = '~';

/// Stands for a session or an email address in the ledger and the log, which must not hold the thing itself.
pub fn pseudonym(secret: &[u8]) -> CompactString {
    let digest = Sha256::digest(secret);
    format_compact!("{MARK}{:020x}", digest[..10].iter().fold(0u128, |number, byte| number << 8 | u128::from(*byte)))
}

/// For the gate's own guest cookie, which stays the same whatever becomes of the shop's session. A guest with a pass
/// must go on being known by it, or a new session would give them a new limit.
pub fn lasting_pseudonym(cookie: &[u8]) -> CompactString {
    format_compact!("{MARK}{}", pseudonym(cookie))
}

pub fn is_lasting(holder: &str) -> bool {
    holder.strip_prefix(MARK).is_some_and(is_pseudonym)
}

pub fn email_pseudonym(email: &[u8]) -> Option<CompactString> {
    email.contains(&b'@').then(|| pseudonym(&email.trim_ascii().to_ascii_lowercase()))
}

pub fn is_pseudonym(buyer: &str) -> bool {
    buyer.starts_with(MARK)
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Party {
    pub buyer: Option<CompactString>,
    /// A pseudonym for each session that the request shows.
    pub holders: SmallVec<[CompactString; 1]>,
}

impl Party {
    /// What limits count by.
    pub fn id(&self) -> Option<&CompactString> {
        self.buyer.as_ref().or(self.holders.first())
    }

    /// In order, and each once.
    pub fn names(&self) -> Vec<CompactString> {
        let mut names: Vec<_> = self.buyer.iter().chain(&self.holders).cloned().collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// A guest's holds go with the session, also past a login. A member's are theirs alone, since a holder's name
    /// can be forged.
    pub fn holds<'b>(&self, book: &'b Book) -> Vec<(&'b Arc<Entry>, &'b Reservation)> {
        let found = self.buyer.iter().chain(&self.holders).flat_map(|name| book.holds_of(name));
        let mut holds: Vec<_> =
            found.filter(|(_, held)| is_pseudonym(&held.buyer) || Some(&held.buyer) == self.buyer.as_ref()).collect();
        holds.sort_unstable_by_key(|(entry, _)| &entry.id);
        holds.dedup_by_key(|(entry, _)| &entry.id);
        holds
    }

    pub fn units_held(&self, book: &Book, item: &ItemKey) -> u32 {
        self.holds(book).iter().filter(|(_, held)| held.item == *item).map(|(_, held)| held.units).sum()
    }
}
