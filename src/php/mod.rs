//! Reads a request as PHP will, or says that it cannot be read with certainty. No I/O.

mod certainty;
mod dialect;
mod expr;
mod fields;
mod form;
mod head;
pub mod json;
mod multipart;
mod name;
pub mod number;
mod outline;
mod params;
pub mod path;
mod selector;
pub mod session;
mod view;

pub use dialect::Dialect;
pub use expr::{Expr, SHORTEST_SECRET, names_secret};
pub use form::{cookies, pairs, urldecode, urlencode};
pub use head::{Cgi, Head, Target, is_cgi_header_name};
pub use outline::Outline;
pub use params::Params;
pub use selector::{NESTED, Selector, Value, Values};
pub use view::{BodyKind, View};

/// Why the gate cannot be sure what a script would read. The text is shown to the client.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unreadable(pub &'static str);
