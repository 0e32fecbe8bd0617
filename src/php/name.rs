//! How PHP rewrites a field's name into a variable and its array keys (`php_register_variable_ex`).

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Unreadable;

/// One level deeper makes PHP delete the whole variable.
const MAX_NESTING: usize = 64;
pub const MAX_NAME: usize = 4096;

pub struct Name<'a> {
    pub variable: Cow<'a, [u8]>,
    /// `None` is `[]`, which appends. Parsing stops just past `MAX_NESTING`.
    pub keys: SmallVec<[Option<&'a [u8]>; 4]>,
}

impl<'a> Name<'a> {
    /// `None` if it names another variable, which its first bytes nearly always show.
    pub fn parse_if_of(decoded: &'a [u8], variable: &[u8]) -> Result<Option<Self>, Unreadable> {
        let start = decoded.iter().take(MAX_NAME).skip_while(|&&byte| byte == b' ');
        if !may_be_rewritten_to(start, variable) {
            return Ok(None);
        }
        if decoded.len() > MAX_NAME {
            return Err(Unreadable("A field's name is longer than 4 KiB."));
        }
        match Self::parse(decoded) {
            name if *name.variable != *variable => Ok(None),
            name if name.keys.len() > MAX_NESTING => Err(Unreadable("A field is nested more than 64 deep.")),
            name => Ok(Some(name)),
        }
    }

    pub fn parse(decoded: &'a [u8]) -> Self {
        let mut keys = SmallVec::new();
        if !decoded.iter().any(|&byte| byte == 0 || is_rewritten(byte)) {
            return Self { variable: Cow::Borrowed(decoded), keys };
        }
        let name = decoded.split(|&byte| byte == 0).next().unwrap_or_default();
        let name = &name[name.iter().take_while(|&&byte| byte == b' ').count()..];
        let (variable, mut rest) = name.split_at(memchr::memchr(b'[', name).unwrap_or(name.len()));
        while keys.len() <= MAX_NESTING
            && let Some(inside) = rest.strip_prefix(b"[")
            && let Some(end) = memchr::memchr(b']', inside)
        {
            let key = &inside[..end];
            let appends = matches!(key, [] | [b' ' | b'\t'..=b'\r']);
            keys.push((!appends).then_some(key));
            rest = &inside[end + 1..];
        }
        // PHP counts a level before it looks for the bracket that closes it.
        if keys.len() == MAX_NESTING && rest.starts_with(b"[") {
            keys.push(None);
        }
        // A first bracket that never closes is part of the variable's name.
        let variable = if keys.is_empty() && !variable.is_empty() { name } else { variable };
        let variable = variable.iter().map(|&byte| if is_rewritten(byte) { b'_' } else { byte }).collect();
        Self { variable, keys }
    }
}

/// PHP ignores a cookie whose name would get a prefix that browsers protect only by being rewritten.
pub fn forges_cookie_prefix(name: &[u8]) -> bool {
    [&b"__Host-"[..], b"__Secure-"].into_iter().any(|prefix| {
        name.get(..prefix.len()).is_some_and(|start| start != prefix && may_be_rewritten_to(start.iter(), prefix))
    })
}

/// As far as the shorter of the two goes.
fn may_be_rewritten_to<'a>(given: impl Iterator<Item = &'a u8>, wanted: &[u8]) -> bool {
    given.zip(wanted).all(|(&given, &wanted)| given == wanted || wanted == b'_' && is_rewritten(given))
}

fn is_rewritten(byte: u8) -> bool {
    matches!(byte, b' ' | b'.' | b'[')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(raw: &str) -> String {
        let name = Name::parse(raw.as_bytes());
        let keys = name.keys.iter().map(|key| format!("[{}]", String::from_utf8_lossy(key.unwrap_or_default())));
        String::from_utf8_lossy(&name.variable).into_owned() + &keys.collect::<String>()
    }

    #[test]
    fn names_are_rewritten_as_php_does() {
        for (raw, php) in [
            ("goods.id", "goods_id"),
            ("  goods id ", "goods_id_"),
            ("goods[id", "goods_id"),
            ("goods[i.d[", "goods_i_d_"),
            ("id\0[x]", "id"),
            ("a.b[c.d]", "a_b[c.d]"),
            ("row[1]junk[2]", "row[1]"),
            ("row[1][2", "row[1]"),
            ("row[ ][ x]", "row[][ x]"),
            ("row[[x]]", "row[[x]"),
            ("[id", ""),
        ] {
            assert_eq!(shown(raw), php, "{raw:?}");
        }
    }
}
