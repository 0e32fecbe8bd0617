//! Wires a gate together, runs it, and drains it.

mod admin_door;
mod connection;
mod descriptors;
pub mod fastcgi_door;
mod http_door;
mod listener;
pub mod room;
mod systemd;
mod worker;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::listener::Bound;
use self::worker::Workers;
use crate::admin::Admin;
use crate::config::{Config, Protocol, Sources};
use crate::gate::Gate;
use crate::lobby::Lobby;
use crate::store::{Ledger, Standing};

const LONGEST_JOIN: Duration = Duration::from_secs(5);
/// Allowed beyond the upstream timeout, for the last answers and settlements.
const DRAIN_MARGIN: Duration = Duration::from_secs(2);

/// Runs until TERM or INT.
pub fn run(config: Config, sources: Sources) -> anyhow::Result<()> {
    let inherited = systemd::inherited_sockets().into_iter().map(Bound::inherit).collect::<Result<_, _>>()?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(config, sources, inherited))
}

async fn serve(config: Config, sources: Sources, mut inherited: Vec<Bound>) -> anyhow::Result<()> {
    let open_files = descriptors::raise_limit();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let hangups = signal(SignalKind::hangup())?;
    let mut stop_signal = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };

    let ledger = Ledger::open(&config.control.state_dir, config.redis.as_ref())?;
    ledger.check_redis_is_not_dropped(&config).await?;
    ledger.check_no_sale_is_dropped(&config)?;
    let mut doors = Vec::new();
    for (key, protocol, address) in
        [("`listen`", Protocol::Http, &config.listen), ("`listen_fastcgi`", Protocol::FastCgi, &config.listen_fastcgi)]
    {
        let bind = |address| Bound::new(address, config.socket_mode, &mut inherited).context(key);
        doors.extend(address.as_ref().map(bind).transpose()?.map(|socket| (protocol, socket)));
    }
    let admin_socket = Bound::new(&config.control.admin, config.socket_mode, &mut inherited).context("`admin`")?;
    if let Some(unused) = inherited.first() {
        anyhow::bail!("systemd passed a socket at {}, which the config does not listen on", unused.address());
    }

    let gate = Gate::new(config, ledger.clone())?;
    wait_for_ledger(&gate).await?;
    let admin = Admin::new(gate.clone(), sources)?;
    let lobby = Lobby::new(gate.clone());
    lobby.get_ready().await;
    let exit = CancellationToken::new();
    let workers = Workers::start(&lobby, &doors, open_files, &exit)?;
    let patience = gate.rules().config.limits.client_timeout;
    tokio::spawn(admin_door::serve(admin_socket.register()?, admin.clone().router(), patience));
    tokio::spawn(reload_on(hangups, admin));
    tokio::spawn(ledger.clone().keep_up());
    tokio::spawn(gate.clone().keep_up());
    tokio::spawn(lobby.keep_up());
    let listen = doors.iter().map(|(_, socket)| socket.address().to_string()).collect::<Vec<_>>().join(",");
    tracing::info!(%listen, admin = %admin_socket.address(), gate = ledger.gate(), "listening");
    // The workers' copies are now the only ones, so a drain closes the port.
    drop(doors);
    systemd::say_ready();

    stop_signal().await;
    systemd::say_stopping();
    tracing::info!("draining: finishing the requests under way; a second signal stops at once");
    tokio::select! {
        () = drain(&gate, &workers) => {}
        () = stop_signal() => {}
    }
    exit.cancel();
    ledger.close().await.map_err(|_| anyhow!("the ledger's last changes could not be written"))?;
    tracing::info!("stopped");
    Ok(())
}

/// Makes a write beyond `ulimit -f` fail, as on a full disk, instead of killing the gate. The log is such a file too,
/// so this comes before its first line.
pub fn survive_file_size_limit() -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _entered = runtime.enter();
    // Tokio's handler stays for the life of the process.
    signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())).map(drop)
}

async fn reload_on(mut hangups: Signal, admin: Arc<Admin>) {
    while hangups.recv().await.is_some() {
        systemd::say_reloading();
        // A failure is logged, and raises an alarm.
        let _ = admin.reload().await;
        systemd::say_ready();
    }
}

/// A gate whose Redis is away still starts after a moment, because the rest of the shop needs it.
async fn wait_for_ledger(gate: &Arc<Gate>) -> anyhow::Result<()> {
    let starting = gate.clone();
    tokio::spawn(async move { starting.ledger.start_selling(|| starting.rules().config.clone()).await });
    let started = Instant::now();
    loop {
        match gate.ledger.standing() {
            Standing::Away { why, is_unfit: true } => anyhow::bail!(why),
            Standing::Joining if started.elapsed() < LONGEST_JOIN => tokio::time::sleep(Duration::from_millis(2)).await,
            _ => break,
        }
    }
    gate.rebuild(None);
    gate.refresh_controls();
    Ok(())
}

async fn drain(gate: &Arc<Gate>, workers: &Workers) {
    gate.start_draining();
    let finished = async {
        workers.connections_closed().await;
        gate.tasks.wait().await;
    };
    let longest = gate.rules().config.upstream.timeout + DRAIN_MARGIN;
    if tokio::time::timeout(longest, finished).await.is_err() {
        tracing::warn!("some requests did not finish in time; their units are left in doubt");
    }
    let _ = tokio::time::timeout(DRAIN_MARGIN, gate.ledger.leases_returned()).await;
}
