//! Reads one table of the settings. A bad value is noted and reading goes on, so that one run finds every mistake.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::node::{Field, Kind, Node, Origin};
use super::problem::Problems;
use super::text_file;
use super::value::{self, Parsed};

pub struct Section<'a> {
    fields: &'a [Field],
    origin: Origin,
    /// Keys that were asked for. The others are unknown.
    known: RefCell<Vec<&'static str>>,
    takes_any_key: std::cell::Cell<bool>,
    folder: &'a Path,
    problems: &'a Problems,
}

impl<'a> Section<'a> {
    pub fn root(root: &'a Node, folder: &'a Path, problems: &'a Problems) -> Self {
        let fields = if let Kind::Table(fields) = &root.kind { &fields[..] } else { &[] };
        let (known, takes_any_key) = Default::default();
        Self { fields, origin: root.origin.clone(), known, takes_any_key, folder, problems }
    }

    pub fn has(&self, key: &'static str) -> bool {
        self.node(key).is_some()
    }

    pub fn optional<T>(&self, key: &'static str, parse: impl FnOnce(&Node) -> Parsed<T>) -> Option<T> {
        self.parse(key, self.node(key)?, parse)
    }

    pub fn required<T>(&self, key: &'static str, example: &str, parse: impl FnOnce(&Node) -> Parsed<T>) -> Option<T> {
        self.require(key, example);
        self.optional(key, parse)
    }

    pub fn require(&self, key: &'static str, example: &str) {
        // A misspelt key is reported once, as unknown, with this one as its likely fix.
        if !self.has(key) && !self.fields.iter().any(|field| closest(&field.key, [key]).is_some()) {
            self.error(key, &format!("`{key}` is missing"), &format!("add {example}"));
        }
    }

    /// The default is written as a user would write it. `None` means a mistake, already noted.
    pub fn or_default<T>(&self, key: &'static str, default: &str, parse: impl FnOnce(&Node) -> Parsed<T>) -> Option<T> {
        let default = Node { kind: Kind::Text(default.into()), origin: Origin::Default };
        self.parse(key, self.node(key).unwrap_or(&default), parse)
    }

    /// The good elements of a list, if the key is there.
    pub fn list<T>(&self, key: &'static str, parse: impl Fn(&Node) -> Parsed<T>) -> Option<Vec<T>> {
        Some(self.node(key)?.elements().iter().filter_map(|node| self.parse(key, node, &parse)).collect())
    }

    /// The good entries of a table whose keys the user chooses.
    pub fn map<T>(&self, key: &'static str, mut parse: impl FnMut(&str, &Node) -> Parsed<T>) -> Vec<T> {
        let entries = self.section(key, |table| {
            table.takes_any_key.set(true);
            let entry = |field: &Field| self.parse(key, &field.value, |node| parse(&field.key, node));
            Some(table.fields.iter().filter_map(entry).collect())
        });
        entries.unwrap_or_default()
    }

    /// A missing table reads as an empty one.
    pub fn section<T>(&self, key: &'static str, read: impl FnOnce(&Section) -> Option<T>) -> Option<T> {
        let empty = Node { kind: Kind::Table(Vec::new()), origin: self.origin.clone() };
        self.enter(key, self.node(key).unwrap_or(&empty), read)
    }

    /// One result for each table of a list, such as `[[sale]]`.
    pub fn sections<T>(&self, key: &'static str, mut read: impl FnMut(&Section) -> Option<T>) -> Vec<Option<T>> {
        let tables = self.node(key).map_or(&[][..], Node::elements);
        tables.iter().map(|node| self.enter(key, node, &mut read)).collect()
    }

    /// Relative to the file that it is written in; for a flag, to the working directory.
    pub fn path(&self, node: &Node) -> Parsed<PathBuf> {
        self.resolve(node, &value::text(node)?)
    }

    pub fn resolve(&self, node: &Node, path: &str) -> Parsed<PathBuf> {
        let folder = if matches!(node.origin, Origin::File(_)) { self.folder } else { Path::new("") };
        std::path::absolute(folder.join(path)).map_err(|error| error.to_string())
    }

    /// The text of the file that the value names.
    pub fn file(&self, node: &Node) -> Parsed<String> {
        text_file::read_text(&self.path(node)?)
    }

    /// Reads a file of entries. A mistake comes with its line's number.
    pub fn list_file<T>(&self, node: &Node, parse: impl Fn(&str) -> Result<T, (usize, String)>) -> Parsed<T> {
        let path = self.path(node)?;
        parse(&text_file::decode(&text_file::read(&path)?))
            .map_err(|(line, why)| format!("{}, line {line}: {}", path.display(), why.escape_debug()))
    }

    /// Written in place, or kept in a file of its own.
    pub fn secret(&self, key: &'static str, file_key: &'static str) -> Option<String> {
        let from_file = |node: &Node| match self.file(node)?.trim() {
            "" => Err("the file is empty".into()),
            secret => Ok(secret.to_owned()),
        };
        self.optional(file_key, from_file).or(self.optional(key, value::text))
    }

    /// Points at the key's value, or at this table if the key is absent.
    pub fn error(&self, key: &'static str, message: &str, help: &str) {
        self.problems.error(self.origin_of(key), message, Some(help));
    }

    pub fn warn(&self, key: &'static str, message: &str, help: &str) {
        self.problems.warn(self.origin_of(key), message, Some(help));
    }

    /// Leaves the other keys unjudged, when a mistake hides which of them belong here.
    pub fn ignore_other_keys(&self) {
        self.takes_any_key.set(true);
    }

    pub fn reject_unknown_keys(&self) {
        if self.takes_any_key.get() {
            return;
        }
        let known = self.known.borrow();
        for field in self.fields.iter().filter(|field| !known.contains(&field.key.as_str())) {
            let help = match closest(&field.key, known.iter().copied()) {
                Some(likely) => format!("did you mean `{likely}`?"),
                None => format!("the keys here are {}", known.join(", ")),
            };
            self.problems.error(&field.origin, &format!("unknown key `{}`", field.key), Some(&help));
        }
    }

    fn node(&self, key: &'static str) -> Option<&'a Node> {
        let mut known = self.known.borrow_mut();
        if !known.contains(&key) {
            known.push(key);
        }
        self.fields.iter().find(|field| field.key == key).map(|field| &field.value)
    }

    fn origin_of(&self, key: &'static str) -> &Origin {
        self.node(key).map_or(&self.origin, |node| node.elements().first().map_or(&node.origin, |first| &first.origin))
    }

    fn parse<T>(&self, key: &str, node: &Node, parse: impl FnOnce(&Node) -> Parsed<T>) -> Option<T> {
        parse(node).map_err(|why| self.problems.error(&node.origin, &format!("bad value for `{key}`"), Some(&why))).ok()
    }

    fn enter<T>(&self, key: &str, node: &Node, read: impl FnOnce(&Section) -> Option<T>) -> Option<T> {
        if !matches!(node.kind, Kind::Table(_)) {
            let help = format!("write [{key}] above its keys, or {key} = {{ key = value }}");
            self.problems.error(&node.origin, &format!("`{key}` must be a table"), Some(&help));
            return None;
        }
        let section = Section::root(node, self.folder, self.problems);
        let value = read(&section);
        section.reject_unknown_keys();
        value
    }
}

/// The word that `given` is probably a slip for.
pub fn closest<'w>(given: &str, words: impl IntoIterator<Item = &'w str>) -> Option<&'w str> {
    let given = given.to_lowercase().replace('-', "_");
    let scored = words.into_iter().map(|word| (strsim::jaro_winkler(&given, word), word));
    scored.filter(|(score, _)| *score > 0.84).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, word)| word)
}
