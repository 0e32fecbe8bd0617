//! `[log]`.

use tracing::Level;

use super::section::Section;
use super::value::one_of;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Log {
    pub is_json: bool,
    pub level: Level,
}

impl Log {
    pub(super) fn read(section: &Section) -> Option<Self> {
        const LEVELS: &[(&str, Level)] = &[("error", Level::ERROR), ("warn", Level::WARN), ("info", Level::INFO)];
        let is_json = section.or_default("format", "text", one_of(&[("text", false), ("json", true)]));
        let level = section.or_default("level", "info", one_of(LEVELS));
        Some(Self { is_json: is_json?, level: level? })
    }
}
