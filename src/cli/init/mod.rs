//! `stockgate init`: a starting config, and the Nginx files if it needs any, made from the shipped examples.

mod config_text;
mod nginx_text;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::builder::PossibleValuesParser;

use crate::config::{Address, Config, PRESETS, Sources};

const CONFIG: &str = "stockgate.toml";

#[derive(Debug, clap::Args)]
#[command(after_help = "Whatever you leave out keeps an example's value, for you to edit.")]
pub struct Args {
    /// Where to write stockgate.toml
    #[arg(default_value = ".")]
    folder: PathBuf,

    /// A shop whose buyers, routes and orders the gate already knows
    #[arg(
        long,
        value_name = "SHOP",
        value_parser = PossibleValuesParser::new(PRESETS.iter().map(|(name, _)| name)),
        conflicts_with_all = ["buyer", "path", "item", "quantity", "sold", "refused", "callback"],
    )]
    preset: Option<String>,

    /// The address for Nginx's fastcgi_pass [default: unix:/run/stockgate/fcgi.sock]
    #[arg(long, value_name = "ADDRESS")]
    listen_fastcgi: Option<String>,

    /// Take HTTP here instead, such as 127.0.0.1:8080, and write three Nginx files for proxy_pass
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,

    /// The shop: fastcgi://127.0.0.1:9000, fastcgi+unix:///run/php/fpm.sock or, with --listen, http://127.0.0.1:81
    #[arg(long, value_name = "URL,...", value_delimiter = ',')]
    upstream: Vec<String>,

    /// The shop's document root, for --listen in front of PHP-FPM
    #[arg(long, value_name = "FOLDER")]
    root: Option<PathBuf>,

    /// Where the buyer's id is, such as cookie:uid
    #[arg(long, value_name = "EXPRESSION")]
    buyer: Option<String>,

    /// The sale's name
    #[arg(long, value_name = "NAME")]
    sale: Option<String>,

    /// The items on sale and their totals
    #[arg(long, value_name = "ITEM=TOTAL,...", value_delimiter = ',', value_parser = parse_total)]
    stock: Vec<(String, u32)>,

    /// Such as 2027-03-01T10:00:00+08:00
    #[arg(long, value_name = "TIME")]
    opens: Option<toml::value::Datetime>,

    /// Such as 2027-03-01T11:00:00+08:00
    #[arg(long, value_name = "TIME")]
    closes: Option<toml::value::Datetime>,

    /// The path that buys, such as /buy.php
    #[arg(long)]
    path: Option<String>,

    /// Where the item's id is, such as param:id
    #[arg(long, value_name = "EXPRESSION")]
    item: Option<String>,

    /// Where the quantity is, such as param:num
    #[arg(long, value_name = "EXPRESSION")]
    quantity: Option<String>,

    /// The reply to a written order, such as json:code=200
    #[arg(long, value_name = "MATCHER")]
    sold: Option<String>,

    /// A reply that proves no order was written, such as json:code=400
    #[arg(long, value_name = "MATCHER")]
    refused: Option<String>,

    /// The path of payment notices, such as /notify.php
    #[arg(long, value_name = "PATH")]
    callback: Option<String>,
}

/// `shared` holds the flags that every command takes: --admin and --state-dir.
pub fn run(args: &Args, shared: &Sources) -> anyhow::Result<()> {
    let folder = std::path::absolute(&args.folder)?;
    let text = config_text::from_flags(args, shared)?;
    for name in nginx_text::NAMES.into_iter().filter(|_| args.listen.is_some()).chain([CONFIG]) {
        let path = folder.join(name);
        let is_free = path.symlink_metadata().is_err();
        ensure!(is_free, "{} exists, and init never overwrites; name another folder", path.display());
    }
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;

    let file = folder.join(CONFIG);
    create(&file, &text)?;
    let (config, _warnings) = Sources { file: Some(file.clone()), overrides: Vec::new() }.load().inspect_err(|_| {
        let _ = fs::remove_file(&file);
    })?;
    if let Some(listen) = &config.listen {
        for (name, text) in nginx_text::NAMES.into_iter().zip(nginx_text::for_gate(listen, args)) {
            create(&folder.join(name), &text)?;
        }
    }

    let others = if config.listen.is_some() { " and three Nginx files" } else { "" };
    let to_edit = match args.preset {
        Some(_) => "set `servers`, the sale's stock and the records' `database`",
        None => "make the sale's stock and the route's `sold` and `refused` your shop's",
    };
    let (folder, file) = (folder.display(), file.display());
    Ok(writeln!(
        std::io::stdout(),
        "Wrote {CONFIG}{others} in {folder}. Next:

1. Edit {CONFIG}. Above all, {to_edit}.
2. Check it, and start the gate:
     stockgate check -c {file}
     stockgate run -c {file}
3. {}
4. Open the dashboard at {}, with the token in {}.",
        nginx_step(&config),
        config.control.admin,
        config.control.state_dir.join("admin.token").display(),
    )?)
}

fn nginx_step(config: &Config) -> String {
    let Some(address) = &config.listen_fastcgi else {
        return "Copy stockgate-*.conf beside nginx.conf, add these lines, and reload Nginx:
     include stockgate-http.conf;      in the http block
     include stockgate-server.conf;    in the shop's server block, in place of `location /` and every fastcgi_pass"
            .into();
    };
    let access = match address {
        Address::Unix(_) => {
            "Only Nginx's group may reach the socket. stockgate.socket sees to that; without it, see docs/install.md."
        }
        Address::Tcp(_) => "Whoever can reach this port from `trusted_proxies` can run PHP. Prefer a unix socket.",
    };
    format!(
        "Change each fastcgi_pass in the shop's server block, and reload Nginx:
     fastcgi_pass {};
   {access}
   For a large crowd, also keep Nginx's connections to the gate open: see docs/nginx.md.",
        nginx_text::target(address),
    )
}

fn create(path: &Path, text: &str) -> anyhow::Result<()> {
    let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn parse_total(pair: &str) -> Result<(String, u32), &'static str> {
    let parsed = pair.rsplit_once('=').and_then(|(item, total)| Some((item.trim().into(), total.parse().ok()?)));
    parsed.ok_or("write ITEM=TOTAL, such as 1001=100")
}
