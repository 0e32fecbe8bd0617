//! The flags and variables that stand for config keys.

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::config::{Override, SETTINGS, Setting, Sources};

/// Every key.
pub type AllSettings = Settings<true>;
/// The keys that find a running gate.
pub type Target = Settings<false>;

pub struct Settings<const ALL: bool> {
    pub sources: Sources,
}

impl<const ALL: bool> Settings<ALL> {
    fn offered() -> impl Iterator<Item = &'static Setting> {
        SETTINGS.iter().filter(|setting| ALL || matches!(setting.key, "admin" | "state_dir"))
    }
}

impl<const ALL: bool> Args for Settings<ALL> {
    fn augment_args(command: Command) -> Command {
        let file = Arg::new("config").short('c').long("config").value_name("FILE").env("STOCKGATE_CONFIG");
        let flag = |setting: &Setting| {
            Arg::new(setting.flag)
                .long(setting.flag)
                .value_name(setting.value_name)
                .help(setting.help)
                .env(setting.variable())
                .hide_env(true)
                .action(ArgAction::Append)
                .help_heading("Settings (each has a variable: --state-dir is STOCKGATE_STATE_DIR)")
        };
        let any_key = Arg::new("set").long("set").value_name("KEY=VALUE").action(ArgAction::Append);
        command
            .arg(file.value_parser(value_parser!(PathBuf)).hide_env_values(true).help("The config file"))
            .args(Self::offered().map(flag))
            .args(ALL.then(|| any_key.help("Set any key, such as limits.line_wait=10s")))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const ALL: bool> FromArgMatches for Settings<ALL> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut overrides = Vec::new();
        for setting in Self::offered() {
            let mut values: Vec<String> = matches.get_many(setting.flag).into_iter().flatten().cloned().collect();
            let is_variable = matches.value_source(setting.flag) == Some(ValueSource::EnvVariable);
            // An empty variable counts as unset, and the last of a repeated flag wins, unless it makes a list.
            values.retain(|value| !(is_variable && value.is_empty()));
            if !setting.is_list() && setting.value_name != "MATCHER" {
                values.drain(..values.len().saturating_sub(1));
            }
            let name = if is_variable { setting.variable() } else { format!("--{}", setting.flag) };
            overrides.extend((!values.is_empty()).then(|| Override { key: setting.key.into(), values, name }));
        }
        for pair in matches.try_get_many::<String>("set").ok().flatten().into_iter().flatten() {
            let usage =
                || clap::Error::raw(ErrorKind::InvalidValue, "--set takes KEY=VALUE, such as limits.line_wait=10s");
            let (key, value) = pair.split_once('=').ok_or_else(usage)?;
            overrides.push(Override { key: key.into(), values: vec![value.into()], name: format!("--set {key}") });
        }
        Ok(Self { sources: Sources { file: matches.get_one("config").cloned(), overrides } })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|settings| *self = settings)
    }
}
