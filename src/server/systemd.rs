//! What systemd hands over and wants to hear. Without systemd, none of it does anything.

use listenfd::ListenFd;
use sd_notify::NotifyState;

/// Sockets that outlive a restart, so that no connection is refused during one.
pub fn inherited_sockets() -> Vec<socket2::Socket> {
    let mut passed = ListenFd::from_env();
    let indexes = 0..passed.len();
    let take = |index| match passed.take_tcp_listener(index) {
        Ok(listener) => listener.map(Into::into),
        Err(_) => passed.take_unix_listener(index).ok().flatten().map(Into::into),
    };
    indexes.filter_map(take).collect()
}

pub fn say_ready() {
    say(&[NotifyState::Ready]);
}

pub fn say_reloading() {
    if let Ok(now) = NotifyState::monotonic_usec_now() {
        say(&[NotifyState::Reloading, now]);
    }
}

pub fn say_stopping() {
    say(&[NotifyState::Stopping]);
}

fn say(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!(%error, "cannot notify systemd");
    }
}
