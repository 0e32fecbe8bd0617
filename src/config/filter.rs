//! `[filter]`: addresses and user agents.

use std::time::Duration;

use super::Rate;
use super::section::Section;
use super::value;
use crate::filter::{Agents, DEFAULT_AGENTS, IpSet, parse_ip_list};

#[derive(Debug)]
pub struct Filter {
    pub deny_ips: IpSet,
    pub allow_ips: IpSet,
    pub deny_agents: Agents,
    pub ban_agents: bool,
    /// An address that is rate limited more often than this is banned.
    pub ban_after: Option<Rate>,
    pub ban_for: Duration,
}

impl Filter {
    pub(super) fn read(section: &Section) -> Option<Self> {
        let deny_ips = read_addresses(section, "deny_ips", "deny_ips_file");
        let allow_ips = read_addresses(section, "allow_ips", "allow_ips_file");
        let patterns = section.list("deny_agents", |node| match value::text(node)? {
            pattern if pattern.is_empty() => {
                Err("an empty pattern denies everyone; \"^$\" denies an empty agent".into())
            }
            pattern => {
                Agents::new(&[&pattern]).map(|_| pattern).map_err(|why| format!("not a regular expression ({why})"))
            }
        });
        let deny_agents = patterns.map_or_else(|| Agents::new(DEFAULT_AGENTS), |patterns| Agents::new(&patterns));
        let deny_agents =
            deny_agents.map_err(|why| section.error("deny_agents", "the patterns do not compile together", &why));
        let ban_agents = section.or_default("ban_agents", "false", value::flag);
        let ban_after = section.or_default("ban_after", "off", value::or_off(Rate::read));
        let ban_for = section.or_default("ban_for", "10m", value::duration);
        let deny_agents = deny_agents.ok()?;
        Some(Self {
            deny_ips,
            allow_ips,
            deny_agents,
            ban_agents: ban_agents?,
            ban_after: ban_after?,
            ban_for: ban_for?,
        })
    }
}

fn read_addresses(section: &Section, inline: &'static str, files: &'static str) -> IpSet {
    let set: IpSet = section.list(inline, value::ip_range).into_iter().flatten().collect();
    let lists = section.list(files, |node| section.list_file(node, parse_ip_list));
    if lists.iter().flatten().any(IpSet::is_empty) {
        section.warn(files, "a list file has no addresses", "if it is exported or downloaded, check that this worked");
    }
    lists.into_iter().flatten().chain([set]).reduce(IpSet::union).unwrap_or_default()
}
