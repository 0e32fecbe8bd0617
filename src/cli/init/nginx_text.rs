//! The shipped Nginx files, pointed at one gate.

use super::Args;
use crate::config::Address;

pub const NAMES: [&str; 3] = ["stockgate-http.conf", "stockgate-server.conf", "stockgate-proxy.conf"];

const HTTP: &str = include_str!("../../../nginx/stockgate-http.conf");
const SERVER: &str = include_str!("../../../nginx/stockgate-server.conf");
const PROXY: &str = include_str!("../../../nginx/stockgate-proxy.conf");

/// In the order of `NAMES`.
pub fn for_gate(listen: &Address, args: &Args) -> [String; 3] {
    let mut http = HTTP.replace("server 127.0.0.1:8080;", &format!("server {};", target(listen)));
    if let Some(buyer) = &args.buyer {
        http = http.replace("hash $cookie_uid ", &format!("hash {} ", hash_key(buyer)));
    }
    if let Some(callback) = &args.callback {
        http = http.replace("# /notify.php ", &format!("{} ", word(callback)));
    }
    [http, SERVER.into(), PROXY.into()]
}

/// The address at which Nginx reaches a listener.
pub fn target(listen: &Address) -> String {
    word(&listen.to_string().replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:"))
}

/// The variable that holds the buyer's id. Where Nginx has none, the address is the next best thing.
fn hash_key(buyer: &str) -> String {
    let source = buyer.split('|').next().unwrap_or(buyer).trim();
    let variable = match source.split_once(':') {
        Some(("cookie", name)) => format!("cookie_{name}"),
        Some(("param", name)) => format!("arg_{name}"),
        Some(("header", name)) => format!("http_{}", name.to_lowercase().replace('-', "_")),
        _ => String::new(),
    };
    let is_variable = !variable.is_empty() && variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_variable { format!("${variable}") } else { "$remote_addr".into() }
}

/// Quoted, if Nginx would not take it as one word.
fn word(text: &str) -> String {
    if text.contains([' ', '\t', ';', '{', '}', '"', '\'', '\\']) { format!("{text:?}") } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nginx_hashes_the_buyers_id_if_it_has_a_variable_for_it() {
        assert_eq!(hash_key("cookie:PHPSESSID"), "$cookie_PHPSESSID");
        assert_eq!(hash_key("header:X-User | base64"), "$http_x_user");
        assert_eq!(hash_key("param:uid"), "$arg_uid");
        assert_eq!(hash_key("cookie:user-id"), "$remote_addr");
        assert_eq!(hash_key("json:user.id"), "$remote_addr");
    }
}
