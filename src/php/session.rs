//! Finds a value in a stored PHP session. It goes by lengths and follows references, so no string can pose as a key.

use super::Selector;
use super::selector::Segment;

const MAX_DEPTH: usize = 128;

/// The session is cut short, or is not in one of PHP's two formats.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

enum Node<'a> {
    /// A string or a whole number.
    Text(&'a [u8]),
    /// An array or an object.
    Map(Vec<(&'a [u8], usize)>),
    Other,
}

struct Parser<'a> {
    rest: &'a [u8],
    nodes: Vec<Node<'a>>,
    /// The node behind each number that a reference may use.
    numbered: Vec<usize>,
    /// A class that serialises itself may use up numbers unseen, so later ones cannot be trusted.
    certain_numbers: usize,
}

/// The string or number at the path, under `session.serialize_handler` `php` or `php_serialize`.
pub fn find<'a>(session: &'a [u8], path: &Selector) -> Result<Option<&'a [u8]>, Malformed> {
    let mut parser = Parser { rest: session, nodes: Vec::new(), numbered: Vec::new(), certain_numbers: usize::MAX };
    let is_one_array = session.starts_with(b"a:") && session.get(2).is_some_and(u8::is_ascii_digit);
    let mut at = if is_one_array { parser.value(0) } else { parser.named_values() }.ok_or(Malformed)?;
    if !parser.rest.is_empty() {
        return Err(Malformed);
    }
    for segment in &path.segments {
        let Node::Map(fields) = &parser.nodes[at] else { return Ok(None) };
        let is_wanted = |key: &[u8]| if let Segment::Named(name) = segment { **name == *key } else { true };
        let Some((_, child)) = fields.iter().rev().find(|(key, _)| is_wanted(key)) else { return Ok(None) };
        at = *child;
    }
    Ok(if let Node::Text(text) = parser.nodes[at] { Some(text) } else { None })
}

impl<'a> Parser<'a> {
    /// `name|value`, over and over.
    fn named_values(&mut self) -> Option<usize> {
        let mut fields = Vec::new();
        while !self.rest.is_empty() {
            fields.push((self.until(b'|')?, self.value(0)?));
        }
        self.nodes.push(Node::Map(fields));
        Some(self.nodes.len() - 1)
    }

    fn value(&mut self, depth: usize) -> Option<usize> {
        let tag = self.take(2).filter(|_| depth < MAX_DEPTH)?;
        if let b"R:" | b"r:" = tag {
            let number = self.number(b';')?.checked_sub(1)?;
            let target = match self.numbered.get(number) {
                Some(target) if number < self.certain_numbers => *target,
                _ => self.add(Node::Other),
            };
            self.numbered.extend((tag == b"r:").then_some(target));
            return Some(target);
        }
        let index = self.add(Node::Other);
        self.numbered.push(index);
        self.nodes[index] = match tag {
            b"N;" => Node::Other,
            b"b:" | b"d:" => self.until(b';').map(|_| Node::Other)?,
            b"i:" => Node::Text(self.until(b';')?),
            b"s:" => Node::Text(self.string(b';')?),
            b"E:" => self.string(b';').map(|_| Node::Other)?,
            b"a:" => Node::Map(self.fields(depth)?),
            b"O:" => Node::Map(self.string(b':').and_then(|_| self.fields(depth))?.into_iter().map(unscoped).collect()),
            b"C:" => {
                self.certain_numbers = self.certain_numbers.min(self.numbered.len());
                let length = self.string(b':').and_then(|_| self.number(b':'))?;
                self.take(length.checked_add(2)?).map(|_| Node::Other)?
            }
            _ => return None,
        };
        Some(index)
    }

    /// `2:{key value key value}`
    fn fields(&mut self, depth: usize) -> Option<Vec<(&'a [u8], usize)>> {
        let count = self.number(b':')?;
        self.expect(b'{')?;
        let mut fields = Vec::new();
        for _ in 0..count {
            let key = match self.take(2)? {
                b"i:" => self.until(b';')?,
                b"s:" => self.string(b';')?,
                _ => return None,
            };
            fields.push((key, self.value(depth + 1)?));
        }
        self.expect(b'}').map(|()| fields)
    }

    /// `3:"abc"`, and then `end`.
    fn string(&mut self, end: u8) -> Option<&'a [u8]> {
        let length = self.number(b':')?;
        self.expect(b'"')?;
        let text = self.take(length)?;
        self.expect(b'"').and_then(|()| self.expect(end)).map(|()| text)
    }

    fn number(&mut self, end: u8) -> Option<usize> {
        super::number::canonical(self.until(end)?)?.try_into().ok()
    }

    fn until(&mut self, end: u8) -> Option<&'a [u8]> {
        let text = self.take(memchr::memchr(end, self.rest)?)?;
        self.expect(end).map(|()| text)
    }

    fn expect(&mut self, byte: u8) -> Option<()> {
        (self.take(1)? == [byte]).then_some(())
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    fn add(&mut self, node: Node<'a>) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }
}

/// A protected or private property's name comes after its scope, between NULs.
fn unscoped((key, value): (&[u8], usize)) -> (&[u8], usize) {
    let name = key.strip_prefix(b"\0").and_then(|scoped| scoped.rsplit(|&byte| byte == 0).next());
    (name.unwrap_or(key), value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uid<'a>(session: &'a str, path: &str) -> Result<Option<&'a [u8]>, Malformed> {
        find(session.as_bytes(), &Selector::dotted(path).unwrap())
    }

    #[test]
    fn finds_the_id_wherever_php_put_it() {
        for (session, path) in [
            (r#"lang|s:2:"en";id|i:7;"#, "id"),
            (r#"a:1:{s:6:"member";a:1:{s:2:"id";s:1:"7";}}"#, "member.id"),
            ("member|O:1:\"M\":1:{s:5:\"\0M\0id\";i:7;}", "member.id"),
            ("member|a:2:{s:2:\"id\";i:7;s:5:\"\0M\0id\";i:1;}", "member.id"),
            (r#"q|s:9:"";id|i:1;";id|i:7;"#, "id"),
            (r#"n|i:1;m|R:1;all|a:1:{i:0;i:7;}id|R:3;"#, "id"),
            (r#"a:2:{i:0;O:1:"M":1:{s:2:"id";i:7;}s:6:"member";r:2;}"#, "member.id"),
            (r#"c|C:1:"K":7:{id|i:1;}e|E:3:"A:B";x|d:0.5;id|i:7;"#, "id"),
        ] {
            assert_eq!(uid(session, path), Ok(Some(&b"7"[..])), "{session}");
        }
    }

    #[test]
    fn tells_no_id_from_a_broken_session() {
        for session in ["", "a:0:{}", "id|N;", "id|b:0;", r#"q|s:7:"id|i:1;";"#] {
            assert_eq!(uid(session, "id"), Ok(None), "{session}");
        }
        assert_eq!(uid(r#"a:1:{s:2:"id";i:1;}|N;id|i:7;"#, "id"), Err(Malformed));
        for session in ["id|i:7", r#"id|s:9:"7";"#, "a:9999999999:{", &format!("x|{}", "a:1:{i:0;".repeat(500))] {
            assert_eq!(uid(session, "id"), Err(Malformed), "{session}");
        }
    }
}
