//! The example config with the flags' values in it, and its comments kept.

use std::path::PathBuf;

use anyhow::anyhow;
use toml::Value;

use super::Args;
use crate::config::{Sources, matcher_fields};

const EXAMPLE: &str = include_str!("../../../config/stockgate.toml");
const RECORDS: &str = "\
[records]
# The shop's database, as a user who can only read. Its orders settle doubts and return cancelled units.
# database = \"mysql://USER:PASSWORD@127.0.0.1:3306/NAME\"
";

pub fn from_flags(args: &Args, shared: &Sources) -> anyhow::Result<String> {
    let shared = |key| shared.overrides.iter().find(|flag| flag.key == key)?.values.last().cloned();
    let text = |flag: &Option<String>| flag.as_deref().map(Value::from);
    let servers = (!args.upstream.is_empty()).then(|| Value::from(args.upstream.clone()));
    let totals = args.stock.iter().map(|(item, total)| (item.clone(), Value::from(*total)));
    let stock = (!args.stock.is_empty()).then(|| Value::Table(totals.collect()));
    // Each key's line is the first one after the text beside it.
    let changes = [
        ("", "listen_fastcgi", text(&args.listen_fastcgi)),
        ("", "listen", text(&args.listen)),
        ("", "admin", text(&shared("admin"))),
        ("", "state_dir", absolute(&shared("state_dir").map(PathBuf::from))?),
        ("[upstream]", "servers", servers),
        ("[upstream]", "root", absolute(&args.root)?),
        ("[buyer]", "from", text(&args.buyer)),
        ("[[sale]]", "name", text(&args.sale)),
        ("[[sale]]", "opens", args.opens.map(Value::from)),
        ("[[sale]]", "closes", args.closes.map(Value::from)),
        ("[[sale]]", "stock", stock),
        ("action = \"buy\"", "path", text(&args.path)),
        ("action = \"buy\"", "item", text(&args.item)),
        ("action = \"buy\"", "quantity", text(&args.quantity)),
        ("action = \"buy\"", "sold", matcher("--sold", &args.sold)?),
        ("action = \"buy\"", "refused", matcher("--refused", &args.refused)?),
        ("action = \"callback\"", "path", text(&args.callback)),
    ];

    let mut lines: Vec<String> = EXAMPLE.lines().map(String::from).collect();
    lines[0] = "# Written by `stockgate init`. docs/config.md describes every key.".into();
    lines[1] = "# Check it after each change with `stockgate check -c FILE`.".into();
    for (section, key, value) in changes {
        if let Some(value) = value {
            let line = line_of(&mut lines, section, key)?;
            *line = with_comment_of(line, format!("{key} = {value}"));
        }
    }
    // In another shop the example's refusal may follow a written order, and releasing that unit would oversell.
    if args.sold.is_some() && args.refused.is_none() {
        line_of(&mut lines, "action = \"buy\"", "refused")?.insert_str(0, "# ");
    }
    if args.listen.is_some() && args.listen_fastcgi.is_none() {
        line_of(&mut lines, "", "listen_fastcgi")?.insert_str(0, "# ");
    }
    if args.listen.is_some() && args.root.is_none() {
        line_of(&mut lines, "[upstream]", "root")?.replace_range(.."# ".len(), "");
    }
    let text = lines.join("\n") + "\n";
    Ok(match &args.preset {
        Some(preset) => with_preset(&text, preset),
        None => text,
    })
}

/// The preset stands in for the example's buyer and routes.
fn with_preset(text: &str, preset: &str) -> String {
    let is_replaced = |paragraph: &&str| {
        paragraph.starts_with("[buyer]") || ["[[route]]", "[route."].iter().any(|s| paragraph.contains(s))
    };
    let choice =
        format!("preset = \"{preset}\"  # The buyer, the routes and the orders' query: see docs/presets/{preset}.md.");
    let mut paragraphs: Vec<&str> = text.split("\n\n").filter(|paragraph| !is_replaced(paragraph)).collect();
    paragraphs.insert(1, &choice);
    paragraphs.push(RECORDS);
    paragraphs.join("\n\n")
}

/// The line that sets a key, or would if it were not a comment.
fn line_of<'l>(lines: &'l mut [String], section: &str, key: &str) -> anyhow::Result<&'l mut String> {
    let mut rest = lines.iter_mut().skip_while(|line| !line.starts_with(section));
    rest.find(|line| line.trim_start_matches("# ").starts_with(&format!("{key} = ")))
        .ok_or_else(|| anyhow!("the example config has no `{key}`"))
}

fn with_comment_of(old: &str, setting: String) -> String {
    match old.find("  # ") {
        Some(column) => format!("{setting:column$}{}", &old[column..]),
        None => setting,
    }
}

/// A flag's path starts at the working folder, and a file's at its own.
fn absolute(flag: &Option<PathBuf>) -> anyhow::Result<Option<Value>> {
    Ok(flag.as_ref().map(std::path::absolute).transpose()?.map(|path| path.display().to_string().into()))
}

fn matcher(name: &str, flag: &Option<String>) -> anyhow::Result<Option<Value>> {
    let fields = flag.as_deref().map(matcher_fields).transpose().map_err(|why| anyhow!("{name}: {why}"))?;
    Ok(fields.map(|fields| Value::Table(fields.into_iter().map(|(key, value)| (key.into(), value.into())).collect())))
}
