//! The text of a file that a user brings: UTF-8, or whatever a byte order mark names.

use std::borrow::Cow;
use std::path::Path;

/// For lists and sheets, whose entries are ASCII and whose notes may be in any encoding.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// For a file in which every character counts.
pub fn read_text(path: &Path) -> Result<String, String> {
    let bytes = read(path)?;
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    if is_garbled {
        let line = 1 + text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count();
        return Err(format!("{}, line {line}: this is not UTF-8; save the file as UTF-8", path.display()));
    }
    Ok(text.into_owned())
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}
