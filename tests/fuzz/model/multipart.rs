//! How PHP splits a multipart body, oddities included. It is taken to skip every file, as it does one with no name.

use super::latin1;

const BUFFER: usize = 5120;
const SPACES: [char; 6] = [' ', '\t', '\n', '\x0b', '\x0c', '\r'];

pub fn fields(content_type: &str, body: &[u8]) -> Vec<(String, String)> {
    let Some(delimiter) = boundary(content_type).map(|boundary| format!("--{boundary}")) else { return Vec::new() };
    let (body, mut fields) = (latin1(body), Vec::new());
    let mut rest = &*body;
    while std::iter::from_fn(|| line(&mut rest)).any(|line| line == delimiter) {
        let Some(disposition) = disposition(&mut rest) else { continue };
        match (parameter(&disposition, "name"), parameter(&disposition, "filename")) {
            (Some(name), None) => {
                let (value, after) = rest.split_at(rest.find(&format!("\n{delimiter}")).unwrap_or(rest.len()));
                fields.push((name, value.strip_suffix('\r').unwrap_or(value).into()));
                rest = after;
            }
            (None, None) => break,
            (_, Some(_)) => {}
        }
    }
    fields
}

fn boundary(content_type: &str) -> Option<&str> {
    let at = content_type.find("boundary").or_else(|| content_type.to_ascii_lowercase().find("boundary"))?;
    let (_, value) = content_type[at..].split_once('=')?;
    match value.strip_prefix('"') {
        Some(quoted) => Some(quoted.split_once('"')?.0),
        None => value.split([',', ';']).next(),
    }
}

/// As a C string, and cut where it fills the buffer.
fn line<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let (_, (at, last)) = rest.char_indices().enumerate().find(|&(count, (_, c))| c == '\n' || count + 1 == BUFFER)?;
    let (line, after) = rest.split_at(at + last.len_utf8());
    *rest = after;
    line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line).split('\0').next()
}

/// Reads all of a part's head.
fn disposition(rest: &mut &str) -> Option<String> {
    let mut headers: Vec<(&str, String)> = Vec::new();
    while let Some(line) = line(rest).filter(|line| !line.is_empty()) {
        match (line.split_once(':').filter(|_| !line.starts_with(SPACES)), headers.last_mut()) {
            (Some((name, value)), _) => headers.push((name, value.into())),
            (None, Some((_, value))) => value.push_str(line),
            (None, None) => {}
        }
    }
    headers.into_iter().find(|(name, _)| name.eq_ignore_ascii_case("content-disposition")).map(|(_, value)| value)
}

/// The last of that name.
fn parameter(mut disposition: &str, wanted: &str) -> Option<String> {
    let mut found = None;
    while !disposition.is_empty() {
        let (pair, rest) = word(disposition.trim_start_matches(SPACES), ';');
        let (name, value) = word(pair, '=');
        if pair.contains('=') && name.eq_ignore_ascii_case(wanted) {
            found = Some(unquote(value.trim_start_matches(SPACES)));
        }
        disposition = rest;
    }
    found
}

/// Splits at the first run of `stop` outside quotes of either kind.
fn word(text: &str, stop: char) -> (&str, &str) {
    let (mut quote, mut chars) = (None, text.char_indices().peekable());
    while let Some((at, c)) = chars.next() {
        match quote {
            None if c == stop => return (&text[..at], text[at..].trim_start_matches(stop)),
            None if c == '"' || c == '\'' => quote = Some(c),
            Some(mark) if c == mark => quote = None,
            Some(mark) if c == '\\' => drop(chars.next_if(|&(_, next)| next == mark)),
            _ => {}
        }
    }
    (text, "")
}

fn unquote(text: &str) -> String {
    let mut chars = text.chars().peekable();
    let quote = chars.next_if(|&c| c == '"' || c == '\'');
    let mut plain = String::new();
    while let Some(c) = chars.next_if(|c| quote.map_or(!SPACES.contains(c), |mark| *c != mark)) {
        plain.push(chars.next_if(|&next| c == '\\' && (next == '\\' || Some(next) == quote)).unwrap_or(c));
    }
    plain
}
