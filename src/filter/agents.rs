//! User agents that may not buy.

use regex::bytes::{Regex, RegexBuilder};
use thread_local::ThreadLocal;

/// Script clients only: apps send okhttp, Dart and CFNetwork, and operators try their sale with curl.
pub const DEFAULT_AGENTS: &[&str] =
    &["python", "aiohttp", "scrapy", "wget/", "go-http-client", "libwww-perl", "node-fetch"];

#[derive(Debug, Default)]
pub struct Agents {
    pattern: Option<Regex>,
    /// Threads that share one `Regex` take a lock for its scratch space.
    copies: ThreadLocal<Regex>,
}

impl Agents {
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, String> {
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let any: Vec<String> = patterns.iter().map(|pattern| format!("(?:{})", pattern.as_ref())).collect();
        let mut builder = RegexBuilder::new(&any.join("|"));
        builder.case_insensitive(true).unicode(false).size_limit(64 << 20).dfa_size_limit(16 << 20);
        let regex = builder.build().map_err(|error| error.to_string().lines().last().unwrap_or_default().to_owned())?;
        Ok(Self { pattern: Some(regex), copies: ThreadLocal::new() })
    }

    pub fn denies(&self, agent: &[u8]) -> bool {
        self.pattern.as_ref().is_some_and(|pattern| self.copies.get_or(|| pattern.clone()).is_match(agent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_list_stops_scripts_and_no_browser_or_app() {
        let agents = Agents::new(DEFAULT_AGENTS).unwrap();
        for script in ["python-requests/2.31", "Python-urllib/3.11", "Scrapy/2.11", "Go-http-client/1.1"] {
            assert!(agents.denies(script.as_bytes()), "{script}");
        }
        for person in ["Mozilla/5.0 (Linux; Android 13; CUBOT) Chrome/120 MicroMessenger/8", "okhttp/4.12", ""] {
            assert!(!agents.denies(person.as_bytes()), "{person}");
        }
    }
}
