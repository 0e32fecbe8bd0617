//! Numbers as PHP and MySQL read them out of text.

/// The value of plain decimal digits with no leading zero, which every reader agrees on.
pub fn canonical(text: &[u8]) -> Option<u64> {
    let is_canonical = matches!(text, [b'0'] | [b'1'..=b'9', ..]) && text.len() <= 19;
    if !is_canonical {
        return None;
    }
    text.iter().try_fold(0, |value, byte| byte.is_ascii_digit().then(|| value * 10 + u64::from(byte - b'0')))
}

/// The number at the start of the text, which a cast or a loose comparison would take it for.
pub fn loose(text: &[u8]) -> Option<f64> {
    // As JSON spells it.
    if text == b"true" {
        return Some(1.0);
    }
    let text = &text[text.iter().take_while(|&&byte| byte <= b' ').count()..];
    let sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let digits = |at: usize| at + text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = digits(sign(0));
    if text.get(end) == Some(&b'.') {
        end = digits(end + 1);
    }
    if matches!(text.get(end), Some(b'e' | b'E')) && digits(sign(end + 1)) > sign(end + 1) {
        end = digits(sign(end + 1));
    }
    std::str::from_utf8(&text[..end]).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_digits_are_canonical() {
        assert_eq!(canonical(b"42"), Some(42));
        assert_eq!(canonical(b"0"), Some(0));
        for text in ["042", "+42", " 42", "42 ", "4.2e1", "42abc", "42.0", "0.42e2"] {
            assert_eq!(canonical(text.as_bytes()), None, "{text}");
            assert_eq!(loose(text.as_bytes()), Some(42.0), "{text}");
        }
        assert_eq!(canonical(b"18446744073709551658"), None);
        assert_eq!(loose(b"e42"), None);
        assert_eq!(loose(b"true"), Some(1.0));
    }
}
