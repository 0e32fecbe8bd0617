//! What goes wrong with the servers. Each fault mends itself, and those of one server take turns.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use super::logbook::Logbook;
use super::site::Site;
use crate::harness::*;

#[derive(Debug)]
pub struct Blow {
    pub at: Duration,
    pub lasts: Duration,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Gate(usize, GateFault),
    Redis(RedisFault),
    RedisLink(usize, LinkFault),
    Php(ServerFault),
    PhpCutOff,
    Nginx(ServerFault),
    RecordsUnreadable,
}

#[derive(Clone, Copy, Debug)]
pub enum GateFault {
    Killed,
    Terminated,
    Paused,
    PausedPastItsDeadlines,
    Reloaded,
    DiskFull,
    KilledAndStartedOnFullDisk,
}

#[derive(Clone, Copy, Debug)]
pub enum RedisFault {
    BackEmpty,
    BackOlder,
    Flushed,
    Paused,
    OutOfMemory,
    ScriptsFlushed,
}

#[derive(Clone, Copy, Debug)]
pub enum LinkFault {
    Cut,
    ReplyLost,
    RequestDelayed,
}

#[derive(Clone, Copy, Debug)]
pub enum ServerFault {
    Killed,
    Paused,
    Reloaded,
}

impl Blow {
    pub fn strike(&self, site: &Site, logbook: &Logbook) {
        sleep(self.at);
        logbook.note(format_args!("due: {self:?}"));
        let name = match self.fault {
            Fault::Gate(index, fault) => {
                fault.strike(&mut site.gates[index].lock(), self.lasts);
                format!("gate {fault:?}")
            }
            Fault::Redis(fault) => {
                fault.strike(&mut site.redis.as_ref().unwrap().lock(), self.lasts);
                format!("Redis {fault:?}")
            }
            Fault::RedisLink(index, fault) => {
                let has_struck = fault.strike(&site.redis_links[index].lock(), self.lasts);
                format!("link to Redis {fault:?}{}", if has_struck { "" } else { " (missed: no purchase came)" })
            }
            Fault::Php(fault) => {
                fault.strike_php(&mut site.shop.lock(), self.lasts);
                format!("PHP-FPM {fault:?}")
            }
            Fault::PhpCutOff => {
                site.php_link.lock().cut_for(self.lasts);
                "link to PHP-FPM Cut".into()
            }
            Fault::Nginx(fault) => {
                fault.strike_nginx(&mut site.nginx.lock(), self.lasts);
                format!("Nginx {fault:?}")
            }
            Fault::RecordsUnreadable => {
                site.shop.lock().sql("DROP VIEW IF EXISTS records");
                sleep(self.lasts);
                site.publish_records();
                "records Unreadable".into()
            }
        };
        logbook.note(format_args!("mended: {self:?}"));
        logbook.count(format_args!("fault: {name}"), 1);
    }
}

impl GateFault {
    /// A kill is there twice, since it has the most moments to go wrong in.
    pub const BRIEF: [Self; 7] = {
        use GateFault::*;
        [Killed, Killed, Terminated, Paused, Reloaded, DiskFull, KilledAndStartedOnFullDisk]
    };

    fn strike(self, gate: &mut Gate, lasts: Duration) {
        match self {
            Self::Killed => {
                kill_living(gate);
                sleep(lasts / 2);
                gate.resume();
            }
            Self::Terminated => {
                gate.stop();
                sleep(lasts / 2);
                gate.resume();
            }
            Self::Paused | Self::PausedPastItsDeadlines => gate.process().pause_for(lasts),
            Self::Reloaded => (0..5).for_each(|_| {
                gate.signal(Signal::HUP);
                sleep(lasts / 5);
            }),
            Self::DiskFull => {
                fill_disk(gate, lasts);
                gate.process().limit_file_size(None);
            }
            Self::KilledAndStartedOnFullDisk => {
                fill_disk(gate, lasts);
                kill_living(gate);
                gate.resume_on_full_disk();
                sleep(lasts / 2);
                gate.process().limit_file_size(None);
            }
        }
    }
}

/// Leaves room for part of a commit, so that one is torn.
fn fill_disk(gate: &Gate, lasts: Duration) {
    let written = fs::metadata(gate.path("state/ledger.db-wal")).map_or(0, |log| log.len());
    gate.process().limit_file_size(Some(written + 3000));
    sleep(lasts);
}

fn kill_living(gate: &mut Gate) {
    gate.signal(Signal::KILL);
    let status = gate.wait_for_exit();
    assert_eq!(status.signal(), Some(Signal::KILL.as_raw()), "the gate had ended by itself: {status}");
}

impl RedisFault {
    /// Those that lose data are there twice.
    pub const ALL: [Self; 8] = {
        use RedisFault::*;
        [BackEmpty, BackEmpty, BackOlder, BackOlder, Flushed, Paused, OutOfMemory, ScriptsFlushed]
    };

    fn strike(self, redis: &mut Redis, lasts: Duration) {
        match self {
            Self::BackEmpty => {
                redis.kill();
                let _ = fs::remove_file(redis.path("dump.rdb"));
                sleep(lasts / 2);
                redis.resume();
            }
            Self::BackOlder => {
                redis.run("SAVE");
                sleep(lasts);
                redis.kill();
                redis.resume();
            }
            Self::Flushed => redis.run("FLUSHALL"),
            Self::Paused => redis.process().pause_for(lasts),
            Self::OutOfMemory => {
                redis.run("CONFIG SET maxmemory 1");
                sleep(lasts);
                redis.run("CONFIG SET maxmemory 0");
            }
            Self::ScriptsFlushed => redis.run("SCRIPT FLUSH"),
        }
    }
}

impl LinkFault {
    pub const ALL: [Self; 3] = [Self::Cut, Self::ReplyLost, Self::RequestDelayed];

    /// False if it waited for a reserve, and none came.
    fn strike(self, link: &Relay, lasts: Duration) -> bool {
        match self {
            Self::Cut => link.cut_for(lasts),
            Self::ReplyLost => link.lose_reply_to("forwarded"),
            Self::RequestDelayed => link.delay_request_with("forwarded"),
        }
        if link.is_trap_set() {
            sleep(Duration::from_secs(1) + lasts);
        }
        link.clear_trap()
    }
}

impl ServerFault {
    pub const ALL: [Self; 3] = [Self::Killed, Self::Paused, Self::Reloaded];

    fn strike_php(self, shop: &mut Shop, lasts: Duration) {
        match self {
            Self::Killed => {
                shop.stop();
                sleep(lasts / 2);
                shop.resume();
            }
            Self::Paused => shop.process().pause_for(lasts),
            // It ends the workers in mid-request.
            Self::Reloaded => shop.process().signal(Signal::USR2),
        }
    }

    fn strike_nginx(self, nginx: &mut Nginx, lasts: Duration) {
        match self {
            Self::Killed => {
                nginx.kill();
                sleep(lasts / 2);
                nginx.resume();
            }
            Self::Paused => nginx.process().pause_for(lasts),
            Self::Reloaded => nginx.process().signal(Signal::HUP),
        }
    }
}
