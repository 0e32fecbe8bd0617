//! The admin token. Whoever can read it in `state_dir` may operate the gate.

use std::io::Write;
use std::path::Path;

use anyhow::{anyhow, ensure};
use subtle::ConstantTimeEq;

use crate::config::read_text;

const FILE: &str = "admin.token";
const SHORTEST: usize = 16;

pub struct Token(String);

impl Token {
    pub fn read(state_dir: &Path) -> anyhow::Result<Self> {
        let path = state_dir.join(FILE);
        let text = read_text(&path).map_err(|why| {
            anyhow!("{why}; start the gate, then use its own config or --state-dir, as its user or root")
        })?;
        ensure!(text.trim().len() >= SHORTEST, "{} holds no token; remove it and restart the gate", path.display());
        Ok(Self(text.trim().into()))
    }

    pub fn read_or_create(state_dir: &Path) -> anyhow::Result<Self> {
        let path = state_dir.join(FILE);
        if !path.exists() {
            let mut random = [0; 32];
            getrandom::fill(&mut random)?;
            // A temporary file has mode 0600 from the start.
            let mut file = tempfile::NamedTempFile::new_in(state_dir)?;
            writeln!(file, "{}", hex::encode(random))?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
        }
        Self::read(state_dir)
    }

    pub fn is(&self, given: &str) -> bool {
        self.0.as_bytes().ct_eq(given.as_bytes()).into()
    }

    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.0)
    }
}
