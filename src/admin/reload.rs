//! Reads the config again. It takes effect whole, or not at all.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Admin;
use super::failure::Failure;
use crate::config::Config;

impl Admin {
    pub async fn reload(&self) -> Result<(), Failure> {
        let _one_at_a_time = self.reloading.lock().await;
        let reloaded = self.try_reload().await;
        self.last_reload_failed.store(reloaded.is_err(), Ordering::Relaxed);
        match &reloaded {
            Ok(()) => tracing::info!(action = "reload", "operator"),
            Err(Failure(_, why)) => {
                let why = without_quoted_lines(why);
                tracing::error!(action = "reload", why, "operator: the reload failed and changed nothing")
            }
        }
        reloaded
    }

    async fn try_reload(&self) -> Result<(), Failure> {
        let (gate, sources) = (&self.gate, self.sources.clone());
        let loaded = tokio::task::spawn_blocking(move || sources.load()).await.map_err(Failure::internal)?;
        let (config, warnings) = loaded.map_err(|report| Failure::invalid(report.to_string()))?;
        if let Some(key) = needs_restart(&gate.rules().config, &config) {
            return Err(Failure::conflict(format!("a change of `{key}` needs a restart")));
        }
        let fits =
            gate.ledger.check_no_sale_is_dropped(&config).and_then(|()| gate.ledger.check_no_item_is_moved(&config));
        fits.map_err(|error| Failure::conflict(error.to_string()))?;
        // What leaves the sales alone can be reloaded even while Redis is away.
        if gate.ledger.has_stock_to_apply(&config) {
            self.ensure_whole()?;
            gate.ledger.apply_stock(&config).await?;
        }
        gate.rebuild(Some(Arc::new(config)));
        warnings.log_warnings();
        Ok(())
    }
}

/// A report quotes the config's lines behind a `|`, and any of them may hold a secret.
fn without_quoted_lines(report: &str) -> String {
    let is_quoted = |line: &str| line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').starts_with('|');
    report.lines().filter(|line| !is_quoted(line)).flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

fn needs_restart(old: &Config, new: &Config) -> Option<&'static str> {
    let changes = [
        ("listen", old.listen != new.listen),
        ("listen_fastcgi", old.listen_fastcgi != new.listen_fastcgi),
        ("socket_mode", old.socket_mode != new.socket_mode),
        ("admin", old.control.admin != new.control.admin),
        ("state_dir", old.control.state_dir != new.control.state_dir),
        ("redis", old.redis != new.redis),
        ("threads", old.threads != new.threads),
        ("log", old.log != new.log),
        ("cache_size", old.limits.cache_size != new.limits.cache_size),
        ("max_upload", old.limits.max_upload != new.limits.max_upload),
        ("max_keys", old.limits.max_keys != new.limits.max_keys),
        ("max_connections", old.limits.max_connections != new.limits.max_connections),
        ("max_buffered", old.limits.max_buffered != new.limits.max_buffered),
    ];
    changes.into_iter().find(|(_, is_changed)| *is_changed).map(|(key, _)| key)
}
