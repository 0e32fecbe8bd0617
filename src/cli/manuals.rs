//! Shell completions and man pages, both made from the commands' own help.

use std::io::Write;
use std::path::Path;

use anyhow::Context;
use clap::Command;
use clap_complete::Shell;

pub fn print_completions(mut command: Command, shell: Shell) -> anyhow::Result<()> {
    // clap_complete panics when a write fails, as it does into `head`.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "stockgate", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

pub fn write_man_pages(command: Command, folder: &Path) -> anyhow::Result<()> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder));
    written.with_context(|| format!("cannot write to {}", folder.display()))
}
