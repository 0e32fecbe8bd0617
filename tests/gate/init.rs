//! `init`, `completions` and `man`: the commands that write files for a new install.

use std::fs;
use std::path::Path;

use crate::harness::*;

fn init(folder: &Path, flags: &[&str]) -> Finished {
    run(Gate::binary().arg("init").arg(folder).args(flags))
}

#[test]
fn with_no_flags_it_writes_one_config_for_the_packaged_fastcgi_socket() {
    let folder = tempfile::tempdir().unwrap();

    let said = init(folder.path(), &[]).succeeded();

    assert!(said.stdout.contains("fastcgi_pass unix:/run/stockgate/fcgi.sock;"), "{said:?}");
    assert!(include_str!("../../packaging/stockgate.socket").contains("\nListenStream=/run/stockgate/fcgi.sock\n"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    run(Gate::binary().args(["check", "-c", "stockgate.toml"]).current_dir(&folder)).succeeded();
}

#[test]
fn a_preset_takes_the_place_of_the_examples_buyer_and_routes() {
    for preset in ["woocommerce", "opencart", "shopxo"] {
        let folder = tempfile::tempdir().unwrap();

        init(folder.path(), &["--preset", preset, "--stock", "7=5"]).succeeded();

        let config: toml::Table = fs::read_to_string(folder.path().join("stockgate.toml")).unwrap().parse().unwrap();
        assert_eq!(config["preset"].as_str(), Some(preset));
        assert_eq!((config.get("buyer"), config.get("route")), (None, None));
    }
}

#[test]
fn for_the_http_door_it_also_writes_the_shipped_nginx_files() {
    let folder = tempfile::tempdir().unwrap();

    let said = run(Gate::binary().args(["init", "--listen", "127.0.0.1:8080"]).current_dir(&folder)).succeeded();

    assert!(said.stdout.contains("include stockgate-server.conf;"), "{said:?}");
    run(Gate::binary().args(["check", "-c", "stockgate.toml"]).current_dir(&folder)).succeeded();
    for name in ["stockgate-http.conf", "stockgate-server.conf", "stockgate-proxy.conf"] {
        let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("nginx").join(name);
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), fs::read_to_string(shipped).unwrap());
    }
}

#[test]
fn what_it_writes_from_flags_runs_a_sale() {
    let (shop, mut gate) = (Shop::start(), Gate::stopped(""));
    let (folder, listen) = (gate.path("new"), gate.endpoint().to_string());
    let mut command = Gate::binary();
    command.arg("init").arg(&folder).arg("--root").arg(shop.root()).arg("--state-dir").arg(gate.path("state"));
    command.args(["--listen", &listen, "--admin", &gate.admin().to_string(), "--upstream", &shop.url()]);
    command.args(["--sale", "shoes", "--stock", "7=1,8=2", "--buyer", "header:X-User", "--callback", "/paid.php"]);
    command.args(["--opens", "2020-01-01T10:00:00+08:00", "--closes", "2999-01-01T10:00:00Z"]);
    command.args(["--path", "/buy.php", "--item", "param:id", "--quantity", "param:num"]);
    run(command.args(["--sold", "json:code=200", "--refused", "json:code=400"])).succeeded();

    gate.launch(Gate::binary().arg("run").arg("-c").arg(folder.join("stockgate.toml")));

    gate.send(post("/buy.php?id=7&shop=refuse").header("X-User", "ann")).assert_ok();
    gate.send(post("/buy.php?id=7").header("X-User", "bob")).assert_sold();
    gate.send(post("/buy.php?id=7").header("X-User", "cat")).assert_refused(409, "sold_out");
    assert_eq!(gate.sale_state("shoes"), "open");
    let nginx = fs::read_to_string(folder.join("stockgate-http.conf")).unwrap();
    for line in [&format!("server {listen};"), "hash $http_x_user consistent;", "/paid.php \"\";"] {
        assert!(nginx.lines().any(|found| found.trim() == line), "no {line} in {nginx}");
    }
}

#[test]
fn another_shops_config_does_not_inherit_the_examples_refusal() {
    let folder = tempfile::tempdir().unwrap();

    init(folder.path(), &["--sold", "status=302"]).succeeded();

    let config: toml::Table = fs::read_to_string(folder.path().join("stockgate.toml")).unwrap().parse().unwrap();
    assert_eq!(config["route"][0].get("refused"), None);
}

#[test]
fn it_writes_nothing_if_a_file_exists_or_a_flag_is_wrong() {
    let folder = tempfile::tempdir().unwrap();
    let file_count = || fs::read_dir(&folder).unwrap().count();

    assert!(init(folder.path(), &["--upstream", "ftp://127.0.0.1"]).failed().stderr.contains("servers"));
    assert_eq!(file_count(), 0);

    let mine = folder.path().join("stockgate-proxy.conf");
    fs::write(&mine, "mine").unwrap();
    assert!(init(folder.path(), &["--listen", "127.0.0.1:8080"]).failed().stderr.contains("never overwrites"));
    assert_eq!((file_count(), fs::read_to_string(mine).unwrap().as_str()), (1, "mine"));
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let folder = tempfile::tempdir().unwrap();

    for shell in ["bash", "zsh", "fish"] {
        assert!(run(Gate::binary().args(["completions", shell])).succeeded().stdout.contains("rehearse"));
    }
    run(Gate::binary().arg("man").arg(folder.path())).succeeded();

    let page = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(page("stockgate.1").contains("stockgate\\-run(1)"));
    assert!(page("stockgate-run.1").contains("\\-\\-upstream"));
}
