//! Address list files, as feeds publish them and people keep them.

use super::ip_set::Unsorted;
use super::{IpRange, IpSet};

/// Every entry of the file, or the first bad line's number and what is wrong with it. Words beside the entries (a
/// note, a date, Nginx's `deny`) are passed over, and so is a title above them.
pub fn parse_ip_list(text: &str) -> Result<IpSet, (usize, String)> {
    let mut ranges = Unsorted::default();
    let mut title = None;
    let mut is_in_quotes = false;
    for (index, line) in text.trim_start_matches('\u{feff}').split('\n').enumerate() {
        // Nearly every line of a long list is one bare entry.
        if let Ok(range) = line.trim_end().parse() {
            ranges.push(range);
            continue;
        }
        let before = ranges.len();
        let mut other_word = None;
        for line in line.split('\r').map(|line| without_comment(line.trim())) {
            let joined = line.contains(" - ").then(|| line.replace(" - ", "-"));
            let line = joined.as_deref().filter(|line| words(line).any(is_range)).unwrap_or(line);
            for word in words(line) {
                match word.parse() {
                    Ok(range) => ranges.push(range),
                    Err(problem) if resembles_address(word) => return Err((index + 1, problem)),
                    Err(_) if word == "allow" && line.ends_with(';') => {
                        return Err((
                            index + 1,
                            "`allow` lines belong in a list of their own, without the word".into(),
                        ));
                    }
                    Err(problem) => drop(other_word.get_or_insert((index + 1, problem))),
                }
            }
        }
        // A spreadsheet's note may run over several lines.
        let continues_a_note = is_in_quotes;
        is_in_quotes ^= without_comment(line.trim()).matches('"').count() % 2 == 1;
        match other_word.filter(|_| !continues_a_note) {
            Some(problem) if ranges.is_empty() => title = Some(problem),
            Some(problem) if ranges.len() == before => return Err(problem),
            _ => {}
        }
    }
    // A lone header is an empty list. More text than that with no address is the wrong file.
    match title {
        Some(problem) if ranges.is_empty() && words(text).filter(|word| !word.is_empty()).nth(8).is_some() => {
            Err(problem)
        }
        _ => Ok(ranges.into_set()),
    }
}

/// A semicolon starts a comment after a space or at the start; elsewhere it separates columns.
fn without_comment(line: &str) -> &str {
    let line = line.split('#').next().unwrap_or_default();
    if line.starts_with("; ") || line.starts_with("//") { "" } else { line.split(" ;").next().unwrap_or_default() }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || ",;|\"'".contains(c)).filter(|word| !word.is_empty())
}

fn is_range(word: &str) -> bool {
    word.contains('-') && word.parse::<IpRange>().is_ok()
}

/// A mistyped address must not pass for a note. Dates have two dots, and times two colons.
fn resembles_address(word: &str) -> bool {
    let count = |separator: char| word.matches(separator).count();
    let is_v4 = word.starts_with(|c: char| c.is_ascii_digit()) && (count('.') > 2 || count('.') > 0 && count('/') == 1);
    is_v4 || word.contains("::") || count(':') > 3 || word.contains('\0')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_as_people_save_them_give_the_same_entries() {
        let clean: IpSet = ["192.0.2.1", "198.51.100.0/24"].iter().map(|text| text.parse().unwrap()).collect();
        for text in [
            "192.0.2.1\n198.51.100.0/24\n",
            "\u{feff}192.0.2.1\r\n\r\n  198.51.100.0/24",
            "192.0.2.1\r198.51.100.0/24\r",
            "Blocked in March\nip;why;when\n\"192.0.2.1\";bot;01.03.2027 10:00:00\n;;\n198.51.100.0/24;;\n",
            "; feed of 2027\n192.0.2.1 ; seen with 203.0.113.1\n198.51.100.0 - 198.51.100.255 # note",
            "deny 192.0.2.1;\ndeny 198.51.100.0/24;",
            "192.0.2.1, 198.51.100.0/24",
            "ip,why\n192.0.2.1,\"a bot,\nseen twice\"\n198.51.100.0/24,\n",
        ] {
            assert_eq!(parse_ip_list(text).as_ref(), Ok(&clean), "{text:?}");
        }
    }

    #[test]
    fn a_mistake_names_its_line() {
        for (text, line) in [("192.0.2.300", 1), ("ip\n192.0.2.1\nexample.com", 3), ("192.0.2.1\n10.0.0.0/33", 2)] {
            assert_eq!(parse_ip_list(text).unwrap_err().0, line, "{text:?}");
        }
    }
}
