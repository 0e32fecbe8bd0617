//! A standard error that takes nothing.

use super::*;

#[test]
fn a_blocked_or_full_standard_error_stops_neither_selling_nor_stopping() {
    let shop = Shop::start();
    let unread_pipe = r#"mkfifo stderr && exec 2<>stderr && head -c 65536 /dev/zero >&2 && exec "$@""#;

    for script in [unread_pipe, r#"exec "$@" 2>/dev/full"#] {
        let mut gate = Gate::start_under(&["sh", "-c", script, "sh"], sale(&shop, ""));

        gate.send(buy("ann")).assert_sold();
        gate.send(get("/reply.php?warn")).assert_ok();
        gate.cli(&["pause"]).succeeded();

        gate.expect_counts("1001", Counts::available(4).sold(1));
        gate.stop();
    }
}
