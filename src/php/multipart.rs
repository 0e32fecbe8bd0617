//! Multipart forms. PHP's parser strays far from the RFC, so this one accepts only the plain shape that real clients
//! send, on which the two agree.

use memchr::memmem;

use super::Unreadable;
use super::fields::{Field, Fields, MAX_FIELDS, TOO_MANY};

const IRREGULAR: Unreadable = Unreadable("The multipart body is irregular.");
const MAX_BOUNDARY: usize = 200;
/// PHP splits a header line that outgrows its 5 KiB buffer.
const MAX_PART_HEAD: usize = 4096;

/// The parts that may not be files.
pub fn fields<'a>(content_type: &[u8], body: &'a [u8]) -> Result<Fields<'a>, Unreadable> {
    // PHP reads a file that it skips line by line, and cuts a long line at 5 KiB. So a boundary may count even where it
    // starts no line, and none may stand there.
    let delimiter = [b"--", boundary(content_type).ok_or(IRREGULAR)?].concat();
    let finder = memmem::Finder::new(&delimiter);
    let (preamble, rest) = body.split_at(body.len() - body.trim_ascii_start().len());
    let starts_line = matches!(preamble.last(), None | Some(b'\n'));
    let mut rest = rest.strip_prefix(&delimiter[..]).filter(|_| starts_line).ok_or(IRREGULAR)?;
    let mut fields = Fields::default();
    while fields.count <= MAX_FIELDS {
        if let Some(epilogue) = rest.strip_prefix(b"--") {
            return if epilogue.trim_ascii().is_empty() { Ok(fields) } else { Err(IRREGULAR) };
        }
        let end = finder.find(rest).ok_or(IRREGULAR)?;
        let part = rest[..end].strip_prefix(b"\r\n").and_then(|part| part.strip_suffix(b"\r\n"));
        if let Some(field) = part.and_then(field).ok_or(IRREGULAR)? {
            fields.push(field)?;
        }
        fields.count += 1;
        rest = &rest[end + delimiter.len()..];
    }
    Err(TOO_MANY)
}

/// PHP takes the first "boundary" anywhere in the header, preferring lower case. It must be the real parameter.
fn boundary(content_type: &[u8]) -> Option<&[u8]> {
    let at = memmem::find(content_type, b"boundary")
        .or_else(|| memmem::find(&content_type.to_ascii_lowercase(), b"boundary"))?;
    let before = &content_type[..at];
    if !before.trim_ascii_end().ends_with(b";") || before.contains(&b'"') {
        return None;
    }
    let value = content_type[at + "boundary".len()..].strip_prefix(b"=")?;
    let boundary = match value.strip_prefix(b"\"") {
        Some(quoted) => &quoted[..memchr::memchr(b'"', quoted)?],
        None => value.split(|byte| matches!(byte, b',' | b';')).next()?,
    };
    (1..=MAX_BOUNDARY).contains(&boundary.len()).then_some(boundary)
}

/// `Some(None)` is a file, and `None` a part that PHP might read differently.
fn field(part: &[u8]) -> Option<Option<Field<'_>>> {
    let head_end = memmem::find(&part[..part.len().min(MAX_PART_HEAD)], b"\r\n\r\n")?;
    let mut disposition = None;
    for line in part[..head_end + 2].split_inclusive(|&byte| byte == b'\n') {
        let line = line.strip_suffix(b"\r\n").filter(|line| !line.iter().any(|byte| matches!(byte, 0 | b'\r')))?;
        let (name, value) = line.split_at(memchr::memchr(b':', line)?);
        let is_token = !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if !is_token || name.eq_ignore_ascii_case(b"content-disposition") && disposition.replace(&value[1..]).is_some()
        {
            return None;
        }
    }
    let (name, after) = disposition_name(disposition?)?;
    let parameters = after.strip_prefix(b";").unwrap_or_default().trim_ascii_start();
    let field = Field { name: name.into(), value: &part[head_end + 4..], may_be_file: !parameters.is_empty() };
    Some((!parameters.starts_with(b"filename=")).then_some(field))
}

/// The name, and what follows it.
fn disposition_name(disposition: &[u8]) -> Option<(&[u8], &[u8])> {
    let parameters = disposition.trim_ascii().strip_prefix(b"form-data;")?;
    let value = parameters.trim_ascii_start().strip_prefix(b"name=")?;
    let (name, after) = match value.strip_prefix(b"\"") {
        Some(quoted) => {
            let end = memchr::memchr(b'"', quoted)?;
            (&quoted[..end], &quoted[end + 1..])
        }
        None => {
            let (name, after) = value.split_at(memchr::memchr(b';', value).unwrap_or(value.len()));
            let is_plain = name.iter().all(|byte| byte.is_ascii_graphic() && !b"'\"".contains(byte));
            // PHP takes a run of equals signs for one.
            (is_plain && !name.starts_with(b"=")).then_some((name, after))?
        }
    };
    let escapes = name.ends_with(b"\\") || memmem::find(name, b"\\\\").is_some();
    let names_again = after
        .split(|&byte| byte == b';')
        .map(|parameter| &parameter[parameter.iter().take_while(|byte| **byte <= b' ').count()..])
        .any(|parameter| parameter.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"name=")));
    (!escapes && !names_again && matches!(after.first(), None | Some(b';'))).then_some((name, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(content_type: &str, disposition: &str) -> Result<Vec<String>, Unreadable> {
        let body = format!("--B\r\nContent-Disposition: {disposition}\r\n\r\n7\r\n--B--\r\n");
        let fields = fields(content_type.as_bytes(), body.as_bytes())?;
        let show = |(name, value): (&[u8], &[u8])| format!("{}={}", name.escape_ascii(), value.escape_ascii());
        Ok(fields.for_reading(b"id")?.map(show).collect())
    }

    #[test]
    fn reads_what_clients_send() {
        for content_type in ["multipart/form-data; boundary=B", "multipart/form-data;charset=utf-8; BOUNDARY=\"B\""] {
            assert_eq!(read(content_type, "form-data; name=\"id\"").unwrap(), ["id=7"]);
            assert_eq!(read(content_type, "form-data; name=id").unwrap(), ["id=7"]);
            assert!(read(content_type, "form-data; name=\"id\"; filename=\"it's.txt\"").unwrap().is_empty());
        }
    }

    #[test]
    fn refuses_what_php_reads_its_own_way() {
        for disposition in [
            "form-data; name=\"x\"; NAME=\"id\"",
            "form-data; name='id'",
            "form-data; name==id",
            "form-data; name=\"x\\\"; filename=\"",
            "form-data;\r\n name=\"id\"",
            "form-data; name=\"x\"\r\nContent-Disposition: form-data; name=\"id\"",
            "attachment; name=\"id\"",
        ] {
            assert_eq!(read("multipart/form-data; boundary=B", disposition), Err(IRREGULAR), "{disposition}");
        }
        assert_eq!(read("multipart/form-data; xboundary=A; boundary=B", "form-data; name=id"), Err(IRREGULAR));
    }
}
