//! Socket activation and notifications, with the test in systemd's place.

use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use rustix::process::Signal;

use super::*;

fn launch_with(gate: &mut Gate, socket: &TcpListener) {
    // Unlike the original, this copy stays open across `exec`.
    let passed = rustix::io::dup(socket).unwrap();
    let script = format!(r#"LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" "$@" 3<&{}"#, passed.as_raw_fd());
    let run = gate.command(&["run"]);
    gate.launch(Command::new("bash").arg("-c").arg(script).arg(run.get_program()).args(run.get_args()));
}

#[test]
fn a_purchase_sent_during_a_restart_waits_on_the_passed_socket() {
    let shop = Shop::start();
    let mut gate = Gate::stopped(Config::sale(&shop, 2));
    let socket = TcpListener::bind(gate.endpoint().to_string()).unwrap();
    launch_with(&mut gate, &socket);
    gate.send(buy("ann")).assert_sold();

    gate.stop();
    let mut click = gate.begin(buy("bob"));
    launch_with(&mut gate, &socket);

    click.reply().assert_sold();
    assert_eq!(shop.buyers(), ["ann", "bob"]);
}

#[test]
fn systemd_hears_of_the_start_each_reload_and_the_stop() {
    let shop = Shop::start();
    let mut gate = Gate::stopped(Config::sale(&shop, 1));
    let systemd = UnixDatagram::bind(gate.path("notify.sock")).unwrap();
    systemd.set_nonblocking(true).unwrap();
    let hear = || {
        let mut message = [0; 256];
        let length = wait_for("a notification", || systemd.recv(&mut message).ok());
        String::from_utf8_lossy(&message[..length]).into_owned()
    };

    gate.launch(gate.command(&["run"]).env("NOTIFY_SOCKET", gate.path("notify.sock")));
    assert_says(&hear(), "READY=1");
    for config in [Config::sale(&shop, 2).to_string(), "not a config".into()] {
        gate.configure(config);
        gate.signal(Signal::HUP);
        assert_says(&hear(), "RELOADING=1 MONOTONIC_USEC=");
        assert_says(&hear(), "READY=1");
        assert_eq!(gate.counts("1001"), Counts::available(2));
    }
    gate.stop();
    assert_says(&hear(), "STOPPING=1");
}
