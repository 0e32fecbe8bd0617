//! The flags and variables that stand for config keys.

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::config::{Override, SETTINGS, Setting, Sources};

/// The file, and the keys that find a running gate. Every command takes these.
pub type Target = Settings<true>;
/// The other keys.
pub type AllSettings = Settings<false>;

pub struct Settings<const IS_TARGET: bool> {
    pub sources: Sources,
}

impl AllSettings {
    pub fn over(self, mut target: Sources) -> Sources {
        target.overrides.extend(self.sources.overrides);
        target
    }
}

impl<const IS_TARGET: bool> Settings<IS_TARGET> {
    fn offered() -> impl Iterator<Item = &'static Setting> {
        SETTINGS.iter().filter(|setting| IS_TARGET == matches!(setting.key, "admin" | "state_dir"))
    }
}

impl<const IS_TARGET: bool> Args for Settings<IS_TARGET> {
    fn augment_args(command: Command) -> Command {
        let flag = |setting: &Setting| {
            let flag = Arg::new(setting.flag).long(setting.flag).value_name(setting.value_name).help(setting.help);
            let is_switch = setting.value_name == "true|false";
            let flag = if is_switch { flag.num_args(0..=1).default_missing_value("true") } else { flag };
            flag.env(setting.variable()).hide_env(true).action(ArgAction::Append)
        };
        let own = if IS_TARGET {
            let file = Arg::new("config").short('c').long("config").value_name("FILE").env("STOCKGATE_CONFIG");
            file.value_parser(value_parser!(PathBuf)).hide_env(true).help("The config file")
        } else {
            let any_key = Arg::new("set").long("set").value_name("KEY=VALUE").action(ArgAction::Append);
            any_key.help("Set any key, such as limits.line_wait=10s")
        };
        let heading = "Settings (each has a variable: --state-dir is STOCKGATE_STATE_DIR)";
        let all = std::iter::once(own).chain(Self::offered().map(flag));
        command.args(all.map(|arg| arg.global(IS_TARGET).help_heading(heading)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const IS_TARGET: bool> FromArgMatches for Settings<IS_TARGET> {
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
        if IS_TARGET {
            return Ok(Self { sources: Sources { file: matches.get_one("config").cloned(), overrides } });
        }
        for pair in matches.get_many::<String>("set").into_iter().flatten() {
            let usage =
                || clap::Error::raw(ErrorKind::InvalidValue, "--set takes KEY=VALUE, such as limits.line_wait=10s");
            let (key, value) = pair.split_once('=').ok_or_else(usage)?;
            overrides.push(Override { key: key.into(), values: vec![value.into()], name: format!("--set {key}") });
        }
        Ok(Self { sources: Sources { file: None, overrides } })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|settings| *self = settings)
    }
}
