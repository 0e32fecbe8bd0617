//! Paths as a web server resolves them, and patterns that no spelling of a path gets around.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::Unreadable;

/// Decodes once, merges slashes and resolves dot segments, as Nginx does.
pub fn normalise(raw: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
    let mut previous = 0;
    let is_normal = raw.iter().all(|&byte| {
        let is_plain = byte != b'%' && byte != 0 && !(previous == b'/' && matches!(byte, b'/' | b'.'));
        previous = byte;
        is_plain
    });
    if is_normal && raw.starts_with(b"/") {
        return Ok(Cow::Borrowed(raw));
    }
    let decoded: Cow<[u8]> = percent_decode(raw).into();
    if decoded.contains(&0) {
        return Err(Unreadable("The path holds a NUL byte."));
    }
    let mut path = Vec::with_capacity(decoded.len() + 1);
    let mut is_folder = true;
    for segment in decoded.split(|&byte| byte == b'/') {
        is_folder = matches!(segment, b"" | b"." | b"..");
        if segment == b".." {
            path.truncate(memchr::memrchr(b'/', &path).ok_or(Unreadable("The path leaves the site's root."))?);
        } else if !is_folder {
            path.push(b'/');
            path.extend_from_slice(segment);
        }
    }
    if is_folder {
        path.push(b'/');
    }
    Ok(Cow::Owned(path))
}

/// Splits a normal path into its first `.php` script and the PATH_INFO after it.
pub fn split_script(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let ends = memchr::memchr_iter(b'/', path).chain([path.len()]);
    ends.map(|end| path.split_at(end)).find(|(script, _)| is_script(script))
}

fn is_script(name: &[u8]) -> bool {
    name.last_chunk::<4>().is_some_and(|ending| ending.eq_ignore_ascii_case(b".php"))
}

pub fn segments(path: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    path.split(|&byte| byte == b'/').filter(|segment| !segment.is_empty())
}

/// The start of a path, compared without case. `*` stands for one segment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern(Vec<Box<[u8]>>);

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains('?') {
            return Err("a path has no query; match parameters with `params = { name = \"value\" }`".into());
        }
        if !text.starts_with('/') {
            return Err(format!("a path starts with a slash: \"/{text}\""));
        }
        let path = normalise(text.as_bytes()).map_err(|reason| reason.0)?;
        Ok(Self(segments(&path).map(Box::from).collect()))
    }

    pub fn wildcards(&self) -> usize {
        self.0.iter().filter(|segment| &***segment == b"*").count()
    }

    /// The folder whose other paths a server may hand to this script, if it is an index.
    pub fn index_folder(&self) -> Option<Self> {
        let (last, folder) = self.0.split_last()?;
        last.eq_ignore_ascii_case(b"index.php").then(|| Self(folder.to_vec()))
    }

    /// Whether the path is this one or lies below it. For granting something.
    pub fn is_prefix_of(&self, path: &[u8]) -> bool {
        let mut given = segments(path);
        self.0.iter().all(|wanted| given.next().is_some_and(|given| segment_is(wanted, given)))
    }

    /// Whether a router could take the path for this one. For guarding something.
    pub fn covers(&self, path: &[u8]) -> bool {
        self.capture(path).is_some()
    }

    /// What the first `*` stood for (empty without one), if this covers the path or its PATH_INFO.
    pub fn capture<'p>(&self, path: &'p [u8]) -> Option<&'p [u8]> {
        self.capture_from_start(path).or_else(|| self.capture_from_start(split_script(path)?.1))
    }

    fn capture_from_start<'p>(&self, path: &'p [u8]) -> Option<&'p [u8]> {
        let mut given = segments(path);
        let mut captured = None;
        for (index, wanted) in self.0.iter().enumerate() {
            let is_last = index + 1 == self.0.len();
            // Routers drop a suffix such as `.html`, and skip the front controller's name.
            let fits = |given: &[u8]| segment_is(wanted, given) || is_last && has_suffix(wanted, given);
            let segment = given.find(|given| !is_script(given) || (&**wanted != b"*" && fits(given)))?;
            if !fits(segment) {
                return None;
            }
            if &**wanted == b"*" {
                captured.get_or_insert(segment);
            }
        }
        Some(captured.unwrap_or_default())
    }
}

fn segment_is(wanted: &[u8], given: &[u8]) -> bool {
    wanted == b"*" || wanted.eq_ignore_ascii_case(given)
}

fn has_suffix(wanted: &[u8], given: &[u8]) -> bool {
    given.split_at_checked(wanted.len()).is_some_and(|(start, suffix)| {
        start.eq_ignore_ascii_case(wanted) && matches!(suffix.first(), Some(b'.' | b';' | b' '))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(pattern: &str, raw: &str) -> bool {
        Pattern::parse(pattern).unwrap().covers(&normalise(raw.as_bytes()).unwrap())
    }

    #[test]
    fn every_spelling_of_a_script_is_covered() {
        for raw in ["//buy.php", "/%62uy.php", "/x%2f..%2fbuy.php", "/./buy.php/", "/BUY.php/x.php"] {
            assert!(covers("/buy.php", raw), "{raw}");
        }
        for raw in ["/buy.phpx", "/old/buy.php", "/buy", "/"] {
            assert!(!covers("/buy.php", raw), "{raw}");
        }
    }

    #[test]
    fn a_routed_path_is_covered_behind_its_front_controller() {
        for raw in ["/shop/order/buy.html", "/shop/index.php/order/buy", "/public/index.php/shop/order/buy/x"] {
            assert!(covers("/shop/order/buy", raw), "{raw}");
        }
        assert!(!covers("/shop/order/buy", "/shop/order/buy-later"));
    }

    #[test]
    fn paths_that_leave_the_root_are_unreadable() {
        assert!(normalise(b"/a/../../etc").is_err());
        assert!(normalise(b"/a%00.php").is_err());
        assert_eq!(normalise(b"/a/b/..").unwrap(), &b"/a/"[..]);
    }
}
