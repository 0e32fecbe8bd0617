//! Which script PHP-FPM runs, and with which parameters.

use serde_json::Value;

use crate::harness::*;

fn script_and_path_info(gate: &Gate, target: &str) -> String {
    let server = &gate.send(get(target)).json()["server"];
    format!("{} {}", server["SCRIPT_NAME"].as_str().unwrap(), server["PATH_INFO"].as_str().unwrap_or(""))
}

#[test]
fn the_path_picks_a_script_and_the_rest_is_path_info() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    assert_eq!(script_and_path_info(&gate, "/echo.php"), "/echo.php ");
    assert_eq!(script_and_path_info(&gate, "/echo.php/goods/a%20b?x=1"), "/echo.php /goods/a b");
    assert_eq!(script_and_path_info(&gate, "//sub/../%65cho.php/x.php"), "/echo.php /x.php");
    assert_eq!(script_and_path_info(&gate, "/sub/"), "/sub/index.php ");
}

#[test]
fn a_folder_without_its_slash_redirects_within_the_site() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1));

    for target in ["/sub?page=2", "//other.example/../sub?page=2"] {
        let reply = gate.send(get(target));
        assert_eq!((reply.status, reply.header("Location")), (301, Some("/sub/?page=2")));
    }
    assert!(shop.requests().is_empty());
    // A browser follows no redirect of a preflight.
    gate.send(get("/sub").method("OPTIONS")).assert_ok();
}

#[test]
fn other_paths_go_to_the_front_controller() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 1));
    let server = gate.send(get("/goods/7?x=1")).json()["server"].take();
    assert_eq!([&server["SCRIPT_NAME"], &server["REQUEST_URI"]], ["/index.php", "/goods/7?x=1"]);

    gate.restart_with(Config::sale(&shop, 1).with("upstream.front_controller = '/echo.php'"));
    assert_eq!(gate.send(get("/goods/7")).json()["server"]["SCRIPT_NAME"], "/echo.php");

    gate.restart_with(Config::sale(&shop, 1).with("upstream.front_controller = 'off'"));
    gate.send(get("/goods/7")).assert_refused(404, "not_found");
    gate.send(get("/missing.php")).assert_refused(404, "not_found");
}

#[test]
fn nothing_runs_but_the_scripts_in_the_root() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("upstream.front_controller = 'off'"));

    for target in [
        "/../outside.php",
        "/%2e%2e/outside.php",
        "/sub/..%2f..%2foutside.php",
        "/echo.php/../../outside.php",
        "/%252e%252e/outside.php",
        "/upload.txt",
        "/upload.txt/x.php",
        "/upload.txt%00.php",
    ] {
        let outcome = gate.send(get(target)).outcome();
        assert!(matches!(&*outcome, "bad_request" | "not_found"), "{target}: {outcome}");
    }
    assert!(shop.requests().is_empty());
}

#[test]
fn headers_become_only_harmless_parameters() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 1).with("upstream.params = { APP_ENV = 'prod' }"));
    let request = get("/echo.php").header("Proxy", "http://proxy.test").header("App-Env", "dev");

    let server =
        gate.send(request.header("X-User", "ann").header("X_User", "bob").header("X.User", "cat")).json()["server"]
            .take();

    assert_eq!(server["HTTP_PROXY"], Value::Null);
    assert_eq!([&server["APP_ENV"], &server["HTTP_APP_ENV"], &server["HTTP_X_USER"]], ["prod", "dev", "ann"]);
}

#[test]
fn php_and_the_gate_read_the_same_buyer_from_two_cookie_headers() {
    let shop = Shop::start();
    let gate = Gate::start(Config::sale(&shop, 5));

    gate.send(buy("ann").another_header("Cookie", "uid=bob")).assert_sold();

    gate.send(buy("ann")).assert_refused(409, "buyer_limit");
    assert_eq!(shop.buyers(), ["ann"]);
}
