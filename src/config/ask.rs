//! A request that the gate itself makes of the shop.

use http::{HeaderMap, HeaderName, HeaderValue, Method};

use super::section::Section;
use super::value;
use crate::php::Expr;

#[derive(Debug, Clone)]
pub struct Ask {
    pub method: Method,
    /// A path and query. Without a leading slash, it starts at the front controller's folder.
    pub target: String,
    pub headers: HeaderMap,
    pub body: String,
    /// Parameters of the visitor's request that go along, as some shops take their token in one.
    pub params: Vec<(String, Expr)>,
}

impl Ask {
    pub(super) fn read(section: &Section, example: &str) -> Option<Self> {
        let target = section.required("path", example, |node| match value::text(node)? {
            path if path.contains("://") && !path.contains('?') => Err("write only the path and query".into()),
            path => Ok(path),
        });
        let body = section.optional("body", value::text);
        let method = section.or_default("method", if body.is_some() { "POST" } else { "GET" }, value::method);
        let headers = section.map("headers", |name, node| {
            let name = HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a header name"))?;
            let mut text = HeaderValue::try_from(value::text(node)?).map_err(|_| "a header's value is one line")?;
            text.set_sensitive(true);
            Ok((name, text))
        });
        let params = section
            .list("pass_params", |node| value::text(node).and_then(|name| Ok((name.clone(), Expr::param(&name)?))));
        let (headers, body, params) =
            (headers.into_iter().collect(), body.unwrap_or_default(), params.unwrap_or_default());
        Some(Self { method: method?, target: target?, headers, body, params })
    }
}
