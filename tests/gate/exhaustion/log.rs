//! A standard error that takes nothing.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::*;

const TO_A_FULL_PIPE: &str = r#"mkfifo stderr && exec 2<>stderr && head -c 65536 /dev/zero >&2 && exec "$@""#;

#[test]
fn a_blocked_or_full_standard_error_stops_neither_selling_nor_stopping() {
    let shop = Shop::start();

    for script in [TO_A_FULL_PIPE, r#"exec "$@" 2>/dev/full"#] {
        let mut gate = Gate::start_under(&["sh", "-c", script, "sh"], sale(&shop, ""));

        gate.send(buy("ann")).assert_sold();
        gate.send(get("/reply.php?warn")).assert_ok();
        gate.cli(&["pause"]).succeeded();

        gate.expect_counts("1001", Counts::available(4).sold(1));
        gate.stop();
    }
}

#[test]
fn a_log_that_is_read_again_says_that_it_has_a_gap() {
    let shop = Shop::start();
    let gate = Gate::start_under(&["sh", "-c", TO_A_FULL_PIPE, "sh"], sale(&shop, ""));
    let reload = post("/api/reload").header("Authorization", format!("Bearer {}", gate.token()));
    // A failed reload logs this name, so that a few fill the backlog.
    gate.configure(sale(&shop, &format!("filter.deny_ips_file = '{}'", "x".repeat(500_000))));
    (0..12).for_each(|_| assert_eq!(gate.admin().send(reload.clone()).status, 400));

    let log = BufReader::new(File::open(gate.path("stderr")).unwrap());
    let reader = std::thread::spawn(|| log.lines().any(|line| line.unwrap().contains("the log has a gap")));

    wait_until("the gap to be told", || reader.is_finished());
    assert!(reader.join().unwrap());
}
