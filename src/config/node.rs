//! Settings as a tree in which every value remembers where it was written.

use std::ops::Range;
use std::rc::Rc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::problem::Problems;

#[derive(Debug, Clone)]
pub enum Origin {
    File(Range<usize>),
    /// A flag or variable, by name.
    Override(Rc<str>),
    Default,
}

#[derive(Debug, Clone)]
pub struct Node {
    pub kind: Kind,
    pub origin: Origin,
}

#[derive(Debug, Clone)]
pub enum Kind {
    /// Any single value, as text. The key that reads it decides what it must be, so flags and files read alike.
    Text(String),
    List(Vec<Node>),
    Table(Vec<Field>),
}

#[derive(Debug, Clone)]
pub struct Field {
    pub key: String,
    pub origin: Origin,
    pub value: Node,
}

impl Node {
    /// The elements of a list, or else this one value.
    pub fn elements(&self) -> &[Self] {
        match &self.kind {
            Kind::List(elements) => elements,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Kind::Table(fields) = &self.kind else { return None };
        fields.iter().find(|field| field.key == key).map(|field| &field.value)
    }

    pub fn from_toml(value: &Spanned<DeValue>, origin: &impl Fn(Range<usize>) -> Origin) -> Self {
        let kind = match value.get_ref() {
            DeValue::String(text) => Kind::Text(text.to_string()),
            DeValue::Integer(number) => Kind::Text(number.to_string()),
            DeValue::Float(number) => Kind::Text(number.to_string()),
            DeValue::Boolean(flag) => Kind::Text(flag.to_string()),
            DeValue::Datetime(time) => Kind::Text(time.to_string()),
            DeValue::Array(list) => Kind::List(list.iter().map(|value| Self::from_toml(value, origin)).collect()),
            DeValue::Table(table) => table_from_toml(table, origin),
        };
        Self { kind, origin: origin(value.span()) }
    }
}

fn table_from_toml(table: &DeTable, origin: &impl Fn(Range<usize>) -> Origin) -> Kind {
    let fields = table.iter().map(|(key, value)| Field {
        key: key.get_ref().to_string(),
        origin: origin(key.span()),
        value: Node::from_toml(value, origin),
    });
    Kind::Table(fields.collect())
}

/// `None` if the text is not TOML: what a broken file seems to say would only add false alarms.
pub fn parse(text: &str, origin: &impl Fn(Range<usize>) -> Origin, problems: &Problems) -> Option<Node> {
    let (table, errors) = DeTable::parse_recoverable(text);
    let mut last_line = None;
    for error in &errors {
        let span = error.span().unwrap_or_default();
        let line = text.get(..span.start).map(|before| before.matches('\n').count());
        if last_line.replace(line) != Some(line) {
            let is_odd_space = |c: char| c.is_whitespace() && !c.is_ascii();
            let has_odd_space =
                line.and_then(|line| text.lines().nth(line)).is_some_and(|at| at.contains(is_odd_space));
            let help = has_odd_space.then_some("this line has a no-break or wide space; type a plain one in its place");
            problems.error(&origin(span), error.message(), help);
        }
    }
    errors.is_empty().then(|| Node { kind: table_from_toml(table.get_ref(), origin), origin: Origin::Default })
}
