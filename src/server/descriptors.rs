//! Keeps visitors from using up the file descriptors that the ledger, the shop and the operator need.

use super::{admin_door, room};
use crate::gate::Rules;
use crate::lobby::captcha;
use crate::upstream::IN_MEMORY;

const WISHED_FOR: u64 = 1 << 20;
/// The ledger's files, Redis, the shop's database, signals and name look-ups.
const FOR_THE_PROCESS: usize = 32;
/// Its runtime, its listeners, the connections that wait for a seat, and sessions being read.
const FOR_A_THREAD: usize = 12;
/// The socket, and a file for a large reply.
const FOR_A_SLOT: usize = 2;

/// As far as the hard limit allows. Returns the limit in force.
pub fn raise_limit() -> usize {
    let limit = rlimit::increase_nofile_limit(WISHED_FOR).or_else(|_| rlimit::Resource::NOFILE.get_soft());
    usize::try_from(limit.unwrap_or(WISHED_FOR)).unwrap_or(usize::MAX)
}

/// `max_connections`, or as many as the limit leaves room for.
pub fn most_connections(limit: usize, rules: &Rules, threads: usize) -> usize {
    let (config, slots) = (&rules.config, rules.backends().map(|server| server.slots.total()).sum::<usize>());
    let for_captchas = if config.captcha.is_some() { captcha::AT_ONCE } else { 0 };
    let kept =
        FOR_THE_PROCESS + admin_door::MAX_CONNECTIONS + FOR_A_THREAD * threads + FOR_A_SLOT * slots + for_captchas;
    let left = limit.saturating_sub(kept).max(limit / 4);
    // A body on its way to disk takes a second descriptor.
    let bodies = config.limits.max_buffered / room::memory_for(IN_MEMORY);
    let (possible, wanted) = (left.saturating_sub(bodies).max(left / 2), config.limits.max_connections);
    if possible < wanted {
        tracing::warn!(
            open_files = limit,
            connections = possible,
            "the limit on open files allows fewer connections than max_connections; raise `ulimit -Hn` or LimitNOFILE"
        );
    }
    possible.min(wanted)
}
