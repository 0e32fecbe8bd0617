//! What every script is certain to find in a request. Lifting a guard takes this. The other readers answer the opposite
//! question, so they also see decoys that a script never does.

use http::{Method, header};
use serde_json::Value;

use super::fields::Fields;
use super::name::Name;
use super::selector::{Selector, Values};
use super::view::select_urlencoded;
use super::{BodyKind, View, json};

/// PHP drops the whole of a body above `post_max_size`, which is 8 MiB by default.
const MAX_FORM: usize = 1 << 20;
/// Its tree can take a hundred times as much.
const MAX_JSON: usize = 64 << 10;

enum Posted<'v, 'a> {
    Form(&'v Fields<'a>),
    /// As in PHP, the last duplicate wins, and a flaw anywhere spoils all of it.
    Json(Value),
}

impl<'a> View<'a> {
    /// Whether the variable is in a POST's body, and not `empty()`.
    pub fn surely_posts(&self, variable: &str) -> bool {
        match self.posted() {
            Some(Posted::Form(fields)) => fills(fields, variable.as_bytes()) == Some(true),
            Some(Posted::Json(tree)) => match &tree[variable] {
                Value::Array(list) => !list.is_empty(),
                Value::Object(map) => !map.is_empty(),
                Value::String(text) => is_filled(text.as_bytes()),
                other => other.as_u64().is_some_and(|number| number > 0),
            },
            None => false,
        }
    }

    /// Whether there is a value here: in the real query, or in a POST's own body.
    pub(super) fn surely_has(&self, selector: &Selector) -> bool {
        let mut found = Values::default();
        let in_body = match self.posted() {
            Some(Posted::Form(_)) => self.select_fields(selector, &mut found),
            Some(Posted::Json(tree)) if self.has_json_params => {
                json::select(tree.to_string().as_bytes(), selector, &[], &mut found)
            }
            _ => Ok(()),
        };
        let in_query = select_urlencoded(self.query(), selector, &mut found);
        in_body.and(in_query).is_ok() && !found.0.is_empty() && !self.has_too_many_fields()
    }

    fn posted(&self) -> Option<Posted<'_, 'a>> {
        let content_type = self.head.header(&header::CONTENT_TYPE);
        // PHP does not end a type at a tab, and then knows no reader for it.
        let has_tab = content_type.split(|&byte| byte == b';').next().is_some_and(|start| start.contains(&b'\t'));
        if self.head.method != Method::POST || has_tab || self.body.len() > MAX_FORM || self.has_too_many_fields() {
            return None;
        }
        match self.body_kind().ok()? {
            BodyKind::Form | BodyKind::Multipart => self.fields().ok().map(Posted::Form),
            BodyKind::Json if content_type.starts_with(b"application/json") && self.body.len() <= MAX_JSON => {
                // Read as any value, an object under serde_json's own marker would turn into the JSON in its string.
                serde_json::from_slice(self.body).ok().map(Value::Object).map(Posted::Json)
            }
            BodyKind::Json | BodyKind::Other => None,
        }
    }
}

/// `None` if any of the variable's fields could leave it empty.
fn fills(fields: &Fields, variable: &[u8]) -> Option<bool> {
    let mut is_sent = false;
    for (name, value) in fields.for_reading(variable).ok()? {
        if let Some(name) = Name::parse_if_of(name, variable).ok()? {
            is_sent = (!name.keys.is_empty() || is_filled(&fields.decode(value))).then_some(true)?;
        }
    }
    Some(is_sent)
}

fn is_filled(text: &[u8]) -> bool {
    !text.contains(&b'<') && text.iter().any(|byte| byte.is_ascii_alphanumeric() && *byte != b'0')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::php::{Head, Target};

    fn posts(method: Method, content_type: &'static str, body: &str) -> bool {
        let headers = [(header::CONTENT_TYPE, http::HeaderValue::from_static(content_type))].into_iter().collect();
        let head = Head::new(method, Target::split("/?goods=7".into()), headers, [127, 0, 0, 1].into());
        View::new(&head, b"/", body.as_bytes()).surely_posts("goods")
    }

    #[test]
    fn a_field_is_surely_posted_only_where_no_script_could_miss_it() {
        let (form, json) = ("application/x-www-form-urlencoded", "application/json");
        for (kind, body) in [(form, "goods=7"), (form, "goods[0][id]=7"), (json, r#"{"goods":[{"id":7}]}"#)] {
            assert!(posts(Method::POST, kind, body), "{body}");
            assert!(!posts(Method::GET, kind, body), "{body}");
        }
        let unseen = "a=1&".repeat(1001) + "goods=7";
        for body in ["", "goods=0", "goods=7&goods=", r#"{"goods":7}"#, &unseen] {
            assert!(!posts(Method::POST, form, body), "{body}");
        }
        for body in [r#"{"goods":7,"goods":[]}"#, r#"{"goods":null}"#, r#"{"goods":7"#, "[7]"] {
            assert!(!posts(Method::POST, json, body), "{body}");
        }
        assert!(!posts(Method::POST, "text/plain; json", r#"{"goods":7}"#));
    }
}
